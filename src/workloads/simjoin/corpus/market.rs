//! Matrix Market files. A matrix's rows are the corpus's rows.

use anyhow::{Context, Result, bail, ensure};

use super::{Corpus, MAX_EMPTY_ROWS, field, require_room, weight};
use crate::base::units;
use crate::input;

const BANNER: &str = "%%matrixmarket";

pub(crate) fn recognises(text: &str) -> bool {
    text.trim_start().get(..BANNER.len()).is_some_and(|start| start.eq_ignore_ascii_case(BANNER))
}

struct MarketHeader {
    dense: bool,
    pattern: bool,
    /// The factor that gives an entry's mirror image across the diagonal, where only one is stored.
    mirror: Option<f64>,
}

impl MarketHeader {
    fn of(banner: &str) -> Result<Self> {
        let lower = banner.to_lowercase();
        let words: Vec<_> = lower.split_whitespace().collect();
        let [BANNER, "matrix", layout, values, symmetry] = words[..] else {
            bail!(
                "it does not begin with a line such as \"%%MatrixMarket matrix coordinate real general\""
            );
        };
        match (layout, values, symmetry) {
            (
                "array",
                "real" | "double" | "integer",
                "general" | "symmetric" | "skew-symmetric",
            )
            | (
                "coordinate",
                "real" | "double" | "integer" | "pattern",
                "general" | "symmetric" | "skew-symmetric",
            ) => Ok(Self {
                dense: layout == "array",
                pattern: values == "pattern",
                mirror: match symmetry {
                    "general" => None,
                    "symmetric" => Some(1.0),
                    _ => Some(-1.0),
                },
            }),
            _ => bail!("the kind {} is not supported", input::excerpt(&words[2..].join(" "))),
        }
    }

    /// The first stored row of a dense column, both counted from 1.
    fn first_row(&self, column: usize) -> usize {
        self.mirror.map_or(1, |factor| column + usize::from(factor < 0.0))
    }

    /// The rows, the columns and the number of stored entries.
    fn sizes(&self, line: &str) -> Result<[usize; 3]> {
        let mut fields = line.split_whitespace();
        let rows = field::<u32>(fields.next(), "row count")? as usize;
        let columns = field::<u32>(fields.next(), "column count")? as usize;
        ensure!(self.mirror.is_none() || rows == columns, "a symmetric matrix must be square");
        let triangle = (rows + 1).saturating_sub(self.first_row(1));
        let stored = match (self.dense, self.mirror) {
            (false, _) => field(fields.next(), "count of entries")?,
            (true, None) => rows * columns,
            (true, Some(_)) => triangle * (triangle + 1) / 2,
        };
        Ok([rows, columns, stored])
    }
}

pub(crate) fn parse(text: &str) -> Result<Corpus> {
    let mut lines = input::lines(text).map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
    let kind = MarketHeader::of(lines.next().unwrap_or_default().0)?;
    let mut lines = lines.filter(|(line, _): &(_, usize)| !line.starts_with('%'));
    let (line, number) = lines.next().context("the file is truncated before its line of sizes")?;
    let [rows, columns, stored] = kind.sizes(line).with_context(|| format!("line {number}"))?;
    for (count, most, what) in
        [(stored, text.len() / 2, "entries"), (rows, text.len() + MAX_EMPTY_ROWS, "rows")]
    {
        ensure!(
            count <= most,
            "line {number}: the count of {} {what} is larger than the file; it is truncated or damaged",
            units::count(count)
        );
    }
    require_room(rows, stored * if kind.mirror.is_some() { 2 } else { 1 })?;

    let mut dense_places = (1..=columns)
        .flat_map(|column| (kind.first_row(column)..=rows).map(move |row| (row, column)));
    let (mut entries, mut seen) = (Vec::new(), 0);
    for (line, number) in lines {
        let mut read = || {
            ensure!(seen < stored, "there are more entries than the {stored} that the file counts");
            let mut fields = line.split_whitespace();
            let (row, column) = match kind.dense {
                true => dense_places.next().unwrap_or_default(),
                false => {
                    (field(fields.next(), "row number")?, field(fields.next(), "column number")?)
                }
            };
            ensure!(
                (1..=rows).contains(&row) && (1..=columns).contains(&column),
                "({row}, {column}) is outside the {rows} x {columns} matrix, which counts from 1"
            );
            let value = if kind.pattern { 1.0 } else { weight(fields.next())? };
            ensure!(fields.next().is_none(), "it has too many values");
            entries.push((row as u32 - 1, column as u32, value));
            if let Some(factor) = kind.mirror.filter(|_| row != column) {
                entries.push((column as u32 - 1, row as u32, factor * value));
            }
            Ok(())
        };
        read().with_context(|| format!("line {number}"))?;
        seen += 1;
    }
    ensure!(seen == stored, "the file is truncated: it has {seen} of its {stored} entries");
    Corpus::of_entries(rows, entries)
}
