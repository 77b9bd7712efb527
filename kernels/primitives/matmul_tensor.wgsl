// Tensor-core GEMM on cooperative matrices, with software prefetch, over the blocks that
// `matmul_pack.wgsl` writes. Each subgroup accumulates part_m x part_n f32 outputs.
//
// With `split_f16` it emulates f32 with three f16 products (high x high, high x low and low x high),
// and k counts both parts.
enable f16;
enable wgpu_cooperative_matrix;
{% include "primitives/matmul_grid.wgsl" %}
{% set across = tile_n // part_n %}
{% set subgroups = tile_m // part_m * across %}
{% set depths = tile_k // 16 %}
{% set planes = 2 if split_f16 else 1 %}
{% set a = dict(name="a", bands=a_bands, tile=tile_m // 16, part=part_m // 16, load="coopLoadT<FragmentA>") %}
{% set b = dict(name="b", bands=b_bands, tile=tile_n // 16, part=part_n // 16, load="coopLoad<FragmentB>") %}

alias FragmentA = coop_mat16x16<f16, A>;
alias FragmentB = coop_mat16x16<f16, B>;
alias Accumulator = coop_mat16x16<f32, C>;

@group(0) @binding(0) var<storage, read_write> c: array<f32>;
{% for x in [a, b] %}
@group(0) @binding({{ loop.index }}) var<storage, read> {{ x.name }}: array<vec4u>;
{% endfor %}
{% if split_f16 %}
@group(0) @binding(3) var<storage, read> amax: array<u32>;
{% include "primitives/matmul_scale.wgsl" %}
{% endif %}

{# Blocks lie side by side. An odd number of 16 bytes in a row lets one load without bank conflicts. #}
{% macro stride(x) %}{{ stages * depths * x.tile * 4 + 2 }}u{% endmacro %}
{% for x in [a, b] %}
var<workgroup> {{ x.name }}_tile: array<vec4<f16>, 16 * {{ stride(x) }}>;
{% endfor %}

// Reading words, and not f16 values, is what gives 16-byte loads.
fn as_f16(words: vec2u) -> vec4<f16> {
    return vec4<f16>(vec4f(unpack2x16float(words.x), unpack2x16float(words.y)));
}

{% if not direct %}
var<workgroup> fragments: array<f32, {{ subgroups * 256 }}>;

// Writes the subgroup's fragment, as far as it lies inside C.
fn write_fragment(output: u32, top: u32, left: u32, subgroup: u32, lane: u32) {
    let column = left + lane % 16;
{% if split_f16 %}
    let unscale = unscale_for(amax[{{ a_bands * 16 }} + column]);
{% endif %}
    subgroupBarrier();
{% for pair in range(8) %}
    let row{{ pair }} = top + {{ 2 * pair }} + lane / 16;
    let value{{ pair }} = fragments[subgroup * 256 + {{ pair * 32 }} + lane]{% if split_f16 %} * unscale_for(amax[row{{ pair }}]) * unscale{% endif %};
{% endfor %}
    subgroupBarrier();
{% for pair in range(8) %}
    if row{{ pair }} < M && column < N {
        c[output + row{{ pair }} * N + column] = value{{ pair }};
    }
{% endfor %}
}
{% endif %}

{# Each subgroup moves whole blocks, 16 bytes to a lane. #}
{% macro fetch(step) %}
{% for x in [a, b] %}
    {
        let at = (({{ step }} * {{ depths }} + subgroup / {{ x.tile }}) * {{ x.bands }} + {{ x.name }}_panel + subgroup % {{ x.tile }}) * 32 + lane;
{%- for block in range(0, depths * x.tile, subgroups) %}
        next_{{ x.name }}{{ block }} = {{ x.name }}[at + {{ (block // x.tile * x.bands + block % x.tile) * 32 }}];
{%- endfor %}
    }
{% endfor %}
{% endmacro %}

@compute @workgroup_size({{ subgroups * 32 }})
fn main(ids: GridIds, @builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) lane: u32) {
    // Cooperative operations may not follow an early return, so spare workgroups repeat the last.
    let work = work_tile(min(global_group(ids), launch.end_group - 1));
    let a_panel = work.row / 16;
    let b_panel = work.column / 16;
    let a_part = subgroup / {{ across }} * {{ a.part }};
    let b_part = subgroup % {{ across }} * {{ b.part }};

{% for i in range(a.part) %}{% for j in range(b.part) %}
    var c{{ i }}_{{ j }} = Accumulator();
{%- endfor %}{% endfor %}
{% for x in [a, b] %}{% for block in range(0, depths * x.tile, subgroups) %}
    var next_{{ x.name }}{{ block }}: vec4u;
{%- endfor %}{% endfor %}
    {{ fetch("work.first_step") }}
    for (var step = work.first_step; step < work.end_step; step++) {
{% for x in [a, b] %}
        let {{ x.name }}_stage = step % {{ stages }} * {{ depths * x.tile }};
        let {{ x.name }}_at = 2 * ((lane / 16 * 8 + lane % 8) * ({{ stride(x) }} / 2) + ({{ x.name }}_stage + subgroup) * 2 + lane / 8 % 2);
{%- for block in range(0, depths * x.tile, subgroups) %}
        {{ x.name }}_tile[{{ x.name }}_at + {{ block * 4 }}] = as_f16(next_{{ x.name }}{{ block }}.xy);
        {{ x.name }}_tile[{{ x.name }}_at + {{ block * 4 + 1 }}] = as_f16(next_{{ x.name }}{{ block }}.zw);
{%- endfor %}
{% endfor %}
        workgroupBarrier();
        {{ fetch("min(step + 1, STEPS - 1)") }}
{% for depth in range(0, depths, planes) %}
        {
{%- for x in [b, a] %}{% for i in range(x.part) %}{% for plane in range(planes) %}
            let {{ x.name }}{{ "_low" if plane else "" }}{{ i }} = {{ x.load }}(&{{ x.name }}_tile[({{ x.name }}_stage + {{ x.name }}_part) * 4 + {{ ((depth + plane) * x.tile + i) * 4 }}], {{ stride(x) }});
{%- endfor %}{% endfor %}{% endfor %}
{%- for i in range(a.part) %}{% for j in range(b.part) %}
{%- if split_f16 %}
            {#- Tensor cores round toward zero, so the long sum is kept outside them. #}
            c{{ i }}_{{ j }} = c{{ i }}_{{ j }} + coopMultiplyAdd(a{{ i }}, b{{ j }}, coopMultiplyAdd(a{{ i }}, b_low{{ j }}, coopMultiplyAdd(a_low{{ i }}, b{{ j }}, Accumulator())));
{%- else %}
            c{{ i }}_{{ j }} = coopMultiplyAdd(a{{ i }}, b{{ j }}, c{{ i }}_{{ j }});
{%- endif %}
{%- endfor %}{% endfor %}
        }
{% endfor %}
{% if stages == 1 %}
        workgroupBarrier();
{% endif %}
    }

    let top = work.row + a_part * 16;
    let left = work.column + b_part * 16;
{% for i in range(a.part) %}{% for j in range(b.part) %}
{%- if direct %}
    coopStoreT(c{{ i }}_{{ j }}, &c[work.output + (top + {{ i * 16 }}) * N + left + {{ j * 16 }}], N);
{%- else %}
    coopStoreT(c{{ i }}_{{ j }}, &fragments[subgroup * 256], 16u);
    write_fragment(work.output, top + {{ i * 16 }}, left + {{ j * 16 }}, subgroup, lane);
{%- endif %}
{%- endfor %}{% endfor %}
}
