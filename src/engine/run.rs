//! Carries out a plan: opens its jobs, measures what the scheduler says, and saves each record.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use rayon::prelude::*;

use super::round::RoundRunner;
use super::sampling::SamplingPolicy;
use super::scheduler::{Planned, Scheduler, Step};
use super::{Event, Exec, Plan, Progress, Request, Session, environment, probes};
use crate::base::outcome::{Cancel, Cancelled, Skip, guarded};
use crate::base::{files, units};
use crate::gpu::Gpu;
use crate::report::file::Journal;
use crate::report::{Case, CaseKey, Header, Job, Record, Report, Status};

/// A run that is over sooner is not probed again, which would add a good part to its time.
const PROBES_STAY_CURRENT: Duration = Duration::from_secs(1);

/// Runs the plan. A cancelled run is no error: its report is just not `complete`.
pub fn run(
    mut plan: Plan,
    gpu: Option<&Gpu>,
    cancel: &Cancel,
    watch: &mut dyn FnMut(Event),
) -> Result<Report> {
    log::trace!("reading inputs");
    watch(Event::Progress(Progress {
        activity: "reading inputs".to_owned(),
        ..Progress::default()
    }));
    plan.check()?;
    let (spec, mut report) = (&plan.spec, std::mem::take(&mut plan.report));
    let mut sessions = Vec::new();
    for job in &spec.jobs {
        let gpu = gpu.map(|gpu| &gpu.capabilities);
        let request = Request {
            job,
            seed: spec.seed,
            quick: spec.quick,
            gpu,
            cancel,
            commands: &plan.commands,
        };
        let session = guarded(|| plan.workload(&job.workload)?.open(&request))?;
        plan.guard_outputs(&session.files_read())?;
        session.check_resumption(&report)?;
        sessions.push(session);
    }
    fill_header(&mut report.header, &plan, &sessions, gpu)?;
    report.notes.clear();

    let planned = |key: &CaseKey| {
        let job = spec.jobs.iter().position(|job| job.workload == key.workload);
        let job = job.with_context(|| format!("the spec has no job for {key}"))?;
        Ok(Planned { key: key.clone(), job, cost: sessions[job].cost(key) })
    };
    let planned = report.header.planned.iter().map(planned).collect::<Result<_>>()?;
    let (orders, policy) =
        (sessions.iter().map(|session| session.order()), SamplingPolicy::of(spec));
    let scheduler =
        Scheduler::new(planned, orders.collect(), &report, &plan.extended, policy, spec.seed);
    let journal = plan.out.as_deref().map(|path| Journal::create(&report, path, plan.resuming));
    let journal = journal.transpose()?;
    watch(Event::Started(Box::new(report.clone())));
    let mut run = RunState {
        report,
        journal,
        watch,
        sessions,
        scheduler,
        runner: RoundRunner::new(Exec::new(gpu, cancel)?, policy),
        gpu,
        compiled_ahead: 0,
        start: Instant::now(),
        progress: Progress::default(),
        last_estimate: None,
    };
    let outcome = run.measure().and_then(|()| run.write_answers(&spec.jobs));
    gpu.inspect(|gpu| gpu.forget_kernels());
    match outcome {
        Err(error) if !error.is::<Cancelled>() => Err(error),
        _ => Ok(run.report),
    }
}

fn fill_header(
    header: &mut Header,
    plan: &Plan,
    sessions: &[Box<dyn Session>],
    gpu: Option<&Gpu>,
) -> Result<()> {
    let environment = environment::describe(gpu.map(|gpu| &gpu.capabilities));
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
        for job in &plan.spec.jobs {
            header.metrics.extend_from_slice(plan.workload(&job.workload)?.declaration().metrics);
        }
    }
    if header.planned.is_empty() {
        let keys: IndexSet<_> = sessions.iter().flat_map(|session| session.cases()).collect();
        header.planned = keys.into_iter().collect();
    }
    ensure!(!header.planned.is_empty(), "these options leave no case to run");
    header.spec = Some(plan.spec.clone());
    Ok(())
}

struct RunState<'a> {
    report: Report,
    journal: Option<Journal>,
    watch: &'a mut dyn FnMut(Event),
    /// One for each job.
    sessions: Vec<Box<dyn Session>>,
    scheduler: Scheduler,
    runner: RoundRunner<'a>,
    gpu: Option<&'a Gpu>,
    /// How many of the coming cases have their kernels compiled.
    compiled_ahead: usize,
    start: Instant,
    progress: Progress,
    last_estimate: Option<Instant>,
}

