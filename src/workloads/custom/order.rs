//! Lines up an output whose order is free with what it should hold.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::ops::Range;

use rayon::prelude::*;

use super::data::{Contents, Number, Numbers};
use super::spec::OutputOrder;

/// How many items one search may look at, for each item of the output.
const MAX_STEPS_PER_ITEM: usize = 256;
const MIN_STEPS: usize = 1 << 24;

/// The items that may change places, and the groups within which they may.
pub(crate) struct Items {
    /// The numbers before the first item, in one item, and in one group.
    first: usize,
    width: usize,
    group: usize,
    /// The numbers of an item in the order that they are sorted by: those that are exact first.
    keys: Vec<usize>,
}

impl Items {
    pub(crate) fn of(contents: &Contents, order: OutputOrder) -> Option<Self> {
        let (first, element) = (contents.declared.head.len(), contents.declared.element.len());
        let (first, element) = if element == 0 { (0, 1) } else { (first, element) };
        let row = Some(contents.shape.iter().skip(1).product::<usize>())
            .filter(|row| first == 0 && row % element == 0);
        let all = contents.count.saturating_sub(first).max(1);
        let (width, group) = match order {
            OutputOrder::Fixed => return None,
            OutputOrder::Free => (row.unwrap_or(element), all),
            OutputOrder::FreeWithinRows => {
                (element, row.filter(|_| contents.shape.len() > 1).unwrap_or(all))
            }
        };
        let mut keys = Vec::from_iter(0..width);
        keys.sort_by_key(|key| contents.layout.place(first + key).0.is_float());
        Some(Self { first, width, group, keys })
    }

    /// The items of each group, counted from the first of all.
    fn groups(&self, count: usize) -> impl Iterator<Item = Range<usize>> {
        let (items, each) =
            (count.saturating_sub(self.first) / self.width, (self.group / self.width).max(1));
        (0..items).step_by(each).map(move |start| start..items.min(start + each))
    }

    fn number(&self, item: usize, key: usize) -> usize {
        self.first + item * self.width + key
    }

    /// The bytes with item `from[i]` in place `i`.
    fn permuted(&self, numbers: Numbers<'_>, from: &[usize]) -> Vec<u8> {
        let mut bytes = numbers.bytes.to_vec();
        for (to, &from) in from.iter().enumerate() {
            for key in 0..self.width {
                bytes[numbers.layout.place(self.number(to, key)).1]
                    .copy_from_slice(numbers.raw(self.number(from, key)).1);
            }
        }
        bytes
    }

    pub(crate) fn sorted(&self, numbers: Numbers<'_>) -> Vec<u8> {
        // Adding zero makes −0 sort as 0.
        let values: Vec<_> = numbers.indices().map(|index| numbers.get(index).1 + 0.0).collect();
        let compare = |a: &usize, b: &usize| {
            let orders = self
                .keys
                .iter()
                .map(|&key| values[self.number(*a, key)].total_cmp(&values[self.number(*b, key)]));
            orders.into_iter().find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        let mut order = Vec::new();
        for group in self.groups(numbers.count) {
            order.extend(group.clone());
            order[group].par_sort_unstable_by(compare);
        }
        self.permuted(numbers, &order)
    }

    /// `actual` with each item where the one that it matches is in `expected`. Both are sorted.
    ///
    /// Sorting alone would not do: rounding can swap two items, and one wrong item would shift all
    /// those after it.
    pub(crate) fn aligned(
        &self,
        expected: Numbers<'_>,
        actual: Numbers<'_>,
        tolerance: impl Fn(Number, f64) -> f64,
    ) -> Vec<u8> {
        // Whether a number of the actual item is too small or too large.
        let compare = |wanted: usize, got: usize, key: usize| {
            let ((number, wanted), (_, got)) =
                (expected.get(self.number(wanted, key)), actual.get(self.number(got, key)));
            let is_close = got == wanted
                || wanted.is_finite() && (got - wanted).abs() <= tolerance(number, wanted);
            if is_close { Ordering::Equal } else { got.total_cmp(&wanted) }
        };
        let (mut order, mut steps) =
            (Vec::new(), (MAX_STEPS_PER_ITEM * expected.count / self.width).max(MIN_STEPS));
        for group in self.groups(expected.count) {
            let (mut waiting, mut spare, mut matches) =
                (VecDeque::from_iter(group.clone()), Vec::new(), Vec::new());
            for wanted in group {
                let lead = |got: &usize| compare(wanted, *got, self.keys[0]);
                while waiting.front().is_some_and(|got| lead(got).is_lt()) {
                    spare.extend(waiting.pop_front());
                }
                let mut near =
                    waiting.iter().take(steps.max(1)).take_while(|got| lead(got).is_eq());
                let found = near.position(|&got| {
                    steps = steps.saturating_sub(1);
                    self.keys.iter().all(|&key| compare(wanted, got, key).is_eq())
                });
                matches.push(found.and_then(|at| waiting.remove(at)));
            }
            let mut spare = spare.into_iter().chain(waiting);
            order.extend(matches.into_iter().filter_map(|found| found.or_else(|| spare.next())));
        }
        self.permuted(actual, &order)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::custom::data::BufferLayout;

    /// How many numbers differ once pairs are lined up.
    fn differing(expected: &[f32], actual: &[f32]) -> usize {
        let layout = BufferLayout::array_of(Number::F32);
        let items = Items { first: 0, width: 2, group: expected.len(), keys: vec![0, 1] };
        let count = expected.len();
        let sorted = |values| {
            items.sorted(Numbers { layout: &layout, bytes: bytemuck::cast_slice(values), count })
        };
        let (expected, actual) = (sorted(expected), sorted(actual));
        let [expected, actual] =
            [&expected, &actual].map(|bytes| Numbers { layout: &layout, bytes, count });
        let aligned = items.aligned(expected, actual, |_, _| 1e-3);
        let aligned = Numbers { bytes: &aligned, ..actual };
        (0..count).filter(|&at| (expected.get(at).1 - aligned.get(at).1).abs() > 1e-3).count()
    }

    #[test]
    fn rounding_may_swap_items_and_a_wrong_one_shifts_no_other() {
        let expected = [1.0, 5.0, 1.0001, 7.0, 2.0, 0.0, 3.0, 0.0];
        assert_eq!(differing(&expected, &[3.0, 0.0, 1.0001, 5.0, 2.0, -0.0, 1.0, 7.0]), 0);
        assert_eq!(differing(&expected, &[9.0, 5.0, 1.0001, 7.0, 2.0, 0.0, 3.0, 0.0]), 1);
        assert_eq!(differing(&expected, &[1.0, 0.0, 1.0001, 7.0, 2.0, 5.0, 3.0, 0.0]), 2);
        assert_eq!(differing(&expected, &[1.0, 5.0, 1.0, 5.0, 2.0, 0.0, 3.0, 0.0]), 1);
    }
}
