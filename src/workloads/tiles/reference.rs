//! The answer in f64, straight from each mode's definition. It shares nothing with `taps`.

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::problem::{Mode, Problem};
use crate::base::outcome::Cancel;
use crate::engine::Verification;

pub struct Reference {
    /// Rounded to f32 only at the end.
    pub values: Vec<f32>,
    /// The most that f32 arithmetic can be off by; zero where a mode only copies.
    pub tolerance: f64,
    /// The input's largest magnitude, which errors are stated against.
    pub peak: f64,
}

/// For each output along one axis, its sources and their weights.
fn contributions(problem: &Problem, from: usize, to: usize) -> Vec<Vec<(usize, f64)>> {
    let (size_in, size_out) = (from as f64, to as f64);
    if problem.mode == Mode::NearestBackward {
        let mut all = vec![Vec::new(); to];
        (0..from).for_each(|source| all[source * to / from].push((source, 1.0)));
        return all;
    }
    let of_output = |output: usize| {
        // Products of two sides are exact in f64, so each quotient is correctly rounded.
        let centre = (output as f64 + 0.5) * size_in / size_out;
        let position = match problem.align_corners {
            true => output as f64 * (size_in - 1.0) / (size_out - 1.0).max(1.0),
            false => centre - 0.5,
        };
        let (radius, kernel): (i64, fn(f64) -> f64) = match problem.mode {
            Mode::Bilinear => (1, |distance| 1.0 - distance),
            Mode::Bicubic => (2, keys_cubic),
            Mode::Lanczos3 => (3, |distance| sinc(distance) * sinc(distance / 3.0)),
            Mode::NearestExact => return vec![(centre as usize, 1.0)],
            _ => return vec![(output * from / to, 1.0)],
        };
        let below = position.floor() as i64;
        let mut taps: Vec<_> = (below - radius + 1..=below + radius)
            .filter(|source| problem.mode != Mode::Lanczos3 || (0..from as i64).contains(source))
            .map(|source| {
                let clamped = source.clamp(0, from as i64 - 1) as usize;
                (clamped, kernel((source as f64 - position).abs()))
            })
            .collect();
        let total: f64 = taps.iter().map(|(_, weight)| weight).sum();
        taps.iter_mut().for_each(|(_, weight)| *weight /= total);
        taps
    };
    (0..to).into_par_iter().map(of_output).collect()
}

fn keys_cubic(distance: f64) -> f64 {
    const A: f64 = -0.75;
    let (square, cube) = (distance.powi(2), distance.powi(3));
    match distance <= 1.0 {
        true => (A + 2.0) * cube - (A + 3.0) * square + 1.0,
        false => A * cube - 5.0 * A * square + 8.0 * A * distance - 4.0 * A,
    }
}

fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) }
}

impl Reference {
    pub(crate) fn new(
        problem: &Problem,
        input: &[f32],
        peak: f64,
        cancel: &Cancel,
    ) -> Result<Self> {
        let Problem { from, to, mode, .. } = *problem;
        let across = contributions(problem, from.width, to.width);
        let down = contributions(problem, from.height, to.height);
        let [(gain_x, taps_x), (gain_y, taps_y)] = [&across, &down].map(|axis| {
            let gain = |taps: &Vec<(usize, f64)>| taps.iter().map(|(_, weight)| weight.abs()).sum();
            (
                axis.iter().map(gain).fold(0.0, f64::max),
                axis.iter().map(Vec::len).fold(0, usize::max),
            )
        });
        let largest = gain_x * gain_y * peak;
        ensure!(largest <= f32::MAX.into(), "values as large as {peak:e} would overflow f32");
        let roundings = if mode.copies() { 0.0 } else { (taps_x + taps_y + 2) as f64 };
        // A GPU may flush each subnormal step to zero.
        let step = largest * f64::from(f32::EPSILON) + f64::from(f32::MIN_POSITIVE);

        let mut values = vec![0.0; to.values()];
        let rows = values.par_chunks_mut(to.row()).enumerate();
        rows.try_for_each_init(Vec::new, |line, (row, out)| {
            line.clear();
            line.resize(from.row(), 0.0);
            for &(y, weight) in &down[row % to.height] {
                let source = &input[(row / to.height * from.height + y) * from.row()..];
                line.iter_mut()
                    .zip(source)
                    .for_each(|(sum, &value)| *sum += weight * f64::from(value));
            }
            for (pixel, taps) in out.chunks_mut(to.channels).zip(&across) {
                for (channel, value) in pixel.iter_mut().enumerate() {
                    let term =
                        |&(x, weight): &(usize, f64)| weight * line[x * to.channels + channel];
                    *value = taps.iter().map(term).sum::<f64>() as f32;
                }
            }
            cancel.check()
        })?;
        Ok(Self { values, tolerance: roundings * step, peak })
    }

    /// Compares a whole output, and names the first elements that are off.
    pub(crate) fn check(&self, problem: &Problem, output: &[f32]) -> Verification {
        // The bits of magnitudes order as they do, with NaN above all.
        let error = |(expected, actual): (&f32, &f32)| (actual - expected).abs().to_bits();
        let blocks = self.values.par_chunks(1 << 14).zip(output.par_chunks(1 << 14));
        let largest = blocks.filter_map(|(a, b)| a.iter().zip(b).map(error).max()).max();
        let largest = f64::from(f32::from_bits(largest.unwrap_or_default()));
        let mut verification = self.verification(largest);
        if !self.accepts(largest) {
            let errors = self.values.iter().zip(output).map(|pair| f32::from_bits(error(pair)));
            for (index, _) in errors.enumerate().filter(|(_, e)| !self.accepts((*e).into())).take(8)
            {
                verification.mismatch(problem.to.place(index), self.values[index], output[index]);
            }
        }
        verification
    }

    /// NaN is never accepted.
    pub(crate) fn accepts(&self, error: f64) -> bool {
        error <= self.tolerance
    }

    /// The record of a check of every element that found this largest error.
    pub(crate) fn verification(&self, largest: f64) -> Verification {
        let mut verification = Verification::new(self.values.len(), self.values.len(), "elements");
        verification.metric("max_error", largest / self.peak.max(f64::MIN_POSITIVE));
        verification
    }
}
