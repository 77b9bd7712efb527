//! A prefix-filtered inverted index, and the candidates that it gives.
//!
//! Dimensions are ordered from rare to frequent. A row's *suffix* is the longest frequent end whose
//! norm is below the threshold, and the rest is its *prefix*. Two rows that match must share a
//! dimension of both prefixes, since otherwise all that they share lies in one row's suffix.
//!
//! Probing adds up the products over both prefixes, and a [`NormSketch`] bounds the rest. Every
//! quantity is a whole number rounded up, so no match is lost, and `kernels/simjoin/candidates.wgsl`
//! finds the very same candidates.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use parking_lot::Mutex;
use rayon::prelude::*;

use super::Corpus;
use super::rows::{UnitRows, range, split};

/// Candidates reach this far below the threshold, which covers every f64 rounding, and lets the
/// pairs through that f32 would add.
const SLACK: f64 = 1e-5;
const WEIGHT_SCALE: f64 = (1 << 15) as f64;
const NORM_SCALE: f32 = 255.0;
/// Takes a product of two norms to the scale of a product of two weights.
pub(crate) const NORMS_TO_WEIGHTS: u32 = (1_u32 << 30).div_ceil(255 * 255);
/// Dimensions fall into this many bands by the logarithm of their frequency.
const BANDS: usize = 14;

/// A fixed-point magnitude, with its dimension in a prefix or its row in a posting list.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct IndexEntry {
    id: u32,
    weight: u32,
}

/// How a row's norm is spread over the bands.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct NormSketch {
    /// The norm of the entries in each band and all the more frequent ones.
    norm_from: [u8; BANDS],
    suffix_norm: u8,
    /// The band in which the suffix begins.
    suffix_band: u8,
}

impl NormSketch {
    /// A bound on the products outside either prefix. All of them lie in the suffix that begins
    /// first, and so in the other row's bands from there on.
    fn suffix_bound(&self, other: &Self) -> u32 {
        let in_suffix_of = |a: &Self, b: &Self| {
            u32::from(a.suffix_norm) * u32::from(b.norm_from[usize::from(a.suffix_band)])
        };
        in_suffix_of(self, other).max(in_suffix_of(other, self)) * NORMS_TO_WEIGHTS
    }
}

/// One thread's sums for the row that it is probing. They are all zero between rows.
#[derive(Default)]
struct Accumulator {
    sums: Vec<u32>,
    touched: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct Index {
    /// Where each row's prefix lies in `prefixes`.
    pub prefix_spans: Vec<[u32; 2]>,
    pub prefixes: Vec<IndexEntry>,
    pub sketches: Vec<NormSketch>,
    /// Where each dimension's list begins in `postings`, and then where the last one ends.
    pub list_starts: Vec<u32>,
    /// Each list is in ascending order of row.
    pub postings: Vec<IndexEntry>,
    /// The least bound that makes a pair a candidate.
    pub min_bound: u32,
    /// The products that probing every row adds up.
    pub hits: u64,
    /// No row has more candidates than this.
    pub max_candidates: Vec<u32>,
    /// Each thread's counts of the rows that have each dimension; the first ends as their total.
    frequencies: Vec<Vec<u32>>,
    /// Each block's postings with their dimensions, by shard of dimensions.
    staged: Vec<Vec<Vec<(u32, IndexEntry)>>>,
    accumulators: Vec<Mutex<Accumulator>>,
}

impl Index {
    /// Replaces the index, and reuses its memory.
    pub(crate) fn build(&mut self, corpus: &Corpus, rows: &UnitRows, threshold: f64) {
        let min_cosine = (threshold - SLACK).max(0.0);
        self.min_bound = (min_cosine * WEIGHT_SCALE * WEIGHT_SCALE) as u32;
        let threads = rayon::current_num_threads();
        let shard_bits = rows.dim_count.div_ceil(4 * threads).next_power_of_two().ilog2();
        self.count_frequencies(rows);
        self.split_prefixes(corpus, rows, min_cosine, shard_bits);
        self.invert(rows.dim_count, shard_bits);

        let mut counts = std::mem::take(&mut self.max_candidates);
        let each_row = (0..corpus.rows()).into_par_iter().with_min_len(1024);
        each_row
            .map(|row| {
                let others = self.prefix(row).iter().map(|entry| self.list(entry.id).len() - 1);
                others.sum::<usize>().min(corpus.rows() - 1 - row) as u32
            })
            .collect_into_vec(&mut counts);
        self.max_candidates = counts;
        self.accumulators.resize_with(threads, Mutex::default);
    }

