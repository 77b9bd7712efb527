//! The join's figures.

use super::join::STAGES;
use super::parity::{BINS_PER_STEP, Badge, Drift, NearPair};
use super::{DECLARATION, by_threshold, verify_step};
use crate::analysis::figure::{
    Axis, Chart, ColourRole, Figure, Guide, Point, Scale, Series, Style,
};
use crate::base::units;
use crate::report::{Case, Selection};

type Joins<'a> = [(f64, Selection<'a>)];

pub(crate) fn all(cases: &Selection<'_>) -> Vec<Figure> {
    let joins = by_threshold(cases);
    let drift = |(t, cases): &(f64, Selection<'_>)| {
        Some((*t, cases.filter(Case::is_ok).iter().find_map(|case| case.detail::<Drift>("drift"))?))
    };
    let drifts: Vec<_> = joins.iter().filter_map(drift).collect();
    let most_changed =
        drifts.iter().max_by_key(|(_, drift)| drift.dropped.len() + drift.added.len());
    // Side by side, more bars than those of two thresholds leave no room for their names.
    let by_stage = match joins.len() {
        ..=2 => vec![stages(&joins, None)],
        _ => cases.variants().into_iter().map(|variant| stages(&joins, Some(variant))).collect(),
    };
    let others = [
        throughput(&verify_step(cases)),
        funnel(&joins),
        drifts.last().and_then(|(threshold, drift)| errors(*threshold, drift)),
        most_changed.and_then(|(threshold, drift)| near(*threshold, drift)),
        parity(cases, &joins),
    ];
    [time(cases, &joins)].into_iter().chain(by_stage).chain(others).flatten().collect()
}

fn point(x: usize, y: f64, case: usize) -> Point {
    Point { case: Some(case), ..Point::new(x as f64, y) }
}

fn time(cases: &Selection<'_>, joins: &Joins<'_>) -> Option<Figure> {
    let x = Axis::new("threshold", "", Scale::Linear);
    let mut chart = Chart::new(x, Axis::new("time", "s", Scale::Log10));
    chart.add_variants(&DECLARATION, cases, "threshold", "seconds");
    let caption = "From rows in memory to pairs, with every transfer. Lower is faster.";
    Figure::of_chart("time", "Join time against threshold", caption, chart)
        .filter(|_| joins.len() > 1)
}

/// For every variant together, or for only one.
fn stages(joins: &Joins<'_>, only: Option<&str>) -> Option<Figure> {
    let timed =
        joins.iter().rev().flat_map(|(t, cases)| cases.cases.iter().map(move |case| (t, case)));
    let is_shown = |case: &Case| case.is_ok() && only.is_none_or(|only| case.key.variant == only);
    let timed: Vec<_> = timed.filter(|(_, (_, case))| is_shown(case)).collect();
    let names = timed.iter().map(|(t, (_, case))| match (only, joins.len()) {
        (Some(_), _) => t.to_string(),
        (None, 1) => case.key.variant.clone(),
        (None, _) => format!("{t} {}", case.key.variant),
    });
    let label = match (only, joins) {
        (Some(_), _) => "threshold".to_owned(),
        (None, [(t, _)]) => format!("variant, at t = {t}"),
        (None, _) => "threshold and variant".to_owned(),
    };
    let x = Axis::categories(&label, names);
    let mut chart = Chart::new(x, Axis::new("time", "s", Scale::Linear));
    for (series, stage) in STAGES.into_iter().enumerate() {
        let bar = |(x, &(_, &(id, case))): (usize, &(_, &(usize, &Case)))| {
            let on_gpu = stage == "candidates" && case.detail("probed_on_gpu") == Some(true);
            let note = on_gpu.then(|| "generated on the GPU".to_owned());
            Some(Point { note, ..point(x, case.span(stage)?.median, id) })
        };
        // The first two colours stand for the GPU and the CPU.
        let bars = timed.iter().enumerate().filter_map(bar).collect();
        chart.add(Series::new(stage, ColourRole::Series(series + 2), Style::Stacked, bars));
    }
    let caption = "From rows in memory to pairs. gpu filters in f32 and rescores in f64 on the CPU; gpu-f32 does not rescore.";
    let (name, title) = match only {
        Some(variant) => (format!("stages-{variant}"), format!("Join time by stage, {variant}")),
        None => ("stages".to_owned(), "Join time by stage".to_owned()),
    };
    Figure::of_chart(&name, &title, caption, chart)
}

fn throughput(cases: &Selection<'_>) -> Option<Figure> {
    let variants = cases.variants();
    let y = Axis::new("pairs scored", "/s", Scale::Log10);
    let mut chart = Chart::new(Axis::categories("variant", &variants), y);
    for (x, variant) in variants.iter().enumerate() {
        let mut bars = Point::of_cases(&cases.variant(variant), |_| Some(x as f64), "item_rate");
        for bar in &mut bars {
            let gathered = bar.case.and_then(|id| cases.report.cases[id].metric("bandwidth"));
            bar.note = gathered.map(|rate| format!("gathers {}", units::quantity(rate, "B/s")));
        }
        chart.add(Series::new(
            "",
            ColourRole::of_variant(&DECLARATION, cases, variant),
            Style::Stacked,
            bars,
        ));
    }
    let caption = "Sparse f32 dot products over random pairs of rows. gpu leaves out transfers. Higher is faster.";
    Figure::of_chart("throughput", "Verify step", caption, chart)
}

