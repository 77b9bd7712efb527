//! The whole join, from rows in memory to pairs. Candidates stream through it in bounded batches.

use std::ops::Range;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::Corpus;
use super::device::{DeviceJoin, Survivor};
use super::index::Index;
use super::rows::{PREFETCHED, UnitRows};
use crate::base::outcome::Cancel;
use crate::base::units;
use crate::engine::Exec;
use crate::skip;

pub(crate) const MAX_PAIRS: usize = 50_000_000;
/// The most candidates held at once, unless a single row has more.
pub(crate) const BATCH_CANDIDATES: usize = 1 << 23;
/// A score this far below the threshold still matches, so that identical rows do at 1.
const TOLERANCE: f64 = 1e-12;

const TASKS_PER_THREAD: usize = 16;
/// Fewer candidates are not worth a task.
const MIN_TASK_CANDIDATES: usize = 2048;

/// The stages of a join's time, in order.
pub(crate) const STAGES: [&str; 6] =
    ["normalise", "index", "upload", "candidates", "filter", "score"];

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Pair {
    /// The lower row first.
    pub rows: [u32; 2],
    pub score: f64,
}

/// The least score that matches. Rows with nothing in common never do.
pub(crate) fn min_matching_score(threshold: f64) -> f64 {
    (threshold - TOLERANCE).max(f64::MIN_POSITIVE)
}

/// A join's output, and the memory that the next one reuses.
#[derive(Default)]
pub(crate) struct Join {
    pub rows: UnitRows,
    pub index: Index,
    /// In ascending order of their rows.
    pub pairs: Vec<Pair>,
    pub candidates: u64,

    tasks: Vec<ProbeTask>,
    filtered: Vec<Survivor>,
}

/// One task's share of a batch.
#[derive(Default)]
struct ProbeTask {
    candidates: Vec<[u32; 2]>,
    matches: Vec<Pair>,
}

impl Join {
    pub(crate) fn run(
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
        let (mut first, min_score) = (0, min_matching_score(threshold));
        while first < corpus.rows() {
            exec.stage("candidates")?;
            first = match &mut device {
                Some(device) => self.batch_on_gpu(first, min_score, device, exec)?,
                None => self.batch_on_cpu(first, min_score, exec)?,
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
    pub(crate) fn prepare(
        &mut self,
        corpus: &Corpus,
        threshold: f64,
        exec: &mut Exec<'_>,
    ) -> Result<()> {
        self.pairs.clear();
        self.candidates = 0;
        exec.stage("normalise")?;
        self.rows.fill(corpus);
        exec.stage("index")?;
        self.index.build(corpus, &self.rows, threshold);
        Ok(())
    }

    /// Fills the tasks with the candidates of a batch of rows, and returns the row after it.
    fn probe(&mut self, first: usize, exec: &Exec<'_>) -> Result<usize> {
        let (index, cancel) = (&self.index, exec.cancel());
        let batch = index.run_from(first, self.rows.spans.len(), BATCH_CANDIDATES);
        let total: usize = index.max_candidates[batch.clone()].iter().map(|&n| n as usize).sum();
        let share =
            (total / (TASKS_PER_THREAD * rayon::current_num_threads())).max(MIN_TASK_CANDIDATES);
        let next = |last: &Range<usize>| {
            (last.end < batch.end).then(|| index.run_from(last.end, batch.end, share))
        };
        let runs: Vec<_> = std::iter::successors(next(&(first..first)), next).collect();
        self.tasks.resize_with(runs.len(), ProbeTask::default);
        self.tasks.par_iter_mut().zip(runs).with_max_len(1).try_for_each(|(task, run)| {
            task.candidates.clear();
            index.probe(run, &mut task.candidates);
            cancel.check()
        })?;
        self.candidates += self.tasks.iter().map(|task| task.candidates.len() as u64).sum::<u64>();
        Ok(batch.end)
    }

    /// Adds those of the tasks' candidates that match.
    fn score(&mut self, min_score: f64, cancel: &Cancel) -> Result<()> {
        let unit = &self.rows;
        self.tasks.par_iter_mut().with_max_len(1).try_for_each(|task| {
            task.matches.clear();
            task.candidates.chunks(PREFETCHED).try_for_each(|candidates| {
                unit.prefetch(&unit.weights, candidates);
                let scored = candidates.iter().map(|&rows| Pair { rows, score: unit.score(rows) });
                task.matches.extend(scored.filter(|pair| pair.score >= min_score));
                cancel.check()
            })
        })?;
        self.tasks.iter().for_each(|task| self.pairs.extend_from_slice(&task.matches));
        Ok(())
    }

    fn batch_on_cpu(&mut self, first: usize, min_score: f64, exec: &mut Exec<'_>) -> Result<usize> {
        let next = self.probe(first, exec)?;
        exec.stage("score")?;
        self.score(min_score, exec.cancel())?;
        Ok(next)
    }

    fn batch_on_gpu(
        &mut self,
        first: usize,
        min_score: f64,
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
                (next, device.send(self.tasks.iter().map(|task| &task.candidates[..]), exec)?)
            }
        };
        exec.stage("filter")?;
        device.filter(count, min_score, &mut self.filtered, exec)?;

        exec.stage("score")?;
        let known = self.rows.spans.len() as u32;
        ensure!(
            self.filtered.iter().all(|survivor| survivor.rows.iter().all(|&row| row < known)),
            "the GPU returned a row that does not exist"
        );
        self.filtered.par_sort_unstable_by_key(|Survivor { rows: [i, j], .. }| {
            u64::from(*i) << 32 | u64::from(*j)
        });
        if device.exact {
            let share =
                self.filtered.len().div_ceil(TASKS_PER_THREAD * rayon::current_num_threads());
            let shares = self.filtered.par_chunks(share.max(MIN_TASK_CANDIDATES));
            self.tasks.resize_with(shares.len(), ProbeTask::default);
            self.tasks.par_iter_mut().zip(shares).for_each(|(task, survivors)| {
                task.candidates.clear();
                task.candidates.extend(survivors.iter().map(|survivor| survivor.rows));
            });
            self.score(min_score, exec.cancel())?;
        } else {
            // `clamp` keeps a NaN, which must reach the verifier.
            let rounded = |&Survivor { rows, score }: &Survivor| Pair {
                rows,
                score: score.clamp(-1.0, 1.0).into(),
            };
            self.pairs.extend(self.filtered.iter().map(rounded));
        }
        Ok(next)
    }
}
