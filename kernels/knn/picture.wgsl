// Picture source: the distance matrix, computed for the pixels in view and never stored.
{% include "knn/common.wgsl" %}
{% include "knn/distance.wgsl" %}

@group(0) @binding(0) var<storage, read> unit: array<vec4f>;
@group(0) @binding(1) var<storage, read> unit_error: array<vec4f>;

fn pixel(x: u32, y: u32) -> vec4f {
    return vec4f(clamp(distance_between(y, x), 0, 2));
}
