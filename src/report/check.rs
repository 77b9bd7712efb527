//! What a case's output was compared with, and so what may be said of it.

use serde::{Deserialize, Serialize};

/// An element that disagreed with the reference. The values are text, since they may be NaN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    pub at: String,
    pub expected: String,
    pub actual: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reference {
    /// Other code, or expected values.
    #[default]
    Independent,
    /// The kernel under test, with these settings, such as `TILE = 8`. They may be empty.
    Itself(String),
    /// Either of those; format version 1 did not say which.
    Unrecorded,
}

/// How much of the output was compared with the reference.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub checked: u64,
    pub total: u64,
    /// What was counted, in the plural: `rows`, `elements`.
    pub of: String,
    #[serde(default)]
    pub reference: Reference,
    /// Outputs that the reference says nothing about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "offenders")]
    pub mismatches: Vec<Mismatch>,
}

/// How far a passed check shows that an output is right. Weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    None,
    /// It matches a reference that may share its faults.
    Consistent,
    /// Some outputs match an independent reference, and others have none.
    Partial,
    Correct,
}

impl Check {
    pub(crate) fn evidence(&self) -> Evidence {
        match self.reference {
            Reference::Independent if self.unchecked.is_empty() => Evidence::Correct,
            Reference::Independent => Evidence::Partial,
            Reference::Itself(_) | Reference::Unrecorded => Evidence::Consistent,
        }
    }

    /// What passing it shows, in words that can follow a count of cases.
    pub(crate) fn claim(&self) -> String {
        let claim = match &self.reference {
            Reference::Independent if self.unchecked.is_empty() => "correct".to_owned(),
            Reference::Independent => "verified".to_owned(),
            Reference::Itself(settings) if settings.is_empty() => {
                "checked only against the same kernel".to_owned()
            }
            Reference::Itself(settings) => {
                format!("checked only against the same kernel with {settings}")
            }
            Reference::Unrecorded => "matched the spec's reference".to_owned(),
        };
        match self.unchecked.is_empty() {
            true => claim,
            false => format!("{claim} except for {}", self.unchecked.join(" and ")),
        }
    }
}
