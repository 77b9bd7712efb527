//! The order of a run: every case once, then further rounds over all of them.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use rayon::prelude::*;

use super::forecast::Forecast;
use super::sampling::Policy;
use super::visit::Visitor;
use super::{Event, Exec, Plan, Progress, outputs, probes};
use crate::analysis::table;
use crate::base::outcome::{Cancel, Cancelled, Skip, guarded};
use crate::base::{files, units};
use crate::engine::{Cost, Request, Session};
use crate::gpu::Gpu;
use crate::report::file::Journal;
use crate::report::{Case, CaseKey, Job, Record, Report, Status, Store};

/// What measuring a case longer adds.
const EXTRA_ROUNDS: u32 = 12;
/// The share of a time budget that goes to new cases; the rest confirms the best of them.
const SEARCH_SHARE: f64 = 0.8;

/// Runs the plan. A cancelled run is no error: its report is just not `complete`.
pub fn run(
    mut plan: Plan,
    gpu: Option<&Gpu>,
    cancel: &Cancel,
    watch: &mut dyn FnMut(Event),
) -> Result<Report> {
    watch(Event::Progress(Progress {
        activity: "reading inputs".to_owned(),
        ..Progress::default()
    }));
    if plan.resuming {
        outputs::recall(&mut plan);
        plan.store.iter().for_each(|store| store.restore_previews(&mut plan.report));
    }
    plan.check()?;
    let capabilities = gpu.map(|gpu| &gpu.capabilities);
    let (spec, mut report) = (&plan.spec, std::mem::take(&mut plan.report));
    let mut sessions = Vec::new();
    for job in &spec.jobs {
        let request =
            Request { job, seed: spec.seed, quick: spec.quick, gpu: capabilities, cancel };
        sessions.push(guarded(|| plan.workload(&job.workload)?.open(&request))?);
    }

    for session in &sessions {
        plan.guard_outputs(&session.files_read())?;
        session.check_resumption(&report)?;
    }

    let header = &mut report.header;
    let environment = super::environment::describe(capabilities);
    if plan.resuming {
        let (then, now) = (&header.environment, &environment);
        let same = gpu.is_none() || (&then.adapter, &then.driver) == (&now.adapter, &now.driver);
        ensure!(
            same,
            "this result was started on {} with driver {}, and one result cannot mix two; \
             use rerun to measure it here",
            then.adapter.as_deref().unwrap_or("no adapter"),
            then.driver.as_deref().unwrap_or("none"),
        );
    } else {
        header.started = Some(jiff::Timestamp::now());
        header.environment = environment;
        for job in &spec.jobs {
            header.metrics.extend_from_slice(plan.workload(&job.workload)?.declaration().metrics);
        }
    }
    if header.planned.is_empty() {
        let keys: IndexSet<_> = sessions.iter().flat_map(|session| session.cases()).collect();
        header.planned = keys.into_iter().collect();
    }
    ensure!(!header.planned.is_empty(), "these options leave no case to run");
    header.spec = Some(spec.clone());
    outputs::remember(&plan, header)?;
    report.notes.clear();

    let entries = entries(&report, &plan, &sessions)?;
    let journal = plan.out.as_deref().map(|path| Journal::create(&report, path, plan.resuming));
    let journal = journal.transpose()?;
    watch(Event::Started(Box::new(report.clone())));
    let visitor = Visitor::new(Exec::new(gpu, cancel)?, Policy::of(spec));
    let mut run = Run {
        report,
        journal,
        store: plan.store.as_ref(),
        watch,
        sessions,
        entries,
        visitor,
        gpu,
        forecast: Forecast::default(),
        start: Instant::now(),
        progress: Progress::default(),
        last_estimate: None,
    };
    let outcome = run.measure().and_then(|()| run.write_answers(&spec.jobs));
    gpu.inspect(|gpu| gpu.forget_kernels());
    let is_finished = outcome.is_ok();
    outcome.or_else(|error| if error.is::<Cancelled>() { Ok(()) } else { Err(error) })?;
    // Like the result itself, a table of nothing replaces no earlier one.
    if let Some(csv) = plan.csv.as_ref().filter(|csv| run.report.supersedes() || !csv.exists()) {
        files::replace(csv, table::of_cases(&run.report.select_all()).to_csv()?.as_bytes())?;
        (run.watch)(Event::Saved(csv.clone()));
    }
    if let Some(store) = plan.store.as_ref().filter(|_| is_finished) {
        outputs::forget(store, &run.report.header);
        store.trim();
    }
    Ok(run.report)
}

