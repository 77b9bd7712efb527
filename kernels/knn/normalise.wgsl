// Overflow-safe L2 normalisation, one workgroup per row. Also stores the rounding error of each
// value, and packs the tiled copy that the filter reads.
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
@group(0) @binding(5) var<storage, read_write> thresholds: array<f32>;
{% endif %}

var<workgroup> row_exponent: atomic<u32>;
var<workgroup> partial: array<f32, ROW_THREADS>;

fn exponent_of(bits: u32) -> u32 {
    return max((bits >> 23) & 255, 1u);
}

fn mantissa_of(bits: u32) -> u32 {
    return (bits & 0x7fffff) | select(0u, 1u << 23, (bits & 0x7f800000) != 0);
}

// The value times a power of two that keeps the squares of a row's largest values in range.
fn rescaled(bits: u32, max_exponent: u32) -> f32 {
    let shift = min(max_exponent - exponent_of(bits), 127u);
    let scale = bitcast<f32>((bits & 0x80000000) | ((127 - shift) << 23));
    return f32(mantissa_of(bits)) * scale;
}

// The rounding error of the product of a value and a positive factor, times ERROR_SCALE. It is
// worked out in integers, because WGSL does not promise that `fma` rounds only once.
fn product_error(value: u32, factor: u32, product: u32) -> f32 {
    let exponents = exponent_of(value) + exponent_of(factor);
    let rounded = mantissa_of(product) << (exponent_of(product) + 150 - exponents);
    // Both sides wrap, but their difference is small.
    let error = bitcast<i32>(mantissa_of(value) * mantissa_of(factor) - rounded);
    return f32(error) * bitcast<f32>((value & 0x80000000) | ((max(exponents, 149u) - 149) << 23));
}

@compute @workgroup_size(ROW_THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let local_row = group_index(group, groups);
    let position = step.first_row + local_row;
    if local_row >= step.rows || position >= step.n {
        return;
    }
    let row = {{ "order[position]" if packing else "position" }};
    if thread == 0 {
        atomicStore(&row_exponent, 0u);
    }
    workgroupBarrier();
    var max_exponent = 1u;
    for (var i = thread; i < D; i += ROW_THREADS) {
        max_exponent = max(max_exponent, exponent_of(points[row * D + i]));
    }
    atomicMax(&row_exponent, max_exponent);
    workgroupBarrier();
    max_exponent = atomicLoad(&row_exponent);

    var squares = 0.0;
    for (var i = thread; i < D; i += ROW_THREADS) {
        let value = rescaled(points[row * D + i], max_exponent);
        squares += value * value;
    }
    partial[thread] = squares;
    workgroupBarrier();
    var sums = vec4f();
    for (var i = 0u; i < ROW_THREADS; i += 4) {
        sums += vec4f(partial[i], partial[i + 1], partial[i + 2], partial[i + 3]);
    }
    squares = (sums.x + sums.y) + (sums.z + sums.w);
    // A row that is not zero has a value of at least 1 after rescaling.
    let inv_norm = inverseSqrt(max(squares, 1.0));

    for (var i = thread; i < D; i += ROW_THREADS) {
        let exact = rescaled(points[row * D + i], max_exponent);
        let value = exact * inv_norm;
        unit[row * 4 * ROW_VECTORS + i] = value;
        unit_error[row * 4 * ROW_VECTORS + i] = product_error(bitcast<u32>(exact), bitcast<u32>(inv_norm), bitcast<u32>(value));
{% if packing == "f16" %}
        // Rounded by hand: WGSL lets the conversion truncate, which would double the error.
        let rounded = bitcast<f32>((bitcast<u32>(value * F16_SCALE) + 0x1000) & 0xffffe000);
        packed[(position / 16 * {{ depth_tiles }} + i / 16) * 256 + position % 16 * 16 + i % 16] = f16(rounded);
{% elif packing == "f32" %}
        packed[(position / TILE * 4 * ROW_VECTORS + i) * TILE + position % TILE] = value;
{% endif %}
    }
{% if packing %}
    if thread == 0 {
        thresholds[position] = select(-SENTINEL, SENTINEL, squares == 0);
    }
{% endif %}
}
