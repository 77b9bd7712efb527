//! Textures and samplers in users' kernels.

use kernelscope::input::{Array, npy};

use crate::custom::{RUN, cases_of, correct_cases, edit, expect_reason, with_kernel};
use crate::support::Sandbox;

fn values(sandbox: &Sandbox, name: &str) -> (Vec<usize>, Vec<f32>) {
    let array = Array::read(&sandbox.path(name), None).unwrap();
    (array.shape.clone(), array.into_f32_signals(usize::MAX).unwrap())
}

#[test]
fn a_shader_sees_the_very_floats_that_are_exported_in_every_format() {
    let shader = "@group(0) @binding(0) var image: texture_2d<f32>;
        @group(0) @binding(1) var<storage, read_write> seen: array<f32>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
            for (var c = 0u; c < C; c++) { seen[(id.y * 7 + id.x) * C + c] = textureLoad(image, id.xy, 0)[c]; }
        }";
    for (format, channels) in [
        ("r8unorm", 1),
        ("rg8snorm", 2),
        ("bgra8unorm", 4),
        ("rgba8unorm-srgb", 4),
        ("rg16float", 2),
        ("rgba16unorm", 4),
        ("rgba32float", 4),
        ("rgb10a2unorm", 4),
        ("rg11b10ufloat", 3),
    ] {
        let spec = format!(
            "shader = 'kernel.wgsl'\nthreads = [7, 5]\nparameters.C = {channels}\nbindings.seen.shape = [5, 7, 'C']
            bindings.image = {{ shape = [5, 7, 'C'], format = '{format}', fill = 'random' }}"
        );
        let sandbox = with_kernel(shader, &spec);
        sandbox.expect(0, "shader export kernel.toml --out arrays");
        let [(shape, given), (_, seen)] = ["input/image", "output/seen"]
            .map(|name| values(&sandbox, &format!("arrays/{name}.npy")));
        assert_eq!(shape, [5, 7, channels]);
        // Adapters approximate the sRGB curve.
        let slack = if format.ends_with("srgb") { 4e-3 } else { 1e-6 };
        assert!(
            given.iter().zip(&seen).all(|(a, b)| (a - b).abs() < slack),
            "{format}\n{given:?}\n{seen:?}"
        );
        assert!(given.iter().any(|value| *value > 0.5), "{format}");
    }
}

#[test]
fn volumes_and_lines_are_filled_written_and_restored() {
    let shader = "@group(0) @binding(0) var line: texture_1d<u32>;
        @group(0) @binding(1) var volume: texture_storage_3d<r32uint, read_write>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureStore(volume, id, textureLoad(volume, id) + 1000 * textureLoad(line, id.z, 0));
        }";
    let spec =
        "shader = 'kernel.wgsl'\nthreads = [5, 4, 3]\nbindings.line = { shape = 3, fill = 'index' }
        bindings.volume = { shape = [3, 4, 5], fill = 'index', expected = 'volume.npy' }";
    let sandbox = with_kernel(shader, spec);
    let expected = || (0..60u32).map(|index| index + index / 20 * 1000);
    npy::write(&sandbox.path("volume.npy"), &[3, 4, 5, 1], expected()).unwrap();
    assert_eq!(
        correct_cases(&sandbox, &format!("{RUN} --warmup 3 --embed"))[0].thumbnails.len(),
        1
    );
    npy::write(&sandbox.path("volume.npy"), &[5, 4, 3], expected()).unwrap();
    sandbox.expect_refusal(RUN, "the file has the shape [5, 4, 3], but its shape is [3, 4, 5]");
}

#[test]
fn a_picture_is_sampled_and_an_unwritten_white_texel_is_found() {
    let shader = "@group(0) @binding(0) var image: texture_2d<f32>;
        @group(0) @binding(1) var wrap: sampler;
        @group(0) @binding(2) var moved: texture_storage_2d<rgba8unorm, write>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureStore(moved, id.xy, textureSampleLevel(image, wrap, (vec2f(id.xy) + vec2f(1.5, 0.5)) / vec2f(8, 4), 0));
        }";
    let spec = "shader = 'kernel.wgsl'\nthreads = [8, 4]\nbindings.image.file = 'in.png'
        bindings.wrap.address = 'repeat'\nbindings.moved.expected = 'out.png'";
    let sandbox = with_kernel(shader, spec);
    let pixel = |x: u32, y: u32| {
        image::Rgb(if y == 3 { [255; 3] } else { [30 * x as u8, 80 * y as u8, 7] })
    };
    image::RgbImage::from_fn(8, 4, pixel).save(sandbox.path("in.png")).unwrap();
    image::RgbImage::from_fn(8, 4, |x, y| pixel((x + 1) % 8, y))
        .save(sandbox.path("out.png"))
        .unwrap();
    correct_cases(&sandbox, RUN);
    for (old, new, reason) in [
        ("[8, 4]", "[8, 3]", "moved[3, 0, 0]: expected 1, got nothing written"),
        ("'repeat'", "'clamp-to-edge'", "moved[0, 7, 0]: expected 0, got 0.82"),
    ] {
        sandbox.write("kernel.toml", spec.replace(old, new));
        expect_reason(&cases_of(&sandbox, 1, RUN), reason);
    }
    for (new, message) in [
        ("moved = { shape = [4, 8, 3] }", "has the shape [height, width, 4], not [4, 8, 3]"),
        ("moved = { shape = [4, 8], format = 'r32float' }", "but a shader stores it as rgba8unorm"),
        ("moved = { shape = [4, 8], format = 'rgb8' }", "one of WebGPU's texture formats"),
    ] {
        sandbox.write("kernel.toml", spec);
        edit(&sandbox, "kernel.toml", "moved.expected = 'out.png'", new);
        sandbox.expect_refusal(RUN, message);
    }
}

#[test]
fn glsl_s_combined_sampler_takes_its_filter_from_its_texture_s_table() {
    let shader = "#version 450\nlayout(binding = 0) uniform sampler2D image;
        layout(binding = 1) buffer Out { float middle; };
        void main() { middle = textureLod(image, vec2(0.5), 0).x; }";
    let spec = "shader = 'kernel.comp'\nworkgroups = 1\nbindings.middle.expected = 'middle.csv'
        bindings.image = { shape = [1, 2], format = 'r16float', values = [2, 4], filter = 'linear' }";
    let sandbox = with_kernel("", spec);
    sandbox.write("kernel.comp", shader);
    sandbox.write("middle.csv", "3\n");
    correct_cases(&sandbox, RUN);
}

#[test]
fn a_sampler_that_does_not_filter_gathers_integers() {
    let shader = "@group(0) @binding(0) var image: texture_2d<u32>;
        @group(0) @binding(1) var nearest: sampler;
        @group(0) @binding(2) var<storage, read_write> four: vec4u;
        @compute @workgroup_size(1) fn main() { four = textureGather(0, image, nearest, vec2f(0.5)); }";
    let spec = "shader = 'kernel.wgsl'\nworkgroups = 1\nbindings.four.expected = 'four.csv'
        bindings.image = { shape = [2, 2], fill = 'index' }\nbindings.nearest = {}";
    let sandbox = with_kernel(shader, spec);
    sandbox.write("four.csv", "2,3,1,0\n");
    correct_cases(&sandbox, RUN);
}
