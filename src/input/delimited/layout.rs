//! Where a table's numbers begin, and which columns hold them.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::cells::{is_words, number};
use super::preamble::{first_data_row, header_rows, warn_of_titles};
use super::{CsvRow, Separator};
use crate::input::{excerpt, line_at};

/// Headings that make the first or last column a label, even though it holds numbers.
const LABEL_HEADINGS: [&str; 10] =
    ["id", "idx", "index", "row", "unnamed: 0", "name", "date", "label", "class", "target"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnRole {
    Number,
    Label,
    Empty,
}

pub(crate) struct TableLayout {
    pub separator: Separator,
    /// The offset of the first row of numbers.
    pub start: usize,
    /// Up to the last column that is not empty.
    pub roles: Vec<ColumnRole>,
    pub headings: Headings,
}

/// Each column's name with its unit, which is empty where the table has no header.
#[derive(Clone, Default)]
pub(crate) struct Headings {
    pub numbers: Vec<String>,
    pub labels: Vec<String>,
    /// The labels of the first row, which tell what a column with no heading holds.
    pub first_labels: Vec<String>,
}

impl TableLayout {
    pub(crate) fn of(text: &str) -> Result<Self> {
        let separator = Separator::of(text);
        let sample = separator.sample(text);
        let width = usual_width(&sample).with_context(|| no_numbers(text, &sample))?;
        let is_full = |row: &&CsvRow| row.cells().len() == width && has_number(row);
        let full: Vec<_> = sample.iter().filter(is_full).collect();
        let mut roles: Vec<_> = (0..width).map(|column| role(&full, column)).collect();

        let mut first =
            first_data_row(&sample, &roles).with_context(|| no_numbers(text, &sample))?;
        warn_of_titles(text, &sample[..first], &roles);
        let mut header = header_rows(text, &sample[..first], &roles);
        if header.is_empty() && numbers_the_columns(text, &sample[first..], &roles)? {
            header = &sample[first..=first];
            first += 1;
        }
        if let Some(names) = header.first() {
            apply_header(names, &sample[first..], &mut roles)?;
        }
        let headings = Headings {
            numbers: headings_of(header, &roles, ColumnRole::Number),
            labels: headings_of(header, &roles, ColumnRole::Label),
            first_labels: headings_of(&sample[first..=first], &roles, ColumnRole::Label),
        };

        while roles.pop_if(|role| *role == ColumnRole::Empty).is_some() {}
        let is_number = |role: &ColumnRole| *role == ColumnRole::Number;
        let ends = roles.iter().position(is_number).zip(roles.iter().rposition(is_number));
        let (left, right) = ends.with_context(|| no_numbers(text, &sample))?;
        let row = &sample[first];
        if let Some(column) = (left..right).find(|&column| roles[column] == ColumnRole::Label) {
            bail!(
                "line {}, column {}: {} is not a number; labels may stand only before or after \
                 the numbers",
                line_at(text, row.at),
                column + 1,
                excerpt(row.cell(column))
            );
        }
        Ok(Self { separator, start: row.at, roles, headings })
    }

    /// Whether the row is a remark. One whose label only begins like a remark is not.
    pub(crate) fn skips(&self, row: &CsvRow) -> bool {
        is_comment(row)
            && !(self.roles[0] == ColumnRole::Label && row.cells().len() == self.roles.len())
    }
}

fn no_numbers(text: &str, sample: &[CsvRow]) -> String {
    let Some(row) = sample.last() else { return "it has no rows".to_owned() };
    let (line, cell) = (line_at(text, row.at), excerpt(row.cell(0)));
    format!("it has no rows of numbers; line {line} begins with {cell}")
}

pub(crate) fn is_comment(row: &CsvRow) -> bool {
    row.cell(0) == "#" || row.cell(0).starts_with("# ")
}

fn has_number(row: &CsvRow) -> bool {
    !is_comment(row) && row.cells().any(|cell| number(cell).is_some())
}

/// The commonest length of the rows that hold numbers; of equally common ones, the earliest that
/// is not under a title such as `RowReader,14`.
fn usual_width(sample: &[CsvRow]) -> Option<usize> {
    let mut counts = IndexMap::<_, (usize, bool)>::new();
    for row in sample.iter().filter(|row| has_number(row)) {
        let (count, all_numbers) = counts.entry(row.cells().len()).or_default();
        *count += 1;
        *all_numbers |= !is_words(row.cell(0));
    }
    counts.into_iter().rev().max_by_key(|&(_, weight)| weight).map(|(width, _)| width)
}

fn role(rows: &[&CsvRow], column: usize) -> ColumnRole {
    let filled = || rows.iter().map(|row| row.cell(column)).filter(|cell| !cell.is_empty());
    match (filled().count(), filled().filter(|cell| is_words(cell)).count()) {
        (0, _) => ColumnRole::Empty,
        (all, words) if 2 * words > all => ColumnRole::Label,
        _ => ColumnRole::Number,
    }
}

fn headings_of(header: &[CsvRow], roles: &[ColumnRole], role: ColumnRole) -> Vec<String> {
    let heading = |column: usize| {
        // R leaves out the heading of its row names.
        let cell = |row: &'_ CsvRow| {
            let shift =
                usize::from(row.cells().len() + 1 == roles.len() && roles[0] == ColumnRole::Label);
            column.checked_sub(shift).map_or("", |column| row.cell(column)).to_owned()
        };
        header.iter().map(cell).collect::<Vec<_>>().join(" ")
    };
    (0..roles.len()).filter(|&column| roles[column] == role).map(heading).collect()
}

