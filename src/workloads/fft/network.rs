//! The radix-2 butterfly network, in which every butterfly has its own twiddle.

use num_complex::{Complex, Complex64};
use rayon::prelude::*;
use rustfft::{FftDirection, FftNum};

use super::numbers::{narrow, root, widen};

#[derive(Clone, Debug, PartialEq)]
pub struct Network<T> {
    n: usize,
    /// Stage by stage, n/2 each.
    twiddles: Vec<Complex<T>>,
}

pub(crate) fn fits(n: usize) -> bool {
    n >= 4 && n.is_power_of_two()
}

impl<T: FftNum> Network<T> {
    pub(crate) fn new(n: usize, twiddles: Vec<Complex<T>>) -> Self {
        assert!(fits(n) && twiddles.len() == n / 2 * n.ilog2() as usize);
        Self { n, twiddles }
    }

    pub(crate) fn n(&self) -> usize {
        self.n
    }

    pub fn twiddles(&self) -> &[Complex<T>] {
        &self.twiddles
    }

    pub fn twiddles_mut(&mut self) -> &mut [Complex<T>] {
        &mut self.twiddles
    }

    /// Transforms one row in place. The inverse is unnormalised.
    pub(crate) fn apply(&self, row: &mut [Complex<T>], direction: FftDirection) {
        self.trace(row, direction, |_| {});
    }

    /// Like [`Network::apply`], showing each stage's input to `watch`.
    pub(crate) fn trace(
        &self,
        row: &mut [Complex<T>],
        direction: FftDirection,
        mut watch: impl FnMut(&[Complex<T>]),
    ) {
        conjugate_for(direction, row);
        reverse_bits(row);
        for (stage, twiddles) in self.twiddles.chunks(self.n / 2).enumerate() {
            watch(row);
            let half = 1 << stage;
            for (block, twiddles) in row.chunks_exact_mut(2 * half).zip(twiddles.chunks(half)) {
                let (upper, lower) = block.split_at_mut(half);
                for ((upper, lower), twiddle) in upper.iter_mut().zip(lower).zip(twiddles) {
                    let twiddled = twiddle * *lower;
                    (*upper, *lower) = (*upper + twiddled, *upper - twiddled);
                }
            }
        }
        conjugate_for(direction, row);
    }
}

impl Network<f64> {
    /// The network that is the FFT.
    pub(crate) fn exact(n: usize) -> Self {
        let roots: Vec<_> = (0..n / 2).into_par_iter().map(|power| root(power, n)).collect();
        let twiddle = |index: usize| {
            let half = 1 << (index / (n / 2));
            roots[index % half * (n / 2 / half)]
        };
        Self::new(n, (0..n / 2 * n.ilog2() as usize).into_par_iter().map(twiddle).collect())
    }

    pub fn narrowed(&self) -> Network<f32> {
        Network::new(self.n, self.twiddles.par_iter().copied().map(narrow).collect())
    }

    /// Turns `upstream`, the gradient of a loss at the output, into its gradient at the input, and
    /// adds its gradient at the twiddles to `gradient`. `inputs` is what [`Network::trace`] showed.
    pub(crate) fn backpropagate(
        &self,
        inputs: &[Complex64],
        direction: FftDirection,
        upstream: &mut [Complex64],
        gradient: &mut [Complex64],
    ) {
        conjugate_for(direction, upstream);
        for (stage, input) in inputs.chunks(self.n).enumerate().rev() {
            let half = 1 << stage;
            for butterfly in 0..self.n / 2 {
                let upper = butterfly / half * 2 * half + butterfly % half;
                let (lower, weight) = (upper + half, stage * self.n / 2 + butterfly);
                let difference = upstream[upper] - upstream[lower];
                gradient[weight] += difference * input[lower].conj();
                upstream[upper] += upstream[lower];
                upstream[lower] = difference * self.twiddles[weight].conj();
            }
        }
        reverse_bits(upstream);
        conjugate_for(direction, upstream);
    }
}

impl Network<f32> {
    pub(crate) fn widened(&self) -> Network<f64> {
        Network::new(self.n, self.twiddles.iter().copied().map(widen).collect())
    }

    /// How far each twiddle lies from exact, stage by stage.
    pub(crate) fn deviations(&self) -> Vec<Vec<f64>> {
        let exact = Network::exact(self.n);
        let pairs = self.twiddles.iter().zip(exact.twiddles);
        let distances: Vec<_> = pairs.map(|(&own, exact)| (widen(own) - exact).norm()).collect();
        distances.chunks(self.n / 2).map(<[f64]>::to_vec).collect()
    }
}

fn conjugate_for<T: FftNum>(direction: FftDirection, row: &mut [Complex<T>]) {
    if direction == FftDirection::Inverse {
        row.iter_mut().for_each(|value| *value = value.conj());
    }
}

fn reverse_bits<T>(row: &mut [T]) {
    let shift = usize::BITS - row.len().ilog2();
    for index in 0..row.len() {
        let partner = index.reverse_bits() >> shift;
        if index < partner {
            row.swap(index, partner);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_twiddle_belongs_to_one_butterfly() {
        let mut network = Network::exact(4);
        // Stage 0, butterfly 1 joins the bit-reversed points 2 and 3, which are inputs 1 and 3.
        network.twiddles_mut()[1] = Complex64::new(0.0, 2.0);
        let mut row = [0.0, 0.0, 0.0, 1.0].map(Complex64::from);
        network.apply(&mut row, FftDirection::Forward);
        let expected = [(0.0, 2.0), (-2.0, 0.0), (0.0, -2.0), (2.0, 0.0)];
        assert_eq!(row, expected.map(|(re, im)| Complex64::new(re, im)));
    }
}
