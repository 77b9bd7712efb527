//! A fingerprint of an output, which tells a changed answer from different rounding.
//!
//! Integers, infinities and NaNs are hashed. Floats go into a count sketch: each is mapped to
//! sign(x) log(1 + |x| / scale), on which a relative error is a fixed step, and is added to one of 64
//! buckets with a random sign and weight. The sketch is linear, so the difference of two is the
//! sketch of the differences. Rounding moves every bucket a little; a changed element moves one.
//!
//! Buckets, weights and a one-time pad on each word come from a key that is derived from the
//! inputs and never stored. Runs on the same inputs share it, and a reader without them sees noise.

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::base::{files, stats};

const BUCKETS: usize = 64;
/// Weights run from 2^7 to 2^8, so a value gives up this many bits to make room for one.
const WEIGHT_BITS: u32 = 7;
/// What a relative change of 1 adds to a bucket on average: the mean weight is 1.5 times the least,
/// and a float's bits grow by 2^52 with each doubling.
const UNIT: f64 = 1.5 * (1u64 << 52) as f64 * std::f64::consts::LOG2_E;
/// Normal noise does not take one bucket to this many times the median one: it is eight deviations.
const NOISE_OVER_MEDIAN: f64 = 12.0;

/// One number of an output.
#[derive(Clone, Copy)]
pub(crate) enum Element {
    /// A finite float.
    Rounded(f64),
    /// The bits of anything else.
    Exact(u64),
}

/// Those of all of a case's outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprints {
    /// Equal where they were made with the same key, and so can be compared.
    pub inputs: String,
    pub outputs: IndexMap<String, Fingerprint>,
}

