//! How large an output's numbers are, and how far rounding may move them.

use rayon::prelude::*;

use super::data::{Number, Numbers};
use crate::base::stats;
use crate::engine::sample_indices;

/// A scan that crosses zero still carries the error of partial sums this far above its median.
const PEAK_OVER_TYPICAL: f64 = 3.0;
/// With fewer outputs than this, their median may be small only because their terms cancelled.
const FEW_OUTPUTS: usize = 16;
/// How much smaller than its partial sums a sum is believed to come out by chance.
const MAX_CANCELLATION: f64 = 256.0;
/// Sentinels, such as a mask of -1e9, stand at least this many doublings above all other values.
const SENTINEL_GAP: usize = 10;
const SAMPLE: usize = 1024;
const EXPONENTS: usize = 2048;

/// The sizes of a buffer's finite floats, apart from sentinels, which would drown the rest.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Magnitudes {
    pub mean: f64,
    /// The median of those that are not zero.
    pub typical: f64,
    max: f64,
    count: usize,
}

fn exponent(value: f64) -> usize {
    (value.abs().to_bits() >> 52) as usize
}

impl Magnitudes {
    /// The largest size, short of outliers.
    fn peak(&self) -> f64 {
        self.max.min(PEAK_OVER_TYPICAL * self.typical)
    }

    pub(crate) fn of(numbers: Numbers<'_>) -> Self {
        let size = |index| {
            Some(numbers.get(index))
                .filter(|(number, value)| number.is_float() && value.is_finite())
                .map(|(_, value)| value.abs())
        };
        // The count, sum and largest of the sizes that have each exponent.
        type Bin = (usize, f64, f64);
        let merge = |a: Bin, b: Bin| (a.0 + b.0, a.1 + b.1, a.2.max(b.2));
        let empty = || vec![Bin::default(); EXPONENTS];
        let add = |mut bins: Vec<Bin>, size: f64| {
            bins[exponent(size)] = merge(bins[exponent(size)], (1, size, size));
            bins
        };
        let bins = numbers.indices().filter_map(size).fold(empty, add);
        let bins =
            bins.reduce(empty, |a, b| std::iter::zip(a, b).map(|(a, b)| merge(a, b)).collect());

        let is_half = numbers.layout.coarsest_float() == Some(Number::F16);
        let least_sentinel = exponent(if is_half { 1e4 } else { 1e9 });
        let used: Vec<_> = (1..EXPONENTS).filter(|&at| bins[at].0 > 0).collect();
        let gap =
            used.windows(2).find(|at| at[1] >= least_sentinel && at[1] - at[0] > SENTINEL_GAP);
        let end = gap.map_or(EXPONENTS, |at| at[1]);
        let (count, sum, max) = bins[..end].iter().copied().fold(Bin::default(), merge);
        let sample = sample_indices(numbers.count, SAMPLE, 0).into_iter().filter_map(size);
        let typical =
            stats::median(sample.filter(|size| size.is_normal() && exponent(*size) < end));
        Self { mean: sum / count.max(1) as f64, typical: typical.unwrap_or_default(), max, count }
    }
}

/// The largest input, which bounds how many terms an output can be the sum of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    count: usize,
    mean: f64,
}

impl Terms {
    pub(crate) fn of<'a>(inputs: impl Iterator<Item = Numbers<'a>>) -> Option<Self> {
        let terms = |numbers: Numbers<'_>| {
            let sample = sample_indices(numbers.count, SAMPLE, 0).into_iter();
            let sizes: Vec<_> =
                sample.map(|at| numbers.get(at).1.abs()).filter(|size| size.is_finite()).collect();
            Self { count: numbers.count, mean: sizes.iter().sum::<f64>() / sizes.len() as f64 }
        };
        inputs.map(terms).filter(|terms| terms.mean > 0.0).max_by_key(|terms| terms.count)
    }

    /// The square root of the length of the sums behind an output. A reduction shows it by having
    /// fewer outputs than inputs, and a scan or a matrix product by outputs that outgrow them.
    fn root_length(self, output: &Magnitudes) -> f64 {
        let root_count = (self.count as f64).sqrt();
        (root_count / (output.count.max(1) as f64).sqrt())
            .max(2.0 * output.peak() / self.mean)
            .min(root_count)
    }
}

/// A number passes within `atol + rtol * |expected|`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tolerance {
    pub rtol: f64,
    pub atol: f64,
}

/// What a spec says of the tolerance.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SpecTolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

impl Tolerance {
    pub(crate) fn of(
        number: Number,
        given: SpecTolerance,
        output: &Magnitudes,
        terms: Option<Terms>,
    ) -> Self {
        if let Some((relative, absolute)) = number.step() {
            return Self {
                rtol: given.rtol.unwrap_or(relative),
                atol: given.atol.unwrap_or(absolute),
            };
        }
        // An f16 result should still come from sums in f32.
        let (rounding, roundoff) = match number {
            Number::F16 => (4e-3, f64::from(f32::EPSILON) / 2.0),
            Number::F32 => (1e-5, f64::from(f32::EPSILON) / 2.0),
            Number::F64 => (1e-12, f64::EPSILON / 2.0),
            _ => (0.0, 0.0),
        };
        let root_length = terms.map_or(0.0, |terms| terms.root_length(output));
        // A sequential sum of K terms is off by about 0.4 sqrt(K) roundoffs of its partial sums.
        let accumulation = root_length * roundoff;
        let partial_sums = terms.map_or(0.0, |terms| terms.mean * root_length);
        let may_have_cancelled = output.count < FEW_OUTPUTS
            && (output.typical..MAX_CANCELLATION * output.typical).contains(&partial_sums);
        let summed = if may_have_cancelled {
            (2.0 * partial_sums).max(output.peak())
        } else {
            output.peak()
        };
        let default_atol = match given.rtol {
            Some(rtol) => rtol * output.typical,
            None => rounding * output.typical + accumulation * summed,
        };
        Self {
            rtol: given.rtol.unwrap_or(rounding + accumulation),
            atol: given.atol.unwrap_or(default_atol),
        }
    }

