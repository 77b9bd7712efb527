//! The passes of each GPU matmul, from row-major inputs to a row-major output.

use anyhow::Result;
use half::f16;
use minijinja::context;

use super::{Method, Shape, TargetAdapter, Tile};
use crate::gpu::list::{DispatchList, GpuCommand, ResourceId};
use crate::shader::Shader;
use crate::workloads::primitives::launch;

pub(crate) fn dispatch_list(
    method: Method,
    shape: Shape,
    tile: Option<Tile>,
    gpu: TargetAdapter,
) -> Result<DispatchList> {
    let Shape { m, n, k } = shape;
    let (tile, splits) = gpu.choose(method, shape, tile);
    let mut list = DispatchList::default();
    let output = list.output::<f32>("c", m * n);
    let [a, b] = [("a", m * k), ("b", k * n)].map(|(name, count)| match method {
        Method::F16 => list.input::<f16>(name, count),
        _ => list.input::<f32>(name, count),
    });
    let (operands, k) = match method {
        Method::F16 | Method::F16x3 => {
            pack(&mut list, [a, b], shape, tile, method == Method::F16x3)?
        }
        _ => (vec![a, b], k),
    };

    let shape = Shape { m, n, k };
    // Every split must have a step to take.
    let steps = k.div_ceil(tile.k);
    let splits = steps.div_ceil(steps.div_ceil(splits));
    let partials = if splits == 1 {
        output
    } else {
        list.intermediate::<f32>("partial_products", splits * m * n)
    };
    let buffers: Vec<_> = [partials].into_iter().chain(operands).collect();
    let product = list.pass(product_shader(method, shape, tile, splits, gpu)?, &buffers);
    launch::push_sliced(&mut list, product, splits * tile.count(shape), 0);
    if splits > 1 {
        let segments = if splits > 16 && m * n < 1 << 17 { 16 } else { 1 };
        let shader =
            Shader::render("primitives/matmul_combine.wgsl", context! { splits, segments })?;
        let combine = list.pass(shader, &[output, partials]);
        launch::push_sliced(&mut list, combine, (m * n).div_ceil(256 / segments), m * n);
    }
    Ok(list)
}

fn product_shader(
    method: Method,
    shape: Shape,
    tile: Tile,
    splits: usize,
    gpu: TargetAdapter,
) -> Result<Shader> {
    let Shape { m, n, k } = shape;
    let split_f16 = method == Method::F16x3;
    // Cooperative stores cannot stop at an edge, nor scale what they store.
    let direct = !split_f16 && m % tile.m == 0 && n % tile.n == 0;
    let ([a_bands, b_bands], stages) = (bands(shape, tile), gpu.stages(method, tile));
    let Tile { m: tile_m, n: tile_n, k: tile_k, part_m, part_n } = tile;
    let context = context! { m, n, k, tile_m, tile_n, tile_k, part_m, part_n, splits, stages, split_f16, direct, a_bands, b_bands };
    let shader = match method {
        Method::Baseline => return Shader::render("primitives/matmul_plain.wgsl", context),
        Method::Tuned => Shader::render("primitives/matmul.wgsl", context)?,
        _ => Shader::render("primitives/matmul_tensor.wgsl", context)?,
    };
    // SAFETY: loads are clamped to the matrices, or come from operands that `pack` padded to whole
    // tiles. Stores are guarded unless the tiles divide the output. Each step fills the workgroup's
    // tiles before it reads them, and the number of steps is a constant.
    Ok(unsafe { shader.unchecked() })
}

/// Repacks A and B for the tensor kernel. Returns its operands, and their depth.
fn pack(
    list: &mut DispatchList,
    inputs: [ResourceId; 2],
    shape: Shape,
    tile: Tile,
    split_f16: bool,
) -> Result<(Vec<ResourceId>, usize)> {
    let Shape { m, n, k } = shape;
    let planes = if split_f16 { 2 } else { 1 };
    let depths = k.next_multiple_of(tile.k / planes) / 16;
    let bands @ [a_bands, b_bands] = bands(shape, tile);
    let packed =
        bands.map(|bands| list.intermediate::<f16>("packed", bands * depths * planes * 256));
    let amax = split_f16.then(|| list.intermediate::<u32>("amax", 16 * (a_bands + b_bands)));
    if let Some(buffer) = amax {
        list.push(GpuCommand::Fill { buffer, word: 0 });
    }
    let buffers: Vec<_> = packed.into_iter().chain(inputs).chain(amax).collect();
    for &finds_amax in if split_f16 { &[true, false][..] } else { &[false] } {
        let iterations = depths.min(if finds_amax { 16 } else { 4 });
        let [a_groups, b_groups] =
            bands.map(|bands| (bands * depths.div_ceil(iterations)).div_ceil(4));
        let context =
            context! { m, n, k, a_bands, b_bands, depths, iterations, split_f16, finds_amax };
        let pass = list.pass(Shader::render("primitives/matmul_pack.wgsl", context)?, &buffers);
        launch::push_sliced(list, pass, a_groups + b_groups, a_groups);
    }
    Ok((packed.into_iter().chain(amax).collect(), depths * planes * 16))
}

/// Groups of sixteen rows of A, and of sixteen columns of B, when padded to whole tiles.
fn bands(shape: Shape, tile: Tile) -> [usize; 2] {
    [shape.m.next_multiple_of(tile.m) / 16, shape.n.next_multiple_of(tile.n) / 16]
}
