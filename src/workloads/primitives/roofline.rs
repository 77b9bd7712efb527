//! The roofline: every case's arithmetic rate against its FLOPs per byte, under the ceilings.

use indexmap::IndexMap;

use crate::analysis::ceiling::{self, Arithmetic, Ceilings};
use crate::analysis::figure::{Axis, Chart, ColourRole, Figure, Point, Scale, Series, Style};
use crate::base::units::quantity;
use crate::report::Report;

/// The roofline of the first report's adapter, with the cases of every report measured on it.
/// A click can open only cases of the first.
pub fn of(reports: &[&Report]) -> Option<Figure> {
    let ceilings = Ceilings::of_all(reports);
    let mut groups: IndexMap<&str, Vec<Point>> = IndexMap::new();
    let mut kinds = vec![Arithmetic::F32];
    let alike = reports.iter().filter(|report| ceiling::same_adapter(report, reports[0]));
    for (index, report) in alike.enumerate() {
        for (id, case) in report.cases.iter().enumerate().filter(|(_, case)| case.ran_kernels) {
            let (Some(rate), true) = (case.metric("flop_rate"), case.work.bytes > 0.0) else {
                continue;
            };
            let share = ceilings.share(case).map(|share| format!("\n{share}"));
            let group = match super::Op::of(case) {
                Some(op) if op.is_vector() => "vector operations",
                Some(op) => op.name(),
                None => &case.key.workload,
            };
            groups.entry(group).or_default().push(Point {
                case: (index == 0).then_some(id),
                note: Some(format!("{}{}", case.key, share.unwrap_or_default())),
                ..Point::new(case.work.flops / case.work.bytes, rate)
            });
            if matches!(case.arithmetic, Arithmetic::Tensor | Arithmetic::TensorX3)
                && !kinds.contains(&Arithmetic::Tensor)
            {
                kinds.push(Arithmetic::Tensor);
            }
        }
    }

    let memory = ceilings.bandwidth()?;
    let peaks: Vec<_> =
        kinds.into_iter().filter_map(|kind| Some((kind, ceilings.flop_rate(kind)?))).collect();
    let top = peaks.iter().map(|(_, rate)| *rate).reduce(f64::max)?;
    let intensities = || groups.values().flatten().map(|point| point.x);
    let left = intensities().reduce(f64::min)?.min(peaks[0].1 / memory / 8.0) / 2.0;
    let right = intensities().fold(4.0 * top / memory, f64::max) * 2.0;

    let mut chart = Chart::new(
        Axis::new("FLOPs per byte", "", Scale::Log10),
        Axis::new("arithmetic", "FLOP/s", Scale::Log10),
    );
    let mut roof = |name: &str, rate: String, style, corners: [(f64, f64); 2]| {
        let points = corners.map(|(x, y)| Point::new(x, y)).to_vec();
        chart.add(Series::new(&format!("{name} {rate}"), ColourRole::Muted, style, points));
    };
    let slopes = [
        ("memory", Some(memory), Style::Curve),
        ("cache", ceilings.cache_bandwidth(), Style::Dashed),
    ];
    for (name, rate, style) in slopes {
        if let Some(rate) = rate {
            roof(name, quantity(rate, "B/s"), style, [(left, left * rate), (top / rate, top)]);
        }
    }
    let steepest = ceilings.cache_bandwidth().unwrap_or(memory);
    for (kind, rate) in peaks {
        let style = if kind == Arithmetic::F32 { Style::Curve } else { Style::Dashed };
        roof(
            kind.name(),
            quantity(rate, "FLOP/s"),
            style,
            [(rate / steepest, rate), (right, rate)],
        );
    }
    for (index, (name, points)) in groups.into_iter().enumerate() {
        chart.add(Series::new(name, ColourRole::Series(index), Style::Points, points));
    }
    let caption =
        "The slope is the best that memory gave, and the flat roof the best that arithmetic did.";
    Figure::of_chart("roofline", "Roofline", caption, chart)
}
