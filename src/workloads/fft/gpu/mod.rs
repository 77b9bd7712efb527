//! Transforms on the GPU: a chain of kernels, run over rows that may span several buffers.

mod budget;
pub(crate) mod butterfly;
mod codelet;
mod pass;
mod plan;
mod tables;

use std::ops::Range;

use anyhow::Result;
pub use budget::Budget;
use num_complex::Complex32;
pub use plan::{FftPlan, Twiddles};
use rustfft::FftDirection;
use serde::Serialize;

use super::signal::Rows;
use crate::engine::Exec;
use crate::gpu::LoadedList;
use crate::gpu::list::{DispatchList, GpuCommand, Grid, ResourceId, Slicing, Word};
use crate::shader::Shader;

/// The most points between two kernels at a time; a larger batch goes through in chunks.
const SCRATCH_POINTS: usize = 1 << 25;

/// Kernels that each read every row once and write it once.
pub struct KernelChain {
    kernels: Vec<FftKernel>,
    /// The points of one row between kernels.
    scratch_pitch: usize,
}

struct FftKernel {
    shader: Shader,
    table: Vec<Complex32>,
    lanes_per_row: usize,
    lanes_per_group: usize,
}

/// Whether a kernel touches the transform's own input or output.
#[derive(Serialize)]
struct ChainPosition {
    first: bool,
    last: bool,
    real: bool,
}

impl ChainPosition {
    fn of(index: usize, count: usize, real_input: bool) -> Self {
        Self { first: index == 0, last: index + 1 == count, real: index == 0 && real_input }
    }
}

/// As many rows as one buffer holds.
struct RowBlock {
    rows: Range<usize>,
    input: ResourceId,
    output: ResourceId,
}

pub struct DeviceTransform {
    n: usize,
    loaded: LoadedList,
    blocks: Vec<RowBlock>,
}

impl DeviceTransform {
    /// Compiles the kernels, and makes the input resident.
    pub fn new(
        chain: &KernelChain,
        input: Rows<'_>,
        direction: FftDirection,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let (n, batch, kernels) = (input.n, input.count(), &chain.kernels);
        let buffer_points = exec.gpu()?.capabilities.max_buffer_bytes() as usize / 8;
        let block_rows = (buffer_points / n).clamp(1, batch);
        // The rows that go through all the kernels together.
        let chunk_rows = match kernels.len() {
            1 => block_rows,
            _ => (buffer_points.min(SCRATCH_POINTS) / chain.scratch_pitch).clamp(1, block_rows),
        };
        let sign = if direction == FftDirection::Forward { 1.0_f32 } else { -1.0 };

        let (mut list, mut blocks, last) = (DispatchList::default(), Vec::new(), kernels.len() - 1);
        let scratch: Vec<_> = (0..last.min(2))
            .map(|_| list.scratch::<Complex32>("scratch", chunk_rows * chain.scratch_pitch))
            .collect();
        let tables: Vec<_> = kernels
            .iter()
            .map(|kernel| list.input::<Complex32>("table", kernel.table.len()))
            .collect();
        let estimates: Vec<_> = kernels.iter().map(|_| list.estimate()).collect();
        for first in (0..batch).step_by(block_rows) {
            let rows = first..batch.min(first + block_rows);
            let input = list.input::<f32>("input", input.slice(rows.clone()).values.len());
            let output = list.output::<Complex32>("output", rows.len() * n);
            let pass = |(index, kernel): (usize, &FftKernel)| {
                let source = if index == 0 { input } else { scratch[(index - 1) % 2] };
                let target = if index == last { output } else { scratch[index % 2] };
                list.pass(kernel.shader.clone(), &[source, target, tables[index], tables[index]])
            };
            let passes: Vec<_> = kernels.iter().enumerate().map(pass).collect();
            for first_row in (0..rows.len()).step_by(chunk_rows) {
                for (index, kernel) in kernels.iter().enumerate() {
                    let lanes = chunk_rows.min(rows.len() - first_row) * kernel.lanes_per_row;
                    let [source_row, target_row] =
                        [0, last].map(|end| if index == end { first_row as u32 } else { 0 });
                    let constants = [source_row, target_row, sign.to_bits()].map(Word::Const);
                    let immediates =
                        [Word::SliceStart, Word::SliceEnd].into_iter().chain(constants);
                    let width = kernel.lanes_per_group as u32;
                    let grid = Grid::Linear(Word::slice_len().div_ceil(width));
                    let dispatch = GpuCommand::dispatch(passes[index], immediates, grid);
                    list.push(Slicing::new(estimates[index], lanes as u32, width).over([dispatch]));
                }
            }
            blocks.push(RowBlock { rows, input, output });
        }

        let transform = Self { n, loaded: exec.load(list)?, blocks };
        for (kernel, table) in kernels.iter().zip(tables) {
            exec.upload(&transform.loaded, table, &kernel.table)?;
        }
        transform.upload(input, exec)?;
        exec.finish()?;
        Ok(transform)
    }

    pub(crate) fn upload(&self, input: Rows<'_>, exec: &mut Exec<'_>) -> Result<()> {
        self.blocks.iter().try_for_each(|block| {
            exec.upload(&self.loaded, block.input, input.slice(block.rows.clone()).values)
        })
    }

    pub fn reset(&self, exec: &mut Exec<'_>) -> Result<()> {
        exec.reset(&self.loaded)
    }

    pub fn run(&self, exec: &mut Exec<'_>) -> Result<()> {
        exec.run(&self.loaded)
    }

    pub fn read(&self, values: &mut [Complex32], exec: &mut Exec<'_>) -> Result<()> {
        self.blocks.iter().try_for_each(|RowBlock { rows, output, .. }| {
            exec.read_into(
                &self.loaded,
                *output,
                &mut values[rows.start * self.n..rows.end * self.n],
            )
        })
    }

    /// The buffer that holds the leading rows of the output.
    pub(crate) fn leading_output(&self) -> Result<&wgpu::Buffer> {
        self.loaded.buffer(self.blocks[0].output)
    }
}
