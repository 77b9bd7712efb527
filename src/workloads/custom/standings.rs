//! Which configuration and which implementation of a kernel is fastest, at each problem.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::analysis::figure::ranking::{Ranked, Ranking};
use crate::report::{Case, CaseKey, Selection, Value};

/// The cases of each kernel, by its name.
pub(super) fn kernels<'a>(cases: &Selection<'a>) -> IndexMap<String, Selection<'a>> {
    let mut kernels = IndexMap::<_, Selection<'a>>::new();
    for &entry in &cases.cases {
        let name = entry.1.key.kernel().map(|(_, name)| name.to_string()).unwrap_or_default();
        kernels
            .entry(name)
            .or_insert(Selection { report: cases.report, cases: Vec::new() })
            .cases
            .push(entry);
    }
    kernels
}

/// One kernel's timed cases at one set of sizes.
pub(super) struct Problem<'a> {
    pub sizes: Vec<(&'a str, &'a Value)>,
    pub ranking: Ranking<'a>,
}

impl<'a> Problem<'a> {
    /// Those that have a timed case, in the order of their sizes. The cases are of one kernel.
    pub(super) fn all_of(cases: &Selection<'a>) -> Vec<Self> {
        let sizes = cases.iter().map(|case| &case.sizes).find(|sizes| !sizes.is_empty());
        let mut problems = BTreeMap::<Vec<_>, Vec<_>>::new();
        for &(id, case) in &cases.cases {
            let own = case
                .key
                .params
                .iter()
                .filter(|(name, _)| sizes.is_some_and(|sizes| sizes.contains(name)));
            problems
                .entry(own.map(|(name, value)| (name.as_str(), value)).collect())
                .or_default()
                .push((id, case));
        }
        let time = cases.report.metric("seconds");
        let all = problems
            .into_iter()
            .map(|(sizes, rivals)| Self { sizes, ranking: Ranking::of(rivals, &time) });
        all.filter(|problem| !problem.ranking.order.is_empty()).collect()
    }

    /// The fastest case of each implementation, fastest first.
    pub(super) fn bests(&self) -> Vec<Ranked<'a>> {
        let mut bests = IndexMap::new();
        for ranked in &self.ranking.order {
            bests.entry(&ranked.case.key.variant).or_insert(*ranked);
        }
        bests.into_values().collect()
    }

    /// The implementation that beats every other by more than the noise, if there are several.
    pub(super) fn winner(&self) -> Option<&'a str> {
        let best = &self.ranking.best()?.case.key.variant;
        let is_clear = self.bests().len() > 1
            && self.ranking.ties().all(|tied| tied.case.key.variant == *best);
        is_clear.then_some(best)
    }

    pub(super) fn size(&self, name: &str) -> Option<f64> {
        self.sizes.iter().find(|(own, _)| *own == name)?.1.as_f64()
    }

    pub(super) fn seconds_of(&self, variant: &str) -> Option<f64> {
        Some(self.ranking.order.iter().find(|ranked| ranked.case.key.variant == variant)?.value)
    }
}

/// Problems that differ in one size alone, or in sizes that grow with it.
pub(super) struct SizeSweep<'p, 'a> {
    pub axis: &'a str,
    /// The other sizes that set this sweep apart from others.
    pub fixed: Vec<(&'a str, &'a Value)>,
    pub problems: Vec<&'p Problem<'a>>,
}

/// Where one implementation takes over from another.
pub(super) struct Crossover<'a> {
    pub before: &'a str,
    pub after: &'a str,
    /// The last size that the first wins, and the first that the second does.
    pub between: [f64; 2],
    /// Where their times would cross, as straight lines on logarithmic axes.
    pub estimate: f64,
}

impl<'p, 'a> SizeSweep<'p, 'a> {
    /// Along the numeric size with the most values. None if no such size varies.
    pub(super) fn all_of(problems: &'p [Problem<'a>]) -> Vec<Self> {
        let count = |name: &str| {
            let values = problems.iter().map(|problem| Some(problem.size(name)?.to_bits()));
            values
                .collect::<Option<std::collections::HashSet<_>>>()
                .map_or(0, |values| values.len())
        };
        let names = problems.iter().take(1).flat_map(|first| &first.sizes).map(|(name, _)| *name);
        let Some(axis) = names.rev().max_by_key(|name| count(name)).filter(|name| count(name) > 1)
        else {
            return Vec::new();
        };
        let mut sweeps = IndexMap::<Vec<_>, Vec<_>>::new();
        for problem in problems {
            let others = problem
                .sizes
                .iter()
                .filter(|(name, _)| *name != axis && count(axis) < problems.len());
            sweeps.entry(others.copied().collect()).or_default().push(problem);
        }
        let sweep = |(fixed, mut problems): (_, Vec<&'p Problem<'a>>)| {
            problems.sort_by(|a, b| {
                a.size(axis).unwrap_or_default().total_cmp(&b.size(axis).unwrap_or_default())
            });
            Self { axis, fixed, problems }
        };
        sweeps.into_iter().map(sweep).collect()
    }

    pub(super) fn crossovers(&self) -> Vec<Crossover<'a>> {
        let won: Vec<_> =
            self.problems.iter().filter_map(|problem| Some((problem.winner()?, problem))).collect();
        let crossing = |pair: &[(&'a str, &&Problem<'a>)]| {
            let [(before, first), (after, second)] = *pair else { return None };
            let between = [first.size(self.axis)?, second.size(self.axis)?];
            let gap = |problem: &Problem<'_>| {
                Some((problem.seconds_of(after)? / problem.seconds_of(before)?).ln())
            };
            let share = gap(first)? / (gap(first)? - gap(second)?);
            let estimate = match between {
                [low, high] if low > 0.0 => low * (high / low).powf(share),
                [low, high] => low + (high - low) * share,
            };
            (before != after).then_some(Crossover { before, after, between, estimate })
        };
        won.windows(2).filter_map(crossing).collect()
    }
}

/// The parameters of a case that differ among `rivals`, such as `TILE = 16, PAD = 1`.
pub(super) fn settings<'c>(case: &Case, rivals: impl Iterator<Item = &'c Case> + Clone) -> String {
    let own = rivals.filter(|rival| rival.key.variant == case.key.variant);
    let varies = |(name, value): &(&String, &Value)| {
        own.clone().any(|rival| rival.key.params.get(*name) != Some(*value))
    };
    Vec::from_iter(
        case.key.settings().filter(varies).map(|(name, value)| format!("{name} = {value}")),
    )
    .join(", ")
}

/// Up to `count` of each kernel's fastest cases, at its largest problem.
pub(crate) fn fastest(cases: &Selection<'_>, count: usize) -> Vec<CaseKey> {
    let largest = kernels(cases).into_values().filter_map(|kernel| Problem::all_of(&kernel).pop());
    largest
        .flat_map(|problem| problem.ranking.order.into_iter().take(count))
        .map(|it| it.case.key.clone())
        .collect()
}
