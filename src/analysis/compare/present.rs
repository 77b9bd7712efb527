//! A comparison as a table and figures, and as text, JSON, Markdown and HTML.

use std::borrow::Cow;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::{Comparison, Counts, Outcome, Overall, Row, Verdict};
use crate::analysis::Presenters;
use crate::analysis::figure::palette::LIGHT;
use crate::analysis::figure::{self, Axis, Chart, Figure, Guide, Point, Scale, Series, Style, svg};
use crate::analysis::table::{self, Cell, Column, Table, markdown_text, one_line};
use crate::base::files::redact_paths;
use crate::base::units;
use crate::report::{Case, Metric};

/// More points than this would only blur into one another.
const MOST_PLOTTED: usize = 300;
/// A wider interval says nothing, and would flatten the rest of the plot.
const WIDEST_PLOTTED: f64 = 3.0;

/// A comparison of results or of images, ready to be written out.
pub struct Document {
    /// What was compared with what.
    pub title: String,
    pub outcome: Outcome,
    pub counts: Counts,
    pub overall: Option<Overall>,
    pub remarks: Vec<String>,
    /// Worst first, with `name` and `verdict` columns.
    pub table: Table,
}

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
    pub fn table(&self) -> Table {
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
        let line = |(id, row): (usize, &Row)| {
            let [before, after] = self.cases(row).map(|case| case.and_then(Case::seconds));
            let mut cells = vec![
                Cell::Badge(row.verdict.name(), row.verdict.ink()),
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
    pub fn ratio_figure(&self) -> Option<Figure> {
        let timed =
            self.rows.iter().enumerate().filter_map(|(id, row)| Some((id, row, row.change?)));
        let mut timed: Vec<_> = timed.collect();
        timed.sort_by(|a, b| b.2.ratio.total_cmp(&a.2.ratio));
        let (total, step) = (timed.len(), timed.len().div_ceil(MOST_PLOTTED).max(1));
        let at_an_end = |rank: usize| rank.min(total - 1 - rank) < MOST_PLOTTED / 10;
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
                    .filter(|interval| interval[1] < WIDEST_PLOTTED * change.ratio),
                case: Some(*id),
                note: Some(self.key(row).to_string()),
                ..Point::new(rank as f64 + 1.0, change.ratio)
            });
            chart.add(Series::new(verdict.name(), verdict.ink(), Style::Points, points.collect()));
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
    pub fn figures(&self, presenters: Presenters<'_>, embed: bool) -> Vec<Figure> {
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

impl Document {
    pub fn to_text(&self) -> String {
        let remarks: String = self.remarks.iter().map(|remark| one_line(remark) + "\n").collect();
        format!(
            "{}\n{remarks}{}\n{}\n",
            self.table.clone().without_empty_columns().to_text(),
            self.outcome,
            self.counts.summary()
        )
    }

    pub fn to_json(&self) -> Result<String> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Json<'a> {
            Number(f64),
            Text(&'a str),
        }
        let line = |row: &table::Row| {
            let value = |cell| match cell {
                &Cell::Empty => None,
                cell => Some(cell.number().map_or(Json::Text(cell.words()), Json::Number)),
            };
            let names = self.table.columns.iter().map(|column| &column.name);
            serde_json::to_string(
                &names.zip(row.cells.iter().map(value)).collect::<indexmap::IndexMap<_, _>>(),
            )
        };
        let rows: Vec<_> = self.table.rows.par_iter().map(line).collect::<Result<_, _>>()?;
        let reasons = if let Outcome::Fail(reasons) = &self.outcome { &reasons[..] } else { &[] };
        Ok(format!(
            "{{\"outcome\":\"{}\",\n\"reasons\":{},\n\"overall\":{},\n\"counts\":{},\n\"summary\":{},\n\"remarks\":{},\n\"rows\":[\n{}\n]}}\n",
            self.outcome.name(),
            serde_json::to_string(reasons)?,
            serde_json::to_string(&self.overall)?,
            serde_json::to_string(&self.counts.0)?,
            serde_json::to_string(&self.counts.summary())?,
            serde_json::to_string(&self.remarks)?,
            rows.join(",\n")
        ))
    }

    /// The rows that need a look, and those that are the same, fit to be shared.
    fn split(&self) -> [Table; 2] {
        let notable = self.table.rows.len() - self.counts.0[&Verdict::Same];
        let (notable, same) = self.table.rows.split_at(notable);
        [notable, same].map(|rows| {
            let mut table = Table { columns: self.table.columns.clone(), rows: rows.to_vec() };
            for cell in table.rows.iter_mut().flat_map(|row| &mut row.cells) {
                if let Cell::Text(text) = cell {
                    *text = redact_paths(text).into_owned();
                }
            }
            table.without_empty_columns()
        })
    }

    fn shareable_remarks(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.remarks.iter().map(|remark| redact_paths(remark))
    }

    /// For a pull request: the unchanged rows are folded away.
    pub fn to_markdown(&self) -> String {
        let remarks: String = self
            .shareable_remarks()
            .map(|remark| format!("- {}\n", markdown_text(&remark)))
            .collect();
        let (counts, title) = (self.counts.summary(), markdown_text(&self.title));
        let mut text = format!("**{counts}**\n\n{}\n\n{title}\n\n{remarks}", self.outcome);
        let [notable, same] = self.split();
        if !notable.rows.is_empty() {
            text += &format!("\n{}", notable.to_markdown());
        }
        if !same.rows.is_empty() {
            text += &format!(
                "\n<details><summary>{} same</summary>\n\n{}\n</details>\n",
                same.rows.len(),
                same.to_markdown()
            );
        }
        text
    }

    /// One page that needs no other file and runs no script.
    pub fn to_html(&self, figures: &[Figure]) -> Result<String> {
        let mut templates = minijinja::Environment::new();
        // The name's ending turns escaping on.
        templates
            .add_template("comparison.html", include_str!("../../../assets/comparison.html"))?;
        let tables = self.split().map(|table| {
            let numeric: Vec<_> = (0..table.columns.len()).map(|column| table.is_numeric(column)).collect();
            let mut lines = table.lines();
            minijinja::context! { numeric, headings => lines.next(), rows => lines.collect::<Vec<_>>() }
        });
        let [notable, same] = tables;
        Ok(templates.get_template("comparison.html")?.render(minijinja::context! {
            title => self.title.as_str(),
            summary => self.counts.summary(),
            outcome => self.outcome.name(),
            verdict => self.outcome.to_string(),
            remarks => self.shareable_remarks().map(String::from).collect::<Vec<_>>(),
            figures => figures.iter().map(|figure| svg::render(figure, &LIGHT)).collect::<Vec<_>>(),
            notable,
            same,
        })?)
    }
}
