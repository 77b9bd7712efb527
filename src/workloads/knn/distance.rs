//! Cosine distances in f64, and how far an answer's may lie from them.

use rayon::prelude::*;

use super::Problem;

/// Half the gap between neighbouring f32 values just above 1.
pub(crate) const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;
/// From here up, 1 - cos in f32 does not cancel. Mirrored in `knn/common.wgsl`.
pub(crate) const FAR: f32 = 0.5;
/// Less is the noise between parallel rows, which must tie at 0. Mirrored in `knn/common.wgsl`.
pub(crate) const MIN_DISTANCE: f32 = 1.0 / (1_u128 << 70) as f32;
/// The distance between rows that differ in the last bit of every value.
const LAST_BIT_DISTANCE: f64 = 4.0 * ROUNDING * ROUNDING;

/// The most that an f32 cosine of rows of `d` values may be off: a partial sum is at most 1, so
/// each addition rounds by at most half of [`ROUNDING`], and normalising costs a few more.
pub(crate) fn cosine_error(d: usize) -> f64 {
    ROUNDING * (24.0 + d as f64 / 2.0)
}

/// What the error of a distance is relative to.
pub(crate) fn error_scale(distance: f64) -> f64 {
    distance.max(LAST_BIT_DISTANCE)
}

/// The most that a distance may be off. Below [`FAR`] it is a sum of `d` squares, which cannot
/// cancel, so the bound shrinks with it.
pub(crate) fn tolerance(d: usize, distance: f64) -> f64 {
    cosine_error(d) * (error_scale(distance) / f64::from(FAR)).min(1.0)
}

/// The f64 sum of `term` over two rows, in lanes that the compiler can vectorise.
#[inline(always)]
pub(crate) fn sum_over(a: &[f32], b: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            sums[lane] += term(a[lane].into(), b[lane].into());
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a.into(), b.into()));
    sums.into_iter().chain(rest).sum()
}

/// A row, and the factor that brings it to unit length.
#[derive(Clone, Copy)]
pub(crate) struct UnitRow<'a> {
    values: &'a [f32],
    /// Zero for a zero row, which is at distance 1 from all.
    inverse_length: f64,
}

impl<'a> UnitRow<'a> {
    pub(crate) fn new(values: &'a [f32]) -> Self {
        let squares = sum_over(values, values, |a, b| a * b);
        Self { values, inverse_length: if squares > 0.0 { squares.sqrt().recip() } else { 0.0 } }
    }

    pub(crate) fn all(problem: &Problem<'a>) -> Vec<Self> {
        problem.points.par_chunks(problem.d).with_min_len(128).map(Self::new).collect()
    }

    pub(crate) fn is_zero(self) -> bool {
        self.inverse_length == 0.0
    }

    pub(crate) fn values(self) -> impl Iterator<Item = f64> {
        self.values.iter().map(move |&value| f64::from(value) * self.inverse_length)
    }

    /// The distance as half the squared difference, which is accurate however close the rows are.
    #[inline(always)]
    pub(crate) fn precise_distance(self, other: Self) -> f64 {
        if self.is_zero() || other.is_zero() {
            return 1.0;
        }
        let square = |a, b| f64::powi(a * self.inverse_length - b * other.inverse_length, 2);
        sum_over(self.values, other.values, square) / 2.0
    }

    /// The distance as 1 - cos, which is quicker, unless that cancels.
    #[inline(always)]
    pub(crate) fn distance(self, other: Self) -> f64 {
        let dot = sum_over(self.values, other.values, |a, b| a * b);
        let distance = 1.0 - dot * self.inverse_length * other.inverse_length;
        if distance < 1e-4 { self.precise_distance(other) } else { distance.min(2.0) }
    }
}
