//! When to stop sampling.

use crate::base::stats::Summary;
use crate::report::RunSpec;

/// A sample shorter than this is mostly the timer's floor, so short runs are batched up to it.
const SAMPLE_SECONDS: f64 = 0.5e-3;
const MAX_BATCH: u32 = 128;
const MAX_SAMPLES: usize = 50;

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub rounds: u32,
    pub warmup: Option<u32>,
    fixed_samples: Option<u32>,
    /// Time for one round's headline samples.
    round_seconds: f64,
    /// A case that has taken this long gets no further round.
    pub case_seconds: f64,
    /// An optional case is skipped when one run is expected to take longer.
    pub run_limit_seconds: f64,
    /// The median's relative uncertainty that counts as tight.
    tight: f64,
    pub cold_cache: bool,
}

impl Policy {
    pub fn of(spec: &RunSpec) -> Self {
        let (rounds, round_seconds, case_seconds, run_limit_seconds, tight) = match spec.quick {
            true => (3, 0.01, 0.5, 0.5, 0.02),
            false => (6, 0.06, 8.0, 4.0, 0.005),
        };
        let rounds = spec.rounds.unwrap_or(rounds).min(spec.runs.unwrap_or(u32::MAX));
        let unbounded = spec.runs.is_some() || spec.rounds.is_some();
        Self {
            rounds,
            warmup: spec.warmup,
            fixed_samples: spec.runs,
            round_seconds,
            case_seconds: if unbounded { f64::INFINITY } else { case_seconds },
            run_limit_seconds,
            tight,
            cold_cache: spec.cold_cache,
        }
    }

    /// Whether a run is so long that warming up is lost in it, and every run should be a sample.
    pub fn is_slow(&self, seconds: f64) -> bool {
        seconds > 4.0 * self.round_seconds
    }

    pub fn batch_for(&self, seconds: f64) -> u32 {
        match self.cold_cache {
            true => 1,
            false => ((SAMPLE_SECONDS / seconds) as u32).clamp(1, MAX_BATCH),
        }
    }

    /// Whether a span has enough samples in this round, after `elapsed` seconds of taking them.
    pub fn is_enough(&self, samples: &[f64], elapsed: f64, round: u32, headline: bool) -> bool {
        if let Some(total) = self.fixed_samples {
            let share = total / self.rounds + u32::from(round < total % self.rounds);
            return samples.len() >= share as usize;
        }
        let (budget, least) =
            if headline { (self.round_seconds, 6) } else { (self.round_seconds / 4.0, 3) };
        let tight =
            || Summary::of(samples.iter().copied()).is_some_and(|s| s.uncertainty <= self.tight);
        !samples.is_empty()
            && (elapsed >= budget
                || samples.len() >= MAX_SAMPLES
                || samples.len() >= least && tight())
    }
}
