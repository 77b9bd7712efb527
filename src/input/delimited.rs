//! Matrices in CSV, TSV and other delimited text.

use anyhow::{Context, Result, ensure};

use super::{Array, Values};

pub fn parse_matrix(text: &str) -> Result<Array> {
    let delimiter = if text.contains('\t') { b'\t' } else { b',' };
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    let (mut values, mut width) = (Vec::new(), None);
    for record in reader.from_reader(text.as_bytes()).records() {
        let record = record?;
        let line = record.position().map_or(0, csv::Position::line);
        let width = *width.get_or_insert(record.len());
        ensure!(record.len() == width, "line {line} has {} values, not {width}", record.len());
        for field in &record {
            values.push(
                field
                    .parse()
                    .with_context(|| format!("line {line}: \"{field}\" is not a number"))?,
            );
        }
    }
    let width = width.context("it has no rows")?;
    Ok(Array {
        shape: vec![values.len() / width, width],
        complex: false,
        values: Values::F64(values),
    })
}
