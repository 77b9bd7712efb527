//! The verdict on one pair of cases.

use serde::Serialize;

use super::noise::{Intervals, Noise};
use crate::figure::Ink;
use crate::report::{Better, Case, Metric, Status};
use crate::units;

/// An error must grow by this factor to count, since drivers differ in their rounding.
const ERROR_GROWTH: f64 = 2.0;
/// A score such as recall must fall by this share to count.
const SCORE_FALL: f64 = 1e-3;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Wrong,
    Slower,
    /// Of images only.
    Changed,
    Faster,
    Unclear,
    Missing,
    Added,
    Same,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["wrong", "slower", "changed", "faster", "unclear", "missing", "added", "same"]
            [self as usize]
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

    pub fn is_regression(self) -> bool {
        self <= Self::Changed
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
        // Two samples can leave a reach whose exponential is infinite, which JSON cannot hold.
        let reach = reach.min(20.0);
        (
            verdict,
            Change {
                ratio,
                interval: [ratio / reach.exp(), ratio * reach.exp()],
                detectable: reach.max(least).exp_m1(),
            },
        )
    }
}

/// The verdict and its reason, where statuses alone decide it.
pub fn of_statuses(baseline: &Case, candidate: &Case) -> Option<(Verdict, String)> {
    let state = |case: &Case| match &case.reason {
        Some(reason) => format!("{}: {reason}", case.status.name()),
        None => case.status.name().to_owned(),
    };
    Some(match (baseline.status, candidate.status) {
        (Status::Ok, Status::Ok) => return None,
        (Status::Ok, Status::Skipped) => (Verdict::Missing, format!("now {}", state(candidate))),
        (Status::Ok, _) => (Verdict::Wrong, format!("now {}", state(candidate))),
        (_, Status::Ok) => (Verdict::Added, format!("was {}", state(baseline))),
        (before, after) if before == after => {
            (Verdict::Same, format!("still {}", state(candidate)))
        }
        (before, _) => (Verdict::Same, format!("was {}, now {}", before.name(), state(candidate))),
    })
}

/// The first of the accuracy `metrics` that fell materially, in words.
pub fn accuracy_lost(metrics: &[&Metric], baseline: &Case, candidate: &Case) -> Option<String> {
    metrics.iter().find_map(|metric| {
        let (before, after) = (baseline.metric(&metric.name)?, candidate.metric(&metric.name)?);
        let fell = match metric.better {
            // Below f32's own rounding, an error is noise however it grows.
            Better::Lower => after > ERROR_GROWTH * before + f64::from(f32::EPSILON),
            Better::Higher => after < before - SCORE_FALL * before.abs(),
            Better::Neither => false,
        };
        let text = |value| units::quantity(value, &metric.unit);
        fell.then(|| format!("{} went from {} to {}", metric.label, text(before), text(after)))
    })
}
