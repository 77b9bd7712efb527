//! The order of a run: every case once, job by job, then further rounds over all of them.
//!
//! It measures nothing and reads no clock. The caller carries out each [`Step`] and reports back.

use std::collections::{HashMap, HashSet, VecDeque};

use super::estimator::TimeEstimator;
use super::sampling::SamplingPolicy;
use super::search::Search;
use super::{Cost, Order};
use crate::report::{CaseKey, Report, Status};

/// What measuring a case longer adds.
const EXTRA_ROUNDS: u32 = 12;
/// The share of a time budget that goes to new cases; the rest confirms the best of them.
const SEARCH_SHARE: f64 = 0.8;

/// A case that the run sets out to measure.
pub(super) struct Planned {
    pub key: CaseKey,
    /// The index of its job.
    pub job: usize,
    pub cost: Option<Cost>,
}

/// Each has the index of a planned case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    FirstRound(usize),
    /// With the seconds that one run would take, which are past the limit.
    Skip(usize, f64),
    /// With the round's index, from 0.
    LaterRound(usize, u32),
}

struct CaseProgress {
    planned: Planned,
    /// Its place in the report.
    id: Option<usize>,
    needs_first_round: bool,
    wanted_rounds: u32,
    spent_seconds: f64,
    last_round_seconds: Option<f64>,
}

pub(super) struct Scheduler {
    policy: SamplingPolicy,
    entries: Vec<CaseProgress>,
    /// For each job that has one, its time budget in seconds and its search.
    searches: Vec<Option<(f64, Search)>>,
    estimator: TimeEstimator,
    /// The job whose first rounds are under way, and its cases that have yet to have one.
    job: usize,
    waiting: VecDeque<usize>,
    has_started_job: bool,
    /// The round and the case to look at next, once every job has had its first rounds.
    cursor: (u32, usize),
}

impl Scheduler {
    /// `report` holds what is measured already, and `extended` those of its cases that are to get
    /// further rounds. `orders` has one for each job.
    pub(crate) fn new(
        planned: Vec<Planned>,
        orders: Vec<Order>,
        report: &Report,
        extended: &HashSet<CaseKey>,
        policy: SamplingPolicy,
        seed: u64,
    ) -> Self {
        let ids: HashMap<_, _> =
            report.cases.iter().enumerate().map(|(id, case)| (&case.key, id)).collect();
        let entry = |planned: Planned| {
            let id = ids.get(&planned.key).copied();
            let case = id.map(|id| &report.cases[id]);
            let had = case.filter(|case| case.is_ok()).map(|case| case.rounds().len() as u32);
            let wanted_rounds = match had {
                Some(had) if extended.contains(&planned.key) => had + EXTRA_ROUNDS,
                Some(had) if report.complete => had,
                _ => policy.rounds,
            };
            let needs_first_round = case.is_none_or(|case| case.status == Status::Failed);
            CaseProgress {
                planned,
                id,
                needs_first_round,
                wanted_rounds,
                spent_seconds: 0.0,
                last_round_seconds: None,
            }
        };
        let search = |order| match order {
            Order::Listed => None,
            Order::Search { seconds, sizes } => Some((seconds, Search::new(sizes, seed))),
        };
        let mut scheduler = Self {
            policy,
            entries: planned.into_iter().map(entry).collect(),
            searches: orders.into_iter().map(search).collect(),
            estimator: TimeEstimator::default(),
            job: 0,
            waiting: VecDeque::new(),
            has_started_job: false,
            cursor: (1, 0),
        };
        scheduler.begin_job(0);
        scheduler
    }

    pub(crate) fn planned(&self, index: usize) -> &Planned {
        &self.entries[index].planned
    }

    pub(crate) fn wanted_rounds(&self, index: usize) -> u32 {
        self.entries[index].wanted_rounds
    }

    /// The case's place in `report`, which is the next free one if it has none yet.
    pub(crate) fn id(&mut self, index: usize, report: &Report) -> usize {
        *self.entries[index].id.get_or_insert(report.cases.len())
    }

    /// The cases of the present job that still await their first round, in their listed order.
    pub(crate) fn waiting(&self) -> impl Iterator<Item = &CaseKey> {
        self.waiting.iter().map(|&index| &self.planned(index).key)
    }

