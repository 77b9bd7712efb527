// Streaming copy, vadd and saxpy, one vec4 per thread. The argument is the number of elements.
{% include "primitives/launch.wgsl" %}

@group(0) @binding(0) var<storage, read_write> output: array<vec4f>;
@group(0) @binding(1) var<storage, read> x: array<vec4f>;
{% if op != "copy" %}
@group(0) @binding(2) var<storage, read> y: array<vec4f>;
{% endif %}

@compute @workgroup_size(256)
fn main(ids: GridIds, @builtin(local_invocation_index) thread: u32) {
    let i = global_group(ids) * 256 + thread;
    if i * 4 < launch.argument {
{% if op == "copy" %}
        output[i] = x[i];
{% elif op == "vadd" %}
        output[i] = x[i] + y[i];
{% else %}
        output[i] = fma(vec4f({{ alpha }}), x[i], y[i]);
{% endif %}
    }
}
