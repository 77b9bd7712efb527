// Buffer fill: sets every word to one value, with 16-byte stores.
{% include "shared/grid.wgsl" %}

var<immediate> word: u32;
@group(0) @binding(0) var<storage, read_write> words: array<vec4u>;

@compute @workgroup_size(256)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = group_index(group, groups) * 256 + thread;
    if index < arrayLength(&words) {
        words[index] = vec4u(word);
    }
}
