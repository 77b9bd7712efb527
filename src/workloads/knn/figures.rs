//! The kNN panel's figures and findings.

use std::collections::HashSet;

use super::{CPU, FUSED};
use crate::figure::{Axis, Chart, Figure, Guide, Ink, Point, Scale, Series, Style};
use crate::report::{Case, Selection};
use crate::units;
use crate::workloads::crossover;

fn size_axis() -> Axis {
    Axis::new("rows, n", "", Scale::Log2)
}

fn size(case: &Case) -> Option<f64> {
    case.key.number("n")
}

pub fn figures(cases: &Selection<'_>) -> Vec<Figure> {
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
    let spans = ["inputs resident", "host to host"];
    let x = Axis::categories("what is timed", spans);
    let mut chart = Chart::new(x, Axis::new("time", "s", Scale::Log10));
    for &(id, case) in cases.cases.iter().filter(|(_, case)| case.is_ok()) {
        let times = [case.seconds(), crossover::host_to_host(case)].into_iter().zip([0.0, 1.0]);
        let bars =
            times.filter_map(|(time, x)| Some(Point { case: Some(id), ..Point::new(x, time?) }));
        let variant = &case.key.variant;
        chart.add(Series::new(
            variant,
            Ink::of_variant(cases, variant),
            Style::Bars,
            bars.collect(),
        ));
    }
    let caption = "Host to host adds the upload and the read-back. Lower is faster.";
    Figure::of_chart("variants", "Time by variant", caption, chart)
}

fn time(cases: &Selection<'_>) -> Option<Figure> {
    let mut chart = Chart::new(size_axis(), Axis::new("time", "s", Scale::Log10));
    chart.add_variants(cases, "n", "seconds");
    let with_transfers = Point::of_cases(&cases.variant(FUSED), size, "host_seconds");
    chart.add(Series::new(
        "gpu, host to host",
        Ink::of_variant(cases, FUSED),
        Style::Dashed,
        with_transfers,
    ));
    let guide =
        |x: f64| Guide::Vertical { x, label: format!("GPU wins from {}", units::quantity(x, "")) };
    chart.guides.extend(crossover::of(cases, "n").map(guide));
    let caption = match cases.report.header.imported_from {
        Some(_) => "The times that the other tool reported, from end to end.",
        None => {
            "The dashed line adds upload and read-back. Bands span the 10th to 90th percentile."
        }
    };
    Figure::of_chart("time", "Time against n", caption, chart)
}

fn speed_up(cases: &Selection<'_>) -> Option<Figure> {
    let mut chart = Chart::new(size_axis(), Axis::new("speed-up over cpu", "x", Scale::Log10));
    let points = |variant, time: fn(&Case) -> Option<f64>| {
        let point = |(id, n, ratio)| Point { case: Some(id), ..Point::new(n, ratio) };
        crossover::speed_ups(cases, variant, "n", time).into_iter().map(point).collect()
    };
    for variant in cases.variants().into_iter().filter(|variant| *variant != CPU) {
        chart.add(Series::new(
            variant,
            Ink::of_variant(cases, variant),
            Style::Line,
            points(variant, Case::seconds),
        ));
    }
    let with_transfers = points(FUSED, |case| case.metric("host_seconds"));
    chart.add(Series::new(
        "gpu, host to host",
        Ink::of_variant(cases, FUSED),
        Style::Dashed,
        with_transfers,
    ));
    chart.guides.push(Guide::Horizontal { y: 1.0, label: "level with the CPU".to_owned() });
    Figure::of_chart(
        "speedup",
        "Speed-up",
        "The CPU's time over each variant's; above the line is faster.",
        chart,
    )
}

fn split(cases: &Selection<'_>) -> Option<Figure> {
    let timed = cases.filter(|case| case.is_ok() && case.metric("pairwise_seconds").is_some());
    let largest = |variant| {
        let cases = timed.variant(variant).cases.into_iter();
        cases.max_by_key(|(_, case)| case.key.params.get("n"))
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
    for (stage, ink, is_pairwise) in
        [("pairwise", Ink::Series(6), true), ("selection", Ink::Series(3), false)]
    {
        let point = |(place, &(id, case)): (usize, &(usize, &Case))| {
            let total = case.seconds()?;
            let pairwise = case.metric("pairwise_seconds")?.min(total);
            let seconds = if is_pairwise { pairwise } else { total - pairwise };
            let note = Some(units::quantity(seconds, "s"));
            Some(Point { case: Some(id), note, ..Point::new(place as f64, seconds / total) })
        };
        chart.add(Series::new(
            stage,
            ink,
            Style::Stacked,
            bars.iter().enumerate().filter_map(point).collect(),
        ));
    }
    let caption =
        "Each variant's largest size. The dot products are timed alone; selection is the rest.";
    Figure::of_chart("split", "Pairwise and selection", caption, chart)
}

pub fn findings(cases: &Selection<'_>) -> Vec<String> {
    let ratios = crossover::speed_ups(cases, FUSED, "n", crossover::host_to_host);
    let Some(&(_, n, ratio)) = ratios.last() else { return Vec::new() };
    let [n, faster, slower] =
        [(n, ""), (ratio, "x"), (1.0 / ratio, "x")].map(|(x, unit)| units::quantity(x, unit));
    match crossover::of(cases, "n") {
        None => vec![format!("CPU wins, by {slower} at n = {n}")],
        Some(_) if ratios.len() == 1 => vec![format!("GPU wins, by {faster} host to host")],
        Some(from) => {
            vec![
                format!("GPU wins from n = {}", units::quantity(from, "")),
                format!("{faster} at {n}, host to host"),
            ]
        }
    }
}