/// Whether the first row is the header `0,1,2,…` that pandas gives unnamed columns.
fn numbers_the_columns(text: &str, rows: &[CsvRow], roles: &[ColumnRole]) -> Result<bool> {
    /// A shorter row may well count up by chance.
    const MIN_INDEX_HEADER_WIDTH: usize = 8;
    let [first, rest @ ..] = rows else { return Ok(false) };
    let indexed = first.cell(0).is_empty();
    let columns =
        || (usize::from(indexed)..roles.len()).filter(|&c| roles[c] == ColumnRole::Number);
    let counts_up = columns().enumerate().all(|(count, c)| first.cell(c) == count.to_string());
    let width = columns().count();
    if !counts_up || rest.is_empty() || width < 2 {
        return Ok(false);
    }
    let has_decimals = |row: &CsvRow| columns().all(|c| row.cell(c).contains(['.', ',', 'e']));
    if indexed || width > 2 && rest.iter().all(has_decimals) {
        return Ok(true);
    }
    let counts_on = columns().next().is_some_and(|c| rest[0].cell(c) == width.to_string());
    ensure!(
        width < MIN_INDEX_HEADER_WIDTH || counts_on,
        "line {} counts 0, 1, 2, …, so it may be a header or a row; remove it if it is a header, \
         or else put a line of column names above it",
        line_at(text, first.at)
    );
    Ok(false)
}

fn apply_header(header: &CsvRow, rows: &[CsvRow], roles: &mut [ColumnRole]) -> Result<()> {
    // R leaves out the heading of its row numbers.
    if header.cells().len() + 1 == roles.len() {
        let numbered = rows.iter().zip(1..).all(|(row, n): (_, u32)| row.cell(0) == n.to_string());
        if numbered && header.cells().len() > 1 {
            roles[0] = ColumnRole::Label;
        }
        return Ok(());
    }
    let last = roles.iter().rposition(|role| *role != ColumnRole::Empty).unwrap_or(0);
    for (column, role) in roles.iter_mut().enumerate() {
        let heading = header.cell(column);
        let is_label = (column == 0 || column == last)
            && LABEL_HEADINGS.iter().any(|known| heading.eq_ignore_ascii_case(known));
        match role {
            ColumnRole::Empty if !heading.is_empty() && !is_label => {
                bail!("column {}, {}, has no values", column + 1, excerpt(heading))
            }
            ColumnRole::Number if is_label || column == 0 && heading.is_empty() => {
                *role = ColumnRole::Label
            }
            _ => {}
        }
    }
    Ok(())
}
