//! A matmul's shape, and its seeded inputs.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use rand::RngExt;
use rayon::prelude::*;
use strum::{EnumString, IntoStaticStr, VariantNames};

use crate::base::host;
use crate::base::random::generator;
use crate::report::{CaseKey, Work};
use crate::workloads::generate;

/// The most elements in one matrix, so that kernels can index its bytes with 32 bits.
const MAX_ELEMENTS: usize = 1 << 30;

/// C is m x n, A is m x k, and B is k x n; all are row-major.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    pub(crate) fn square(side: usize) -> Self {
        Self { m: side, n: side, k: side }
    }

    pub(crate) fn of_key(key: &CaseKey) -> Result<Self> {
        Self { m: key.size("m")?, n: key.size("n")?, k: key.size("k")? }.checked()
    }

    fn checked(self) -> Result<Self> {
        let Self { m, n, k } = self;
        ensure!(m.min(n).min(k) > 0, "each side must be at least 1");
        let largest = [(m, k), (k, n), (m, n)].map(|(rows, columns)| rows.saturating_mul(columns));
        ensure!(
            largest.iter().all(|&count| count <= MAX_ELEMENTS),
            "a matrix is past the limit of 2^30 elements"
        );
        Ok(self)
    }

    pub(crate) fn work(self, input_bytes: usize) -> Work {
        let Self { m, n, k } = self;
        let bytes = (input_bytes * (m * k + k * n) + 4 * m * n) as f64;
        Work { flops: 2.0 * (m * n) as f64 * k as f64, bytes, items: 0.0, working_set: bytes }
    }
}

/// `N` or `MxNxK`.
impl FromStr for Shape {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORM: &str = "write a side such as 1024, or MxNxK such as 1000x300x77";
        let sides: Result<Vec<usize>, _> =
            text.split(['x', 'X', '×']).map(|side| side.trim().parse()).collect();
        match sides.context(FORM)?[..] {
            [side] => Self::square(side).checked(),
            [m, n, k] => Self { m, n, k }.checked(),
            _ => bail!(FORM),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub(crate) enum Data {
    /// From -1 to 1.
    Uniform,
    /// Rows of A and columns of B scaled by up to 2^±30, and each element by down to 2^-16.
    Scaled,
    /// Columns of A scaled by up to 2^±20, and the rows of B by the inverse.
    Skewed,
}

impl Data {
    pub(crate) const fn name(self) -> &'static str {
        self.into_str()
    }

    pub(crate) fn of_key(key: &CaseKey) -> Result<Self> {
        let Ok(name) = key.text("data") else { return Ok(Self::Uniform) };
        name.parse().ok().with_context(|| format!("there is no matmul data \"{name}\""))
    }
}

pub(crate) struct Inputs {
    pub shape: Shape,
    pub data: Data,
    pub a: Vec<f32>,
    pub b: Vec<f32>,
}

impl Inputs {
    pub(crate) fn generate(shape: Shape, data: Data, seed: u64) -> Result<Self> {
        let Shape { m, n, k } = shape;
        host::require_memory(2.0 * shape.work(4).bytes)?;
        let (mut a, mut b) =
            (generate::uniform(m * k, seed), generate::uniform(k * n, seed.wrapping_add(1)));
        let mut random = generator(seed, u64::MAX);
        let mut powers = |count: usize, reach: i32| -> Vec<f32> {
            (0..count).map(|_| 2_f32.powi(random.random_range(-reach..=reach))).collect()
        };
        match data {
            Data::Uniform => {}
            Data::Scaled => {
                for (stream, matrix) in [(2, &mut a), (3, &mut b)] {
                    let levels = generate::uniform(matrix.len(), seed.wrapping_add(stream));
                    matrix
                        .par_iter_mut()
                        .zip(levels)
                        .for_each(|(x, level)| *x *= 2_f32.powi((8.0 * level - 8.0) as i32));
                }
                scale_rows(&mut a, &powers(m, 30));
                scale_columns(&mut b, &powers(n, 30));
            }
            Data::Skewed => {
                let scales = powers(k, 20);
                scale_columns(&mut a, &scales);
                scale_rows(&mut b, &scales.iter().map(|scale| scale.recip()).collect::<Vec<_>>());
            }
        }
        Ok(Self { shape, data, a, b })
    }
}

fn scale_rows(matrix: &mut [f32], scales: &[f32]) {
    let rows = matrix.par_chunks_mut(matrix.len() / scales.len());
    rows.zip(scales).for_each(|(row, scale)| row.iter_mut().for_each(|x| *x *= scale));
}

fn scale_columns(matrix: &mut [f32], scales: &[f32]) {
    let rows = matrix.par_chunks_mut(scales.len());
    rows.for_each(|row| row.iter_mut().zip(scales).for_each(|(x, scale)| *x *= scale));
}
