//! The corpus of one run, and what is known to be true of it.

use std::sync::OnceLock;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::corpus::{MAX_ROWS, Zipf};
use super::dots::random_pairs;
use super::join::{Join, MAX_PAIRS, Pair, min_matching_score};
use super::reference::Reference;
use super::rows::UnitRows;
use super::{Corpus, DECLARATION};
use crate::base::outcome::Cancel;
use crate::base::{host, units};
use crate::engine::Exec;
use crate::report::{Job, Options, Scale};

const GENERATOR_OPTIONS: [&str; 3] = ["rows", "row-length", "vocabulary"];

pub struct Problem {
    pub corpus: Corpus,
    pub unit: UnitRows,
    pub seed: u64,
    reference: OnceLock<Reference>,
}

impl Problem {
    /// The job's input, or else a generated corpus of `default_rows` unless the job says otherwise.
    pub fn load(job: &Job, seed: u64, default_rows: usize) -> Result<Self> {
        let format = job.options.get("input-format").map(String::as_str);
        let mut corpus = if let Some(path) = job.input("input") {
            if let Some(name) =
                GENERATOR_OPTIONS.iter().find(|name| job.options.contains_key(**name))
            {
                bail!("--{name} shapes the generated corpus, and cannot go with --input");
            }
            Corpus::read(path, format)?
        } else {
            ensure!(format.is_none(), "--input-format needs --input");
            let rows = job.size("rows", 1..=MAX_ROWS)?.unwrap_or(default_rows);
            let options = Options::new(&DECLARATION, job, Scale::default());
            let mean_length = options.size("row-length", 1..=100_000)?;
            let vocabulary = job.size("vocabulary", 1..=1 << 30)?.unwrap_or(2 * rows);
            Zipf { rows, mean_length, vocabulary, seed }.generate()?
        };
        if let Some(path) = job.input("labels") {
            corpus.read_labels(path)?;
        }
        corpus.require_memory()?;
        Ok(Self { unit: UnitRows::of(&corpus), corpus, seed, reference: OnceLock::new() })
    }

    pub(crate) fn reference(&self) -> &Reference {
        self.reference.get_or_init(|| Reference::of(&self.corpus))
    }

    /// Refuses a threshold whose output, estimated from random pairs, is past the limit.
    pub(crate) fn check_output_size(&self, threshold: f64) -> Result<()> {
        /// An output at the limit shows as this many matches, which tells its size within 7%.
        const MATCHES_AT_LIMIT: f64 = 200.0;
        const MAX_ENTRIES_VISITED: f64 = 1e8;
        const MIN_MATCHES: usize = 20;
        /// The output and the verifier's copy, each with room to grow.
        const BYTES_PER_PAIR: f64 = 4.0 * size_of::<Pair>() as f64;
        let (rows, all) = (self.corpus.rows(), self.corpus.all_pairs());
        let max_samples = MAX_ENTRIES_VISITED / (2 * self.corpus.dims.len() / rows + 10) as f64;
        let count = (all / MAX_PAIRS as f64 * MATCHES_AT_LIMIT).min(max_samples) as usize;
        let least = min_matching_score(threshold);
        let pairs = random_pairs(rows, count, self.seed);
        let matches = pairs.par_iter().filter(|&&pair| self.unit.score(pair) >= least).count();
        if matches < MIN_MATCHES {
            return Ok(());
        }
        let estimate = all * matches as f64 / count as f64;
        let step = 10_f64.powf(estimate.log10().floor() - 1.0);
        ensure!(
            estimate <= MAX_PAIRS as f64,
            "the threshold {threshold} would give an estimated {} pairs, past the limit of {}; \
             raise the threshold, or remove repeated rows",
            units::count(((estimate / step).round() * step) as i64),
            units::count(MAX_PAIRS)
        );
        host::require_memory(estimate * BYTES_PER_PAIR)
    }

    /// The exact pairs, found by the CPU.
    pub fn exact_pairs(&self, threshold: f64, cancel: &Cancel) -> Result<Vec<Pair>> {
        let mut join = Join::default();
        join.run(&self.corpus, threshold, None, &mut Exec::new(None, cancel)?)?;
        Ok(join.pairs)
    }
}
