//! Compares every number that a user's kernel wrote with its reference.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::bench::Outputs;
use super::contents::Contents;
use super::layout::Number;
use super::setup::{Check, Setup};
use crate::stats;
use crate::workloads::Verification;
use crate::workloads::verification::OFFENDERS_KEPT;

const BLOCK: usize = 1 << 14;

pub fn expected<'a>(
    setup: &'a Setup,
    reference: Option<&'a Outputs>,
    name: &str,
) -> Option<&'a [u8]> {
    let from_file = setup.contents[name].expected.as_ref().map(|file| &file.bytes);
    from_file.or_else(|| reference?.get(name)).map(Vec::as_slice)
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

fn text(number: Number, bytes: &[u8]) -> String {
    match number {
        _ if is_poison(bytes) && number.is_float() => "nothing written".to_owned(),
        Number::F16 | Number::F32 => (number.decode(bytes) as f32).to_string(),
        Number::I64 => bytemuck::pod_read_unaligned::<i64>(bytes).to_string(),
        Number::U64 => bytemuck::pod_read_unaligned::<u64>(bytes).to_string(),
        _ => number.decode(bytes).to_string(),
    }
}

fn indices(contents: &Contents) -> impl IndexedParallelIterator<Item = usize> {
    (0..contents.count).into_par_iter().with_min_len(BLOCK)
}

/// A reference that leaves gaps would excuse a kernel that writes nothing.
pub fn ensure_complete(setup: &Setup, reference: &Outputs) -> Result<()> {
    for (name, bytes) in
        reference.iter().filter(|(name, _)| setup.checks.iter().any(|c| c.name == **name))
    {
        let contents = &setup.contents[name];
        let gap =
            indices(contents).find_first(|&index| contents.layout.value(bytes, index).is_nan());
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

/// The size of a usual value, which no outlier moves.
fn typical_size(contents: &Contents, bytes: &[u8]) -> f64 {
    let sample = crate::workloads::sample_indices(contents.count, 1024, 0).into_iter();
    let sizes = sample.map(|index| contents.layout.value(bytes, index).abs());
    stats::median(sizes.filter(|size| size.is_normal())).unwrap_or_default()
}

#[derive(Default)]
struct Tally {
    offenders: Vec<usize>,
    wrong: usize,
    largest_error: f64,
}

fn compare(check: &Check, contents: &Contents, expected: &[u8], actual: &[u8]) -> Tally {
    if expected == actual {
        return Tally::default();
    }
    let (layout, typical) = (&contents.layout, typical_size(contents, expected));
    let add = |mut tally: Tally, index: usize| {
        let ((number, wanted), (_, got)) = (layout.get(expected, index), layout.get(actual, index));
        if wanted != got {
            let (wanted, got) = (number.decode(wanted), number.decode(got));
            let rtol = check.rtol.unwrap_or(match number {
                Number::F16 => 4e-3,
                Number::F32 => 1e-5,
                Number::F64 => 1e-12,
                _ => 0.0,
            });
            // Integers that differ are at least 1 apart, even where f64 cannot tell them apart.
            let least = if number.is_float() || got.is_nan() { 0.0 } else { 1.0 };
            let error = stats::worst((got - wanted).abs(), least);
            let allowed = check.atol.unwrap_or(rtol * typical) + rtol * wanted.abs();
            tally.largest_error = stats::worst(tally.largest_error, error);
            if !error.is_finite() || error > allowed {
                tally.wrong += 1;
                tally.offenders.extend((tally.wrong <= OFFENDERS_KEPT).then_some(index));
            }
        }
        tally
    };
    indices(contents).fold(Tally::default, add).reduce(Tally::default, |a, b| Tally {
        offenders: a.offenders.into_iter().chain(b.offenders).take(OFFENDERS_KEPT).collect(),
        wrong: a.wrong + b.wrong,
        largest_error: stats::worst(a.largest_error, b.largest_error),
    })
}

pub fn against_reference(
    setup: &Setup,
    reference: Option<&Outputs>,
    outputs: &Outputs,
) -> Verification {
    let total = setup.checks.iter().map(|check| setup.contents[&check.name].count).sum();
    let (mut verification, mut largest_error) = (Verification::new(total, total, "numbers"), 0.0);
    for check in &setup.checks {
        let (name, contents) = (&check.name, &setup.contents[&check.name]);
        let (Some(expected), actual) = (expected(setup, reference, name), &outputs[name]) else {
            verification.reject(format_args!("{name} has nothing to be compared with"));
            continue;
        };
        let tally = compare(check, contents, expected, actual);
        largest_error = stats::worst(largest_error, tally.largest_error);
        for index in tally.offenders {
            let [wanted, got] = [expected, actual].map(|bytes| {
                let (number, bytes) = contents.layout.get(bytes, index);
                text(number, bytes)
            });
            let (at, wrong, count) =
                (place(name, &contents.shape, index), tally.wrong, contents.count);
            verification.reject(format_args!(
                "{at}: expected {wanted}, got {got}; {wrong} of {count} differ"
            ));
            verification.offend(at, wanted, got);
        }
    }
    verification.metric("largest_error", largest_error);
    verification
}

/// With no reference, only a computed NaN is known to be wrong.
pub fn without_reference(setup: &Setup, outputs: &Outputs) -> Verification {
    let (mut verification, mut written, mut total) = (Verification::unverified(), 0, 0);
    for (name, bytes) in outputs {
        let contents = &setup.contents[name];
        let is_written = |&index: &usize| !is_poison(contents.layout.get(bytes, index).1);
        let is_nan =
            |index: &usize| contents.layout.value(bytes, *index).is_nan() && is_written(index);
        if let Some(index) = indices(contents).find_first(is_nan) {
            verification.reject(format_args!("{} is NaN", place(name, &contents.shape, index)));
        }
        if contents.initial.is_none() {
            written += indices(contents).filter(is_written).count();
            total += contents.count;
        }
    }
    verification.metric("written", written as f64 / total as f64);
    verification
}
