//! The rows to transform: generated, or read from the user's file.

use std::f64::consts::TAU;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use num_complex::{Complex, Complex64};
use rand::RngExt;
use rayon::prelude::*;

use super::numbers::{narrow, root};
use super::{time_column, wav};
use crate::base::random::generator;
use crate::base::{files, host};
use crate::input::{self, Array};
use crate::workloads::generate;

pub(crate) const NOISE: &str = "noise";
pub const GENERATED: [&str; 5] = [NOISE, "impulse", "tones", "chirp", "wide-range"];

/// Rows of `n` real or complex points.
#[derive(Clone, Debug, PartialEq)]
pub struct Signal {
    pub values: Vec<f32>,
    pub n: usize,
    pub real: bool,
    /// Whether its rows are channels that run along time.
    pub has_channels: bool,
    /// In hertz, where the file tells.
    pub sample_rate: Option<u32>,
}

/// Some whole rows of a signal or a spectrum.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f32],
    pub n: usize,
    pub real: bool,
}

impl<'a> Rows<'a> {
    pub(crate) fn complex(points: &'a [Complex<f32>], n: usize) -> Self {
        Self { values: bytemuck::cast_slice(points), n, real: false }
    }

    fn pitch(&self) -> usize {
        if self.real { self.n } else { 2 * self.n }
    }

    pub(crate) fn count(&self) -> usize {
        self.values.len() / self.pitch()
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        Self { values: &self.values[rows.start * self.pitch()..rows.end * self.pitch()], ..*self }
    }

    /// Fills `out` with as many points as it holds.
    pub(crate) fn copy_to<T: From<f32>>(&self, out: &mut [Complex<T>]) {
        if self.real {
            for (out, &value) in out.iter_mut().zip(self.values) {
                *out = Complex::new(value.into(), 0.0.into());
            }
        } else {
            for (out, &[re, im]) in out.iter_mut().zip(self.values.as_chunks().0) {
                *out = Complex::new(re.into(), im.into());
            }
        }
    }
}

impl Signal {
    pub fn rows(&self) -> Rows<'_> {
        Rows { values: &self.values, n: self.n, real: self.real }
    }

    /// One of [`GENERATED`]. Every row differs, so that a row out of place shows.
    pub fn generate(name: &str, n: usize, batch: usize, real: bool, seed: u64) -> Result<Self> {
        let parts = if real { 1 } else { 2 };
        let mut values = generate::uniform(n * batch * parts, seed);
        let shape: fn([f64; 3], usize, usize, Complex64) -> Complex64 = match name {
            NOISE => return Ok(Self::of_rows(values, n, real)),
            "impulse" => {
                |[place, ..], n, at, _| f64::from(at == (place * n as f64) as usize).into()
            }
            // One on a bin, and two fainter ones between bins.
            "tones" => |[first, second, third], n, at, _| {
                let between = |rate: f64| Complex64::cis(TAU * (rate * at as f64).fract());
                root((first * n as f64) as usize * at, n).conj()
                    + 1e-2 * between(second)
                    + 1e-4 * between(third)
            },
            "chirp" => |[start, ..], n, at, _| {
                root(at * at + 2 * (start * n as f64) as usize * at, 2 * n).conj()
            },
            // Noise that fades by 160 dB along the row.
            "wide-range" => |_, n, at, noise| noise * 10_f64.powf(4.0 - 8.0 * at as f64 / n as f64),
            _ => bail!("there is no signal \"{name}\"; there are {}", GENERATED.join(", ")),
        };
        values.par_chunks_mut(n * parts).enumerate().for_each(|(row, values)| {
            let draws = generator(!seed, row as u64).random();
            values.par_chunks_mut(parts).with_min_len(4096).enumerate().for_each(|(at, point)| {
                let noise = Complex64::new(point[0].into(), point[parts - 1].into());
                let value = narrow(shape(draws, n, at, noise));
                point.copy_from_slice(&[value.re, value.im][..parts]);
            });
        });
        Ok(Self::of_rows(values, n, real))
    }

    fn of_rows(values: Vec<f32>, n: usize, real: bool) -> Self {
        Self { values, n, real, has_channels: false, sample_rate: None }
    }

    /// The channels of a WAV file or of a table with a time column, a matrix's rows, or the one
    /// signal in a list or a single column.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let (bytes, extension) = (input::read_bytes(path)?, files::extension(path));
            if matches!(extension.as_str(), "wav" | "wave") || wav::recognises(&bytes) {
                return wav::parse(&bytes);
            }
            let (array, headings) = Array::parse(&bytes, &extension, None)?;
            match headings.map(|names| time_column::channels(&array, &names)).transpose()?.flatten()
            {
                Some(channels) => Self::of_channels(channels.array, channels.sample_rate),
                None => Self::of_array(array),
            }
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    fn of_array(array: Array) -> Result<Self> {
        let n = match array.shape[..] {
            [n] | [n, 1] | [_, n] => n,
            _ => bail!("it has the shape {:?}, not batch x n", array.shape),
        };
        let real = !array.complex;
        Ok(Self::of_rows(array.into_f32_signals(n)?, n, real))
    }

    /// `array` has a row for each channel.
    pub(super) fn of_channels(array: Array, sample_rate: Option<u32>) -> Result<Self> {
        let n = array.shape[1];
        Ok(Self {
            values: array.into_f32_signals(n)?,
            n,
            real: true,
            has_channels: true,
            sample_rate,
        })
    }

    /// Whether it runs along time, so that it may be cut into frames.
    pub fn is_recording(&self) -> bool {
        self.has_channels || self.rows().count() == 1
    }

    /// The rows that [`Signal::framed`] would give.
    pub(crate) fn frame_count(&self, n: usize) -> usize {
        self.rows().count() * self.n.div_ceil(n)
    }

    /// Each row cut into rows of `n`, of which the last is padded with zeros.
    pub(crate) fn framed(&self, n: usize) -> Result<Self> {
        let pitch = self.rows().pitch();
        let framed_pitch = pitch / self.n * self.n.next_multiple_of(n);
        host::require_memory(4.0 * framed_pitch as f64 * self.rows().count() as f64)?;
        let mut values = vec![0.0; framed_pitch * self.rows().count()];
        for (framed, row) in values.chunks_mut(framed_pitch).zip(self.values.chunks(pitch)) {
            framed[..pitch].copy_from_slice(row);
        }
        Ok(Self { values, n, ..*self })
    }

    /// Refuses values so large that an f32 spectrum of `n` points could overflow.
    pub(crate) fn check_headroom(&self, n: usize) -> Result<()> {
        let largest = self.values.par_iter().map(|value| value.abs()).reduce(|| 0.0, f32::max);
        ensure!(
            (largest * 4.0 * n as f32).is_finite(),
            "the input reaches {largest:e}, so its spectrum could overflow f32; scale it down"
        );
        Ok(())
    }
}
