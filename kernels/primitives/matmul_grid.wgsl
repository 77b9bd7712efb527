// How the workgroups of a matmul share out C, and the steps along k.
{% include "primitives/launch.wgsl" %}

const M = {{ m }}u;
const N = {{ n }}u;
const K = {{ k }}u;
const TILES_DOWN = {{ (m + tile_m - 1) // tile_m }}u;
const TILES_ACROSS = {{ (n + tile_n - 1) // tile_n }}u;
const STEPS = {{ (k + tile_k - 1) // tile_k }}u;
const STEPS_PER_SPLIT = (STEPS + {{ splits - 1 }}) / {{ splits }};
// Workgroups that run together cover a patch this many tiles high, and so share the cache.
const BAND = 8u;

struct Share {
    row: u32,
    column: u32,
    first_step: u32,
    end_step: u32,
    // Where this split's copy of C begins.
    output: u32,
}

fn share_of(group: u32) -> Share {
    let split = {{ "group / (TILES_DOWN * TILES_ACROSS)" if splits > 1 else "0u" }};
    let tile = group - split * TILES_DOWN * TILES_ACROSS;
    let top = tile / (BAND * TILES_ACROSS) * BAND;
    let height = min(BAND, TILES_DOWN - top);
    let within = tile - top * TILES_ACROSS;
    return Share(
        (top + within % height) * {{ tile_m }},
        within / height * {{ tile_n }},
        split * STEPS_PER_SPLIT,
        min((split + 1) * STEPS_PER_SPLIT, STEPS),
        split * M * N,
    );
}
