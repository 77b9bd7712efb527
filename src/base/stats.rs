//! Summaries of timing samples.

/// The middle of some samples and their spread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Summary {
    pub count: usize,
    pub median: f64,
    /// The 10th percentile.
    pub low: f64,
    /// The 90th percentile.
    pub high: f64,
    /// Half the width of the median's 95% interval, as a share of the median.
    pub uncertainty: f64,
}

impl Summary {
    pub(crate) fn of(samples: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut sorted: Vec<f64> = samples.into_iter().collect();
        if sorted.is_empty() {
            return None;
        }
        sorted.sort_unstable_by(f64::total_cmp);
        let median = quantile(&sorted, 0.5);
        // The number of samples below the true median is binomial, whatever their distribution.
        let reach = (0.98 / (sorted.len() as f64).sqrt()).min(0.5);
        let interval = quantile(&sorted, 0.5 + reach) - quantile(&sorted, 0.5 - reach);
        Some(Self {
            count: sorted.len(),
            median,
            low: quantile(&sorted, 0.1),
            high: quantile(&sorted, 0.9),
            uncertainty: interval / 2.0 / median,
        })
    }

    /// Half the 10th-to-90th-percentile range, as a share of the median.
    pub(crate) fn spread(&self) -> f64 {
        (self.high - self.low) / 2.0 / self.median
    }
}

/// The value at `share` of the way through `sorted`, which must not be empty.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract()
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut samples = Vec::from_iter(samples);
    let (middle, is_even) = (samples.len().checked_sub(1)? / 2, samples.len().is_multiple_of(2));
    let (_, &mut below, rest) = samples.select_nth_unstable_by(middle, f64::total_cmp);
    let above = rest.iter().copied().min_by(f64::total_cmp).filter(|_| is_even);
    Some(above.map_or(below, |above| quantile(&[below, above], 0.5)))
}

/// The larger of two errors, where NaN is the largest of all. `f64::max` would drop it.
pub(crate) fn worst(a: f64, b: f64) -> f64 {
    if a.is_nan() || a > b { a } else { b }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_alone_is_the_summary_s() {
        let samples = [5.0, 0.1, 9.5, 2.0, 2.0, 7.25, 0.3];
        for count in 0..=samples.len() {
            let some = || samples[..count].iter().copied();
            assert_eq!(median(some()), Summary::of(some()).map(|summary| summary.median));
        }
        assert_eq!(median([4.0, 1.0, 2.0, 8.0]), Some(3.0));
    }
}
