//! A chart as data.

use super::{Axis, ColourRole, Scale};
use crate::report::{Case, Declaration, Selection};

#[derive(Clone, Debug, PartialEq)]
pub struct Chart {
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    pub guides: Vec<Guide>,
    /// What the chart holds fixed, such as one length. A baseline is drawn only at the same.
    pub setting: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    /// A line through marked points, with any ranges as a band.
    Line,
    /// A line with no markers, for dense data.
    Curve,
    Dashed,
    /// Markers, with any ranges as whiskers.
    Points,
    /// Bars side by side with those of other series.
    Bars,
    /// Bars on top of those of earlier series.
    Stacked,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// Shown in the legend unless empty.
    pub name: String,
    pub(crate) colour_role: ColourRole,
    pub(crate) style: Style,
    pub points: Vec<Point>,
    /// Drawn faintly, as a baseline is.
    pub faded: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// The least and greatest `y` of the noise or interval.
    pub range: Option<[f64; 2]>,
    /// The index in the report of the case that a click opens.
    pub case: Option<usize>,
    /// Added to the hover read-out.
    pub note: Option<String>,
}

/// A labelled line across the chart.
#[derive(Clone, Debug, PartialEq)]
pub enum Guide {
    Vertical { x: f64, label: String },
    Horizontal { y: f64, label: String },
}

impl Chart {
    pub(crate) fn new(x: Axis, y: Axis) -> Self {
        Self { x, y, series: Vec::new(), guides: Vec::new(), setting: String::new() }
    }

    /// Adds the series unless it has no points.
    pub(crate) fn add(&mut self, series: Series) {
        if !series.points.is_empty() {
            self.series.push(series);
        }
    }

    /// Turns categories along x into a list down y, the first at the top, so that long names fit.
    /// Series are set slightly apart, since equal values would hide each other.
    pub(crate) fn transposed(mut self) -> Self {
        let Scale::Categories(names) = &mut self.x.scale else { return self };
        names.reverse();
        let (last, count) = (names.len() as f64 - 1.0, self.series.len() as f64);
        for (index, series) in self.series.iter_mut().enumerate() {
            let shift = ((count - 1.0) / 2.0 - index as f64) * (0.7 / count).min(0.16);
            for point in &mut series.points {
                (point.x, point.y, point.range) = (point.y, last - point.x + shift, None);
            }
        }
        Self { x: self.y, y: self.x, ..self }
    }

    /// Adds a line for each variant: `metric` against the parameter `x`.
    pub(crate) fn add_variants(
        &mut self,
        declaration: &Declaration,
        cases: &Selection<'_>,
        x: &str,
        metric: &str,
    ) {
        for variant in cases.variants() {
            let points =
                Point::of_cases(&cases.variant(variant), |case| case.key.number(x), metric);
            self.add(Series::new(
                variant,
                ColourRole::of_variant(declaration, cases, variant),
                Style::Line,
                points,
            ));
        }
    }
}

impl Series {
    pub(crate) fn new(
        name: &str,
        colour_role: ColourRole,
        style: Style,
        points: Vec<Point>,
    ) -> Self {
        Self { name: name.to_owned(), colour_role, style, points, faded: false }
    }
}

impl Point {
    pub(crate) fn new(x: f64, y: f64) -> Self {
        Self { x, y, ..Self::default() }
    }

    /// The `ok` cases' `metric` in order of `x`, with the noise of times and rates as the range.
    pub(crate) fn of_cases(
        cases: &Selection<'_>,
        x: impl Fn(&Case) -> Option<f64>,
        metric: &str,
    ) -> Vec<Self> {
        let point = |&(id, case): &(usize, &Case)| {
            let y = case.metric(metric).filter(|_| case.is_ok())?;
            let range = match metric {
                "seconds" => case.summary().map(|times| [times.low, times.high]),
                "flop_rate" | "bandwidth" | "item_rate" => case
                    .summary()
                    .map(|times| [times.high, times.low].map(|time| y * times.median / time)),
                _ => metric
                    .strip_suffix("_seconds")
                    .and_then(|span| case.span(span))
                    .map(|t| [t.low, t.high]),
            };
            Some(Self { x: x(case)?, y, range, case: Some(id), note: None })
        };
        let mut points: Vec<_> = cases.cases.iter().filter_map(point).collect();
        points.sort_by(|a, b| a.x.total_cmp(&b.x));
        points
    }
}
