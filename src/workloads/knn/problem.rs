//! One search, and its answer.

use anyhow::Result;

use crate::engine::Span;
use crate::input::npy;
use crate::report::{Job, Work};

/// Every dot product, with nothing selected.
pub(super) const PAIRWISE: &str = "pairwise";

#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// n rows of `d` values, where n is above `k`.
    pub points: &'a [f32],
    pub d: usize,
    pub k: usize,
}

/// For each row, `k` indices and their distances, nearest first.
#[derive(Clone, Debug, PartialEq)]
pub struct Neighbours {
    pub indices: Vec<u32>,
    pub distances: Vec<f32>,
}

impl<'a> Problem<'a> {
    pub(crate) fn n(&self) -> usize {
        self.points.len() / self.d
    }

    pub fn row(&self, index: usize) -> &'a [f32] {
        &self.points[index * self.d..][..self.d]
    }

    /// Counts each pair once, since the distance is symmetric.
    pub(super) fn work(&self) -> Work {
        let (n, d, k) = (self.n() as f64, self.d as f64, self.k as f64);
        let bytes = n * (4.0 * d + 8.0 * k);
        Work { flops: n * (n - 1.0) * d, bytes, items: n, working_set: bytes }
    }
}

impl Neighbours {
    /// An answer that no verifier accepts.
    pub(super) fn poisoned(problem: &Problem<'_>) -> Self {
        let count = problem.n() * problem.k;
        Self { indices: vec![u32::MAX; count], distances: vec![f32::NAN; count] }
    }

    pub(super) fn write(&self, problem: &Problem<'_>, job: &Job) -> Result<()> {
        let shape = [problem.n(), problem.k];
        if let Some(path) = job.output("neighbors") {
            npy::write(path, &shape, self.indices.iter().map(|&index| i64::from(index)))?;
        }
        if let Some(path) = job.output("distances") {
            npy::write(path, &shape, self.distances.iter().copied())?;
        }
        Ok(())
    }
}

pub(super) fn selects(span: Span) -> bool {
    span.name != PAIRWISE
}
