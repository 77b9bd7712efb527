//! The commands of a dispatch list.

use std::ops::Range;

use super::{PassId, ResourceId, Scope, Word};

/// The most workgroups that every adapter takes along one axis.
pub(crate) const MAX_GROUPS: u32 = 65_535;

#[derive(Clone, Debug)]
pub enum GpuCommand {
    /// One dispatch. Outside [`GpuCommand::Sliced`], it should be sure to be short.
    Dispatch { pass: PassId, immediates: Vec<Word>, grid: Grid },
    /// Work that may be long. `body` runs once for each slice of the items, in order.
    Sliced { slicing: Slicing, body: Vec<GpuCommand> },
    /// Sets every 32-bit word of a buffer.
    Fill { buffer: ResourceId, word: u32 },
    /// Copies one buffer to the start of another. Device time does not count it.
    Copy { from: ResourceId, to: ResourceId },
    /// Attributes what follows to a named stage.
    Stage(&'static str),
}

impl GpuCommand {
    pub fn dispatch(pass: PassId, immediates: impl IntoIterator<Item = Word>, grid: Grid) -> Self {
        Self::Dispatch { pass, immediates: immediates.into_iter().collect(), grid }
    }
}

/// The workgroups of a dispatch.
#[derive(Clone, Debug)]
pub enum Grid {
    Axes([Word; 3]),
    /// A count that is folded into two axes. A kernel recovers its place with `group_index` from
    /// `shared/grid.wgsl`, and must ignore the few groups past the count.
    Linear(Word),
    /// Three `u32`s at the start of a buffer.
    Indirect(ResourceId),
}

impl Grid {
    pub fn new(x: impl Into<Word>, y: impl Into<Word>, z: impl Into<Word>) -> Self {
        Self::Axes([x.into(), y.into(), z.into()])
    }

    /// The axes of a [`Grid::Linear`].
    pub(crate) fn fold(groups: u32) -> [u32; 3] {
        let rows = groups.div_ceil(MAX_GROUPS).max(1);
        [groups.div_ceil(rows), rows, 1]
    }
}

/// Names the measured speed of some sliced work, which is kept between runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EstimateId(pub(in crate::gpu) usize);

/// Where a range of items may be cut. The results must not depend on where it is.
#[derive(Clone, Debug)]
pub struct Slicing {
    pub estimate: EstimateId,
    pub items: Range<Word>,
    /// A slice is whole units of this many items, apart from the last. Units cost about the same.
    pub unit: u32,
    /// The most units that the body can take at once.
    pub max_units: u32,
}

impl Slicing {
    /// Items from zero, in slices of any number of units.
    pub fn new(estimate: EstimateId, count: impl Into<Word>, unit: u32) -> Self {
        Self { estimate, items: Word::Const(0)..count.into(), unit, max_units: u32::MAX }
    }

    pub(crate) fn at_most(self, max_units: u32) -> Self {
        Self { max_units, ..self }
    }

    pub fn over(self, body: impl IntoIterator<Item = GpuCommand>) -> GpuCommand {
        GpuCommand::Sliced { slicing: self, body: body.into_iter().collect() }
    }

    pub(crate) fn unit_count(&self, scope: &Scope<'_>) -> u32 {
        (self.items.end.value(scope) - self.items.start.value(scope)).div_ceil(self.unit)
    }

    /// The items of some units, in as few even slices as the body can take.
    pub(crate) fn slices(
        &self,
        units: Range<u32>,
        scope: &Scope<'_>,
    ) -> impl Iterator<Item = Range<u32>> {
        let (first, end) = (self.items.start.value(scope), self.items.end.value(scope));
        let item = move |unit: u32| first.saturating_add(unit.saturating_mul(self.unit)).min(end);
        let (count, last) = (units.len() as u32, units.end);
        let step = count.div_ceil(count.div_ceil(self.max_units).max(1)).max(1);
        units.step_by(step as usize).map(move |at| item(at)..item(at + step.min(last - at)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folded_grid_covers_its_count_with_less_than_a_column_to_spare() {
        for groups in [1, MAX_GROUPS, MAX_GROUPS + 1, 1_000_003, 1 << 31] {
            let [x, y, z] = Grid::fold(groups);
            assert!(x <= MAX_GROUPS && y <= MAX_GROUPS && z == 1);
            assert!((groups..groups + y).contains(&(x * y)), "{groups}");
        }
    }

    #[test]
    fn slices_are_even_whole_units_that_stop_at_the_last_item() {
        let scope = Scope { arguments: &[100], slice: 0..0 };
        let items = Word::Argument(0)..Word::Const(165);
        let slicing = Slicing { estimate: EstimateId(0), items, unit: 10, max_units: 5 };
        let slices = |units| slicing.slices(units, &scope).collect::<Vec<_>>();
        assert_eq!(slicing.unit_count(&scope), 7);
        assert_eq!(slices(0..7), [100..140, 140..165]);
        assert_eq!(slices(1..7), [110..140, 140..165]);
        assert_eq!(slices(3..3), []);
    }
}