impl Fingerprints {
    pub(crate) fn new(key: u128) -> Self {
        Self { inputs: files::hash(&key.to_le_bytes()), outputs: IndexMap::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    /// How many floats were sketched.
    floats: u64,
    /// Base64 of little-endian u64s: the hash of the exact elements, the scale, and the buckets.
    sketch: String,
    /// The relative change that counts as rounding.
    pub rounding: f64,
    /// The largest relative error from the reference, where there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<f64>,
}

#[derive(Clone)]
struct Sums {
    exact: u64,
    floats: u64,
    buckets: [u64; BUCKETS],
}

impl Sums {
    const ZERO: Self = Self { exact: 0, floats: 0, buckets: [0; BUCKETS] };

    fn merge(mut self, other: Self) -> Self {
        self.exact = self.exact.wrapping_add(other.exact);
        self.floats += other.floats;
        for (sum, other) in self.buckets.iter_mut().zip(other.buckets) {
            *sum = sum.wrapping_add(other);
        }
        self
    }
}

fn random(seed: u64, index: usize) -> u64 {
    xxh3_64_with_seed(&(index as u64).to_le_bytes(), seed)
}

/// A float's bits are a piecewise linear logarithm of it, and the same on every machine.
fn weighted_log(bits: u64, random: u64) -> u64 {
    let weight = 1 << WEIGHT_BITS | random >> (64 - WEIGHT_BITS);
    (bits >> WEIGHT_BITS).wrapping_mul(weight)
}

impl Fingerprint {
    /// `key` is a hash of the inputs. `scale` is the size below which an element's rounding error
    /// stops shrinking with it, and must itself move only a little when the elements do.
    pub(crate) fn of(
        key: u128,
        count: usize,
        scale: f64,
        element: impl Fn(usize) -> Element + Sync,
    ) -> Self {
        let [weights, rotations, pads] =
            [1, 2, 3].map(|purpose| xxh3_64_with_seed(&key.to_le_bytes(), purpose));
        let scale = scale.max(f64::MIN_POSITIVE);
        // Each row of elements is rotated over the buckets, so all buckets get as many.
        let add_row = |mut sums: Sums, row: usize| {
            let rotation = random(rotations, row) as usize % BUCKETS;
            for index in row * BUCKETS..count.min((row + 1) * BUCKETS) {
                let random = random(weights, index);
                match element(index) {
                    Element::Exact(bits) => {
                        let hash = xxh3_64_with_seed(&bits.to_le_bytes(), random);
                        sums.exact = sums.exact.wrapping_add(hash);
                    }
                    Element::Rounded(value) => {
                        let log = (1.0 + value.abs() / scale).to_bits() - 1f64.to_bits();
                        let is_negative = (value < 0.0) ^ (random & 1 == 1);
                        let sign = if is_negative { u64::MAX } else { 1 };
                        let sum = &mut sums.buckets[(index + rotation) % BUCKETS];
                        *sum = sum.wrapping_add(weighted_log(log, random).wrapping_mul(sign));
                        sums.floats += 1;
                    }
                }
            }
            sums
        };
        let rows = (0..count.div_ceil(BUCKETS)).into_par_iter().with_min_len(256);
        let Sums { exact, floats, buckets } =
            rows.fold(|| Sums::ZERO, add_row).reduce(|| Sums::ZERO, Sums::merge);
        let words = [exact, weighted_log(scale.to_bits(), weights)].into_iter().chain(buckets);
        let padded = words.enumerate().map(|(at, word)| word.wrapping_add(random(pads, at)));
        let kept = padded.take(if floats == 0 { 1 } else { usize::MAX });
        Self {
            floats,
            sketch: BASE64_STANDARD.encode(Vec::from_iter(kept.flat_map(u64::to_le_bytes))),
            rounding: 0.0,
            error: None,
        }
    }

    pub(crate) fn within(self, rounding: f64, error: Option<f64>) -> Self {
        Self { rounding, error, ..self }
    }

    /// Whether two outputs of the same inputs differ by more than rounding and their known errors.
    pub(crate) fn differs(&self, other: &Self) -> bool {
        let errors: f64 = self.error.into_iter().chain(other.error).sum();
        let allowed = self.rounding.min(other.rounding) + 2.0 * errors;
        self.distance(other).is_none_or(|distance| distance > allowed)
    }

    /// About the relative change of a typical element, or of the one that changed most if that
    /// stands out. `None` where they differ in something exact.
    fn distance(&self, other: &Self) -> Option<f64> {
        let words = |sketch: &str| {
            let bytes = BASE64_STANDARD.decode(sketch).ok()?;
            Some(Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)))
        };
        let (a, b) = (words(&self.sketch)?, words(&other.sketch)?);
        if (self.floats, a.len(), a.first()?) != (other.floats, b.len(), b.first()?) {
            return None;
        }
        let change = |(a, b): (&u64, &u64)| (a.wrapping_sub(*b) as i64 as f64).abs() / UNIT;
        let changes: Vec<_> = std::iter::zip(&a[1..], &b[1..]).map(change).collect();
        let Some((scale, buckets)) = changes.split_first() else { return Some(0.0) };
        let typical = (buckets.iter().map(|d| d * d).sum::<f64>() / self.floats as f64).sqrt();
        let noise = NOISE_OVER_MEDIAN * stats::median(buckets.iter().copied())?;
        // Two elements, each at the edge of rounding, can share a bucket.
        let largest = (buckets.iter().copied().fold(0.0, f64::max) - noise) / 2.0;
        Some(scale.max(typical).max(largest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uniform(seed: u64, index: usize) -> f64 {
        random(seed, index) as i64 as f64 / i64::MAX as f64
    }

    fn of(key: u128, values: &[f64]) -> Fingerprint {
        let scale = values.iter().map(|value| value.abs()).sum::<f64>() / values.len() as f64;
        Fingerprint::of(key, values.len(), scale, |index| Element::Rounded(values[index]))
            .within(2e-5, None)
    }

    #[test]
    fn rounding_is_quiet_and_one_element_is_not() {
        for (count, keys) in [(1, 200), (5, 200), (100, 200), (4096, 100), (1 << 20, 2)] {
            for key in 0..keys {
                let before: Vec<_> = (0..count).map(|i| 1e3 * uniform(key as u64, i)).collect();
                let round = |(i, value): (usize, &f64)| value * (1.0 + 1e-6 * uniform(999, i));
                let mut after: Vec<_> = before.iter().enumerate().map(round).collect();
                assert!(!of(key, &before).differs(&of(key, &after)), "{count} {key}");
                after[count / 2] += 20.0;
                assert!(of(key, &before).differs(&of(key, &after)), "{count} {key}");
            }
        }
    }

    #[test]
    fn a_lone_small_change_shows_however_large_the_output() {
        let before: Vec<_> = (0..1 << 22).map(|i| uniform(1, i)).collect();
        let mut after = before.clone();
        after[12_345] += 5e-4;
        assert!(of(7, &before).differs(&of(7, &after)));
    }

    #[test]
    fn scaling_negating_and_reordering_show() {
        let before: Vec<_> = (0..1000).map(|i| uniform(1, i)).collect();
        for key in 0..300 {
            for factor in [0.0, -1.0, 0.5, 2.0, 1.0001] {
                let after: Vec<_> = before.iter().map(|value| value * factor).collect();
                assert!(of(key, &before).differs(&of(key, &after)), "{key} {factor}");
            }
            let mut swapped = before.clone();
            swapped.swap(3, 700);
            assert!(of(key, &before).differs(&of(key, &swapped)), "{key}");
        }
    }

    #[test]
    fn integers_are_exact() {
        let of = |last: u64| {
            Fingerprint::of(1, 500, 0.0, |i| Element::Exact(if i == 499 { last } else { 7 }))
        };
        assert!(!of(1 << 60).differs(&of(1 << 60)) && of(1 << 60).differs(&of((1 << 60) + 1)));
    }

    #[test]
    fn without_the_key_every_bit_is_a_coin_toss() {
        let mut ones = vec![0; (BUCKETS + 2) * 64];
        for key in 0..400 {
            let bytes = BASE64_STANDARD.decode(of(key, &[1.5, 0.0]).sketch).unwrap();
            for (bit, count) in ones.iter_mut().enumerate() {
                *count += u32::from(bytes[bit / 8] >> (bit % 8) & 1);
            }
        }
        assert!(ones.iter().all(|count| (150..250).contains(count)), "{ones:?}");
    }
}
