//! The figures of the primitives panel.

use indexmap::IndexSet;

use super::matmul::{Data, Shape, TILE_PARAMETERS};
use super::{DECLARATION, Op, roofline};
use crate::analysis::ceiling::{Arithmetic, Ceilings};
use crate::analysis::figure::heatmap::{Heatmap, Layout};
use crate::analysis::figure::{
    Axis, Chart, ColourRole, Figure, Guide, Point, Scale, Series, Style, slice,
};
use crate::base::stats::quantile;
use crate::base::units::quantity;
use crate::report::{Case, Clock, Selection};

pub(crate) fn of(cases: &Selection<'_>) -> Vec<Figure> {
    let figures = [
        tile_sweep(cases),
        bandwidth(cases),
        matmul_rate(cases),
        roofline::of(&[cases.report]),
        latency(cases),
        batching(cases),
        transfers(cases),
        cpu_and_gpu(cases),
        matmul_error(cases),
    ];
    figures.into_iter().flatten().collect()
}

pub(crate) fn of_op<'a>(cases: &Selection<'a>, op: Op) -> Selection<'a> {
    cases.filter(|case| case.is_ok() && Op::of(case) == Some(op))
}

pub(crate) fn is_swept(case: &Case) -> bool {
    case.key.params.contains_key(TILE_PARAMETERS[0])
}

fn is_batched(case: &Case) -> bool {
    case.key.params.contains_key("batch")
}

fn bandwidth_points(cases: &Selection<'_>) -> Vec<Point> {
    Point::of_cases(cases, |case| Some(case.work.working_set), "bandwidth")
}

fn bandwidth(cases: &Selection<'_>) -> Option<Figure> {
    // The cache's knee is a factor of two or so, which a logarithm would flatten.
    let mut chart = Chart::new(
        Axis::new("working set", "B", Scale::Log2),
        Axis::new("bandwidth", "B/s", Scale::Linear),
    );
    for (index, op) in Op::ALL.into_iter().filter(|op| op.is_vector()).enumerate() {
        let (on_gpu, colour_role) = (of_op(cases, op).variant("gpu"), ColourRole::Series(index));
        chart.add(Series::new(
            op.name(),
            colour_role,
            Style::Line,
            bandwidth_points(&on_gpu.filter(|case| !is_batched(case))),
        ));
        let batched = bandwidth_points(&on_gpu.filter(is_batched));
        if batched.len() > 1 {
            chart.add(Series::new(
                &format!("{} ×256", op.name()),
                colour_role,
                Style::Dashed,
                batched,
            ));
        }
    }
    if let Some(x) = cases.report.probes.iter().find_map(|probes| probes.cache_bytes) {
        chart
            .guides
            .push(Guide::Vertical { x, label: format!("cache, about {}", quantity(x, "B")) });
    }
    let caption = "On most GPUs, launching limits small vectors, the cache speeds up middling ones, and memory limits the rest.";
    Figure::of_chart("bandwidth", "Bandwidth against working set", caption, chart)
}

fn cpu_and_gpu(cases: &Selection<'_>) -> Option<Figure> {
    let single = |op| of_op(cases, op).filter(|case| !is_batched(case));
    let mut ops = [Op::Saxpy, Op::Vadd, Op::Copy, Op::Sum, Op::Scan].into_iter();
    let op = ops.find(|&op| !single(op).variant("cpu").cases.is_empty())?;
    let mut chart =
        Chart::new(Axis::new("elements", "", Scale::Log2), Axis::new("time", "s", Scale::Log10));
    let cases = single(op);
    chart.add_variants(&DECLARATION, &cases, "n", "seconds");
    let waited =
        Point::of_cases(&cases.variant("gpu"), |case| case.key.number("n"), "wall_seconds");
    chart.add(Series::new(
        "gpu, submit to done",
        ColourRole::of_variant(&DECLARATION, &cases, "gpu"),
        Style::Dashed,
        waited,
    ));
    let caption = "Each side works in its own memory; the dashed line adds submitting and waiting.";
    Figure::of_chart("cpu-gpu", &format!("{} on the CPU and the GPU", op.name()), caption, chart)
}

fn latency(cases: &Selection<'_>) -> Option<Figure> {
    const STEPS: u32 = 25;
    let mut chart = Chart::new(
        Axis::new("time", "s", Scale::Log10),
        Axis::new("samples this fast", "%", Scale::Linear),
    );
    for op in [Op::Timer, Op::Dispatch, Op::Compile] {
        for (id, case) in of_op(cases, op).cases {
            let name = match op {
                Op::Timer => format!("dispatch, {} time", case.clock.map_or("own", Clock::name)),
                Op::Dispatch => {
                    format!("dispatch 1×{}", case.key.size("threads").unwrap_or_default())
                }
                _ => format!("{} compile", case.key.text("kind").unwrap_or_default()),
            };
            let mut samples: Vec<_> = case.samples().collect();
            samples.sort_by(f64::total_cmp);
            let at =
                |share| Point { case: Some(id), ..Point::new(quantile(&samples, share), share) };
            let shares = (0..=STEPS).map(|step| f64::from(step) / f64::from(STEPS));
            let points = shares.filter(|_| !samples.is_empty()).map(at).collect();
            chart.add(Series::new(
                &name,
                ColourRole::Series(chart.series.len()),
                Style::Curve,
                points,
            ));
        }
    }
    let caption = "The share of samples at or under each time: steep is steady, and a long top is a slow tail.";
    Figure::of_chart("latency", "Latency distributions", caption, chart)
}

