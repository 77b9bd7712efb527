// Each step adds the sum that ends `distance` places back.
@group(0) @binding(0) var<storage, read> before: array<u32>;
@group(0) @binding(1) var<storage, read_write> after: array<u32>;
@group(0) @binding(2) var<uniform> distance: u32;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&after) {
        after[id.x] = before[id.x];
        if id.x >= distance {
            after[id.x] += before[id.x - distance];
        }
    }
}
