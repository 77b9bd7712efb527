//! Shadow memory: the value of each place, and who last wrote and read it.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::program::Encoding;

const PAGE_CELLS: u32 = 8;

/// Where a value came from. The numbers after these two stand for reads of undefined values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Origin(pub u8);

impl Origin {
    pub(super) const UNWRITTEN: Self = Self(0);
    pub(super) const DEFINED: Self = Self(1);
    pub(super) const FIRST_DERIVED: usize = 2;
}

/// An access. The default is none, which is earlier than any.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp(u64);

impl Stamp {
    /// Within a workgroup, `time` counts barriers from 1. Between workgroups, it counts those.
    pub(super) fn new(time: u32, site: usize) -> Self {
        Self(u64::from(time) << 32 | (site as u64) << 10)
    }

    pub(super) fn by(self, lane: usize) -> Self {
        Self(self.0 | lane as u64)
    }

    pub(super) fn at(self, time: u32) -> Self {
        Self::new(time, self.site()).by(self.lane())
    }

    pub(super) fn time(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub(super) fn site(self) -> usize {
        (self.0 as u32 >> 10) as usize
    }

    pub(super) fn lane(self) -> usize {
        (self.0 & 1023) as usize
    }

    pub(super) fn is_some(self) -> bool {
        self.0 != 0
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub value: u32,
    pub origin: Origin,
    pub encoding: Encoding,
    pub is_written: bool,
    pub write: Stamp,
    /// Two readers are enough, since any writer differs from one of them.
    pub reads: [Stamp; 2],
}

/// Workgroup memory has all of its cells. A resource has pages only where it was touched.
#[derive(Clone, Default)]
pub(super) struct Shadow {
    pub cells: Vec<Cell>,
    /// The number of each page that `cells` holds.
    pages: IndexSet<u32, FxBuildHasher>,
    /// The latest page to be looked up, and its position.
    latest: Option<(u32, u32)>,
    /// The log of the bytes in a cell.
    pub shift: u32,
}

impl Shadow {
    pub(super) fn new(granule: u32) -> Self {
        Self { shift: granule.ilog2(), ..Self::default() }
    }

    /// Leaves an empty one with as much room, since the next workgroup is likely to need that.
    pub(super) fn take(&mut self) -> Self {
        let pages = IndexSet::with_capacity_and_hasher(self.pages.len(), FxBuildHasher);
        std::mem::replace(
            self,
            Self { cells: Vec::with_capacity(self.cells.len()), pages, ..Self::default() },
        )
    }

    pub(super) fn granule(&self) -> u32 {
        1 << self.shift
    }

    pub(super) fn bytes(&self) -> usize {
        self.cells.len() * size_of::<Cell>()
    }

    /// The position of a paged cell. `initial` makes the cell of an address.
    #[inline]
    pub(super) fn position(&mut self, address: u32, initial: impl Fn(u32) -> Cell) -> usize {
        let (page, inside) =
            ((address >> self.shift) / PAGE_CELLS, (address >> self.shift) % PAGE_CELLS);
        let position = match self.latest {
            Some((latest, position)) if latest == page => position,
            _ => {
                let (position, is_new) = self.pages.insert_full(page);
                if is_new {
                    self.cells.extend(
                        (0..PAGE_CELLS).map(|at| initial((page * PAGE_CELLS + at) << self.shift)),
                    );
                }
                self.latest.insert((page, position as u32)).1
            }
        };
        (position * PAGE_CELLS + inside) as usize
    }

    pub(super) fn get(&self, address: u32) -> Option<&Cell> {
        let position = self.pages.get_index_of(&((address >> self.shift) / PAGE_CELLS))?;
        self.cells
            .get(position * PAGE_CELLS as usize + ((address >> self.shift) % PAGE_CELLS) as usize)
    }

    /// The paged cells, with their addresses.
    pub(super) fn cells(&self) -> impl Iterator<Item = (u32, &Cell)> {
        let pages = self.pages.iter().zip(self.cells.chunks(PAGE_CELLS as usize));
        pages.flat_map(move |(page, cells)| {
            (page * PAGE_CELLS..).map(move |at| at << self.shift).zip(cells)
        })
    }

    /// Each address that either wrote, with the cells that were written there.
    pub(super) fn pairs<'s>(
        &'s self,
        other: &'s Self,
    ) -> impl Iterator<Item = (u32, [Option<&'s Cell>; 2])> {
        let written = |cell: &&Cell| cell.is_written;
        let own = self.cells().filter(|(_, cell)| cell.is_written);
        let own = own.map(move |(address, cell)| {
            (address, [Some(cell), other.get(address).filter(written)])
        });
        let rest = other.cells().filter(move |(address, cell)| {
            cell.is_written && self.get(*address).filter(written).is_none()
        });
        own.chain(rest.map(|(address, cell)| (address, [None, Some(cell)])))
    }
}

impl Cell {
    /// Its value, if it is a float or the high word of one.
    pub(super) fn float(&self) -> Option<f64> {
        match self.encoding {
            Encoding::F16 => Some(half::f16::from_bits(self.value as u16).into()),
            Encoding::F32 => Some(f32::from_bits(self.value).into()),
            Encoding::F64High => Some(f64::from_bits(u64::from(self.value) << 32)),
            _ => None,
        }
    }
}
