//! The rows to search: generated, or read from a file.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use rand::RngExt;
use rayon::prelude::*;
use strum::{EnumString, IntoStaticStr, VariantNames};

use crate::base::random::generator;
use crate::input::{Array, Values};
use crate::workloads::generate::uniform;

const CLUSTERS: usize = 64;
/// On average, how many rows of `duplicates` are alike.
const COPIES: usize = 40;

#[derive(Clone, Copy, PartialEq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub(crate) enum Distribution {
    Uniform,
    Clustered,
    Duplicates,
    Sorted,
    Scaled,
}

impl Distribution {
    pub(crate) const fn name(self) -> &'static str {
        self.into_str()
    }
}

pub(crate) struct Points {
    pub values: Vec<f32>,
    pub d: usize,
}

impl Points {
    pub(crate) fn n(&self) -> usize {
        self.values.len() / self.d
    }

    pub(crate) fn generate(kind: Distribution, n: usize, d: usize, seed: u64) -> Self {
        let mut values = uniform(n * d, seed);
        let originals =
            if kind == Distribution::Duplicates { n.div_ceil(COPIES) } else { CLUSTERS };
        let centres = uniform(originals.max(2) * d, !seed);
        let centre = |index: usize| &centres[index * d..][..d];
        let reshape = |(index, row): (usize, &mut [f32])| {
            let mut random = generator(seed ^ 1, index as u64);
            let chosen = centre(random.random_range(0..originals));
            match kind {
                Distribution::Clustered => {
                    row.iter_mut().zip(chosen).for_each(|(x, centre)| *x = centre + 0.05 * *x)
                }
                Distribution::Duplicates => row.copy_from_slice(chosen),
                // Along an arc, so that each row is nearer to a late one than all rows before it.
                Distribution::Sorted => {
                    let (sine, cosine) = (3.0 * index as f32 / n as f32).sin_cos();
                    for ((x, a), b) in row.iter_mut().zip(centre(0)).zip(centre(1)) {
                        *x = a * cosine + b * sine + 0.01 * *x;
                    }
                }
                _ => {
                    let scale = 10_f32.powi(random.random_range(-36..=36));
                    let scale = if random.random_ratio(1, 100) { 0.0 } else { scale };
                    row.iter_mut().for_each(|x| *x *= scale);
                }
            }
        };
        if kind != Distribution::Uniform {
            values.par_chunks_mut(d).enumerate().for_each(reshape);
        }
        Self { values, d }
    }

    pub(crate) fn read(path: &Path, tensor: Option<&str>) -> Result<Self> {
        let array = Array::read(path, tensor)?;
        let name = path.display();
        ensure!(!array.complex, "{name} holds complex numbers, and kNN needs real ones");
        let [_, d] = array.shape[..] else {
            bail!("{name} has the shape {:?}, and kNN needs a matrix of n rows by d", array.shape);
        };
        let values = match array.values {
            Values::F32(values) => values,
            Values::F64(values) => values.par_chunks(d).flat_map_iter(narrowed).collect(),
        };
        Ok(Self { values, d })
    }
}

/// The row in f32, brought into range by a power of two, which no cosine notices.
fn narrowed(row: &[f64]) -> impl Iterator<Item = f32> {
    let largest = row.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let fits = largest == 0.0 || (1e-20..1e20).contains(&largest);
    let scale = if fits { 1.0 } else { (-largest.log2().floor()).clamp(-1000.0, 1000.0).exp2() };
    row.iter().map(move |value| (value * scale) as f32)
}
