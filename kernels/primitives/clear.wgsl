// Sets every word to the argument.
{% include "primitives/launch.wgsl" %}

@group(0) @binding(0) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(256)
fn main(place: Place, @builtin(local_invocation_index) thread: u32) {
    let i = group_number(place) * 256 + thread;
    if i < arrayLength(&words) {
        words[i] = launch.argument;
    }
}
