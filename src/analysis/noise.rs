//! How well a case's time is known. Everything here is in logarithms, so errors are relative.
//!
//! Verdicts between runs, and ties and winners within one, all rest on this model.

use std::sync::LazyLock;

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::base::stats::{median, quantile};
use crate::report::{Case, Round};

/// The chance of claiming a difference where there is none.
pub(crate) const ALPHA: f64 = 0.05;
/// The share of the variance between rounds, or samples, that more of them do not average away,
/// because a whole run also shares its process, its memory and its moment.
const SHARED_BY_A_RUN: f64 = 0.25;
/// The variance of a median over that of a mean, for normal samples.
const MEDIAN_PENALTY: f64 = std::f64::consts::FRAC_PI_2;
/// The scatter assumed of a single sample, so that only a large change can be shown with one.
const SINGLE_SAMPLE_SCATTER: f64 = 0.15;
/// How far all the times of two runs are assumed to drift together, where nothing measures that.
const RUN_DRIFT: f64 = 0.04;
/// Times have heavier tails than normal noise, so a scatter that was taken across cases is widened.
const TAIL_ALLOWANCE: f64 = 1.5;
/// How many observations the other cases' typical noise is worth.
const PRIOR_FREEDOM: f64 = 4.0;
const MIN_CASES_TO_POOL: usize = 8;
const MAX_FREEDOM: usize = 100;

/// Which of a case's times is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Time<'a> {
    Headline,
    Span(&'a str),
}

impl<'a> Time<'a> {
    /// The time behind a metric: a span's for `host_seconds`, and the headline for a rate.
    pub(crate) fn of_metric(metric: &'a str) -> Self {
        metric.strip_suffix("_seconds").map_or(Self::Headline, Self::Span)
    }

    fn samples(self, round: &Round) -> &[f64] {
        match self {
            Self::Headline => &round.samples,
            Self::Span(name) => round.spans.get(name).map_or(&[], Vec::as_slice),
        }
    }
}

/// Where the time that this one is set against was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// In the same run, so that what the run's cases have in common cancels.
    WithinRun,
    BetweenRuns,
}

/// The squared standard error of a log time, and the degrees of freedom behind it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise {
    variance: f64,
    /// The share of the variance that is common to the cases of a run.
    common: f64,
    freedom: f64,
    /// Whether it is assumed, for want of a second sample.
    pub is_assumed: bool,
}

fn logs_of(times: impl Iterator<Item = f64>) -> Vec<f64> {
    times.filter(|seconds| *seconds > 0.0).map(f64::ln).collect()
}

fn variance(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64
}

/// With enough samples, ignores the stray ones that a median ignores too.
fn scatter(logs: &[f64]) -> f64 {
    const MAD_TO_DEVIATION: f64 = 1.4826;
    let middle = median(logs.iter().copied()).unwrap_or_default();
    match median(logs.iter().map(|log| (log - middle).abs())) {
        Some(deviation) if logs.len() >= 20 && deviation > 0.0 => {
            (MAD_TO_DEVIATION * deviation).powi(2)
        }
        _ => variance(logs),
    }
}

/// Rousseeuw and Croux's Qn: a deviation that holds even if half of the values have moved apart.
fn robust_deviation(values: &[f64]) -> f64 {
    const QUARTILE_TO_DEVIATION: f64 = 2.219;
    const MAX_VALUES: usize = 400;
    let values: Vec<_> = values.iter().step_by(values.len().div_ceil(MAX_VALUES)).collect();
    let gaps_from = |index: usize| {
        values[..index].iter().map(|&other| (values[index] - other).abs()).collect::<Vec<_>>()
    };
    let mut gaps: Vec<_> = (1..values.len()).flat_map(gaps_from).collect();
    gaps.sort_by(f64::total_cmp);
    QUARTILE_TO_DEVIATION * quantile(&gaps, 0.25)
}

impl Noise {
    fn of_single_sample(scope: Scope) -> Self {
        let variance = SINGLE_SAMPLE_SCATTER * SINGLE_SAMPLE_SCATTER;
        let common = match scope {
            Scope::WithinRun => 0.0,
            Scope::BetweenRuns => RUN_DRIFT * RUN_DRIFT / 2.0 / variance,
        };
        Self { variance, common, freedom: MAX_FREEDOM as f64, is_assumed: true }
    }

