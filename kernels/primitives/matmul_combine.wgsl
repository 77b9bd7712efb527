// Split-K reduction: sums the partial results into C. The argument is the size of C.
{% include "primitives/launch.wgsl" %}
{% set width = 256 // teams %}

@group(0) @binding(0) var<storage, read_write> c: array<f32>;
@group(0) @binding(1) var<storage, read> partials: array<f32>;

var<workgroup> thread_sums: array<f32, 256>;

@compute @workgroup_size(256)
fn main(ids: GridIds, @builtin(local_invocation_index) thread: u32) {
    let i = global_group(ids) * {{ width }} + thread % {{ width }};
    let segment = thread / {{ width }};
    var sum = 0.0;
{% for turn in range((splits + teams - 1) // teams) %}
    if i < launch.argument && segment + {{ turn * teams }} < {{ splits }} {
        sum += partials[(segment + {{ turn * teams }}) * launch.argument + i];
    }
{% endfor %}
{% if teams > 1 %}
    thread_sums[thread] = sum;
    workgroupBarrier();
{% endif %}
    if segment == 0 && i < launch.argument {
{% for other in range(1, teams) %}
        sum += thread_sums[thread + {{ other * width }}];
{% endfor %}
        c[i] = sum;
    }
}
