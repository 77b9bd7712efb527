//! The join's figures.

use indexmap::IndexMap;

use super::join::STAGES;
use super::parity::{Badge, Drift, ERROR_BIN, NearPair};
use super::{by_threshold, verify_step};
use crate::figure::{Axis, Chart, Figure, Guide, Ink, Point, Scale, Series, Style};
use crate::report::{Case, Selection};
use crate::units;

type Joins<'a> = [(f64, Selection<'a>)];

pub fn all(cases: &Selection<'_>) -> Vec<Figure> {
    let joins = by_threshold(cases);
    let drift = most_telling_drift(&joins);
    let figures = [
        time(cases, &joins),
        stages(&joins),
        throughput(&verify_step(cases)),
        funnel(&joins),
        drift.as_ref().and_then(|(threshold, drift)| errors(*threshold, drift)),
        drift.as_ref().and_then(|(threshold, drift)| near(*threshold, drift)),
        parity(&joins),
    ];
    figures.into_iter().flatten().collect()
}

fn point(x: usize, y: f64, case: usize) -> Point {
    Point { case: Some(case), ..Point::new(x as f64, y) }
}

fn time(cases: &Selection<'_>, joins: &Joins<'_>) -> Option<Figure> {
    let x = Axis::new("threshold", "", Scale::Linear);
    let mut chart = Chart::new(x, Axis::new("time", "s", Scale::Log10));
    chart.add_variants(cases, "threshold", "seconds");
    let caption = "From rows in memory to pairs, with every transfer. Lower is faster.";
    Figure::of_chart("time", "Join time against threshold", caption, chart)
        .filter(|_| joins.len() > 1)
}

fn stages(joins: &Joins<'_>) -> Option<Figure> {
    let timed =
        joins.iter().rev().flat_map(|(t, cases)| cases.cases.iter().map(move |case| (t, case)));
    let timed: Vec<_> = timed.filter(|(_, (_, case))| case.is_ok()).collect();
    let names = timed.iter().map(|(t, (_, case))| format!("{t} {}", case.key.variant));
    let x = Axis::categories("threshold and variant", names);
    let mut chart = Chart::new(x, Axis::new("time", "s", Scale::Linear));
    for (ink, stage) in STAGES.into_iter().enumerate() {
        let bar = |(x, &(_, &(id, case))): (usize, &(_, &(usize, &Case)))| {
            let on_gpu = stage == "candidates" && case.detail("probed_on_gpu") == Some(true);
            let note = on_gpu.then(|| "generated on the GPU".to_owned());
            Some(Point { note, ..point(x, case.span(stage)?.median, id) })
        };
        // The first two inks stand for the GPU and the CPU.
        let bars = timed.iter().enumerate().filter_map(bar).collect();
        chart.add(Series::new(stage, Ink::Series(ink + 2), Style::Stacked, bars));
    }
    let caption =
        "From rows in memory to pairs. The GPU filters in f32; scoring is in f64 on the CPU.";
    Figure::of_chart("stages", "Join time by stage", caption, chart)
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
        chart.add(Series::new("", Ink::of_variant(cases, variant), Style::Stacked, bars));
    }
    let caption = "Sparse f32 dot products over random pairs of rows. Higher is faster.";
    Figure::of_chart("throughput", "Verify step", caption, chart)
}

fn funnel(joins: &Joins<'_>) -> Option<Figure> {
    let steps = ["all pairs", "index hits", "candidates", "matches"];
    let mut chart =
        Chart::new(Axis::categories("step", steps), Axis::new("pairs", "", Scale::Log10));
    for (ink, (threshold, cases)) in joins.iter().enumerate() {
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
            Ink::Series(ink + 2),
            Style::Bars,
            bars,
        ));
    }
    let caption =
        "A hit is a rare dimension that two rows share; only candidates are scored in full.";
    Figure::of_chart("funnel", "From all pairs to matches", caption, chart)
}

