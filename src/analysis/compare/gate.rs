//! Whether a comparison passes as a whole.

use std::collections::BTreeMap;
use std::fmt;

use super::{Comparison, Verdict};
use crate::analysis::figure::ColourRole;
use crate::base::units;

/// Why a case fails a comparison. Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Failure {
    Wrong,
    #[strum(to_string = "newly failed")]
    NewlyFailed,
    #[strum(to_string = "less accurate")]
    LessAccurate,
    Changed,
    #[strum(to_string = "no longer verified")]
    LostVerification,
    Slower,
    #[strum(to_string = "no longer running")]
    LostTime,
    #[strum(to_string = "missing")]
    Absent,
}

impl Failure {
    pub(crate) fn verdict(self) -> Verdict {
        match self {
            Self::Wrong | Self::NewlyFailed | Self::LessAccurate | Self::LostVerification => {
                Verdict::Wrong
            }
            Self::Changed => Verdict::Changed,
            Self::Slower => Verdict::Slower,
            Self::LostTime | Self::Absent => Verdict::Missing,
        }
    }

    /// For a row that has nothing but its verdict.
    pub(crate) fn of(verdict: Verdict) -> Option<Self> {
        let plain = [Self::Wrong, Self::Changed, Self::Slower, Self::Absent];
        plain.into_iter().find(|failure| failure.verdict() == verdict)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Pass,
    /// With each reason as a clause.
    Fail(Vec<String>),
    /// No case could be judged.
    Inconclusive,
}

impl Outcome {
    /// From the failures of single rows, which `noun` names, and any `reasons` beyond those.
    pub(crate) fn of(
        failures: impl Iterator<Item = Failure>,
        noun: &str,
        allow_missing: bool,
        reasons: impl IntoIterator<Item = String>,
    ) -> Self {
        let mut counts = BTreeMap::<_, usize>::new();
        for failure in failures.filter(|failure| !allow_missing || *failure != Failure::Absent) {
            *counts.entry(failure).or_default() += 1;
        }
        let clause = |(failure, count): (Failure, usize)| {
            format!("{} {failure}", units::counted(count, noun))
        };
        let reasons: Vec<_> = counts.into_iter().map(clause).chain(reasons).collect();
        if reasons.is_empty() { Self::Pass } else { Self::Fail(reasons) }
    }

    pub(crate) fn colour_role(&self) -> ColourRole {
        match self {
            Self::Pass => ColourRole::Good,
            Self::Fail(_) => ColourRole::Bad,
            Self::Inconclusive => ColourRole::Warning,
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.into()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pass => f.write_str("Passed: no regression was found."),
            Self::Fail(reasons) => write!(f, "Failed: {}.", reasons.join("; ")),
            Self::Inconclusive => f.write_str(
                "Nothing could be judged: no case has a time on the same clock in both results.",
            ),
        }
    }
}

impl Comparison {
    pub fn outcome(&self) -> Outcome {
        let slower = self.overall.filter(|overall| overall.ratio_low > 1.0 + self.threshold);
        let slower = slower
            .map(|overall| format!("{} the time overall", units::quantity(overall.ratio, "x")));
        let unfinished = (!self.reports[1].complete).then(|| "the candidate did not finish".into());
        let failures = self.rows.iter().filter_map(|row| row.failure);
        match Outcome::of(
            failures,
            "case",
            self.allow_missing,
            slower.into_iter().chain(unfinished),
        ) {
            Outcome::Pass if self.rows.iter().all(|row| row.change.is_none()) => {
                Outcome::Inconclusive
            }
            outcome => outcome,
        }
    }
}
