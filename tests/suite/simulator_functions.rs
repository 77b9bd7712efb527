//! The simulator against the adapter, on each built-in function.

use kernelscope::base::random::generator;
use kernelscope::gpu::list::{Extent, Sampler, Texture};
use rand::RngExt;
use wgpu::{AddressMode, FilterMode, TextureFormat, TextureViewDimension};

use crate::simulator_support::{THREADS, buffer, kernel, run_both, words};
use crate::support::gpu;

/// Each expression is a `vec4f`, or converts to one. `more` is bound between the input and the output.
#[track_caller]
fn assert_agree(
    declarations: &str,
    expressions: &[&str],
    more: &[(Extent, Vec<u8>)],
    tolerance: f32,
) {
    let store = |(at, text)| format!("output[{at} * {THREADS} + i] = vec4f({text});\n");
    let source = kernel(
        declarations,
        "vec4f",
        &expressions.iter().enumerate().map(store).collect::<String>(),
    );
    let resources =
        [&[words(0)], more, &[buffer(vec![0; 16 * THREADS * expressions.len()])]].concat();
    let [adapter, simulated] =
        run_both(&source, &resources).map(|bytes| bytemuck::pod_collect_to_vec::<_, f32>(&bytes));
    for (at, (a, b)) in adapter.iter().zip(&simulated).enumerate() {
        let is_close = a == b || (a - b).abs() <= tolerance * a.abs().max(1.0);
        assert!(
            is_close,
            "{}: thread {} gets {a}, and {b} in the simulator; {declarations}",
            expressions[at / 4 / THREADS],
            at / 4 % THREADS
        );
    }
}

#[test]
fn functions_of_floats_agree() {
    let unary = "cos cosh sin sinh tan tanh acos asin atan asinh atanh radians degrees ceil floor round fract trunc exp exp2 saturate sign abs quantizeToF16 normalize length";
    let unary = Vec::from_iter(unary.split(' ').map(|name| format!("{name}(f)")));
    let others = [
        "acosh(p + 1)",
        "log(p)",
        "log2(p)",
        "sqrt(p)",
        "inverseSqrt(p)",
        "pow(p, f)",
        "atan2(f, p)",
        "ldexp(f, s % 8)",
        "fma(f, p, f.wzyx)",
        "mix(f, p, f.x)",
        "step(f, f.yzwx)",
        "smoothstep(-p, p, f.yzwx)",
        "clamp(f, -p / 4, p / 4)",
        "(f * 3) % 0.75",
        "distance(f, p)",
        "cross(f.xyz, p.wxy), 0",
        "faceForward(f, p, f.wzyx)",
        "reflect(f, normalize(p))",
        "refract(normalize(f), normalize(p), 1.25)",
        "modf(f * 5).fract",
        "modf(f * 5).whole",
        "frexp(f).fract",
        "frexp(f * 99).exp",
        "mat4x4(f, p, f.wzyx, p.yzwx) * f",
        "f * mat4x4(f, p, f.wzyx, p.yzwx)",
        "mat2x4(f, p) * f.xy",
        "(mat2x4(f, p) * mat3x2(f.xy, p.zw, f.wy))[i % 3]",
        "transpose(mat4x2(f.xy, f.zw, p.xy, p.zw))[1]",
        "(mat2x4(f, p) * 2 - mat2x4(p, f))[0]",
        "determinant(mat4x4(f, p, f.wzyx, p.yzwx))",
        "determinant(mat3x3(f.xyz, p.xyz, f.wzy))",
        "determinant(mat2x2(f.xy, p.zw))",
        "unpack4x8snorm(w.x)",
        "unpack4x8unorm(w.x)",
        "unpack2x16snorm(w.x), unpack2x16unorm(w.y)",
        "unpack2x16float(pack2x16float(f.xy)), 0, 0",
        "unpack4xI8(pack4x8snorm(f * 1.3))",
        "unpack4xU8(pack4x8unorm(f * 1.3))",
        "unpack2x16snorm(pack2x16snorm(f.xy)), unpack2x16unorm(pack2x16unorm(f.zw))",
        "unpack4xI8(pack4xI8Clamp(s))",
        "unpack4xI8(pack4xI8(s))",
        "f32(dot4U8Packed(w.x, w.y))",
        "vec4i(f * 1e10)",
        "vec4u(f * 1e10)",
        "vec4f(w) - vec4f(s)",
    ];
    assert_agree("", &Vec::from_iter(unary.iter().map(String::as_str).chain(others)), &[], 1e-3);
}

