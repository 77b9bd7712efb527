//! Figures as plain data, built once for each change of a report.

mod axis;
mod chart;
pub mod explorer;
pub mod export;
pub mod heatmap;
pub mod marks;
mod overlay;
pub mod palette;
pub mod ranking;
pub mod slice;
pub mod svg;

pub use axis::{Axis, Scale};
pub use chart::{Chart, Guide, Point, Series, Style};
use indexmap::IndexMap;
pub use palette::Ink;

use crate::report::{Report, Selection, Thumbnail};
use crate::workloads;

#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    /// What `plot --figure` calls it; unique within a workload.
    pub name: String,
    pub title: String,
    /// One line on how to read it.
    pub caption: String,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "there are only ever a few figures")]
pub enum Body {
    Chart(Chart),
    Heatmap(heatmap::Heatmap),
    Image(Thumbnail),
}

impl Figure {
    pub fn new(name: &str, title: &str, caption: &str, body: Body) -> Self {
        Self { name: name.to_owned(), title: title.to_owned(), caption: caption.to_owned(), body }
    }

    /// The chart as a figure, unless it is empty.
    pub fn of_chart(name: &str, title: &str, caption: &str, chart: Chart) -> Option<Self> {
        (!chart.series.is_empty()).then(|| Self::new(name, title, caption, Body::Chart(chart)))
    }

    /// The heatmap as a figure, unless it is empty.
    pub fn of_heatmap(
        name: &str,
        title: &str,
        caption: &str,
        heatmap: heatmap::Heatmap,
    ) -> Option<Self> {
        let is_empty = heatmap.panels.is_empty();
        (!is_empty).then(|| Self::new(name, title, caption, Body::Heatmap(heatmap)))
    }
}

/// The figures of one workload's cases: its own or else the explorer's, then the stored pictures.
pub fn of_cases(
    workload: &str,
    cases: &Selection<'_>,
    baseline: Option<&Selection<'_>>,
) -> Vec<Figure> {
    let baseline = baseline.filter(|baseline| !baseline.cases.is_empty());
    let found = workloads::find(workload);
    let mut figures = found.map(|found| found.figures(cases)).unwrap_or_default();
    if figures.is_empty() {
        figures = explorer::figures(cases, baseline);
    } else if let Some((found, baseline)) = found.zip(baseline) {
        figures = overlay::with_baseline(figures, &found.figures(baseline), cases, baseline);
    }
    let thumbnails =
        cases.iter().flat_map(|case| case.thumbnails.iter().map(move |picture| (case, picture)));
    let latest: IndexMap<_, _> =
        thumbnails.map(|(case, picture)| (&picture.title, (case, picture))).collect();
    figures.extend(latest.into_iter().map(|(title, (case, picture))| {
        let name = title.to_lowercase().replace(' ', "-");
        Figure::new(&name, title, &case.key.to_string(), Body::Image(picture.clone()))
    }));
    figures
}

/// Every figure of a report. With several workloads, a name starts with its workload's.
pub fn of_report(report: &Report, baseline: Option<&Report>) -> Vec<Figure> {
    let workloads = report.workloads();
    let mut all = Vec::new();
    for workload in &workloads {
        for mut figure in of_cases(
            workload,
            &report.select(workload),
            baseline.map(|b| b.select(workload)).as_ref(),
        ) {
            if workloads.len() > 1 {
                figure.name = format!("{workload}-{}", figure.name);
            }
            all.push(figure);
        }
    }
    all
}

/// One sentence on what a workload's cases show.
pub fn findings(workload: &str, cases: &Selection<'_>) -> String {
    let mut clauses =
        workloads::find(workload).map(|found| found.findings(cases)).unwrap_or_default();
    clauses.push(cases.tally());
    clauses.join("; ")
}
