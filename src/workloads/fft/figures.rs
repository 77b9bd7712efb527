//! The panel's figures. Imported sweeps come here too, with their own variants and few metrics.

use indexmap::{IndexMap, IndexSet};

use super::accuracy::{Deviations, Spectrum, typical_error};
use super::signal::NOISE;
use super::{DECLARATION, MAX_ERROR, RELATIVE_ERROR, ROUND_TRIP_ERROR};
use crate::analysis::figure::heatmap::Heatmap;
use crate::analysis::figure::{self, Axis, Chart, ColourRole, Figure, Point, Scale, Series, Style};
use crate::base::units;
use crate::report::{Better, Case, HOST_SECONDS, Metric, Selection};

/// The parameters that figures spread along an axis, or choose among.
const SWEPT: [&str; 4] = ["n", "batch", "direction", "signal"];

pub(crate) fn all(cases: &Selection<'_>) -> Vec<Figure> {
    let cases = &cases.filter(Case::is_ok);
    let sweep = &length_sweep(cases);
    let has_relative = cases.iter().any(|case| case.metric(RELATIVE_ERROR).is_some());
    let error = if has_relative { RELATIVE_ERROR } else { MAX_ERROR };
    let over_lengths = [
        error_by_length(sweep, "error", error),
        bandwidth(sweep),
        time_by_length(sweep),
        speed_against_accuracy(sweep, error),
    ];
    let of_one_length = [twiddles(cases), spectrum(cases)];
    let mut figures = Vec::from_iter(over_lengths);
    // With one length, the curves over n are single points.
    let is_sweep = sweep.iter().any(|case| Some(length(case)) != sweep.iter().next().map(length));
    let at = if is_sweep { figures.len() } else { 0 };
    figures.splice(at..at, of_one_length);
    figures.extend([
        error_by_signal(cases),
        time_by_batch(cases),
        error_by_length(sweep, "round-trip", ROUND_TRIP_ERROR),
        has_relative.then(|| error_by_length(sweep, "largest-error", MAX_ERROR)).flatten(),
    ]);
    figures.into_iter().flatten().collect()
}

pub(crate) fn length(case: &Case) -> usize {
    case.key.size("n").unwrap_or(0)
}

pub(crate) fn batch(case: &Case) -> usize {
    case.key.size("batch").unwrap_or(1)
}

fn signal(case: &Case) -> &str {
    case.key.text("signal").unwrap_or(NOISE)
}

fn is_inverse(case: &Case) -> bool {
    case.key.text("direction").is_ok_and(|direction| direction.eq_ignore_ascii_case("inverse"))
}

fn note(case: &Case) -> String {
    let direction = if is_inverse(case) { "inverse" } else { "forward" };
    let (n, batch) = (units::count(length(case)), units::count(batch(case)));
    format!("{}, {direction}, {batch} rows of {n}", case.key.variant)
}

/// The cases of each variant, apart where other parameters differ, under a name for the legend.
fn families<'a>(cases: &Selection<'a>) -> IndexMap<String, Selection<'a>> {
    let traits =
        |case: &'a Case| case.key.params.iter().filter(|(name, _)| !SWEPT.contains(&name.as_str()));
    let mut shared: Vec<_> = cases.iter().take(1).flat_map(traits).collect();
    shared.retain(|(name, value)| {
        *name != "twiddles" && cases.iter().all(|case| case.key.params.get(*name) == Some(value))
    });
    let mut families = IndexMap::new();
    for &(id, case) in &cases.cases {
        let own =
            traits(case).filter(|it| !shared.contains(it)).map(|(_, value)| format!(", {value}"));
        let name = case.key.variant.clone() + &own.collect::<String>();
        let empty = || Selection { report: cases.report, cases: Vec::new() };
        families.entry(name).or_insert_with(empty).cases.push((id, case));
    }
    families
}

