//! NumPy's .npy files.

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use half::f16;
use npyz::{DType, NpyFile, Order, TypeChar, WriterBuilder};
use num_complex::Complex;

use super::{Array, Values};
use crate::base::{files, host};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// The header, and the data after it.
pub(super) fn split(bytes: &[u8]) -> Result<(npyz::NpyHeader, &[u8])> {
    ensure!(bytes.starts_with(MAGIC), "it does not begin as a .npy file does");
    // The library allocates the length that the header claims.
    if let [2 | 3, _, a, b, c, d, rest @ ..] = &bytes[MAGIC.len()..] {
        ensure!(
            u32::from_le_bytes([*a, *b, *c, *d]) as usize <= rest.len(),
            "the .npy header is truncated"
        );
    }
    let mut data = bytes;
    let header = npyz::NpyHeader::from_reader(&mut data)
        .context("the .npy header is truncated or damaged")?;
    Ok((header, data))
}

/// The one short ASCII string that a file holds, as bytes or as UTF-32.
pub(super) fn parse_text(bytes: &[u8]) -> Result<String> {
    Ok(split(bytes)?.1.iter().filter(|byte| **byte != 0).map(|&byte| char::from(byte)).collect())
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Array> {
    let (header, data) = split(bytes)?;
    let DType::Plain(kind) = header.dtype() else { bail!("it holds records, not plain numbers") };
    let shape: Vec<_> = header.shape().iter().map(|&side| side as usize).collect();
    let count: f64 = shape.iter().map(|&side| side as f64).product();
    let size = kind.size_field();
    ensure!(
        count * size as f64 <= data.len() as f64,
        "the file is truncated: the shape {shape:?} needs {} bytes of data, and there are {}",
        count * size as f64,
        data.len()
    );
    host::require_memory(count * 2.0 * size.max(4) as f64)?;

    let file = NpyFile::with_header(header, data);
    let values = match (kind.type_char(), size) {
        (TypeChar::Float, 2) => Values::F32(read(file, |x: f16| [x.to_f32()])?),
        (TypeChar::Float, 4) => Values::F32(read(file, |x: f32| [x])?),
        (TypeChar::Float, 8) => Values::F64(read(file, |x: f64| [x])?),
        (TypeChar::Complex, 8) => Values::F32(read(file, |x: Complex<f32>| [x.re, x.im])?),
        (TypeChar::Complex, 16) => Values::F64(read(file, |x: Complex<f64>| [x.re, x.im])?),
        (TypeChar::Bool, 1) => Values::F32(read(file, |x: bool| [x.into()])?),
        (TypeChar::Int, 1) => Values::F32(read(file, |x: i8| [x.into()])?),
        (TypeChar::Int, 2) => Values::F32(read(file, |x: i16| [x.into()])?),
        (TypeChar::Int, 4) => Values::F64(read(file, |x: i32| [x.into()])?),
        (TypeChar::Int, 8) => Values::F64(read(file, |x: i64| [x as f64])?),
        (TypeChar::Uint, 1) => Values::F32(read(file, |x: u8| [x.into()])?),
        (TypeChar::Uint, 2) => Values::F32(read(file, |x: u16| [x.into()])?),
        (TypeChar::Uint, 4) => Values::F64(read(file, |x: u32| [x.into()])?),
        (TypeChar::Uint, 8) => Values::F64(read(file, |x: u64| [x as f64])?),
        _ => bail!("its type {kind} is not one of the supported number types"),
    };
    Ok(Array { shape, complex: kind.type_char() == TypeChar::Complex, values })
}

/// The elements in row-major order, each as `PARTS` numbers.
fn read<Stored: npyz::Deserialize, Number: Copy, const PARTS: usize>(
    file: NpyFile<&[u8]>,
    convert: impl Fn(Stored) -> [Number; PARTS],
) -> Result<Vec<Number>> {
    let order = file.order();
    let axes: Vec<_> = std::iter::zip(file.shape(), file.strides())
        .map(|(&n, &s)| (n as usize, s as usize))
        .collect();
    let mut stored = Vec::with_capacity(file.len() as usize);
    for element in file.data()? {
        stored.push(convert(element?));
    }
    if order == Order::C {
        return Ok(stored.into_flattened());
    }
    let stored_at = |index: usize| {
        let step = |(rest, at), &(side, stride)| (rest / side, at + rest % side * stride);
        axes.iter().rev().fold((index, 0), step).1
    };
    Ok((0..stored.len()).flat_map(|index| stored[stored_at(index)]).collect())
}

/// Writes row-major `values`, replacing the file only once they are all there.
pub fn write<T: npyz::AutoSerialize>(
    path: &Path,
    shape: &[usize],
    values: impl IntoIterator<Item = T>,
) -> Result<()> {
    let shape: Vec<_> = shape.iter().map(|&side| side as u64).collect();
    files::replace_with(path, |file| {
        let mut out = BufWriter::new(file);
        let mut writer =
            npyz::WriteOptions::new().default_dtype().shape(&shape).writer(&mut out).begin_nd()?;
        writer.extend(values)?;
        writer.finish()?;
        Ok(out.flush()?)
    })
}
