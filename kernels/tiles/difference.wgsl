// Max-abs-error reduction of an output against its reference, with no read-back of either.
{% include "shared/grid.wgsl" %}

const INFINITY = 0x7f800000u;

var<immediate> count: u32;
@group(0) @binding(0) var<storage, read> actual: array<u32>;
@group(0) @binding(1) var<storage, read> expected: array<f32>;
// The bits of a non-negative float, which compare as the float does.
@group(0) @binding(2) var<storage, read_write> global_max: atomic<u32>;

@compute @workgroup_size(256)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let first = group_index(group, groups) * {{ per_group }};
    var max_error = 0u;
    for (var i = first + thread; i < min(first + {{ per_group }}, count); i += 256) {
        // WGSL may assume that no float is NaN, so the bits are tested instead.
        let is_finite = (actual[i] & INFINITY) != INFINITY;
        let difference = bitcast<u32>(abs(bitcast<f32>(actual[i]) - expected[i]));
        max_error = max(max_error, select(INFINITY, difference, is_finite));
    }
    if max_error > atomicLoad(&global_max) {
        atomicMax(&global_max, max_error);
    }
}
