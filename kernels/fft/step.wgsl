// Bindings, immediates and complex arithmetic of every FFT kernel.
{% include "shared/grid.wgsl" %}

// Mirrors `fft::gpu::Slice`.
struct Slice {
    first_lane: u32,
    end_lane: u32,
    source_row: u32,
    target_row: u32,
    // -1 conjugates the transform's input and output, which makes it the inverse.
    sign: f32,
}

var<immediate> slice: Slice;
@group(0) @binding(0) var<storage, read> source: array<{{ "f32" if ends.real else "vec2f" }}>;
@group(0) @binding(1) var<storage, read_write> destination: array<vec2f>;
@group(0) @binding(2) var<storage, read> table: array<vec2f>;
// The same buffer, two numbers at a time.
@group(0) @binding(3) var<storage, read> table_pairs: array<vec4f>;

fn complex_mul(a: vec2f, b: vec2f) -> vec2f {
    return vec2f(fma(a.x, b.x, -a.y * b.y), fma(a.x, b.y, a.y * b.x));
}

fn mul_minus_i(a: vec2f) -> vec2f {
    return vec2f(a.y, -a.x);
}

fn conjugate(a: vec2f) -> vec2f {
    return vec2f(a.x, -a.y);
}

fn load(index: u32) -> vec2f {
{%- if ends.real %}
    return vec2f(source[index], 0);
{%- else %}
    return source[index]{{ " * vec2f(1, slice.sign)" if ends.first else "" }};
{%- endif %}
}

fn store(index: u32, value: vec2f) {
    destination[index] = value{{ " * vec2f(1, slice.sign)" if ends.last else "" }};
}
