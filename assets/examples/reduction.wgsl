// Sums integers: each thread adds a few, each workgroup folds its threads, and one atomic ends it.
override THREADS: u32 = 256;
override ITEMS: u32 = 4;

@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> total: atomic<u32>;
var<workgroup> partial: array<u32, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var sum = 0u;
    for (var item = 0u; item < ITEMS; item++) {
        let index = (group.x * ITEMS + item) * THREADS + thread;
        if index < arrayLength(&values) {
            sum += values[index];
        }
    }
    partial[thread] = sum;
    for (var half = THREADS / 2; half > 0; half /= 2) {
        workgroupBarrier();
        if thread < half {
            partial[thread] += partial[thread + half];
        }
    }
    if thread == 0 {
        atomicAdd(&total, partial[0]);
    }
}

// The reference: one atomic for each value.
@compute @workgroup_size(256)
fn plain(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&values) {
        atomicAdd(&total, values[id.x]);
    }
}
