//! The plain GPU baseline, which stores the n x n matrix.

use anyhow::Result;
use minijinja::context;

use super::Problem;
use super::gpu::{
    Buffers, SOFTWARE_LOOP_ITERATIONS, Sections, padded_rows, per_row, per_tile, row_slices,
};
use crate::gpu::list::{DispatchList, Grid};
use crate::shader::Shader;

pub(crate) fn shaders(d: usize) -> Result<[Shader; 3]> {
    let matrix = Shader::render("knn/matrix.wgsl", context! { d })?;
    Ok([
        Shader::render("knn/normalise.wgsl", context! { d, packing => "" })?,
        matrix.clone().entry("pairwise"),
        matrix.entry("keep_nearest"),
    ])
}

pub(crate) fn add_to(
    list: &mut DispatchList,
    buffers: Buffers,
    problem: &Problem<'_>,
    software: bool,
) -> Result<Sections> {
    let (n, k) = (problem.n() as u32, problem.k as u32);
    let Buffers { points, unit, unit_error, neighbours, distances } = buffers;
    let matrix = list.scratch::<f32>("matrix", problem.n().pow(2));
    let [normalise, pairwise, keep_nearest] = shaders(problem.d)?;
    let bindings = [unit, unit_error, matrix, neighbours, distances];
    let normalise = list.pass(normalise, &[points, unit, unit_error]);
    let pairwise = list.pass(pairwise, &bindings);
    let keep_nearest = list.pass(keep_nearest, &bindings);

    let grid = Grid::new(n.div_ceil(16), padded_rows().div_ceil(16), 1);
    let dot_products = vec![
        row_slices(list, problem).over([per_row(normalise, problem, 0..n)]),
        row_slices(list, problem).over([per_tile(pairwise, problem, 0..n, grid)]),
    ];
    let width = if software { SOFTWARE_LOOP_ITERATIONS / (k + 2) } else { n };
    let select = (0..n).step_by(width as usize).map(|first| {
        let grid = Grid::new(padded_rows().div_ceil(32), 1, 1);
        per_tile(keep_nearest, problem, first..n.min(first + width), grid)
    });
    let mut search = dot_products.clone();
    search.push(row_slices(list, problem).over(select));
    Ok(Sections { search: list.section(search), dot_products: list.section(dot_products) })
}