/// A planned case, and how far it has come.
struct Entry {
    key: CaseKey,
    session: usize,
    cost: Option<Cost>,
    /// Its place in the report.
    id: Option<usize>,
    needs_first_round: bool,
    wanted_rounds: u32,
    spent_seconds: f64,
    last_visit_seconds: Option<f64>,
}

fn entries(report: &Report, plan: &Plan, sessions: &[Box<dyn Session>]) -> Result<Vec<Entry>> {
    let (jobs, rounds) = (&plan.spec.jobs, Policy::of(&plan.spec).rounds);
    let ids: HashMap<_, _> =
        report.cases.iter().enumerate().map(|(id, case)| (&case.key, id)).collect();
    let entry = |key: &CaseKey| {
        let session = jobs.iter().position(|job| job.workload == key.workload);
        let session = session.with_context(|| format!("the spec has no job for {key}"))?;
        let id = ids.get(key).copied();
        let had = id
            .map(|id| &report.cases[id])
            .filter(|case| case.is_ok())
            .map(|case| case.rounds().len() as u32);
        let wanted_rounds = match had {
            Some(had) if plan.extended.contains(key) => had + EXTRA_ROUNDS,
            Some(had) if report.complete => had,
            _ => rounds,
        };
        Ok(Entry {
            wanted_rounds,
            key: key.clone(),
            session,
            cost: sessions[session].cost(key),
            id,
            needs_first_round: id.is_none_or(|id| report.cases[id].status == Status::Failed),
            spent_seconds: 0.0,
            last_visit_seconds: None,
        })
    };
    report.header.planned.iter().map(entry).collect()
}

struct Run<'a> {
    report: Report,
    journal: Option<Journal>,
    store: Option<&'a Store>,
    watch: &'a mut dyn FnMut(Event),
    sessions: Vec<Box<dyn Session>>,
    entries: Vec<Entry>,
    visitor: Visitor<'a>,
    gpu: Option<&'a Gpu>,
    forecast: Forecast,
    start: Instant,
    progress: Progress,
    last_estimate: Option<Instant>,
}

