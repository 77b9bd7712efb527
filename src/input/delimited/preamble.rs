//! What stands above a table's numbers: titles, headings and units, and never a row of data.

use super::CsvRow;
use super::cells::{is_missing, is_words, number};
use super::layout::{ColumnRole, is_comment};
use crate::input::line_at;

/// The index of the first row of data, even if that row is damaged or has no number.
pub(crate) fn first_data_row(rows: &[CsvRow], roles: &[ColumnRole]) -> Option<usize> {
    let numbers = rows.iter().position(|row| holds_number(row, roles))?;
    let header = rows[..numbers].iter().position(|row| names_every_column(row, roles));
    let last_heading = rows[..numbers].iter().rposition(|row| names_every_column(row, roles));
    let is_data = |&index: &usize| {
        let row = &rows[index];
        let under = |heading: Option<usize>| heading.is_some_and(|heading| index > heading);
        let has_words = values(row, roles).any(is_heading);
        let begins_with_digit = |cell: &str| cell.starts_with(char::is_numeric);
        if is_comment(row) {
            false
        } else if row.cells().len() != roles.len() {
            under(last_heading) && row.cells().any(begins_with_digit)
        } else if !has_words {
            // Above a header, it is a title that a spreadsheet padded with separators.
            last_heading.is_none_or(|heading| index > heading) || values(row, roles).any(is_value)
        } else {
            // Under a header, only units may be words, and they have no date or id beside them.
            let is_second = under(header) && index + 1 == numbers || under(last_heading);
            let mut labels = row.cells().zip(roles).filter(|(_, role)| **role == ColumnRole::Label);
            let is_bound = |cell: &str| is_value(cell) && !begins_with_digit(cell);
            values(row, roles).any(is_bound)
                || is_second && values(row, roles).any(is_value)
                || under(header) && labels.any(|(label, _)| begins_with_digit(label))
        }
    };
    Some((0..numbers).find(is_data).unwrap_or(numbers))
}

/// The last of the rows above the numbers, if it is a header; with the line above, if it has units.
pub(crate) fn header_rows<'r>(
    text: &str,
    above: &'r [CsvRow],
    roles: &[ColumnRole],
) -> &'r [CsvRow] {
    let is_header = |row: &CsvRow| row.cells().len().abs_diff(roles.len()) <= 1 && !is_comment(row);
    let count = match above {
        [.., last] if !is_header(last) => 0,
        [.., names, units]
            if names.cells().len() == units.cells().len()
                && names_every_column(names, roles)
                && line_at(text, names.at) + 1 == line_at(text, units.at) =>
        {
            2
        }
        _ => above.len().min(1),
    };
    &above[above.len() - count..]
}

/// A row of words may be data after all, so only a lone header is passed over without a word.
pub(crate) fn warn_of_titles(text: &str, above: &[CsvRow], roles: &[ColumnRole]) {
    let passed: Vec<_> = above.iter().filter(|row| !is_comment(row)).collect();
    let line = |row: &CsvRow| line_at(text, row.at);
    let place = match passed[..] {
        [] => return,
        [only] if names_every_column(only, roles) => return,
        [only] => format!("line {} is", line(only)),
        [top, .., bottom] => format!("lines {} to {} are", line(top), line(bottom)),
    };
    log::warn!("{place} taken for titles, headings or units, and not part of the matrix");
}

/// Whether the row has a heading for each column of numbers, but perhaps an index in the first.
fn names_every_column(row: &CsvRow, roles: &[ColumnRole]) -> bool {
    let columns = roles.iter().filter(|role| **role == ColumnRole::Number).count();
    let unnamed = usize::from(row.cell(0).is_empty() || row.cells().len() + 1 == roles.len());
    let named = values(row, roles).filter(|cell| !cell.is_empty()).count();
    let fits = row.cells().len().abs_diff(roles.len()) <= 1;
    let has_number = row.cells().any(|cell| number(cell).is_some());
    fits && !has_number
        && !is_comment(row)
        && named + unnamed >= columns
        && values(row, roles).any(is_heading)
}

/// The cells in the columns of numbers.
fn values<'r>(row: &'r CsvRow, roles: &'r [ColumnRole]) -> impl Iterator<Item = &'r str> {
    row.cells().zip(roles).filter(|(_, role)| **role == ColumnRole::Number).map(|(cell, _)| cell)
}

fn is_heading(cell: &str) -> bool {
    let is_reciprocal =
        cell.strip_prefix("1/").is_some_and(|unit| unit.starts_with(char::is_alphabetic));
    is_words(cell) || is_reciprocal
}

/// Whether the cell is a number, however badly written.
fn is_value(cell: &str) -> bool {
    !cell.is_empty() && !is_heading(cell)
}

fn holds_number(row: &CsvRow, roles: &[ColumnRole]) -> bool {
    let fits = row.cells().len() == roles.len();
    let is_title = !fits && roles[0] != ColumnRole::Label && is_words(row.cell(0));
    let is_remark = is_comment(row) && !(fits && roles[0] == ColumnRole::Label);
    let is_number = |(cell, role): (&str, &ColumnRole)| {
        (*role == ColumnRole::Number || !fits) && (number(cell).is_some() || is_missing(cell))
    };
    !is_title && !is_remark && row.cells().zip(roles).any(is_number)
}
