//! A view as charts: a metric against one parameter, with a series for each value of another.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;

use super::{CASE, Family, View};
use crate::analysis::figure::heatmap::Layout;
use crate::analysis::figure::ranking::Ranking;
use crate::analysis::figure::slice::{StatusCounts, Steps, measured, setting_text, value_of};
use crate::analysis::figure::{
    Axis, Chart, ColourRole, Figure, Point, Scale, Series, Style, overlay,
};
use crate::base::units;
use crate::report::{Better, Case, CaseKey, Metric, Selection, Value};

const MAX_CHARTS: usize = 12;
const MAX_SERIES: usize = 12;
const MAX_NAMES: usize = 40;
const MAX_LISTED: usize = 30;
/// Past this many values of `x`, neighbours share a point.
const MAX_POINTS: usize = 400;

pub(crate) fn figures(
    view: &View,
    family: &Family,
    cases: &Selection<'_>,
    baseline: Option<&Selection<'_>>,
) -> Vec<Figure> {
    let layout = &view.layout;
    let metric = cases.report.metric(&layout.metric);
    let facet_of = |case: &Case| layout.title(&case.key, layout.facets.len());
    let mut facets = IndexMap::<_, Vec<_>>::new();
    cases.cases.iter().for_each(|&entry| facets.entry(facet_of(entry.1)).or_default().push(entry));
    let count = facets.len();
    let figure = |(index, (facet, members)): (usize, (String, Vec<_>))| {
        let cases = Selection { report: cases.report, cases: members };
        let before = baseline.map(|baseline| baseline.filter(|case| facet_of(case) == facet));
        let plot = Plot { layout, family, metric: &metric };
        let is_list = layout.x == CASE && !family.knows(CASE);
        let (chart, mut notes) = if is_list {
            plot.list(&cases, before.as_ref())
        } else {
            plot.lines(&cases, before.as_ref())
        };
        notes.push(StatusCounts::of(cases.iter().map(|case| Some(case.status))).text());
        notes.extend((count > MAX_CHARTS).then(|| first_of(MAX_CHARTS, count, "charts")));
        let (name, x) = (if is_list { "cases" } else { "chart" }, &layout.x);
        let mut title = view.title(family, &format!("{} by {x}", metric.label));
        title.extend((!facet.is_empty()).then(|| format!(", {facet}")));
        let name = if count > 1 { format!("{name}{}", index + 1) } else { name.to_owned() };
        Figure::of_chart(&name, &title, &(notes.join(". ") + "."), chart)
    };
    facets.into_iter().take(MAX_CHARTS).enumerate().filter_map(figure).collect()
}

fn first_of(shown: usize, all: usize, noun: &str) -> String {
    format!("The first {shown} of {} {noun} are shown", units::count(all))
}

struct Plot<'a> {
    layout: &'a Layout,
    family: &'a Family,
    metric: &'a Metric,
}

