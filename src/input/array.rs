//! Dense arrays from .npy, .safetensors and delimited text.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::{delimited, npy, tensors};
use crate::files;

/// Numbers at no less than the precision of their file.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

/// Finite numbers in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    /// Whether each element is two values: real, then imaginary.
    pub complex: bool,
    pub values: Values,
}

impl Array {
    /// Reads any supported format; `tensor` picks one from a .safetensors file.
    pub fn read(path: &Path, tensor: Option<&str>) -> Result<Self> {
        let read = || {
            let bytes = super::read_bytes(path)?;
            let extension = files::extension(path);
            let is_tensors = extension == "safetensors" || tensors::recognises(&bytes);
            ensure!(is_tensors || tensor.is_none(), "--tensor applies only to .safetensors files");
            let array = if is_tensors {
                tensors::parse(&bytes, tensor)?
            } else if extension == "npy" || bytes.starts_with(npy::MAGIC) {
                npy::parse(&bytes)?
            } else {
                delimited::parse_matrix(&super::decode(&bytes))?
            };
            array.check()?;
            Ok(array)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.shape.contains(&0), "the array is empty: its shape is {:?}", self.shape);
        let bad = match &self.values {
            Values::F32(values) => values.par_iter().position_first(|value| !value.is_finite()),
            Values::F64(values) => values.par_iter().position_first(|value| !value.is_finite()),
        };
        bad.map_or(Ok(()), |index| bail!("{} is NaN or infinite", self.place(index)))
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

    /// The values as f32; one too large for that is an error.
    pub fn into_f32(self) -> Result<Vec<f32>> {
        match self.values {
            Values::F32(values) => Ok(values),
            Values::F64(ref values) => {
                if let Some(index) =
                    values.par_iter().position_first(|&value| (value as f32).is_infinite())
                {
                    bail!("{} is too large for f32", self.place(index));
                }
                Ok(values.par_iter().map(|&value| value as f32).collect())
            }
        }
    }
}
