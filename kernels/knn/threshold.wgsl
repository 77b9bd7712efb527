// Threshold initialisation by k-th order statistic, without reading any row. `tile_max` holds a
// row's maximum cosine in each 32 columns. These come from different columns, so the (k + 1)-th
// largest is a lower bound on the cosine of the k-th nearest other row.
{% include "shared/grid.wgsl" %}
{% include "knn/common.wgsl" %}

var<immediate> step: Step;
@group(0) @binding(0) var<storage, read> tile_max: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> thresholds: array<f32>;

// The most by which the filter's cosine can differ from that of `select.wgsl`, either way.
const MARGIN = {{ margin }};
// The maxima are reduced to this many vectors, which hold at least 2(k + 1) values.
const BUCKETS = {{ buckets }}u;
const PARTIALS = max(ROW_THREADS / BUCKETS, 1);

var<workgroup> bucket_max: array<vec4f, BUCKETS * PARTIALS>;
// The bits of the (k + 1)-th largest. It is atomic because threads that tie all store it.
var<workgroup> selected: atomic<u32>;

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
    if thread == 0 {
        atomicStore(&selected, bitcast<u32>(f32(-SENTINEL)));
    }
    // A last, partial tile has padding among its columns.
    let whole_tiles = step.end_column / TILE;
    for (var i = thread; i < BUCKETS * PARTIALS; i += ROW_THREADS) {
        var max_score = vec4f(-SENTINEL);
        for (var tile = i; tile < whole_tiles; tile += BUCKETS * PARTIALS) {
            max_score = max(max_score, tile_max[tile * step.rows + local_row]);
        }
        bucket_max[i] = max_score;
    }
    workgroupBarrier();
    for (var i = thread; i < BUCKETS; i += ROW_THREADS) {
        for (var part = 1u; part < PARTIALS; part++) {
            bucket_max[i] = max(bucket_max[i], bucket_max[i + part * BUCKETS]);
        }
    }
    workgroupBarrier();
    for (var i = thread; i < 4 * BUCKETS; i += ROW_THREADS) {
        let max_score = bucket_max[i / 4][i % 4];
        var above = vec4u();
        var at_least = vec4u();
        for (var other = 0u; other < BUCKETS; other++) {
            above += vec4u(bucket_max[other] > vec4f(max_score));
            at_least += vec4u(bucket_max[other] >= vec4f(max_score));
        }
        if dot(above, vec4u(1)) <= step.k && dot(at_least, vec4u(1)) > step.k {
            atomicStore(&selected, bitcast<u32>(max_score));
        }
    }
    workgroupBarrier();
    if thread == 0 {
        thresholds[position] = max(thresholds[position], bitcast<f32>(atomicLoad(&selected)) - 2 * MARGIN);
    }
}
