//! What a verifier found.

use std::fmt::Display;

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use crate::report::{
    Arithmetic, Case, Ceiling, Check, Fingerprints, HazardCheck, Mismatch, Status,
};

pub(crate) const MAX_MISMATCHES: usize = 8;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Verification {
    check: Option<Check>,
    wrong: Option<String>,
    metrics: Vec<(String, f64)>,
    details: Vec<(String, serde_json::Value)>,
    preview_details: Vec<String>,
    pub(crate) fingerprints: Option<Box<Fingerprints>>,
    hazards: Option<Box<HazardCheck>>,
    /// These three go to the [`Case`]'s fields of the same names.
    pub arithmetic: Arithmetic,
    pub measures: Option<Ceiling>,
    pub sizes: Vec<String>,
}

impl Verification {
    /// `checked` of the `total` were compared; `of` names them in the plural.
    pub fn new(checked: usize, total: usize, of: &str) -> Self {
        let (checked, total, of) = (checked as u64, total as u64, of.to_owned());
        Self::of(Check { checked, total, of, ..Check::default() })
    }

    pub(crate) fn of(check: Check) -> Self {
        Self { check: Some(check), ..Self::default() }
    }

    /// For work that has no reference; the case is labelled so.
    pub(crate) fn unverified() -> Self {
        Self::default()
    }

    /// Marks the case `wrong`. The first reason stands.
    pub(crate) fn reject(&mut self, reason: impl Display) {
        self.wrong.get_or_insert_with(|| reason.to_string());
    }

    /// An error among its findings marks the case `wrong`.
    pub(crate) fn set_hazards(&mut self, check: HazardCheck) {
        check
            .findings
            .iter()
            .filter(|hazard| hazard.is_error())
            .for_each(|error| self.reject(error));
        self.hazards = Some(check.into());
    }

    /// Says under what circumstances the case was wrong.
    pub(crate) fn explain(&mut self, circumstances: &str) {
        self.wrong.iter_mut().for_each(|reason| *reason = format!("{circumstances}: {reason}"));
    }

    /// Marks the case `wrong` because of one element, and keeps the first few such.
    pub(crate) fn mismatch(
        &mut self,
        at: impl Display,
        expected: impl Display,
        actual: impl Display,
    ) {
        self.reject(format_args!("{at}: expected {expected}, got {actual}"));
        if let Some(check) =
            self.check.as_mut().filter(|check| check.mismatches.len() < MAX_MISMATCHES)
        {
            let (at, expected, actual) = (at.to_string(), expected.to_string(), actual.to_string());
            check.mismatches.push(Mismatch { at, expected, actual });
        }
    }

    /// Records a mismatch unless `actual` is within `tolerance` of `expected`, which NaN never is.
    /// Returns the error, to be gathered with [`crate::base::stats::worst`].
    pub fn expect_close(
        &mut self,
        at: impl Display,
        expected: f64,
        actual: f64,
        tolerance: f64,
    ) -> f64 {
        let error = (actual - expected).abs();
        if error.is_nan() || error > tolerance {
            self.mismatch(at, expected, actual);
        }
        error
    }

    pub(crate) fn metric(&mut self, name: &str, value: f64) {
        // JSON has no NaN or infinity.
        self.metrics.extend(value.is_finite().then(|| (name.to_owned(), value)));
    }

    /// Keeps small data for the workload's figures, which read it with [`Case::detail`].
    pub(crate) fn detail(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        self.details.push((name.to_owned(), serde_json::to_value(value)?));
        Ok(())
    }

    /// Like [`Verification::detail`], for one that shows the data itself, such as its spectrum.
    pub(crate) fn preview(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        self.preview_details.push(name.to_owned());
        self.detail(name, value)
    }

    /// Why the output is wrong, if it is.
    pub fn wrong(&self) -> Option<&str> {
        self.wrong.as_deref()
    }

    pub fn record(self, case: &mut Case) {
        if self.wrong.is_some() {
            case.status = Status::Wrong;
        }
        case.reason = self.wrong;
        case.check = self.check;
        case.hazards = self.hazards;
        case.details.extend(self.details);
        case.preview_details = self.preview_details;
        case.fingerprints = self.fingerprints;
        (case.arithmetic, case.measures, case.sizes) = (self.arithmetic, self.measures, self.sizes);
        for (name, value) in self.metrics {
            case.set_metric(&name, value);
        }
    }
}

/// Ascending indices below `total`: all of them, or about `wanted` seeded ones with both ends.
pub(crate) fn sample_indices(total: usize, wanted: usize, seed: u64) -> Vec<usize> {
    if total <= wanted {
        return (0..total).collect();
    }
    let edge = (wanted / 8).max(1);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let inner = rand::seq::index::sample(&mut random, total, wanted.saturating_sub(2 * edge));
    let mut indices: Vec<_> = (0..edge).chain(total - edge..total).chain(inner).collect();
    indices.sort_unstable();
    indices.dedup();
    indices
}