    /// Of the average of `count` values with this `variance`, all from one run.
    fn of_average(variance: f64, count: f64, scope: Scope) -> Self {
        let shared = match scope {
            Scope::WithinRun => 0.0,
            Scope::BetweenRuns => SHARED_BY_A_RUN,
        };
        let factor = 1.0 / count + shared;
        Self {
            variance: variance * factor,
            common: shared / factor,
            freedom: count - 1.0,
            is_assumed: false,
        }
    }

    pub(crate) fn of(case: &Case, time: Time<'_>, scope: Scope) -> Self {
        let rounds = || case.rounds().iter().map(|round| time.samples(round).iter().copied());
        let logs = logs_of(rounds().flatten());
        let reported = case.reported.filter(|_| time == Time::Headline);
        if logs.len() < 2 {
            return match reported
                .and_then(|reported| Some((reported.relative_stdev?, reported.count)))
            {
                Some((_, Some(0 | 1))) | None => Self::of_single_sample(scope),
                Some((stdev, Some(count))) => Self::of_average(stdev * stdev, count as f64, scope),
                Some((stdev, None)) => Self {
                    freedom: MAX_FREEDOM as f64,
                    ..Self::of_average(stdev * stdev, 1.0, scope)
                },
            };
        }
        let count = logs.len() as f64;
        // Another tool's headline is a mean, which stray samples do move.
        let spread =
            if reported.is_some() { variance(&logs) } else { MEDIAN_PENALTY * scatter(&logs) };
        let medians = logs_of(rounds().filter_map(median));
        if medians.len() < 2 {
            return Self::of_average(spread, count, scope);
        }
        let between = Self::of_average(variance(&medians), medians.len() as f64, scope);
        Self { variance: between.variance.max(spread / count), ..between }
    }

    /// The noise of a ratio of single samples, from how the log ratios of many such cases scatter.
    /// `None` if they are too few, or have really changed so much that their scatter is not noise.
    pub(crate) fn across_cases(logs: &[f64]) -> Option<Self> {
        let scatter = (logs.len() >= MIN_CASES_TO_POOL).then(|| robust_deviation(logs))?;
        let variance = (TAIL_ALLOWANCE * scatter).powi(2) + RUN_DRIFT.powi(2);
        let (common, freedom) = (RUN_DRIFT.powi(2) / variance, logs.len() as f64);
        (variance < 2.0 * SINGLE_SAMPLE_SCATTER.powi(2)).then_some(Self {
            variance,
            common,
            freedom,
            is_assumed: false,
        })
    }

    /// Of the mean of values with these noises. What the cases of a run have in common does not
    /// average away.
    pub(crate) fn of_mean(noises: &[Self]) -> Self {
        let count = noises.len() as f64;
        let mean = |part: fn(&Self) -> f64| noises.iter().map(part).sum::<f64>() / count;
        let common = mean(|noise| (noise.variance * noise.common).sqrt()).powi(2);
        let own = mean(|noise| noise.variance * (1.0 - noise.common)) / count;
        Self {
            variance: common + own,
            common: 0.0,
            freedom: mean(|noise| noise.freedom),
            is_assumed: false,
        }
    }

    /// A few rounds can agree by luck, so each estimate is drawn up towards the typical one of its
    /// kind, and is the surer for it. None is ever drawn down.
    pub(crate) fn shrink_to_median(noises: &mut [&mut Self]) {
        let Some(typical) = median(noises.iter().map(|noise| noise.variance)) else { return };
        if noises.len() < MIN_CASES_TO_POOL {
            return;
        }
        for noise in noises.iter_mut().filter(|noise| !noise.is_assumed) {
            let freedom = noise.freedom + PRIOR_FREEDOM;
            let pooled = (noise.variance * noise.freedom + typical * PRIOR_FREEDOM) / freedom;
            **noise = Self { variance: noise.variance.max(pooled), freedom, ..**noise };
        }
    }

    /// The noise of a difference, by Welch and Satterthwaite.
    pub(crate) fn of_difference(a: Self, b: Self) -> Self {
        let variance = a.variance + b.variance;
        let weight = a.variance.powi(2) / a.freedom + b.variance.powi(2) / b.freedom;
        Self {
            variance,
            common: (a.variance * a.common + b.variance * b.common)
                / variance.max(f64::MIN_POSITIVE),
            is_assumed: a.is_assumed || b.is_assumed,
            freedom: if weight > 0.0 { variance.powi(2) / weight } else { a.freedom + b.freedom },
        }
    }