#[test]
fn other_widths_agree() {
    let has = |feature| gpu().device.features().contains(feature);
    if gpu().capabilities.f16 {
        assert_agree(
            "enable f16;",
            &[
                "vec4h(f) * vec4h(p) + 3h",
                "vec4h(s % 999) / 7h",
                "vec4i(vec4h(e * 64))",
                "max(vec4h(f), vec4(0h))",
            ],
            &[],
            2e-3,
        );
    }
    if gpu().capabilities.f64 {
        assert_agree(
            "alias D = vec4<f64>;",
            &[
                "(D(f) + 1e9lf) - 1e9lf",
                "D(s) / D(p)",
                "vec4i(D(e) * 1e6lf)",
                "select(D(f), -D(p), f < vec4(0))",
            ],
            &[],
            1e-6,
        );
    }
    if has(wgpu::Features::SHADER_INT64) {
        let expressions = [
            "vec4u(U(w) * U(w.yzwx) >> vec4(40))",
            "vec4i(I(s) * I(s.wzyx) % 1000003li)",
            "min(I(s) << vec4(9), I(5))",
            "U(abs(e) * 0x1p40) / (U(w) + 1)",
        ];
        assert_agree("alias U = vec4<u64>; alias I = vec4<i64>;", &expressions, &[], 1e-6);
    }
}

#[test]
fn subgroup_operations_agree() {
    let divergent = "fn some(w: vec4u) -> vec4u {
        if w.x % 3 == 0 { return vec4(0); }
        return vec4(subgroupAdd(w.y % 99), subgroupExclusiveAdd(1u), subgroupBroadcastFirst(w.z % 99), countOneBits(subgroupBallot(w.w > 9).x));
    }";
    let expressions = [
        "subgroupAdd(f)",
        "subgroupMul(p / 4 + 0.8)",
        "subgroupMin(s)",
        "subgroupMax(w)",
        "subgroupAnd(w | vec4(15)) % 999",
        "subgroupOr(w % 64)",
        "subgroupXor(w % 999)",
        "subgroupInclusiveAdd(s % 99)",
        "subgroupExclusiveMul(p / 4 + 0.8)",
        "subgroupInclusiveMul(w) % 999",
        "f32(subgroupAll(f.x > -0.99))",
        "f32(subgroupAny(f.x > 0.9))",
        "subgroupBroadcast(f, 2u)",
        "subgroupShuffle(f, w.x % 4)",
        "subgroupShuffleXor(f, 3u)",
        "select(subgroupShuffleUp(f, 1u), f, i % 4 == 0)",
        "select(subgroupShuffleDown(f, 1u), f, i % 4 == 3)",
        "quadBroadcast(f, 1u)",
        "quadSwapX(f)",
        "quadSwapY(f)",
        "quadSwapDiagonal(f)",
        "some(w)",
    ];
    if gpu().capabilities.subgroups {
        assert_agree(divergent, &expressions, &[], 1e-4);
    }
}

fn texture(
    dimension: TextureViewDimension,
    size: [u32; 3],
    format: TextureFormat,
    is_storage: bool,
) -> (Extent, Vec<u8>) {
    let (extent, mut random) = (
        Extent::Texture(Texture { size, dimension, format, is_storage, poison: 0 }),
        generator(2, 0),
    );
    // Below 60, any bytes make floats of a modest size.
    let most = if format!("{format:?}").to_lowercase().contains("float") { 59 } else { 255 };
    (extent, (0..extent.bytes()).map(|_| random.random_range(0..=most)).collect())
}

