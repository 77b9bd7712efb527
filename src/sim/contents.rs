//! What a resource holds between dispatches.

use std::borrow::Cow;

use super::shadow::{Origin, Shadow};
use crate::gpu::list::{Extent, Resource};

pub(super) struct Contents<'a> {
    pub name: &'a str,
    pub extent: Extent,
    pub bytes: Cow<'a, [u8]>,
    /// An [`Origin`] for each byte. Absent where all are defined.
    pub origins: Option<Vec<u8>>,
    /// Whether a dispatch that was not simulated whole may have changed it.
    pub is_stale: bool,
    /// Whether it only carries data between dispatches.
    pub is_scratch: bool,
}

impl<'a> Contents<'a> {
    /// Zeroed pages cost nothing until they are touched.
    pub(super) fn unwritten(resource: &'a Resource) -> Self {
        let size = resource.extent.bytes() as usize;
        let (bytes, origins) = (vec![0; size].into(), Some(vec![0; size]));
        Self {
            name: &resource.name,
            extent: resource.extent,
            bytes,
            origins,
            is_stale: false,
            is_scratch: false,
        }
    }

    /// Any bytes after these are zero.
    pub(super) fn set(&mut self, mut bytes: Cow<'a, [u8]>) {
        if bytes.len() != self.bytes.len() {
            bytes.to_mut().resize(self.bytes.len(), 0);
        }
        (self.bytes, self.origins, self.is_stale) = (bytes, None, false);
    }

    pub(super) fn origins_mut(&mut self) -> &mut [u8] {
        self.origins.get_or_insert_with(|| vec![Origin::DEFINED.0; self.bytes.len()])
    }

    pub(super) fn origin(&self, address: u32) -> Origin {
        self.origins
            .as_ref()
            .and_then(|all| all.get(address as usize))
            .map_or(Origin::DEFINED, |it| Origin(*it))
    }

    /// Takes what a dispatch wrote.
    pub(super) fn commit(&mut self, shadow: &Shadow) {
        let granule = shadow.granule() as usize;
        let size = self.bytes.len();
        for (address, cell) in shadow
            .cells()
            .filter(|(address, cell)| cell.is_written && *address as usize + granule <= size)
        {
            let range = address as usize..address as usize + granule;
            self.bytes.to_mut()[range.clone()]
                .copy_from_slice(&cell.value.to_le_bytes()[..granule]);
            if self.origins.is_some() || cell.origin != Origin::DEFINED {
                self.origins_mut()[range].fill(cell.origin.0);
            }
        }
    }
}

/// At most a word, which is zero past the end.
#[inline(always)]
pub(super) fn read(bytes: &[u8], address: u32, count: u32) -> u32 {
    let rest = bytes.get(address as usize..).unwrap_or_default();
    match (count, rest.first_chunk()) {
        (4, Some(word)) => u32::from_le_bytes(*word),
        _ => rest.iter().take(count as usize).rfold(0, |word, byte| word << 8 | u32::from(*byte)),
    }
}
