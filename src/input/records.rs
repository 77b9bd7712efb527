//! NumPy's structured arrays, as rows of numbers.

use anyhow::{Result, bail, ensure};
use npyz::{DType, Order, TypeChar, WriterBuilder};

use super::{Array, Values, npy};
use crate::base::host;

const MAX_NUMBERS: usize = 4096;

/// The name of each field, and how many numbers it has.
pub(crate) type Fields = Vec<(String, usize)>;

/// The array, with one more side for the numbers of each record. Nothing if it has no fields.
pub(super) fn parse(bytes: &[u8]) -> Result<Option<(Array, Fields)>> {
    let (header, data) = npy::split(bytes)?;
    let DType::Record(written) = header.dtype() else { return Ok(None) };
    let (mut numbers, mut fields, mut stride) = (Vec::new(), Fields::new(), 0);
    for field in written {
        let before = numbers.len();
        list_numbers(&field.dtype, &mut stride, &mut numbers)?;
        fields.extend((numbers.len() > before).then(|| (field.name, numbers.len() - before)));
    }
    ensure!(!numbers.is_empty(), "its records hold no numbers");
    let count: f64 = header.shape().iter().map(|&side| side as f64).product();
    ensure!(count * stride as f64 <= data.len() as f64, "the file is truncated");
    host::require_memory(count * 8.0 * numbers.len() as f64)?;
    let mut values = vec![0.0; count as usize * numbers.len()];
    // Each number of a record is read as a plain array of its own.
    for (column, (dtype, range)) in numbers.iter().enumerate() {
        let mut plain = header_bytes(dtype.clone(), header.shape(), header.order())?;
        plain.extend(
            data.chunks_exact(stride)
                .take(count as usize)
                .flat_map(|record| &record[range.clone()]),
        );
        let read = npy::parse(&plain)?.values.into_f64();
        values
            .iter_mut()
            .skip(column)
            .step_by(numbers.len())
            .zip(read)
            .for_each(|(to, from)| *to = from);
    }
    let shape = header.shape().iter().map(|&side| side as usize).chain([numbers.len()]).collect();
    Ok(Some((Array { shape, complex: false, values: Values::F64(values) }, fields)))
}

/// Adds the type and the bytes of each number in a field that begins at `offset`, and moves past it.
fn list_numbers(
    dtype: &DType,
    offset: &mut usize,
    numbers: &mut Vec<(DType, std::ops::Range<usize>)>,
) -> Result<()> {
    ensure!(numbers.len() < MAX_NUMBERS, "its records have more than {MAX_NUMBERS} numbers");
    match dtype {
        DType::Plain(kind) => {
            let start = *offset;
            *offset = start.saturating_add(kind.size_field() as usize);
            match kind.type_char() {
                TypeChar::RawData => {}
                TypeChar::Float | TypeChar::Int | TypeChar::Uint | TypeChar::Bool => {
                    numbers.push((dtype.clone(), start..*offset))
                }
                _ => bail!("its records have a field of type {kind}, which is not a real number"),
            }
            Ok(())
        }
        DType::Array(count, inner) => {
            ensure!(
                *count <= MAX_NUMBERS as u64,
                "its records have more than {MAX_NUMBERS} numbers"
            );
            (0..*count).try_for_each(|_| list_numbers(inner, offset, numbers))
        }
        DType::Record(fields) => {
            fields.iter().try_for_each(|field| list_numbers(&field.dtype, offset, numbers))
        }
    }
}

/// The start of a .npy file, up to its data.
pub(crate) fn header_bytes(dtype: DType, shape: &[u64], order: Order) -> Result<Vec<u8>> {
    let options = npyz::WriteOptions::new_header_only().order(order).dtype(dtype).shape(shape);
    Ok(options.writer(Vec::new()).write_header_only()?)
}
