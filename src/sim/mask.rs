//! The lanes of a workgroup that are running.

use std::ops::Range;

pub(super) const MAX_LANES: usize = 1024;

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Mask {
    bits: [u64; MAX_LANES / 64],
    /// From the first lane to the last.
    span: Range<usize>,
    count: usize,
}

impl Mask {
    pub(super) fn first(count: usize) -> Self {
        let mut mask = Self::default();
        (0..count).for_each(|lane| mask.bits[lane / 64] |= 1 << (lane % 64));
        mask.recount(0..count.div_ceil(64))
    }

    fn words(&self) -> Range<usize> {
        self.span.start / 64..self.span.end.div_ceil(64)
    }

    /// No bit outside `words` may be set.
    fn recount(mut self, words: Range<usize>) -> Self {
        (self.span, self.count) = (0..0, 0);
        for (index, word) in words.map(|index| (index, self.bits[index])).filter(|it| it.1 != 0) {
            if self.count == 0 {
                self.span.start = 64 * index + word.trailing_zeros() as usize;
            }
            self.span.end = 64 * index + 64 - word.leading_zeros() as usize;
            self.count += word.count_ones() as usize;
        }
        self
    }

    pub(super) fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether every lane of its span is in it.
    pub(super) fn is_dense(&self) -> bool {
        self.count == self.span.len()
    }

    pub(super) fn contains(&self, lane: usize) -> bool {
        self.span.contains(&lane) && self.bits[lane / 64] >> (lane % 64) & 1 == 1
    }

    #[inline(always)]
    pub(super) fn lanes(&self) -> impl Iterator<Item = usize> + Clone {
        let is_dense = self.is_dense();
        self.span().filter(move |lane| is_dense || self.bits[lane / 64] >> (lane % 64) & 1 == 1)
    }

    /// Moves the lanes of `other` here.
    pub(super) fn absorb(&mut self, other: &mut Self) {
        if self.is_empty() {
            std::mem::swap(self, other);
        } else if !other.is_empty() {
            other.words().for_each(|index| self.bits[index] |= other.bits[index]);
            self.span = self.span.start.min(other.span.start)..self.span.end.max(other.span.end);
            self.count += std::mem::take(other).count;
        }
    }

    /// Removes the lanes for which `stays` is false, and returns them.
    #[inline]
    pub(super) fn split(&mut self, stays: impl Fn(usize) -> bool) -> Self {
        let mut removed = Self::default();
        for index in self.words() {
            let lanes = self.span.start.max(64 * index)..self.span.end.min(64 * index + 64);
            let kept = lanes.fold(0, |bits, lane| bits | u64::from(stays(lane)) << (lane % 64));
            removed.bits[index] = self.bits[index] & !kept;
            self.bits[index] &= kept;
        }
        let words = self.words();
        *self = std::mem::take(self).recount(words.clone());
        removed.recount(words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_keeps_every_lane_on_one_side() {
        let mut mask = Mask::first(200);
        let mut rest = mask.split(|lane| lane >= 60 && lane % 70 == 0);
        assert_eq!(Vec::from_iter(mask.lanes()), [70, 140]);
        assert_eq!((mask.span(), rest.span(), rest.count()), (70..141, 0..200, 198));
        mask.absorb(&mut rest);
        assert!(mask == Mask::first(200) && mask.is_dense() && rest.is_empty());
    }
}
