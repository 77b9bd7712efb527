// GEMM tile scheduling: maps a workgroup to a tile of C in swizzled order, and to a split-K range.
{% include "primitives/launch.wgsl" %}

const M = {{ m }}u;
const N = {{ n }}u;
const K = {{ k }}u;
const TILES_M = {{ (m + tile_m - 1) // tile_m }}u;
const TILES_N = {{ (n + tile_n - 1) // tile_n }}u;
const STEPS = {{ (k + tile_k - 1) // tile_k }}u;
const STEPS_PER_SPLIT = (STEPS + {{ splits - 1 }}) / {{ splits }};
// Workgroups that run together cover a patch this many tiles high, and so share the cache.
const SWIZZLE_ROWS = 8u;

struct WorkTile {
    row: u32,
    column: u32,
    first_step: u32,
    end_step: u32,
    // Where this split's partial result begins.
    output: u32,
}

fn work_tile(group: u32) -> WorkTile {
    let split = {{ "group / (TILES_M * TILES_N)" if splits > 1 else "0u" }};
    let tile = group - split * TILES_M * TILES_N;
    let top = tile / (SWIZZLE_ROWS * TILES_N) * SWIZZLE_ROWS;
    let height = min(SWIZZLE_ROWS, TILES_M - top);
    let within = tile - top * TILES_N;
    return WorkTile(
        (top + within % height) * {{ tile_m }},
        within / height * {{ tile_n }},
        split * STEPS_PER_SPLIT,
        min((split + 1) * STEPS_PER_SPLIT, STEPS),
        split * M * N,
    );
}
