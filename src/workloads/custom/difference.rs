//! How far one array is from another, and what would make it pass.

use rayon::prelude::*;

use super::data::{Number, Numbers};
use super::setup::{Expected, OutputBinding};
use super::tolerance::{Magnitudes, SpecTolerance, Terms, Tolerance, round_up};
use crate::base::stats;
use crate::engine::verification::MAX_MISMATCHES;

#[derive(Default)]
pub(super) struct MismatchSummary {
    pub mismatches: Vec<usize>,
    pub wrong: usize,
    /// Those of the wrong numbers that are NaN or unwritten, which no budget excuses.
    pub missing: usize,
    pub largest_error: f64,
    /// Each error over the sum of its expected value's size and the typical one.
    pub relative_error: f64,
    /// The least `rtol` that would pass, with the `atol` that the spec then has.
    needed_rtol: f64,
}

/// How far each type of number may be from what is expected.
pub(super) struct Tolerances {
    given: SpecTolerance,
    sizes: Magnitudes,
    by_type: [Tolerance; Number::ALL.len()],
}

impl Tolerances {
    pub(super) fn of(given: SpecTolerance, terms: Option<Terms>, expected: Numbers<'_>) -> Self {
        let sizes = Magnitudes::of(expected);
        Self {
            given,
            sizes,
            by_type: Number::ALL.map(|number| Tolerance::of(number, given, &sizes, terms)),
        }
    }

    pub(super) fn at(&self, number: Number, expected: f64) -> f64 {
        self.by_type[number as usize].at(expected)
    }
}

/// The error of a number, and whether that is too large. Nothing if it has the very same bytes.
pub(super) fn error_at(
    index: usize,
    tolerances: &Tolerances,
    expected: Numbers<'_>,
    actual: Numbers<'_>,
) -> Option<(f64, bool)> {
    let ((number, wanted), (_, got)) = (expected.raw(index), actual.raw(index));
    (wanted != got).then(|| {
        let (wanted, got) = (number.decode(wanted), number.decode(got));
        // Integers that differ are at least 1 apart, even where f64 cannot tell them apart.
        let least = if number.is_float() || got.is_nan() { 0.0 } else { 1.0 };
        let error = stats::worst(if got == wanted { 0.0 } else { (got - wanted).abs() }, least);
        (error, !error.is_finite() || error > tolerances.at(number, wanted))
    })
}

pub(super) fn compare(
    tolerances: &Tolerances,
    expected: Numbers<'_>,
    actual: Numbers<'_>,
) -> MismatchSummary {
    let Tolerances { given, sizes, .. } = tolerances;
    let add = |mut summary: MismatchSummary, index: usize| {
        if let Some((error, is_wrong)) = error_at(index, tolerances, expected, actual) {
            let wanted = expected.get(index).1;
            let relative = error / (sizes.typical + wanted.abs());
            let needed = given.atol.map_or(relative, |atol| (error - atol) / wanted.abs());
            summary.largest_error = stats::worst(summary.largest_error, error);
            summary.relative_error = summary.relative_error.max(relative);
            summary.needed_rtol = summary.needed_rtol.max(needed);
            if is_wrong {
                summary.missing += usize::from(
                    error.is_nan() || actual.get(index).1.is_nan() || actual.is_unwritten(index),
                );
                summary.wrong += 1;
                summary.mismatches.extend((summary.wrong <= MAX_MISMATCHES).then_some(index));
            }
        }
        summary
    };
    expected.indices().fold(MismatchSummary::default, add).reduce(
        MismatchSummary::default,
        |a, b| MismatchSummary {
            mismatches: a.mismatches.into_iter().chain(b.mismatches).take(MAX_MISMATCHES).collect(),
            wrong: a.wrong + b.wrong,
            missing: a.missing + b.missing,
            largest_error: stats::worst(a.largest_error, b.largest_error),
            relative_error: a.relative_error.max(b.relative_error),
            needed_rtol: a.needed_rtol.max(b.needed_rtol),
        },
    )
}

impl MismatchSummary {
    /// What would make the output pass, for the author to judge.
    pub(super) fn remedy(&self, output: &OutputBinding, has_floats: bool) -> String {
        let OutputBinding { name, expected, .. } = output;
        if *expected == Some(Expected::Unchanged) {
            format!(
                "nothing in the spec expects {name} to change, so if it should, give it an \
                 expected array or check = false"
            )
        } else if output.mismatches > 0.0 && self.missing > 0 {
            "a budget of mismatches excuses no number that is NaN or unwritten".to_owned()
        } else if !self.largest_error.is_finite() {
            "no tolerance would pass".to_owned()
        } else if has_floats && self.needed_rtol < 1.0 {
            format!("it would take rtol = {:e} to pass", round_up(self.needed_rtol, 2))
        } else {
            format!("it would take atol = {:e} to pass", round_up(self.largest_error, 2))
        }
    }
}
