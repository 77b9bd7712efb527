//! Which of some rival cases is best, and which tie with it.

use super::noise;
use super::slice::measured;
use crate::report::{Better, Case, Metric};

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
    /// The metric's name, if it is a time or a rate and so has noise.
    timed: Option<String>,
}

impl<'a> Ranking<'a> {
    pub fn of(cases: impl IntoIterator<Item = (usize, &'a Case)>, metric: &Metric) -> Self {
        let ranked = |(id, case)| Some(Ranked { id, case, value: measured(case, metric)? });
        let mut order: Vec<_> = cases.into_iter().filter_map(ranked).collect();
        order.sort_by(|a, b| a.value.total_cmp(&b.value));
        if metric.better == Better::Higher {
            order.reverse();
        }
        let timed = metric.unit == "s" || metric.unit.ends_with("/s");
        Self { order, better: metric.better, timed: timed.then(|| metric.name.to_string()) }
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

    /// Whether the best's noise is only assumed, because it was timed once.
    pub fn assumes_noise(&self) -> bool {
        let timed = self.best().zip(self.timed.as_deref());
        timed.is_some_and(|(best, metric)| noise::measured(best.case, metric).is_none())
    }

    /// The cases other than the best whose distance from it is within the noise of the two.
    pub fn ties(&self) -> impl Iterator<Item = Ranked<'a>> {
        let noise = |ranked: &Ranked<'_>| {
            self.timed
                .as_deref()
                .map_or(0.0, |metric| noise::measured_or_assumed(ranked.case, metric))
        };
        let best_noise = self.order.first().map_or(0.0, noise);
        self.order.iter().skip(1).copied().filter(move |rival| {
            let distance = (self.factor(rival.value) - 1.0).abs();
            distance <= MOST_TIED && distance <= noise(rival).hypot(best_noise)
        })
    }
}

/// ", 2 tied", to follow the best's name; nothing where it stands alone.
pub fn tied_text(count: usize) -> String {
    if count == 0 { String::new() } else { format!(", {count} tied") }
}

/// However noisy a case is, this far behind it is no candidate for best.
pub const MOST_TIED: f64 = 0.25;
