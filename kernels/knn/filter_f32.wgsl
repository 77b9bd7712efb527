// Sets a bit for each pair whose cosine reaches its row's bar. A thread takes 4 rows by 32 columns.
// Neighbouring threads read the same columns, so the cache does the work of workgroup memory.
{% include "knn/common.wgsl" %}

var<immediate> step: Step;
// Each tile of rows is stored dimension by dimension.
@group(0) @binding(0) var<storage, read> packed: array<vec4f>;
@group(0) @binding(1) var<storage, read> bars: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> mask: array<u32>;
@group(0) @binding(3) var<storage, read_write> tops: array<f32>;

const TILE_QUADS = TILE / 4;

@compute @workgroup_size(TILE_QUADS, 4)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let row_tile = step.first_row / TILE + group.y;
    let column_tile = step.first_column / TILE + group.x;
    let bar = bars[row_tile * TILE_QUADS + thread.x];
    var bits = vec4u();
    var top = vec4f(-NO_SCORE);
    for (var half = 0u; half < 2; half++) {
        var rows_at = row_tile * QUADS * TILE + thread.x;
        var columns_at = column_tile * QUADS * TILE + thread.y * 8 + half * 4;
{% for column in range(16) %}
        var sum{{ column }} = vec4f();
{% endfor %}
        for (var quad = 0u; quad < QUADS; quad++) {
{% for depth in range(4) %}
            let rows{{ depth }} = packed[rows_at + {{ depth }} * TILE_QUADS];
{% for part in range(4) %}
            let columns{{ depth }}{{ part }} = packed[columns_at + {{ depth }} * TILE_QUADS + {{ part }}];
{% for lane in range(4) %}
            sum{{ part * 4 + lane }} += rows{{ depth }} * columns{{ depth }}{{ part }}[{{ lane }}];
{% endfor %}
{% endfor %}
{% endfor %}
            rows_at += TILE;
            columns_at += TILE;
        }
        var found = vec4u();
{% for column in range(16) %}
        found |= select(vec4u(), vec4u({{ 2 ** column }}), sum{{ column }} >= bar);
{% endfor %}
        bits |= found << vec4u(16 * half);
        if keeps_tops(step) {
{% for column in range(16) %}
            top = max(top, sum{{ column }});
{% endfor %}
        }
    }
    let at = (group.x * step.rows + group.y * TILE + thread.x * 4) * 4 + thread.y;
{% for row in range(4) %}
    mask[at + {{ row * 4 }}] = bits[{{ row }}];
    if keeps_tops(step) {
        tops[at + {{ row * 4 }}] = top[{{ row }}];
    }
{% endfor %}
}
