//! The constants that a pass reads. They are worked out in f64 and rounded once.

use num_complex::{Complex32, Complex64};
use rayon::prelude::*;
use rustfft::FftPlanner;
use serde::Serialize;

use crate::workloads::fft::numbers::{generator_powers, narrow, root};

/// A grid of twiddles: the root of unity of this `order` to the power row · `step` · column.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Roots {
    offset: usize,
    rows: usize,
    columns: usize,
    step: usize,
    order: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Table {
    Roots(Roots),
    /// exp(-πi j² / n), which turns a DFT of any length into a convolution (Bluestein).
    Chirp {
        n: usize,
    },
    /// The spectrum of the chirp's conjugate, padded to `size`.
    ChirpResponse {
        n: usize,
        size: usize,
    },
    /// A DFT of prime length is a convolution of its points after the first (Rader). The real parts
    /// say which point each of its inputs is, the imaginary parts which output each point takes.
    PrimeOrder {
        n: usize,
    },
    /// The spectrum of that convolution's roots of unity.
    PrimeResponse {
        n: usize,
    },
}

/// Tables end to end, in one buffer.
#[derive(Debug, Default)]
pub struct Tables(Vec<Table>);

impl Tables {
    /// Returns where the table starts.
    pub fn add(&mut self, table: Table) -> usize {
        let offset = self.length();
        self.0.push(table);
        offset
    }

    pub fn add_roots(&mut self, rows: usize, columns: usize, step: usize, order: usize) -> Roots {
        let roots = Roots { offset: self.length(), rows, columns, step, order };
        self.add(Table::Roots(roots));
        roots
    }

    fn length(&self) -> usize {
        let length = |table: &Table| match *table {
            Table::Roots(roots) => roots.rows * roots.columns,
            Table::Chirp { n } => n,
            Table::ChirpResponse { size, .. } => size,
            Table::PrimeOrder { n } | Table::PrimeResponse { n } => n - 1,
        };
        // Each starts on a cache line.
        self.0.iter().map(|table| length(table).next_multiple_of(16)).sum()
    }

    pub fn values(&self) -> Vec<Complex32> {
        let mut values = Vec::with_capacity(self.length());
        for table in &self.0 {
            values.par_extend(table.values().into_par_iter().map(narrow));
            values.resize(values.len().next_multiple_of(16), Complex32::ZERO);
        }
        values
    }
}

impl Table {
    fn values(self) -> Vec<Complex64> {
        match self {
            Self::Roots(Roots { rows, columns, step, order, .. }) => {
                let at = |index: usize| root(index / columns * step * (index % columns), order);
                (0..rows * columns).into_par_iter().map(at).collect()
            }
            Self::Chirp { n } => (0..n).into_par_iter().map(|j| root(j * j, 2 * n)).collect(),
            Self::ChirpResponse { n, size } => {
                let mut filter = vec![Complex64::ZERO; size];
                for (j, value) in (Self::Chirp { n }).values().into_iter().enumerate() {
                    (filter[j], filter[(size - j) % size]) = (value.conj(), value.conj());
                }
                response(filter)
            }
            Self::PrimeOrder { n } => {
                let powers = generator_powers(n);
                let mut order: Vec<_> =
                    powers.iter().map(|&at| Complex64::from(at as f64)).collect();
                for (exponent, point) in powers.into_iter().enumerate() {
                    order[point - 1].im = ((n - 1 - exponent) % (n - 1)) as f64;
                }
                order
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
