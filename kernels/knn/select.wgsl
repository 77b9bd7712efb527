// Top-k selection, one workgroup per row: compacts the filter's mask into a queue, rescores those
// candidates in f32, one per thread, and merges them by rank into the row's sorted top k. The new
// k-th distance then tightens the row's threshold.
{% include "shared/grid.wgsl" %}
{% include "knn/common.wgsl" %}
{% include "knn/distance.wgsl" %}

var<immediate> step: Step;
@group(0) @binding(0) var<storage, read> unit: array<vec4f>;
@group(0) @binding(1) var<storage, read> order: array<u32>;
@group(0) @binding(2) var<storage, read> mask: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> thresholds: array<f32>;
@group(0) @binding(4) var<storage, read_write> neighbours: array<u32>;
@group(0) @binding(5) var<storage, read_write> distances: array<u32>;
@group(0) @binding(6) var<storage, read> tile_max: array<vec4f>;
@group(0) @binding(7) var<storage, read> unit_error: array<vec4f>;

// The threads that read one candidate's row together.
const LANES = {{ lanes }}u;
// The most by which the filter's cosine can be below the one computed here.
const MARGIN = {{ margin }};
// Below this distance, rounding the unit rows to f32 may cost half the tolerance.
const CLOSE = {{ close }};
// The root of a distance from `score` is off by at most this fraction of itself, plus ROOT_ERROR.
const RELATIVE_ERROR = {{ relative_error }};
const ROOT_ERROR = {{ root_error }};

var<workgroup> nearest: array<Key, {{ keys_per_thread }} * ROW_THREADS>;
var<workgroup> row_threshold: f32;
var<workgroup> queued: atomic<u32>;
var<workgroup> queue: array<u32, ROW_THREADS>;
var<workgroup> partial: array<f32, (ROW_THREADS + 1) * LANES>;
var<workgroup> keys: array<Key, ROW_THREADS>;

// The bits of a tile's columns that come before `column`.
fn bits_before(tile: u32, column: u32) -> vec4u {
    let count = vec4u(clamp(vec4i(i32(column) - i32(tile * TILE)) - vec4i(0, 32, 64, 96), vec4i(), vec4i(32)));
    return select((vec4u(1) << (count & vec4u(31))) - 1, vec4u(0xffffffff), count == vec4u(32));
}

fn candidates_in(tile: u32, local_row: u32, threshold: f32) -> vec4u {
    // A first band with barely more than k columns is not filtered.
    var bits = vec4u(0xffffffff);
    if step.end_column > step.k + ROW_THREADS {
        let at = (tile - step.first_column / TILE) * step.rows + local_row;
        bits = mask[at];
        if writes_tile_max(step) {
            bits = select(vec4u(), bits, tile_max[at] >= vec4f(threshold));
        }
    }
    if tile * TILE < step.first_column || (tile + 1) * TILE > step.end_column {
        bits &= bits_before(tile, step.end_column) & ~bits_before(tile, step.first_column);
    }
    return bits;
}

// The distance to this thread's candidate. Each thread sums its part of several candidates at once,
// to keep many loads in flight.
fn score(row: u32, count: u32, thread: u32) -> f32 {
    let lane = thread % LANES;
{% for turn in range(lanes) %}
    let entry{{ turn }} = thread / LANES + {{ turn }} * (ROW_THREADS / LANES);
    let other{{ turn }} = select(row, queue[entry{{ turn }}], entry{{ turn }} < count);
    var sums{{ turn }} = vec2f();
{% endfor %}
    for (var vector = lane; vector < ROW_VECTORS; vector += LANES) {
        let a = unit[row * ROW_VECTORS + vector];
{% for turn in range(lanes) %}
        var b{{ turn }} = a;
        if entry{{ turn }} < count {
            b{{ turn }} = unit[other{{ turn }} * ROW_VECTORS + vector];
        }
{% endfor %}
{% for turn in range(lanes) %}
        sums{{ turn }} = accumulate(sums{{ turn }}, a, b{{ turn }});
{% endfor %}
    }
    // One component at a time: less workgroup memory lets more rows run at once.
    var total = vec2f();
{% for part in "xy" %}
    workgroupBarrier();
{% for turn in range(lanes) %}
    partial[lane * (ROW_THREADS + 1) + entry{{ turn }}] = sums{{ turn }}.{{ part }};
{% endfor %}
    workgroupBarrier();
{% for lane in range(lanes) %}
    total.{{ part }} += partial[{{ lane }} * (ROW_THREADS + 1) + thread];
{% endfor %}
{% endfor %}
    // Between close rows 1 - cos cancels, while half the squared difference stays accurate.
    return select(1 - total.x, total.y / 2, 1 - total.x < FAR);
}

