// Split-K reduction: sums the partial results into C. The argument is the size of C.
{% include "primitives/launch.wgsl" %}
{% set width = 256 // segments %}

@group(0) @binding(0) var<storage, read_write> c: array<f32>;
@group(0) @binding(1) var<storage, read> partials: array<f32>;

var<workgroup> thread_sums: array<f32, 256>;

@compute @workgroup_size(256)
fn main(ids: GridIds, @builtin(local_invocation_index) thread: u32) {
    let i = global_group(ids) * {{ width }} + thread % {{ width }};
    let segment = thread / {{ width }};
    var sum = 0.0;
{% for iteration in range((splits + segments - 1) // segments) %}
    if i < launch.argument && segment + {{ iteration * segments }} < {{ splits }} {
        sum += partials[(segment + {{ iteration * segments }}) * launch.argument + i];
    }
{% endfor %}
{% if segments > 1 %}
    thread_sums[thread] = sum;
    workgroupBarrier();
{% endif %}
    if segment == 0 && i < launch.argument {
{% for other in range(1, segments) %}
        sum += thread_sums[thread + {{ other * width }}];
{% endfor %}
        c[i] = sum;
    }
}
