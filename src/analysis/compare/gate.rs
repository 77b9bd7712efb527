//! Whether a comparison passes as a whole.

use std::collections::BTreeMap;
use std::fmt;

use super::Verdict;
use crate::analysis::figure::Ink;
use crate::base::units;

/// Why a case fails a comparison. Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    Wrong,
    NewlyFailed,
    LessAccurate,
    Changed,
    LostVerification,
    Slower,
    LostTime,
    Absent,
}

impl Failure {
    pub fn verdict(self) -> Verdict {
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
    pub fn of(verdict: Verdict) -> Option<Self> {
        let plain = [Self::Wrong, Self::Changed, Self::Slower, Self::Absent];
        plain.into_iter().find(|failure| failure.verdict() == verdict)
    }

    fn words(self) -> &'static str {
        match self {
            Self::Wrong => "wrong",
            Self::NewlyFailed => "newly failed",
            Self::LessAccurate => "less accurate",
            Self::Changed => "changed",
            Self::LostVerification => "no longer verified",
            Self::Slower => "slower",
            Self::LostTime => "no longer running",
            Self::Absent => "missing",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    /// With each reason as a clause.
    Fail(Vec<String>),
    /// No case could be judged.
    Inconclusive,
}

impl Outcome {
    /// From the failures of single rows, which `noun` names, and any `reasons` beyond those.
    pub fn of(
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
            format!("{} {}", units::counted(count, noun), failure.words())
        };
        let reasons: Vec<_> = counts.into_iter().map(clause).chain(reasons).collect();
        if reasons.is_empty() { Self::Pass } else { Self::Fail(reasons) }
    }

    pub fn ink(&self) -> Ink {
        match self {
            Self::Pass => Ink::Good,
            Self::Fail(_) => Ink::Bad,
            Self::Inconclusive => Ink::Warning,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail(_) => "fail",
            Self::Inconclusive => "inconclusive",
        }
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
