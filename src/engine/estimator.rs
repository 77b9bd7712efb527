//! How long cases will take, for the time limit and for the time left.

use std::collections::HashMap;

use crate::engine::Cost;

/// Shorter runs are mostly overhead, and say little about larger ones.
const MIN_PREDICTIVE_SECONDS: f64 = 2e-3;
/// Roughly how many runs a round of a slow case makes, over all of its spans.
const RUNS_PER_ROUND: f64 = 3.0;

#[derive(Default)]
pub(super) struct TimeEstimator {
    seconds_per_amount: HashMap<String, f64>,
    /// Time spent on rounds other than in their runs, and the number of those rounds.
    overhead: (f64, u32),
}

impl TimeEstimator {
    pub(crate) fn learn(
        &mut self,
        cost: Option<&Cost>,
        run_seconds: Option<f64>,
        round_seconds: f64,
    ) {
        let run_seconds = run_seconds.unwrap_or_default();
        if let Some(cost) =
            cost.filter(|cost| run_seconds > MIN_PREDICTIVE_SECONDS && cost.amount > 0.0)
        {
            self.seconds_per_amount.insert(cost.family.clone(), run_seconds / cost.amount);
        }
        let running = if cost.is_some() { RUNS_PER_ROUND * run_seconds } else { 0.0 };
        self.overhead.0 += (round_seconds - running).max(0.0);
        self.overhead.1 += 1;
    }

    /// The expected time of one run, where a case of its family has been seen.
    pub(crate) fn run_seconds(&self, cost: &Cost) -> Option<f64> {
        Some(self.seconds_per_amount.get(&cost.family)? * cost.amount)
    }

    /// The expected time of one round of a case that has had none.
    pub(crate) fn round_seconds(&self, cost: Option<&Cost>) -> Option<f64> {
        let (seconds, rounds) = self.overhead;
        let running = cost.and_then(|cost| self.run_seconds(cost)).unwrap_or_default();
        (rounds > 0).then(|| seconds / f64::from(rounds) + RUNS_PER_ROUND * running)
    }
}
