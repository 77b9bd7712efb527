// Baseline kNN: stores the full distance matrix, then selects the top k by insertion sort, one
// thread per row.
{% include "knn/common.wgsl" %}
{% include "knn/distance.wgsl" %}

var<immediate> step: Step;
@group(0) @binding(0) var<storage, read> unit: array<vec4f>;
@group(0) @binding(1) var<storage, read> unit_error: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> matrix: array<f32>;
@group(0) @binding(3) var<storage, read_write> neighbours: array<u32>;
@group(0) @binding(4) var<storage, read_write> distances: array<u32>;

@compute @workgroup_size(16, 16)
fn pairwise(@builtin(global_invocation_id) id: vec3u) {
    let row = step.first_row + id.y;
    if id.x < step.n && row < step.n {
        matrix[row * step.n + id.x] = distance_between(row, id.x);
    }
}

fn farthest_of(row: u32, kept: u32) -> Key {
    let last = (row + 1) * step.k - 1;
    return select(NO_NEIGHBOUR, Key(distances[last], neighbours[last]), kept == step.k);
}

@compute @workgroup_size(ROW_THREADS)
fn keep_nearest(@builtin(global_invocation_id) id: vec3u) {
    let row = step.first_row + id.x;
    if row >= step.n {
        return;
    }
    let first = row * step.k;
    var kept = min(step.first_column - u32(row < step.first_column), step.k);
    var farthest = farthest_of(row, kept);
    for (var other = step.first_column; other < step.end_column; other++) {
        // The matrix is symmetric, and reading down a column keeps the threads' reads together.
        let key = key_of(matrix[other * step.n + row], other);
        if other == row || !precedes(key, farthest) {
            continue;
        }
        kept = min(kept + 1, step.k);
        var at = first + kept - 1;
        for (; at > first && distances[at - 1] > key.x; at--) {
            distances[at] = distances[at - 1];
            neighbours[at] = neighbours[at - 1];
        }
        distances[at] = key.x;
        neighbours[at] = other;
        farthest = farthest_of(row, kept);
    }
}
