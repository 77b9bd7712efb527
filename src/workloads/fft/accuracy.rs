//! How far an output lies from an f64 reference, and how far it may.

use std::sync::Arc;

use anyhow::Result;
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;
use rustfft::{Fft, FftDirection};
use serde::{Deserialize, Serialize};

use super::network::Network;
use super::numbers::widen;
use super::signal::Rows;
use crate::base::outcome::Cancel;
use crate::base::stats::worst;
use crate::engine::Verification;

const PIECE_POINTS: usize = 1 << 14;
const MAX_MISMATCHES: usize = 8;
/// The absolute error that WGSL allows its sin and cos.
const SINCOS_ERROR: f64 = 1.0 / 2048.0;
const EPSILON: f64 = f32::EPSILON as f64;

/// The relative L2 error of one row that f32 rounding may cause: about ten times the usual.
pub fn rounding_bound(n: usize) -> f64 {
    2.0 * EPSILON * ((n as f64).log2() + 2.0)
}

/// What sin and cos may add to it, where each value meets `depth` twiddles.
pub(crate) fn sincos_bound(depth: usize) -> f64 {
    (1.0 + std::f64::consts::SQRT_2 * SINCOS_ERROR).powi(depth as i32) - 1.0
}

/// How the error of a good FFT grows: ε·√log₂ n, where ε is the unit roundoff.
pub(crate) fn typical_error(n: f64) -> f64 {
    EPSILON / 2.0 * n.log2().sqrt()
}

pub enum Reference {
    Fft(Arc<dyn Fft<f64>>),
    Network(Network<f64>, FftDirection),
}

/// An output's distance from its reference.
#[derive(Default)]
pub struct Errors {
    pub largest: f64,
    squared: f64,
    reference_squared: f64,
    /// Of the sizes that the rows' bounds are relative to.
    scale_squared: f64,
    /// The worst bin of each of the first rows that passed the bound.
    mismatches: Vec<BinMismatch>,
}

struct BinMismatch {
    row: usize,
    bin: usize,
    relative: f64,
    expected: Complex64,
    actual: Complex32,
}

impl Reference {
    pub fn of(&self, input: Rows<'_>) -> Vec<Complex64> {
        let mut points = vec![Complex64::ZERO; input.count() * input.n];
        input.copy_to(&mut points);
        match self {
            Self::Fft(fft) => fft.process(&mut points),
            Self::Network(network, direction) => {
                points.chunks_mut(input.n).for_each(|row| network.apply(row, *direction));
            }
        }
        points
    }

    /// Compares every row. One whose relative L2 error passes `bound` is a mismatch.
    pub fn compare(
        &self,
        input: Rows<'_>,
        output: &[Complex32],
        bound: f64,
        cancel: &Cancel,
    ) -> Result<Errors> {
        let (n, piece_rows) = (input.n, (PIECE_POINTS / input.n).max(1));
        let piece = |(piece, output): (usize, &[Complex32])| {
            cancel.check()?;
            let first = piece * piece_rows;
            let expected = self.of(input.slice(first..first + output.len() / n));
            let mut errors = Errors::default();
            for (row, (expected, actual)) in (first..).zip(expected.chunks(n).zip(output.chunks(n)))
            {
                let values = input.slice(row..row + 1).values;
                let energy: f64 = values.iter().map(|&value| f64::from(value).powi(2)).sum();
                errors.add_row(row, expected, actual, energy * n as f64, bound);
            }
            Ok(errors)
        };
        // Summed in order, so that the result does not depend on the number of threads.
        let pieces: Result<Vec<_>> =
            output.par_chunks(piece_rows * n).enumerate().map(piece).collect();
        Ok(pieces?.into_iter().fold(Errors::default(), Errors::merged))
    }
}

impl Errors {
    fn add_row(
        &mut self,
        row: usize,
        expected: &[Complex64],
        actual: &[Complex32],
        exact_energy: f64,
        bound: f64,
    ) {
        let error = |bin: usize| (widen(actual[bin]) - expected[bin]).norm_sqr();
        let (mut squared, mut energy, mut largest) = (0.0, 0.0, 0.0);
        for (bin, expected) in expected.iter().enumerate() {
            squared += error(bin);
            energy += expected.norm_sqr();
            largest = worst(largest, error(bin));
        }
        self.squared += squared;
        self.reference_squared += energy;
        self.largest = worst(self.largest, largest.sqrt());
        // Learned twiddles may cancel a row, but its rounding stays that of a row of the usual size.
        let scale = f64::max(energy, exact_energy).sqrt();
        self.scale_squared += scale * scale;
        // A GPU may flush subnormal numbers to zero.
        let flushed = 4.0 * (actual.len() as f64).powf(1.5) * f64::from(f32::MIN_POSITIVE);
        let within = squared.sqrt() <= bound * scale + flushed;
        if !within && self.mismatches.len() < MAX_MISMATCHES {
            let worse = |a: &usize, b: &usize| error(*a).abs().total_cmp(&error(*b).abs());
            let bin = (0..actual.len()).max_by(worse).unwrap_or(0);
            let (relative, expected, actual) = (squared.sqrt() / scale, expected[bin], actual[bin]);
            self.mismatches.push(BinMismatch { row, bin, relative, expected, actual });
        }
    }

