// Minimal verifiable kernel, for launch latency: each thread increments its own word.
@group(0) @binding(0) var<storage, read_write> counts: array<u32>;

@compute @workgroup_size({{ threads }})
fn main(@builtin(local_invocation_index) thread: u32) {
    counts[thread] += {{ increment }}u;
}
