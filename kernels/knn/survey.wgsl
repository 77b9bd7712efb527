// Raises each row's bar from the filter's tops alone, with no row read. Each top is a different
// column's cosine, so k columns other than the row itself reach the (k + 1)-th best of them.
{% include "shared/grid.wgsl" %}
{% include "knn/common.wgsl" %}

var<immediate> step: Step;
@group(0) @binding(0) var<storage, read> tops: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> bars: array<f32>;

// The most by which the filter's cosine can differ from the selector's, either way.
const MARGIN = {{ margin }};
// Tops are folded into this many vectors, which hold at least twice k + 1.
const KEPT = {{ kept }}u;
const FOLDS = max(TEAM / KEPT, 1);

var<workgroup> best: array<vec4f, KEPT * FOLDS>;

@compute @workgroup_size(TEAM)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let slot = group_index(group, groups);
    let place = step.first_row + slot;
    if slot >= step.rows || place >= step.n {
        return;
    }
    let bar = bars[place];
    // A last, partial tile has padding among its columns.
    let whole_tiles = step.end_column / TILE;
    for (var i = thread; i < KEPT * FOLDS; i += TEAM) {
        var top = vec4f(-NO_SCORE);
        for (var tile = i; tile < whole_tiles; tile += KEPT * FOLDS) {
            top = max(top, tops[tile * step.rows + slot]);
        }
        best[i] = top;
    }
    workgroupBarrier();
    for (var i = thread; i < KEPT; i += TEAM) {
        for (var fold = 1u; fold < FOLDS; fold++) {
            best[i] = max(best[i], best[i + fold * KEPT]);
        }
    }
    workgroupBarrier();
    for (var i = thread; i < 4 * KEPT; i += TEAM) {
        let top = best[i / 4][i % 4];
        var above = vec4u();
        var level = vec4u();
        for (var other = 0u; other < KEPT; other++) {
            above += vec4u(best[other] > vec4f(top));
            level += vec4u(best[other] >= vec4f(top));
        }
        // Threads that tie write the same value.
        if dot(above, vec4u(1)) <= step.k && dot(level, vec4u(1)) > step.k {
            bars[place] = max(bar, top - 2 * MARGIN);
        }
    }
}
