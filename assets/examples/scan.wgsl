// An inclusive prefix sum in three passes: each block's total, the totals' offsets, and the blocks.
#include "scan-workgroup.wgsl"

@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> offsets: array<u32>;
@group(0) @binding(2) var<storage, read_write> sums: array<u32>;

fn value_at(index: u32) -> u32 {
    if index < arrayLength(&values) {
        return values[index];
    }
    return 0u;
}

@compute @workgroup_size(THREADS)
fn total_blocks(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var total = 0u;
    for (var item = 0u; item < ITEMS; item++) {
        total += value_at((group.x * ITEMS + item) * THREADS + thread);
    }
    let scanned = scan_workgroup(total, thread);
    if thread == 0 {
        offsets[group.x] = scanned.total;
    }
}

@compute @workgroup_size(THREADS)
fn scan_totals(@builtin(local_invocation_index) thread: u32) {
    var carry = 0u;
    for (var first = 0u; first < arrayLength(&offsets); first += THREADS) {
        let index = first + thread;
        var total = 0u;
        if index < arrayLength(&offsets) {
            total = offsets[index];
        }
        let scanned = scan_workgroup(total, thread);
        if index < arrayLength(&offsets) {
            offsets[index] = carry + scanned.inclusive - total;
        }
        carry += scanned.total;
    }
}

@compute @workgroup_size(THREADS)
fn scan_blocks(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var carry = offsets[group.x];
    for (var item = 0u; item < ITEMS; item++) {
        let index = (group.x * ITEMS + item) * THREADS + thread;
        let scanned = scan_workgroup(value_at(index), thread);
        if index < arrayLength(&sums) {
            sums[index] = carry + scanned.inclusive;
        }
        carry += scanned.total;
    }
}
