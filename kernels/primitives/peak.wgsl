// Peak FMA throughput, from independent dependency chains. The factor is a one that the compiler
// cannot see, so a chain counts its own steps. A third register operand would cost a quarter of the
// rate.
{% if scalar == "f16" %}enable f16;{% endif %}
{% include "primitives/launch.wgsl" %}

@group(0) @binding(0) var<storage, read_write> output: array<f32>;
@group(0) @binding(1) var<storage, read> ones: vec4f;

alias Chains = vec4<{{ scalar }}>;

@compute @workgroup_size(256)
fn main(ids: GridIds, @builtin(local_invocation_index) thread: u32) {
    let group = global_group(ids);
    if group >= launch.end_group {
        return;
    }
    // f16 runs in pairs only if the factor comes in pairs too.
    let factor = Chains({{ "ones" if scalar == "f16" else scalar ~ "(ones.x)" }});
{% for chain in range(chains // 4) %}
    var c{{ chain }} = Chains(vec4f(vec4u(0, 1, 2, 3) + {{ chain * 4 }} + thread));
{% endfor %}
    for (var step = 0u; step < launch.argument; step += {{ unrolled }}) {
{% for _ in range(unrolled) %}{% for chain in range(chains // 4) %}
        c{{ chain }} = fma(c{{ chain }}, factor, Chains(1));
{%- endfor %}{% endfor %}
    }
    var sum = vec4f();
{% for chain in range(chains // 4) %}
    sum += vec4f(c{{ chain }});
{% endfor %}
    output[group * 256 + thread] = sum.x + sum.y + sum.z + sum.w;
}
