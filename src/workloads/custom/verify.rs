//! Compares every number that a user's kernel can write with what it should be.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::device::Outputs;
use super::layout::{Number, Numbers};
use super::setup::{Expected, OutputBinding, Setup};
use super::tolerance::{Magnitudes, SpecTolerance, Terms, Tolerance, round_up};
use crate::base::stats;
use crate::engine::Verification;
use crate::engine::verification::MAX_MISMATCHES;
use crate::report::{Check, Reference};

pub(crate) fn expected<'a>(
    setup: &'a Setup,
    reference: Option<&'a Outputs>,
    output: &OutputBinding,
) -> Option<&'a [u8]> {
    let contents = &setup.contents[&output.name];
    let bytes = match output.expected? {
        Expected::File => &contents.expected.as_ref()?.bytes,
        Expected::Reference => reference?.get(&output.name)?,
        Expected::Unchanged => &contents.initial.as_ref()?.bytes,
    };
    Some(bytes)
}

fn is_poison(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == u8::MAX)
}

/// Such as `image[3, 17]`.
fn place(name: &str, shape: &[usize], mut index: usize) -> String {
    let mut at = Vec::new();
    for side in shape.iter().rev() {
        at.insert(0, (index % side).to_string());
        index /= side;
    }
    format!("{name}[{}]", at.join(", "))
}

fn text((number, bytes): (Number, &[u8])) -> String {
    match number {
        _ if is_poison(bytes) && number.is_float() => "nothing written".to_owned(),
        Number::F16 | Number::F32 => (number.decode(bytes) as f32).to_string(),
        Number::I64 => bytemuck::pod_read_unaligned::<i64>(bytes).to_string(),
        Number::U64 => bytemuck::pod_read_unaligned::<u64>(bytes).to_string(),
        _ => number.decode(bytes).to_string(),
    }
}

/// A reference that leaves gaps would excuse a kernel that writes nothing.
pub(crate) fn ensure_complete(setup: &Setup, reference: &Outputs) -> Result<()> {
    let is_checked = |name: &String| setup.outputs.iter().any(|output| output.name == *name);
    for (name, bytes) in reference.iter().filter(|(name, _)| is_checked(name)) {
        let contents = &setup.contents[name];
        let numbers = contents.numbers(bytes);
        let gap = numbers.indices().find_first(|&index| numbers.get(index).1.is_nan());
        let is_untouched = contents.initial.is_none() && is_poison(bytes);
        let gap =
            gap.or(is_untouched.then_some(0)).map(|index| place(name, &contents.shape, index));
        ensure!(
            gap.is_none(),
            "the reference left {} unwritten or NaN; if it writes only a part, give the binding a fill",
            gap.unwrap_or_default()
        );
    }
    Ok(())
}

#[derive(Default)]
struct MismatchSummary {
    mismatches: Vec<usize>,
    wrong: usize,
    largest_error: f64,
    /// Each error over the sum of its expected value's size and the typical one.
    relative_error: f64,
    /// The least `rtol` that would pass, with the `atol` that the spec then has.
    needed_rtol: f64,
}

