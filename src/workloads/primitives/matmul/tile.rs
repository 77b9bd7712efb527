//! How a matmul is tiled over workgroups.

use anyhow::{Result, ensure};

use super::{Method, Shape};
use crate::report::CaseKey;

/// The parameters under which a case of the tile sweep carries its tile.
pub(crate) const PARAMETERS: [&str; 5] = ["tile_m", "tile_n", "tile_k", "part_m", "part_n"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tile {
    /// The outputs of a workgroup.
    pub m: usize,
    pub n: usize,
    /// The depth of one step.
    pub k: usize,
    /// The outputs of one thread; with cooperative matrices, of one subgroup.
    pub part_m: usize,
    pub part_n: usize,
}

impl Tile {
    pub(crate) const fn new([m, n, k]: [usize; 3], [part_m, part_n]: [usize; 2]) -> Self {
        Self { m, n, k, part_m, part_n }
    }

    /// The tile that the case names, if it is one of the sweep.
    pub(crate) fn of_key(key: &CaseKey, method: Method) -> Result<Option<Self>> {
        if !key.params.contains_key(PARAMETERS[0]) {
            return Ok(None);
        }
        let [m, n, k, part_m, part_n] = PARAMETERS.map(|name| key.size(name));
        let tile = Self::new([m?, n?, k?], [part_m?, part_n?]);
        // These kernels run unchecked, and a key may come from any file.
        ensure!(Self::sweep(method, true).contains(&tile), "{key} is not a tile of the sweep");
        Ok(Some(tile))
    }

    pub(crate) fn add_to(self, key: CaseKey) -> CaseKey {
        let values = [self.m, self.n, self.k, self.part_m, self.part_n];
        PARAMETERS.iter().zip(values).fold(key, |key, (name, value)| key.with(name, value))
    }

    pub(crate) fn threads(self, method: Method) -> usize {
        self.m / self.part_m
            * (self.n / self.part_n)
            * if method.on_tensor_cores() { 32 } else { 1 }
    }

    pub(crate) fn count(self, shape: Shape) -> usize {
        shape.m.div_ceil(self.m) * shape.n.div_ceil(self.n)
    }

    /// Bytes of workgroup memory for one step of A and B, less a little padding.
    pub(crate) fn step_bytes(self, method: Method) -> usize {
        self.k * (self.m + self.n) * if method.on_tensor_cores() { 2 } else { 4 }
    }

    /// Whether the tile's loads divide evenly among the threads.
    pub(super) fn loads_evenly(self, method: Method) -> bool {
        let threads = self.threads(method);
        match method.on_tensor_cores() {
            _ if self.m < self.part_m || self.n < self.part_n => false,
            // Every subgroup fetches as many 16 x 16 blocks.
            true => self.m.min(self.n) * self.k / 256 >= threads / 32,
            // Threads fetch whole rows.
            false => threads >= self.k.max(self.n / 4),
        }
    }

    /// The tiles of the sweep.
    pub(crate) fn sweep(method: Method, full: bool) -> Vec<Self> {
        let (sides, depths, parts): (&[usize], &[usize], &[[usize; 2]]) = match (method, full) {
            (Method::Tuned, false) => (&[32, 64, 128], &[16], &[[4, 4], [8, 8]]),
            (Method::Tuned, true) => {
                (&[16, 32, 64, 128, 256], &[8, 16, 32], &[[4, 4], [8, 4], [8, 8], [8, 16]])
            }
            (Method::F16 | Method::F16x3, false) => (&[64, 128, 256], &[32], &[[32, 32], [64, 64]]),
            (Method::F16 | Method::F16x3, true) => {
                (&[32, 64, 128, 256], &[32, 64], &[[32, 32], [64, 32], [64, 64]])
            }
            _ => return Vec::new(),
        };
        let mut tiles = Vec::new();
        for &part in parts {
            for &k in depths {
                for &m in sides {
                    tiles.extend(sides.iter().map(|&n| Self::new([m, n, k], part)));
                }
            }
        }
        tiles.retain(|tile| tile.loads_evenly(method));
        tiles
    }
}
