// What sum and scan share. A workgroup takes a block of `reads` vectors for each of its 256
// threads, and the argument is the number of elements.
{% include "primitives/launch.wgsl" %}

@group(0) @binding(1) var<storage, read> input: array<vec4f>;

var<workgroup> of_thread: array<f32, 256>;
var<workgroup> of_team: array<f32, 16>;

// Zero past the end.
fn read_vector(i: u32) -> vec4f {
    let count = launch.argument;
    return select(vec4f(), input[min(i, (count - 1) / 4)], i * 4 + vec4u(0, 1, 2, 3) < vec4u(count));
}

fn total_of(v: vec4f) -> f32 {
    return (v.x + v.y) + (v.z + v.w);
}

struct Sums {
    earlier_threads: f32,
    all_threads: f32,
}

// Two levels of sixteen need only two barriers, and no subgroups.
fn workgroup_sums(value: f32, thread: u32) -> Sums {
    let team = thread / 16;
    let member = thread % 16;
    of_thread[thread] = value;
    workgroupBarrier();
    var in_team = 0.0;
{% for other in range(15) %}
    in_team += select(0.0, of_thread[team * 16 + {{ other }}], {{ other }} < member);
{% endfor %}
    if member == 15 {
        of_team[team] = in_team + value;
    }
    workgroupBarrier();
    var sums = Sums();
{% for other in range(16) %}
    sums.earlier_threads = select(sums.earlier_threads, sums.all_threads, team == {{ other }});
    sums.all_threads += of_team[{{ other }}];
{% endfor %}
    sums.earlier_threads += in_team;
    return sums;
}