fn batching(cases: &Selection<'_>) -> Option<Figure> {
    let mut chart = Chart::new(
        Axis::new("dispatches in the command buffer", "", Scale::Log2),
        Axis::new("time per dispatch", "s", Scale::Log10),
    );
    for (name, metric) in [("device time", "seconds"), ("submit to done", "wall_seconds")] {
        let mut points =
            Point::of_cases(&of_op(cases, Op::Batch), |case| case.key.number("batch"), metric);
        for point in &mut points {
            (point.y, point.range) =
                (point.y / point.x, point.range.map(|ends| ends.map(|y| y / point.x)));
        }
        chart.add(Series::new(name, ColourRole::Series(chart.series.len()), Style::Line, points));
    }
    Figure::of_chart(
        "batching",
        "Cost per dispatch",
        "A batch shares the cost of one submission.",
        chart,
    )
}

fn transfers(cases: &Selection<'_>) -> Option<Figure> {
    let mut chart = Chart::new(
        Axis::new("buffer size", "B", Scale::Log2),
        Axis::new("time", "s", Scale::Log10),
    );
    for (index, op) in [Op::Upload, Op::Readback, Op::Create].into_iter().enumerate() {
        let mut points =
            Point::of_cases(&of_op(cases, op), |case| case.key.number("bytes"), "seconds");
        for point in points.iter_mut().filter(|_| op != Op::Create) {
            point.note = Some(quantity(point.x / point.y, "B/s"));
        }
        chart.add(Series::new(op.name(), ColourRole::Series(index), Style::Line, points));
    }
    let caption = "Flat where latency rules, and rising where the bus does.";
    Figure::of_chart("transfers", "Creating, uploading and reading back", caption, chart)
}

pub(crate) fn shape_name(case: &Case) -> Option<String> {
    let Shape { m, n, k } = Shape::of_key(&case.key).ok()?;
    Some(if m == n && n == k { format!("{m}³") } else { format!("{m}×{n}×{k}") })
}

fn tile_sweep(cases: &Selection<'_>) -> Option<Figure> {
    let swept = cases.filter(is_swept);
    let [m, n, k, ..] = TILE_PARAMETERS;
    let mut problems = slice::varying(swept.iter().map(|case| &case.key));
    problems.retain(|name| !TILE_PARAMETERS.contains(&name.as_str()));
    let mut layout =
        problems.iter().fold(Layout::new(m, n).facet(k), |layout, name| layout.problem_facet(name));
    layout.sizes = ["m", "n", "k"].map(String::from).into();
    let heatmap = Heatmap::of_cases(&swept, &layout);
    Figure::of_heatmap("tiles", "Matmul time by tile", "Brighter is faster.", heatmap)
}

fn matmul_rate(cases: &Selection<'_>) -> Option<Figure> {
    let all = of_op(cases, Op::Matmul).filter(|case| !is_swept(case));
    // Other data repeats a size, unless it is all there is.
    let data = Data::of_key(&all.iter().next()?.key).ok();
    let matmuls = all.filter(|case| Data::of_key(&case.key).ok() == data);
    let shapes: IndexSet<_> = matmuls.iter().filter_map(shape_name).collect();
    let squares = shapes.len() > 1 && shapes.iter().all(|name| name.ends_with('³'));
    let x = if squares {
        Axis::new("side", "", Scale::Log2)
    } else {
        Axis::categories("M × N × K", &shapes)
    };
    let mut chart = Chart::new(x, Axis::new("arithmetic", "FLOP/s", Scale::Log10));
    let place = |case: &Case| {
        if squares {
            case.key.number("n")
        } else {
            Some(shapes.get_index_of(&shape_name(case)?)? as f64)
        }
    };
    for variant in matmuls.variants() {
        let points = Point::of_cases(&matmuls.variant(variant), place, "flop_rate");
        let style = if squares { Style::Line } else { Style::Bars };
        chart.add(Series::new(
            variant,
            ColourRole::of_variant(&DECLARATION, cases, variant),
            style,
            points,
        ));
    }
    let ceilings = Ceilings::of(cases.report);
    for kind in [Arithmetic::F32, Arithmetic::Tensor] {
        if let Some(y) =
            ceilings.flop_rate(kind).filter(|_| matmuls.iter().any(|case| case.arithmetic == kind))
        {
            chart.guides.push(Guide::Horizontal { y, label: format!("{} peak", kind.name()) });
        }
    }
    let caption = "2·M·N·K FLOPs from row-major inputs, with any repacking timed and no transfers.";
    Figure::of_chart("matmul", "Matmul rate", caption, chart)
}

fn matmul_error(cases: &Selection<'_>) -> Option<Figure> {
    let matmuls = of_op(cases, Op::Matmul).filter(|case| !is_swept(case));
    let name = |case: &Case| {
        Some(
            format!("{} {}", shape_name(case)?, case.key.text("data").unwrap_or_default())
                .trim_end()
                .to_owned(),
        )
    };
    let problems: IndexSet<_> = matmuls.iter().filter_map(name).collect();
    let mut chart = Chart::new(
        Axis::categories("problem", &problems),
        Axis::new("rms error", "", Scale::Log10),
    );
    for variant in matmuls.variants() {
        let place = |case: &Case| Some(problems.get_index_of(&name(case)?)? as f64);
        let points = Point::of_cases(&matmuls.variant(variant), place, "rms_error");
        chart.add(Series::new(
            variant,
            ColourRole::of_variant(&DECLARATION, cases, variant),
            Style::Bars,
            points,
        ));
    }
    let caption =
        "Against f64, relative to the sum of each element's terms' magnitudes. Lower is better.";
    Figure::of_chart("matmul-error", "Matmul error", caption, chart)
}
