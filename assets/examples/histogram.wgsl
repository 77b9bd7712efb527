// Two ways to count values into 256 bins.
@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 256>;

@compute @workgroup_size(THREADS)
fn direct(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&values) {
        atomicAdd(&bins[values[id.x]], 1u);
    }
}

override ITEMS: u32 = 16;
var<workgroup> own_bins: array<atomic<u32>, 256>;

// Each workgroup counts in its own memory first, which pays once it has enough to count.
@compute @workgroup_size(THREADS)
fn privatised(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    for (var bin = thread; bin < 256; bin += THREADS) {
        atomicStore(&own_bins[bin], 0u);
    }
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        let index = (group.x * ITEMS + item) * THREADS + thread;
        if index < arrayLength(&values) {
            atomicAdd(&own_bins[values[index]], 1u);
        }
    }
    workgroupBarrier();
    for (var bin = thread; bin < 256; bin += THREADS) {
        atomicAdd(&bins[bin], atomicLoad(&own_bins[bin]));
    }
}
