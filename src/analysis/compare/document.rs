//! A comparison as text, JSON, Markdown and HTML.

use std::borrow::Cow;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::{Outcome, Overall, Verdict, VerdictCounts};
use crate::analysis::figure::palette::LIGHT;
use crate::analysis::figure::{Figure, svg};
use crate::analysis::table::{self, Cell, Table, markdown_text, one_line};
use crate::base::files::redact_paths;

/// A comparison of results or of images, ready to be written out.
pub struct Document {
    /// What was compared with what.
    pub title: String,
    pub outcome: Outcome,
    pub counts: VerdictCounts,
    pub overall: Option<Overall>,
    pub remarks: Vec<String>,
    /// Worst first, with `name` and `verdict` columns.
    pub table: Table,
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
    pub(crate) fn to_markdown(&self) -> String {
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
    pub(crate) fn to_html(&self, figures: &[Figure]) -> Result<String> {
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