/// Each family with its colour: its variant's, unless another family has that already.
fn coloured<'a>(cases: &Selection<'a>) -> Vec<(String, ColourRole, Selection<'a>)> {
    let families = families(cases);
    let is_one_each = families.len() == cases.variants().len();
    let colour_role = |index, family: &Selection<'_>| match family.variants().first() {
        Some(variant) if is_one_each => ColourRole::of_variant(&DECLARATION, cases, variant),
        _ => ColourRole::Series(index),
    };
    let families = families.into_iter().enumerate();
    families.map(|(index, (name, family))| (name, colour_role(index, &family), family)).collect()
}

/// The first signal's cases, with only the largest batch of each length.
pub(crate) fn length_sweep<'a>(cases: &Selection<'a>) -> Selection<'a> {
    let first = cases.iter().next().map(signal);
    let cases = cases.filter(|case| Some(signal(case)) == first && length(case) > 0);
    let mut largest = IndexMap::new();
    for case in cases.iter() {
        let most = largest.entry(length(case)).or_default();
        *most = batch(case).max(*most);
    }
    cases.filter(|case| batch(case) == largest[&length(case)])
}

/// A line for each family through the powers of two, dashed for the inverse. Other lengths take
/// other algorithms, so they stand alone.
fn chart_by_length(sweep: &Selection<'_>, y: Axis, metric: &str, per_row: bool) -> Chart {
    let mut chart = Chart::new(Axis::new("length n", "", Scale::Log2), y);
    let powers: IndexSet<_> = sweep.iter().map(length).filter(|n| n.is_power_of_two()).collect();
    let is_on_line = |case: &Case| powers.len() < 2 || length(case).is_power_of_two();
    for (mut name, colour_role, family) in coloured(sweep) {
        let has_forward = family.iter().any(|case| !is_inverse(case));
        let is_second = |case: &Case| has_forward && is_inverse(case);
        for (style, cases) in [
            (Style::Line, family.filter(|case| is_on_line(case) && !is_second(case))),
            (Style::Dashed, family.filter(|case| is_on_line(case) && is_second(case))),
            (Style::Points, family.filter(|case| !is_on_line(case))),
        ] {
            let mut points = Point::of_cases(&cases, |case| case.key.number("n"), metric);
            for point in &mut points {
                let Some(case) = point.case.map(|id| &cases.report.cases[id]) else { continue };
                let rows = if per_row { batch(case).max(1) as f64 } else { 1.0 };
                point.y /= rows;
                point.range = point.range.map(|range| range.map(|end| end / rows));
                point.note = Some(note(case));
            }
            if !points.is_empty() {
                chart.add(Series::new(&std::mem::take(&mut name), colour_role, style, points));
            }
        }
    }
    chart
}

/// The caption, with the key to [`chart_by_length`] where the chart needs one.
fn keyed(caption: &str, chart: &Chart) -> String {
    let has = |style| {
        chart.series.iter().any(|it| it.style == style && it.colour_role != ColourRole::Muted)
    };
    let dashes = if has(Style::Dashed) { " Dashed: inverse." } else { "" };
    let points = if has(Style::Points) { " Lone points: not a power of two." } else { "" };
    format!("{caption}{dashes}{points}")
}

/// The caption of a chart of times or rates, with what they leave out.
fn timed(caption: &str, cases: &Selection<'_>) -> String {
    let on_gpu = cases.iter().any(|case| case.ran_kernels);
    format!("{caption}{}", if on_gpu { " GPU times leave out transfers." } else { "" })
}

fn error_name(metric: &str) -> &'static str {
    match metric {
        RELATIVE_ERROR => "relative L2 error",
        ROUND_TRIP_ERROR => "round-trip error",
        _ => "largest absolute error",
    }
}

fn error_axis(metric: &str) -> Axis {
    Axis::new(error_name(metric), "", Scale::Log10)
}

