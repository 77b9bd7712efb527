//! Figures as plain data, built once for each change of a report.

mod axis;
mod chart;
pub mod explorer;
pub(crate) mod export;
pub mod heatmap;
pub(crate) mod marks;
mod overlay;
pub(crate) mod palette;
pub(crate) mod pictures;
pub(crate) mod ranking;
pub(crate) mod samples;
pub(crate) mod slice;
pub(crate) mod svg;
pub(crate) mod text;

pub(crate) use axis::Axis;
pub use axis::Scale;
pub use chart::Chart;
pub(crate) use chart::{Guide, Point, Series, Style};
pub(crate) use palette::ColourRole;

use self::slice::StatusCounts;
use crate::analysis::{Presenters, presenter};
use crate::report::{CaseKey, Report, Selection, Status, Thumbnail};

#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    /// What `plot --figure` calls it; unique within a workload.
    pub name: String,
    pub title: String,
    /// One line on how to read it.
    pub caption: String,
    pub body: Body,
    /// The case that a picture shows.
    pub picture_of: Option<(CaseKey, Status)>,
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "there are only ever a few figures")]
pub enum Body {
    Chart(Chart),
    Heatmap(heatmap::Heatmap),
    Image(Thumbnail),
}

impl Figure {
    pub(crate) fn new(name: &str, title: &str, caption: &str, body: Body) -> Self {
        let [name, title, caption] = [name, title, caption].map(str::to_owned);
        Self { name, title, caption, body, picture_of: None }
    }

    /// The chart as a figure, unless it is empty.
    pub(crate) fn of_chart(name: &str, title: &str, caption: &str, chart: Chart) -> Option<Self> {
        (!chart.series.is_empty()).then(|| Self::new(name, title, caption, Body::Chart(chart)))
    }

    /// The heatmap as a figure, unless it is empty.
    pub(crate) fn of_heatmap(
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
pub(crate) fn of_cases(
    presenters: Presenters<'_>,
    workload: &str,
    cases: &Selection<'_>,
    baseline: Option<&Selection<'_>>,
) -> Vec<Figure> {
    let baseline = baseline.filter(|baseline| !baseline.cases.is_empty());
    let found = presenter::find(presenters, workload);
    let mut figures = found.map(|found| found.figures(cases)).unwrap_or_default();
    if figures.is_empty() {
        figures = explorer::figures(found.map(|found| found.declaration()), cases, baseline);
    } else if let Some((found, baseline)) = found.zip(baseline) {
        let earlier = found.figures(&overlay::of_same_problems(baseline, cases, &[slice::VARIANT]));
        figures = overlay::with_baseline(figures, &earlier, cases, baseline);
    }
    add_caveats(&mut figures, cases);
    figures.extend(pictures::featured(cases));
    figures
}

/// Says what a figure cannot show, since it may be exported with nothing around it.
fn add_caveats(figures: &mut [Figure], cases: &Selection<'_>) {
    let (counts, software) =
        (StatusCounts::of(cases.iter().map(|case| Some(case.status))), ran_in_software(cases));
    for figure in figures {
        // A heatmap marks its failures, and the explorer's charts count theirs.
        let is_silent =
            matches!(figure.body, Body::Chart(_)) && !figure.caption.contains(&counts.text());
        if counts.failures() > 0 && is_silent {
            figure.caption += &format!(" Only ok cases are drawn; the run has {}.", counts.text());
        }
        if software {
            figure.caption += " Measured on a software adapter.";
        }
    }
}

fn ran_in_software(cases: &Selection<'_>) -> bool {
    cases.report.header.environment.software && cases.iter().any(|case| case.ran_kernels)
}

pub(crate) fn is_imported(cases: &Selection<'_>) -> bool {
    cases.report.header.imported_from.is_some()
}

/// Every figure of a report. With several workloads, a name starts with its workload's.
pub fn of_report(
    presenters: Presenters<'_>,
    report: &Report,
    baseline: Option<&Report>,
) -> Vec<Figure> {
    let workloads = report.workloads();
    let mut all = Vec::new();
    for workload in &workloads {
        for mut figure in of_cases(
            presenters,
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
pub fn findings(presenters: Presenters<'_>, workload: &str, cases: &Selection<'_>) -> String {
    let mut clauses = presenter::find(presenters, workload)
        .map(|found| found.findings(cases))
        .unwrap_or_default();
    if ran_in_software(cases) {
        clauses.push("measured on a software adapter, not a GPU".to_owned());
    }
    clauses.push(cases.outcomes_text());
    clauses.join("; ")
}
