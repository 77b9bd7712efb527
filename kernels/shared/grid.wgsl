// A workgroup's place in a dispatch that `gpu::fold` spread over two dimensions.
fn group_index(group: vec3u, groups: vec3u) -> u32 {
    return group.y * groups.x + group.x;
}
