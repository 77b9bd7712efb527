// Buffer fill: sets every word to the argument.
{% include "primitives/launch.wgsl" %}

@group(0) @binding(0) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(256)
fn main(ids: GridIds, @builtin(local_invocation_index) thread: u32) {
    let i = global_group(ids) * 256 + thread;
    if i < arrayLength(&words) {
        words[i] = launch.argument;
    }
}
