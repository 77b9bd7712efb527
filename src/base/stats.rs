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
        sorted.sort_by(f64::total_cmp);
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
    Some(Summary::of(samples)?.median)
}

/// The larger of two errors, where NaN is the largest of all. `f64::max` would drop it.
pub(crate) fn worst(a: f64, b: f64) -> f64 {
    if a.is_nan() || a > b { a } else { b }
}
