//! A chart lowered to shapes at axis positions, which the window and the exporter both draw.

use std::collections::HashMap;

use super::{Chart, ColourRole, Guide, Point, Scale, Series, Style};

pub(crate) type Position = [f64; 2];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum MarkShape {
    Line {
        through: Vec<Position>,
        dashed: bool,
    },
    /// A convex polygon.
    Fill(Vec<Position>),
    /// `form` picks one of [`MARKER_FORMS`] outlines, so that colour is not the only cue.
    Markers {
        at: Vec<Position>,
        form: usize,
    },
}

pub(crate) const MARKER_FORMS: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mark {
    pub shape: MarkShape,
    pub colour_role: ColourRole,
    pub opacity: f32,
    /// The index of its series in the chart.
    pub series: usize,
}

/// A place that answers to the pointer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub at: Position,
    pub series: usize,
    pub point: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Marks {
    pub marks: Vec<Mark>,
    pub targets: Vec<Target>,
    /// The corners of a view that shows everything.
    pub low: Position,
    pub high: Position,
}

/// Where the bars of a chart stand.
struct BarLayout {
    /// The width that the bars at one `x` share.
    slot: f64,
    lanes: usize,
    next_lane: usize,
    floor: f64,
    stacked_to: HashMap<(u64, bool), f64>,
}

impl BarLayout {
    fn of(chart: &Chart) -> Self {
        let bars = || chart.series.iter().filter(|series| series.style.is_bar());
        let points = || bars().flat_map(|series| &series.points);
        let mut xs: Vec<_> = points().filter_map(|point| chart.x.position(point.x)).collect();
        xs.sort_by(f64::total_cmp);
        xs.dedup();
        let gap = xs.windows(2).map(|pair| pair[1] - pair[0]).reduce(f64::min).unwrap_or(1.0);
        let lowest =
            points().filter_map(|point| chart.y.position(point.y)).fold(f64::INFINITY, f64::min);
        let has_stack =
            |faded| bars().any(|series| series.style == Style::Stacked && series.faded == faded);
        let beside = bars().filter(|series| series.style == Style::Bars).count();
        Self {
            slot: 0.8 * if matches!(chart.x.scale, Scale::Categories(_)) { 1.0 } else { gap },
            lanes: beside + usize::from(has_stack(false)) + usize::from(has_stack(true)),
            next_lane: 0,
            floor: if chart.y.scale == Scale::Linear { 0.0 } else { (lowest - 0.3).floor() },
            stacked_to: HashMap::new(),
        }
    }

    fn lane_for(&mut self, series: &Series) -> usize {
        if series.style == Style::Stacked {
            return if series.faded { self.lanes - 1 } else { self.next_lane };
        }
        self.next_lane += 1;
        self.next_lane - 1
    }

    /// The bar's corners, and the middle of its top.
    fn place(
        &mut self,
        chart: &Chart,
        series: &Series,
        lane: usize,
        point: &Point,
    ) -> Option<(MarkShape, Position)> {
        let (mut bottom, mut top) = (0.0, point.y);
        if series.style == Style::Stacked {
            let height = self.stacked_to.entry((point.x.to_bits(), series.faded)).or_default();
            (bottom, top) = (*height, *height + point.y);
            *height = top;
        }
        let width = self.slot / self.lanes as f64;
        let left = chart.x.position(point.x)? - self.slot / 2.0 + lane as f64 * width;
        let (bottom, top) =
            (chart.y.position(bottom).unwrap_or(self.floor), chart.y.position(top)?);
        let corners =
            vec![[left, bottom], [left + width, bottom], [left + width, top], [left, top]];
        Some((MarkShape::Fill(corners), [left + width / 2.0, top]))
    }
}

impl Style {
    pub(crate) fn is_bar(self) -> bool {
        matches!(self, Self::Bars | Self::Stacked)
    }
}

impl ColourRole {
    pub(crate) fn marker_form(self) -> usize {
        match self {
            Self::Series(index) => index % MARKER_FORMS,
            Self::Muted => 0,
            Self::Warning => 1,
            Self::Good => 2,
            Self::Bad => 3,
        }
    }
}

impl Chart {
    pub(crate) fn marks(&self) -> Marks {
        let mut out = Marks::default();
        let mut bars = BarLayout::of(self);
        for (index, series) in self.series.iter().enumerate() {
            self.lower(index, series, &mut bars, &mut out);
        }
        self.frame(&mut out);
        out
    }

