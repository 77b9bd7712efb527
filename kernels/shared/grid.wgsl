// Linear workgroup index in a 1D dispatch that was folded into a 2D grid.
fn group_index(group: vec3u, groups: vec3u) -> u32 {
    return group.y * groups.x + group.x;
}
