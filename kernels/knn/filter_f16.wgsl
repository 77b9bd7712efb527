// Sets a bit for each pair whose f16 cosine reaches its row's bar, on tensor cores.
// Each of the four subgroups takes a quarter of the tile.
enable f16;
enable wgpu_cooperative_matrix;
{% include "knn/common.wgsl" %}

var<immediate> step: Step;
// Blocks of 16 rows by 16 dimensions, each contiguous.
@group(0) @binding(0) var<storage, read> packed: array<f16>;
@group(0) @binding(1) var<storage, read> bars: array<f32>;
@group(0) @binding(2) var<storage, read_write> mask: array<vec2u>;
@group(0) @binding(3) var<storage, read_write> tops: array<vec2f>;

// WGSL cannot look inside a matrix, so 32 by 32 scores at a time pass through here, column by
// column. The padding keeps both the stores and the loads free of bank conflicts.
const STRIDE = 36u;
var<workgroup> scores: array<f32, 4 * 32 * STRIDE>;

const BAND = {{ depth_tiles * 256 }}u;
{% set unroll = [depth_tiles, 4] | min %}

@compute @workgroup_size(128)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let slot = group.y * TILE + subgroup / 2 * 64;
    let first_row = step.first_row + slot;
    let first_column = (step.first_column / TILE + group.x) * TILE + subgroup % 2 * 64;
    var rows_at = first_row / 16 * BAND;
    var columns_at = first_column / 16 * BAND;
{% for i in range(4) %}{% for j in range(4) %}
    var sum{{ i }}{{ j }} = coop_mat16x16<f32, C>();
{% endfor %}{% endfor %}
    for (var depth = 0u; depth < {{ depth_tiles }}; depth += {{ unroll }}) {
{% for part in range(unroll) %}
{% for i in range(4) %}
        let rows{{ part }}{{ i }} = coopLoadT<coop_mat16x16<f16, A>>(&packed[rows_at + {{ i }} * BAND + {{ part * 256 }}], 16u);
        let columns{{ part }}{{ i }} = coopLoad<coop_mat16x16<f16, B>>(&packed[columns_at + {{ i }} * BAND + {{ part * 256 }}], 16u);
{% endfor %}
{% endfor %}
{% for part in range(unroll) %}
{% for i in range(4) %}{% for j in range(4) %}
        sum{{ i }}{{ j }} = coopMultiplyAdd(rows{{ part }}{{ i }}, columns{{ part }}{{ j }}, sum{{ i }}{{ j }});
{% endfor %}{% endfor %}
{% endfor %}
        rows_at += {{ unroll * 256 }};
        columns_at += {{ unroll * 256 }};
    }

    let mine = subgroup * 32 * STRIDE;
{% for down in range(2) %}
    {
        let bar = bars[first_row + {{ down * 32 }} + lane] * (F16_SCALE * F16_SCALE);
        var bits = vec2u();
        var top = vec2f();
{% for across in range(2) %}
{% for i in range(2) %}{% for j in range(2) %}
        coopStore(sum{{ down * 2 + i }}{{ across * 2 + j }}, &scores[mine + {{ j * 16 }} * STRIDE + {{ i * 16 }}], STRIDE);
{% endfor %}{% endfor %}
        subgroupBarrier();
{% for column in range(32) %}
        let score{{ across }}_{{ column }} = scores[mine + {{ column }} * STRIDE + lane];
{% endfor %}
        top[{{ across }}] = {% for column in range(31) %}max(score{{ across }}_{{ column }}, {% endfor %}score{{ across }}_31{{ ")" * 31 }};
        // Once the bars are high, this is rare.
        if top[{{ across }}] >= bar {
{% for column in range(32) %}
            bits[{{ across }}] |= select(0u, {{ 2 ** column }}u, score{{ across }}_{{ column }} >= bar);
{% endfor %}
        }
        subgroupBarrier();
{% endfor %}
        let at = (group.x * step.rows + slot + {{ down * 32 }} + lane) * 2 + subgroup % 2;
        mask[at] = bits;
        if keeps_tops(step) {
            tops[at] = top / (F16_SCALE * F16_SCALE);
        }
    }
{% endfor %}
}
