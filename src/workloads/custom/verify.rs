//! Compares every number that a user's kernel can write with what it should be.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::data::{Number, Numbers};
use super::device::Outputs;
use super::order::Items;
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
        Expected::Array => &contents.expected.as_ref()?.bytes,
        Expected::Reference => reference?.get(&output.name)?,
        Expected::Unchanged => &contents.initial.as_ref()?.bytes,
    };
    Some(bytes)
}

/// An output as it was compared.
pub(crate) struct Compared {
    /// In the order of what was expected, and with that in place of any mismatch that is allowed.
    pub actual: Vec<u8>,
    /// Present where the order is free.
    pub sorted_expected: Option<Vec<u8>>,
    pub relative_error: Option<f64>,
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

fn text(numbers: Numbers<'_>, index: usize) -> String {
    let (number, bytes) = numbers.raw(index);
    match number {
        _ if numbers.is_unwritten(index) && number.is_float() => "nothing written".to_owned(),
        _ if number.step().is_some() => (number.decode(bytes) as f32).to_string(),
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
        let is_untouched = contents.initial.is_none()
            && numbers.indices().all(|index| numbers.is_unwritten(index));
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
    /// Those of the wrong numbers that are NaN or unwritten, which no budget excuses.
    missing: usize,
    largest_error: f64,
    /// Each error over the sum of its expected value's size and the typical one.
    relative_error: f64,
    /// The least `rtol` that would pass, with the `atol` that the spec then has.
    needed_rtol: f64,
}

/// How far each type of number may be from what is expected.
struct Tolerances {
    given: SpecTolerance,
    sizes: Magnitudes,
    by_type: [Tolerance; Number::ALL.len()],
}

impl Tolerances {
    fn of(given: SpecTolerance, terms: Option<Terms>, expected: Numbers<'_>) -> Self {
        let sizes = Magnitudes::of(expected);
        Self {
            given,
            sizes,
            by_type: Number::ALL.map(|number| Tolerance::of(number, given, &sizes, terms)),
        }
    }

    fn at(&self, number: Number, expected: f64) -> f64 {
        self.by_type[number as usize].at(expected)
    }
}

/// The error of a number, and whether that is too large. Nothing if it has the very same bytes.
fn error_at(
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

fn compare(tolerances: &Tolerances, expected: Numbers<'_>, actual: Numbers<'_>) -> MismatchSummary {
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
    fn remedy(&self, output: &OutputBinding, has_floats: bool) -> String {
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

/// The verification, and each of the setup's outputs as it was compared.
pub(crate) fn verify(
    setup: &Setup,
    kind: Reference,
    reference: Option<&Outputs>,
    mut outputs: Outputs,
) -> (Verification, Vec<Compared>) {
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
    inspect_unchecked(setup, &unchecked, &outputs, &mut verification);
    let (mut largest_error, mut excused, mut all) = (None, None, Vec::new());
    for output in &setup.outputs {
        let (name, contents) = (&output.name, &setup.contents[&output.name]);
        let (items, expected) =
            (Items::of(contents, output.order), expected(setup, reference, output));
        let sorted = |bytes: &[u8]| Some(items.as_ref()?.sorted(contents.numbers(bytes)));
        let actual = outputs.swap_remove(name).unwrap_or_default();
        let mut compared = Compared {
            actual: sorted(&actual).unwrap_or(actual),
            sorted_expected: expected.and_then(sorted),
            relative_error: None,
        };
        match compared.sorted_expected.as_deref().or(expected) {
            Some(expected) => {
                let expected = contents.numbers(expected);
                let (summary, allowed) = judge(
                    setup,
                    output,
                    items.as_ref(),
                    expected,
                    &mut compared.actual,
                    &mut verification,
                );
                largest_error =
                    Some(stats::worst(largest_error.unwrap_or_default(), summary.largest_error));
                compared.relative_error =
                    Some(summary.relative_error).filter(|error| error.is_finite());
                if output.mismatches > 0.0 {
                    excused = Some(f64::max(
                        excused.unwrap_or_default(),
                        allowed as f64 / contents.count as f64,
                    ));
                }
            }
            None if output.expected.is_some() => {
                verification.reject(format_args!("{name} has nothing to be compared with"))
            }
            None => {}
        }
        all.push(compared);
    }
    largest_error.inspect(|error| verification.metric("largest_error", *error));
    excused.inspect(|share| verification.metric("mismatched", *share));
    (verification, all)
}

/// Lines `actual` up and compares it. Mismatches within the budget are counted, and are then
/// replaced, so that they move neither the errors nor the fingerprint.
fn judge(
    setup: &Setup,
    output: &OutputBinding,
    items: Option<&Items>,
    expected: Numbers<'_>,
    bytes: &mut Vec<u8>,
    verification: &mut Verification,
) -> (MismatchSummary, usize) {
    if expected.bytes == bytes {
        return Default::default();
    }
    let (name, contents) = (&output.name, &setup.contents[&output.name]);
    let tolerances = Tolerances::of(output.tolerance, setup.terms(), expected);
    if let Some(items) = items {
        *bytes = items.aligned(expected, contents.numbers(bytes), |number, value| {
            tolerances.at(number, value)
        });
    }
    let actual = contents.numbers(bytes);
    let summary = compare(&tolerances, expected, actual);
    let (wrong, count) = (summary.wrong, contents.count);
    if wrong > 0 && summary.missing == 0 && wrong as f64 / count as f64 <= output.mismatches {
        let is_wrong = |&index: &usize| {
            error_at(index, &tolerances, expected, actual).is_some_and(|(_, is_wrong)| is_wrong)
        };
        for index in expected.indices().filter(is_wrong).collect::<Vec<_>>() {
            bytes[expected.layout.place(index).1].copy_from_slice(expected.raw(index).1);
        }
        return (compare(&tolerances, expected, contents.numbers(bytes)), wrong);
    }
    for &index in &summary.mismatches {
        let [wanted, got] = [expected, actual].map(|numbers| text(numbers, index));
        let sorted = if items.is_some() { " once sorted" } else { "" };
        let at = place(name, &contents.shape, index) + sorted;
        let budget = Some(output.mismatches).filter(|share| *share > 0.0);
        let budget = budget
            .map(|share| format!(", and {} may", (share * count as f64) as usize))
            .unwrap_or_default();
        let remedy = summary.remedy(
            output,
            contents.layout.coarsest_float().is_some_and(|number| number.step().is_none()),
        );
        verification.reject(format_args!(
            "{at}: expected {wanted}, got {got}; {wrong} of {count} differ{budget}; {remedy}"
        ));
        verification.mismatch(at, wanted, got);
    }
    (summary, 0)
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
        let is_written = |&index: &usize| !numbers.is_unwritten(index);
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
