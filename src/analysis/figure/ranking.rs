//! Which of some alternatives is best, and which tie with it.

use std::sync::OnceLock;

use super::slice::measured;
use crate::analysis::noise::{Noise, Scope, Time};
use crate::report::{Better, Case, Metric};

/// However noisy a case is, this far behind it is no candidate for best.
pub(crate) const MAX_TIE_GAP: f64 = 0.25;

#[derive(Clone, Copy)]
pub(crate) struct Ranked<'a> {
    /// The case's index in its report.
    pub id: usize,
    pub case: &'a Case,
    pub value: f64,
}

/// The `ok` cases, best first.
pub(crate) struct Ranking<'a> {
    pub order: Vec<Ranked<'a>>,
    better: Better,
    /// The metric's name, if it is a time or a rate and so has noise.
    timed: Option<String>,
    ties: OnceLock<Vec<Ranked<'a>>>,
}

impl<'a> Ranking<'a> {
    pub(crate) fn of(cases: impl IntoIterator<Item = (usize, &'a Case)>, metric: &Metric) -> Self {
        let ranked = |(id, case)| Some(Ranked { id, case, value: measured(case, metric)? });
        let mut order: Vec<_> = cases.into_iter().filter_map(ranked).collect();
        order.sort_by(|a, b| a.value.total_cmp(&b.value));
        if metric.better == Better::Higher {
            order.reverse();
        }
        let timed = metric.unit == "s" || metric.unit.ends_with("/s");
        let timed = timed.then(|| metric.name.to_string());
        Self { order, better: metric.better, timed, ties: OnceLock::new() }
    }

    pub(crate) fn best(&self) -> Option<Ranked<'a>> {
        self.order.first().copied()
    }

    /// How many times worse than the best `value` is.
    pub(crate) fn factor(&self, value: f64) -> f64 {
        let best = self.best().map_or(value, |best| best.value);
        match self.better {
            _ if value == best => 1.0,
            Better::Higher => best / value,
            Better::Lower | Better::Neither => value / best,
        }
    }

    /// The place of `value`, where the best is 1.
    pub(crate) fn rank(&self, value: f64) -> usize {
        1 + self.order.partition_point(|alternative| match self.better {
            Better::Higher => alternative.value > value,
            Better::Lower | Better::Neither => alternative.value < value,
        })
    }

    fn noise(&self, ranked: &Ranked<'_>) -> Option<Noise> {
        Some(Noise::of(ranked.case, Time::of_metric(self.timed.as_deref()?), Scope::WithinRun))
    }

    /// Whether the best's noise is only assumed, because it was timed once.
    pub(crate) fn assumes_noise(&self) -> bool {
        self.order.first().and_then(|best| self.noise(best)).is_some_and(|noise| noise.is_assumed)
    }

    /// The cases other than the best whose distance from it is within the noise of the two.
    pub(crate) fn ties(&self) -> impl Iterator<Item = Ranked<'a>> {
        self.ties.get_or_init(|| self.find_ties()).iter().copied()
    }

    fn find_ties(&self) -> Vec<Ranked<'a>> {
        let near = self.order.iter().filter(|ranked| is_near(self.factor(ranked.value)));
        let mut near: Vec<_> = near.map(|ranked| (*ranked, self.noise(ranked))).collect();
        let noises = near.iter_mut().filter_map(|(_, noise)| noise.as_mut());
        Noise::shrink_to_median(&mut noises.filter(|noise| !noise.is_assumed).collect::<Vec<_>>());
        let Some(((best, best_noise), others)) = near.split_first() else { return Vec::new() };
        let ties = others.iter().filter(|(other, noise)| match best_noise.zip(*noise) {
            Some(noises) => is_tie(self.factor(other.value), noises.into()),
            None => other.value == best.value,
        });
        ties.map(|(ranked, _)| *ranked).collect()
    }
}

fn is_near(factor: f64) -> bool {
    (factor - 1.0).abs() <= MAX_TIE_GAP
}

/// Whether something that is `factor` behind the best ties with it, given the noise of each.
pub(crate) fn is_tie(factor: f64, [best, other]: [Noise; 2]) -> bool {
    is_near(factor) && !Noise::of_difference(best, other).is_significant(factor)
}

/// ", 2 tied", to follow the best's name; nothing where it stands alone.
pub(crate) fn tied_text(count: usize) -> String {
    if count == 0 { String::new() } else { format!(", {count} tied") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{CaseKey, Report, Status};

    /// Nine samples within `spread` of `seconds`.
    fn case(seconds: f64, spread: f64) -> Case {
        let samples = (-4..=4).map(|step| seconds * (1.0 + spread * f64::from(step) / 4.0));
        let mut case = Case::sampled(CaseKey::new("w", ""), &Vec::from_iter(samples));
        case.work.bytes = 1.0;
        case.set_metric("cost", seconds);
        case
    }

    fn ranking<'a>(cases: &'a [Case], metric: &str) -> Ranking<'a> {
        Ranking::of(cases.iter().enumerate(), &Report::default().metric(metric))
    }

    fn ties(cases: &[Case], metric: &str) -> Vec<usize> {
        ranking(cases, metric).ties().map(|tie| tie.id).collect()
    }

    #[test]
    fn a_time_and_its_rate_rank_alike_and_a_wrong_case_not_at_all() {
        let mut cases = [4.0, 2.0, 1.0].map(|seconds| case(seconds, 0.0));
        cases[2].status = Status::Wrong;
        for (metric, last) in [("seconds", 4.0), ("bandwidth", 0.25)] {
            let ranking = ranking(&cases, metric);
            assert_eq!(Vec::from_iter(ranking.order.iter().map(|ranked| ranked.id)), [1, 0]);
            assert_eq!((ranking.rank(last), ranking.factor(last)), (2, 2.0));
        }
    }

    #[test]
    fn a_tie_is_within_the_noise_and_never_far_behind() {
        let cases = [case(1.0, 0.01), case(1.05, 0.01), case(1.1, 0.3), case(1.3, 0.9)];
        assert_eq!([ties(&cases, "seconds"), ties(&cases, "bandwidth")], [[2]; 2]);
    }

    #[test]
    fn a_metric_that_is_not_timed_ties_only_when_equal() {
        assert_eq!(ties(&[case(1.0, 0.3), case(1.0, 0.3), case(1.01, 0.3)], "cost"), [1]);
    }
}
