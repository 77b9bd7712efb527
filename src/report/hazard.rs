//! What the simulator found in a case's kernels.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::base::units;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum HazardKind {
    OutOfBounds,
    Race,
    BarrierDivergence,
    UnwrittenRead,
    EndlessLoop,
    SubgroupSize,
    ZeroedMemory,
    /// Something that the simulator could not run.
    NotChecked,
    /// A spec or a shader with a mistake, which `shader check` lists with the rest.
    Invalid,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Warning,
    Error,
}

/// A finding, with its repeats folded in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hazard {
    pub kind: HazardKind,
    pub severity: Severity,
    pub file: String,
    /// From 1. Absent for a whole shader, and in SPIR-V that has no lines.
    pub line: Option<usize>,
    /// The other access of a race.
    pub other_file: Option<String>,
    pub other_line: Option<usize>,
    pub message: String,
    /// Empty where there is nothing to cure.
    pub cure: String,
    pub count: u64,
}

/// The workgroups that were simulated to their end, of all those of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub checked: u64,
    pub total: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HazardCheck {
    pub coverage: Coverage,
    /// Errors come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Hazard>,
}

impl HazardCheck {
    /// Whether all of the run was simulated.
    pub(crate) fn is_whole(&self) -> bool {
        let is_unchecked =
            |it: &Hazard| matches!(it.kind, HazardKind::NotChecked | HazardKind::Invalid);
        self.coverage.checked == self.coverage.total && !self.findings.iter().any(is_unchecked)
    }
}

impl Hazard {
    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Its own file and line, and then the other's unless that is the same.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (&str, usize)> {
        let own = self.line.map(|line| (self.file.as_str(), line));
        own.into_iter().chain(
            self.other_file
                .as_deref()
                .zip(self.other_line)
                .filter(move |other| Some(*other) != own),
        )
    }

    /// Such as `race at sum.wgsl:12 and sum.wgsl:9`.
    pub(crate) fn heading(&self) -> String {
        let places = Vec::from_iter(self.lines().map(|(file, line)| format!("{file}:{line}")));
        match (<&str>::from(self.kind), places.join(" and ").as_str()) {
            (kind, "") => format!("{kind} in {}", self.file),
            (kind, places) => format!("{kind} at {places}"),
        }
    }

    /// Equal for the same fault in another configuration.
    pub(crate) fn identity(&self) -> impl Eq + std::hash::Hash + use<> {
        let own = (self.file.clone(), self.line);
        let other =
            self.other_file.clone().map_or_else(|| own.clone(), |file| (file, self.other_line));
        let text = matches!(self.kind, HazardKind::NotChecked | HazardKind::Invalid)
            && self.line.is_none();
        (
            self.kind,
            self.severity,
            own.clone().min(other.clone()),
            own.max(other),
            text.then(|| self.message.clone()),
        )
    }
}

impl Display for Hazard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.heading(), self.message)
    }
}

impl Display for Coverage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = units::counted(self.total as usize, "workgroup");
        match (self.checked == self.total, self.total) {
            (true, 1) => write!(formatter, "the only workgroup"),
            (true, _) => write!(formatter, "all {all}"),
            (false, _) => write!(formatter, "{} of {all}", units::count(self.checked)),
        }
    }
}
