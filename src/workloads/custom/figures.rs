//! Figures of users' kernels: each one's sweep, its implementations side by side, and its passes.

use indexmap::IndexMap;

use super::standings::{Problem, SizeSweep, kernels, settings};
use super::{DECLARATION, PASSES, findings, pass_stage};
use crate::analysis::figure::ranking::Ranked;
use crate::analysis::figure::{
    Axis, Chart, ColourRole, Figure, Guide, Point, Scale, Series, Style, explorer,
};
use crate::base::units;
use crate::report::{Selection, Value};
use crate::workloads::primitives::roofline;

/// Later kernels of a project have no figures of their own, but the explorer reaches them.
const MAX_KERNELS: usize = 24;
const MAX_LISTED: usize = 60;
const MAX_SWEEPS: usize = 6;
const MAX_BARS: usize = 6;

pub(super) fn of(cases: &Selection<'_>) -> Vec<Figure> {
    let kernels = kernels(cases);
    let mut figures = Vec::new();
    if kernels.len() > 1 {
        figures.extend(project(&kernels));
        for (name, cases) in kernels.iter().take(MAX_KERNELS) {
            figures.extend(of_kernel(cases, 1).into_iter().map(|figure| named(figure, name)));
        }
    } else {
        figures = of_kernel(cases, usize::MAX);
    }
    figures.extend(roofline::of(&[cases.report]));
    figures
}

fn named(mut figure: Figure, name: &str) -> Figure {
    figure.name = format!("{}-{}", name.replace(['/', ' '], "-"), figure.name);
    figure.title = format!("{name}: {}", figure.title);
    figure
}

/// With up to `sweeps` figures of each implementation's parameters.
fn of_kernel(cases: &Selection<'_>, sweeps: usize) -> Vec<Figure> {
    let (problems, variants) = (Problem::all_of(cases), cases.variants());
    let mut figures =
        if variants.len() > 1 { implementations(cases, &problems) } else { Vec::new() };
    let is_part = variants.len() > 1 || sweeps == 1;
    for variant in &variants {
        let own = cases.variant(variant);
        // Beside other figures, one of a single case or of the sizes alone adds nothing.
        let least = if variants.len() > 1 { problems.len() } else { 1 };
        if !is_part || own.cases.len() > least {
            let all = explorer::figures(Some(&DECLARATION), &own, None).into_iter().take(sweeps);
            figures.extend(
                all.map(|figure| if variants.len() > 1 { named(figure, variant) } else { figure }),
            );
        }
    }
    let passes = problems.last().and_then(|largest| passes(cases, largest));
    figures.splice(figures.len().min(1)..figures.len().min(1), passes);
    figures
}

fn time_axis(points: impl Iterator<Item = f64> + Clone) -> Axis {
    let [low, high] =
        [f64::min, f64::max].map(|pick| points.clone().reduce(pick).unwrap_or_default());
    Axis::new(
        "time",
        "s",
        if low > 0.0 && high > 10.0 * low { Scale::Log10 } else { Scale::Linear },
    )
}

fn point(cases: &Selection<'_>, ranked: &Ranked<'_>, x: f64) -> Option<Point> {
    let one = Selection { report: cases.report, cases: vec![(ranked.id, ranked.case)] };
    let note = Some(settings(ranked.case, cases.cases.iter().map(|(_, case)| *case)))
        .filter(|note| !note.is_empty());
    Point::of_cases(&one, |_| Some(x), "seconds").pop().map(|point| Point { note, ..point })
}

fn sizes_text(sizes: &[(&str, &Value)]) -> String {
    sizes.iter().map(|(name, value)| format!(", {name} = {value}")).collect()
}

/// A time for each name, as a list.
fn listed(rows: Vec<(String, Point)>) -> Chart {
    let axis = time_axis(rows.iter().map(|(_, point)| point.y));
    let mut chart = Chart::new(Axis::categories("", rows.iter().map(|(name, _)| name)), axis);
    let points = rows.into_iter().enumerate().map(|(x, (_, point))| Point { x: x as f64, ..point });
    chart.add(Series::new("", ColourRole::Series(0), Style::Points, points.collect()));
    chart.transposed()
}

fn project(kernels: &IndexMap<String, Selection<'_>>) -> Option<Figure> {
    let best = |(name, cases): (&String, &Selection<'_>)| {
        Some((name.clone(), point(cases, &Problem::all_of(cases).pop()?.ranking.best()?, 0.0)?))
    };
    let mut caption = "The fastest configuration at the largest sizes.".to_owned();
    if kernels.len() > MAX_LISTED {
        caption += &format!(
            " The first {MAX_LISTED} of {} are shown.",
            units::counted(kernels.len(), "kernel")
        );
    }
    let chart = listed(kernels.iter().take(MAX_LISTED).filter_map(best).collect());
    Figure::of_chart("kernels", "Time by kernel", &caption, chart)
}

