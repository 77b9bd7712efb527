//! Which accesses of a workgroup its barriers have put in order.

use wgpu::naga::Barrier;

use crate::sim::mask::Mask;
use crate::sim::program::{Program, Space};
use crate::sim::shadow::{Cell, Stamp};

const KINDS: [Barrier; 3] = [Barrier::WORK_GROUP, Barrier::STORAGE, Barrier::TEXTURE];

pub(super) struct Ordering {
    /// Every barrier moves it on.
    pub time: u32,
    /// For each of [`KINDS`], the time since which accesses are unordered.
    since: [u32; 3],
    /// The same for each lane within its subgroup. Empty if the shader has no subgroup barrier.
    subgroup_since: Vec<u32>,
    subgroup_size: usize,
    pub fenced: Barrier,
}

impl Ordering {
    pub(super) fn new(program: &Program) -> Self {
        let subgroup_since = vec![0; if program.has_subgroup_barriers { program.lanes } else { 0 }];
        Self {
            time: 1,
            since: [1; 3],
            subgroup_since,
            subgroup_size: program.subgroup_size,
            fenced: Barrier::empty(),
        }
    }

    pub(super) fn pass(&mut self, memory: Barrier, active: &Mask) {
        self.time += 1;
        if memory == Barrier::SUB_GROUP {
            return active.lanes().for_each(|lane| self.subgroup_since[lane] = self.time);
        }
        let memory = memory | std::mem::replace(&mut self.fenced, Barrier::empty());
        self.since
            .iter_mut()
            .zip(KINDS)
            .filter(|(_, kind)| memory.contains(*kind))
            .for_each(|(since, _)| *since = self.time);
    }

    /// Accesses to a space before this are ordered before all that follow.
    pub(super) fn horizon(&self, space: Space) -> Stamp {
        let kind = match space {
            Space::Workgroup { .. } => 0,
            Space::Texture(_) => 2,
            _ => 1,
        };
        Stamp::new(self.since[kind], 0)
    }

    #[inline(always)]
    pub(super) fn is_unordered(&self, earlier: Stamp, lane: usize, horizon: Stamp) -> bool {
        earlier >= horizon && earlier.lane() != lane && !self.is_ordered_in_subgroup(earlier, lane)
    }

    fn is_ordered_in_subgroup(&self, earlier: Stamp, lane: usize) -> bool {
        let has_passed = |lane: usize| {
            self.subgroup_since.get(lane).is_some_and(|since| earlier.time() < *since)
        };
        has_passed(lane) && has_passed(earlier.lane()) && self.share_subgroup(earlier.lane(), lane)
    }

    fn share_subgroup(&self, one: usize, other: usize) -> bool {
        one / self.subgroup_size == other / self.subgroup_size
    }

    /// Keeps the two readers that a later write is the most likely to race with.
    #[inline(always)]
    pub(super) fn note_read(&self, cell: &mut Cell, read: Stamp, horizon: Stamp) {
        let [latest, other] = cell.reads;
        if other < horizon {
            cell.reads = [read, if latest.lane() == read.lane() { other } else { latest }];
        } else if !self.subgroup_since.is_empty() {
            let is_near = |stamp: Stamp| self.share_subgroup(stamp.lane(), read.lane());
            let keeps_other = latest.lane() == read.lane() || is_near(latest) && !is_near(other);
            cell.reads = [read, if keeps_other { other } else { latest }];
        }
    }
}
