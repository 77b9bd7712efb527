//! Puts a baseline behind any workload's figures.

use super::heatmap::State;
use super::{Axis, Body, Chart, Figure, Scale, Series};
use crate::report::{Better, Selection};

/// `figures` with the same-named charts of `earlier` drawn faintly, and each heatmap preceded by
/// its ratio to the baseline.
pub fn with_baseline(
    figures: Vec<Figure>,
    earlier: &[Figure],
    cases: &Selection<'_>,
    baseline: &Selection<'_>,
) -> Vec<Figure> {
    let mut all = Vec::new();
    for mut figure in figures {
        let twin = earlier.iter().find(|twin| twin.name == figure.name).map(|twin| &twin.body);
        match (&mut figure.body, twin) {
            (Body::Chart(chart), Some(Body::Chart(twin))) => chart.overlay(twin),
            (Body::Heatmap(_), _) => all.extend(figure.ratio(cases, baseline)),
            _ => {}
        }
        all.push(figure);
    }
    all
}

impl Figure {
    /// A heatmap's ratio to the baseline, if the two have a case in common.
    pub fn ratio(&self, cases: &Selection<'_>, baseline: &Selection<'_>) -> Option<Self> {
        let Body::Heatmap(heatmap) = &self.body else { return None };
        let ratios = heatmap.against(cases, baseline);
        let shared = ratios.cells().any(|cell| matches!(cell.state, State::Value(_)));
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
    /// Adds the baseline's series, faded, in the colours of their namesakes.
    pub fn overlay(&mut self, baseline: &Self) {
        if (&self.x.unit, &self.y.unit) != (&baseline.x.unit, &baseline.y.unit) {
            return;
        }
        let own = self.series.len();
        for series in baseline.series.iter().filter(|series| !series.faded) {
            let namesake = self.series[..own].iter().find(|own| own.name == series.name);
            // A series that did not change, such as a reference slope, needs no twin.
            if namesake
                .is_some_and(|own| own.points.iter().all(|p| p.case.is_none()) && own == series)
            {
                continue;
            }
            let ink = namesake.filter(|own| !own.name.is_empty()).map_or(series.ink, |own| own.ink);
            let name = match series.name.as_str() {
                "" if baseline.series.len() > 1 => String::new(),
                "" => "baseline".to_owned(),
                name => format!("{name} (baseline)"),
            };
            let mut points = series.points.clone();
            points.retain_mut(|point| {
                // Its index is of another report.
                point.case = None;
                let x = carry_over(&mut self.x, &baseline.x, point.x);
                let place = x.zip(carry_over(&mut self.y, &baseline.y, point.y));
                place.map(|place| (point.x, point.y) = place).is_some()
            });
            self.add(Series { name, ink, style: series.style, points, faded: true });
        }
    }
}

/// Where a value of the axis `from` lies on `to`. Categories match by name, and new ones are added.
fn carry_over(to: &mut Axis, from: &Axis, value: f64) -> Option<f64> {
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
