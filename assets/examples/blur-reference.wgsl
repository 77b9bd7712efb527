@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var blurred: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let last = vec2i(textureDimensions(image)) - 1;
    if all(vec2i(id.xy) <= last) {
        var sum = vec4f();
        for (var y = -1; y <= 1; y++) {
            for (var x = -1; x <= 1; x++) {
                let texel = textureLoad(image, clamp(vec2i(id.xy) + vec2(x, y), vec2i(), last), 0);
                sum += f32((2 - abs(x)) * (2 - abs(y))) / 16 * texel;
            }
        }
        textureStore(blurred, id.xy, sum);
    }
}
