//! A comparison as a table and figures.

use std::borrow::Cow;

use rayon::prelude::*;

use super::{CaseComparison, Comparison, Document};
use crate::analysis::Presenters;
use crate::analysis::figure::{self, Axis, Chart, Figure, Guide, Point, Scale, Series, Style};
use crate::analysis::table::{self, Cell, Column, Table};
use crate::base::units;
use crate::report::{Case, Metric};

/// More points than this would only blur into one another.
const MAX_PLOTTED: usize = 300;
/// A wider interval says nothing, and would flatten the rest of the plot.
const MAX_PLOTTED_WIDTH: f64 = 3.0;

impl Comparison {
    /// The rates that any case has. Items are counted where neither bytes nor FLOPs are.
    fn rates(&self) -> Vec<Metric> {
        let any_has = |name: &&str| {
            let has = |case: &Case| case.metric(name).is_some();
            self.reports.iter().any(|report| report.cases.par_iter().any(has))
        };
        let mut names: Vec<_> = ["bandwidth", "flop_rate"].into_iter().filter(any_has).collect();
        names.extend(names.is_empty().then_some("item_rate").filter(any_has));
        names.into_iter().map(|name| self.reports[1].metric(name)).collect()
    }

    /// Each row's id is its index in `rows`.
    pub(crate) fn table(&self) -> Table {
        let rates = self.rates();
        let mut columns = vec![
            Column::plain("verdict"),
            Column::new("name", "case", ""),
            Column::new("ratio", "ratio", "x"),
            Column::new("ratio_low", "from", "x"),
            Column::new("ratio_high", "to", "x"),
            Column::new("baseline_seconds", "baseline", "s"),
            Column::new("candidate_seconds", "candidate", "s"),
        ];
        for Metric { name, label, unit, .. } in &rates {
            let column =
                |side| Column::new(&format!("{side}_{name}"), &format!("{side} {label}"), unit);
            columns.extend(["baseline", "candidate"].map(column));
        }
        columns.extend([Column::new("detectable", "detectable", "%"), Column::plain("note")]);
        let line = |(id, row): (usize, &CaseComparison)| {
            let [before, after] = self.cases(row).map(|case| case.and_then(Case::seconds));
            let mut cells = vec![
                Cell::Badge(row.verdict.name(), row.verdict.colour_role()),
                Cell::Text(self.key(row).to_string()),
                row.change.map(|change| change.ratio).into(),
                row.change.map(|change| change.interval[0]).into(),
                row.change.map(|change| change.interval[1]).into(),
                before.into(),
                after.into(),
            ];
            for rate in &rates {
                cells.extend(
                    self.cases(row)
                        .map(|case| Cell::from(case.and_then(|case| case.metric(&rate.name)))),
                );
            }
            cells.extend([
                row.change.map(|change| change.detectable).into(),
                if row.notes.is_empty() { Cell::Empty } else { Cell::Text(row.notes.join("; ")) },
            ]);
            table::Row { id, cells }
        };
        Table { columns, rows: self.rows.par_iter().enumerate().map(line).collect() }
    }

    pub fn document(&self, title: String) -> Document {
        Document {
            title,
            outcome: self.outcome(),
            counts: self.counts(),
            overall: self.overall,
            remarks: self.remarks(),
            table: self.table(),
        }
    }

    /// Ratios with their intervals. A point's `case` is its index in `rows`.
    pub(crate) fn ratio_figure(&self) -> Option<Figure> {
        let timed =
            self.rows.iter().enumerate().filter_map(|(id, row)| Some((id, row, row.change?)));
        let mut timed: Vec<_> = timed.collect();
        timed.sort_by(|a, b| b.2.ratio.total_cmp(&a.2.ratio));
        let (total, step) = (timed.len(), timed.len().div_ceil(MAX_PLOTTED).max(1));
        let at_an_end = |rank: usize| rank.min(total - 1 - rank) < MAX_PLOTTED / 10;
        let mut chart = Chart::new(
            Axis::new("cases, slowest first", "", Scale::Linear),
            Axis::new("candidate time over baseline", "x", Scale::Log10),
        );
        for (verdict, _) in self.counts().present() {
            let shown = timed.iter().enumerate().filter(|(rank, (_, row, _))| {
                row.verdict == verdict && (rank % step == 0 || at_an_end(*rank))
            });
            let points = shown.map(|(rank, (id, row, change))| Point {
                range: Some(change.interval)
                    .filter(|interval| interval[1] < MAX_PLOTTED_WIDTH * change.ratio),
                case: Some(*id),
                note: Some(self.key(row).to_string()),
                ..Point::new(rank as f64 + 1.0, change.ratio)
            });
            chart.add(Series::new(
                verdict.name(),
                verdict.colour_role(),
                Style::Points,
                points.collect(),
            ));
        }
        let label = format!("threshold, ±{}", units::quantity(self.threshold, "%"));
        chart.guides.push(Guide::Horizontal { y: 1.0 + self.threshold, label });
        chart
            .guides
            .push(Guide::Horizontal { y: 1.0 / (1.0 + self.threshold), label: String::new() });
        let mut caption = "Above 1× is slower. The intervals allow for the number of cases; those wider than 3× are left out.".to_owned();
        if step > 1 {
            caption += &format!(" Both ends are shown, and one case in {step} between them.");
        }
        Figure::of_chart("ratios", "Ratios", &caption, chart)
    }

    /// The ratios, then the candidate's own figures with the baseline overlaid. `embed` includes
    /// pictures and spectra of the user's own data.
    pub(crate) fn figures(&self, presenters: Presenters<'_>, embed: bool) -> Vec<Figure> {
        let [baseline, candidate] = self.reports.each_ref().map(|report| match embed {
            true => Cow::Borrowed(&**report),
            false => report.shareable(),
        });
        self.ratio_figure()
            .into_iter()
            .chain(figure::of_report(presenters, &candidate, Some(&baseline)))
            .collect()
    }
}
