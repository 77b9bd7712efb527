// One level of a multi-pass tree reduction: the sum of each block.
{% include "primitives/block.wgsl" %}

@group(0) @binding(0) var<storage, read_write> totals: array<f32>;

@compute @workgroup_size(256)
fn main(ids: GridIds, @builtin(local_invocation_index) thread: u32) {
    let block = global_group(ids);
    if block >= launch.end_group {
        return;
    }
    var sum = vec4f();
{% for read in range(reads) %}
    sum += read_vector(block * {{ reads * 256 }} + {{ read * 256 }} + thread);
{% endfor %}
    let total = workgroup_scan(horizontal_sum(sum), thread).aggregate;
    if thread == 0 {
        totals[block] = total;
    }
}
