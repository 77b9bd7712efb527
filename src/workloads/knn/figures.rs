//! The kNN panel's figures.

use std::collections::HashSet;

use super::{CPU, DECLARATION, FUSED, ROLES};
use crate::analysis::crossover::{self, SpeedUp};
use crate::analysis::figure::{
    Axis, Chart, ColourRole, Figure, Guide, Point, Scale, Series, Style, is_imported,
};
use crate::base::units;
use crate::report::{Case, HOST_SECONDS, Selection};

fn size_axis() -> Axis {
    Axis::new("rows, n", "", Scale::Log2)
}

fn size(case: &Case) -> Option<f64> {
    case.key.number("n")
}

/// Nothing in another tool's file says which part of a time was the device's.
const IMPORTED: &str = "The times that the other tool reported, from end to end.";

/// None where d or k vary too, which leaves such cases to the explorer.
pub(crate) fn figures(cases: &Selection<'_>) -> Vec<Figure> {
    if !crossover::differ_only_in_size(&ROLES, cases) {
        return Vec::new();
    }
    let sizes: HashSet<_> = cases
        .report
        .header
        .planned
        .iter()
        .chain(cases.iter().map(|case| &case.key))
        .filter(|key| key.workload == super::ID)
        .map(|key| key.params.get("n"))
        .collect();
    let speed =
        if sizes.len() == 1 { [one_size(cases), None] } else { [time(cases), speed_up(cases)] };
    speed.into_iter().chain([split(cases)]).flatten().collect()
}

/// With no sweep there is no curve, so the variants stand side by side.
fn one_size(cases: &Selection<'_>) -> Option<Figure> {
    let (spans, caption): (&[_], _) = match is_imported(cases) {
        true => (&["end to end"], IMPORTED),
        false => (
            &["inputs resident", "host to host"],
            "Host to host adds the upload and the read-back. Lower is faster.",
        ),
    };
    let x = Axis::categories("what is timed", spans);
    let mut chart = Chart::new(x, Axis::new("time", "s", Scale::Log10));
    for &(id, case) in cases.cases.iter().filter(|(_, case)| case.is_ok()) {
        let whole =
            if case.key.variant == CPU { case.seconds() } else { case.metric(HOST_SECONDS) };
        let times = [case.seconds(), whole].into_iter().zip([0.0, 1.0]).take(spans.len());
        let bars =
            times.filter_map(|(time, x)| Some(Point { case: Some(id), ..Point::new(x, time?) }));
        let variant = &case.key.variant;
        chart.add(Series::new(
            variant,
            ColourRole::of_variant(&DECLARATION, cases, variant),
            Style::Bars,
            bars.collect(),
        ));
    }
    Figure::of_chart("variants", "Time by variant", caption, chart)
}

fn time(cases: &Selection<'_>) -> Option<Figure> {
    let mut chart = Chart::new(size_axis(), Axis::new("time", "s", Scale::Log10));
    chart.add_variants(&DECLARATION, cases, "n", "seconds");
    let with_transfers = Point::of_cases(&cases.variant(FUSED), size, HOST_SECONDS);
    chart.add(Series::new(
        "gpu, host to host",
        ColourRole::of_variant(&DECLARATION, cases, FUSED),
        Style::Dashed,
        with_transfers,
    ));
    chart.guides.extend(crossover::winning_sizes(&ROLES, cases).map(|[first, _]| {
        Guide::Vertical { x: first as f64, label: format!("GPU wins from {}", units::count(first)) }
    }));
    let caption = match is_imported(cases) {
        true => IMPORTED,
        false => {
            "The dashed line adds upload and read-back. Bands span the 10th to 90th percentile."
        }
    };
    caption.clone_into(&mut chart.setting);
    Figure::of_chart("time", "Time against n", caption, chart)
}

fn speed_up(cases: &Selection<'_>) -> Option<Figure> {
    let mut chart = Chart::new(size_axis(), Axis::new("speed-up over cpu", "x", Scale::Log10));
    let points = |variant, metric| {
        let point = |SpeedUp { id, case, ratio, .. }| {
            Some(Point { case: Some(id), ..Point::new(size(case)?, ratio) })
        };
        crossover::speed_ups(&ROLES, cases, variant, metric).into_iter().filter_map(point).collect()
    };
    for variant in cases.variants().into_iter().filter(|variant| *variant != CPU) {
        chart.add(Series::new(
            variant,
            ColourRole::of_variant(&DECLARATION, cases, variant),
            Style::Line,
            points(variant, "seconds"),
        ));
    }
    let with_transfers = points(FUSED, HOST_SECONDS);
    chart.add(Series::new(
        "gpu, host to host",
        ColourRole::of_variant(&DECLARATION, cases, FUSED),
        Style::Dashed,
        with_transfers,
    ));
    chart.guides.push(Guide::Horizontal { y: 1.0, label: "level with the CPU".to_owned() });
    let timed = if is_imported(cases) { IMPORTED } else { "Solid lines leave out transfers." };
    timed.clone_into(&mut chart.setting);
    let caption = format!("The CPU's time over each variant's; above the line is faster. {timed}");
    Figure::of_chart("speedup", "Speed-up", &caption, chart)
}

fn split(cases: &Selection<'_>) -> Option<Figure> {
    let timed = cases.filter(|case| case.is_ok() && case.metric("pairwise_seconds").is_some());
    let largest = |variant| {
        let cases = timed.variant(variant).cases.into_iter();
        let largest = cases.max_by_key(|(_, case)| case.key.params.get("n"));
        // Timed apart, a part can come out longer than the whole, and then there is no split.
        largest.filter(|(_, case)| case.metric("pairwise_seconds") <= case.seconds())
    };
    let bars: Vec<_> = timed.variants().into_iter().filter_map(largest).collect();
    let name = |case: &Case| {
        format!("{}, n = {}", case.key.variant, units::quantity(size(case).unwrap_or(0.0), ""))
    };
    let names = bars.iter().map(|(_, case)| name(case));
    let mut chart = Chart::new(
        Axis::categories("variant", names),
        Axis::new("share of the time", "%", Scale::Linear),
    );
    let rest = if is_imported(cases) { "the rest" } else { "selection" };
    for (stage, colour_role, is_pairwise) in
        [("pairwise", ColourRole::Series(6), true), (rest, ColourRole::Series(3), false)]
    {
        let point = |(place, &(id, case)): (usize, &(usize, &Case))| {
            let total = case.seconds()?;
            let pairwise = case.metric("pairwise_seconds")?;
            let seconds = if is_pairwise { pairwise } else { total - pairwise };
            let note = Some(units::quantity(seconds, "s"));
            Some(Point { case: Some(id), note, ..Point::new(place as f64, seconds / total) })
        };
        chart.add(Series::new(
            stage,
            colour_role,
            Style::Stacked,
            bars.iter().enumerate().filter_map(point).collect(),
        ));
    }
    let caption = match is_imported(cases) {
        true => "Each variant's largest size, as the other tool timed it.",
        false => {
            "Each variant's largest size. The dot products are timed alone; selection is the rest."
        }
    };
    Figure::of_chart("split", &format!("Pairwise and {rest}"), caption, chart)
}