impl Run<'_> {
    fn measure(&mut self) -> Result<()> {
        let is_done = |entry: &Entry| !entry.needs_first_round && self.rounds_done(entry).is_none();
        if self.report.complete && self.entries.iter().all(is_done) {
            return Ok(());
        }
        self.probe()?;
        for session in 0..self.sessions.len() {
            self.first_rounds(session)?;
        }
        for round in 1..self.entries.iter().map(|entry| entry.wanted_rounds).max().unwrap_or(0) {
            for index in 0..self.entries.len() {
                let entry = &self.entries[index];
                if self.rounds_done(entry) == Some(round) && self.has_time(entry.session, 1.0) {
                    self.later_round(index, round)?;
                }
            }
        }
        self.probe()?;
        self.record(Record::End {})
    }

    fn probe(&mut self) -> Result<()> {
        self.announce("probing the machine".to_owned());
        self.visitor.exec.begin_case();
        match self.visitor.wake_gpu().and_then(|()| probes::take(&mut self.visitor.exec)) {
            Ok(probes) => self.record(Record::Probes(probes)),
            // A GPU too full for the probes may still hold the cases.
            Err(error) if error.is::<Skip>() => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn record(&mut self, record: Record) -> Result<()> {
        self.report.apply(record.clone());
        let saved = self.journal.as_mut().map(|journal| journal.append(&record, &self.report));
        (self.watch)(Event::Record(record));
        saved.unwrap_or(Ok(()))
    }

    /// Marks previews of the user's own data, which the result file then leaves to the store.
    fn store_previews(&self, case: &mut Case) -> Result<()> {
        let spec = self.report.header.spec.as_ref();
        if spec.is_some_and(|spec| spec.has_user_data(&case.key.workload))
            && let Some(previews) = case.take_previews()
        {
            let hash = files::hash(&serde_json::to_vec(&previews)?);
            self.store.inspect(|store| store.put(&hash, &previews));
            case.previews_hash = Some(hash);
            case.set_previews(previews);
        }
        Ok(())
    }

    fn record_case(&mut self, index: usize, mut case: Case) -> Result<()> {
        case.redact_paths();
        let entry = &mut self.entries[index];
        entry.needs_first_round = false;
        let id = *entry.id.get_or_insert(self.report.cases.len());
        self.record(Record::Case { id, case: Box::new(case) })?;
        match self.gpu.and_then(Gpu::lost) {
            Some(why) => bail!("the GPU device was lost ({why}); the finished cases are kept"),
            None => Ok(()),
        }
    }

    fn first_rounds(&mut self, session: usize) -> Result<()> {
        let is_waiting = |entry: &Entry| entry.session == session && entry.needs_first_round;
        let mut waiting: Vec<_> =
            (0..self.entries.len()).filter(|&i| is_waiting(&self.entries[i])).collect();
        let (mut compiled_ahead, total) = (0, waiting.len());
        // However short the budget, one case runs.
        while !waiting.is_empty()
            && (waiting.len() == total || self.has_time(session, SEARCH_SHARE))
        {
            let keys: Vec<_> = waiting.iter().map(|&index| &self.entries[index].key).collect();
            let choice = self.sessions[session].choose_next(&keys, &self.report);
            if compiled_ahead == 0 {
                compiled_ahead = self.compile_ahead(session, &keys[choice..]);
            }
            compiled_ahead -= 1;
            self.first_round(waiting.remove(choice))?;
        }
        if !waiting.is_empty() {
            for entry in self.entries.iter_mut().filter(|entry| entry.session == session) {
                if entry.id.is_none()
                    || !self.sessions[session].is_contender(&entry.key, &self.report)
                {
                    (entry.needs_first_round, entry.wanted_rounds) = (false, 0);
                }
            }
        }
        Ok(())
    }

    /// Whether less than `share` of the session's time budget has passed.
    fn has_time(&self, session: usize, share: f64) -> bool {
        let budget = self.sessions[session].time_budget();
        budget.is_none_or(|budget| self.start.elapsed().as_secs_f64() < share * budget)
    }

    /// Compiles for the next few cases on all cores while nothing is being timed. Returns how many.
    fn compile_ahead(&self, session: usize, keys: &[&CaseKey]) -> usize {
        let keys = &keys[..keys.len().min(rayon::current_num_threads())];
        if let Some(gpu) = self.gpu {
            let shaders: Vec<_> =
                keys.iter().flat_map(|key| self.sessions[session].shaders_ahead(key)).collect();
            // An error is met again, and recorded, when the case itself compiles.
            shaders.par_iter().for_each(|shader| drop(gpu.kernel(shader)));
        }
        keys.len()
    }

    fn first_round(&mut self, index: usize) -> Result<()> {
        let (key, session) = (self.entries[index].key.clone(), self.entries[index].session);
        if let Some(expected) = self.past_time_limit(&self.entries[index]) {
            let [expected, limit] = [expected, self.visitor.policy.run_limit_seconds]
                .map(|seconds| units::quantity(seconds, "s"));
            let reason = format!(
                "one run would take about {expected}, past the time budget of {limit} for default sizes"
            );
            return self.record_case(index, Case::not_ok(key, Status::Skipped, reason));
        }
        self.announce(key.to_string());
        let start = Instant::now();
        let case = match guarded(|| self.visitor.first_round(&mut *self.sessions[session], &key)) {
            Ok((mut case, pictures)) => {
                self.store_previews(&mut case)?;
                if !pictures.is_empty() {
                    (self.watch)(Event::Pictures(key, pictures));
                }
                case
            }
            Err(error) => self.case_from(key, error)?,
        };
        let seconds = start.elapsed().as_secs_f64();
        let once_only: f64 =
            ["compile_seconds", "verify_seconds"].iter().filter_map(|name| case.metric(name)).sum();
        let entry = &mut self.entries[index];
        (entry.spent_seconds, entry.last_visit_seconds) =
            (seconds - once_only, Some(seconds - once_only));
        self.forecast.learn(entry.cost.as_ref(), case.seconds(), seconds);
        self.record_case(index, case)
    }

    fn later_round(&mut self, index: usize, round: u32) -> Result<()> {
        let Entry { ref key, session, id: Some(id), .. } = self.entries[index] else {
            return Ok(());
        };
        let key = key.clone();
        self.announce(format!(
            "{key}, round {} of {}",
            round + 1,
            self.entries[index].wanted_rounds
        ));
        let start = Instant::now();
        let outcome =
            guarded(|| self.visitor.later_round(&mut *self.sessions[session], &key, round));
        let (entry, seconds) = (&mut self.entries[index], start.elapsed().as_secs_f64());
        entry.spent_seconds += seconds;
        entry.last_visit_seconds = Some(seconds);
        match outcome {
            Ok(round) => self.record(Record::Round { id, round }),
            Err(error) => match self.case_from(key, error)? {
                // Memory can run short later on; the rounds so far still stand.
                Case { status: Status::Skipped, .. } => Ok(()),
                _ if self.gpu.is_some_and(|gpu| gpu.lost().is_some()) => {
                    self.record_case(index, self.report.cases[id].clone())
                }
                Case { status, reason, .. } => {
                    let mut case = self.report.cases[id].clone();
                    (case.status, case.reason) = (status, reason);
                    self.record_case(index, case)
                }
            },
        }
    }

    /// The outcome that an error stands for; cancelling is passed on.
    fn case_from(&mut self, key: CaseKey, error: anyhow::Error) -> Result<Case> {
        self.visitor.exec.begin_case();
        if error.is::<Cancelled>() {
            return Err(error);
        }
        let status = if error.is::<Skip>() { Status::Skipped } else { Status::Failed };
        Ok(Case::not_ok(key, status, format!("{error:#}")))
    }

    fn past_time_limit(&self, entry: &Entry) -> Option<f64> {
        let expected =
            self.forecast.run_seconds(entry.cost.as_ref().filter(|cost| cost.optional)?)?;
        (expected > self.visitor.policy.run_limit_seconds).then_some(expected)
    }

    /// The rounds that a case has, if it may have more.
    fn rounds_done(&self, entry: &Entry) -> Option<u32> {
        let case = &self.report.cases[entry.id?];
        let wanted = case.is_ok() && entry.spent_seconds < self.visitor.policy.case_seconds;
        Some(case.rounds().len() as u32).filter(|done| wanted && *done < entry.wanted_rounds)
    }

    fn seconds_left(&self) -> Option<f64> {
        let policy = &self.visitor.policy;
        let left = |entry: &Entry| {
            let done = match entry.needs_first_round {
                true => self.past_time_limit(entry).is_none().then_some(0),
                false => self.rounds_done(entry),
            };
            let Some(done) = done else { return Some(0.0) };
            let visit = entry
                .last_visit_seconds
                .or_else(|| self.forecast.visit_seconds(entry.cost.as_ref()))?;
            let all_rounds = visit * f64::from(entry.wanted_rounds - done);
            Some(all_rounds.min(policy.case_seconds - entry.spent_seconds + visit))
        };
        let budget: Option<f64> = self.sessions.iter().map(|session| session.time_budget()).sum();
        let budget_left =
            budget.map(|budget| (budget - self.start.elapsed().as_secs_f64()).max(0.0));
        let expected: Option<f64> = self.entries.iter().map(left).sum();
        expected.into_iter().chain(budget_left).reduce(f64::min)
    }

    fn announce(&mut self, activity: String) {
        // The estimate looks at every case, which is too slow to do for each of very many.
        if self.last_estimate.is_none_or(|last| last.elapsed().as_millis() > 100) {
            self.progress.seconds_left = self.seconds_left();
            self.last_estimate = Some(Instant::now());
        }
        if let Some(left) = self.progress.seconds_left {
            let elapsed = self.start.elapsed().as_secs_f64();
            self.progress.fraction = elapsed / (elapsed + left).max(f64::MIN_POSITIVE);
        }
        self.progress.activity = activity;
        (self.watch)(Event::Progress(self.progress.clone()));
    }

    fn write_answers(&mut self, jobs: &[Job]) -> Result<()> {
        for (index, job) in jobs.iter().enumerate().filter(|(_, job)| !job.outputs.is_empty()) {
            let cases = self
                .report
                .select(&job.workload)
                .filter(|case| self.sessions[index].answers(&case.key));
            let timed = cases.iter().filter_map(|case| Some((case.seconds()?, case)));
            let Some((_, fastest)) = timed.min_by(|a, b| a.0.total_cmp(&b.0)) else {
                let why = cases.iter().find_map(|case| case.reason.clone());
                let why = why.unwrap_or_else(|| "none of these variants gives one".to_owned());
                // A wrong or failed case is the run's finding, and must not be masked as an error.
                ensure!(
                    cases.iter().any(|case| case.status.is_finding()),
                    "there is no verified answer to write: {why}"
                );
                self.report.notes.push(format!("no answer file was written: {why}"));
                continue;
            };
            let key = fastest.key.clone();
            self.announce(format!("writing the answer of {key}"));
            guarded(|| self.visitor.write_answers(&mut *self.sessions[index], &key, job))?;
            job.outputs.values().for_each(|path| (self.watch)(Event::Saved(path.clone())));
        }
        Ok(())
    }
}
