// Inclusive prefix sum. `carry` says where a block gets the sum of all blocks before it:
// - "none": there is one block.
// - "scanned": from earlier passes (reduce-then-scan).
// - "published": from running workgroups (single-pass scan with decoupled look-back).
{% include "primitives/block.wgsl" %}

@group(0) @binding(0) var<storage, read_write> output: array<vec4f>;

// One word of padding in every 32 keeps strided access free of bank conflicts.
var<workgroup> vector_sums: array<f32, {{ reads * 264 }}>;

fn padded(i: u32) -> u32 {
    return i + i / 32;
}

{% if carry == "scanned" %}
@group(0) @binding(2) var<storage, read> scanned_totals: array<f32>;
{% elif carry == "published" %}
// Word 0 hands out block numbers, so that a block waits only for blocks that have started.
// Word 1 + b is block b's total; but for the last of each window of 256 blocks it is the
// inclusive prefix. So each thread waits for at most one word, and the order of additions
// never varies.
@group(0) @binding(2) var<storage, read_write> block_status: array<atomic<u32>>;
var<workgroup> ticket: u32;
const UNSET = 0xffffffffu;

fn publish(block: u32, sum: f32) {
    atomicStore(&block_status[1 + block], bitcast<u32>(sum));
}

fn spin_load(block: u32) -> f32 {
    // Giving up leaves a NaN, which is a wrong result and not a hung GPU.
    var word = UNSET;
    for (var tries = 0u; word == UNSET && tries < 1000000; tries++) {
        word = atomicLoad(&block_status[1 + block]);
    }
    return bitcast<f32>(word);
}

fn look_back(block: u32, total: f32, thread: u32) -> f32 {
    let window_offset = block % 256;
    if thread == 0 && window_offset != 255 {
        publish(block, total);
    }
    var awaited = 0.0;
    if thread <= window_offset && thread < block {
        awaited = spin_load(block - 1 - thread);
    }
    let before = workgroup_scan(awaited, thread).aggregate;
    if thread == 0 && window_offset == 255 {
        publish(block, before + total);
    }
    return before;
}
{% endif %}

@compute @workgroup_size(256)
fn main(ids: GridIds, @builtin(local_invocation_index) thread: u32) {
    if global_group(ids) >= launch.end_group {
        return;
    }
{% if carry == "published" %}
    if thread == 0 {
        ticket = atomicAdd(&block_status[0], 1) - UNSET;
    }
    let block = workgroupUniformLoad(&ticket);
{% else %}
    let block = global_group(ids);
{% endif %}
    let first = block * {{ reads * 256 }} + thread;
{% for read in range(reads) %}
    let v{{ read }} = read_vector(first + {{ read * 256 }});
{% endfor %}
{% for read in range(reads) %}
    vector_sums[padded(thread) + {{ read * 264 }}] = horizontal_sum(v{{ read }});
{% endfor %}
    workgroupBarrier();

    // Each thread now scans the totals of neighbouring vectors.
    var running = 0.0;
{% for read in range(reads) %}
    let before{{ read }} = running;
    running += vector_sums[padded(thread * {{ reads }} + {{ read }})];
{% endfor %}
    let sums = workgroup_scan(running, thread);
{% for read in range(reads) %}
    vector_sums[padded(thread * {{ reads }} + {{ read }})] = sums.exclusive + before{{ read }};
{% endfor %}
{% if carry == "published" %}
    let carry = look_back(block, sums.aggregate, thread);
{% else %}
    workgroupBarrier();
    let carry = {{ "select(0.0, scanned_totals[max(block, 1) - 1], block > 0)" if carry == "scanned" else "0.0" }};
{% endif %}

{% for read in range(reads) %}
    if (first + {{ read * 256 }}) * 4 < launch.argument {
        let v = v{{ read }};
        let within = vec4f(v.x, v.x + v.y, v.x + v.y + v.z, horizontal_sum(v));
        output[first + {{ read * 256 }}] = carry + (vector_sums[padded(thread) + {{ read * 264 }}] + within);
    }
{% endfor %}
}
