// GEMM operand packing for `matmul_tensor.wgsl`, into blocks of 16 lines by 16 steps of k. A line
// is a row of A or a column of B, and a panel is 16 lines. All blocks at one depth are contiguous,
// and the padding is zero.
//
// With `split_f16`, each line is scaled into f16's range and split into high and low f16 parts, so
// each depth appears twice. An earlier pass, `finds_amax`, finds each line's absolute maximum.
enable f16;
{% include "primitives/launch.wgsl" %}
{% include "primitives/matmul_scale.wgsl" %}
{% set scalar = "f32" if split_f16 else "f16" %}

@group(0) @binding(0) var<storage, read_write> packed_a: array<vec4<f16>>;
@group(0) @binding(1) var<storage, read_write> packed_b: array<vec4<f16>>;
@group(0) @binding(2) var<storage, read> a: array<{{ scalar if k % 4 else "vec4<" ~ scalar ~ ">" }}>;
@group(0) @binding(3) var<storage, read> b: array<{{ scalar }}>;
{% if split_f16 %}
// The bits of the absolute maximum of each line of A, then of B.
@group(0) @binding(4) var<storage, read_write> amax: array<{{ "atomic<u32>" if finds_amax else "u32" }}>;
{% endif %}

alias Values = vec4<{{ scalar }}>;

{% for name, lines, bands, first_line in [["a", m, a_bands, 0], ["b", n, b_bands, a_bands * 16]] %}
// Four steps of k along one line.
fn read_{{ name }}(line: u32, first_k: u32) -> Values {
    let ks = first_k + vec4u(0, 1, 2, 3);
    let inside = min(line, {{ lines - 1 }});
{% if name == "a" and k % 4 == 0 %}
    let values = a[inside * {{ k // 4 }} + min(first_k / 4, {{ k // 4 - 1 }})];
{% else %}
    let at = inside * {{ k if name == "a" else 1 }} + min(ks, vec4u({{ k - 1 }})) * {{ 1 if name == "a" else n }};
    let values = Values({{ name }}[at.x], {{ name }}[at.y], {{ name }}[at.z], {{ name }}[at.w]);
{% endif %}
    return select(Values(), values, (ks < vec4u({{ k }})) & vec4(line < {{ lines }}));
}

// A thread takes one vector from each of `iterations` blocks along k.
fn process_{{ name }}(i: u32) {
    let vector = i % 64;
    let panel = i / 64 % {{ bands }};
    let first_depth = i / {{ 64 * bands }} * {{ iterations }};
    if first_depth >= {{ depths }} {
        return;
    }
    // Eight lines' first 16 bytes, then their second, which workgroup memory takes without conflicts.
    let line = panel * 16 + vector / 32 * 8 + vector / 2 % 8;
    let k = vector / 16 % 2 * 8 + vector % 2 * 4;
{% for iteration in range(iterations) %}
    let values{{ iteration }} = read_{{ name }}(line, (first_depth + {{ iteration }}) * 16 + k);
{% endfor %}
{% if finds_amax %}
    var max_abs = Values();
{% for iteration in range(iterations) %}
    max_abs = max(max_abs, abs(values{{ iteration }}));
{% endfor %}
    atomicMax(&amax[{{ first_line }} + line], bitcast<u32>(max(max(max_abs.x, max_abs.y), max(max_abs.z, max_abs.w))));
{% else %}
{% if split_f16 %}
    let scale = scale_for(amax[{{ first_line }} + line]);
{% endif %}
{% for iteration in range(iterations) %}
    if first_depth + {{ iteration }} < {{ depths }} {
        let at = ((first_depth + {{ iteration }}) * {{ bands * (2 if split_f16 else 1) }} + panel) * 64 + vector;
{% if split_f16 %}
        let scaled = values{{ iteration }} * scale;
        // Rounded on the bits, since a compiler may drop a conversion to f16 and back.
        let high = bitcast<vec4f>((bitcast<vec4u>(scaled) + 0x1000) & vec4u(0xffffe000));
        packed_{{ name }}[at] = vec4<f16>(high);
        packed_{{ name }}[at + {{ bands * 64 }}] = vec4<f16>(scaled - high);
{% else %}
        packed_{{ name }}[at] = values{{ iteration }};
{% endif %}
    }
{% endfor %}
{% endif %}
}
{% endfor %}

// The argument is the number of workgroups that A needs.
@compute @workgroup_size(256)
fn main(ids: GridIds, @builtin(local_invocation_index) thread: u32) {
    let group = global_group(ids);
    if group < launch.argument {
        process_a(group * 256 + thread);
    } else {
        process_b((group - launch.argument) * 256 + thread);
    }
}
