// Transposes a square matrix through workgroup memory, so that reads and writes both go by row.
// The spec gives these constants their values, and declares `n`.
const TILE = 32u;
const ROWS = 8u;
// One spare column keeps a tile's columns in different memory banks.
const PAD = 1u;

@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
var<workgroup> tile: array<array<f32, TILE + PAD>, TILE>;

@compute @workgroup_size(TILE, ROWS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let corner = group.xy * TILE;
    for (var row = thread.y; row < TILE; row += ROWS) {
        let at = corner + vec2(thread.x, row);
        if all(at < vec2(n)) {
            tile[row][thread.x] = input[at.y * n + at.x];
        }
    }
    workgroupBarrier();
    for (var row = thread.y; row < TILE; row += ROWS) {
        let at = corner.yx + vec2(thread.x, row);
        if all(at < vec2(n)) {
            output[at.y * n + at.x] = tile[thread.x][row];
        }
    }
}
