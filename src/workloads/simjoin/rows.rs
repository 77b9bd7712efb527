//! Normalised rows, and the one definition of a pair's score.

use std::ops::{Add, Mul, Range};

use rayon::prelude::*;

use super::Corpus;

/// Rows of unit length, each in ascending order of dimension. A row keeps its place in the corpus,
/// so merging its repeats leaves a gap after it.
#[derive(Default)]
pub struct UnitRows {
    /// Where each row begins and ends.
    pub spans: Vec<[u32; 2]>,
    pub dims: Vec<u32>,
    pub weights: Vec<f64>,
    pub dim_count: usize,
    /// The corpus's own number for each dimension, where those were too far apart to index by.
    renumbered: Vec<u32>,
}

/// How many pairs to prefetch at a time.
pub(crate) const PREFETCHED: usize = 32;

/// Cuts `values` into consecutive parts of these lengths.
pub(crate) fn split<T>(
    mut values: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> Vec<&mut [T]> {
    lengths.map_while(|length| values.split_off_mut(..length)).collect()
}

pub(crate) fn range([start, end]: [u32; 2]) -> Range<usize> {
    start as usize..end as usize
}

impl UnitRows {
    pub(crate) fn of(corpus: &Corpus) -> Self {
        let mut rows = Self::default();
        rows.fill(corpus);
        rows
    }

    /// Replaces the rows, and reuses their memory.
    pub(crate) fn fill(&mut self, corpus: &Corpus) {
        self.spans.resize(corpus.rows(), [0; 2]);
        self.dims.resize(corpus.dims.len(), 0);
        self.weights.resize(corpus.dims.len(), 0.0);
        let blocks = corpus.blocks();
        let lengths = || blocks.iter().map(|block| corpus.entries_of(block.clone()).len());
        let spans = split(&mut self.spans, blocks.iter().map(Range::len));
        let parts =
            (&blocks, spans, split(&mut self.dims, lengths()), split(&mut self.weights, lengths()));
        let highest = parts.into_par_iter().map(|(block, spans, dims, weights)| {
            let whole = corpus.entries_of(block.clone());
            dims.copy_from_slice(&corpus.dims[whole.clone()]);
            weights.copy_from_slice(&corpus.weights[whole.clone()]);
            for (row, span) in block.clone().zip(spans) {
                let own = corpus.entries_of(row..row + 1);
                let local = own.start - whole.start..own.end - whole.start;
                let length = merge_repeats(&mut dims[local.clone()], &mut weights[local.clone()]);
                let length = normalise(&mut weights[local][..length]);
                *span = [own.start as u32, (own.start + length) as u32];
            }
            dims.iter().copied().max().unwrap_or(0)
        });
        self.dim_count = highest.max().unwrap_or(0) as usize + 1;
        self.renumbered.clear();
        if self.dim_count > 2 * self.dims.len() {
            self.renumber();
        }
    }

    /// Numbers the dimensions densely, in the same order.
    fn renumber(&mut self) {
        let known = &mut self.renumbered;
        known.extend_from_slice(&self.dims);
        known.par_sort_unstable();
        known.dedup();
        self.dims
            .par_iter_mut()
            .for_each(|dim| *dim = known.partition_point(|other| other < dim) as u32);
        self.dim_count = known.len().max(1);
    }

    /// A dimension as the corpus numbers it.
    pub(crate) fn original_dim(&self, dim: u32) -> u32 {
        self.renumbered.get(dim as usize).copied().unwrap_or(dim)
    }

    pub(crate) fn length(&self, row: u32) -> usize {
        range(self.spans[row as usize]).len()
    }

    /// The cosine of two rows, summed in ascending order of dimension.
    pub(crate) fn score(&self, pair: [u32; 2]) -> f64 {
        self.dot(&self.weights, pair).min(1.0)
    }

    /// The dot product of two rows under `weights`, which may be rounded copies of their own.
    pub(crate) fn dot<W>(&self, weights: &[W], pair: [u32; 2]) -> W
    where
        W: Copy + Default + Add<Output = W> + Mul<Output = W>,
    {
        let mut sum = W::default();
        self.for_each_shared(pair, |a, b| sum = sum + weights[a] * weights[b]);
        sum
    }

    /// Starts loading these pairs' rows. Their cache misses then overlap, which they cannot behind
    /// the unpredictable end of each dot product.
    pub(crate) fn prefetch<W: Copy>(&self, weights: &[W], pairs: &[[u32; 2]]) {
        for &row in pairs.as_flattened() {
            let [start, end] = self.spans[row as usize];
            for at in [start, end.wrapping_sub(1)].map(|at| at as usize) {
                std::hint::black_box((self.dims.get(at).copied(), weights.get(at).copied()));
            }
        }
    }

    /// Visits the places of the two rows' entries for each dimension that they share.
    #[inline]
    pub(crate) fn for_each_shared(&self, pair: [u32; 2], mut visit: impl FnMut(usize, usize)) {
        let [left, right] = pair.map(|row| range(self.spans[row as usize]));
        let (left_dims, right_dims) = (&self.dims[..left.end], &self.dims[..right.end]);
        let (mut a, mut b) = (left.start, right.start);
        while let (Some(x), Some(y)) = (left_dims.get(a), right_dims.get(b)) {
            if x == y {
                visit(a, b);
            }
            a += usize::from(x <= y);
            b += usize::from(y <= x);
        }
    }

    /// The weights rounded to f32, into `out`.
    pub(crate) fn round_weights(&self, out: &mut Vec<f32>) {
        let weights = self.weights.par_iter().with_min_len(1 << 14);
        weights.map(|&weight| weight as f32).collect_into_vec(out);
    }

    /// The most that a pair's f32 dot product can differ from its score.
    ///
    /// With m shared dimensions, each product passes through at most m + 2 roundings, in any order
    /// of summing, and the products' sizes add up to at most 1. `margin` in
    /// `kernels/simjoin/dots.wgsl` mirrors it.
    pub(crate) fn f32_margin(&self, [i, j]: [u32; 2]) -> f64 {
        (self.length(i).min(self.length(j)) + SPARE_ROUNDINGS) as f64 * ROUNDING
    }
}

/// The weights' own two roundings, the threshold's, and that of the comparison.
pub(crate) const SPARE_ROUNDINGS: usize = 4;
/// WGSL may round in either direction, so one rounding errs by up to 2^-23. The rest covers their
/// compounding over the longest row.
pub(crate) const ROUNDING: f64 = 1.15 * f32::EPSILON as f64;

/// Sorts a row and adds up its repeats in their given order. Returns its new length.
fn merge_repeats(dims: &mut [u32], weights: &mut [f64]) -> usize {
    if dims.is_sorted_by(|a, b| a < b) {
        return dims.len();
    }
    let mut entries: Vec<_> = std::iter::zip(&*dims, &*weights).map(|(&d, &w)| (d, w)).collect();
    entries.sort_by_key(|&(dim, _)| dim);
    let mut length = 0;
    for run in entries.chunk_by(|a, b| a.0 == b.0) {
        (dims[length], weights[length]) = (run[0].0, run.iter().map(|entry| entry.1).sum());
        length += 1;
    }
    length
}

/// Scales a row to unit length. Returns its length, which is 0 if it has no direction.
fn normalise(weights: &mut [f64]) -> usize {
    let squares = |weights: &[f64]| weights.iter().map(|weight| weight * weight).sum::<f64>();
    let mut total = squares(weights);
    if !(1e-200..1e200).contains(&total) {
        let largest = weights.iter().fold(0.0, |largest, weight| weight.abs().max(largest));
        if largest == 0.0 {
            return 0;
        }
        weights.iter_mut().for_each(|weight| *weight /= largest);
        total = squares(weights);
    }
    let norm = total.sqrt();
    weights.iter_mut().for_each(|weight| *weight /= norm);
    weights.len()
}
