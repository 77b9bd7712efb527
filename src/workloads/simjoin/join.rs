//! The whole join, from rows in memory to pairs. Candidates stream through it in bounded batches.

use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;

use super::Corpus;
use super::device::{DeviceJoin, Survivor};
use super::index::Index;
use super::rows::{PREFETCHED, UnitRows};
use crate::engine::Exec;
use crate::{skip, units};

pub const MAX_PAIRS: usize = 50_000_000;
/// The most candidates held at once, unless a single row has more.
pub const BATCH_CANDIDATES: usize = 1 << 23;
/// A score this far below the threshold still matches, so that identical rows do at 1.
const TOLERANCE: f64 = 1e-12;

/// The stages of a join's time, in order.
pub const STAGES: [&str; 6] = ["normalise", "index", "upload", "candidates", "filter", "score"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    /// The lower row first.
    pub rows: [u32; 2],
    pub score: f64,
}

/// The least score that matches. Rows with nothing in common never do.
pub fn least_score(threshold: f64) -> f64 {
    (threshold - TOLERANCE).max(f64::MIN_POSITIVE)
}

/// A join's output, and the memory that the next one reuses.
#[derive(Default)]
pub struct Join {
    pub rows: UnitRows,
    pub index: Index,
    /// In ascending order of their rows.
    pub pairs: Vec<Pair>,
    pub candidates: u64,
    /// The candidates that passed the GPU's filter.
    pub survivors: u64,
    pieces: Vec<Piece>,
    filtered: Vec<Survivor>,
}

/// One task's share of a batch.
#[derive(Default)]
struct Piece {
    candidates: Vec<[u32; 2]>,
    matches: Vec<Pair>,
}

impl Join {
    pub fn run(
        &mut self,
        corpus: &Corpus,
        threshold: f64,
        mut device: Option<&mut DeviceJoin>,
        exec: &mut Exec<'_>,
    ) -> Result<()> {
        self.prepare(corpus, threshold, exec)?;
        if let Some(device) = &mut device {
            exec.stage("upload")?;
            device.upload(&self.rows, &self.index, exec)?;
        }
        let (mut first, least) = (0, least_score(threshold));
        while first < corpus.rows() {
            exec.stage("candidates")?;
            first = match &mut device {
                Some(device) => self.batch_on_gpu(first, least, device, exec)?,
                None => self.batch_on_cpu(first, least, exec)?,
            };
            if self.pairs.len() > MAX_PAIRS {
                skip!(
                    "the first {} rows already give {} pairs, past the limit of {}",
                    units::count(first),
                    units::count(self.pairs.len()),
                    units::count(MAX_PAIRS)
                );
            }
        }
        Ok(())
    }

    /// Normalises and indexes the rows.
    pub fn prepare(&mut self, corpus: &Corpus, threshold: f64, exec: &mut Exec<'_>) -> Result<()> {
        self.pairs.clear();
        (self.candidates, self.survivors) = (0, 0);
        exec.stage("normalise")?;
        self.rows.fill(corpus);
        exec.stage("index")?;
        self.index.build(corpus, &self.rows, threshold);
        Ok(())
    }

    /// Fills the pieces with the candidates of a batch of rows, and returns the row after it.
    fn probe(&mut self, first: usize, exec: &Exec<'_>) -> Result<usize> {
        let (index, cancel) = (&self.index, exec.cancel());
        let batch = index.run_from(first, self.rows.spans.len(), BATCH_CANDIDATES);
        let most: usize = index.most_candidates[batch.clone()].iter().map(|&n| n as usize).sum();
        let share = (most / (16 * rayon::current_num_threads())).max(2048);
        let next = |last: &Range<usize>| {
            (last.end < batch.end).then(|| index.run_from(last.end, batch.end, share))
        };
        let runs: Vec<_> = std::iter::successors(next(&(first..first)), next).collect();
        self.pieces.resize_with(runs.len(), Piece::default);
        self.pieces.par_iter_mut().zip(runs).with_max_len(1).try_for_each(|(piece, run)| {
            piece.candidates.clear();
            index.probe(run, &mut piece.candidates);
            cancel.check()
        })?;
        self.candidates +=
            self.pieces.iter().map(|piece| piece.candidates.len() as u64).sum::<u64>();
        Ok(batch.end)
    }

    fn batch_on_cpu(&mut self, first: usize, least: f64, exec: &mut Exec<'_>) -> Result<usize> {
        let next = self.probe(first, exec)?;
        exec.stage("score")?;
        let (unit, cancel) = (&self.rows, exec.cancel());
        self.pieces.par_iter_mut().with_max_len(1).try_for_each(|piece| {
            piece.matches.clear();
            piece.candidates.chunks(PREFETCHED).try_for_each(|candidates| {
                unit.prefetch(&unit.weights, candidates);
                piece
                    .matches
                    .extend(candidates.iter().filter_map(|&rows| matched(unit, rows, least)));
                cancel.check()
            })
        })?;
        self.pieces.iter().for_each(|piece| self.pairs.extend_from_slice(&piece.matches));
        Ok(next)
    }

    fn batch_on_gpu(
        &mut self,
        first: usize,
        least: f64,
        device: &mut DeviceJoin,
        exec: &mut Exec<'_>,
    ) -> Result<usize> {
        let (next, count) = match device.probe(&self.index, first, exec)? {
            Some((next, count)) => {
                self.candidates += count as u64;
                (next, count)
            }
            None => {
                let next = self.probe(first, exec)?;
                exec.stage("upload")?;
                (next, device.send(self.pieces.iter().map(|piece| &piece.candidates[..]), exec)?)
            }
        };
        exec.stage("filter")?;
        device.filter(count, least, &mut self.filtered, exec)?;
        self.survivors += self.filtered.len() as u64;

        exec.stage("score")?;
        let known = self.rows.spans.len() as u32;
        anyhow::ensure!(
            self.filtered.iter().all(|survivor| survivor.rows.iter().all(|&row| row < known)),
            "the GPU returned a row that does not exist"
        );
        self.filtered.par_sort_unstable_by_key(|Survivor { rows: [i, j], .. }| {
            u64::from(*i) << 32 | u64::from(*j)
        });
        let (unit, exact, start) = (&self.rows, device.exact, self.pairs.len());
        let scored = self.filtered.par_iter().with_min_len(512).map(|&Survivor { rows, score }| {
            // `clamp` keeps a NaN, which must reach the verifier.
            let score = if exact { unit.score(rows) } else { f64::from(score.clamp(-1.0, 1.0)) };
            Pair { rows, score }
        });
        self.pairs.par_extend(scored);
        if exact {
            self.pairs.extract_if(start.., |pair| pair.score < least).for_each(drop);
        }
        Ok(next)
    }
}

fn matched(unit: &UnitRows, rows: [u32; 2], least: f64) -> Option<Pair> {
    Some(Pair { rows, score: unit.score(rows) }).filter(|pair| pair.score >= least)
}