fn funnel(joins: &Joins<'_>) -> Option<Figure> {
    let steps = ["all pairs", "index hits", "candidates", "matches"];
    let mut chart =
        Chart::new(Axis::categories("step", steps), Axis::new("pairs", "", Scale::Log10));
    for (series, (threshold, cases)) in joins.iter().enumerate() {
        let ok = cases.cases.iter().filter(|(_, case)| case.is_ok());
        let Some(&(id, case)) = ok.min_by_key(|(_, case)| case.key.variant == "gpu-f32") else {
            continue;
        };
        let all = case.key.number("rows").map(|rows| rows * (rows - 1.0) / 2.0);
        let counts = [all, case.detail("hits"), case.metric("candidates"), case.metric("pairs")];
        let bars =
            counts.into_iter().enumerate().filter_map(|(x, count)| Some(point(x, count?, id)));
        let bars = bars.filter(|bar| bar.y > 0.0).collect();
        chart.add(Series::new(
            &format!("t = {threshold}"),
            ColourRole::Series(series + 2),
            Style::Bars,
            bars,
        ));
    }
    let caption =
        "A hit is a rare dimension that two rows share; only candidates are scored in full.";
    Figure::of_chart("funnel", "From all pairs to matches", caption, chart)
}

fn errors(threshold: f64, drift: &Drift) -> Option<Figure> {
    let x = Axis::new("error, in f32 steps of 6e-8", "", Scale::Linear);
    let mut chart = Chart::new(x, Axis::new("pairs", "", Scale::Log10));
    // An empty neighbour gives a lone bar its width.
    let neighbour = drift.errors.last().map(|&(bin, _)| (bin.saturating_add(1), 0));
    let bins = drift.errors.iter().copied().chain(neighbour);
    let bars = bins.map(|(bin, count)| Point::new(bin as f64 / BINS_PER_STEP, count as f64));
    chart.add(Series::new("", ColourRole::Series(2), Style::Bars, bars.collect()));
    chart.guides.extend([-1.0, 1.0].map(|x| Guide::Vertical { x, label: String::new() }));
    chart.setting = format!("t = {threshold}");
    let caption =
        format!("The f32 score less the exact one, over the pairs found at {}.", chart.setting);
    Figure::of_chart("f32-error", "f32 error", &caption, chart)
}

fn near(threshold: f64, drift: &Drift) -> Option<Figure> {
    let y = Axis::new("exact score less threshold", "", Scale::Linear);
    let mut chart = Chart::new(Axis::new("pairs, in order of score", "", Scale::Linear), y);
    let kinds = [
        ("kept by f32", ColourRole::Series(2), &drift.kept),
        ("dropped by f32", ColourRole::Bad, &drift.dropped),
        ("added by f32", ColourRole::Warning, &drift.added),
    ];
    let each =
        kinds.iter().flat_map(|(name, _, pairs)| pairs.iter().map(move |pair| (*name, pair)));
    let mut ranked: Vec<(_, &NearPair)> = each.collect();
    ranked.sort_by(|a, b| a.1.exact.total_cmp(&b.1.exact).then(a.1.rows.cmp(&b.1.rows)));
    for (name, colour_role, _) in kinds {
        let own = ranked.iter().zip(1..).filter(|((kind, _), _)| *kind == name);
        let points = own.map(|((_, NearPair { rows: [i, j], exact, rounded }), rank)| {
            let rounded =
                rounded.map(|score| format!(", in f32 {}", score as f32)).unwrap_or_default();
            let note = Some(format!("rows {i} and {j}: {exact}{rounded}"));
            Point { note, ..Point::new(f64::from(rank), exact - threshold) }
        });
        chart.add(Series::new(name, colour_role, Style::Points, points.collect()));
    }
    chart.setting = format!("t = {threshold}");
    chart.guides.push(Guide::Horizontal { y: 0.0, label: chart.setting.clone() });
    let caption = "The pairs nearest the threshold, where rounding can drop a pair or add one.";
    Figure::of_chart("near-threshold", "Scores near the threshold", caption, chart)
}

fn parity(cases: &Selection<'_>, joins: &Joins<'_>) -> Option<Figure> {
    let name = |(t, cases): &(f64, Selection<'_>)| match cases.variant("gpu").iter().next() {
        Some(case) => format!("{t}: {}", Badge::of(case).verdict),
        None => t.to_string(),
    };
    let x = Axis::categories("threshold, and the verdict on gpu", joins.iter().rev().map(name));
    let mut chart = Chart::new(x, Axis::new("pairs found", "", Scale::Linear));
    for variant in cases.variants() {
        let bar = |(x, (_, cases)): (usize, &(f64, Selection<'_>))| {
            let &(id, case) = cases.cases.iter().find(|(_, case)| case.key.variant == variant)?;
            let note = (variant != "cpu").then(|| Badge::of(case).text);
            Some(Point { note, ..point(x, case.metric("pairs").filter(|_| case.is_ok())?, id) })
        };
        let bars = joins.iter().rev().enumerate().filter_map(bar).collect();
        chart.add(Series::new(
            variant,
            ColourRole::of_variant(&DECLARATION, cases, variant),
            Style::Bars,
            bars,
        ));
    }
    let caption = "Identical means the same pairs with the same score bits.";
    Figure::of_chart("parity", "Parity with the CPU", caption, chart)
}
