//! Checks an answer against f64 distances.
//!
//! Every row's list is checked for form and for its distances. Whether a nearer row was missed
//! takes n distances a row, so on large problems that is checked for a seeded sample.

use anyhow::Result;
use rand::RngExt;
use rayon::prelude::*;

use super::distance::{UnitRow, error_scale, tolerance};
use super::{Neighbours, Problem};
use crate::base::outcome::Cancel;
use crate::base::random::generator;
use crate::base::stats::{quantile, worst};
use crate::engine::{Verification, sample_indices};

/// Multiply-adds that each thread may spend on the search for missed neighbours.
const MAX_OPS_PER_THREAD: usize = 1 << 28;
const MIN_ROWS: usize = 64;
/// Rows that share one pass over the points.
const ROWS_PER_PASS: usize = 4;

struct Verifier<'a> {
    problem: &'a Problem<'a>,
    rows: Vec<UnitRow<'a>>,
    answer: &'a Neighbours,
}

struct RowMismatch {
    row: usize,
    expected: String,
    actual: String,
}

impl Verifier<'_> {
    #[inline(always)]
    fn distance(&self, a: usize, b: usize) -> f64 {
        self.rows[a].distance(self.rows[b])
    }

    fn list(&self, row: usize) -> (&[u32], &[f32]) {
        let range = row * self.problem.k..(row + 1) * self.problem.k;
        (&self.answer.indices[range.clone()], &self.answer.distances[range])
    }

    /// The row's largest absolute and relative errors, if its list is well formed and right.
    fn check_list(&self, row: usize) -> Result<[f64; 2], RowMismatch> {
        let (indices, distances) = self.list(row);
        let mismatch = |expected: &str, actual: String| {
            Err(RowMismatch { row, expected: expected.to_owned(), actual })
        };
        let mut largest = [0.0; 2];
        for (rank, (&index, &distance)) in indices.iter().zip(distances).enumerate() {
            if index as usize >= self.problem.n()
                || index as usize == row
                || indices[..rank].contains(&index)
            {
                return mismatch("distinct other rows", format!("index {index} at place {rank}"));
            }
            let expected = self.distance(row, index as usize);
            let error = (f64::from(distance) - expected).abs();
            largest = [worst(largest[0], error), worst(largest[1], error / error_scale(expected))];
            if !(0.0..=2.0).contains(&distance) || error > tolerance(self.problem.d, expected) {
                return mismatch(
                    &format!("distance {expected} to row {index}"),
                    distance.to_string(),
                );
            }
            if rank > 0 && (distances[rank - 1], indices[rank - 1]) > (distance, index) {
                return mismatch(
                    "neighbours in ascending order",
                    format!("row {index} at place {rank}"),
                );
            }
        }
        Ok(largest)
    }

    /// How many of the row's neighbours are among its true k nearest, and any that it missed.
    fn check_nearest(&self, row: usize, all: &[f64]) -> (usize, Option<RowMismatch>) {
        let indices = self.list(row).0;
        let slack = |distance| 2.0 * tolerance(self.problem.d, distance);
        let listed = || {
            indices
                .iter()
                .map(|&index| index as usize)
                .filter(|&index| index < all.len() && index != row)
        };
        let farthest = listed().map(|index| all[index]).fold(0.0, f64::max);
        let mut candidates: Vec<_> =
            (0..all.len()).filter(|&other| other != row && all[other] <= farthest).collect();
        candidates.sort_by(|&a, &b| all[a].total_cmp(&all[b]));
        candidates.truncate(self.problem.k);
        let true_farthest = candidates.last().map_or(0.0, |&other| all[other]);
        let hits =
            listed().filter(|&index| all[index] <= true_farthest + slack(all[index])).count();

        // Rounding excuses near ties. Equal rows, and zero rows, tie exactly in any arithmetic.
        let ties = |a: usize, b: usize| {
            self.rows[row].is_zero() || self.problem.row(a) == self.problem.row(b)
        };
        let displaces = |candidate: usize, index: usize| {
            all[candidate] < all[index] - slack(all[index])
                || candidate < index && all[candidate] == all[index] && ties(candidate, index)
        };
        let left_out =
            candidates.into_iter().filter(|&candidate| !indices.contains(&(candidate as u32)));
        let missed = left_out
            .filter_map(|candidate| {
                Some((candidate, listed().rfind(|&index| displaces(candidate, index))?))
            })
            .next();
        let describe = |index: usize| format!("row {index} at distance {}", all[index]);
        (
            hits,
            missed.map(|(candidate, index)| RowMismatch {
                row,
                expected: describe(candidate),
                actual: describe(index),
            }),
        )
    }

    fn search(&self, rows: &[usize], cancel: &Cancel) -> Result<Vec<(usize, Option<RowMismatch>)>> {
        let mut all = vec![vec![0.0; self.problem.n()]; rows.len()];
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for other in 0..self.problem.n() {
                    if other % 4096 == 0 {
                        cancel.check()?;
                    }
                    for (&row, all) in rows.iter().zip(&mut all) {
                        all[other] = self.distance(row, other);
                    }
                }
                anyhow::Ok(())
            },
        )?;
        Ok(rows.iter().zip(&all).map(|(&row, all)| self.check_nearest(row, all)).collect())
    }
}

pub fn verify(
    problem: &Problem<'_>,
    answer: &Neighbours,
    seed: u64,
    cancel: &Cancel,
) -> Result<Verification> {
    let n = problem.n();
    let verifier = Verifier { problem, rows: UnitRow::all(problem), answer };
    let lists = (0..n).into_par_iter().map(|row| cancel.check().map(|()| verifier.check_list(row)));
    let lists: Vec<_> = lists.collect::<Result<_>>()?;
    let max_rows = MAX_OPS_PER_THREAD * rayon::current_num_threads() / (n * (problem.d + 32));
    let rows = sample_indices(n, max_rows.max(MIN_ROWS), seed);
    let searches = rows.par_chunks(ROWS_PER_PASS).map(|rows| verifier.search(rows, cancel));
    let (hits, missed): (Vec<_>, Vec<_>) =
        searches.collect::<Result<Vec<_>>>()?.into_iter().flatten().unzip();

    let mut verification = Verification::new(rows.len(), n, "rows");
    verification
        .metric("recall", hits.iter().sum::<usize>() as f64 / (rows.len() * problem.k) as f64);
    if lists.iter().all(Result::is_ok) {
        for (at, name) in ["max_distance_error", "max_relative_distance_error"].iter().enumerate() {
            let errors = lists.iter().flatten().map(|errors| errors[at]);
            verification.metric(name, errors.fold(0.0, worst));
        }
    }
    for mismatch in lists.into_iter().filter_map(Result::err).chain(missed.into_iter().flatten()) {
        verification.mismatch(
            format_args!("row {}", mismatch.row),
            mismatch.expected,
            mismatch.actual,
        );
    }
    Ok(verification)
}

/// The range that nearly all distances lie in, for the picture's colours.
pub(crate) fn usual_distances(problem: &Problem<'_>, seed: u64) -> (f32, f32) {
    let mut random = generator(seed, 0);
    let mut draw = || UnitRow::new(problem.row(random.random_range(0..problem.n())));
    let mut distances: Vec<_> = (0..500).map(|_| draw().distance(draw())).collect();
    distances.sort_by(f64::total_cmp);
    (quantile(&distances, 0.005) as f32, quantile(&distances, 0.995) as f32)
}