#[test]
fn sampled_textures_agree() {
    use TextureFormat::*;
    use TextureViewDimension::*;
    let flat: &[&str] = &[
        "textureSampleLevel(t, sampled, f.xy * 2, 0)",
        "textureSampleLevel(t, sampled, f.zw, 0, vec2(2, -1))",
        "textureGather(1, t, sampled, f.xy * 2)",
        "textureLoad(t, w.xy % 3, 0)",
        "vec2f(textureDimensions(t)), 0, 0",
    ];
    let kinds = [
        ("2d", D2, [5, 3, 1], Rgba8Unorm, flat),
        ("2d", D2, [5, 3, 1], Rgba8UnormSrgb, flat),
        ("2d", D2, [5, 3, 1], Rg16Float, flat),
        ("2d", D2, [5, 3, 1], Rgb10a2Unorm, flat),
        ("1d", D1, [7, 1, 1], Rgba8Snorm, &["textureLoad(t, w.x % 7, 0)"]),
        (
            "2d_array",
            D2Array,
            [5, 3, 4],
            Bgra8Unorm,
            &[
                "textureSampleLevel(t, sampled, f.xy, s.z % 6, 0)",
                "textureLoad(t, w.xy % 3, w.z % 4, 0)",
                "f32(textureNumLayers(t))",
            ],
        ),
        (
            "3d",
            D3,
            [5, 3, 4],
            R8Unorm,
            &["textureSampleLevel(t, sampled, f.xyz * 2, 0)", "textureLoad(t, w.xyz % 3, 0)"],
        ),
        (
            "cube",
            Cube,
            [4, 4, 6],
            Rgba8Unorm,
            &[
                "textureSampleLevel(t, sampled, select(f.xyz * vec3(0.5, 1, 0.45) + 0.001, sign(f.xyz) * 1.0123, vec3(i % 3) == vec3(0, 1, 2)), 0)",
            ],
        ),
    ];
    let samplers = [
        (FilterMode::Linear, AddressMode::ClampToEdge),
        (FilterMode::Linear, AddressMode::MirrorRepeat),
        (FilterMode::Nearest, AddressMode::Repeat),
    ];
    for ((name, dimension, size, format, expressions), (filter, address)) in
        kinds.iter().flat_map(|kind| samplers.map(|sampler| (*kind, sampler)))
    {
        let declarations = format!(
            "/* {format:?} {filter:?} {address:?} */ @group(0) @binding(1) var t: texture_{name}<f32>; @group(0) @binding(2) var sampled: sampler;"
        );
        let resources = [
            texture(dimension, size, format, false),
            (Extent::Sampler(Sampler { filter, address, compare: None }), Vec::new()),
        ];
        // Filters weigh texels in steps of 1/256.
        assert_agree(&declarations, expressions, &resources, 0.012);
    }
}

#[test]
fn stored_texels_agree() {
    use TextureFormat::*;
    for (format, value) in [
        (Rgba8Unorm, "f * 1.5"),
        (Rgba8Snorm, "f * 1.5"),
        (Rgba16Sint, "s % 9999"),
        (Rgba8Uint, "w % 256"),
        (Rg32Float, "e"),
        (Rgba16Float, "e * 8"),
    ] {
        let name = format!("{format:?}").to_lowercase();
        let declaration =
            format!("@group(0) @binding(10) var t: texture_storage_2d<{name}, write>;");
        let source = kernel(
            &declaration,
            "u32",
            &format!("textureStore(t, vec2(i % 16, i / 16), {value});"),
        );
        let resources = [
            words(0),
            buffer(vec![0; 4]),
            texture(TextureViewDimension::D2, [16, 8, 1], format, true),
        ];
        let [adapter, simulated] = run_both(&source, &resources);
        // A GPU may round to either neighbour.
        let slack = u8::from(name.ends_with("norm"));
        assert!(
            adapter
                .iter()
                .zip(&simulated)
                .all(|(a, b)| a.wrapping_sub(*b).min(b.wrapping_sub(*a)) <= slack),
            "{name}"
        );
    }
}
