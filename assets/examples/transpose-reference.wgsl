@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) at: vec3u) {
    if all(at.xy < vec2(n)) {
        output[at.y * n + at.x] = input[at.x * n + at.y];
    }
}
