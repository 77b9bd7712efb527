const THREADS = 16u;
@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var sum = 0.0;
    for (var tap = 0u; tap < taps; tap++) {
        sum += input[(id.x + tap) % 16];
    }
    output[id.x] = sum / taps;
}