    fn count_frequencies(&mut self, rows: &UnitRows) {
        // More tables than this would cost more to add up than they save.
        let tables = (rows.dims.len() / rows.dim_count).clamp(1, rayon::current_num_threads());
        self.frequencies.resize_with(tables, Vec::new);
        self.frequencies.par_iter_mut().enumerate().for_each(|(table, counts)| {
            counts.clear();
            counts.resize(rows.dim_count, 0);
            // The gaps between rows are counted too: any order is right, so long as it is one order.
            let share = |table: usize| rows.dims.len() * table / tables;
            for &dim in &rows.dims[share(table)..share(table + 1)] {
                counts[dim as usize] += 1;
            }
        });
        const CHUNK: usize = 1 << 13;
        let (total, others) = self.frequencies.split_at_mut(1);
        total[0].par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, total)| {
            for counts in &*others {
                total.iter_mut().zip(&counts[chunk * CHUNK..]).for_each(|(sum, more)| *sum += more);
            }
        });
    }

    fn split_prefixes(
        &mut self,
        corpus: &Corpus,
        rows: &UnitRows,
        min_cosine: f64,
        shard_bits: u32,
    ) {
        self.prefix_spans.resize(corpus.rows(), [0; 2]);
        self.sketches.resize(corpus.rows(), NormSketch::default());
        self.prefixes.resize(rows.dims.len(), IndexEntry::default());
        let blocks = corpus.blocks();
        self.staged.resize_with(blocks.len(), Vec::new);
        let splitter = PrefixSplitter::new(rows, &self.frequencies[0], min_cosine);
        let entries = blocks.iter().map(|block| corpus.entries_of(block.clone()).len());
        let parts = (
            &blocks,
            split(&mut self.prefix_spans, blocks.iter().map(Range::len)),
            split(&mut self.sketches, blocks.iter().map(Range::len)),
            split(&mut self.prefixes, entries),
            &mut self.staged,
        );
        parts.into_par_iter().for_each(|(block, spans, sketches, prefixes, shards)| {
            shards.resize_with(rows.dim_count.div_ceil(1 << shard_bits), Vec::new);
            shards.iter_mut().for_each(Vec::clear);
            let base = corpus.entries_of(block.clone()).start;
            let (mut filled, mut order) = (0, Vec::new());
            for ((row, span), sketch) in block.clone().zip(spans).zip(sketches) {
                *sketch = splitter.split(row, &mut order);
                *span = [base + filled, base + filled + order.len()].map(|at| at as u32);
                for &key in &order {
                    let at = key as u32 as usize;
                    let (dim, weight) =
                        (rows.dims[at], (rows.weights[at].abs() * WEIGHT_SCALE) as u32 + 1);
                    prefixes[filled] = IndexEntry { id: dim, weight };
                    shards[(dim >> shard_bits) as usize]
                        .push((dim, IndexEntry { id: row as u32, weight }));
                    filled += 1;
                }
            }
        });
    }

    /// A counting sort of the staged postings, with each shard of dimensions on its own thread.
    fn invert(&mut self, dim_count: usize, shard_bits: u32) {
        let staged = &self.staged;
        let of_shard = |shard: usize| staged.iter().map(move |shards| &shards[shard]);
        let sizes: Vec<usize> =
            (0..staged[0].len()).map(|shard| of_shard(shard).map(Vec::len).sum()).collect();
        self.postings.resize(sizes.iter().sum(), IndexEntry::default());
        self.list_starts.resize(dim_count + 1, 0);
        let shards = self.list_starts[1..].par_chunks_mut(1 << shard_bits);
        let shards = shards.zip(split(&mut self.postings, sizes.iter().copied())).enumerate();
        let hits = shards.map(|(shard, (ends, postings))| {
            let (base, first_dim) = (sizes[..shard].iter().sum::<usize>(), shard << shard_bits);
            ends.fill(0);
            of_shard(shard).flatten().for_each(|&(dim, _)| ends[dim as usize - first_dim] += 1);
            let (mut next, mut hits) = (base as u32, 0);
            for end in &mut *ends {
                let length = std::mem::replace(end, next);
                hits += u64::from(length) * u64::from(length.saturating_sub(1)) / 2;
                next += length;
            }
            for &(dim, posting) in of_shard(shard).flatten() {
                let end = &mut ends[dim as usize - first_dim];
                postings[*end as usize - base] = posting;
                *end += 1;
            }
            hits
        });
        self.hits = hits.sum();
    }

    fn prefix(&self, row: usize) -> &[IndexEntry] {
        &self.prefixes[range(self.prefix_spans[row])]
    }

    fn list(&self, dim: u32) -> &[IndexEntry] {
        &self.postings[range([0, 1].map(|next| self.list_starts[dim as usize + next]))]
    }

    /// The longest run of rows from `first` that cannot have more than `max` candidates; at least
    /// one row.
    pub(crate) fn run_from(&self, first: usize, end: usize, max: usize) -> Range<usize> {
        let mut total = 0;
        let fits = self.max_candidates[first..end].iter().take_while(|&&more| {
            total += more as usize;
            total <= max
        });
        first..first + fits.count().max(1)
    }

    /// Adds the candidates of these rows with later ones, in ascending order.
    pub(crate) fn probe(&self, rows: Range<usize>, out: &mut Vec<[u32; 2]>) {
        let thread = rayon::current_thread_index().unwrap_or(0) % self.accumulators.len();
        let Accumulator { sums, touched } = &mut *self.accumulators[thread].lock();
        sums.resize(self.sketches.len(), 0);
        touched.resize(self.sketches.len(), 0);
        let (sums, touched) = (&mut sums[..], &mut touched[..]);
        for row in rows.filter(|&row| self.max_candidates[row] > 0) {
            let mut count = 0;
            for entry in self.prefix(row) {
                let later = self.list(entry.id).iter().rev();
                for posting in later.take_while(|posting| posting.id as usize > row) {
                    let sum = &mut sums[posting.id as usize];
                    // Branchless, since a branch here would be unpredictable.
                    touched[count] = posting.id;
                    count += usize::from(*sum == 0);
                    *sum += entry.weight * posting.weight;
                }
            }
            let (sketch, start) = (&self.sketches[row], out.len());
            for &other in &touched[..count] {
                let sum = std::mem::take(&mut sums[other as usize]);
                if sum + sketch.suffix_bound(&self.sketches[other as usize]) >= self.min_bound {
                    out.push([row as u32, other]);
                }
            }
            out[start..].sort_unstable_by_key(|pair| pair[1]);
        }
    }
}

