struct Settings {
    size: vec2u,
    rate: f32,
}

@group(0) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(1) var<storage, read> before: array<f32>;
@group(0) @binding(2) var<storage, read_write> after: array<f32>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= settings.size) {
        return;
    }
    let index = id.y * settings.size.x + id.x;
    let back = min(id.xy, vec2(1)) * vec2(1, settings.size.x);
    let on = min(settings.size - 1 - id.xy, vec2(1)) * vec2(1, settings.size.x);
    let around = before[index - back.x] + before[index + on.x] + before[index - back.y] + before[index + on.y];
    after[index] = before[index] + settings.rate * (around / 4 - before[index]);
}
