// Candidate generation from a prefix-filtered inverted index. Mirrors `Index::probe`. A workgroup
// probes with one row, and accumulates partial dot products for one tile of the rows after it. They
// are fixed-point integers, so the order of additions does not matter.

const GROUP = {{ group }}u;
const TILE = {{ tile }}u;
// Two threads find the ends of each list's part of the tile.
const LISTS = GROUP / 2;
// Threads that walk one list together.
const LIST_THREADS = 32u;

struct Arguments {
    first_row: u32,
    rows: u32,
    min_bound: u32,
    capacity: u32,
}

// Mirrors `index::IndexEntry`.
struct Entry {
    @align(8) id: u32,
    weight: u32,
}

var<immediate> arguments: Arguments;
@group(0) @binding(0) var<storage> prefix_spans: array<vec2u>;
@group(0) @binding(1) var<storage> prefixes: array<Entry>;
// Mirrors `index::NormSketch`: 14 norms, the suffix's norm and the suffix's band, a byte each.
@group(0) @binding(2) var<storage> sketches: array<vec4u>;
@group(0) @binding(3) var<storage> list_starts: array<u32>;
@group(0) @binding(4) var<storage> postings: array<Entry>;
@group(0) @binding(5) var<storage, read_write> candidates: array<vec2u>;
@group(0) @binding(6) var<storage, read_write> candidate_count: atomic<u32>;

var<workgroup> sums: array<atomic<u32>, TILE>;
var<workgroup> list_ends: array<u32, GROUP>;
var<workgroup> prefix_weights: array<u32, LISTS>;

// The first posting in a dimension's list whose row is at least `row`.
fn first_posting(dim: u32, row: u32) -> u32 {
    var low = list_starts[dim];
    var high = list_starts[dim + 1];
    while low < high {
        let middle = (low + high) / 2;
        if postings[middle].id < row {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

fn suffix_bound(a: vec4u, b: vec4u) -> u32 {
    let band = a.w >> 24;
    let half = select(b.xy, b.zw, band >= 8);
    let word = select(half.x, half.y, (band & 4) != 0);
    return ((a.w >> 16) & 255) * ((word >> (8 * (band & 3))) & 255);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = arguments.first_row + group.y;
    let tile_start = row + 1 + group.x * TILE;
    let prefix = prefix_spans[row];
    if tile_start >= arguments.rows || prefix.x == prefix.y {
        return;
    }
    for (var at = thread; at < TILE; at += GROUP) {
        atomicStore(&sums[at], 0u);
    }

    for (var first = prefix.x; first < prefix.y; first += LISTS) {
        let lists = min(LISTS, prefix.y - first);
        if thread / 2 < lists {
            let entry = prefixes[first + thread / 2];
            list_ends[thread] = first_posting(entry.id, tile_start + (thread & 1) * TILE);
            if (thread & 1) == 0 {
                prefix_weights[thread / 2] = entry.weight;
            }
        }
        workgroupBarrier();
        for (var list = thread / LIST_THREADS; list < lists; list += GROUP / LIST_THREADS) {
            let weight = prefix_weights[list];
            let end = list_ends[2 * list + 1];
            for (var at = list_ends[2 * list] + thread % LIST_THREADS; at < end; at += LIST_THREADS) {
                let posting = postings[at];
                atomicAdd(&sums[posting.id - tile_start], weight * posting.weight);
            }
        }
        workgroupBarrier();
    }

    let sketch = sketches[row];
    for (var at = thread; at < TILE; at += GROUP) {
        let sum = atomicLoad(&sums[at]);
        if sum == 0 {
            continue;
        }
        let other = sketches[tile_start + at];
        let suffix = max(suffix_bound(sketch, other), suffix_bound(other, sketch));
        if sum + suffix * {{ norms_to_weights }}u >= arguments.min_bound {
            let slot = atomicAdd(&candidate_count, 1u);
            if slot < arguments.capacity {
                candidates[slot] = vec2u(row, tile_start + at);
            }
        }
    }
}