    pub(crate) fn has_work(&self, report: &Report) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.needs_first_round || self.rounds_done(entry, report).is_some())
    }

    /// What to do next, `elapsed` seconds into the run.
    pub(crate) fn next(&mut self, report: &Report, elapsed: f64) -> Option<Step> {
        self.next_first_round(report, elapsed).or_else(|| self.next_later_round(report, elapsed))
    }

    fn begin_job(&mut self, job: usize) {
        let is_waiting = |index: &usize| {
            self.planned(*index).job == job && self.entries[*index].needs_first_round
        };
        self.waiting = (0..self.entries.len()).filter(is_waiting).collect();
        (self.job, self.has_started_job) = (job, false);
    }

    fn next_first_round(&mut self, report: &Report, elapsed: f64) -> Option<Step> {
        // However short a budget, one case runs.
        while self.waiting.is_empty()
            || self.has_started_job && !self.has_time(self.job, SEARCH_SHARE, elapsed)
        {
            if self.job >= self.searches.len() {
                return None;
            }
            if !self.waiting.is_empty() {
                self.keep_only_leaders(report);
            }
            self.begin_job(self.job + 1);
        }
        let choice = self.searches[self.job].as_mut().map_or(0, |(_, search)| {
            let keys = self.waiting.iter().map(|&index| &self.entries[index].planned.key);
            search.choose(&Vec::from_iter(keys), &report.cases)
        });
        let index = self.waiting.remove(choice)?;
        (self.has_started_job, self.entries[index].needs_first_round) = (true, false);
        let too_long = self.past_time_limit(&self.entries[index]);
        Some(too_long.map_or(Step::FirstRound(index), |seconds| Step::Skip(index, seconds)))
    }

    /// The budget left cases unreached, so the rest of it goes to the best of those that were.
    fn keep_only_leaders(&mut self, report: &Report) {
        let Some((_, search)) = &self.searches[self.job] else { return };
        for entry in self.entries.iter_mut().filter(|entry| entry.planned.job == self.job) {
            if entry.id.is_none() || !search.is_leader(&entry.planned.key, &report.cases) {
                (entry.needs_first_round, entry.wanted_rounds) = (false, 0);
            }
        }
    }

    fn next_later_round(&mut self, report: &Report, elapsed: f64) -> Option<Step> {
        loop {
            let (round, from) = self.cursor;
            let is_due = |entry: &CaseProgress| {
                self.rounds_done(entry, report) == Some(round)
                    && self.has_time(entry.planned.job, 1.0, elapsed)
            };
            if let Some(index) =
                (from..self.entries.len()).find(|&index| is_due(&self.entries[index]))
            {
                self.cursor = (round, index + 1);
                return Some(Step::LaterRound(index, round));
            }
            self.entries.iter().find(|entry| entry.wanted_rounds > round + 1)?;
            self.cursor = (round + 1, 0);
        }
    }

    /// Whether less than `share` of the job's time budget has passed.
    fn has_time(&self, job: usize, share: f64, elapsed: f64) -> bool {
        self.searches[job].as_ref().is_none_or(|(budget, _)| elapsed < share * budget)
    }

    /// `seconds` is the whole of a first round, of which later rounds will not repeat `once_only`.
    /// `run_seconds` is the time of one run, if the case has one.
    pub(crate) fn note_first_round(
        &mut self,
        index: usize,
        seconds: f64,
        once_only: f64,
        run_seconds: Option<f64>,
    ) {
        self.estimator.learn(self.entries[index].planned.cost.as_ref(), run_seconds, seconds);
        self.note_round(index, seconds - once_only);
    }

    pub(crate) fn note_round(&mut self, index: usize, seconds: f64) {
        let entry = &mut self.entries[index];
        entry.spent_seconds += seconds;
        entry.last_round_seconds = Some(seconds);
    }

    fn past_time_limit(&self, entry: &CaseProgress) -> Option<f64> {
        let expected = self
            .estimator
            .run_seconds(entry.planned.cost.as_ref().filter(|cost| cost.optional)?)?;
        (expected > self.policy.run_limit_seconds).then_some(expected)
    }

    /// The rounds that a case has, if it may have more.
    fn rounds_done(&self, entry: &CaseProgress, report: &Report) -> Option<u32> {
        let case = report.cases.get(entry.id?)?;
        let wanted = case.is_ok() && entry.spent_seconds < self.policy.case_seconds;
        Some(case.rounds().len() as u32).filter(|done| wanted && *done < entry.wanted_rounds)
    }

    /// Unknown until a first round has been seen. This looks at every case.
    pub(crate) fn seconds_left(&self, report: &Report, elapsed: f64) -> Option<f64> {
        let left = |entry: &CaseProgress| {
            let is_in_first_round = entry.id.is_none() && entry.wanted_rounds > 0;
            let done = match entry.needs_first_round || is_in_first_round {
                true => self.past_time_limit(entry).is_none().then_some(0),
                false => self.rounds_done(entry, report),
            };
            let Some(done) = done else { return Some(0.0) };
            let expected = || self.estimator.round_seconds(entry.planned.cost.as_ref());
            let round = entry.last_round_seconds.or_else(expected)?;
            let all_rounds = round * f64::from(entry.wanted_rounds - done);
            Some(all_rounds.min(self.policy.case_seconds - entry.spent_seconds + round))
        };
        let budgets = self.searches.iter().map(|search| search.as_ref().map(|(budget, _)| budget));
        let budget_left = budgets.sum::<Option<f64>>().map(|budget| (budget - elapsed).max(0.0));
        let expected: Option<f64> = self.entries.iter().map(left).sum();
        expected.into_iter().chain(budget_left).reduce(f64::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Case, Record, Round, RunSpec};

    /// A run on a fake clock, in which a round of case `n` takes `seconds(n)`.
    struct Simulation {
        report: Report,
        extended: HashSet<CaseKey>,
        rounds: Option<u32>,
        order: fn() -> Order,
        optional: bool,
    }

    fn key(n: usize) -> CaseKey {
        CaseKey::new("work", "only").with("n", n)
    }

    impl Simulation {
        fn new(rounds: Option<u32>) -> Self {
            Self {
                report: Report::default(),
                extended: HashSet::new(),
                rounds,
                order: || Order::Listed,
                optional: false,
            }
        }

        /// `jobs` has each case's job. Stops after `max_steps`, as a kill would.
        fn run(
            &mut self,
            jobs: &[usize],
            seconds: fn(usize) -> f64,
            max_steps: usize,
        ) -> Vec<Step> {
            let planned = |(n, &job)| {
                let cost =
                    Cost { family: String::new(), amount: seconds(n), optional: self.optional };
                Planned { key: key(n), job, cost: Some(cost) }
            };
            let policy =
                SamplingPolicy::of(&RunSpec { rounds: self.rounds, ..RunSpec::new(Vec::new()) });
            let planned = jobs.iter().enumerate().map(planned).collect();
            let orders = vec![(self.order)(), Order::Listed];
            let mut scheduler =
                Scheduler::new(planned, orders, &self.report, &self.extended, policy, 1);
            let (mut now, mut steps) = (0.0, Vec::new());
            while let Some(step) =
                scheduler.next(&self.report, now).filter(|_| steps.len() < max_steps)
            {
                let (Step::FirstRound(n) | Step::Skip(n, _) | Step::LaterRound(n, _)) = step;
                let id = scheduler.id(n, &self.report);
                let round = Round { samples: vec![seconds(n)], ..Round::default() };
                match step {
                    Step::Skip(..) => {
                        let case = Case::not_ok(key(n), Status::Skipped, "too long").into();
                        self.report.apply(Record::Case { id, case });
                    }
                    Step::FirstRound(_) => {
                        scheduler.note_first_round(n, seconds(n), 0.0, Some(seconds(n)));
                        self.report.apply(Record::Case { id, case: Case::new(key(n)).into() });
                    }
                    Step::LaterRound(..) => scheduler.note_round(n, seconds(n)),
                }
                if self.report.cases[id].is_ok() {
                    self.report.apply(Record::Round { id, round });
                    now += seconds(n);
                }
                steps.push(step);
            }
            steps
        }

        fn rounds(&self) -> Vec<usize> {
            self.report.cases.iter().map(|case| case.rounds().len()).collect()
        }
    }

    #[test]
    fn every_case_has_its_first_round_before_any_has_a_second() {
        use Step::{FirstRound, LaterRound};
        let steps = Simulation::new(Some(2)).run(&[1, 0, 0], |_| 1.0, usize::MAX);
        let expected = [
            FirstRound(1),
            FirstRound(2),
            FirstRound(0),
            LaterRound(0, 1),
            LaterRound(1, 1),
            LaterRound(2, 1),
        ];
        assert_eq!(steps, expected);
    }

    #[test]
    fn a_resumed_run_repeats_nothing_and_an_extended_case_alone_gets_more() {
        let mut simulation = Simulation::new(Some(3));
        let mut steps = simulation.run(&[0, 0], |_| 1.0, 3);
        steps.extend(simulation.run(&[0, 0], |_| 1.0, usize::MAX));
        assert_eq!(steps, Simulation::new(Some(3)).run(&[0, 0], |_| 1.0, usize::MAX));
        simulation.report.complete = true;
        simulation.extended.insert(key(1));
        simulation.run(&[0, 0], |_| 1.0, usize::MAX);
        assert_eq!(simulation.rounds(), [3, 15]);
    }

    #[test]
    fn a_slow_case_gets_fewer_rounds_and_a_default_size_that_is_too_slow_gets_none() {
        let seconds = |n| [0.1, 3.0, 5.0][n];
        let mut named = Simulation::new(None);
        named.run(&[0; 3], seconds, usize::MAX);
        assert_eq!(named.rounds(), [6, 3, 2]);
        let mut default = Simulation { optional: true, ..Simulation::new(None) };
        assert_eq!(default.run(&[0; 3], seconds, usize::MAX)[2], Step::Skip(2, 5.0));
    }

    #[test]
    fn a_budget_ends_the_search_and_goes_on_to_the_leaders() {
        let order = || Order::Search { seconds: 50.0, sizes: Vec::new() };
        let mut simulation = Simulation { order, ..Simulation::new(Some(2)) };
        simulation.run(&[0; 100], |n| 1.0 + n as f64 * 1e-4, usize::MAX);
        let mut cases = Vec::from_iter(&simulation.report.cases);
        cases.sort_by_key(|case| &case.key.params["n"]);
        let rounds = Vec::from_iter(cases.iter().map(|case| case.rounds().len()));
        assert_eq!(rounds, [vec![2; 6], vec![1; 34]].concat());

        let order = || Order::Search { seconds: 1e-9, sizes: Vec::new() };
        assert_eq!(
            Simulation { order, ..Simulation::new(None) }.run(&[0; 9], |_| 1.0, usize::MAX).len(),
            1
        );
    }
}
