//! How well a case's time is known. Everything here is in logarithms, so errors are relative.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::base::stats::{median, quantile};
use crate::report::Case;

/// The chance of calling anything slower or faster, in a whole comparison, when nothing changed.
pub const FALSE_ALARM: f64 = 0.05;
/// The share of the variance between rounds, or samples, that more of them do not average away,
/// because a whole run also shares its process, its memory and its moment.
const SHARED_BY_A_RUN: f64 = 0.25;
/// The variance of a median over that of a mean, for normal samples.
const MEDIAN_PENALTY: f64 = std::f64::consts::FRAC_PI_2;
/// The scatter assumed of a lone sample, so that only a large change can be shown with one.
const LONE_SAMPLE_SCATTER: f64 = 0.15;
/// How far all the times of two runs are assumed to drift together, where nothing measures that.
const RUN_DRIFT: f64 = 0.04;
/// Times have heavier tails than normal noise, so a scatter that was taken across cases is widened.
const TAIL_ALLOWANCE: f64 = 1.5;
/// How many observations the other cases' typical noise is worth.
const BORROWED_FREEDOM: f64 = 4.0;
const LEAST_CASES_TO_BORROW: usize = 8;
const MOST_FREEDOM: usize = 100;

/// The squared standard error of a log time, and the degrees of freedom behind it.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    pub variance: f64,
    /// The share of the variance that is common to the cases of a run.
    common: f64,
    freedom: f64,
    /// Whether it is assumed, for want of a second sample.
    pub is_assumed: bool,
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
    const LONE_SAMPLE: Self = Self {
        variance: LONE_SAMPLE_SCATTER * LONE_SAMPLE_SCATTER,
        common: RUN_DRIFT * RUN_DRIFT / 2.0 / (LONE_SAMPLE_SCATTER * LONE_SAMPLE_SCATTER),
        freedom: MOST_FREEDOM as f64,
        is_assumed: true,
    };

    /// Of the average of `count` values with this `variance`, all from one run.
    fn of_average(variance: f64, count: f64) -> Self {
        let factor = 1.0 / count + SHARED_BY_A_RUN;
        let common = SHARED_BY_A_RUN / factor;
        Self { variance: variance * factor, common, freedom: count - 1.0, is_assumed: false }
    }

    pub fn of(case: &Case) -> Self {
        let logs: Vec<_> = case.samples().filter(|seconds| *seconds > 0.0).map(f64::ln).collect();
        if logs.len() < 2 {
            let reported =
                case.reported.and_then(|reported| Some((reported.relative_stdev?, reported.count)));
            return match reported {
                Some((_, Some(0 | 1))) | None => Self::LONE_SAMPLE,
                Some((stdev, Some(count))) => Self::of_average(stdev * stdev, count as f64),
                Some((stdev, None)) => {
                    Self { freedom: MOST_FREEDOM as f64, ..Self::of_average(stdev * stdev, 1.0) }
                }
            };
        }
        let count = logs.len() as f64;
        // Another tool's headline is a mean, which stray samples do move.
        let spread =
            if case.reported.is_some() { variance(&logs) } else { MEDIAN_PENALTY * scatter(&logs) };
        let medians =
            case.rounds().iter().filter_map(|round| median(round.samples.iter().copied()));
        let medians: Vec<_> = medians.filter(|seconds| *seconds > 0.0).map(f64::ln).collect();
        if medians.len() < 2 {
            return Self::of_average(spread, count);
        }
        let between = Self::of_average(variance(&medians), medians.len() as f64);
        Self { variance: between.variance.max(spread / count), ..between }
    }

    /// The noise of a ratio of lone samples, from how the log ratios of many such cases scatter.
    /// `None` if they are too few, or have really changed so much that their scatter is not noise.
    pub fn across_cases(logs: &[f64]) -> Option<Self> {
        let scatter = (logs.len() >= LEAST_CASES_TO_BORROW).then(|| robust_deviation(logs))?;
        let variance = (TAIL_ALLOWANCE * scatter).powi(2) + RUN_DRIFT.powi(2);
        let (common, freedom) = (RUN_DRIFT.powi(2) / variance, logs.len() as f64);
        (variance < 2.0 * Self::LONE_SAMPLE.variance).then_some(Self {
            variance,
            common,
            freedom,
            is_assumed: false,
        })
    }

    /// Of the mean of values with these noises. What the cases of a run have in common does not
    /// average away.
    pub fn of_mean(noises: &[Self]) -> Self {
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
    pub fn borrow_strength(noises: &mut [&mut Self]) {
        let Some(typical) = median(noises.iter().map(|noise| noise.variance)) else { return };
        if noises.len() < LEAST_CASES_TO_BORROW {
            return;
        }
        for noise in noises.iter_mut().filter(|noise| !noise.is_assumed) {
            let freedom = noise.freedom + BORROWED_FREEDOM;
            let pooled = (noise.variance * noise.freedom + typical * BORROWED_FREEDOM) / freedom;
            **noise = Self { variance: noise.variance.max(pooled), freedom, ..**noise };
        }
    }

    /// The noise of a difference, by Welch and Satterthwaite.
    pub fn of_difference(a: Self, b: Self) -> Self {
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
}

/// Two-sided intervals at one level, with Student's quantiles worked out once.
pub struct Intervals(Vec<f64>);

impl Intervals {
    pub fn missing_with_chance(chance: f64) -> Self {
        let quantile = |freedom| {
            StudentsT::new(0.0, 1.0, freedom as f64)
                .map_or(f64::INFINITY, |t| -t.inverse_cdf(chance / 2.0))
        };
        Self((1..=MOST_FREEDOM).map(quantile).collect())
    }

    pub fn around(&self, ratio: f64, noise: Noise) -> [f64; 2] {
        // Two samples can leave a width whose exponential is infinite, which JSON cannot hold.
        let factor = self.half_width(noise).min(20.0).exp();
        [ratio / factor, ratio * factor]
    }

    pub fn half_width(&self, noise: Noise) -> f64 {
        self.0[(noise.freedom.round() as usize).clamp(1, MOST_FREEDOM) - 1] * noise.variance.sqrt()
    }
}