    fn lower(&self, index: usize, series: &Series, bars: &mut BarLayout, out: &mut Marks) {
        let fade = if series.faded { 0.4 } else { 1.0 };
        let mut add = |shape, opacity: f32| {
            out.marks.push(Mark {
                shape,
                colour_role: series.colour_role,
                opacity: opacity * fade,
                series: index,
            });
        };
        let lane = if series.style.is_bar() { bars.lane_for(series) } else { 0 };
        let mut placed = Vec::new();
        let mut previous_range: Option<[Position; 2]> = None;
        for (point_index, point) in series.points.iter().enumerate() {
            let at = if series.style.is_bar() {
                bars.place(self, series, lane, point).map(|(bar, top)| {
                    add(bar, 0.85);
                    top
                })
            } else {
                self.x.position(point.x).zip(self.y.position(point.y)).map(Position::from)
            };
            let Some(at) = at else { continue };
            placed.push(at);
            out.targets.push(Target { at, series: index, point: point_index });
            let range = point.range.and_then(|[low, high]| {
                Some([[at[0], self.y.position(low)?], [at[0], self.y.position(high)?]])
            });
            match (series.style, previous_range, range) {
                (Style::Points | Style::Bars, _, Some(ends)) => {
                    add(MarkShape::Line { through: ends.to_vec(), dashed: false }, 0.7);
                }
                (Style::Line | Style::Curve | Style::Dashed, Some(left), Some(right)) => {
                    add(MarkShape::Fill(vec![left[0], right[0], right[1], left[1]]), 0.2);
                }
                _ => {}
            }
            previous_range = range;
        }
        if matches!(series.style, Style::Line | Style::Curve | Style::Dashed) {
            add(
                MarkShape::Line { through: placed.clone(), dashed: series.style == Style::Dashed },
                1.0,
            );
        }
        // A lone point would leave a line with nothing to show.
        if matches!(series.style, Style::Line | Style::Points)
            || placed.len() == 1 && !series.style.is_bar()
        {
            add(MarkShape::Markers { at: placed, form: series.colour_role.marker_form() }, 1.0);
        }
    }

    /// Which axis a guide crosses, and where.
    pub(crate) fn place_guide<'g>(&self, guide: &'g Guide) -> Option<(usize, f64, &'g str)> {
        match guide {
            Guide::Vertical { x, label } => Some((0, self.x.position(*x)?, label)),
            Guide::Horizontal { y, label } => Some((1, self.y.position(*y)?, label)),
        }
    }

    fn frame(&self, out: &mut Marks) {
        for (dimension, axis) in [&self.x, &self.y].into_iter().enumerate() {
            let shapes = out.marks.iter().flat_map(|mark| match &mark.shape {
                MarkShape::Line { through: at, .. }
                | MarkShape::Fill(at)
                | MarkShape::Markers { at, .. } => at,
            });
            let guides = self.guides.iter().filter_map(|guide| self.place_guide(guide));
            let positions = shapes
                .map(|at| at[dimension])
                .chain(guides.filter(|g| g.0 == dimension).map(|g| g.1));
            let extent = positions.map(|at| (at, at)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            let (low, high) = extent.unwrap_or((0.0, 1.0));
            let margin = match axis.scale {
                _ if high > low => (high - low) * 0.06,
                Scale::Linear if low != 0.0 => low.abs() * 0.1,
                _ => 0.6,
            };
            let on_floor = dimension == 1 && self.series.iter().any(|series| series.style.is_bar());
            (out.low[dimension], out.high[dimension]) = match &axis.scale {
                Scale::Categories(names) => (-0.6, names.len() as f64 - 0.4),
                _ => (if on_floor { low } else { low - margin }, high + margin),
            };
        }
    }

    /// What the pointer says over a target.
    pub(crate) fn read_out(&self, target: &Target) -> String {
        let series = &self.series[target.series];
        let point = &series.points[target.point];
        let range = point
            .range
            .map(|[low, high]| format!("  ({} to {})", self.y.text(low), self.y.text(high)));
        let lines = [
            series.name.clone(),
            point.note.clone().unwrap_or_default(),
            format!("{}: {}", self.x.label, self.x.text(point.x)),
            format!("{}: {}{}", self.y.label, self.y.text(point.y), range.unwrap_or_default()),
        ];
        lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }
}
