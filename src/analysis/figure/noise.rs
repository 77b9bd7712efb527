//! How well a time is known, for sentences that set two cases of one result side by side.

use crate::base::stats::{self, Summary};
use crate::report::{Case, Round};

/// What a time that was taken only once may be off by, as a share of it.
pub const ASSUMED: f64 = 0.25;

/// Half the width of the metric's 95% interval, as a share of it: from the samples or from the
/// differences between rounds, whichever is wider. One sample says nothing of it.
///
/// `metric` is a span's time such as `host_seconds`, or else follows from the headline time.
pub fn measured(case: &Case, metric: &str) -> Option<f64> {
    let span = metric.strip_suffix("_seconds");
    let samples = |round: &Round| match span {
        Some(span) => round.spans.get(span).cloned().unwrap_or_default(),
        None => round.samples.clone(),
    };
    let reported = case.reported.filter(|_| span.is_none()).and_then(|reported| {
        let count = reported.count.unwrap_or(1).max(1) as f64;
        (reported.count != Some(1)).then_some(2.0 * reported.relative_stdev? / count.sqrt())
    });
    let summary = span.map_or_else(|| case.summary(), |span| case.span(span));
    let within =
        summary.filter(|times| times.count > 1).map(|times| times.uncertainty).or(reported)?;
    let between =
        Summary::of(case.rounds().iter().filter_map(|round| stats::median(samples(round))));
    Some(between.map_or(within, |medians| medians.uncertainty.max(within)))
}

pub fn measured_or_assumed(case: &Case, metric: &str) -> f64 {
    measured(case, metric).unwrap_or(ASSUMED)
}