    pub(crate) fn at(self, expected: f64) -> f64 {
        self.atol + self.rtol * expected.abs()
    }
}

/// Rounds up to `digits` significant ones.
pub(crate) fn round_up(value: f64, digits: usize) -> f64 {
    let half_step = 0.5 * 10f64.powf(value.log10().floor() + 1.0 - digits as f64);
    format!("{:.*e}", digits - 1, value + half_step * 1.001).parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use half::f16;
    use rand::RngExt;

    use super::*;
    use crate::base::random::generator;
    use crate::workloads::custom::data::BufferLayout;

    fn with_numbers<T>(values: &[f32], work: impl FnOnce(Numbers<'_>) -> T) -> T {
        let layout = BufferLayout::array_of(Number::F32);
        work(Numbers { layout: &layout, bytes: bytemuck::cast_slice(values), count: values.len() })
    }

    fn passes(input: &[f32], expected: &[f32], actual: &[f32]) -> bool {
        let terms = with_numbers(input, |numbers| Terms::of([numbers].into_iter()));
        let sizes = with_numbers(expected, Magnitudes::of);
        let tolerance = Tolerance::of(Number::F32, SpecTolerance::default(), &sizes, terms);
        std::iter::zip(expected, actual)
            .all(|(&a, &b)| f64::from((a - b).abs()) <= tolerance.at(a.into()))
    }

    fn uniform(count: usize, low: f32, seed: u64) -> Vec<f32> {
        let mut random = generator(seed, 0);
        (0..count).map(|_| random.random_range(low..1.0)).collect()
    }

    fn scan<T: Copy + Default>(values: &[f32], add: impl Fn(T, f32) -> T) -> Vec<T> {
        let mut sum = T::default();
        let next = |&value: &f32| {
            sum = add(sum, value);
            sum
        };
        values.iter().map(next).collect()
    }

    /// Running sums in f64, in f32 and in f16.
    fn scans(values: &[f32]) -> [Vec<f32>; 3] {
        let exact = scan(values, |sum: f64, value| sum + f64::from(value));
        let half = scan(values, |sum: f32, value| f16::from_f32(sum + value).into());
        [
            exact.into_iter().map(|sum| sum as f32).collect(),
            scan(values, |sum, value| sum + value),
            half,
        ]
    }

    #[test]
    fn long_sums_and_scans_pass_in_f32_and_fail_in_f16() {
        for (rows, length, seeds) in
            [(1, 1 << 22, 6), (1, 100_000, 60), (64, 60_000, 2), (8192, 256, 2)]
        {
            for (seed, low) in (0..seeds).flat_map(|seed| [(seed, -1.0), (seed, 0.0)]) {
                let input = uniform(rows * length, low, seed);
                let rows: Vec<_> = input.chunks(length).map(scans).collect();
                let sums = [0, 1, 2]
                    .map(|way| Vec::from_iter(rows.iter().map(|row| row[way][length - 1])));
                let running = [0, 1, 2]
                    .map(|way| Vec::from_iter(rows.iter().flat_map(|row| row[way].clone())));
                for [exact, single, half] in [sums, running] {
                    let what = format!(
                        "{} outputs of {length} terms from {low}, seed {seed}",
                        exact.len()
                    );
                    assert!(
                        passes(&input, &exact, &single) && passes(&input, &single, &exact),
                        "{what}"
                    );
                    assert!(!passes(&input, &exact, &half), "{what}");
                }
            }
        }
    }

    #[test]
    fn a_long_elementwise_kernel_or_a_mean_gets_no_extra_room() {
        let input = uniform(1 << 22, -1.0, 1);
        let scaled = |factor: f32| Vec::from_iter(input.iter().map(|value| value * factor));
        assert!(!passes(&input, &scaled(2.0), &scaled(2.0001)));
        assert!(!passes(&input, &[3e-4], &[3.003e-4]));
    }

    #[test]
    fn sentinels_hide_no_error() {
        for sentinel in [-1e9, 1e30, f32::MAX] {
            let mut expected = uniform(4096, -1.0, 1);
            expected[..3000].fill(sentinel);
            let mut actual = expected.clone();
            actual[4000] += 0.01;
            assert!(!passes(&uniform(4096, -1.0, 2), &expected, &actual));
            assert!((with_numbers(&expected, Magnitudes::of).mean - 0.5).abs() < 0.05);
        }
    }

    #[test]
    fn rounding_up_never_rounds_down() {
        assert_eq!(
            [2.01e-5, 9.95e-4, 1234.0].map(|value| round_up(value, 2)),
            [2.1e-5, 1e-3, 1300.0]
        );
    }
}
