//! A product against f64: a seeded sample of elements exactly, and all of them through checksums.

use rand::RngExt;
use rayon::prelude::*;

use super::Shape;
use crate::base::random::generator;
use crate::base::stats::worst;
use crate::engine::{Verification, sample_indices};
use crate::workloads::primitives::F32_ROUNDING;

/// Rows, and columns, in the sample.
const SAMPLED: usize = 96;

/// Rounding errors that are independent grow as the square root of their number. The unit is the
/// sum of the terms' magnitudes, so scaling a row or column changes nothing.
fn tolerance(k: usize) -> f64 {
    (16.0 + 2.0 * (k as f64).sqrt()) * F32_ROUNDING
}

/// An element's f64 value, and the sum of its terms' magnitudes.
type DotSum = (f64, f64);

fn dot(terms: impl Iterator<Item = (f32, DotSum)>) -> DotSum {
    terms.fold((0.0, 0.0), |(sum, size), (x, (y, y_size))| {
        (sum + f64::from(x) * y, size + f64::from(x.abs()) * y_size)
    })
}

fn exact(value: f32) -> DotSum {
    (value.into(), value.abs().into())
}

/// The sampled elements of A x B, by row and column.
fn sample(Shape { m, n, k }: Shape, [a, b]: [&[f32]; 2], seed: u64) -> Vec<(usize, usize, DotSum)> {
    let rows = sample_indices(m, SAMPLED, seed);
    let of_column = |j: usize| {
        let column: Vec<_> = b[j..].iter().step_by(n).copied().collect();
        let element = |&i: &usize| {
            (i, j, dot(a[i * k..][..k].iter().zip(&column).map(|(&x, &y)| (x, exact(y)))))
        };
        rows.iter().map(element).collect::<Vec<_>>()
    };
    sample_indices(n, SAMPLED, !seed).into_par_iter().flat_map_iter(of_column).collect()
}

/// Checks `c` against the product of `inputs`. Where those were rounded from `originals`, the error
/// that is reported includes that rounding.
pub(crate) fn check(
    shape: Shape,
    inputs: [&[f32]; 2],
    originals: Option<[&[f32]; 2]>,
    c: &[f32],
    seed: u64,
) -> Verification {
    let elements = sample(shape, inputs, seed);
    let mut verification = Verification::new(elements.len(), c.len(), "elements");
    for &(i, j, (expected, size)) in &elements {
        let actual = c[i * shape.n + j].into();
        verification.expect_close(
            format_args!("row {i}, column {j}"),
            expected,
            actual,
            tolerance(shape.k) * size,
        );
    }
    check_rows(shape, inputs, c, seed, &mut verification);

    let elements = originals.map_or(elements, |originals| sample(shape, originals, seed));
    let errors = elements.iter().map(|&(i, j, (expected, size))| {
        (f64::from(c[i * shape.n + j]) - expected).abs() / size.max(f64::MIN_POSITIVE)
    });
    let squares: f64 = errors.clone().map(|error| error * error).sum();
    verification.metric("rms_error", (squares / elements.len() as f64).sqrt());
    verification.metric("max_error", errors.fold(0.0, worst));
    verification
}

/// Freivalds' check: C w against A (B w), for weights with random signs that even out B's columns.
fn check_rows(
    Shape { n, k, .. }: Shape,
    [a, b]: [&[f32]; 2],
    c: &[f32],
    seed: u64,
    verification: &mut Verification,
) {
    let larger = |mut max_abs: Vec<f32>, row: &[f32]| {
        max_abs.iter_mut().zip(row).for_each(|(max_abs, x)| *max_abs = max_abs.max(x.abs()));
        max_abs
    };
    let rows_per_task = k.div_ceil(rayon::current_num_threads());
    let largest =
        b.par_chunks(n * rows_per_task).map(|rows| rows.chunks(n).fold(vec![0.0; n], larger));
    let largest = largest.reduce_with(|left, right| larger(left, &right)).unwrap_or_default();
    let mut random = generator(seed, 0);
    let weight = |&max_abs: &f32| {
        exact(if random.random() { 1.0 } else { -1.0 } / max_abs.max(f32::MIN_POSITIVE))
    };
    let weights: Vec<_> = largest.iter().map(weight).collect();

    let times = |matrix: &[f32], vector: &[DotSum]| -> Vec<DotSum> {
        let rows = matrix.par_chunks(vector.len());
        rows.map(|row| dot(row.iter().copied().zip(vector.iter().copied()))).collect()
    };
    let sums = std::iter::zip(times(a, &times(b, &weights)), times(c, &weights));
    let allowed = 2.0 * tolerance(k) / (n as f64).sqrt();
    for (i, ((expected, size), (actual, _))) in sums.enumerate() {
        verification.expect_close(
            format_args!("the checksum of row {i}"),
            expected,
            actual,
            allowed * size,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::primitives::matmul::{Data, Inputs};

    #[test]
    fn one_bad_element_is_noticed() {
        let shape = Shape { m: 150, n: 170, k: 40 };
        for data in [Data::Uniform, Data::Scaled] {
            let Inputs { a, b, .. } = Inputs::generate(shape, data, 1).unwrap();
            let element =
                |at: usize| (0..40).map(|k| a[at / 170 * 40 + k] * b[k * 170 + at % 170]).sum();
            let right: Vec<f32> = (0..150 * 170).map(element).collect();
            assert_eq!(check(shape, [&a, &b], None, &right, 1).wrong(), None);
            // Most of these lie outside the sample.
            for at in (0..right.len()).step_by(1013) {
                for bad in [f32::NAN, right[at] * -1000.0] {
                    let mut c = right.clone();
                    c[at] = bad;
                    assert!(
                        check(shape, [&a, &b], None, &c, 1).wrong().is_some(),
                        "{data:?} {at} {bad}"
                    );
                }
            }
        }
    }
}
