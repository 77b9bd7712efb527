// Microbenchmarks of the adapter: launch latency, copy bandwidth, cache bandwidth and FMA
// throughput.

// `copy` and `reread` wrap their indices with this mask; `arithmetic` takes it as a loop count.
var<immediate> amount: u32;
@group(0) @binding(0) var<storage, read> source: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> destination: array<vec4f>;

@compute @workgroup_size(1)
fn empty() {
    if amount == 1 {
        destination[0] = source[0];
    }
}

@compute @workgroup_size(256)
fn copy(@builtin(global_invocation_id) id: vec3u) {
    destination[id.x & amount] = source[id.x & amount];
}

@compute @workgroup_size(256)
fn reread(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var sum = vec4f();
{% for step in range(reads) %}
    sum += source[((group.x * {{ reads }} + {{ step }}) * 256 + thread) & amount];
{% endfor %}
    // Never true, but the compiler cannot know.
    if dot(sum, sum) == 0.123 {
        destination[thread] = sum;
    }
}

@compute @workgroup_size(256)
fn arithmetic(@builtin(global_invocation_id) id: vec3u) {
    let scale = source[0] * 0.25;
    var a = source[id.x & 255];
    var b = a.yzwx + 1;
    for (var iteration = 0u; iteration < amount; iteration++) {
{% for step in range(steps) %}
        a = fma(a, scale, scale);
        b = fma(b, scale, scale);
{% endfor %}
    }
    destination[id.x] = a + b;
}
