// Picture source: each bin's error, relative to the RMS of its row's exact spectrum.
@group(0) @binding(0) var<storage, read> output: array<vec2f>;
// The f64 reference as its nearest f32 and the remainder.
@group(0) @binding(1) var<storage, read> expected: array<vec4f>;
@group(0) @binding(2) var<storage, read> row_scales: array<f32>;

fn pixel(x: u32, y: u32) -> vec4f {
    let exact = expected[y * {{ width }} + x];
    let error = (output[y * {{ n }} + x] - exact.xy) - exact.zw;
    return vec4f(length(error * row_scales[y]));
}