fn error_by_length(sweep: &Selection<'_>, name: &str, metric: &str) -> Option<Figure> {
    let mut chart = chart_by_length(sweep, error_axis(metric), metric, false);
    if metric == RELATIVE_ERROR && !chart.series.is_empty() {
        let mut lengths: Vec<_> = sweep.iter().map(length).collect();
        lengths.sort_unstable();
        lengths.dedup();
        let guide = lengths.iter().map(|&n| Point::new(n as f64, typical_error(n as f64)));
        chart.add(Series::new("ε·√log n", ColourRole::Muted, Style::Dashed, guide.collect()));
    }
    let (title, caption) = match metric {
        RELATIVE_ERROR => {
            ("Error against length", "From an f64 FFT; a good f32 one follows the guide.")
        }
        ROUND_TRIP_ERROR => {
            ("Round-trip error", "There and back, divided by n, against the input.")
        }
        _ if figure::is_imported(sweep) => ("Largest error", "As the other tool reported it."),
        _ => ("Largest error", "The worst bin of any row."),
    };
    Figure::of_chart(name, title, &keyed(caption, &chart), chart)
}

fn bandwidth(sweep: &Selection<'_>) -> Option<Figure> {
    let chart =
        chart_by_length(sweep, Axis::new("bandwidth", "B/s", Scale::Log10), "bandwidth", false);
    let caption = keyed(&timed("Input and output bytes over time.", sweep), &chart);
    Figure::of_chart("bandwidth", "Bandwidth against length", &caption, chart)
}

fn time_by_length(sweep: &Selection<'_>) -> Option<Figure> {
    let chart =
        chart_by_length(sweep, Axis::new("time per row", "s", Scale::Log10), "seconds", true);
    let caption = keyed(&timed("A batch's time over its rows.", sweep), &chart);
    Figure::of_chart("time", "Time against length", &caption, chart)
}

fn speed_against_accuracy(sweep: &Selection<'_>, error: &str) -> Option<Figure> {
    let mut chart = Chart::new(error_axis(error), Axis::new("points", "/s", Scale::Log10));
    for (name, colour_role, family) in coloured(sweep) {
        let point = |&(id, case): &(usize, &Case)| {
            let rate = length(case) as f64 * batch(case) as f64 / case.seconds()?;
            let at = Point::new(case.metric(error).filter(|&error| error > 0.0)?, rate);
            Some(Point { case: Some(id), note: Some(note(case)), ..at })
        };
        let points = family.cases.iter().filter_map(point).collect();
        chart.add(Series::new(&name, colour_role, Style::Points, points));
    }
    let caption = "One point for each length and direction; up and to the left is better.";
    Figure::of_chart("speed-accuracy", "Speed against accuracy", &timed(caption, sweep), chart)
}

/// The cases, in one direction, of the length that has the most distinct values of `what`.
fn most_varied<'a, T: Eq + std::hash::Hash>(
    cases: &Selection<'a>,
    what: impl Fn(&'a Case) -> T,
) -> Option<(usize, Selection<'a>)> {
    let mut values = IndexMap::<_, IndexSet<T>>::new();
    for case in cases.iter() {
        values.entry((length(case), is_inverse(case))).or_default().insert(what(case));
    }
    let varied = values.iter().filter(|(_, values)| values.len() > 1);
    let (&chosen, _) = varied.max_by_key(|((n, inverse), values)| (values.len(), !inverse, *n))?;
    Some((chosen.0, cases.filter(|case| (length(case), is_inverse(case)) == chosen)))
}

fn time_by_batch(cases: &Selection<'_>) -> Option<Figure> {
    let first = cases.iter().next().map(signal);
    let (n, cases) = most_varied(&cases.filter(|case| Some(signal(case)) == first), batch)?;
    let mut chart =
        Chart::new(Axis::new("batch", "", Scale::Log2), Axis::new("time", "s", Scale::Log10));
    for (name, colour_role, family) in coloured(&cases) {
        let points = |metric| Point::of_cases(&family, |case| case.key.number("batch"), metric);
        chart.add(Series::new(&name, colour_role, Style::Line, points("seconds")));
        if name == "gpu" {
            chart.add(Series::new(
                "gpu, host to host",
                colour_role,
                Style::Dashed,
                points(HOST_SECONDS),
            ));
        }
    }
    chart.setting = format!("n = {}", units::count(n));
    let caption = format!("A whole batch at {}.", chart.setting);
    Figure::of_chart("batch", "Time against batch", &caption, chart)
}

