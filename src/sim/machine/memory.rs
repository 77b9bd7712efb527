//! Loads, stores and atomics, which are watched for races and undefined values.

use super::{Machine, split};
use crate::sim::contents::read;
use crate::sim::finding::{Party, Race};
use crate::sim::mask::Mask;
use crate::sim::program::{Access, Atomic, Part, Place, Register};
use crate::sim::shadow::{Cell, Origin, Stamp};
use crate::sim::undefined::{Cause, Read, ReadKey, stand_in};

/// What the lanes of one access to shadow memory share.
#[derive(Clone, Copy)]
struct Tracked {
    memory: usize,
    resource: Option<usize>,
    stamp: Stamp,
    horizon: Stamp,
}

impl Machine<'_> {
    pub(super) fn set(&mut self, register: Register, lane: usize, word: u32) {
        self.space.registers[register.slot as usize * self.launch.program.lanes + lane] = word;
    }

    /// `example` gives a lane and the place that it read.
    pub(super) fn note_undefined(
        &mut self,
        key: ReadKey,
        site: usize,
        count: usize,
        example: impl FnOnce(&Self) -> (usize, String),
    ) {
        if self.substitution.is_some() {
            return;
        }
        if let Some(known) = self.run.undefined.get_mut(&key) {
            known.count += count as u64;
            return;
        }
        let (lane, place) = example(self);
        let (site, message) =
            (&self.launch.program.sites[site], format!("{} reads {place}", self.thread(lane)));
        self.run.undefined.insert(
            key,
            Read {
                span: site.span,
                message,
                count: count as u64,
                is_in_resource: site.is_in_resource,
            },
        );
    }

    /// What a lane gets from a place whose value is not defined.
    #[cold]
    fn undefined(
        &mut self,
        (memory, site): (usize, usize),
        (word, origin): (u32, Origin),
        part: &Part,
        lane: usize,
    ) -> u32 {
        let (program, address) = (self.launch.program, self.space.addresses[lane]);
        let resource =
            program.memories[memory].resource().map(|resource| &self.launch.resources[resource]);
        let (word, cause) = match (origin, resource) {
            (Origin::UNWRITTEN, None) => (word, Cause::Zeroed),
            (Origin::UNWRITTEN, _) => (stand_in(part, address), Cause::Unwritten),
            _ => (word, Cause::Derived(origin)),
        };
        if resource.is_some_and(|resource| resource.is_stale) {
            return word;
        }
        let key = ReadKey::new(program.sites[site].span, cause);
        self.note_undefined(key, site, 1, |_| {
            (lane, program.sites[site].address.spelt_at(address))
        });
        self.substitution.and_then(|it| it.value(key, part, lane)).unwrap_or(word)
    }

    fn tracked(&self, memory: usize, site: usize) -> Tracked {
        let about = &self.launch.program.memories[memory];
        Tracked {
            memory,
            resource: about.resource(),
            stamp: Stamp::new(self.ordering.time, site),
            horizon: self.ordering.horizon(about.space),
        }
    }

    #[inline(always)]
    fn position(&mut self, access: Tracked, address: u32) -> usize {
        let shadow = &mut self.space.shadows[access.memory];
        let Some(resource) = access.resource else { return (address >> shadow.shift) as usize };
        let (contents, earlier, granule) =
            (&self.launch.resources[resource], self.earlier.get(access.memory), shadow.granule());
        shadow.position(address, |address| {
            match earlier.and_then(|it| it.get(address)).filter(|cell| cell.is_written) {
                Some(cell) => Cell { value: cell.value, origin: cell.origin, ..Cell::default() },
                None => Cell {
                    value: read(&contents.bytes, address, granule),
                    origin: contents.origin(address),
                    ..Cell::default()
                },
            }
        })
    }

    #[cold]
    fn race(
        &mut self,
        memory: usize,
        address: u32,
        accesses: [(Stamp, bool); 2],
        is_uniform: bool,
    ) {
        let parties = accesses.map(|(stamp, writes)| Party { stamp, writes, group: self.group });
        if self.substitution.is_none() {
            Race { memory, address, parties, is_uniform }.report(
                self.launch.program,
                self.launch.grid,
                &mut self.run.findings,
            );
        }
    }

    #[inline(always)]
    fn read_part(&mut self, access: Tracked, part: &Part, lane: usize) -> u32 {
        let (first, stamp) = (self.space.addresses[lane] + part.offset, access.stamp.by(lane));
        let (mut word, mut origin, mut done) = (0, Origin::DEFINED, 0);
        while done < part.bytes {
            let position = self.position(access, first + done);
            let shadow = &mut self.space.shadows[access.memory];
            let (granule, cell) = (shadow.granule(), &mut shadow.cells[position]);
            self.ordering.note_read(cell, stamp, access.horizon);
            word |= cell.value << (8 * done);
            origin = if cell.origin == Origin::DEFINED { origin } else { cell.origin };
            let write = cell.write;
            if self.ordering.is_unordered(write, lane, access.horizon) {
                self.race(access.memory, first + done, [(stamp, false), (write, true)], false);
            }
            done += granule;
        }
        match origin {
            Origin::DEFINED => word,
            _ => self.undefined((access.memory, stamp.site()), (word, origin), part, lane),
        }
    }

    /// With no word, it only counts as a write.
    #[inline(always)]
    fn write_part(&mut self, access: Tracked, part: &Part, lane: usize, word: Option<u32>) {
        let (first, stamp, mut done) =
            (self.space.addresses[lane] + part.offset, access.stamp.by(lane), 0);
        while done < part.bytes {
            let position = self.position(access, first + done);
            let shadow = &mut self.space.shadows[access.memory];
            let (granule, cell) = (shadow.granule(), &mut shadow.cells[position]);
            let before = *cell;
            cell.write = stamp;
            if let Some(word) = word {
                let encoding =
                    if granule == part.bytes { part.encoding } else { Default::default() };
                let value = word >> (8 * done) & u32::MAX >> (32 - 8 * granule);
                *cell =
                    Cell { value, encoding, origin: Origin::DEFINED, is_written: true, ..*cell };
            }
            let is_same = cell.value == before.value;
            self.changes[access.memory] += u64::from(!is_same);
            for (earlier, writes) in
                [(before.write, true), (before.reads[0], false), (before.reads[1], false)]
            {
                if self.ordering.is_unordered(earlier, lane, access.horizon) {
                    self.race(
                        access.memory,
                        first + done,
                        [(stamp, true), (earlier, writes)],
                        writes && is_same,
                    );
                }
            }
            done += granule;
        }
    }

    pub(super) fn load(&mut self, access: &Access, active: &Mask) {
        let (program, active) = (self.launch.program, &*self.locate(access, false, active));
        let memory = match &access.place {
            Place::Memory(memory) => *memory,
            Place::Registers(all) => {
                for part in &access.parts {
                    let (registers, result) =
                        split(&mut self.space.registers, program, part.register, 1);
                    for lane in active.lanes() {
                        result[lane] = registers
                            .get(all[(self.space.addresses[lane] + part.offset) as usize])[lane];
                    }
                }
                return;
            }
        };
        if program.memories[memory].is_tracked() {
            let tracked = self.tracked(memory, access.site);
            for part in &access.parts {
                let Some(rest) = self.load_quickly(tracked, part, active) else { continue };
                for lane in active.lanes().skip_while(|lane| *lane < rest) {
                    let word = self.read_part(tracked, part, lane);
                    self.set(part.register, lane, word);
                }
            }
            return;
        }
        let contents =
            program.memories[memory].resource().map(|resource| &self.launch.resources[resource]);
        let bytes = contents.map_or(self.launch.immediates, |contents| &contents.bytes);
        for part in &access.parts {
            let (result, addresses) = (
                split(&mut self.space.registers, program, part.register, 1).1,
                &self.space.addresses,
            );
            match program.sites[access.site].address.indices.is_empty() {
                true => result[active.span()].fill(read(
                    bytes,
                    addresses[active.span().start] + part.offset,
                    part.bytes,
                )),
                false => active.lanes().for_each(|lane| {
                    result[lane] = read(bytes, addresses[lane] + part.offset, part.bytes)
                }),
            }
            let Some(contents) = contents.filter(|contents| contents.origins.is_some()) else {
                continue;
            };
            for lane in active.lanes() {
                let origin = contents.origin(self.space.addresses[lane] + part.offset);
                if origin != Origin::DEFINED {
                    let word = self.undefined(
                        (memory, access.site),
                        (self.registers().get(part.register)[lane], origin),
                        part,
                        lane,
                    );
                    self.set(part.register, lane, word);
                }
            }
        }
    }

    /// Most loads are of workgroup memory that a barrier has settled. This does those, and returns
    /// the first lane that needs more, if any does.
    fn load_quickly(&mut self, access: Tracked, part: &Part, active: &Mask) -> Option<usize> {
        let shadow = &mut self.space.shadows[access.memory];
        if access.resource.is_some() || shadow.granule() != part.bytes {
            return Some(0);
        }
        let result = split(&mut self.space.registers, self.launch.program, part.register, 1).1;
        let (cells, shift, addresses) =
            (&mut shadow.cells[..], shadow.shift, &self.space.addresses[..]);
        for lane in active.lanes() {
            let cell = &mut cells[((addresses[lane] + part.offset) >> shift) as usize];
            if cell.write >= access.horizon && cell.write.lane() != lane
                || cell.origin != Origin::DEFINED
            {
                return Some(lane);
            }
            self.ordering.note_read(cell, access.stamp.by(lane), access.horizon);
            result[lane] = cell.value;
        }
        None
    }

    pub(super) fn store(&mut self, access: &Access, active: &Mask) {
        let active = self.locate(access, true, active);
        let has_value = !self.launch.program.sites[access.site].is_whole_vector;
        for part in &access.parts {
            match &access.place {
                Place::Registers(all) => active.lanes().for_each(|lane| {
                    let target = all[(self.space.addresses[lane] + part.offset) as usize];
                    self.set(target, lane, self.registers().get(part.register)[lane]);
                }),
                Place::Memory(memory) => {
                    let tracked = self.tracked(*memory, access.site);
                    for lane in active.lanes() {
                        self.write_part(
                            tracked,
                            part,
                            lane,
                            has_value.then(|| self.registers().get(part.register)[lane]),
                        );
                    }
                }
            }
        }
    }

    pub(super) fn atomic(
        &mut self,
        Atomic { access, value, expected, combine }: &Atomic,
        active: &Mask,
    ) {
        let Place::Memory(memory) = access.place else { return };
        let (tracked, mask) =
            (self.tracked(memory, access.site), u64::MAX >> (64 - 32 * access.parts.len()));
        for lane in self.locate(access, true, active).lanes() {
            let mut old = 0;
            for (part, shift) in access.parts.iter().zip([0, 32]) {
                let word = self.read_part(tracked, part, lane);
                self.set(part.register, lane, word);
                old |= u64::from(word) << shift;
            }
            if expected.is_none_or(|expected| self.registers().bits(expected, lane) & mask == old) {
                let new = combine(old, self.registers().bits(*value, lane));
                for (part, shift) in access.parts.iter().zip([0, 32]) {
                    self.write_part(tracked, part, lane, Some((new >> shift) as u32));
                }
            }
        }
    }
}