fn implementations(cases: &Selection<'_>, problems: &[Problem<'_>]) -> Vec<Figure> {
    const CAPTION: &str = "Each implementation with its fastest parameters";
    let sweeps = SizeSweep::all_of(problems);
    let of_problem = |problem: &Problem<'_>| {
        let row =
            |best: &Ranked<'_>| Some((best.case.key.variant.clone(), point(cases, best, 0.0)?));
        let title = format!("Best time by implementation{}", sizes_text(&problem.sizes));
        Figure::of_chart(
            "implementations",
            &title,
            &format!("{CAPTION}."),
            listed(problem.bests().iter().filter_map(row).collect()),
        )
    };
    let of_sweep = |sweep: &SizeSweep<'_, '_>| {
        let bests: Vec<_> = sweep
            .problems
            .iter()
            .filter_map(|problem| Some((problem.size(sweep.axis)?, problem.bests())))
            .collect();
        let sizes: Vec<_> = bests.iter().map(|(size, _)| *size).collect();
        let times = time_axis(bests.iter().flat_map(|(_, bests)| bests).map(|best| best.value));
        let mut chart =
            Chart::new(Axis::new(sweep.axis, "", explorer::parameter_scale(&sizes)), times);
        for (index, variant) in cases.variants().into_iter().enumerate() {
            let own = bests.iter().filter_map(|(size, bests)| {
                point(cases, bests.iter().find(|best| best.case.key.variant == variant)?, *size)
            });
            chart.add(Series::new(variant, ColourRole::Series(index), Style::Line, own.collect()));
        }
        let mut caption = format!("{CAPTION} at each size.");
        for found in sweep.crossovers() {
            chart.guides.push(Guide::Vertical {
                x: found.estimate,
                label: format!("{} ahead", found.after),
            });
            caption += &format!(" {}.", findings::crossover(&found, sweep.axis));
        }
        let title = format!("Best time by {}{}", sweep.axis, sizes_text(&sweep.fixed));
        Figure::of_chart("implementations", &title, &caption, chart)
    };
    let mut figures: Vec<_> = match sweeps.is_empty() {
        true => problems.iter().rev().take(MAX_SWEEPS).filter_map(of_problem).collect(),
        false => sweeps.iter().rev().take(MAX_SWEEPS).filter_map(of_sweep).collect(),
    };
    for (figure, number) in figures.iter_mut().zip(1..).skip(1) {
        figure.name += &format!("-{number}");
    }
    figures
}

/// The fastest configurations that have several passes, each implementation's best first.
fn passes(cases: &Selection<'_>, problem: &Problem<'_>) -> Option<Figure> {
    let bests = problem.bests();
    let rest =
        problem.ranking.order.iter().filter(|ranked| bests.iter().all(|best| best.id != ranked.id));
    let named = bests
        .iter()
        .chain(rest)
        .filter_map(|ranked| Some((ranked, ranked.case.detail::<Vec<String>>(PASSES)?)));
    let mut bars: Vec<_> = named.take(MAX_BARS).collect();
    bars.sort_by(|(a, _), (b, _)| a.value.total_cmp(&b.value));
    let has_variants =
        bars.iter().any(|(ranked, _)| ranked.case.key.variant != bars[0].0.case.key.variant);
    let described =
        |ranked: &Ranked<'_>| settings(ranked.case, bars.iter().map(|(ranked, _)| ranked.case));
    let label = |(ranked, _): &(&Ranked<'_>, _)| {
        let text = described(ranked);
        let values = text.split(", ").filter_map(|setting| Some(setting.split_once(" = ")?.1));
        let variant = Some(&*ranked.case.key.variant).filter(|_| has_variants || text.is_empty());
        Vec::from_iter(variant.into_iter().chain(values)).join(" / ")
    };
    let text = described(bars.first()?.0);
    let names =
        Vec::from_iter(text.split(", ").filter_map(|setting| Some(setting.split_once(" = ")?.0)));
    let axis = if has_variants { "configuration".to_owned() } else { names.join(" / ") };
    let mut chart = Chart::new(
        Axis::categories(&axis, bars.iter().map(label)),
        Axis::new("time", "s", Scale::Linear),
    );
    let mut series = IndexMap::<_, Vec<_>>::new();
    for (x, (ranked, passes)) in bars.iter().enumerate() {
        for (index, name) in passes.iter().enumerate() {
            let seconds = ranked.case.metric(&format!("{}_seconds", pass_stage(index)));
            let note = Some(settings(ranked.case, cases.cases.iter().map(|(_, case)| *case)));
            let point = seconds.map(|seconds| Point {
                case: Some(ranked.id),
                note,
                ..Point::new(x as f64, seconds)
            });
            series.entry((index, name)).or_default().extend(point);
        }
    }
    series.sort_by(|a, _, b, _| a.0.cmp(&b.0));
    for (colour, ((index, name), points)) in series.into_iter().enumerate() {
        chart.add(Series::new(
            &format!("{}. {name}", index + 1),
            ColourRole::Series(colour),
            Style::Stacked,
            points,
        ));
    }
    let caption = "The fastest configurations. Each pass is timed apart, so their sum can differ from the time of the whole.";
    Figure::of_chart(
        "passes",
        &format!("Time by pass{}", sizes_text(&problem.sizes)),
        caption,
        chart,
    )
}
