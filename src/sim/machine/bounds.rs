//! The address of each lane's access, and the lanes whose indices are out of bounds.

use std::borrow::Cow;

use super::Machine;
use crate::report::{HazardKind, Severity};
use crate::sim::finding::Finding;
use crate::sim::mask::Mask;
use crate::sim::program::{Access, Address, Place, Space};
use crate::sim::undefined::{Cause, ReadKey};

/// What one lane's access costs, in plain operations.
const REGISTER_COST: u64 = 6;
const WORKGROUP_COST: u64 = 10;
const PAGED_COST: u64 = 80;

impl Machine<'_> {
    /// Works out each lane's address, and returns the lanes that are in bounds.
    pub(super) fn locate<'m>(
        &mut self,
        access: &Access,
        writes: bool,
        active: &'m Mask,
    ) -> Cow<'m, Mask> {
        let program = self.launch.program;
        let (site, span) = (&program.sites[access.site], active.span());
        let cost = match access.place {
            Place::Memory(memory)
                if matches!(program.memories[memory].space, Space::Workgroup { .. }) =>
            {
                WORKGROUP_COST
            }
            Place::Memory(memory) if program.memories[memory].is_written => PAGED_COST,
            _ => REGISTER_COST,
        };
        self.run.cost += cost * (active.count() * access.parts.len()) as u64
            + (2 * span.len() * site.address.indices.len()) as u64;
        let (mut addresses, mut is_outside) = (std::mem::take(&mut self.space.addresses), false);
        addresses[span.clone()].fill(site.address.offset);
        for index in &site.address.indices {
            let (length, stride) = (index.length, index.stride);
            for (address, value) in addresses[span.clone()]
                .iter_mut()
                .zip(&self.registers().get(index.register)[span.clone()])
            {
                is_outside |= *value >= length;
                *address = address.wrapping_add(value.wrapping_mul(stride));
            }
        }
        self.space.addresses = addresses;
        if !is_outside {
            return Cow::Borrowed(active);
        }
        let (mut inside, registers) = (active.clone(), self.registers());
        let outside = inside.split(|lane| {
            site.address.indices.iter().all(|it| registers.get(it.register)[lane] < it.length)
        });
        let key = ReadKey::new(site.span, Cause::OutOfBounds);
        let has_elements = site.address.indices.iter().all(|index| index.length > 0);
        if !writes && has_elements && self.substitution.is_some_and(|it| it.clamps(key)) {
            outside
                .lanes()
                .for_each(|lane| self.space.addresses[lane] = self.clamped(&site.address, lane));
            return Cow::Borrowed(active);
        }
        if !outside.is_empty() && !site.is_whole_vector {
            self.out_of_bounds(access, writes, &outside);
        }
        Cow::Owned(inside)
    }

    /// The nearest address in bounds. An index that has wrapped below zero counts as negative.
    fn clamped(&self, address: &Address, lane: usize) -> u32 {
        address.indices.iter().fold(address.offset, |sum, index| {
            let value = (self.registers().get(index.register)[lane] as i32).max(0) as u32;
            sum + value.min(index.length - 1) * index.stride
        })
    }

    /// Such as "x[1024], but x has 1024 elements".
    fn describe_index(&self, site: usize, lane: usize) -> String {
        let site = &self.launch.program.sites[site];
        let (address, registers) = (&site.address, self.registers());
        let value = |at: usize| {
            let word = registers.get(address.indices[at].register)[lane];
            if address.indices[at].is_signed { (word as i32).into() } else { i64::from(word) }
        };
        let whole = address.spelt(address.path.len(), value);
        let Some(index) = address
            .indices
            .iter()
            .find(|index| registers.get(index.register)[lane] >= index.length)
        else {
            return whole;
        };
        match site.is_texture {
            true => format!("{whole}, but the texture's size along that axis is {}", index.length),
            false => format!(
                "{whole}, but {} has {} elements",
                address.spelt(index.position - 1, value),
                index.length
            ),
        }
    }

    #[cold]
    fn out_of_bounds(&mut self, access: &Access, writes: bool, outside: &Mask) {
        let (site, first) = (&self.launch.program.sites[access.site], outside.span().start);
        if !writes {
            let key = ReadKey::new(site.span, Cause::OutOfBounds);
            self.note_undefined(key, access.site, outside.count(), |this| {
                (first, this.describe_index(access.site, first))
            });
            for (part, lane) in
                access.parts.iter().flat_map(|part| outside.lanes().map(move |lane| (part, lane)))
            {
                let word = self.substitution.and_then(|it| it.value(key, part, lane));
                self.set(part.register, lane, word.unwrap_or(0));
            }
            return;
        }
        // WGSL and Vulkan both define a store outside a texture to do nothing.
        let (severity, outcome) = match site.is_texture {
            true => (Severity::Warning, ", so the store is dropped"),
            false => (Severity::Error, ""),
        };
        let finding = Finding::new(
            HazardKind::OutOfBounds,
            severity,
            site.span,
            "Guard the write with a test of the index, or make the array longer.",
        );
        let mut findings = std::mem::take(&mut self.run.findings);
        findings.add_with(
            Finding {
                count: outside.count() as u64,
                follows_inputs: site.is_in_resource,
                ..finding
            },
            || {
                format!(
                    "{} writes {}{outcome}",
                    self.thread(first),
                    self.describe_index(access.site, first)
                )
            },
        );
        self.run.findings = findings;
    }
}
