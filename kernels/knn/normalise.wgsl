// Scales each row to unit length, one workgroup a row, and lays out the copy that the filter reads.
{% if packing == "f16" %}
enable f16;
{% endif %}
{% include "shared/grid.wgsl" %}
{% include "knn/common.wgsl" %}

var<immediate> step: Step;
// Read as bits, because a GPU may flush subnormal numbers to zero.
@group(0) @binding(0) var<storage, read> points: array<u32>;
@group(0) @binding(1) var<storage, read_write> unit: array<f32>;
@group(0) @binding(2) var<storage, read_write> unit_error: array<f32>;
{% if packing %}
@group(0) @binding(3) var<storage, read> order: array<u32>;
@group(0) @binding(4) var<storage, read_write> packed: array<{{ packing }}>;
@group(0) @binding(5) var<storage, read_write> bars: array<f32>;
{% endif %}

var<workgroup> largest: atomic<u32>;
var<workgroup> partial: array<f32, TEAM>;

fn exponent_of(bits: u32) -> u32 {
    return max((bits >> 23) & 255, 1u);
}

fn mantissa_of(bits: u32) -> u32 {
    return (bits & 0x7fffff) | select(0u, 1u << 23, (bits & 0x7f800000) != 0);
}

// The value times a power of two that keeps the squares of a row's largest values in range.
fn rescaled(bits: u32, top_exponent: u32) -> f32 {
    let shortfall = min(top_exponent - exponent_of(bits), 127u);
    let scale = bitcast<f32>((bits & 0x80000000) | ((127 - shortfall) << 23));
    return f32(mantissa_of(bits)) * scale;
}

// What rounding took from the product of a value and a positive factor, times ERROR_SCALE. It is
// worked out in integers, because WGSL does not promise that `fma` rounds only once.
fn product_error(value: u32, factor: u32, product: u32) -> f32 {
    let exponents = exponent_of(value) + exponent_of(factor);
    let rounded = mantissa_of(product) << (exponent_of(product) + 150 - exponents);
    // Both sides wrap, but their difference is small.
    let error = bitcast<i32>(mantissa_of(value) * mantissa_of(factor) - rounded);
    return f32(error) * bitcast<f32>((value & 0x80000000) | ((max(exponents, 149u) - 149) << 23));
}

@compute @workgroup_size(TEAM)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let slot = group_index(group, groups);
    let place = step.first_row + slot;
    if slot >= step.rows || place >= step.n {
        return;
    }
    let row = {{ "order[place]" if packing else "place" }};
    if thread == 0 {
        atomicStore(&largest, 0u);
    }
    workgroupBarrier();
    var top_exponent = 1u;
    for (var i = thread; i < D; i += TEAM) {
        top_exponent = max(top_exponent, exponent_of(points[row * D + i]));
    }
    atomicMax(&largest, top_exponent);
    workgroupBarrier();
    top_exponent = atomicLoad(&largest);

    var squares = 0.0;
    for (var i = thread; i < D; i += TEAM) {
        let value = rescaled(points[row * D + i], top_exponent);
        squares += value * value;
    }
    partial[thread] = squares;
    workgroupBarrier();
    var sums = vec4f();
    for (var i = 0u; i < TEAM; i += 4) {
        sums += vec4f(partial[i], partial[i + 1], partial[i + 2], partial[i + 3]);
    }
    squares = (sums.x + sums.y) + (sums.z + sums.w);
    // A row that is not zero has a value of at least 1 after rescaling.
    let shrink = inverseSqrt(max(squares, 1.0));

    for (var i = thread; i < D; i += TEAM) {
        let exact = rescaled(points[row * D + i], top_exponent);
        let value = exact * shrink;
        unit[row * 4 * QUADS + i] = value;
        unit_error[row * 4 * QUADS + i] = product_error(bitcast<u32>(exact), bitcast<u32>(shrink), bitcast<u32>(value));
{% if packing == "f16" %}
        // Rounded by hand: WGSL lets the conversion truncate, which would double the error.
        let rounded = bitcast<f32>((bitcast<u32>(value * F16_SCALE) + 0x1000) & 0xffffe000);
        packed[(place / 16 * {{ depth_tiles }} + i / 16) * 256 + place % 16 * 16 + i % 16] = f16(rounded);
{% elif packing == "f32" %}
        packed[(place / TILE * 4 * QUADS + i) * TILE + place % TILE] = value;
{% endif %}
    }
{% if packing %}
    if thread == 0 {
        bars[place] = select(-NO_SCORE, NO_SCORE, squares == 0);
    }
{% endif %}
}
