//! Top-k selection on the CPU, by insertion into sorted lists.
//!
//! The tiles only estimate distances. Each row keeps its k best estimates, and whatever comes within
//! their proven error of the k-th is rescored in f64, as those k are at the end.

use pulp::Arch;

use super::distance::{FAR, MIN_DISTANCE, UnitRow, cosine_error};

/// A distance's bits and then an index, so that sorting sends ties to the lower index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SortKey(u64);

impl SortKey {
    /// Beyond any distance and any threshold.
    const NONE: Self = Self((f32::INFINITY.to_bits() as u64) << 32);

    #[inline(always)]
    fn new(distance: f32, index: usize) -> Self {
        let distance = if distance < MIN_DISTANCE { 0.0 } else { distance.min(2.0) };
        Self(u64::from(distance.to_bits()) << 32 | index as u64)
    }

    pub(crate) fn distance(self) -> f32 {
        f32::from_bits((self.0 >> 32) as u32)
    }

    pub(crate) fn index(self) -> u32 {
        self.0 as u32
    }

    /// Inserts it into a sorted list, and returns the key that is evicted.
    #[inline(always)]
    fn insert(self, keys: &mut [Self]) -> Self {
        let last = keys.len() - 1;
        let farthest = keys[last];
        if self >= farthest {
            return self;
        }
        let at = keys.partition_point(|&other| other < self);
        keys.copy_within(at..last, at + 1);
        keys[at] = self;
        farthest
    }
}

/// What estimates are made from, and so how far they can be trusted.
#[derive(Clone, Copy)]
pub(crate) struct Estimator<'a> {
    pub rows: &'a [UnitRow<'a>],
    /// Half of each residual's squared length. An estimate is two of these less a dot product.
    pub half_squares: &'a [f32],
    pub is_centred: bool,
    pub d: usize,
}

impl Estimator<'_> {
    /// Whether the estimate is within the tolerance as it is.
    #[inline(always)]
    fn is_final(&self, estimate: SortKey) -> bool {
        !self.is_centred && estimate.distance() >= FAR
    }

    /// The key by which `row` ranks a neighbour in the end.
    #[inline(always)]
    fn rescore(&self, row: usize, estimate: SortKey) -> SortKey {
        if self.is_final(estimate) {
            return estimate;
        }
        let other = estimate.index() as usize;
        SortKey::new(self.rows[row].precise_distance(self.rows[other]) as f32, other)
    }
}

/// The running top k of one block of rows.
pub(crate) struct TopK<'a, const ROWS: usize> {
    /// An estimate above this cannot enter the row's top k. For padding, none can.
    pub thresholds: [f32; ROWS],
    /// A threshold is `growth` times the k-th estimate, plus the row's margin.
    growth: f32,
    margins: [f32; ROWS],
    /// For each row, k sorted keys.
    estimated: Vec<SortKey>,
    /// The same for keys evicted from `estimated` by less than the error bound.
    rescored: Vec<SortKey>,
    estimator: Estimator<'a>,
    first_row: usize,
    k: usize,
}

impl<'a, const ROWS: usize> TopK<'a, ROWS> {
    pub(crate) fn new(estimator: Estimator<'a>, first_row: usize, k: usize) -> Self {
        let rows = (estimator.rows.len() - first_row).min(ROWS);
        // An estimate is off by at most `error` times its two half squares. If the row's own is h,
        // then by the triangle inequality a neighbour at distance x has at most 2h + 2x. That error
        // counts twice: for the k-th estimate, and for the candidate.
        let first_order = 2.0 * cosine_error(estimator.d);
        let error = (first_order / (1.0 - first_order)) as f32;
        let growth = (1.0 + 2.0 * error) / (1.0 - 2.0 * error);
        let margin = |half_square| (1.0 + growth) * (3.0 * error * half_square + MIN_DISTANCE);
        let half_squares = &estimator.half_squares[first_row..][..rows];
        Self {
            thresholds: std::array::from_fn(|row| if row < rows { f32::MAX } else { f32::MIN }),
            growth,
            margins: std::array::from_fn(|row| half_squares.get(row).copied().map_or(0.0, margin)),
            estimated: vec![SortKey::NONE; rows * k],
            rescored: vec![SortKey::NONE; rows * k],
            estimator,
            first_row,
            k,
        }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, row: usize, estimate: f32, index: usize) {
        let keys = &mut self.estimated[row * self.k..][..self.k];
        let evicted = SortKey::new(estimate, index).insert(keys);
        let farthest = keys[self.k - 1];
        if self.estimator.is_final(farthest) {
            self.thresholds[row] = farthest.distance();
            return;
        }
        let threshold = farthest.distance() * self.growth + self.margins[row];
        self.thresholds[row] = threshold;
        if evicted.distance() <= threshold && evicted != SortKey::NONE {
            self.keep_rescored(row, evicted);
        }
    }

    #[cold]
    fn keep_rescored(&mut self, row: usize, estimate: SortKey) {
        let keys = &mut self.rescored[row * self.k..][..self.k];
        // Among many duplicates, most lose on their index alone.
        if SortKey::new(0.0, estimate.index() as usize) < keys[self.k - 1] {
            let key = Arch::new().dispatch(
                #[inline(always)]
                || self.estimator.rescore(self.first_row + row, estimate),
            );
            key.insert(keys);
        }
    }

    /// For each row, its k nearest in order.
    pub(crate) fn finish(mut self) -> Vec<SortKey> {
        let lists = self.estimated.chunks_mut(self.k).zip(self.rescored.chunks(self.k));
        Arch::new().dispatch(
            #[inline(always)]
            || {
                for (row, (keys, runners_up)) in (self.first_row..).zip(lists) {
                    for key in keys.iter_mut() {
                        *key = self.estimator.rescore(row, *key);
                    }
                    keys.sort_unstable();
                    for runner_up in runners_up {
                        if runner_up.insert(keys) == *runner_up {
                            break;
                        }
                    }
                }
            },
        );
        self.estimated
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::knn::Problem;

    #[test]
    fn insertion_keeps_the_nearest_and_sends_ties_to_the_lower_index() {
        let mut keys = [SortKey::NONE; 3];
        let evicted = [(0.7, 9), (0.2, 5), (0.7, 4), (0.9, 1), (0.7, 2)]
            .map(|(distance, index)| SortKey::new(distance, index).insert(&mut keys));
        assert_eq!(keys.map(SortKey::index), [5, 2, 4]);
        assert_eq!([evicted[3].index(), evicted[4].index()], [1, 9]);
    }

    #[test]
    fn a_neighbour_that_loses_only_by_its_estimate_is_rescored_and_wins() {
        let points = [1.0, 0.0, 1.0, 2e-4, 1.0, 1e-4];
        let rows = UnitRow::all(&Problem { points: &points, d: 2, k: 1 });
        let estimator = Estimator { rows: &rows, half_squares: &[0.5; 3], is_centred: false, d: 2 };
        let mut top_k = TopK::<1>::new(estimator, 0, 1);
        top_k.push(0, 0.0, 1);
        top_k.push(0, 1e-7, 2);
        let nearest = top_k.finish()[0];
        assert_eq!(nearest.index(), 2);
        assert!((nearest.distance() / 5e-9 - 1.0).abs() < 1e-5);
    }
}
