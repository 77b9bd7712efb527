//! A seeded corpus that resembles TF-IDF text, with planted near-duplicates.

use anyhow::Result;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{Corpus, require_room};
use crate::base::random::generator;

/// The share of rows that copy an earlier one.
const PLANTED: f64 = 0.1;
/// The most of a copy that is replaced.
const MAX_CHANGED: f64 = 0.5;

pub(crate) struct Zipf {
    pub rows: usize,
    pub mean_length: usize,
    pub vocabulary: usize,
    pub seed: u64,
}

impl Zipf {
    pub(crate) fn generate(&self) -> Result<Corpus> {
        const ROWS_AT_ONCE: usize = 1 << 14;
        require_room(self.rows, self.rows.saturating_mul(self.mean_length))?;
        let mut corpus = Corpus::default();
        for first in (0..self.rows).step_by(ROWS_AT_ONCE) {
            let batch = first..self.rows.min(first + ROWS_AT_ONCE);
            let rows: Vec<_> = batch.into_par_iter().map(|row| self.row(row)).collect();
            rows.into_iter().try_for_each(|row| corpus.push_row(row))?;
        }
        Ok(corpus)
    }

    fn row(&self, row: usize) -> Vec<(u32, f64)> {
        let mut random = generator(self.seed, row as u64);
        let mut entries = if row > 0 && random.random_bool(PLANTED) {
            let mut copy = self.row(random.random_range(0..row));
            let changed = random.random_range(0.0..MAX_CHANGED);
            for entry in &mut copy {
                if random.random_bool(changed) {
                    *entry = self.entry(&mut random);
                }
            }
            copy
        } else {
            let spread = self.mean_length / 2;
            let length = random.random_range(self.mean_length - spread..=self.mean_length + spread);
            (0..length).map(|_| self.entry(&mut random)).collect()
        };
        entries.sort_by_key(|&(dim, _)| dim);
        entries.dedup_by_key(|&mut (dim, _)| dim);
        entries
    }

    /// Each octave of ranks is equally likely, which is Zipf's law without a logarithm whose last
    /// digit would differ between machines. Rare words weigh more, as under IDF.
    fn entry(&self, random: &mut Xoshiro256PlusPlus) -> (u32, f64) {
        loop {
            let octave = random.random_range(0..=self.vocabulary.ilog2());
            let rank = random.random_range(1_u32 << octave..2 << octave);
            if rank as usize <= self.vocabulary {
                return (rank - 1, f64::from(octave + 1) * random.random_range(1.0..1.5));
            }
        }
    }
}