/// The threshold at which f32 changed the most pairs, or else the lowest.
fn most_telling_drift(joins: &Joins<'_>) -> Option<(f64, Drift)> {
    let cases = joins.iter().flat_map(|(t, cases)| cases.iter().map(move |case| (*t, case)));
    let drifts = cases.filter_map(|(t, case)| Some((t, case.detail::<Drift>("drift")?)));
    drifts.max_by_key(|(_, drift)| drift.dropped.len() + drift.added.len())
}

fn errors(threshold: f64, drift: &Drift) -> Option<Figure> {
    let x = Axis::new("f32 score less exact score", "", Scale::Linear);
    let mut chart = Chart::new(x, Axis::new("pairs", "", Scale::Log10));
    let bars =
        drift.errors.iter().map(|&(bin, count)| Point::new(bin as f64 * ERROR_BIN, count as f64));
    chart.add(Series::new("", Ink::Series(2), Style::Bars, bars.collect()));
    let caption = format!(
        "Over the pairs that gpu-f32 found at t = {threshold}. A bar is one f32 step wide."
    );
    Figure::of_chart("f32-error", "f32 error", &caption, chart)
}

fn near(threshold: f64, drift: &Drift) -> Option<Figure> {
    let y = Axis::new("exact score less threshold", "", Scale::Linear);
    let mut chart = Chart::new(Axis::new("pairs, in order of score", "", Scale::Linear), y);
    let kinds = [
        ("kept by f32", Ink::Series(2), &drift.kept),
        ("dropped by f32", Ink::Bad, &drift.dropped),
        ("added by f32", Ink::Warning, &drift.added),
    ];
    let each =
        kinds.iter().flat_map(|(name, _, pairs)| pairs.iter().map(move |pair| (*name, pair)));
    let mut ranked: Vec<(_, &NearPair)> = each.collect();
    ranked.sort_by(|a, b| a.1.exact.total_cmp(&b.1.exact).then(a.1.rows.cmp(&b.1.rows)));
    for (name, ink, _) in kinds {
        let own = ranked.iter().zip(1..).filter(|((kind, _), _)| *kind == name);
        let points = own.map(|((_, NearPair { rows: [i, j], exact, rounded }), rank)| {
            let rounded =
                rounded.map(|score| format!(", in f32 {}", score as f32)).unwrap_or_default();
            let note = Some(format!("rows {i} and {j}: {exact}{rounded}"));
            Point { note, ..Point::new(f64::from(rank), exact - threshold) }
        });
        chart.add(Series::new(name, ink, Style::Points, points.collect()));
    }
    chart.guides.push(Guide::Horizontal { y: 0.0, label: format!("t = {threshold}") });
    let caption = "The pairs nearest the threshold, where rounding can drop a pair or add one.";
    Figure::of_chart("near-threshold", "Scores near the threshold", caption, chart)
}

fn parity(joins: &Joins<'_>) -> Option<Figure> {
    let variants = ["gpu-f32", "gpu"];
    let x = Axis::categories("threshold", joins.iter().rev().map(|(threshold, _)| threshold));
    let mut chart = Chart::new(x, Axis::categories("variant", variants));
    let mut verdicts = IndexMap::new();
    for (x, (_, cases)) in joins.iter().rev().enumerate() {
        for &(id, case) in &cases.cases {
            let Some(y) = variants.iter().position(|name| *name == case.key.variant) else {
                continue;
            };
            let Badge { verdict, ink, text } = Badge::of(case);
            let series = verdicts
                .entry(verdict)
                .or_insert_with(|| Series::new(verdict, ink, Style::Points, Vec::new()));
            series.points.push(Point { note: Some(text), ..point(x, y as f64, id) });
        }
    }
    chart.series.extend(verdicts.into_values());
    let caption = "Identical means the same pairs with the same score bits.";
    Figure::of_chart("parity", "Parity with the CPU", caption, chart)
}
