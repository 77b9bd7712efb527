//! Verdicts, and how a change of time gets one.

use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use crate::analysis::figure::Ink;
use crate::analysis::noise::{Intervals, Noise};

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
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn ink(self) -> Ink {
        match self {
            Self::Wrong | Self::Slower | Self::Changed => Ink::Bad,
            Self::Faster => Ink::Good,
            Self::Unclear | Self::Missing => Ink::Warning,
            Self::Added => Ink::Series(0),
            Self::Same => Ink::Muted,
        }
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

pub struct Judge {
    /// As a share: 0.03 is 3%.
    pub threshold: f64,
    /// For claiming a change, which allows for the number of cases.
    pub strict: Intervals,
    /// For claiming that there is none.
    pub plain: Intervals,
}

impl Judge {
    pub fn time(&self, ratio: f64, noise: Noise) -> (Verdict, Change) {
        let (size, least, reach) =
            (ratio.ln().abs(), self.threshold.ln_1p(), self.strict.half_width(noise));
        let verdict = if size > least && size > reach {
            if ratio > 1.0 { Verdict::Slower } else { Verdict::Faster }
        } else if ratio == 1.0 || size + self.plain.half_width(noise) <= least {
            Verdict::Same
        } else {
            Verdict::Unclear
        };
        let interval = self.strict.around(ratio, noise);
        let detectable = (interval[1] / ratio - 1.0).max(self.threshold);
        (verdict, Change { ratio, interval, detectable })
    }
}