/// Divides rows into prefix and suffix.
struct PrefixSplitter<'a> {
    rows: &'a UnitRows,
    frequencies: &'a [u32],
    min_cosine: f64,
    bands_per_logarithm: f32,
}

/// A float's bits grow as its logarithm does, which is close enough for bands.
fn logarithm(count: u32) -> f32 {
    ((count as f32).to_bits() - 1_f32.to_bits()) as f32
}

impl<'a> PrefixSplitter<'a> {
    fn new(rows: &'a UnitRows, frequencies: &'a [u32], min_cosine: f64) -> Self {
        let bands_per_logarithm = BANDS as f32 / logarithm(rows.spans.len() as u32 + 2);
        Self { rows, frequencies, min_cosine, bands_per_logarithm }
    }

    /// Leaves the prefix in `order`: each entry's frequency, above its place in the rows.
    fn split(&self, row: usize, order: &mut Vec<u64>) -> NormSketch {
        let key =
            |at: usize| u64::from(self.frequencies[self.rows.dims[at] as usize]) << 32 | at as u64;
        order.clear();
        // What no other row has cannot be shared.
        order.extend(range(self.rows.spans[row]).map(key).filter(|key| key >> 32 > 1));
        order.sort_unstable();
        let (mut in_band, mut from_here) = ([0.0; BANDS], 0.0);
        let (mut prefix, mut suffix, mut suffix_band) = (order.len(), 0.0, BANDS - 1);
        for &key in order.iter().rev() {
            let band = (logarithm((key >> 32) as u32) * self.bands_per_logarithm) as usize;
            let band = band.min(BANDS - 1);
            from_here += self.rows.weights[key as u32 as usize].powi(2);
            in_band[band] = from_here as f32;
            if from_here < self.min_cosine * self.min_cosine {
                (prefix, suffix, suffix_band) = (prefix - 1, from_here as f32, band);
            }
        }
        order.truncate(prefix);
        let norm_above = |square: f32| (square.sqrt() * NORM_SCALE + 1.001) as u8;
        let mut norm_from = in_band.map(norm_above);
        for band in (1..BANDS).rev() {
            norm_from[band - 1] = norm_from[band - 1].max(norm_from[band]);
        }
        NormSketch { norm_from, suffix_norm: norm_above(suffix), suffix_band: suffix_band as u8 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::simjoin::corpus::Zipf;

    #[test]
    fn the_candidates_hold_every_match_in_order_and_few_other_pairs() {
        let corpus =
            Zipf { rows: 300, mean_length: 8, vocabulary: 200, seed: 1 }.generate().unwrap();
        let (rows, mut index) = (UnitRows::of(&corpus), Index::default());
        // One index serves each threshold, since its memory is reused.
        for threshold in [0.3, 0.9, 0.6] {
            index.build(&corpus, &rows, threshold);
            let mut candidates = Vec::new();
            index.probe(0..300, &mut candidates);
            assert!(candidates.is_sorted_by(|a, b| a < b));
            assert!((candidates.len() as f64) < corpus.all_pairs() / 4.0);
            let pairs = (0..300).flat_map(|i| (i + 1..300).map(move |j| [i, j]));
            let matches: Vec<_> = pairs.filter(|&pair| rows.score(pair) >= threshold).collect();
            assert!(!matches.is_empty());
            assert!(matches.iter().all(|pair| candidates.binary_search(pair).is_ok()));
        }
    }

    #[test]
    fn a_batch_fits_its_limit_but_has_at_least_one_row() {
        let index = Index { max_candidates: vec![3, 4, 9, 0, 1], ..Index::default() };
        assert_eq!([0, 2, 3].map(|first| index.run_from(first, 5, 7)), [0..2, 2..3, 3..5]);
    }
}