impl RunState<'_> {
    fn measure(&mut self) -> Result<()> {
        if self.report.complete && !self.scheduler.has_work(&self.report) {
            return Ok(());
        }
        self.probe()?;
        let probed = Instant::now();
        while let Some(step) = self.scheduler.next(&self.report, self.start.elapsed().as_secs_f64())
        {
            match step {
                Step::FirstRound(index) => self.first_round(index),
                Step::Skip(index, expected_seconds) => self.skip(index, expected_seconds),
                Step::LaterRound(index, round) => self.later_round(index, round),
            }?;
        }
        if probed.elapsed() > PROBES_STAY_CURRENT {
            self.probe()?;
        }
        self.record(Record::End {})
    }

    fn probe(&mut self) -> Result<()> {
        self.announce("probing the machine".to_owned());
        self.runner.exec.begin_case();
        match self.runner.wake_gpu().and_then(|()| probes::take(&mut self.runner.exec)) {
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

    fn record_case(&mut self, index: usize, mut case: Case) -> Result<()> {
        case.redact_paths();
        let id = self.scheduler.id(index, &self.report);
        self.record(Record::Case { id, case: Box::new(case) })?;
        match self.gpu.and_then(Gpu::lost) {
            Some(why) => bail!("the GPU device was lost ({why}); the finished cases are kept"),
            None => Ok(()),
        }
    }

    /// Marks previews of the user's own data, which the result file then leaves out.
    fn mark_previews(&self, case: &mut Case) -> Result<()> {
        let spec = self.report.header.spec.as_ref();
        if spec.is_some_and(|spec| spec.has_user_data(&case.key.workload))
            && let Some(previews) = case.take_previews()
        {
            case.previews_hash = Some(files::hash(&serde_json::to_vec(&previews)?));
            case.set_previews(previews);
        }
        Ok(())
    }

    /// Compiles for this case and the next few on all cores, while nothing is being timed.
    fn compile_ahead(&mut self, index: usize) {
        if self.compiled_ahead == 0 {
            let Planned { key, job, .. } = self.scheduler.planned(index);
            let keys = std::iter::once(key).chain(self.scheduler.waiting());
            let keys = Vec::from_iter(keys.take(rayon::current_num_threads()));
            if let Some(gpu) = self.gpu {
                let shaders: Vec<_> =
                    keys.iter().flat_map(|key| self.sessions[*job].shaders_ahead(key)).collect();
                // An error is met again, and recorded, when the case itself compiles.
                shaders.par_iter().for_each(|shader| drop(gpu.kernel(shader)));
            }
            self.compiled_ahead = keys.len();
        }
        self.compiled_ahead -= 1;
    }

    fn skip(&mut self, index: usize, expected_seconds: f64) -> Result<()> {
        self.compiled_ahead = self.compiled_ahead.saturating_sub(1);
        let [expected, limit] = [expected_seconds, self.runner.policy.run_limit_seconds]
            .map(|seconds| units::quantity(seconds, "s"));
        let reason = format!(
            "one run would take about {expected}, past the time budget of {limit} for default sizes"
        );
        let key = self.scheduler.planned(index).key.clone();
        self.record_case(index, Case::not_ok(key, Status::Skipped, reason))
    }

    fn first_round(&mut self, index: usize) -> Result<()> {
        self.compile_ahead(index);
        let (key, job) =
            (self.scheduler.planned(index).key.clone(), self.scheduler.planned(index).job);
        self.announce(key.to_string());
        let start = Instant::now();
        let case = match guarded(|| self.runner.first_round(&mut *self.sessions[job], &key)) {
            Ok((mut case, pictures)) => {
                self.mark_previews(&mut case)?;
                if !pictures.is_empty() {
                    (self.watch)(Event::Pictures(key, pictures));
                }
                case
            }
            Err(error) => self.case_from(key, error)?,
        };
        let once_only = ["compile_seconds", "verify_seconds", "check_seconds"]
            .iter()
            .filter_map(|name| case.metric(name));
        let seconds = start.elapsed().as_secs_f64();
        self.scheduler.note_first_round(index, seconds, once_only.sum(), case.seconds());
        self.record_case(index, case)
    }

    fn later_round(&mut self, index: usize, round: u32) -> Result<()> {
        let (key, job) =
            (self.scheduler.planned(index).key.clone(), self.scheduler.planned(index).job);
        let id = self.scheduler.id(index, &self.report);
        self.announce(format!(
            "{key}, round {} of {}",
            round + 1,
            self.scheduler.wanted_rounds(index)
        ));
        let start = Instant::now();
        let outcome = guarded(|| self.runner.later_round(&mut *self.sessions[job], &key, round));
        self.scheduler.note_round(index, start.elapsed().as_secs_f64());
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
        self.runner.exec.begin_case();
        if error.is::<Cancelled>() {
            return Err(error);
        }
        let status = if error.is::<Skip>() { Status::Skipped } else { Status::Failed };
        Ok(Case::not_ok(key, status, format!("{error:#}")))
    }

    fn announce(&mut self, activity: String) {
        // The estimate looks at every case, which is too slow to do for each of very many.
        if self.last_estimate.is_none_or(|last| last.elapsed().as_millis() > 100) {
            self.progress.seconds_left =
                self.scheduler.seconds_left(&self.report, self.start.elapsed().as_secs_f64());
            self.last_estimate = Some(Instant::now());
        }
        if let Some(left) = self.progress.seconds_left {
            let elapsed = self.start.elapsed().as_secs_f64();
            self.progress.fraction = elapsed / (elapsed + left).max(f64::MIN_POSITIVE);
        }
        log::trace!("{activity}");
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
                    cases.iter().any(|case| case.status.is_failure()),
                    "there is no verified answer to write: {why}"
                );
                self.report.notes.push(format!("no answer file was written: {why}"));
                continue;
            };
            let key = fastest.key.clone();
            self.announce(format!("writing the answer of {key}"));
            guarded(|| self.runner.write_answers(&mut *self.sessions[index], &key, job))?;
            job.outputs.values().for_each(|path| (self.watch)(Event::Saved(path.clone())));
        }
        Ok(())
    }
}
