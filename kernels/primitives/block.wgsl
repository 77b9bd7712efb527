// Block loads and a two-level workgroup scan, for sum and scan. A block is `reads` vectors for each
// of 256 threads, and the argument is the number of elements.
{% include "primitives/launch.wgsl" %}

@group(0) @binding(1) var<storage, read> input: array<vec4f>;

var<workgroup> thread_sums: array<f32, 256>;
var<workgroup> segment_sums: array<f32, 16>;

// Zero past the end.
fn read_vector(i: u32) -> vec4f {
    let count = launch.argument;
    return select(vec4f(), input[min(i, (count - 1) / 4)], i * 4 + vec4u(0, 1, 2, 3) < vec4u(count));
}

fn horizontal_sum(v: vec4f) -> f32 {
    return (v.x + v.y) + (v.z + v.w);
}

struct Scan {
    exclusive: f32,
    aggregate: f32,
}

// Two levels of sixteen need only two barriers, and no subgroups.
fn workgroup_scan(value: f32, thread: u32) -> Scan {
    let segment = thread / 16;
    let lane = thread % 16;
    thread_sums[thread] = value;
    workgroupBarrier();
    var segment_prefix = 0.0;
{% for other in range(15) %}
    segment_prefix += select(0.0, thread_sums[segment * 16 + {{ other }}], {{ other }} < lane);
{% endfor %}
    if lane == 15 {
        segment_sums[segment] = segment_prefix + value;
    }
    workgroupBarrier();
    var sums = Scan();
{% for other in range(16) %}
    sums.exclusive = select(sums.exclusive, sums.aggregate, segment == {{ other }});
    sums.aggregate += segment_sums[{{ other }}];
{% endfor %}
    sums.exclusive += segment_prefix;
    return sums;
}
