// The sum of each block.
{% include "primitives/block.wgsl" %}

@group(0) @binding(0) var<storage, read_write> totals: array<f32>;

@compute @workgroup_size(256)
fn main(place: Place, @builtin(local_invocation_index) thread: u32) {
    let block = group_number(place);
    if block >= launch.end_group {
        return;
    }
    var sum = vec4f();
{% for read in range(reads) %}
    sum += read_vector(block * {{ reads * 256 }} + {{ read * 256 }} + thread);
{% endfor %}
    let total = workgroup_sums(total_of(sum), thread).all_threads;
    if thread == 0 {
        totals[block] = total;
    }
}
