//! Figures of raw samples: their distribution, and their order.

use crate::analysis::figure::{Axis, Chart, ColourRole, Figure, Point, Scale, Series, Style};
use crate::base::stats::quantile;
use crate::report::Case;

const BINS: usize = 24;

/// The two figures, with a series for each named case.
pub(crate) fn figures(cases: &[(&str, &Case, ColourRole)]) -> Vec<Figure> {
    let mut all: Vec<_> = cases.iter().flat_map(|(_, case, _)| case.samples()).collect();
    if all.len() < 2 {
        return Vec::new();
    }
    all.sort_by(f64::total_cmp);
    // A stray sample would squeeze the rest into one bin, so the last bin gathers the tail.
    let (low, high) = (all[0], quantile(&all, 0.98).max(all[0] * 1.01));
    let width = (high - low) / BINS as f64;

    let time = Axis::new("time", "s", Scale::Linear);
    let mut distribution =
        Chart::new(time.clone(), Axis::new("share of samples", "%", Scale::Linear));
    let mut order = Chart::new(Axis::new("sample", "", Scale::Linear), time);
    for &(name, case, colour_role) in cases {
        let (mut shares, share) = ([0.0; BINS], 1.0 / case.samples().count() as f64);
        case.samples().for_each(|seconds| {
            shares[(((seconds - low) / width) as usize).min(BINS - 1)] += share
        });
        let bars = (0..BINS).map(|bin| Point::new(low + (bin as f64 + 0.5) * width, shares[bin]));
        distribution.add(Series::new(name, colour_role, Style::Bars, bars.collect()));

        let rounds = (1..)
            .zip(case.rounds())
            .flat_map(|(number, round)| round.samples.iter().map(move |s| (number, *s)));
        let point = |(place, (round, seconds)): (u32, (u32, f64))| Point {
            note: Some(format!("round {round}")),
            ..Point::new(place.into(), seconds)
        };
        order.add(Series::new(
            name,
            colour_role,
            Style::Points,
            (1..).zip(rounds).map(point).collect(),
        ));
    }
    let distribution = Figure::of_chart("distribution", "Distribution", "", distribution);
    distribution
        .into_iter()
        .chain(Figure::of_chart("samples", "Samples in run order", "", order))
        .collect()
}
