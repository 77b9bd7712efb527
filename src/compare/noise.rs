//! How well a case's time is known. Everything here is in logarithms, so errors are relative.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::report::Case;
use crate::stats::median;

/// The chance of calling anything slower or faster, in a whole comparison, when nothing changed.
pub const FALSE_ALARM: f64 = 0.05;
/// The share of the variance between rounds that more rounds do not average away, because a whole
/// run also shares its process, its memory and its moment.
const SHARED_BY_A_RUN: f64 = 0.25;
/// The variance of a median over that of a mean, for normal samples.
const MEDIAN_PENALTY: f64 = std::f64::consts::FRAC_PI_2;
/// The scatter assumed of a lone sample, so that only a large change can be shown with one.
const LONE_SAMPLE_SCATTER: f64 = 0.15;
/// How many observations the other cases' typical noise is worth.
const BORROWED_FREEDOM: f64 = 4.0;
const LEAST_CASES_TO_BORROW: usize = 8;
const MOST_FREEDOM: usize = 100;

/// The squared standard error of a log time, and the degrees of freedom behind it.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    pub variance: f64,
    freedom: f64,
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

impl Noise {
    const LONE_SAMPLE: Self =
        Self { variance: LONE_SAMPLE_SCATTER * LONE_SAMPLE_SCATTER, freedom: MOST_FREEDOM as f64 };

    pub fn of(case: &Case) -> Self {
        let logs: Vec<_> = case.samples().filter(|seconds| *seconds > 0.0).map(f64::ln).collect();
        if logs.len() < 2 {
            let reported =
                case.reported.and_then(|reported| Some((reported.relative_stdev?, reported.count)));
            return match reported {
                Some((_, Some(0 | 1))) | None => Self::LONE_SAMPLE,
                Some((stdev, Some(count))) => {
                    Self { variance: stdev * stdev / count as f64, freedom: count as f64 - 1.0 }
                }
                Some((stdev, None)) => Self { variance: stdev * stdev, ..Self::LONE_SAMPLE },
            };
        }
        let count = logs.len() as f64;
        // Another tool's headline is a mean, which stray samples do move.
        let spread =
            if case.reported.is_some() { variance(&logs) } else { MEDIAN_PENALTY * scatter(&logs) };
        let within = Self { variance: spread / count, freedom: count - 1.0 };
        let medians =
            case.rounds().iter().filter_map(|round| median(round.samples.iter().copied()));
        let medians: Vec<_> = medians.filter(|seconds| *seconds > 0.0).map(f64::ln).collect();
        if medians.len() < 2 {
            return within;
        }
        let rounds = medians.len() as f64;
        let between = variance(&medians) * (1.0 / rounds + SHARED_BY_A_RUN);
        Self { variance: between.max(within.variance), freedom: rounds - 1.0 }
    }

    /// A few rounds can agree by luck, so each estimate is drawn up towards the typical one of its
    /// kind, and is the surer for it. None is ever drawn down.
    pub fn borrow_strength(noises: &mut [&mut Self]) {
        let Some(typical) = median(noises.iter().map(|noise| noise.variance)) else { return };
        if noises.len() < LEAST_CASES_TO_BORROW {
            return;
        }
        for noise in noises {
            let freedom = noise.freedom + BORROWED_FREEDOM;
            let pooled = (noise.variance * noise.freedom + typical * BORROWED_FREEDOM) / freedom;
            **noise = Self { variance: noise.variance.max(pooled), freedom };
        }
    }

    /// The noise of a difference, by Welch and Satterthwaite.
    pub fn of_difference(a: Self, b: Self) -> Self {
        let variance = a.variance + b.variance;
        let weight = a.variance.powi(2) / a.freedom + b.variance.powi(2) / b.freedom;
        Self {
            variance,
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

    pub fn half_width(&self, noise: Noise) -> f64 {
        self.0[(noise.freedom.round() as usize).clamp(1, MOST_FREEDOM) - 1] * noise.variance.sqrt()
    }
}
