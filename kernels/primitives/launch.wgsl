// Immediates and workgroup indexing for a pass that may be split over several dispatches.
{% include "shared/grid.wgsl" %}

// Mirrors `primitives::program::Launch`.
struct Launch {
    first_group: u32,
    end_group: u32,
    argument: u32,
}

var<immediate> launch: Launch;

struct GridIds {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
}

// This workgroup's index in the whole pass. Those from `launch.end_group` on have no work.
fn global_group(ids: GridIds) -> u32 {
    return launch.first_group + group_index(ids.group, ids.groups);
}
