//! Puts a baseline behind any workload's figures.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use rayon::prelude::*;

use super::heatmap::CellState;
use super::slice::VARIANT;
use super::{Axis, Body, Chart, Figure, Scale, Series};
use crate::analysis::guess;
use crate::report::{Better, Case, Selection};

/// The baseline's cases that match one of `cases` in every parameter but those `ignored`. Two
/// devices may always be set side by side.
pub(crate) fn of_same_problems<'a>(
    baseline: &Selection<'a>,
    cases: &Selection<'_>,
    ignored: &[&str],
) -> Selection<'a> {
    fn hash(value: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        hasher.finish()
    }
    let counts = |name: &str| !guess::is_device(name) && !ignored.contains(&name);
    let problem = |case: &Case| {
        let variant = hash(counts(VARIANT).then_some(&case.key.variant));
        let params = case.key.params.iter().filter(|(name, _)| counts(name));
        params.map(hash).fold(variant, u64::wrapping_add)
    };
    let problems: HashSet<_> = cases.cases.par_iter().map(|(_, case)| problem(case)).collect();
    let kept = baseline.cases.par_iter().filter(|(_, case)| problems.contains(&problem(case)));
    Selection { report: baseline.report, cases: kept.copied().collect() }
}

/// `figures` with the same-titled charts of `earlier` drawn faintly, and each heatmap preceded by
/// its ratio to the baseline.
pub(crate) fn with_baseline(
    figures: Vec<Figure>,
    earlier: &[Figure],
    cases: &Selection<'_>,
    baseline: &Selection<'_>,
) -> Vec<Figure> {
    let mut all = Vec::new();
    for mut figure in figures {
        let counterpart = earlier
            .iter()
            .find(|counterpart| counterpart.title == figure.title)
            .map(|counterpart| &counterpart.body);
        match (&mut figure.body, counterpart) {
            (Body::Chart(chart), Some(Body::Chart(counterpart))) => chart.overlay(counterpart),
            (Body::Heatmap(_), _) => all.extend(figure.ratio(cases, baseline)),
            _ => {}
        }
        all.push(figure);
    }
    all
}

impl Figure {
    /// A heatmap's ratio to the baseline, if the two have a case in common.
    pub(crate) fn ratio(&self, cases: &Selection<'_>, baseline: &Selection<'_>) -> Option<Self> {
        let Body::Heatmap(heatmap) = &self.body else { return None };
        let ratios = heatmap.against(cases, baseline);
        let shared = ratios.cells().any(|cell| matches!(cell.state, CellState::Value(_)));
        let caption = match heatmap.metric.better {
            Better::Neither => "Blue is above the baseline, and red below it.",
            _ => "Blue is better than the baseline, and red is worse.",
        };
        let (name, title) = (&self.name, &self.title);
        let (name, title) = (format!("{name}-ratio"), format!("{title}, against the baseline"));
        shared.then(|| Self::new(&name, &title, caption, Body::Heatmap(ratios)))
    }
}

impl Chart {
    /// Adds the baseline's series, faded, in the colours of their counterparts.
    pub(crate) fn overlay(&mut self, baseline: &Self) {
        let is_same = |a: &Axis, b: &Axis| (&a.label, &a.unit) == (&b.label, &b.unit);
        if !is_same(&self.x, &baseline.x)
            || !is_same(&self.y, &baseline.y)
            || self.setting != baseline.setting
        {
            return;
        }
        let own = self.series.len();
        for series in baseline.series.iter().filter(|series| !series.faded) {
            let same_name = self.series[..own].iter().find(|own| own.name == series.name);
            // A series that did not change, such as a reference slope, needs no counterpart.
            if same_name
                .is_some_and(|own| own.points.iter().all(|p| p.case.is_none()) && own == series)
            {
                continue;
            }
            let colour_role = same_name
                .filter(|own| !own.name.is_empty())
                .map_or(series.colour_role, |own| own.colour_role);
            let name = match series.name.as_str() {
                "" if baseline.series.len() > 1 => String::new(),
                "" => "baseline".to_owned(),
                name => format!("{name} (baseline)"),
            };
            let mut points = series.points.clone();
            points.retain_mut(|point| {
                // Its index is of another report.
                point.case = None;
                let x = convert(&mut self.x, &baseline.x, point.x);
                let place = x.zip(convert(&mut self.y, &baseline.y, point.y));
                place.map(|place| (point.x, point.y) = place).is_some()
            });
            self.add(Series { name, colour_role, style: series.style, points, faded: true });
        }
    }
}

/// Where a value of the axis `from` lies on `to`. Categories match by name, and new ones are added.
fn convert(to: &mut Axis, from: &Axis, value: f64) -> Option<f64> {
    match (&mut to.scale, &from.scale) {
        (Scale::Categories(names), _) => {
            let name = from.text(value);
            let place = names.iter().position(|known| *known == name).unwrap_or_else(|| {
                names.push(name);
                names.len() - 1
            });
            // A point may sit beside its category's centre.
            let is_named = matches!(from.scale, Scale::Categories(_));
            Some(place as f64 + if is_named { value - value.round() } else { 0.0 })
        }
        (_, Scale::Categories(_)) => from.text(value).parse().ok(),
        _ => Some(value),
    }
}
