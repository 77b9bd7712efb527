//! A matrix from delimited text. Every row is read or refused by its line; none is dropped.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::cells::{DecimalMarks, is_missing, number};
use super::layout::{Layout, Role};
use super::{Row, Separator};
use crate::host;
use crate::input::{Array, Values, ensure_text, excerpt, line_at, line_blocks};

pub fn parse_matrix(text: &str) -> Result<Array> {
    ensure_text(text)?;
    let layout = Layout::of(text)?;
    let width = layout.roles.iter().filter(|role| **role == Role::Number).count();
    let body = &text[layout.start..];
    let rows = body.bytes().filter(|byte| *byte == b'\n').count() + 1;
    // The blocks' values and the joined ones exist together for a moment.
    host::require_memory(2.0 * 8.0 * rows.saturating_mul(width).min(body.len() / 2) as f64)?;

    // A quoted cell may hold a line break, so only unquoted text can be cut at any of them.
    let whole = layout.start..text.len();
    let blocks = if body.contains('"') { vec![whole] } else { line_blocks(text, whole) };
    let parts: Vec<_> = blocks.into_par_iter().map(|block| read(text, block, &layout)).collect();
    let total = parts.iter().flatten().map(|(values, _)| values.len()).sum();
    let (mut values, mut marks) = (Vec::with_capacity(total), DecimalMarks::default());
    for part in parts {
        let (more, seen) = part?;
        values.extend(more);
        marks.extend(seen);
    }
    marks.check(text, layout.separator)?;
    for (column, _) in layout.roles.iter().enumerate().filter(|(_, role)| **role == Role::Label) {
        log::warn!("column {} holds labels, and is not part of the matrix", column + 1);
    }
    let shape = vec![values.len() / width, width];
    Ok(Array { shape, complex: false, values: Values::F64(values) })
}

fn read(text: &str, block: Range<usize>, layout: &Layout) -> Result<(Vec<f64>, DecimalMarks)> {
    let (mut values, mut marks) = (Vec::new(), DecimalMarks::default());
    let mut rows = layout.separator.rows(&text[block.clone()]);
    while let Some(row) = rows.advance() {
        let at = block.start + row.at;
        if let Err(fault) = read_row(row, layout, &mut values, |cell| marks.see(cell, at)) {
            bail!("line {}{fault}", line_at(text, at));
        }
    }
    Ok((values, marks))
}

/// An error continues the words "line N".
fn read_row(
    row: &Row,
    layout: &Layout,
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
            Role::Label => ensure!(!swallows_rows(cell), UNCLOSED),
            Role::Empty => {
                ensure!(cell.is_empty(), ", column {column}: the rows above have no value here")
            }
            Role::Number => match number(cell) {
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
