//! Brute force in f64. It shares no code with the join, so that it can check it.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use rayon::prelude::*;

use super::Corpus;
use super::join::{Pair, min_matching_score};
use crate::base::outcome::Cancel;
use crate::engine::{Verification, sample_indices};

/// How many entries the rows that are checked against all others may visit together.
const MAX_VISITS: usize = 300_000_000;
const MIN_ROWS: usize = 32;
/// How many entries rescoring the reported pairs may visit.
const MAX_RESCORING_VISITS: usize = 20_000_000;

pub struct Reference {
    /// Unit rows, sorted by dimension, which is numbered in order of appearance.
    rows: Vec<Vec<(u32, f64)>>,
    dim_count: usize,
    entries: usize,
}

/// What brute force made of a list of pairs.
#[derive(Default)]
pub struct Audit {
    rows_checked: usize,
    rows: usize,
    /// A pair, its true score, and the score given for it if any.
    faults: Vec<([u32; 2], f64, Option<f64>)>,
}

impl Reference {
    pub fn of(corpus: &Corpus) -> Self {
        let unit = |row| {
            let mut sums = BTreeMap::<_, f64>::new();
            corpus.row(row).for_each(|(dim, weight)| *sums.entry(dim).or_default() += weight);
            sums.retain(|_, weight| *weight != 0.0);
            let largest = sums.values().map(|weight| weight.abs()).fold(0.0, f64::max);
            let norm = sums.values().map(|weight| (weight / largest).powi(2)).sum::<f64>().sqrt();
            sums.into_iter().map(|(dim, weight)| (dim, weight / largest / norm)).collect()
        };
        let mut rows: Vec<Vec<_>> = (0..corpus.rows()).into_par_iter().map(unit).collect();
        let mut dim_count = corpus.dims.iter().max().map_or(0, |&highest| highest as usize + 1);
        if dim_count > corpus.dims.len() {
            let mut numbers = HashMap::new();
            for (dim, _) in rows.iter_mut().flatten() {
                let next = numbers.len() as u32;
                *dim = *numbers.entry(*dim).or_insert(next);
            }
            rows.par_iter_mut().for_each(|row| row.sort_unstable_by_key(|&(dim, _)| dim));
            dim_count = numbers.len();
        }
        Self { rows, dim_count, entries: corpus.dims.len() }
    }

    /// The terms of the pair's dot product.
    pub(crate) fn products(&self, [i, j]: [u32; 2]) -> impl Iterator<Item = f64> {
        let other = &self.rows[j as usize];
        let product = |&(dim, weight): &(u32, f64)| {
            Some(weight * other[other.binary_search_by_key(&dim, |entry| entry.0).ok()?].1)
        };
        self.rows[i as usize].iter().filter_map(product)
    }

    pub(crate) fn score(&self, pair: [u32; 2]) -> f64 {
        self.products(pair).sum()
    }

    /// How far two correct f64 computations of this pair's score may lie apart.
    fn rounding(&self, pair: [u32; 2]) -> f64 {
        let entries: usize = pair.iter().map(|&row| self.rows[row as usize].len()).sum();
        (entries + 8) as f64 * f64::EPSILON
    }

    /// Checks that `pairs` are in order and rightly scored, and that some rows, or all if there
    /// are few, lack none.
    pub fn audit(
        &self,
        pairs: &[Pair],
        threshold: f64,
        seed: u64,
        cancel: &Cancel,
    ) -> Result<Audit> {
        let (rows, least) = (self.rows.len(), min_matching_score(threshold));
        let misplaced = |&(index, pair): &(usize, &Pair)| {
            let [i, j] = pair.rows;
            i >= j || j as usize >= rows || index > 0 && pairs[index - 1].rows >= pair.rows
        };
        if let Some((_, pair)) = pairs.par_iter().enumerate().find_first(misplaced) {
            let faults = vec![(pair.rows, f64::NAN, Some(pair.score))];
            return Ok(Audit { rows_checked: 0, rows, faults });
        }

        let rescored = MAX_RESCORING_VISITS / (self.entries / rows + 1);
        let misscored =
            sample_indices(pairs.len(), rescored, seed).into_par_iter().filter_map(|at| {
                let Pair { rows, score } = pairs[at];
                let expected = self.score(rows);
                let right = (score - expected).abs() <= self.rounding(rows)
                    && (least..=1.0).contains(&score);
                (!right).then_some((rows, expected, Some(score)))
            });
        let mut faults: Vec<_> = misscored.collect();

        let checked =
            sample_indices(rows, (MAX_VISITS / (self.entries + rows)).max(MIN_ROWS), seed);
        let share = checked.len().div_ceil(rayon::current_num_threads());
        let missing = checked.par_chunks(share).map(|checked| {
            let (mut dense, mut missing) = (vec![0.0; self.dim_count], Vec::new());
            for &row in checked {
                cancel.check()?;
                self.rows[row].iter().for_each(|&(dim, weight)| dense[dim as usize] = weight);
                for (other, entries) in self.rows.iter().enumerate() {
                    let score: f64 = entries.iter().map(|&(dim, w)| dense[dim as usize] * w).sum();
                    let pair = [row.min(other) as u32, row.max(other) as u32];
                    if score >= least
                        && other != row
                        && score >= least + self.rounding(pair)
                        && pairs.binary_search_by_key(&pair, |pair| pair.rows).is_err()
                        && missing.is_empty()
                    {
                        missing.push((pair, score, None));
                    }
                }
                self.rows[row].iter().for_each(|&(dim, _)| dense[dim as usize] = 0.0);
            }
            Ok(missing)
        });
        faults.extend(missing.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        Ok(Audit { rows_checked: checked.len(), rows, faults })
    }
}

impl Audit {
    pub fn verification(&self) -> Verification {
        let mut verification = Verification::new(self.rows_checked, self.rows, "rows");
        for &([i, j], expected, actual) in &self.faults {
            let actual = actual.map_or("no pair".to_owned(), |score| score.to_string());
            verification.mismatch(
                format_args!("pair ({i}, {j}) against brute force"),
                expected,
                actual,
            );
        }
        verification
    }
}
