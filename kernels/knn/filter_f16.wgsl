// Threshold filter fused into an f16 GEMM on tensor cores: sets a mask bit for each pair whose
// cosine reaches its row's threshold. Each of the four subgroups takes a quarter of the tile.
enable f16;
enable wgpu_cooperative_matrix;
{% include "knn/common.wgsl" %}

var<immediate> step: Step;
// Blocks of 16 rows by 16 dimensions, each contiguous.
@group(0) @binding(0) var<storage, read> packed: array<f16>;
@group(0) @binding(1) var<storage, read> thresholds: array<f32>;
@group(0) @binding(2) var<storage, read_write> mask: array<vec2u>;
@group(0) @binding(3) var<storage, read_write> tile_max: array<vec2f>;

// WGSL cannot look inside a matrix, so 32 by 32 scores at a time pass through here, column by
// column. The padding keeps both the stores and the loads free of bank conflicts.
const STRIDE = 36u;
var<workgroup> scores: array<f32, 4 * 32 * STRIDE>;

const PANEL_STRIDE = {{ depth_tiles * 256 }}u;
{% set unroll = [depth_tiles, 4] | min %}

@compute @workgroup_size(128)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let local_row = group.y * TILE + subgroup / 2 * 64;
    let first_row = step.first_row + local_row;
    let first_column = (step.first_column / TILE + group.x) * TILE + subgroup % 2 * 64;
    var row_offset = first_row / 16 * PANEL_STRIDE;
    var column_offset = first_column / 16 * PANEL_STRIDE;
{% for i in range(4) %}{% for j in range(4) %}
    var sum{{ i }}{{ j }} = coop_mat16x16<f32, C>();
{% endfor %}{% endfor %}
    for (var depth = 0u; depth < {{ depth_tiles }}; depth += {{ unroll }}) {
{% for part in range(unroll) %}
{% for i in range(4) %}
        let rows{{ part }}{{ i }} = coopLoadT<coop_mat16x16<f16, A>>(&packed[row_offset + {{ i }} * PANEL_STRIDE + {{ part * 256 }}], 16u);
        let columns{{ part }}{{ i }} = coopLoad<coop_mat16x16<f16, B>>(&packed[column_offset + {{ i }} * PANEL_STRIDE + {{ part * 256 }}], 16u);
{% endfor %}
{% endfor %}
{% for part in range(unroll) %}
{% for i in range(4) %}{% for j in range(4) %}
        sum{{ i }}{{ j }} = coopMultiplyAdd(rows{{ part }}{{ i }}, columns{{ part }}{{ j }}, sum{{ i }}{{ j }});
{% endfor %}{% endfor %}
{% endfor %}
        row_offset += {{ unroll * 256 }};
        column_offset += {{ unroll * 256 }};
    }

    let scores_base = subgroup * 32 * STRIDE;
{% for down in range(2) %}
    {
        let threshold = thresholds[first_row + {{ down * 32 }} + lane] * (F16_SCALE * F16_SCALE);
        var bits = vec2u();
        var max_score = vec2f();
{% for across in range(2) %}
{% for i in range(2) %}{% for j in range(2) %}
        coopStore(sum{{ down * 2 + i }}{{ across * 2 + j }}, &scores[scores_base + {{ j * 16 }} * STRIDE + {{ i * 16 }}], STRIDE);
{% endfor %}{% endfor %}
        subgroupBarrier();
{% for column in range(32) %}
        let score{{ across }}_{{ column }} = scores[scores_base + {{ column }} * STRIDE + lane];
{% endfor %}
        max_score[{{ across }}] = {% for column in range(31) %}max(score{{ across }}_{{ column }}, {% endfor %}score{{ across }}_31{{ ")" * 31 }};
        // Rare once the thresholds are tight.
        if max_score[{{ across }}] >= threshold {
{% for column in range(32) %}
            bits[{{ across }}] |= select(0u, {{ 2 ** column }}u, score{{ across }}_{{ column }} >= threshold);
{% endfor %}
        }
        subgroupBarrier();
{% endfor %}
        let at = (group.x * step.rows + local_row + {{ down * 32 }} + lane) * 2 + subgroup % 2;
        mask[at] = bits;
        if writes_tile_max(step) {
            tile_max[at] = max_score / (F16_SCALE * F16_SCALE);
        }
    }
{% endfor %}
}
