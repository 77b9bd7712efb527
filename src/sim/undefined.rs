//! Reads of values that are not defined. Real kernels make them and discard the value, so such a read
//! counts only if the workgroup writes something else when it runs again with other values.

use wgpu::naga::Span;

use super::finding::{Finding, start_of};
use super::machine::{Launch, Run};
use super::program::{Encoding, Part, Program};
use super::shadow::{Cell, Origin};
use crate::report::{HazardKind, Severity};

/// A float and an integer each: small, large and negative. The large integers are finite as floats
/// and as pairs of halves too.
const VALUES: [(f64, u32); 3] = [(1.25, 1), (9e3, 0x4d21_4d21), (-9e3, 0xc4d2_c4d2)];
/// The most reads that are tried alone in one workgroup.
const MAX_TRIED: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    OutOfBounds,
    /// Of a resource.
    Unwritten,
    /// Of workgroup memory.
    Zeroed,
    /// An earlier dispatch stored something that depends on an undefined value.
    Derived(Origin),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ReadKey {
    position: usize,
    pub cause: Cause,
}

impl ReadKey {
    pub(super) fn new(span: Span, cause: Cause) -> Self {
        Self { position: start_of(span), cause }
    }
}

pub(super) struct Read {
    pub span: Span,
    /// Who read what, the first time.
    pub message: String,
    pub count: u64,
    pub is_in_resource: bool,
}

/// Other values for some undefined reads.
#[derive(Clone, Copy)]
pub(super) struct Substitution<'a> {
    keys: &'a [ReadKey],
    /// With none, an index is clamped as many GPUs do, which gives a value equal to a real one.
    values: Option<(f64, u32)>,
}

fn encoded(part: &Part, float: f64, integer: u32) -> u32 {
    match part.encoding {
        Encoding::Integer => integer & u32::MAX >> (32 - 8 * part.bytes),
        Encoding::Bool => (integer != 0).into(),
        Encoding::F16 => half::f16::from_f64(float).to_bits().into(),
        Encoding::F32 => (float as f32).to_bits(),
        Encoding::F64Low => 0,
        Encoding::F64High => (float.to_bits() >> 32) as u32,
    }
}

/// What an unwritten place reads as. Floats vary, so that writes of them are not taken for equal.
pub(super) fn stand_in(part: &Part, address: u32) -> u32 {
    encoded(part, f64::from(address % 1021) / 1024.0, 0)
}

impl Substitution<'_> {
    pub(super) fn clamps(self, key: ReadKey) -> bool {
        self.values.is_none() && self.keys.contains(&key)
    }

    /// It varies, so that two undefined values do not cancel.
    pub(super) fn value(self, key: ReadKey, part: &Part, lane: usize) -> Option<u32> {
        let spread = ((lane + key.position % 1024) % 7) as u32;
        let (float, integer) = self.values?;
        self.keys
            .contains(&key)
            .then(|| encoded(part, float * (1.0 + f64::from(spread) / 8.0), integer + spread))
    }
}

/// What other values for a read change.
pub(super) enum Influence {
    None,
    /// These addresses of these memories, all of which only carry data between dispatches.
    Scratch(Vec<(usize, u32)>),
    /// This resource.
    Output(usize),
}

/// An extreme value may turn a product with zero into NaN or change its sign, which no real one would.
fn differs(cells: [Option<&Cell>; 2]) -> bool {
    match cells {
        [Some(first), Some(second)] => match first.float().zip(second.float()) {
            Some((first, second)) => first != second && !second.is_nan(),
            None => first.value != second.value,
        },
        _ => true,
    }
}

/// The influence of each of `keys` on the workgroup that made `run`. `again` runs that once more.
pub(super) fn influences(
    launch: Launch<'_>,
    run: &Run,
    keys: &[ReadKey],
    mut again: impl FnMut(Substitution<'_>) -> Run,
) -> Vec<(ReadKey, Influence)> {
    let mut influence = |keys: &[ReadKey]| {
        let mut scratch = Vec::new();
        let clamped = keys.iter().any(|key| key.cause == Cause::OutOfBounds).then_some(None);
        let others = VALUES
            .map(Some)
            .into_iter()
            .chain(clamped)
            .map(|values| again(Substitution { keys, values }));
        for other in others.filter(|other| other.stop.is_none()) {
            for (memory, (first, second)) in run.shadows.iter().zip(&other.shadows).enumerate() {
                let mut changed =
                    first.pairs(second).filter(|(_, cells)| differs(*cells)).peekable();
                match launch.program.memories[memory]
                    .resource()
                    .filter(|_| changed.peek().is_some())
                {
                    Some(resource) if !launch.resources[resource].is_scratch => {
                        return Influence::Output(resource);
                    }
                    _ => scratch.extend(changed.map(|(address, _)| (memory, address))),
                }
            }
        }
        if scratch.is_empty() { Influence::None } else { Influence::Scratch(scratch) }
    };
    match (influence(keys), keys) {
        (Influence::None, _) => keys.iter().map(|key| (*key, Influence::None)).collect(),
        (together, [only]) => vec![(*only, together)],
        (together, _) => {
            let mut each =
                Vec::from_iter(keys.iter().take(MAX_TRIED).map(|key| (*key, influence(&[*key]))));
            if each.iter().all(|(_, alone)| matches!(alone, Influence::None)) {
                let blamed = keys.len().min(MAX_TRIED + 1) - 1;
                each.truncate(blamed);
                each.push((keys[blamed], together));
            }
            each
        }
    }
}

impl Read {
    /// The finding about a read that changes `output`, or none that is known.
    pub(super) fn finding(&self, cause: Cause, output: Option<&str>, program: &Program) -> Finding {
        let (kind, circumstance, cure) = match cause {
            Cause::OutOfBounds => (
                HazardKind::OutOfBounds,
                "",
                "Guard the read with a test of the index, or clamp the index.",
            ),
            Cause::Zeroed => (
                HazardKind::ZeroedMemory,
                " before any thread has written it",
                "Write it first, then pass a barrier: only WGSL zeroes workgroup memory, and only by default.",
            ),
            _ => (
                HazardKind::UnwrittenRead,
                ", which nothing has written",
                "Write it in an earlier pass, or give the binding a fill.",
            ),
        };
        let is_error = match cause {
            Cause::OutOfBounds => output.is_some() || !program.has_bounds_checks,
            Cause::Zeroed => !program.zeroes_workgroup_memory,
            _ => output.is_some(),
        };
        let effect =
            output.map_or_else(|| NO_OUTPUT.to_owned(), |output| format!("{REACHES}{output}"));
        let finding = Finding::new(
            kind,
            if is_error { Severity::Error } else { Severity::Warning },
            self.span,
            cure,
        );
        Finding {
            message: format!("{}{circumstance}{effect}", self.message),
            count: self.count,
            follows_inputs: self.is_in_resource,
            ..finding
        }
    }
}

const NO_OUTPUT: &str = "; the value was not seen to reach an output";
const REACHES: &str = "; the value reaches ";

impl Finding {
    /// The same, now that a later dispatch has carried the value to an output.
    pub(super) fn reaching(&self, output: &str) -> Self {
        let message = format!(
            "{}{REACHES}{output} in a later pass",
            self.message.trim_end_matches(NO_OUTPUT)
        );
        Self { severity: Severity::Error, message, ..self.clone() }
    }
}
