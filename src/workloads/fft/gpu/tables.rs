//! The constants that a pass reads. They are worked out in f64 and rounded once.

use num_complex::{Complex32, Complex64};
use rayon::prelude::*;
use rustfft::FftPlanner;
use serde::Serialize;

use crate::workloads::fft::numbers::{generator_powers, narrow, root};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Constants {
    /// The root of unity of this `order` to the power row · `step` · column.
    Roots {
        rows: usize,
        step: usize,
        order: usize,
    },
    /// exp(-πi j² / n), which turns a DFT of any length into a convolution (Bluestein).
    Chirp {
        n: usize,
    },
    /// The spectrum of the chirp's conjugate, padded to `size`.
    ChirpResponse {
        n: usize,
        size: usize,
    },
    /// A DFT of prime length is a convolution of its points after the first (Rader). These are the
    /// point that each of its inputs is, and the output that each point takes, as real numbers.
    PrimeInputs {
        n: usize,
    },
    PrimeOutputs {
        n: usize,
    },
    /// The spectrum of that convolution's roots of unity.
    PrimeResponse {
        n: usize,
    },
}

/// A table laid out in rows, of which a thread reads one column. Rows are interleaved in pairs,
/// so that one load serves two.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct TableGrid {
    /// In pairs.
    offset: usize,
    columns: usize,
    /// For a shader that works the roots out itself.
    step: usize,
    order: usize,
}

/// Tables end to end, in one buffer.
#[derive(Debug, Default)]
pub(crate) struct Tables {
    grids: Vec<(Constants, TableGrid)>,
    pairs: usize,
}

impl Tables {
    pub(crate) fn add(&mut self, table: Constants, columns: usize) -> TableGrid {
        let (length, step, order) = match table {
            Constants::Roots { rows, step, order } => (rows * columns, step, order),
            Constants::Chirp { n } => (n, 0, 0),
            Constants::ChirpResponse { size, .. } => (size, 0, 0),
            Constants::PrimeInputs { n }
            | Constants::PrimeOutputs { n }
            | Constants::PrimeResponse { n } => (n - 1, 0, 0),
        };
        let grid = TableGrid { offset: self.pairs, columns, step, order };
        self.grids.push((table, grid));
        // Each starts on a cache line.
        self.pairs += (length.div_ceil(2 * columns) * columns).next_multiple_of(8);
        grid
    }

    pub(crate) fn values(&self) -> Vec<Complex32> {
        let mut pairs = vec![[Complex32::ZERO; 2]; self.pairs];
        for &(table, TableGrid { offset, columns, .. }) in &self.grids {
            for (row, values) in table.values(columns).chunks(columns).enumerate() {
                for (pair, &value) in pairs[offset + row / 2 * columns..].iter_mut().zip(values) {
                    pair[row % 2] = narrow(value);
                }
            }
        }
        pairs.into_flattened()
    }
}

impl Constants {
    fn values(self, columns: usize) -> Vec<Complex64> {
        match self {
            Self::Roots { rows, step, order } => {
                let at = |index: usize| root(index / columns * step * (index % columns), order);
                (0..rows * columns).into_par_iter().map(at).collect()
            }
            Self::Chirp { n } => (0..n).into_par_iter().map(|j| root(j * j, 2 * n)).collect(),
            Self::ChirpResponse { n, size } => {
                let mut filter = vec![Complex64::ZERO; size];
                for (j, value) in (Self::Chirp { n }).values(columns).into_iter().enumerate() {
                    (filter[j], filter[(size - j) % size]) = (value.conj(), value.conj());
                }
                response(filter)
            }
            Self::PrimeInputs { n } => {
                generator_powers(n).into_iter().map(|point| (point as f64).into()).collect()
            }
            Self::PrimeOutputs { n } => {
                let mut outputs = vec![Complex64::ZERO; n - 1];
                for (exponent, point) in generator_powers(n).into_iter().enumerate() {
                    outputs[point - 1].re = ((n - 1 - exponent) % (n - 1)) as f64;
                }
                outputs
            }
            Self::PrimeResponse { n } => {
                let powers = generator_powers(n);
                response((0..n - 1).map(|j| root(powers[(n - 1 - j) % (n - 1)], n)).collect())
            }
        }
    }
}

/// The filter's spectrum, scaled to undo the unnormalised inverse that follows.
fn response(mut filter: Vec<Complex64>) -> Vec<Complex64> {
    FftPlanner::new().plan_fft_forward(filter.len()).process(&mut filter);
    let size = filter.len() as f64;
    filter.par_iter_mut().for_each(|value| *value /= size);
    filter
}
