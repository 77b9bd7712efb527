//! Dense arrays from .npy, .npz, .safetensors and delimited text.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::delimited::{self, Headings};
use super::{npy, npz, records, tensors, word2vec};
use crate::base::files;

/// Numbers at no less than the precision of their file.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

impl Values {
    pub fn into_f64(self) -> Vec<f64> {
        match self {
            Self::F32(values) => values.into_iter().map(f64::from).collect(),
            Self::F64(values) => values,
        }
    }
}

/// Which of a file's arrays is meant: the one that is `wanted`, or the only one.
pub(super) fn choose(
    names: &[&str],
    wanted: Option<&str>,
    describe: impl Fn(usize) -> String,
) -> Result<usize> {
    const NAMES_LISTED: usize = 12;
    let choices = || {
        let listed = (0..names.len().min(NAMES_LISTED)).map(&describe);
        let more = (names.len() > NAMES_LISTED)
            .then(|| format!("and {} more", names.len() - NAMES_LISTED));
        listed.chain(more).collect::<Vec<_>>().join(", ")
    };
    match (wanted, names) {
        (_, []) => bail!("it holds no tensor"),
        (None, [_]) => Ok(0),
        (None, _) => bail!(
            "it holds several tensors; save one alone, or for kNN choose one with --tensor: {}",
            choices()
        ),
        (Some(name), _) => (names.iter().position(|known| *known == name))
            .with_context(|| format!("it has no tensor \"{name}\"; it has {}", choices())),
    }
}

/// Numbers in row-major order. They are finite, unless [`Array::read_with_fields`] read them.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    /// Whether each element is two values: real, then imaginary.
    pub complex: bool,
    pub values: Values,
}

impl Array {
    /// Reads any supported format; `tensor` picks one from a .safetensors or .npz file.
    pub fn read(path: &Path, tensor: Option<&str>) -> Result<Self> {
        let read = || Self::parse(&super::read_bytes(path)?, &files::extension(path), tensor);
        Ok(read().with_context(|| format!("cannot read {}", path.display()))?.0)
    }

    /// Also takes infinities, and a structured array, whose fields it then gives.
    pub(crate) fn read_with_fields(path: &Path) -> Result<(Self, records::Fields)> {
        let read = || {
            let bytes = super::read_bytes(path)?;
            let records = bytes.starts_with(npy::MAGIC).then(|| records::parse(&bytes));
            let (array, fields) = match records.transpose()?.flatten() {
                Some(records) => records,
                None => (Self::parse_any(&bytes, &files::extension(path), None)?.0, Vec::new()),
            };
            array.refuse("is NaN", f64::is_nan).map(|()| (array, fields))
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Also gives the headings, if the file is a table. The extension only tells what a damaged
    /// file was meant to be.
    pub(crate) fn parse(
        bytes: &[u8],
        extension: &str,
        tensor: Option<&str>,
    ) -> Result<(Self, Option<Headings>)> {
        let (array, headings) = Self::parse_any(bytes, extension, tensor)?;
        array.refuse("is NaN or infinite", |value| !value.is_finite())?;
        Ok((array, headings))
    }

    fn parse_any(
        bytes: &[u8],
        extension: &str,
        tensor: Option<&str>,
    ) -> Result<(Self, Option<Headings>)> {
        super::refuse_foreign(bytes)?;
        let is_npy = bytes.starts_with(npy::MAGIC);
        let (array, headings) = if bytes.starts_with(npz::MAGIC) {
            (npz::parse(bytes, tensor)?.into_dense()?, None)
        } else if !is_npy && (extension == "safetensors" || tensors::recognises(bytes)) {
            (tensors::parse(bytes, tensor)?, None)
        } else if tensor.is_some() {
            bail!("--tensor applies only to .safetensors and .npz files");
        } else if is_npy || extension == "npy" {
            (npy::parse(bytes)?, None)
        } else {
            let text = super::decode(bytes);
            match word2vec::shape_of(&text) {
                Some(shape) => (word2vec::parse(&text, shape)?, None),
                None => {
                    delimited::parse_matrix(&text).map(|(array, names)| (array, Some(names)))?
                }
            }
        };
        Ok((array, headings))
    }

    fn refuse(&self, fault: &str, is_bad: impl Fn(f64) -> bool + Sync) -> Result<()> {
        ensure!(!self.shape.contains(&0), "the array is empty: its shape is {:?}", self.shape);
        let bad = match &self.values {
            Values::F32(values) => values.par_iter().position_first(|&value| is_bad(value.into())),
            Values::F64(values) => values.par_iter().position_first(|&value| is_bad(value)),
        };
        bad.map_or(Ok(()), |index| bail!("{} {fault}", self.place(index)))
    }

    /// Names a value's place as NumPy would index it.
    fn place(&self, index: usize) -> String {
        let element = index / if self.complex { 2 } else { 1 };
        match self.shape.last() {
            Some(width) if self.shape.len() > 1 => {
                format!("row {}, column {} (counting from 0)", element / width, element % width)
            }
            _ => format!("element {element} (counting from 0)"),
        }
    }

    /// The values as f32, where each run of `length` elements is a signal that must survive that.
    /// Tiny values matter only where no larger one stands by them.
    pub fn into_f32_signals(self, length: usize) -> Result<Vec<f32>> {
        let values = match self.values {
            Values::F32(values) => return Ok(values),
            Values::F64(ref values) => values,
        };
        if let Some(index) = values.par_iter().position_first(|&value| (value as f32).is_infinite())
        {
            bail!("{} is too large for f32", self.place(index));
        }
        let length = length.max(1) * if self.complex { 2 } else { 1 };
        let peak = |signal: &[f64]| signal.iter().fold(0.0, |peak: f64, x| peak.max(x.abs()));
        let underflows = |&(_, peak): &(_, f64)| peak > 0.0 && peak < f32::MIN_POSITIVE.into();
        if let Some((signal, peak)) =
            values.par_chunks(length).map(peak).enumerate().find_first(underflows)
        {
            let place = self.place(signal * length);
            bail!("the values from {place} reach only {peak:e}, too small for f32; scale them up");
        }
        Ok(values.par_iter().map(|&value| value as f32).collect())
    }
}
