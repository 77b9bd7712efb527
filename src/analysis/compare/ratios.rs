//! The ratios of matched cases' times with their noise, and the mean of them all.

use std::collections::HashMap;

use rayon::prelude::*;

use super::context::differ;
use crate::analysis::noise::{ALPHA, Intervals, Noise, Scope, Time};
use crate::report::Report;

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Overall {
    pub ratio: f64,
    /// The ends of its 95% interval.
    pub ratio_low: f64,
    pub ratio_high: f64,
    pub cases: usize,
}

/// The noise of each case that has a time.
fn noises(report: &Report) -> Vec<Option<Noise>> {
    let mut noises: Vec<_> = report
        .cases
        .par_iter()
        .map(|case| case.seconds().map(|_| Noise::of(case, Time::Headline, Scope::BetweenRuns)))
        .collect();
    let mut kinds: HashMap<_, Vec<_>> = HashMap::new();
    for (case, noise) in report.cases.iter().zip(&mut noises) {
        let has_samples = case.samples().nth(1).is_some();
        kinds.entry((&case.key.workload, case.clock, has_samples)).or_default().extend(noise);
    }
    kinds.values_mut().for_each(|kind| Noise::shrink_to_median(kind));
    noises
}

/// Each pair's ratio of times with its noise, where both times are on one clock.
pub(crate) fn of(reports: [&Report; 2], pairs: &[[Option<usize>; 2]]) -> Vec<Option<(f64, Noise)>> {
    let [baseline, candidate] = reports;
    let (before, after) = rayon::join(|| noises(baseline), || noises(candidate));
    let ratio = |pair: &[Option<usize>; 2]| {
        let (a, b) = pair[0].zip(pair[1])?;
        let (old, new) = (&baseline.cases[a], &candidate.cases[b]);
        let ratio = new.seconds()? / old.seconds()?;
        (ratio.is_normal() && ratio > 0.0 && !differ(&old.clock, &new.clock))
            .then_some((ratio, Noise::of_difference(before[a]?, after[b]?)))
    };
    let mut ratios: Vec<_> = pairs.par_iter().map(ratio).collect();
    let single: Vec<_> =
        ratios.iter_mut().flatten().filter(|(_, noise)| noise.is_assumed).collect();
    let logs: Vec<_> = single.iter().map(|(ratio, _)| ratio.ln()).collect();
    if let Some(measured) = Noise::across_cases(&logs) {
        single.into_iter().for_each(|(_, noise)| *noise = measured);
    }
    ratios
}

impl Overall {
    pub(super) fn of(ratios: &[Option<(f64, Noise)>]) -> Option<Self> {
        let (logs, noises): (Vec<_>, Vec<_>) =
            ratios.iter().flatten().map(|&(ratio, noise)| (ratio.ln(), noise)).unzip();
        let noise = (logs.len() > 1).then(|| Noise::of_mean(&noises))?;
        let ratio = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
        let [ratio_low, ratio_high] = Intervals::at_level(ALPHA).around(ratio, noise);
        Some(Self { ratio, ratio_low, ratio_high, cases: logs.len() })
    }
}
