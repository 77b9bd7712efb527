//! Whether a dispatch does something else with subgroups of another size.

use super::contents::Contents;
use super::dispatch::Dispatch;
use super::finding::Finding;
use super::program::{Encoding, Program};
use super::shadow::{Cell, Shadow};
use crate::report::{HazardKind, Severity};

pub(super) const SIZES: [u32; 5] = [4, 8, 16, 32, 64];

/// The first place where two runs of the same workgroups disagree, and the site that wrote it.
fn first_difference(first: &Shadow, second: &Shadow, is_whole: bool) -> Option<(u32, usize)> {
    let floats =
        first.cells().filter(|(_, cell)| cell.is_written).filter_map(|(_, cell)| cell.float());
    let largest = floats
        .filter(|value| value.is_finite())
        .fold(0.0, |largest, value| value.abs().max(largest));
    let differs = |cells: &[Option<&Cell>; 2]| match cells {
        // Sums are taken in another order, so floats round differently.
        [Some(one), Some(other)] if one.value != other.value => {
            match one.float().zip(other.float()) {
                Some((a, b)) if a.is_nan() || b.is_nan() => a.is_nan() != b.is_nan(),
                Some((a, b)) => {
                    (a - b).abs()
                        > largest * if one.encoding == Encoding::F16 { 2e-2 } else { 1e-3 }
                }
                None => one.encoding != Encoding::F64Low,
            }
        }
        [Some(_), Some(_)] => false,
        // The work may only have moved to a workgroup that was not simulated.
        _ => is_whole,
    };
    let (address, cells) = first.pairs(second).find(|(_, cells)| differs(cells))?;
    Some((address, cells[0].or(cells[1])?.write.site()))
}

/// `others` has the same workgroups as `usual`, at other sizes. `counts_scratch` is false where a later
/// dispatch may expect scratch memory to follow the size.
pub(super) fn finding(
    (program, usual): (&Program, &Dispatch<'_>),
    others: &[(u32, Dispatch<'_>)],
    resources: &[Contents<'_>],
    counts_scratch: bool,
) -> Option<Finding> {
    let fault = |other: &Dispatch<'_>| {
        let is_new = |found: &&Finding| {
            usual.findings.iter().all(|known| {
                (known.kind, known.span) != (found.kind, found.span)
                    || known.severity != found.severity
            })
        };
        if let Some(error) =
            other.findings.iter().filter(|found| found.severity == Severity::Error).find(is_new)
        {
            return Some((error.span, Some(error.span), error.message.clone()));
        }
        let compared = program.memories.iter().zip(usual.shadows.iter().zip(&other.shadows));
        compared.filter(|_| usual.stop.is_none() && other.stop.is_none()).find_map(
            |(memory, (first, second))| {
                memory
                    .resource()
                    .filter(|resource| counts_scratch || !resources[*resource].is_scratch)?;
                let (address, site) = first_difference(first, second, usual.is_whole())?;
                let site = program.sites.get(site)?;
                Some((site.span, None, format!("{} differs", site.address.spelt_at(address))))
            },
        )
    };
    let faults =
        Vec::from_iter(others.iter().filter_map(|(size, other)| Some((size, fault(other)?))));
    let (size, (written, other_span, what)) = faults.last()?;
    let sizes = Vec::from_iter(faults.iter().map(|(size, _)| size.to_string())).join(", ");
    let span = program.subgroup_use.filter(|span| span.is_defined()).unwrap_or(*written);
    let cure = "Take the size from the subgroup_size built-in, and leave room for subgroups as small as 4.";
    Some(Finding {
        other_span: other_span.filter(|other| *other != span),
        message: format!(
            "the result with subgroups of {} is not that with {sizes}: with {size}, {what}",
            program.subgroup_size
        ),
        ..Finding::new(HazardKind::SubgroupSize, Severity::Warning, span, cure)
    })
}