// Rescores a close pair with compensation, unless it cannot enter the top k.
fn refined(row: u32, other: u32, distance: f32) -> Key {
    if other == row {
        return NO_NEIGHBOUR;
    }
    if distance < CLOSE {
        let farthest = bitcast<f32>(nearest[step.k - 1].x);
        if sqrt(distance) * (1 - RELATIVE_ERROR) - ROOT_ERROR <= sqrt(farthest) {
            return key_of(precise_distance(row, other), other);
        }
    }
    return key_of(distance, other);
}

// Adds to the dot product and the squared difference, in one order for every candidate.
fn accumulate(sums: vec2f, a: vec4f, b: vec4f) -> vec2f {
    let diff = a - b;
    return vec2f(
        fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sums.x)))),
        fma(diff.w, diff.w, fma(diff.z, diff.z, fma(diff.y, diff.y, fma(diff.x, diff.x, sums.y)))),
    );
}

// Moves every key, old or new, straight to its rank.
fn merge(key: Key, count: u32, thread: u32) {
    var rank = 0u;
    for (var stride = {{ keys_per_thread * 16 }}u; stride > 0; stride /= 2) {
        rank += select(0u, stride, precedes(nearest[rank + stride - 1], key));
    }
    rank += u32(precedes(nearest[rank], key));
{% for share in range(keys_per_thread) %}
    var old_rank{{ share }} = {{ share }} * ROW_THREADS + thread;
    let old{{ share }} = nearest[old_rank{{ share }}];
{% endfor %}
    for (var entry = 0u; entry < count; entry++) {
        let other = keys[entry];
        rank += u32(precedes(other, key));
{% for share in range(keys_per_thread) %}
        old_rank{{ share }} += u32(precedes(other, old{{ share }}));
{% endfor %}
    }
    workgroupBarrier();
    if rank < step.k && key.y != NO_NEIGHBOUR.y {
        nearest[rank] = key;
    }
{% for share in range(keys_per_thread) %}
    if old_rank{{ share }} < step.k {
        nearest[old_rank{{ share }}] = old{{ share }};
    }
{% endfor %}
}

@compute @workgroup_size(ROW_THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let local_row = group_index(group, groups);
    let position = step.first_row + local_row;
    if local_row >= step.rows || position >= step.n {
        return;
    }
    let row = order[position];
    let output_base = row * step.k;
    // Only the thread that will write it reads it, since no barrier here orders storage.
    if thread == 0 {
        row_threshold = thresholds[position];
    }
    let threshold = workgroupUniformLoad(&row_threshold);
    // A zero row ties with every other, so its answer is known and nothing need pass its threshold.
    let is_zero = threshold == SENTINEL;
    for (var i = thread; i < {{ keys_per_thread }} * ROW_THREADS; i += ROW_THREADS) {
        var key = NO_NEIGHBOUR;
        if i < step.k && is_zero {
            key = key_of(1, i + u32(i >= row));
        } else if i < step.k && step.first_column > 0 {
            key = Key(distances[output_base + i], neighbours[output_base + i]);
        }
        nearest[i] = key;
    }

    var next_tile = step.first_column / TILE + thread;
    var bits = vec4u();
    loop {
        if thread == 0 {
            atomicStore(&queued, 0u);
        }
        workgroupBarrier();
        loop {
            while all(bits == vec4u()) && next_tile * TILE < step.end_column && !is_zero {
                bits = candidates_in(next_tile, local_row, threshold);
                next_tile += ROW_THREADS;
            }
            if all(bits == vec4u()) {
                break;
            }
            let entry = atomicAdd(&queued, 1u);
            if entry >= ROW_THREADS {
                break;
            }
            let word = select(select(3u, 2u, bits.z != 0), select(1u, 0u, bits.x != 0), (bits.x | bits.y) != 0);
            let in_word = vec4u(word) == vec4u(0, 1, 2, 3);
            let word_bits = select(vec4u(), bits, in_word);
            queue[entry] = (next_tile - ROW_THREADS) * TILE + word * 32 + firstTrailingBit(word_bits.x | word_bits.y | word_bits.z | word_bits.w);
            bits &= bits - vec4u(in_word);
        }
        let requested = workgroupUniformLoad(&queued);
        let count = min(requested, ROW_THREADS);
        if count == 0 {
            break;
        }
        var other = row;
        if thread < count {
            other = order[queue[thread]];
            queue[thread] = other;
        }
        workgroupBarrier();
        let key = refined(row, other, score(row, count, thread));
        keys[thread] = key;
        workgroupBarrier();
        merge(key, count, thread);
        if requested <= ROW_THREADS {
            break;
        }
    }

    workgroupBarrier();
    for (var i = thread; i < step.k; i += ROW_THREADS) {
        distances[output_base + i] = nearest[i].x;
        neighbours[output_base + i] = nearest[i].y;
    }
    if thread == 0 && !is_zero {
        thresholds[position] = max(1 - bitcast<f32>(nearest[step.k - 1].x) - MARGIN, -SENTINEL);
    }
}
