//! Runs a section: shares the budget among its dispatches, and keeps track of what they left out.

use std::collections::HashMap;

use anyhow::Result;

use super::shadow::Origin;
use super::steps::{self, Size, Step};
use super::{Simulator, Turn, contents};
use crate::gpu::list::{PassId, ResourceId, Scope, SectionId};

/// What it costs to fetch a byte from a device, in operations.
const FETCH_COST: u64 = 1;

/// Gives the bytes that a resource has on a device before a dispatch, which count from zero.
pub type Fetch<'f> = dyn FnMut(usize, ResourceId) -> Result<Vec<u8>> + 'f;

impl Simulator<'_> {
    /// Runs as much of a section as `budget` operations allow. After a dispatch that it ran only in
    /// part, it goes on from what `fetch` gives, or else only where the missing data cannot matter.
    pub fn run(
        &mut self,
        section: SectionId,
        arguments: &[u32],
        mut budget: u64,
        mut fetch: Option<&mut Fetch<'_>>,
    ) -> Result<()> {
        let steps = steps::steps(self.list.commands(section), &Scope { arguments, slice: 0..0 });
        // The first and the last dispatch of each shader have the first claim on the budget.
        let shaders = Vec::from_iter(self.list.passes().iter().map(|pass| pass.shader.hash()));
        let shader_at =
            |at: usize| steps.get(at).and_then(Step::pass).map(|pass| &shaders[pass.index()]);
        let is_foremost = |at: usize| {
            shader_at(at).is_some()
                && [at.wrapping_sub(1), at + 1].iter().any(|it| shader_at(*it) != shader_at(at))
        };
        let (mut foremost, mut costs) =
            ((0..steps.len()).filter(|at| is_foremost(*at)).count() as u64, HashMap::new());
        for (at, step) in steps.iter().enumerate() {
            let (pass, immediates, size) = match *step {
                Step::Dispatch { pass, ref immediates, size } => (pass, immediates, size),
                Step::Fill(buffer, word) => {
                    self.write(
                        buffer,
                        word.to_le_bytes().repeat(self.read(buffer).len().div_ceil(4)),
                    );
                    continue;
                }
                Step::Copy { from, to } => {
                    self.copy(from, to);
                    continue;
                }
            };
            let even = budget / (steps.len() - at) as u64;
            let share = if is_foremost(at) { even.max(budget / (foremost + 1)) } else { even };
            foremost -= u64::from(is_foremost(at));
            let indirect = if let Size::Indirect(buffer) = size { Some(buffer) } else { None };
            let stale = Vec::from_iter(
                self.bound(pass, |access| access.reads() || access.is_atomic())?
                    .into_iter()
                    .chain(indirect)
                    .filter(|id| self.resources[id.index()].is_stale),
            );
            let mut fetch = fetch.as_mut().filter(|_| !self.may_hang());
            let fetch_cost = fetch.as_ref().map_or(0, |_| {
                stale.iter().map(|id| FETCH_COST * self.read(*id).len() as u64).sum()
            });
            let is_run = is_foremost(at)
                || costs.get(&shader_at(at)).is_some_and(|cost| cost + fetch_cost <= share);
            if let Some(fetch) = fetch.as_mut().filter(|_| is_run) {
                let number = steps[..at].iter().filter_map(Step::pass).count();
                for id in stale {
                    self.write(id, fetch(number, id)?);
                }
            }
            let mut is_whole = false;
            if let Some(grid) = self.grid(pass, size) {
                let total = grid.iter().map(|side| u64::from(*side)).product::<u64>();
                self.coverage.total = self.coverage.total.saturating_add(total);
                is_whole = total == 0;
                if is_run && total > 0 {
                    let (cost, finished) = self.dispatch(&Turn {
                        pass,
                        immediates,
                        grid,
                        budget: share,
                        later: &steps[at + 1..],
                    });
                    costs.insert(shader_at(at), 2 * cost / finished.max(1));
                    budget = budget.saturating_sub((cost + fetch_cost).min(share));
                    self.coverage.checked += finished;
                    is_whole = finished == total;
                }
            }
            self.cancel.check()?;
            for id in self.bound(pass, |access| access.writes() && !is_whole)? {
                self.resources[id.index()].is_stale = true;
            }
        }
        Ok(())
    }

    fn copy(&mut self, from: ResourceId, to: ResourceId) {
        let Ok([from, to]) = self.resources.get_disjoint_mut([from.index(), to.index()]) else {
            return;
        };
        let size = from.bytes.len();
        to.bytes.to_mut()[..size].copy_from_slice(&from.bytes);
        to.origins_mut()[..size].copy_from_slice(from.origins_mut());
        to.is_stale |= from.is_stale;
    }

    /// The resources of a pass that it uses in some way.
    fn bound(
        &self,
        pass: PassId,
        is_wanted: impl Fn(crate::shader::Access) -> bool,
    ) -> Result<Vec<ResourceId>> {
        let pass = &self.list.passes()[pass.index()];
        let reflection = pass.shader.reflect()?;
        let entry = reflection.entry_point(pass.shader.entry_point());
        let accesses = entry.into_iter().flat_map(|entry| reflection.accesses(entry));
        Ok(accesses
            .zip(&pass.resources)
            .filter(|((_, access), _)| is_wanted(*access))
            .map(|(_, id)| *id)
            .collect())
    }

    fn grid(&mut self, pass: PassId, size: Size) -> Option<[u32; 3]> {
        let (grid, source) = match size {
            Size::Direct(grid) => (grid, None),
            Size::Indirect(buffer) => {
                let contents = &self.resources[buffer.index()];
                ([0, 4, 8].map(|at| contents::read(&contents.bytes, at, 4)), Some(contents))
            }
        };
        let why = match source {
            Some(it) if it.is_stale => format!(
                "is in {}, which an earlier pass was not simulated far enough to fill",
                it.name
            ),
            Some(it) if (0..12).any(|at| it.origin(at) == Origin::UNWRITTEN) => {
                format!("is in {}, which was not written", it.name)
            }
            _ if grid
                .iter()
                .try_fold(1u64, |all, side| all.checked_mul((*side).into()))
                .is_none() =>
            {
                "is too large".to_owned()
            }
            _ => return Some(grid),
        };
        self.not_checked(pass, format!("the size of its dispatch {why}"));
        None
    }
}
