// A 3 x 3 binomial blur. Each sample falls between four texels, and the sampler averages them.
@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var bilinear: sampler;
@group(0) @binding(2) var blurred: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(WIDTH, HEIGHT)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(blurred);
    if all(id.xy < size) {
        var sum = vec4f();
        for (var corner = 0u; corner < 4; corner++) {
            let place = vec2f(id.xy + vec2u(corner % 2, corner / 2)) / vec2f(size);
            sum += textureSampleLevel(image, bilinear, place, 0);
        }
        textureStore(blurred, id.xy, sum / 4);
    }
}
