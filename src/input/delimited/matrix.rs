//! A matrix from delimited text. Every row is read or refused by its line; none is dropped.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::cells::{DecimalMarks, is_missing, number};
use super::layout::{ColumnRole, Headings, TableLayout};
use super::{CsvRow, Separator};
use crate::base::host;
use crate::input::{Array, Values, ensure_text, excerpt, line_at, line_blocks};

pub(crate) fn parse_matrix(text: &str) -> Result<(Array, Headings)> {
    ensure_text(text)?;
    let layout = TableLayout::of(text)?;
    let width = layout.roles.iter().filter(|role| **role == ColumnRole::Number).count();
    let body = &text[layout.start..];
    let rows = body.bytes().filter(|byte| *byte == b'\n').count() + 1;
    // The blocks' values and the joined ones exist together for a moment.
    host::require_memory(2.0 * 8.0 * rows.saturating_mul(width).min(body.len() / 2) as f64)?;

    // A quoted cell may hold a line break, so only unquoted text can be cut at any of them.
    let whole = layout.start..text.len();
    let blocks = if body.contains('"') { vec![whole] } else { line_blocks(text, whole) };
    let parts: Vec<_> = blocks.into_par_iter().map(|block| read(text, block, &layout)).collect();
    let total = parts.iter().flatten().map(|part| part.values.len()).sum();
    let (mut values, mut marks) = (Vec::with_capacity(total), DecimalMarks::default());
    let mut first_bare = trailing_bare_row(&text[..layout.start], layout.separator);
    for part in parts {
        let part = part?;
        values.extend(part.values);
        marks.extend(part.marks);
        first_bare = first_bare.or(part.first_bare);
    }
    // Spreadsheets write a blank row so, but pandas writes a row of missing values so too.
    if let Some(at) = first_bare.filter(|&at| text[at..].contains(char::is_numeric)) {
        log::warn!("rows with only separators, from line {}, are not counted", line_at(text, at));
    }
    marks.check(text, layout.separator)?;
    refuse_totals(text, &layout, &values, width)?;
    for (column, _) in
        layout.roles.iter().enumerate().filter(|(_, role)| **role == ColumnRole::Label)
    {
        log::warn!("column {} holds labels, and is not part of the matrix", column + 1);
    }
    let shape = vec![values.len() / width, width];
    Ok((Array { shape, complex: false, values: Values::F64(values) }, layout.headings))
}

/// The first of the rows with only separators that end the text.
fn trailing_bare_row(text: &str, separator: Separator) -> Option<usize> {
    let mut rows = separator.rows(text);
    while rows.advance().is_some() {
        rows.first_bare = None;
    }
    rows.first_bare
}

/// A spreadsheet's last row may add up the others, and is then no data. Its label alone proves
/// nothing, since a row may be labelled with any word.
fn refuse_totals(text: &str, layout: &TableLayout, values: &[f64], width: usize) -> Result<()> {
    const MAX_ROUNDING: f64 = 0.01;
    let last = text.trim_end_matches(|c: char| !c.is_alphanumeric());
    let at = last.rfind(['\r', '\n']).map_or(0, |at| at + 1);
    let is_total = |row: &CsvRow| {
        ["total", "sum"].iter().any(|word| row.cell(0).to_lowercase().contains(word))
    };
    if !layout.separator.rows(&text[at..]).advance().is_some_and(is_total) {
        return Ok(());
    }
    let (above, totals) = values.split_at(values.len().saturating_sub(width));
    let adds_up = |(column, total): (usize, &f64)| {
        let sum: f64 = above.iter().skip(column).step_by(width).sum();
        (sum - total).abs() <= MAX_ROUNDING * total.abs()
    };
    ensure!(
        above.len() <= width || !totals.iter().enumerate().all(adds_up),
        "line {} is the total of the rows above; remove it",
        line_at(text, at)
    );
    Ok(())
}

struct ParsedBlock {
    values: Vec<f64>,
    marks: DecimalMarks,
    first_bare: Option<usize>,
}

fn read(text: &str, block: Range<usize>, layout: &TableLayout) -> Result<ParsedBlock> {
    let (mut values, mut marks) = (Vec::new(), DecimalMarks::default());
    let mut rows = layout.separator.rows(&text[block.clone()]);
    while let Some(row) = rows.advance() {
        let at = block.start + row.at;
        if let Err(fault) = read_row(row, layout, &mut values, |cell| marks.see(cell, at)) {
            bail!("line {}{fault}", line_at(text, at));
        }
    }
    Ok(ParsedBlock { values, marks, first_bare: rows.first_bare.map(|at| block.start + at) })
}

/// An error continues the words "line N".
fn read_row(
    row: &CsvRow,
    layout: &TableLayout,
    values: &mut Vec<f64>,
    mut see: impl FnMut(&str),
) -> Result<()> {
    let width = layout.roles.len();
    let swallows_rows = |cell: &str| match layout.separator {
        Separator::Byte(byte) => cell
            .split(['\r', '\n'])
            .skip(1)
            .any(|line| line.bytes().filter(|other| *other == byte).count() + 1 >= width),
        Separator::Whitespace => false,
    };
    const UNCLOSED: &str = " opens a quote that is not closed";
    if layout.skips(row) {
        ensure!(!row.cells().any(swallows_rows), UNCLOSED);
        return Ok(());
    }
    let filled = row.cells().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
    if row.cells().len() < width || filled > width {
        ensure!(!row.cells().any(swallows_rows), UNCLOSED);
        bail!(" has {filled} values, and the other rows have {width}");
    }
    for ((cell, role), column) in row.cells().zip(&layout.roles).zip(1..) {
        match role {
            ColumnRole::Label => ensure!(!swallows_rows(cell), UNCLOSED),
            ColumnRole::Empty => {
                ensure!(cell.is_empty(), ", column {column}: the rows above have no value here")
            }
            ColumnRole::Number => match number(cell) {
                Some(value) if value.is_finite() => {
                    see(cell);
                    values.push(value);
                }
                Some(_) => bail!(", column {column}: {} is NaN or infinite", excerpt(cell)),
                None if cell.is_empty() => bail!(", column {column}: the value is missing"),
                None if is_missing(cell) => {
                    bail!(", column {column}: the value is missing ({})", excerpt(cell))
                }
                None => bail!(", column {column}: {} is not a number", excerpt(cell)),
            },
        }
    }
    Ok(())
}
