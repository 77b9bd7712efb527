// Textbook tiled GEMM: a 16 x 16 tile in workgroup memory, and one output per thread.
{% include "primitives/matmul_grid.wgsl" %}

@group(0) @binding(0) var<storage, read_write> c: array<f32>;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read> b: array<f32>;

var<workgroup> a_tile: array<array<f32, 16>, 16>;
var<workgroup> b_tile: array<array<f32, 16>, 16>;

@compute @workgroup_size(16, 16)
fn main(ids: GridIds, @builtin(local_invocation_id) thread: vec3u) {
    let group = global_group(ids);
    if group >= launch.end_group {
        return;
    }
    let work = work_tile(group);
    let row = work.row + thread.y;
    let column = work.column + thread.x;
    var sum = 0.0;
    for (var step = work.first_step; step < work.end_step; step++) {
        let k = step * 16 + thread.xy;
        a_tile[thread.y][thread.x] = select(0.0, a[min(row, M - 1) * K + min(k.x, K - 1)], k.x < K);
        b_tile[thread.y][thread.x] = b[min(k.y, K - 1) * N + min(column, N - 1)];
        workgroupBarrier();
        for (var i = 0u; i < 16; i++) {
            sum += a_tile[thread.y][i] * b_tile[i][thread.x];
        }
        workgroupBarrier();
    }
    if row < M && column < N {
        c[work.output + row * N + column] = sum;
    }
}
