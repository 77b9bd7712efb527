//! Pairs for people: the rows of the pair table, and the CSV file.

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use super::Corpus;
use super::join::Pair;
use super::rows::UnitRows;
use crate::base::files;

/// How many pairs a result file keeps.
const PAIRS_KEPT: usize = 100;
const MAX_DIMENSIONS: usize = 24;

pub struct SharedDimension {
    /// Its word, or else its number.
    pub name: String,
    /// In each of the two normalised rows.
    pub weights: [f32; 2],
}

pub struct PairDetails {
    pub rows: [u32; 2],
    pub score: f64,
    /// Empty where the corpus has none.
    pub labels: [String; 2],
    pub lengths: [usize; 2],
    pub shared_count: usize,
    /// Those that add the most to the score, first.
    pub shared: Vec<SharedDimension>,
}

impl PairDetails {
    pub(crate) fn of(pair: Pair, corpus: &Corpus, unit: &UnitRows) -> Self {
        let mut places = Vec::new();
        unit.for_each_shared(pair.rows, |a, b| places.push([a, b]));
        let product = |[a, b]: [usize; 2]| (unit.weights[a] * unit.weights[b]).abs();
        places.sort_by(|&x, &y| product(y).total_cmp(&product(x)));
        let describe = |places: &[usize; 2]| {
            let dim = unit.original_dim(unit.dims[places[0]]);
            let name = corpus.words.get(dim as usize).cloned().unwrap_or_else(|| dim.to_string());
            SharedDimension { name, weights: places.map(|at| unit.weights[at] as f32) }
        };
        Self {
            rows: pair.rows,
            score: pair.score,
            labels: pair.rows.map(|row| corpus.label(row).to_owned()),
            lengths: pair.rows.map(|row| unit.length(row)),
            shared_count: places.len(),
            shared: places.iter().take(MAX_DIMENSIONS).map(describe).collect(),
        }
    }
}

pub(crate) fn sort_by_score(pairs: &mut [Pair]) {
    pairs.par_sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(a.rows.cmp(&b.rows)));
}

/// Pairs from all through the list, best first. They carry none of the corpus's text, since people
/// share results.
pub(crate) fn sample(pairs: &[Pair]) -> Vec<Pair> {
    let count = pairs.len().min(PAIRS_KEPT);
    let mut kept: Vec<_> = (0..count).map(|nth| pairs[nth * pairs.len() / count]).collect();
    sort_by_score(&mut kept);
    kept
}

/// Writes `i,j,score`, with scores that read back to the same bits.
pub(crate) fn write_csv(pairs: &[Pair], path: &Path) -> Result<()> {
    files::replace_with(path, |file| {
        let mut out = BufWriter::new(file);
        writeln!(out, "i,j,score")?;
        for Pair { rows: [i, j], score } in pairs {
            writeln!(out, "{i},{j},{score:?}")?;
        }
        Ok(out.flush()?)
    })
}
