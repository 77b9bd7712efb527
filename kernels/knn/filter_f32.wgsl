// Threshold filter fused into a register-tiled f32 GEMM: sets a mask bit for each pair whose cosine
// reaches its row's threshold. A thread takes 4 rows by 32 columns. Neighbouring threads read the
// same columns, so the cache does the work of workgroup memory.
{% include "knn/common.wgsl" %}

var<immediate> step: Step;
// Each tile of rows is stored dimension by dimension.
@group(0) @binding(0) var<storage, read> packed: array<vec4f>;
@group(0) @binding(1) var<storage, read> thresholds: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> mask: array<u32>;
@group(0) @binding(3) var<storage, read_write> tile_max: array<f32>;

const TILE_VECTORS = TILE / 4;

@compute @workgroup_size(TILE_VECTORS, 4)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let row_tile = step.first_row / TILE + group.y;
    let column_tile = step.first_column / TILE + group.x;
    let threshold = thresholds[row_tile * TILE_VECTORS + thread.x];
    var bits = vec4u();
    var max_score = vec4f(-SENTINEL);
    for (var half = 0u; half < 2; half++) {
        var row_offset = row_tile * ROW_VECTORS * TILE + thread.x;
        var column_offset = column_tile * ROW_VECTORS * TILE + thread.y * 8 + half * 4;
{% for column in range(16) %}
        var sum{{ column }} = vec4f();
{% endfor %}
        for (var vector = 0u; vector < ROW_VECTORS; vector++) {
{% for depth in range(4) %}
            let rows{{ depth }} = packed[row_offset + {{ depth }} * TILE_VECTORS];
{% for part in range(4) %}
            let columns{{ depth }}{{ part }} = packed[column_offset + {{ depth }} * TILE_VECTORS + {{ part }}];
{% for lane in range(4) %}
            sum{{ part * 4 + lane }} += rows{{ depth }} * columns{{ depth }}{{ part }}[{{ lane }}];
{% endfor %}
{% endfor %}
{% endfor %}
            row_offset += TILE;
            column_offset += TILE;
        }
        var found = vec4u();
{% for column in range(16) %}
        found |= select(vec4u(), vec4u({{ 2 ** column }}), sum{{ column }} >= threshold);
{% endfor %}
        bits |= found << vec4u(16 * half);
        if writes_tile_max(step) {
{% for column in range(16) %}
            max_score = max(max_score, sum{{ column }});
{% endfor %}
        }
    }
    let at = (group.x * step.rows + group.y * TILE + thread.x * 4) * 4 + thread.y;
{% for row in range(4) %}
    mask[at + {{ row * 4 }}] = bits[{{ row }}];
    if writes_tile_max(step) {
        tile_max[at + {{ row * 4 }}] = max_score[{{ row }}];
    }
{% endfor %}
}
