// Nearest-neighbour sampling of a viewport into a texture, through a linear or logarithmic colour
// map. The picture supplies its buffers and `pixel`.
{{ source }}

// Mirrors `gpu::picture::Viewport`.
struct Viewport {
    origin: vec2f,
    step: vec2f,
}

var<immediate> viewport: Viewport;
@group(0) @binding(14) var<storage, read_write> first_value: vec4f;
@group(0) @binding(15) var canvas: texture_storage_2d<rgba8unorm, write>;

fn colour_of(value: vec4f) -> vec4f {
{% if kind == "colour" %}
    return saturate(value);
{% else %}
    var stops = array({{ stops | join(", ") }});
    let level = {{ "log2(max(value.x, 1e-37))" if kind == "log" else "value.x" }};
    let position = saturate((level - ({{ low }})) / {{ span }}) * {{ stops | length - 1 }};
    let below = min(u32(position), {{ stops | length - 2 }}u);
    return vec4f(mix(stops[below], stops[below + 1], position - f32(below)) / 255, 1);
{% endif %}
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(canvas)) {
        return;
    }
    let position = floor(viewport.origin + (vec2f(id.xy) + 0.5) * viewport.step);
    var colour = vec4f();
    if all(position >= vec2f()) && all(position < vec2f({{ width }}, {{ height }})) {
        let value = pixel(u32(position.x), u32(position.y));
        colour = colour_of(value);
        if all(id.xy == vec2u()) {
            first_value = value;
        }
    }
    textureStore(canvas, id.xy, colour);
}
