//! Chooses a tile and a split-K factor from the shape alone, by a cost model.

use super::{Method, Shape, Tile};
use crate::gpu::Capabilities;

/// wgpu does not tell how many cores a GPU has, so the model is of a large one. On a smaller one
/// it errs toward more workgroups than needed, which costs little.
const CORES: usize = 132;
const BYTES_PER_SECOND: f64 = 3e12;
const DISPATCH_SECONDS: f64 = 1.5e-6;
/// Threads on a core at which its latencies are hidden.
const BUSY_THREADS: f64 = 256.0;
/// What starting a tile and writing it out cost, as steps of k.
const OVERHEAD_DEPTH: usize = 32;
/// No workgroup goes deeper than this, so that none runs for long.
const MAX_DEPTH: usize = 1 << 16;
const MAX_SPLITS: usize = 256;

/// Tiles, and the TFLOP/s that each reaches when the GPU is full.
const F32_TILES: &[(Tile, f64)] = &[
    (Tile::new([128, 128, 16], [8, 16]), 47.5),
    (Tile::new([128, 128, 8], [8, 8]), 45.0),
    (Tile::new([128, 64, 8], [8, 8]), 40.0),
    (Tile::new([128, 64, 16], [8, 4]), 37.0),
    (Tile::new([64, 64, 16], [4, 4]), 31.0),
    (Tile::new([32, 64, 16], [4, 4]), 29.0),
    (Tile::new([32, 128, 16], [4, 4]), 29.5),
    (Tile::new([128, 32, 16], [4, 4]), 26.0),
    (Tile::new([32, 32, 16], [4, 4]), 25.0),
    (Tile::new([16, 128, 16], [4, 4]), 21.0),
    (Tile::new([128, 16, 32], [4, 4]), 16.0),
];
const TENSOR_TILES: &[(Tile, f64)] = &[
    (Tile::new([128, 128, 32], [64, 64]), 290.0),
    (Tile::new([128, 64, 32], [64, 32]), 210.0),
    (Tile::new([64, 64, 32], [32, 32]), 180.0),
    (Tile::new([32, 128, 32], [32, 32]), 130.0),
    (Tile::new([128, 32, 32], [32, 32]), 130.0),
    (Tile::new([32, 32, 32], [16, 16]), 80.0),
];

/// What the choice knows about the adapter.
#[derive(Clone, Copy)]
pub(crate) struct TargetAdapter {
    pub software: bool,
    pub workgroup_bytes: usize,
}

impl From<&Capabilities> for TargetAdapter {
    fn from(gpu: &Capabilities) -> Self {
        Self {
            software: gpu.software,
            workgroup_bytes: gpu.limits.max_compute_workgroup_storage_size as usize,
        }
    }
}

impl TargetAdapter {
    /// The tile to use, which is `wanted` if there is one, and the most splits along k.
    pub(super) fn choose(
        self,
        method: Method,
        shape: Shape,
        wanted: Option<Tile>,
    ) -> (Tile, usize) {
        let min_splits = shape.k.div_ceil(MAX_DEPTH);
        let tiles = match method {
            Method::Baseline | Method::Cpu => return (Tile::new([16; 3], [1; 2]), min_splits),
            // Few threads, since barriers are what a software adapter is slow at.
            _ if self.software => {
                return (wanted.unwrap_or(Tile::new([32, 32, 8], [8, 4])), min_splits);
            }
            Method::Tuned => F32_TILES,
            Method::F16 | Method::F16x3 => TENSOR_TILES,
        };
        let tiles = wanted.map_or_else(|| tiles.to_vec(), |tile| vec![(tile, tiles[0].1)]);
        let mut best = (f64::INFINITY, tiles[0].0, min_splits);
        for (tile, teraflops) in tiles {
            for splits in min_splits..=MAX_SPLITS.max(min_splits) {
                let seconds = expected_seconds(method, shape, tile, splits, teraflops * 1e12);
                if seconds < best.0 {
                    best = (seconds, tile, splits);
                }
            }
        }
        (best.1, best.2)
    }

    /// Two stages save a barrier in each step, but not if fewer workgroups then share a core.
    pub(super) fn stages(self, method: Method, tile: Tile) -> usize {
        if 5 * tile.step_bytes(method) <= self.workgroup_bytes { 2 } else { 1 }
    }
}

fn expected_seconds(
    method: Method,
    shape: Shape,
    tile: Tile,
    splits: usize,
    flop_rate: f64,
) -> f64 {
    let on_busiest_core = (tile.count(shape) * splits).div_ceil(CORES);
    let depth = shape.k.div_ceil(splits).next_multiple_of(tile.k) + OVERHEAD_DEPTH;
    let products = if method == Method::F16x3 { 3.0 } else { 1.0 };
    let flops = 2.0 * products * (on_busiest_core * CORES * tile.m * tile.n) as f64 * depth as f64;
    let busy = ((on_busiest_core * tile.threads(method)) as f64 / BUSY_THREADS).min(1.0).powf(0.7);
    let partials_bytes = 8.0 * (splits * shape.m * shape.n) as f64;
    let combining =
        if splits > 1 { DISPATCH_SECONDS + partials_bytes / BYTES_PER_SECOND } else { 0.0 };
    flops / (flop_rate * busy) + combining
}

#[cfg(test)]
mod tests {
    use super::*;

    const GPU: TargetAdapter = TargetAdapter { software: false, workgroup_bytes: 48 << 10 };

    #[test]
    fn a_large_square_takes_the_fastest_tile_unsplit() {
        for (method, tiles) in [(Method::Tuned, F32_TILES), (Method::F16, TENSOR_TILES)] {
            assert_eq!(GPU.choose(method, Shape::square(8192), None), (tiles[0].0, 1));
        }
    }

    #[test]
    fn a_thin_shape_takes_a_thin_tile_and_a_deep_one_is_split() {
        assert!(GPU.choose(Method::Tuned, Shape { m: 16, n: 8192, k: 4096 }, None).0.m <= 32);
        assert!(GPU.choose(Method::Tuned, Shape { m: 64, n: 64, k: 50_000 }, None).1 > 1);
    }

    #[test]
    fn no_workgroup_goes_past_the_depth_limit() {
        let shape = Shape { m: 1, n: 1, k: 1 << 30 };
        for (software, method) in
            [(false, Method::Tuned), (true, Method::Tuned), (false, Method::Baseline)]
        {
            let (_, splits) = TargetAdapter { software, ..GPU }.choose(method, shape, None);
            assert!(shape.k.div_ceil(splits) <= MAX_DEPTH);
        }
    }

    #[test]
    fn every_automatic_tile_loads_evenly() {
        for (method, tiles) in [(Method::Tuned, F32_TILES), (Method::F16, TENSOR_TILES)] {
            for (tile, _) in tiles {
                assert!(tile.loads_evenly(method), "{tile:?}");
            }
        }
    }
}
