{% include "shared/grid.wgsl" %}

// Mirrors `primitives::program::Launch`.
struct Launch {
    first_group: u32,
    end_group: u32,
    argument: u32,
}

var<immediate> launch: Launch;

struct Place {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
}

// This workgroup's number in the whole pass. Those from `launch.end_group` on have no work.
fn group_number(place: Place) -> u32 {
    return launch.first_group + group_index(place.group, place.groups);
}
