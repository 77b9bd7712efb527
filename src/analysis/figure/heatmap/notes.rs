//! The sentences that go with a heatmap.

use indexmap::IndexMap;

use super::{Layout, Pick, StatusCounts};
use crate::analysis::figure::ranking::{MAX_TIE_GAP, Ranking};
use crate::analysis::figure::slice::{Steps, measured, value_of, varying};
use crate::base::units;
use crate::report::{Case, CaseKey, Metric, Selection};

const MAX_BASELINE_NOTES: usize = 8;

/// The parameters that vary among the keys and that the layout does not place.
pub(crate) fn reduced_parameters<'k>(
    keys: impl Iterator<Item = &'k CaseKey>,
    layout: &Layout,
) -> Vec<String> {
    let mut varying = varying(keys);
    varying.retain(|name| !layout.uses(name));
    varying
}

/// "a = 1, b = 2".
pub(crate) fn settings(key: &CaseKey, names: &[String]) -> String {
    let setting = |name: &String| Some(format!("{name} = {}", value_of(key, name)?));
    names.iter().filter_map(setting).collect::<Vec<_>>().join(", ")
}

pub(crate) fn rule(
    layout: &Layout,
    metric: &Metric,
    reduced: &[String],
    [x, y]: [&Steps; 2],
    counts: StatusCounts,
) -> String {
    let merged = [(x, &layout.x), (y, &layout.y)].into_iter().filter(|(steps, _)| steps.merged > 1);
    let mut over: Vec<_> = merged
        .map(|(steps, name)| format!("{} neighbouring values of {name}", steps.merged))
        .collect();
    over.extend_from_slice(reduced);
    let over = if over.is_empty() { "repeats".to_owned() } else { over.join(", ") };
    let rule = layout.reduce.name(metric.better);
    format!("Each cell is the {rule} {} over {over}: {}.", metric.label, counts.text())
}

/// "rank 3 of 20, 1.04× the best".
pub(crate) fn rank_text(ranking: &Ranking<'_>, value: f64) -> String {
    let [rank, alternatives] = [ranking.rank(value), ranking.order.len()].map(units::count);
    let factor = ranking.factor(value);
    if factor > 1.0 && factor.is_finite() {
        format!(
            "rank {rank} of {alternatives}, {} behind the best",
            units::quantity(factor - 1.0, "%")
        )
    } else {
        format!("rank {rank} of {alternatives}")
    }
}

/// The parameters that tell alternatives apart.
fn geometry(layout: &Layout, reduced: &[String]) -> Vec<String> {
    let placed = [&layout.x, &layout.y].into_iter().chain(&layout.facets[layout.problem_facets..]);
    placed.chain(reduced).cloned().collect()
}

pub(crate) fn best(
    layout: &Layout,
    metric: &Metric,
    reduced: &[String],
    ranking: &Ranking<'_>,
    counts: StatusCounts,
) -> Option<String> {
    let best = ranking.best()?;
    let ties = match ranking.ties().count() {
        0 => "nothing else is".to_owned(),
        1 => "1 other is".to_owned(),
        count => format!("{} others are", units::count(count)),
    };
    let value = units::quantity(best.value, &metric.unit);
    let place = settings(&best.case.key, &geometry(layout, reduced));
    let so_far = if counts.pending > 0 { " so far" } else { "" };
    let tied = match ranking.assumes_noise() {
        true => {
            format!("within {} of it, and its noise is unknown", units::quantity(MAX_TIE_GAP, "%"))
        }
        false => "tied with it".to_owned(),
    };
    Some(format!("Best{so_far}: {value} at {place}; {ties} {tied}."))
}

/// The baseline's best for each problem, as picks, and what keeping each costs now.
pub(crate) fn baseline_bests<'a>(
    layout: &Layout,
    metric: &Metric,
    now: &Selection<'a>,
    baseline: &Selection<'a>,
) -> (Vec<Pick>, Vec<String>) {
    let mut problems = IndexMap::<String, [Vec<(usize, &Case)>; 2]>::new();
    for (side, cases) in [now, baseline].into_iter().enumerate() {
        for &(id, case) in &cases.cases {
            let problem = layout.title(&case.key, layout.problem_facets);
            problems.entry(problem).or_default()[side].push((id, case));
        }
    }
    problems.retain(|_, sides| layout.can_rank(&sides.concat(), metric));
    let reduced = reduced_parameters(now.iter().map(|case| &case.key), layout);
    let (mut picks, mut costs) = (Vec::new(), Vec::new());
    for (problem, [cases, before]) in problems {
        let ranking = Ranking::of(cases.iter().copied(), metric);
        let (Some(old), Some(new)) = (Ranking::of(before, metric).best(), ranking.best()) else {
            continue;
        };
        let key = &old.case.key;
        let kept = cases.iter().map(|(_, case)| case).find(|case| case.key == *key);
        let text = |value| units::quantity(value, &metric.unit);
        let verdict = match (kept, kept.and_then(|case| measured(case, metric))) {
            (None, _) => "was not measured this time".to_owned(),
            (Some(case), None) => format!("is now {}", case.status.name()),
            (_, Some(value)) if ranking.rank(value) == 1 => match now.has_pending() {
                true => "is the best so far".to_owned(),
                false => "is still the best".to_owned(),
            },
            (_, Some(value)) => format!(
                "now costs {} the new best{}: {} against {}, rank {} of {}",
                units::quantity(ranking.factor(value), "x"),
                if ranking.ties().any(|tie| tie.case.key == *key) { ", within noise" } else { "" },
                text(value),
                text(new.value),
                units::count(ranking.rank(value)),
                units::count(ranking.order.len()),
            ),
        };
        let lead = if problem.is_empty() { "The".to_owned() } else { format!("{problem}: the") };
        let place = settings(key, &geometry(layout, &reduced));
        costs.push(format!("{lead} baseline's best ({place}) {verdict}."));
        let name = "the baseline's best".to_owned();
        picks.extend(kept.map(|_| Pick { letter: 'B', name, key: key.clone(), case: None }));
    }
    costs.truncate(MAX_BASELINE_NOTES);
    (picks, costs)
}
