// Peak tensor-core throughput: independent multiply-add chains on matrices of ones, in registers.
enable f16;
enable wgpu_cooperative_matrix;
{% include "primitives/launch.wgsl" %}

@group(0) @binding(0) var<storage, read_write> output: array<f32>;
@group(0) @binding(1) var<storage, read> ones: array<f16>;

@compute @workgroup_size(256)
fn main(ids: GridIds, @builtin(subgroup_id) subgroup: u32) {
    // Cooperative operations may not follow an early return, so spare workgroups repeat the last.
    let group = min(global_group(ids), launch.end_group - 1);
    let a = coopLoadT<coop_mat16x16<f16, A>>(&ones[0], 16u);
{% for chain in range(chains) %}
    let b{{ chain }} = coopLoadT<coop_mat16x16<f16, B>>(&ones[{{ chain * 256 }}], 16u);
    var c{{ chain }}: coop_mat16x16<f32, C>;
{% endfor %}
    for (var step = 0u; step < launch.argument; step += {{ unrolled }}) {
{% for _ in range(unrolled) %}{% for chain in range(chains) %}
        c{{ chain }} = coopMultiplyAdd(a, b{{ chain }}, c{{ chain }});
{%- endfor %}{% endfor %}
    }
    let sum = c0{% for chain in range(1, chains) %} + c{{ chain }}{% endfor %};
    coopStoreT(sum, &output[(group * 8 + subgroup) * 256], 16u);
}
