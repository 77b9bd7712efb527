//! How many runs to warm up with and to sample, apart from how they are timed.

use anyhow::{Result, ensure};

use super::{Span, Timing};
use crate::base::stats::Summary;
use crate::report::{Round, RunSpec};

pub(crate) const DEFAULT_ROUNDS: u32 = 6;
pub(crate) const QUICK_ROUNDS: u32 = 3;
pub(crate) const DEFAULT_WARMUP_RUNS: u32 = 2;
/// A sample shorter than this is mostly the timer's floor, so short runs are batched up to it.
const SAMPLE_SECONDS: f64 = 0.5e-3;
const MAX_BATCH: u32 = 128;
const MAX_SAMPLES: usize = 50;
/// No driver takes this long to compile a kernel on its first use.
const MAX_COMPILE_SECONDS: f64 = 20.0;

/// What is sampled, with its clock.
pub(super) trait Sampled {
    /// The headline first.
    fn spans(&self) -> Vec<Span>;

    /// In seconds, from any start.
    fn now(&self) -> f64;

    /// Brings whatever runs the span up to its full speed.
    fn wake(&mut self, span: Span) -> Result<()>;

    fn reset(&mut self) -> Result<()>;

    /// The time of one run, averaged over `batch` of them.
    fn time(&mut self, span: Span, batch: u32) -> Result<Timing>;
}