fn error_by_signal(cases: &Selection<'_>) -> Option<Figure> {
    let (n, cases) = most_varied(cases, signal)?;
    let signals: IndexSet<_> = cases.iter().map(signal).collect();
    let mut chart = Chart::new(Axis::categories("signal", &signals), error_axis(RELATIVE_ERROR));
    for (name, colour_role, family) in coloured(&cases) {
        let place = |case: &Case| Some(signals.get_index_of(signal(case))? as f64);
        let mut points = Point::of_cases(&family, place, RELATIVE_ERROR);
        points.dedup_by_key(|point| point.x);
        chart.add(Series::new(&name, colour_role, Style::Bars, points));
    }
    chart.setting = format!("n = {}", units::count(n));
    let caption = format!("From an f64 FFT, at {}.", chart.setting);
    Figure::of_chart("signals", "Error against signal", &caption, chart)
}

fn spectrum(cases: &Selection<'_>) -> Option<Figure> {
    let interest = |case: &&Case| {
        (signal(case) == "tones", signal(case) != NOISE, !is_inverse(case), length(case))
    };
    let chosen = cases.iter().filter(|case| case.details.contains_key(Spectrum::DETAIL));
    let chosen = chosen.max_by_key(interest)?;
    let alike = cases.filter(|case| {
        SWEPT.iter().all(|&it| case.key.params.get(it) == chosen.key.params.get(it))
    });
    let exact: Spectrum = chosen.detail(Spectrum::DETAIL)?;
    let x = match exact.hertz_per_bin {
        Some(_) => Axis::new("frequency", "Hz", Scale::Linear),
        None => Axis::new(if is_inverse(chosen) { "point" } else { "bin" }, "", Scale::Linear),
    };
    let step = exact.bins_per_point as f64 * exact.hertz_per_bin.unwrap_or(1.0);
    let curve = |values: &[f64]| {
        let points = values.iter().enumerate().filter(|(_, value)| **value > 0.0);
        points.map(|(index, &value)| Point::new(index as f64 * step, value)).collect()
    };
    let mut chart = Chart::new(x, Axis::new("magnitude", "", Scale::Log10));
    chart.add(Series::new(
        "exact spectrum",
        ColourRole::Muted,
        Style::Curve,
        curve(&exact.magnitudes),
    ));
    for (name, colour_role, family) in coloured(&alike) {
        if let Some(own) = family.iter().find_map(|case| case.detail::<Spectrum>(Spectrum::DETAIL))
        {
            chart.add(Series::new(&name, colour_role, Style::Curve, curve(&own.errors)));
        }
    }
    let thinned = match exact.bins_per_point {
        1 => String::new(),
        bins => format!("; each point is the peak of {} bins", units::count(bins)),
    };
    let (signal, n) = (signal(chosen), units::count(length(chosen)));
    chart.setting = format!("the {signal} signal at n = {n}");
    let caption = format!("One row of {}, and each variant's error{thinned}.", chart.setting);
    Figure::of_chart("spectrum", "Spectrum and error floor", &caption, chart)
}

fn twiddles(cases: &Selection<'_>) -> Option<Figure> {
    deviation_map(&cases.iter().find_map(|case| case.detail(Deviations::DETAIL))?)
}

/// How far each learned twiddle lies from exact.
pub(crate) fn deviation_map(deviations: &Deviations) -> Option<Figure> {
    let Deviations { butterflies_per_cell, stages } = deviations;
    let labels = |count: usize, step: usize| {
        (0..count).map(|index| index.saturating_mul(step).to_string()).collect()
    };
    let map = Heatmap::of_grid(
        ("butterfly", labels(stages.first()?.len(), *butterflies_per_cell)),
        ("stage", labels(stages.len(), 1)),
        Metric::new("distance", "distance from exact", "", Better::Neither),
        stages,
    );
    let caption = match butterflies_per_cell {
        1 => "How far each butterfly's twiddle lies from exact.".to_owned(),
        count => format!("The farthest from exact of each {count} butterflies' twiddles."),
    };
    Figure::of_heatmap("twiddles", "Learned twiddles", &caption, map)
}
