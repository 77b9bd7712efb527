// One step of heat diffusion on a five-point stencil. Each thread walks down ROWS rows, and the
// template unrolls that walk, so that a row is loaded once and used three times.
struct Settings {
    size: vec2u,
    rate: f32,
}

@group(0) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(1) var<storage, read> before: array<f32>;
@group(0) @binding(2) var<storage, read_write> after: array<f32>;

fn load(at: vec2i) -> f32 {
    let inside = vec2u(clamp(at, vec2(0), vec2i(settings.size) - 1));
    return before[inside.y * settings.size.x + inside.x];
}

@compute @workgroup_size({{ WIDTH }}, {{ HEIGHT }})
fn main(@builtin(global_invocation_id) id: vec3u) {
    let top = vec2i(id.xy * vec2(1, {{ ROWS }}));
{% for row in range(ROWS + 2) %}
    let value{{ row }} = load(top + vec2(0, {{ row - 1 }}));
{% endfor %}
{% for row in range(ROWS) %}
    {
        let at = top + vec2(0, {{ row }});
        let around = value{{ row }} + value{{ row + 2 }} + load(at - vec2(1, 0)) + load(at + vec2(1, 0));
        if all(vec2u(at) < settings.size) {
            after[u32(at.y) * settings.size.x + u32(at.x)] = mix(value{{ row + 1 }}, around / 4, settings.rate);
        }
    }
{% endfor %}
}
