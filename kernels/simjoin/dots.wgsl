// Sparse f32 dot products by merging sorted index lists, one pair of rows per thread.
{% include "shared/grid.wgsl" %}

const ABSENT_LEFT = 0xffffffffu;
const ABSENT_RIGHT = 0xfffffffeu;

// Mirrors `device::DotArguments`.
struct Arguments {
    first: u32,
    end: u32,
    min_score: f32,
    margin_per_rounding: f32,
}

var<immediate> arguments: Arguments;
@group(0) @binding(0) var<storage> spans: array<vec2u>;
@group(0) @binding(1) var<storage> dims: array<vec4u>;
@group(0) @binding(2) var<storage> weights: array<vec4f>;
@group(0) @binding(3) var<storage> pairs: array<vec2u>;
{% if filter %}
// Mirrors `device::Survivor`.
struct Survivor {
    i: u32,
    j: u32,
    score: f32,
}

@group(0) @binding(4) var<storage, read_write> survivors: array<Survivor>;
@group(0) @binding(5) var<storage, read_write> survivor_count: atomic<u32>;

// Mirrors `UnitRows::f32_margin`, which derives it.
fn margin(left: vec2u, right: vec2u) -> f32 {
    let roundings = min(left.y - left.x, right.y - right.x) + {{ spare_roundings }};
    return f32(roundings) * arguments.margin_per_rounding;
}
{% else %}
@group(0) @binding(4) var<storage, read_write> scores: array<f32>;
{% endif %}

// Four dimensions from one load. Those outside the row become `absent`, which is above any real one.
fn block_of(block: u32, row: vec2u, absent: u32) -> vec4u {
    let inside = (vec4u(0, 1, 2, 3) + 4 * block - row.x) < vec4u(row.y - row.x);
    return select(vec4u(absent), dims[block], inside);
}

// Merges the rows by blocks of four, since neighbouring threads' loads are uncoalesced and slow.
fn sparse_dot(left: vec2u, right: vec2u) -> f32 {
    if left.x == left.y || right.x == right.y {
        return 0.0;
    }
    var a = left.x / 4;
    var b = right.x / 4;
    var xs = block_of(a, left, ABSENT_LEFT);
    var ys = block_of(b, right, ABSENT_RIGHT);
    var sum = 0.0;
    loop {
        let matches = array(vec4(xs.x) == ys, vec4(xs.y) == ys, vec4(xs.z) == ys, vec4(xs.w) == ys);
        if any(matches[0] | matches[1] | matches[2] | matches[3]) {
            let x = weights[a];
            let y = weights[b];
{% for k in range(4) %}
            if any(matches[{{ k }}]) {
                sum += x[{{ k }}] * dot(select(vec4f(), y, matches[{{ k }}]), vec4f(1));
            }
{% endfor %}
        }
        let last_x = xs.w;
        let last_y = ys.w;
        a += u32(last_x <= last_y);
        b += u32(last_y <= last_x);
        if 4 * a >= left.y || 4 * b >= right.y {
            break;
        }
        if last_x <= last_y {
            xs = block_of(a, left, ABSENT_LEFT);
        }
        if last_y <= last_x {
            ys = block_of(b, right, ABSENT_RIGHT);
        }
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
    if score >= arguments.min_score - margin(left, right) {
        survivors[atomicAdd(&survivor_count, 1u)] = Survivor(pair.x, pair.y, score);
    }
{% else %}
    scores[at] = score;
{% endif %}
}
