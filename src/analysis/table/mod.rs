//! Tables as plain data, and their text forms.

mod cases;
mod escape;

use std::cmp::Ordering;
use std::path::Path;

use anyhow::{Result, bail};
pub(crate) use cases::cases_json;
pub use cases::of_cases;
pub(crate) use escape::{csv_text, escape_controls, markdown_text, one_line};
use rayon::prelude::*;

use crate::analysis::figure::ColourRole;
use crate::base::{files, units};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub(crate) columns: Vec<Column>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    /// The heading in CSV, where numbers are in base units.
    pub name: String,
    /// The heading for people.
    pub label: String,
    /// As [`units::quantity`] reads it.
    pub unit: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// What a click on the row selects, such as a case's index.
    pub id: usize,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Empty,
    /// A measurement, rounded for people.
    Number(f64),
    /// A number that identifies something, and is never rounded.
    Exact(f64),
    Text(String),
    /// A word with a meaning, such as a status.
    Badge(&'static str, ColourRole),
}

impl From<Option<f64>> for Cell {
    fn from(number: Option<f64>) -> Self {
        number.map_or(Self::Empty, Self::Number)
    }
}

impl Column {
    pub(crate) fn new(name: &str, label: &str, unit: &str) -> Self {
        Self { name: name.to_owned(), label: label.to_owned(), unit: unit.to_owned() }
    }

    pub(crate) fn plain(name: &str) -> Self {
        Self::new(name, name, "")
    }
}

impl Cell {
    pub(crate) fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) | Self::Exact(number) => Some(*number),
            _ => None,
        }
    }

    pub(crate) fn words(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Badge(word, _) => word,
            _ => "",
        }
    }

    /// The cell for people, on one line.
    pub(crate) fn display(&self, column: &Column) -> String {
        match self {
            Self::Number(number) => units::quantity(*number, &column.unit),
            Self::Exact(number) => number.to_string(),
            _ => one_line(self.words()),
        }
    }

    /// Numbers, then text, then empty cells.
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        match (self.number(), other.number()) {
            (Some(a), Some(b)) => a.total_cmp(&b),
            (a, b) => (a.is_none(), *self == Self::Empty, self.words()).cmp(&(
                b.is_none(),
                *other == Self::Empty,
                other.words(),
            )),
        }
    }
}

impl Table {
    /// Drops the columns in which no row has anything.
    pub(crate) fn without_empty_columns(self) -> Self {
        let used = |column: usize| {
            self.rows.is_empty() || self.rows.iter().any(|row| row.cells[column] != Cell::Empty)
        };
        let keep: Vec<_> = (0..self.columns.len()).map(used).collect();
        self.keeping(&keep)
    }

    pub(crate) fn without_column(self, name: &str) -> Self {
        let keep: Vec<_> = self.columns.iter().map(|column| column.name != name).collect();
        self.keeping(&keep)
    }

    fn keeping(mut self, keep: &[bool]) -> Self {
        fn retain<T>(items: &mut Vec<T>, keep: &[bool]) {
            let mut keep = keep.iter();
            items.retain(|_| keep.next() == Some(&true));
        }
        retain(&mut self.columns, keep);
        self.rows.par_iter_mut().for_each(|row| retain(&mut row.cells, keep));
        self
    }

    pub(crate) fn is_numeric(&self, column: usize) -> bool {
        let mut cells = self.rows.iter().map(|row| &row.cells[column]);
        cells.find(|cell| **cell != Cell::Empty).is_some_and(|cell| cell.number().is_some())
    }

    /// The headings and then each row, for people.
    pub(crate) fn lines(&self) -> impl Iterator<Item = Vec<String>> {
        let headings = self.columns.iter().map(|column| one_line(&column.label)).collect();
        let row = |row: &Row| {
            std::iter::zip(&row.cells, &self.columns).map(|(c, column)| c.display(column)).collect()
        };
        std::iter::once(headings).chain(self.rows.iter().map(row))
    }

    /// Aligned columns for a terminal.
    pub fn to_text(&self) -> String {
        let lines: Vec<_> = self.lines().collect();
        let width = |column: usize| {
            lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
        };
        // Formatting takes no wider padding, and a reader wants none.
        let layout: Vec<_> =
            (0..self.columns.len()).map(|c| (width(c).min(200), self.is_numeric(c))).collect();
        let pad = |(text, &(width, numeric)): (&String, &(usize, bool))| match numeric {
            true => format!("{text:>width$}"),
            false => format!("{text:<width$}"),
        };
        let join =
            |line: &Vec<String>| line.iter().zip(&layout).map(pad).collect::<Vec<_>>().join("  ");
        lines.iter().map(|line| join(line).trim_end().to_owned() + "\n").collect()
    }

    pub(crate) fn to_markdown(&self) -> String {
        let join = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let mut lines: Vec<_> = self
            .lines()
            .map(|line| join(line.iter().map(|text| markdown_text(text)).collect()))
            .collect();
        let rule = |column| if self.is_numeric(column) { "---:" } else { "---" }.to_owned();
        lines.insert(1, join((0..self.columns.len()).map(rule).collect()));
        lines.concat()
    }

    /// Numbers in base units, with round-trip precision.
    pub(crate) fn to_csv(&self) -> Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(self.columns.iter().map(|column| csv_text(&column.name)))?;
        for row in &self.rows {
            let text = |cell: &Cell| {
                cell.number().map_or_else(|| csv_text(cell.words()), |n| n.to_string())
            };
            writer.write_record(row.cells.iter().map(text))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }

    /// Writes the format that the path's extension names.
    pub(crate) fn save(&self, path: &Path) -> Result<()> {
        match files::extension(path).as_str() {
            "csv" => files::replace(path, self.to_csv()?.as_bytes()),
            "md" => files::replace(path, self.to_markdown().as_bytes()),
            _ => bail!("{} must end in .csv or .md", path.display()),
        }
    }
}