#[derive(Clone, Copy, Debug)]
pub(super) struct SamplingPolicy {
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

impl SamplingPolicy {
    pub(crate) fn of(spec: &RunSpec) -> Self {
        let (rounds, round_seconds, case_seconds, run_limit_seconds, tight) = match spec.quick {
            true => (QUICK_ROUNDS, 0.01, 0.5, 0.5, 0.02),
            false => (DEFAULT_ROUNDS, 0.06, 8.0, 4.0, 0.005),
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
    fn is_slow(&self, seconds: f64) -> bool {
        seconds > 4.0 * self.round_seconds
    }

    fn batch_for(&self, seconds: f64) -> u32 {
        match self.cold_cache {
            true => 1,
            false => ((SAMPLE_SECONDS / seconds) as u32).clamp(1, MAX_BATCH),
        }
    }

    /// Whether a span has enough samples in this round, after `elapsed` seconds of taking them.
    fn is_enough(&self, samples: &[f64], elapsed: f64, round: u32, headline: bool) -> bool {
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

    /// Warms up, and ends with one run on freshly reset buffers, whose time it returns.
    pub(crate) fn warm_up(&self, subject: &mut impl Sampled) -> Result<Timing> {
        let span = subject.spans()[0];
        subject.wake(span)?;
        let mut done = 0;
        loop {
            subject.reset()?;
            let timing = subject.time(span, 1)?;
            // A driver may compile on first use, and a software one counts that as device time.
            let is_compiled = done > 0 || span == Span::CPU || timing.seconds > MAX_COMPILE_SECONDS;
            let by_default =
                done >= DEFAULT_WARMUP_RUNS || self.is_slow(timing.seconds) && is_compiled;
            if self.warmup.map_or(by_default, |wanted| done >= wanted) {
                return Ok(timing);
            }
            done += 1;
        }
    }

    /// Takes round `index` of every span. `warm` is what [`SamplingPolicy::warm_up`] returned.
    pub(crate) fn sample(
        &self,
        subject: &mut impl Sampled,
        index: u32,
        warm: Timing,
    ) -> Result<Round> {
        let mut round = Round::default();
        let (headline_clock, is_slow) = (warm.clock, self.is_slow(warm.seconds));
        let mut warm = Some(warm);
        let is_wanted = |span: &Span| index < span.rounds || self.fixed_samples.is_some();
        for span in subject.spans().into_iter().filter(is_wanted) {
            let headline = warm.is_some();
            subject.wake(span)?;
            let first = warm.take().map_or_else(|| subject.time(span, 1), Ok)?;
            let batch = if span.batchable { self.batch_for(first.seconds) } else { 1 };
            let mut next = Some(first).filter(|first| is_slow && self.is_slow(first.seconds));
            let start = subject.now() - next.as_ref().map_or(0.0, |first| first.seconds);
            let mut samples = Vec::new();
            while next.is_some()
                || !self.is_enough(&samples, subject.now() - start, index, headline)
            {
                let timing = next.take().map_or_else(|| subject.time(span, batch), Ok)?;
                samples.push(timing.seconds);
                if headline || span.by_stage {
                    ensure!(
                        timing.clock == headline_clock,
                        "the adapter's timestamps stopped working during the case"
                    );
                    for (stage, seconds) in timing.stages {
                        round.spans.entry(stage.to_owned()).or_default().push(seconds);
                    }
                }
            }
            if headline {
                (round.samples, round.batch) = (samples, (batch > 1).then_some(batch));
            } else if !span.by_stage {
                round.spans.insert(span.name.to_owned(), samples);
            }
        }
        Ok(round)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Clock;

    /// A kernel on a fake clock, whose `n`-th measurement reads `seconds(n)` a run.
    struct Fake {
        seconds: fn(u32) -> f64,
        /// The first measurement that is on the wall clock.
        loses_timestamps_at: u32,
        measurements: u32,
        resets: u32,
        now: f64,
    }

    impl Sampled for Fake {
        fn spans(&self) -> Vec<Span> {
            vec![Span::DEVICE]
        }

        fn now(&self) -> f64 {
            self.now
        }

        fn wake(&mut self, _: Span) -> Result<()> {
            Ok(())
        }

        fn reset(&mut self) -> Result<()> {
            self.resets += 1;
            Ok(())
        }

        fn time(&mut self, _: Span, batch: u32) -> Result<Timing> {
            let seconds = (self.seconds)(self.measurements);
            let clock = if self.measurements < self.loses_timestamps_at {
                Clock::Device
            } else {
                Clock::Wall
            };
            self.measurements += 1;
            self.now += seconds * f64::from(batch);
            Ok(Timing { seconds, clock, stages: Default::default() })
        }
    }

    fn fake(seconds: fn(u32) -> f64) -> Fake {
        Fake { seconds, loses_timestamps_at: u32::MAX, measurements: 0, resets: 0, now: 0.0 }
    }

    fn round(spec: &RunSpec, subject: &mut Fake, index: u32) -> Result<Round> {
        let policy = SamplingPolicy::of(spec);
        let warm = policy.warm_up(subject)?;
        policy.sample(subject, index, warm)
    }

    fn defaults() -> RunSpec {
        RunSpec::new(Vec::new())
    }

    #[test]
    fn sampling_stops_when_tight_at_the_budget_or_at_the_most_samples() {
        let count = |seconds| round(&defaults(), &mut fake(seconds), 0).unwrap().samples.len();
        assert_eq!(count(|_| 1e-3), 6);
        assert_eq!(count(|n| [4e-3, 7e-3][n as usize % 2]), 11);
        assert_eq!(count(|n| [6e-4, 9e-4][n as usize % 2]), MAX_SAMPLES);
    }

    #[test]
    fn short_runs_are_batched_unless_the_cache_is_to_be_cold() {
        let batch = |spec: &RunSpec, seconds| round(spec, &mut fake(seconds), 0).unwrap().batch;
        assert_eq!(batch(&defaults(), |_| 1.2e-4), Some(4));
        assert_eq!(batch(&defaults(), |_| 1e-9), Some(MAX_BATCH));
        assert_eq!(batch(&RunSpec { cold_cache: true, ..defaults() }, |_| 1e-9), None);
    }

    #[test]
    fn a_slow_run_counts_as_a_sample_but_never_the_first_which_may_compile() {
        let mut slow = fake(|n| if n == 0 { 3.0 } else { 1.0 });
        assert_eq!(round(&defaults(), &mut slow, 0).unwrap().samples, [1.0]);
        assert_eq!((slow.measurements, slow.resets), (2, 2));
        let mut compiles = fake(|n| if n == 0 { 3.0 } else { 1e-3 });
        assert_eq!(round(&defaults(), &mut compiles, 0).unwrap().samples, [1e-3; 6]);
        assert_eq!(compiles.resets, 3);
    }

    #[test]
    fn a_fixed_number_of_samples_is_spread_over_the_rounds() {
        let spec = RunSpec { runs: Some(8), ..defaults() };
        let counts =
            (0..6).map(|index| round(&spec, &mut fake(|_| 0.1), index).unwrap().samples.len());
        assert_eq!(Vec::from_iter(counts), [2, 2, 1, 1, 1, 1]);
    }

    #[test]
    fn a_case_never_mixes_clocks() {
        let mut subject = Fake { loses_timestamps_at: 5, ..fake(|_| 1e-3) };
        assert!(
            round(&defaults(), &mut subject, 0).unwrap_err().to_string().contains("timestamps")
        );
    }
}