    fn merged(mut self, other: Self) -> Self {
        self.largest = worst(self.largest, other.largest);
        self.squared += other.squared;
        self.reference_squared += other.reference_squared;
        self.scale_squared += other.scale_squared;
        self.mismatches.extend(other.mismatches);
        self.mismatches.truncate(MAX_MISMATCHES);
        self
    }

    pub fn relative(&self) -> f64 {
        ratio(self.squared, self.reference_squared)
    }

    pub fn judge(&self, bound: f64, verification: &mut Verification) {
        for BinMismatch { row, bin, relative, expected, actual } in &self.mismatches {
            verification.reject(format_args!(
                "row {row} has a relative error of {relative:.2e}, past the bound of {bound:.2e}"
            ));
            let (expected, actual) = (format!("{expected:.8e}"), format!("{actual:.8e}"));
            verification.mismatch(format_args!("row {row}, bin {bin}"), expected, actual);
        }
        // Flushing may cost a quiet row beside louder ones, but not the whole signal.
        let overall = ratio(self.squared, self.scale_squared);
        if overall > bound {
            verification.reject(format_args!(
                "the relative error is {overall:.2e}, past the bound of {bound:.2e}; a signal this \
                 small loses its subnormal numbers, so scale it up"
            ));
        }
    }
}

/// The relative L2 error of `returned`, which is `input` transformed there and back.
pub(crate) fn round_trip_error(input: Rows<'_>, returned: &[Complex32]) -> f64 {
    let mut original = vec![Complex32::ZERO; returned.len()];
    input.copy_to(&mut original);
    let (mut squared, mut energy) = (0.0, 0.0);
    for (original, &returned) in original.into_iter().map(widen).zip(returned) {
        squared += (widen(returned) / input.n as f64 - original).norm_sqr();
        energy += original.norm_sqr();
    }
    ratio(squared, energy)
}

/// A silent signal that stays silent has no error.
fn ratio(squared: f64, reference_squared: f64) -> f64 {
    if squared == 0.0 { 0.0 } else { (squared / reference_squared).sqrt() }
}

/// One row's exact magnitudes and errors, each the largest of `bins_per_point` bins.
#[derive(Serialize, Deserialize)]
pub(crate) struct Spectrum {
    pub bins_per_point: usize,
    pub hertz_per_bin: Option<f64>,
    pub magnitudes: Vec<f64>,
    pub errors: Vec<f64>,
}

impl Spectrum {
    pub(crate) const DETAIL: &str = "spectrum";

    pub(crate) fn new(expected: &[Complex64], actual: &[Complex32], points: usize) -> Self {
        let bins_per_point = expected.len().div_ceil(points);
        let errors =
            expected.iter().zip(actual).map(|(exact, &own)| (widen(own) - exact).norm_sqr());
        let thin = |squares: Vec<f64>| {
            peaks(&squares, bins_per_point).map(|peak| short(peak.sqrt())).collect()
        };
        Self {
            bins_per_point,
            hertz_per_bin: None,
            magnitudes: thin(expected.iter().map(Complex64::norm_sqr).collect()),
            errors: thin(errors.collect()),
        }
    }
}

/// How far learned twiddles lie from exact: for each stage, the largest in each run of butterflies.
#[derive(Serialize, Deserialize)]
pub(crate) struct Deviations {
    pub butterflies_per_cell: usize,
    pub stages: Vec<Vec<f64>>,
}

impl Deviations {
    pub(crate) const DETAIL: &str = "twiddle_deviations";
    const COLUMNS: usize = 64;

    pub(crate) fn of(network: &Network<f32>) -> Self {
        let butterflies_per_cell = (network.n() / 2).div_ceil(Self::COLUMNS);
        let thin = |stage: &Vec<f64>| peaks(stage, butterflies_per_cell).map(short).collect();
        Self { butterflies_per_cell, stages: network.deviations().iter().map(thin).collect() }
    }
}

fn peaks(values: &[f64], run: usize) -> impl Iterator<Item = f64> {
    values.chunks(run).map(|run| run.iter().copied().fold(0.0, worst))
}

/// Three figures keep the result file short. JSON has no NaN, which becomes the largest f32.
fn short(value: f64) -> f64 {
    format!("{:.2e}", value.min(f32::MAX.into())).parse().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeros_pass_for_a_tiny_row_only_beside_a_larger_one() {
        let mut errors = Errors::default();
        let is_wrong = |errors: &Errors| {
            let mut verification = Verification::new(1, 1, "rows");
            errors.judge(1e-6, &mut verification);
            verification.wrong().is_some()
        };
        errors.add_row(0, &[Complex64::new(2e-38, 0.0); 64], &[Complex32::ZERO; 64], 0.0, 1e-6);
        assert!(is_wrong(&errors));
        errors.add_row(1, &[Complex64::ONE; 64], &[Complex32::ONE; 64], 64.0, 1e-6);
        assert!(!is_wrong(&errors));
    }
}
