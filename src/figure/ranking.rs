//! Which of some rival cases is best, and which tie with it.

use super::slice::measured;
use crate::report::{Better, Case, Metric};
use crate::stats;

#[derive(Clone, Copy)]
pub struct Ranked<'a> {
    /// The case's index in its report.
    pub id: usize,
    pub case: &'a Case,
    pub value: f64,
}

/// The `ok` cases, best first.
pub struct Ranking<'a> {
    pub order: Vec<Ranked<'a>>,
    better: Better,
    /// Whether the metric follows from the headline time, and so shares its noise.
    timed: bool,
}

impl<'a> Ranking<'a> {
    pub fn of(cases: impl IntoIterator<Item = (usize, &'a Case)>, metric: &Metric) -> Self {
        let ranked = |(id, case)| Some(Ranked { id, case, value: measured(case, metric)? });
        let mut order: Vec<_> = cases.into_iter().filter_map(ranked).collect();
        order.sort_by(|a, b| a.value.total_cmp(&b.value));
        if metric.better == Better::Higher {
            order.reverse();
        }
        let timed = metric.name == "seconds" || metric.unit.ends_with("/s");
        Self { order, better: metric.better, timed }
    }

    pub fn best(&self) -> Option<Ranked<'a>> {
        self.order.first().copied()
    }

    /// How many times worse than the best `value` is.
    pub fn factor(&self, value: f64) -> f64 {
        let best = self.best().map_or(value, |best| best.value);
        match self.better {
            _ if value == best => 1.0,
            Better::Higher => best / value,
            Better::Lower | Better::Neither => value / best,
        }
    }

    /// The place of `value`, where the best is 1.
    pub fn rank(&self, value: f64) -> usize {
        1 + self.order.partition_point(|rival| match self.better {
            Better::Higher => rival.value > value,
            Better::Lower | Better::Neither => rival.value < value,
        })
    }

    /// The cases other than the best whose distance from it is within the noise of the two.
    pub fn ties(&self) -> impl Iterator<Item = Ranked<'a>> {
        let noise = |ranked: &Ranked<'_>| if self.timed { noise(ranked.case) } else { 0.0 };
        let best_noise = self.order.first().map_or(0.0, noise);
        self.order.iter().skip(1).copied().filter(move |rival| {
            let distance = (self.factor(rival.value) - 1.0).abs();
            distance <= MOST_TIED && distance <= noise(rival).hypot(best_noise)
        })
    }
}

/// However noisy a case is, this far behind it is no candidate for best.
const MOST_TIED: f64 = 0.25;

/// Half the width of the headline's 95% interval, as a share of it: from the samples or from the
/// differences between rounds, whichever is wider.
fn noise(case: &Case) -> f64 {
    let reported = case.reported.and_then(|reported| {
        Some(2.0 * reported.relative_stdev? / (reported.count.unwrap_or(1).max(1) as f64).sqrt())
    });
    let within = case.summary().map(|summary| summary.uncertainty).or(reported);
    let medians = case.rounds().iter().filter_map(|round| stats::median(round.samples.clone()));
    let between = stats::Summary::of(medians).map(|summary| summary.uncertainty);
    within.unwrap_or_default().max(between.unwrap_or_default())
}
