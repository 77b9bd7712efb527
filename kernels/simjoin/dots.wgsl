// Sparse f32 dot products, one pair of rows to a thread.
{% include "shared/grid.wgsl" %}

// Twin of `device::DotArguments`.
struct Arguments {
    first: u32,
    end: u32,
    least: f32,
    margin_per_rounding: f32,
}

var<immediate> arguments: Arguments;
@group(0) @binding(0) var<storage> spans: array<vec2u>;
@group(0) @binding(1) var<storage> dims: array<u32>;
@group(0) @binding(2) var<storage> weights: array<f32>;
@group(0) @binding(3) var<storage> pairs: array<vec2u>;
{% if filter %}
// Twin of `device::Survivor`.
struct Survivor {
    i: u32,
    j: u32,
    score: f32,
}

@group(0) @binding(4) var<storage, read_write> survivors: array<Survivor>;
@group(0) @binding(5) var<storage, read_write> survivor_count: atomic<u32>;

// Twin of `UnitRows::f32_margin`, which derives it.
fn margin(left: vec2u, right: vec2u) -> f32 {
    let roundings = min(left.y - left.x, right.y - right.x) + {{ spare_roundings }};
    return f32(roundings) * arguments.margin_per_rounding;
}
{% else %}
@group(0) @binding(4) var<storage, read_write> scores: array<f32>;
{% endif %}

fn sparse_dot(left: vec2u, right: vec2u) -> f32 {
    var a = left.x;
    var b = right.x;
    var sum = 0.0;
    while a < left.y && b < right.y {
        let x = dims[a];
        let y = dims[b];
        if x == y {
            sum += weights[a] * weights[b];
        }
        a += u32(x <= y);
        b += u32(y <= x);
    }
    return sum;
}

@compute @workgroup_size({{ group }})
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let at = arguments.first + group_index(group, groups) * {{ group }} + thread;
    if at >= arguments.end {
        return;
    }
    let pair = pairs[at];
    let left = spans[pair.x];
    let right = spans[pair.y];
    let score = sparse_dot(left, right);
{% if filter %}
    if score >= arguments.least - margin(left, right) {
        survivors[atomicAdd(&survivor_count, 1u)] = Survivor(pair.x, pair.y, score);
    }
{% else %}
    scores[at] = score;
{% endif %}
}
