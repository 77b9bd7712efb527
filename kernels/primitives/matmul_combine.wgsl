// Adds up the copies of C that the splits along k made. The argument is the size of one.
{% include "primitives/launch.wgsl" %}
{% set width = 256 // teams %}

@group(0) @binding(0) var<storage, read_write> c: array<f32>;
@group(0) @binding(1) var<storage, read> copies: array<f32>;

var<workgroup> of_thread: array<f32, 256>;

@compute @workgroup_size(256)
fn main(place: Place, @builtin(local_invocation_index) thread: u32) {
    let i = group_number(place) * {{ width }} + thread % {{ width }};
    let team = thread / {{ width }};
    var sum = 0.0;
{% for turn in range((splits + teams - 1) // teams) %}
    if i < launch.argument && team + {{ turn * teams }} < {{ splits }} {
        sum += copies[(team + {{ turn * teams }}) * launch.argument + i];
    }
{% endfor %}
{% if teams > 1 %}
    of_thread[thread] = sum;
    workgroupBarrier();
{% endif %}
    if team == 0 && i < launch.argument {
{% for other in range(1, teams) %}
        sum += of_thread[thread + {{ other * width }}];
{% endfor %}
        c[i] = sum;
    }
}
