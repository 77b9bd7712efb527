//! The passes of each GPU matmul, from row-major inputs to a row-major output.

use anyhow::Result;
use half::f16;
use minijinja::context;

use super::{Method, Shape, TargetAdapter, Tile};
use crate::shader::Shader;
use crate::workloads::primitives::program::{Program, Slot};

pub fn program(
    method: Method,
    shape: Shape,
    tile: Option<Tile>,
    gpu: TargetAdapter,
) -> Result<Program> {
    let Shape { m, n, k } = shape;
    let (tile, splits) = gpu.choose(method, shape, tile);
    let mut program = Program::with_output(m * n);
    let [a, b] = [m * k, k * n].map(|count| match method {
        Method::F16 => program.input::<f16>(count),
        _ => program.input::<f32>(count),
    });
    let (operands, k) = match method {
        Method::F16 | Method::F16x3 => {
            pack(&mut program, [a, b], shape, tile, method == Method::F16x3)?
        }
        _ => (vec![a, b], k),
    };

    let shape = Shape { m, n, k };
    // Every split must have a step to take.
    let steps = k.div_ceil(tile.k);
    let splits = steps.div_ceil(steps.div_ceil(splits));
    let copies = if splits == 1 { Program::OUTPUT } else { program.scratch::<f32>(splits * m * n) };
    let slots: Vec<_> = [copies].into_iter().chain(operands).collect();
    program.pass(
        product_shader(method, shape, tile, splits, gpu)?,
        &slots,
        splits * tile.count(shape),
        0,
    );
    if splits > 1 {
        let teams = if splits > 16 && m * n < 1 << 17 { 16 } else { 1 };
        let shader = Shader::render("primitives/matmul_combine.wgsl", context! { splits, teams })?;
        program.pass(shader, &[Program::OUTPUT, copies], (m * n).div_ceil(256 / teams), m * n);
    }
    Ok(program)
}

fn product_shader(
    method: Method,
    shape: Shape,
    tile: Tile,
    splits: usize,
    gpu: TargetAdapter,
) -> Result<Shader> {
    let Shape { m, n, k } = shape;
    let halves = method == Method::F16x3;
    // Cooperative stores cannot stop at an edge, nor scale what they store.
    let direct = !halves && m % tile.m == 0 && n % tile.n == 0;
    let ([a_bands, b_bands], stages) = (bands(shape, tile), gpu.stages(method, tile));
    let Tile { m: tile_m, n: tile_n, k: tile_k, part_m, part_n } = tile;
    let context = context! { m, n, k, tile_m, tile_n, tile_k, part_m, part_n, splits, stages, halves, direct, a_bands, b_bands };
    Ok(match method {
        Method::Baseline => Shader::render("primitives/matmul_plain.wgsl", context)?,
        Method::Tuned => Shader::render("primitives/matmul.wgsl", context)?.unchecked(),
        _ => Shader::render("primitives/matmul_tensor.wgsl", context)?.unchecked(),
    })
}

/// Repacks A and B for the tensor kernel. Returns its operands, and their depth.
fn pack(
    program: &mut Program,
    inputs: [Slot; 2],
    shape: Shape,
    tile: Tile,
    halves: bool,
) -> Result<(Vec<Slot>, usize)> {
    let Shape { m, n, k } = shape;
    let planes = if halves { 2 } else { 1 };
    let depths = k.next_multiple_of(tile.k / planes) / 16;
    let bands @ [a_bands, b_bands] = bands(shape, tile);
    let packed = bands.map(|bands| program.scratch::<f16>(bands * depths * planes * 256));
    let largest = halves.then(|| program.cleared(16 * (a_bands + b_bands), 0)).transpose()?;
    let slots: Vec<_> = packed.into_iter().chain(inputs).chain(largest).collect();
    for &measuring in if halves { &[true, false][..] } else { &[false] } {
        let turns = depths.min(if measuring { 16 } else { 4 });
        let [a_groups, b_groups] = bands.map(|bands| (bands * depths.div_ceil(turns)).div_ceil(4));
        let context = context! { m, n, k, a_bands, b_bands, depths, turns, halves, measuring };
        program.pass(
            Shader::render("primitives/matmul_pack.wgsl", context)?,
            &slots,
            a_groups + b_groups,
            a_groups,
        );
    }
    Ok((packed.into_iter().chain(largest).collect(), depths * planes * 16))
}

/// Groups of sixteen rows of A, and of sixteen columns of B, when padded to whole tiles.
fn bands(shape: Shape, tile: Tile) -> [usize; 2] {
    [shape.m.next_multiple_of(tile.m) / 16, shape.n.next_multiple_of(tile.n) / 16]
}
