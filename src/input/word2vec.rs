//! word2vec's and fastText's text: a line with two counts, then a word and its vector on each line.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::{Array, Values, excerpt, line_at, line_blocks, lines};
use crate::base::host;

/// The counts of rows and columns, if the first word's line bears them out.
pub(crate) fn shape_of(text: &str) -> Option<[usize; 2]> {
    let mut lines = lines(text).filter(|line| !line.trim().is_empty());
    let (rows, columns) = lines.next()?.trim().split_once(' ')?;
    let [rows, columns] = [rows.parse().ok()?, columns.parse().ok()?];
    let first = lines.next()?;
    let fields: Vec<_> = first.split_ascii_whitespace().collect();
    // With one column, it could be any table of two.
    let is_table = columns == 1 && fields.first()?.parse::<f64>().is_ok();
    (fields.len().checked_sub(1) == Some(columns) && !is_table).then_some([rows, columns])
}

pub(crate) fn parse(text: &str, [rows, columns]: [usize; 2]) -> Result<Array> {
    host::require_memory(16.0 * rows.saturating_mul(columns).min(text.len() / 2) as f64)?;
    let body = text.trim_start().trim_start_matches(|c| c != '\n' && c != '\r');
    let read_block = |block: std::ops::Range<usize>| {
        let mut values = Vec::new();
        for line in lines(&text[block]).filter(|line| !line.trim().is_empty()) {
            let at = line.as_ptr().addr() - text.as_ptr().addr();
            read_row(line, columns, &mut values)
                .with_context(|| format!("line {}", line_at(text, at)))?;
        }
        Ok(values)
    };
    let blocks = line_blocks(text, text.len() - body.len()..text.len());
    let parts: Vec<_> = blocks.into_par_iter().map(read_block).collect();
    let values = parts.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let found = values.len() / columns.max(1);
    ensure!(
        found == rows,
        "read as word2vec text, its first line counts {rows} words, and it has {found}"
    );
    Ok(Array { shape: vec![rows, columns], complex: false, values: Values::F64(values) })
}

/// A word may be a number, a `#` or a space that does not break, so only its place marks it.
fn read_row(line: &str, columns: usize, values: &mut Vec<f64>) -> Result<()> {
    let start = values.len();
    for field in line.split_ascii_whitespace().skip(1) {
        values.push(
            field.parse().ok().with_context(|| format!("{} is not a number", excerpt(field)))?,
        );
    }
    let found = values.len() - start;
    ensure!(found == columns, "it has {found} values, and the first line counts {columns}");
    Ok(())
}