    /// Whether the 95% interval of a ratio with this noise leaves out 1.
    pub(crate) fn is_significant(self, ratio: f64) -> bool {
        static INTERVALS: LazyLock<Intervals> = LazyLock::new(|| Intervals::at_level(ALPHA));
        ratio.ln().abs() > INTERVALS.half_width(self)
    }
}

/// Two-sided intervals at one significance level, with Student's quantiles worked out once.
pub(crate) struct Intervals(Vec<f64>);

impl Intervals {
    pub(crate) fn at_level(alpha: f64) -> Self {
        let quantile = |freedom| {
            StudentsT::new(0.0, 1.0, freedom as f64)
                .map_or(f64::INFINITY, |t| -t.inverse_cdf(alpha / 2.0))
        };
        Self((1..=MAX_FREEDOM).map(quantile).collect())
    }

    pub(crate) fn around(&self, ratio: f64, noise: Noise) -> [f64; 2] {
        // Two samples can leave a width whose exponential is infinite, which JSON cannot hold.
        let factor = self.half_width(noise).min(20.0).exp();
        [ratio / factor, ratio * factor]
    }

    pub(crate) fn half_width(&self, noise: Noise) -> f64 {
        self.0[(noise.freedom.round() as usize).clamp(1, MAX_FREEDOM) - 1] * noise.variance.sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{CaseKey, Reported};

    fn case(rounds: &[&[f64]]) -> Case {
        let mut case = Case::new(CaseKey::new("w", ""));
        for samples in rounds {
            case.push_round(Round { samples: samples.to_vec(), ..Round::default() });
        }
        case
    }

    fn within_run(case: &Case) -> Noise {
        Noise::of(case, Time::Headline, Scope::WithinRun)
    }

    #[test]
    fn what_a_run_shares_counts_only_between_runs() {
        let [low, high] = [-0.1, 0.1].map(f64::exp);
        let case = case(&[&[low; 4], &[1.0; 4], &[high; 4]]);
        for (scope, factor) in
            [(Scope::WithinRun, 1.0 / 3.0), (Scope::BetweenRuns, 1.0 / 3.0 + 0.25)]
        {
            let noise = Noise::of(&case, Time::Headline, scope);
            assert!((noise.variance - 0.01 * factor).abs() < 1e-12, "{noise:?}");
            assert_eq!(noise.freedom, 2.0);
        }
    }

    #[test]
    fn a_span_has_its_own_noise_and_never_the_reported_one() {
        let mut case = case(&[]);
        let spans = [("host".to_owned(), vec![1.0, 2.0, 3.0])].into_iter().collect();
        case.push_round(Round { samples: vec![1.0; 3], spans, batch: None });
        case.reported = Some(Reported { seconds: 1.0, relative_stdev: Some(0.01), count: Some(9) });
        let of = |metric| Noise::of(&case, Time::of_metric(metric), Scope::WithinRun);
        assert_eq!([of("seconds").variance, of("bandwidth").variance], [0.0; 2]);
        assert!(of("host_seconds").variance > 0.1 && !of("host_seconds").is_assumed);
        assert!(of("absent_seconds").is_assumed);
    }

    #[test]
    fn significance_follows_student_s_t_either_way() {
        // The 97.5% quantile at 4 degrees of freedom is 2.776.
        let one = Noise::of_average(0.015, 3.0, Scope::WithinRun);
        let noise = Noise::of_difference(one, one);
        for (log, expected) in [(0.277, false), (0.278, true), (-0.277, false), (-0.278, true)] {
            assert_eq!(noise.is_significant(f64::exp(log)), expected, "{log}");
        }
    }

    #[test]
    fn shrinking_raises_a_lucky_estimate_and_lowers_none() {
        let shrunk = |count| {
            let mut noises = vec![within_run(&case(&[&[0.9, 1.0, 1.1]])); count];
            noises[0] = within_run(&case(&[&[1.0; 3]]));
            noises[1].variance = 1.0;
            Noise::shrink_to_median(&mut noises.iter_mut().collect::<Vec<_>>());
            (noises[0].variance > 0.0, noises[1].variance)
        };
        assert_eq!(
            [MIN_CASES_TO_POOL - 1, MIN_CASES_TO_POOL].map(shrunk),
            [(false, 1.0), (true, 1.0)]
        );
    }
}