fn compare(
    given: SpecTolerance,
    terms: Option<Terms>,
    expected: Numbers<'_>,
    actual: Numbers<'_>,
) -> MismatchSummary {
    if expected.bytes == actual.bytes {
        return MismatchSummary::default();
    }
    let sizes = Magnitudes::of(expected);
    let tolerances = Number::ALL.map(|number| Tolerance::of(number, given, &sizes, terms));
    let add = |mut summary: MismatchSummary, index: usize| {
        let ((number, wanted), (_, got)) = (expected.raw(index), actual.raw(index));
        if wanted != got {
            let (wanted, got) = (number.decode(wanted), number.decode(got));
            // Integers that differ are at least 1 apart, even where f64 cannot tell them apart.
            let least = if number.is_float() || got.is_nan() { 0.0 } else { 1.0 };
            let error = stats::worst((got - wanted).abs(), least);
            let relative = error / (sizes.typical + wanted.abs());
            let needed = given.atol.map_or(relative, |atol| (error - atol) / wanted.abs());
            summary.largest_error = stats::worst(summary.largest_error, error);
            summary.relative_error = summary.relative_error.max(relative);
            summary.needed_rtol = summary.needed_rtol.max(needed);
            if !error.is_finite() || error > tolerances[number as usize].at(wanted) {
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
            largest_error: stats::worst(a.largest_error, b.largest_error),
            relative_error: a.relative_error.max(b.relative_error),
            needed_rtol: a.needed_rtol.max(b.needed_rtol),
        },
    )
}

impl MismatchSummary {
    /// What would make the output pass, for the author to judge.
    fn remedy(&self, output: &OutputBinding, has_floats: bool) -> String {
        let OutputBinding { name, expected, .. } = output;
        if *expected == Some(Expected::Unchanged) {
            format!(
                "nothing in the spec expects {name} to change, so if it should, give it an \
                 expected array or check = false"
            )
        } else if !self.largest_error.is_finite() {
            "no tolerance would pass".to_owned()
        } else if has_floats && self.needed_rtol < 1.0 {
            format!("it would take rtol = {:e} to pass", round_up(self.needed_rtol, 2))
        } else {
            format!("it would take atol = {:e} to pass", round_up(self.largest_error, 2))
        }
    }
}

/// The verification, and for each of the setup's outputs its relative error where that is known.
pub(crate) fn verify(
    setup: &Setup,
    kind: Reference,
    reference: Option<&Outputs>,
    outputs: &Outputs,
) -> (Verification, Vec<Option<f64>>) {
    let (checked, unchecked): (Vec<_>, Vec<_>) =
        setup.outputs.iter().partition(|output| output.expected.is_some());
    let count = |outputs: &[&OutputBinding]| -> u64 {
        outputs.iter().map(|output| setup.contents[&output.name].count as u64).sum()
    };
    let mut verification = match checked.is_empty() {
        true => Verification::unverified(),
        false => Verification::of(Check {
            checked: count(&checked),
            total: count(&checked) + count(&unchecked),
            of: "numbers".to_owned(),
            reference: kind,
            unchecked: unchecked.iter().map(|output| output.name.clone()).collect(),
            mismatches: Vec::new(),
        }),
    };
    let (mut largest_error, mut errors) = (None, Vec::new());
    for output in &setup.outputs {
        let (name, contents) = (&output.name, &setup.contents[&output.name]);
        let Some(expected) = expected(setup, reference, output) else {
            if output.expected.is_some() {
                verification.reject(format_args!("{name} has nothing to be compared with"));
            }
            errors.push(None);
            continue;
        };
        let (expected, actual) = (contents.numbers(expected), contents.numbers(&outputs[name]));
        let summary = compare(output.tolerance, setup.terms(), expected, actual);
        largest_error =
            Some(stats::worst(largest_error.unwrap_or_default(), summary.largest_error));
        errors.push(Some(summary.relative_error).filter(|error| error.is_finite()));
        for &index in &summary.mismatches {
            let [wanted, got] = [expected, actual].map(|numbers| text(numbers.raw(index)));
            let (at, wrong, count) =
                (place(name, &contents.shape, index), summary.wrong, contents.count);
            let remedy = summary.remedy(output, contents.layout.coarsest_float().is_some());
            verification.reject(format_args!(
                "{at}: expected {wanted}, got {got}; {wrong} of {count} differ; {remedy}"
            ));
            verification.mismatch(at, wanted, got);
        }
    }
    largest_error.inspect(|error| verification.metric("largest_error", *error));
    inspect_unchecked(setup, &unchecked, outputs, &mut verification);
    (verification, errors)
}

/// With no reference, only a computed NaN is known to be wrong.
fn inspect_unchecked(
    setup: &Setup,
    unchecked: &[&OutputBinding],
    outputs: &Outputs,
    verification: &mut Verification,
) {
    let (mut written, mut total) = (0, 0);
    for OutputBinding { name, .. } in unchecked {
        let contents = &setup.contents[name];
        let numbers = contents.numbers(&outputs[name]);
        let is_written = |&index: &usize| !is_poison(numbers.raw(index).1);
        let is_nan = |index: &usize| numbers.get(*index).1.is_nan() && is_written(index);
        if let Some(index) = numbers.indices().find_first(is_nan) {
            verification.reject(format_args!("{} is NaN", place(name, &contents.shape, index)));
        }
        if contents.initial.is_none() {
            written += numbers.indices().filter(is_written).count();
            total += contents.count;
        }
    }
    verification.metric("written", written as f64 / total as f64);
}
