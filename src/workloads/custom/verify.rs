//! Compares every number that a user's kernel can write with what it should be.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::data::{Number, Numbers};
use super::device::Outputs;
use super::difference::{MismatchSummary, Tolerances, compare, error_at};
use super::order::Items;
use super::setup::{Expected, OutputBinding, Setup};
use crate::base::stats;
use crate::engine::Verification;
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