impl Plot<'_> {
    /// The parameters that are neither placed nor fixed.
    fn free(&self) -> Vec<&str> {
        let names = self.family.dimensions.iter().map(|dimension| dimension.name.as_str());
        names.filter(|name| !self.layout.uses(name)).collect()
    }

    /// The best cases, each on a line of its own.
    fn list(&self, cases: &Selection<'_>, before: Option<&Selection<'_>>) -> (Chart, Vec<String>) {
        let ranking = Ranking::of(cases.cases.iter().copied(), self.metric);
        let shown = &ranking.order[..ranking.order.len().min(MAX_LISTED)];
        let mut names = self.free();
        names.extend(self.family.dimension(&self.layout.y).map(|series| series.name.as_str()));
        let label = |key: &CaseKey| match names[..] {
            [] => key.to_string(),
            _ => {
                let values = names.iter().filter_map(|name| value_of(key, name));
                values.map(|value| value.to_string()).collect::<Vec<_>>().join(" / ")
            }
        };
        let chart_of = |cases: Vec<(usize, &Case, f64)>| {
            let labels = Axis::categories("", cases.iter().map(|(_, case, _)| label(&case.key)));
            let point = |(x, &(id, _, y))| Point { case: Some(id), ..Point::new(x as f64, y) };
            let mut chart = Chart::new(labels, self.metric_axis());
            let points = cases.iter().enumerate().map(point).collect();
            chart.add(Series::new("", ColourRole::Series(0), Style::Points, points));
            chart
        };
        let mut chart = chart_of(shown.iter().map(|r| (r.id, r.case, r.value)).collect());
        if let Some(before) = before {
            let keys: HashSet<_> = shown.iter().map(|ranked| &ranked.case.key).collect();
            let counterparts = before.cases.iter().filter(|(_, case)| keys.contains(&case.key));
            let counterparts = counterparts
                .filter_map(|&(id, case)| Some((id, case, measured(case, self.metric)?)));
            chart.overlay(&chart_of(counterparts.collect()));
        }
        let mut notes = Vec::new();
        notes.extend((!names.is_empty()).then(|| format!("Each line is {}", names.join(" / "))));
        if ranking.order.len() > shown.len() {
            let end = if self.metric.better == Better::Neither { "least" } else { "best" };
            notes.push(format!("The {end} {} are shown", shown.len()));
        }
        (finish(chart, true), notes)
    }

    fn lines(&self, cases: &Selection<'_>, before: Option<&Selection<'_>>) -> (Chart, Vec<String>) {
        let (mut chart, mut notes) = self.reduce(cases);
        let free = self.free();
        if let Some(before) = before {
            // A point that stands for several cases must stand for the same ones in both runs.
            let axes = [self.layout.x.as_str(), self.layout.y.as_str()];
            let ignored = if free.is_empty() { &axes[..] } else { &[] };
            chart.overlay(&self.reduce(&overlay::of_same_problems(before, cases, ignored)).0);
        }
        if !free.is_empty() {
            let rule = self.layout.reduce.name(self.metric.better);
            notes.insert(0, format!("Each point is the {rule} over {}", free.join(", ")));
        }
        let has_long_names = matches!(&chart.x.scale, Scale::Categories(names)
            if names.iter().map(|name| name.chars().count().max(6)).sum::<usize>() > 48);
        (finish(chart, has_long_names), notes)
    }

    fn reduce(&self, cases: &Selection<'_>) -> (Chart, Vec<String>) {
        let Layout { x: x_name, y: series_name, reduce, .. } = self.layout;
        let [x, series] =
            [x_name, series_name].map(|name| Steps::of(cases.iter().map(|c| &c.key), name));
        let numbers: Option<Vec<_>> =
            x.values.iter().map(|value| value.as_ref()?.as_f64()).collect();
        let x = if numbers.is_some() { x.at_most(MAX_POINTS) } else { x };
        let mut groups = BTreeMap::<[usize; 2], Vec<_>>::new();
        for (index, &(id, case)) in cases.cases.iter().enumerate() {
            let place = [series.step(index), x.step(index)];
            let is_shown = place[0] < MAX_SERIES && (numbers.is_some() || place[1] < MAX_NAMES);
            if let Some(value) = measured(case, self.metric).filter(|_| is_shown) {
                groups.entry(place).or_default().push((value, (id, case)));
            }
        }
        let mut points = BTreeMap::<usize, Vec<Point>>::new();
        for ([line, step], mut group) in groups {
            let Some((_, picked)) = reduce.pick(&mut group, self.metric.better) else { continue };
            let at = |case: &Case| {
                if numbers.is_some() { case.key.number(x_name) } else { Some(step as f64) }
            };
            let one = Selection { report: cases.report, cases: vec![picked] };
            let note = (group.len() > 1).then(|| picked.1.key.to_string());
            let point = Point::of_cases(&one, at, &self.metric.name).pop();
            points.entry(line).or_default().extend(point.map(|point| Point { note, ..point }));
        }

        let mut notes = Vec::new();
        let (axis, style) = match &numbers {
            Some(numbers) => (Axis::new(x_name, "", parameter_scale(numbers)), Style::Line),
            None => {
                (Axis::categories(x_name, x.labels().into_iter().take(MAX_NAMES)), Style::Points)
            }
        };
        notes.extend(
            (x.merged > 1).then(|| format!("{} neighbouring values share a point", x.merged)),
        );
        notes.extend(
            (numbers.is_none() && x.count() > MAX_NAMES)
                .then(|| first_of(MAX_NAMES, x.count(), "names")),
        );
        notes.extend(
            (series.count() > MAX_SERIES).then(|| first_of(MAX_SERIES, series.count(), "series")),
        );
        let mut chart = Chart::new(axis, self.metric_axis());
        for (line, points) in points {
            let name = |value: &Value| setting_text(series_name, value);
            let name = series.values[line].as_ref().map(name).unwrap_or_default();
            chart.add(Series::new(&name, ColourRole::Series(line), style, points));
        }
        (chart, notes)
    }

    fn metric_axis(&self) -> Axis {
        Axis::new(&self.metric.label, &self.metric.unit, Scale::Linear)
    }
}

fn extent(numbers: &[f64]) -> [f64; 2] {
    [f64::min, f64::max].map(|pick| numbers.iter().copied().reduce(pick).unwrap_or_default())
}

/// Logarithmic where the rising `values` crowd towards a positive start.
pub(crate) fn parameter_scale(values: &[f64]) -> Scale {
    let [low, high] = extent(values);
    match values.iter().all(|value| value.log2().fract() == 0.0) {
        _ if low <= 0.0 || values[values.len() / 2] > 0.4 * high && values.len() > 4 => {
            Scale::Linear
        }
        true => Scale::Log2,
        false if high >= 16.0 * low => Scale::Log10,
        false => Scale::Linear,
    }
}

/// Fits the metric's scale, and lays a chart with long names on its side.
fn finish(mut chart: Chart, transpose: bool) -> Chart {
    let points = chart.series.iter().flat_map(|series| &series.points);
    let [low, high] = extent(&points.map(|point| point.y).collect::<Vec<_>>());
    if low > 0.0 && high > 20.0 * low {
        chart.y.scale = Scale::Log10;
    }
    match chart.x.scale {
        Scale::Categories(_) if transpose => chart.transposed(),
        Scale::Categories(_) if chart.y.scale == Scale::Linear => {
            chart.series.iter_mut().for_each(|series| series.style = Style::Bars);
            chart
        }
        _ => chart,
    }
}
