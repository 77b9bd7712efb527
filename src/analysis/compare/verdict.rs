//! Verdicts, and how a change of time gets one.

use indexmap::IndexMap;
use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use crate::analysis::figure::ColourRole;
use crate::analysis::noise::{ALPHA, Intervals, Noise};

/// Worst first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Wrong,
    /// An image, or a kernel's output for the same inputs.
    Changed,
    Slower,
    Faster,
    Unclear,
    Missing,
    Added,
    Same,
}

impl Verdict {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    pub(crate) fn colour_role(self) -> ColourRole {
        match self {
            Self::Wrong | Self::Slower | Self::Changed => ColourRole::Bad,
            Self::Faster => ColourRole::Good,
            Self::Unclear | Self::Missing => ColourRole::Warning,
            Self::Added => ColourRole::Series(0),
            Self::Same => ColourRole::Muted,
        }
    }
}

/// How many rows have each verdict.
pub struct VerdictCounts(pub IndexMap<Verdict, usize>);

impl VerdictCounts {
    pub(super) fn of(kinds: &[Verdict], verdicts: impl Iterator<Item = Verdict>) -> Self {
        let mut counts: IndexMap<_, _> = kinds.iter().map(|&kind| (kind, 0)).collect();
        verdicts.for_each(|verdict| counts[&verdict] += 1);
        Self(counts)
    }

    pub(crate) fn present(&self) -> impl Iterator<Item = (Verdict, usize)> {
        self.0.iter().map(|(&verdict, &count)| (verdict, count)).filter(|(_, count)| *count > 0)
    }

    /// Such as "1 wrong, 3 slower, 80 same".
    pub(crate) fn summary(&self) -> String {
        self.present()
            .map(|(verdict, count)| format!("{count} {}", verdict.name()))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// How a case's time changed.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// The candidate's time over the baseline's.
    pub ratio: f64,
    /// Holds for all the cases of the comparison at once.
    pub interval: [f64; 2],
    /// The least share by which the time must change to be called slower or faster.
    pub detectable: f64,
}

/// What a change of time must meet to be called one, or to be ruled out.
pub(crate) struct ChangeTest {
    /// As a share: 0.03 is 3%.
    threshold: f64,
    /// For claiming a change, which allows for the number of cases.
    bonferroni: Intervals,
    /// For claiming that there is none.
    equivalence: Intervals,
}

impl ChangeTest {
    /// For a comparison in which this many `cases` have a ratio.
    pub(crate) fn new(threshold: f64, cases: usize) -> Self {
        Self {
            threshold,
            bonferroni: Intervals::at_level(ALPHA / cases.max(1) as f64),
            equivalence: Intervals::at_level(2.0 * ALPHA),
        }
    }

    pub(crate) fn classify(&self, ratio: f64, noise: Noise) -> (Verdict, Change) {
        let (size, least, half_width) =
            (ratio.ln().abs(), self.threshold.ln_1p(), self.bonferroni.half_width(noise));
        let verdict = if size > least && size > half_width {
            if ratio > 1.0 { Verdict::Slower } else { Verdict::Faster }
        } else if ratio == 1.0 || size + self.equivalence.half_width(noise) <= least {
            Verdict::Same
        } else {
            Verdict::Unclear
        };
        let interval = self.bonferroni.around(ratio, noise);
        let detectable = (interval[1] / ratio - 1.0).max(self.threshold);
        (verdict, Change { ratio, interval, detectable })
    }
}
