// One workgroup for each bin.
@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) bin: vec3u, @builtin(local_invocation_index) thread: u32) {
    var count = 0u;
    for (var index = thread; index < arrayLength(&values); index += 256) {
        count += u32(values[index] == bin.x);
    }
    atomicAdd(&bins[bin.x], count);
}
