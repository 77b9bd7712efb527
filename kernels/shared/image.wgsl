// Picture source: an image's first three channels, or its maximum absolute error over all channels.
@group(0) @binding(0) var<storage, read> values: array<u32>;
{% if difference %}
@group(0) @binding(1) var<storage, read> expected: array<f32>;
{% endif %}

fn pixel(x: u32, y: u32) -> vec4f {
    let at = (y * {{ width }} + x) * {{ channels }};
{% if difference %}
    var max_error = 0.0;
    for (var i = at; i < at + {{ channels }}; i++) {
        let is_finite = (values[i] & 0x7f800000) != 0x7f800000;
        max_error = max(max_error, select(3e38, abs(bitcast<f32>(values[i]) - expected[i]), is_finite));
    }
    return vec4f(max_error, 0, 0, 1);
{% else %}
    let step = {{ 1 if channels >= 3 else 0 }}u;
    let colour = bitcast<vec3f>(vec3(values[at], values[at + step], values[at + 2 * step]));
    return vec4f((colour - ({{ black }})) * {{ gain }}, 1);
{% endif %}
}
