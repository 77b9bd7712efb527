//! Transforms on the GPU: a program of steps, run over rows that may span several buffers.

mod budget;
pub mod butterfly;
mod codelet;
mod pass;
mod plan;
mod tables;

use std::ops::Range;

use anyhow::Result;
pub use budget::Budget;
use num_complex::Complex32;
pub use plan::{Plan, Twiddles};
use rustfft::FftDirection;
use serde::Serialize;

use super::signal::Rows;
use crate::engine::{Exec, Pace};
use crate::gpu::{Bound, fold};
use crate::shader::Shader;

/// The most points between two steps at a time; a larger batch goes through in chunks.
const SCRATCH_POINTS: usize = 1 << 25;

/// Kernels that each read every row once and write it once.
pub struct Program {
    steps: Vec<Step>,
    /// The points of one row between steps.
    scratch_pitch: usize,
}

struct Step {
    shader: Shader,
    table: Vec<Complex32>,
    lanes_per_row: usize,
    lanes_per_group: usize,
}

/// Whether a step touches the transform's own input or output.
#[derive(Serialize)]
struct Ends {
    first: bool,
    last: bool,
    real: bool,
}

impl Ends {
    fn of(index: usize, count: usize, real_input: bool) -> Self {
        Self { first: index == 0, last: index + 1 == count, real: index == 0 && real_input }
    }
}

/// Mirrored by `Slice` in `kernels/fft/step.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Slice {
    first_lane: u32,
    end_lane: u32,
    source_row: u32,
    target_row: u32,
    sign: f32,
}

/// As many rows as one buffer holds.
struct Block {
    rows: Range<usize>,
    input: wgpu::Buffer,
    output: wgpu::Buffer,
    steps: Vec<Bound>,
}

struct Launch {
    lanes_per_row: usize,
    lanes_per_group: usize,
    pace: Pace,
}

pub struct DeviceTransform {
    n: usize,
    sign: f32,
    /// The rows that go through all the steps together.
    chunk_rows: usize,
    blocks: Vec<Block>,
    launches: Vec<Launch>,
}

impl DeviceTransform {
    /// Compiles the program, and makes the input resident.
    pub fn new(
        program: &Program,
        input: Rows<'_>,
        direction: FftDirection,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let (n, batch, steps) = (input.n, input.count(), &program.steps);
        let buffer_points = exec.gpu()?.capabilities.max_buffer_bytes() as usize / 8;
        let block_rows = (buffer_points / n).clamp(1, batch);
        let chunk_rows = match steps.len() {
            1 => block_rows,
            _ => (buffer_points.min(SCRATCH_POINTS) / program.scratch_pitch).clamp(1, block_rows),
        };
        let scratch = (1..steps.len().min(3))
            .map(|_| exec.buffer::<Complex32>(chunk_rows * program.scratch_pitch))
            .collect::<Result<Vec<_>>>()?;
        let tables = steps.iter().map(|step| exec.buffer_from(&step.table));
        let tables = tables.collect::<Result<Vec<_>>>()?;
        let mut blocks = Vec::new();
        for first in (0..batch).step_by(block_rows) {
            let rows = first..batch.min(first + block_rows);
            let resident = exec.buffer_from(input.slice(rows.clone()).values)?;
            let output = exec.buffer::<Complex32>(rows.len() * n)?;
            let bind = |(index, step): (usize, &Step)| {
                let source = if index == 0 { &resident } else { &scratch[(index - 1) % 2] };
                let target = if index + 1 == steps.len() { &output } else { &scratch[index % 2] };
                exec.bind(&step.shader, &[source, target, &tables[index], &tables[index]])
            };
            let steps = steps.iter().enumerate().map(bind).collect::<Result<_>>()?;
            blocks.push(Block { rows, input: resident, output, steps });
        }
        let launch = |step: &Step| Launch {
            lanes_per_row: step.lanes_per_row,
            lanes_per_group: step.lanes_per_group,
            pace: Pace::default(),
        };
        let sign = if direction == FftDirection::Forward { 1.0 } else { -1.0 };
        Ok(Self { n, sign, chunk_rows, blocks, launches: steps.iter().map(launch).collect() })
    }

    pub fn upload(&self, input: Rows<'_>, exec: &mut Exec<'_>) -> Result<()> {
        self.blocks.iter().try_for_each(|block| {
            exec.upload(&block.input, 0, input.slice(block.rows.clone()).values)
        })
    }

    pub fn poison(&self, exec: &mut Exec<'_>) -> Result<()> {
        self.blocks.iter().try_for_each(|block| exec.poison(&block.output))
    }

    pub fn run(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        let (last, sign) = (self.launches.len() - 1, self.sign);
        for block in &self.blocks {
            for first_row in (0..block.rows.len()).step_by(self.chunk_rows) {
                let rows = self.chunk_rows.min(block.rows.len() - first_row);
                for (index, launch) in self.launches.iter_mut().enumerate() {
                    let lanes = (rows * launch.lanes_per_row) as u32;
                    let width = launch.lanes_per_group as u32;
                    exec.sliced(&mut launch.pace, lanes.div_ceil(width), |exec, groups| {
                        let slice = Slice {
                            first_lane: groups.start * width,
                            end_lane: lanes.min(groups.end * width),
                            source_row: if index == 0 { first_row as u32 } else { 0 },
                            target_row: if index == last { first_row as u32 } else { 0 },
                            sign,
                        };
                        exec.dispatch(&block.steps[index], &slice, fold(groups.len() as u64))
                    })?;
                }
            }
        }
        Ok(())
    }

    pub fn read(&self, output: &mut [Complex32], exec: &mut Exec<'_>) -> Result<()> {
        self.blocks.iter().try_for_each(|Block { rows, output: buffer, .. }| {
            exec.read_into(buffer, 0, &mut output[rows.start * self.n..rows.end * self.n])
        })
    }

    /// The buffer that holds the leading rows of the output.
    pub fn leading_output(&self) -> &wgpu::Buffer {
        &self.blocks[0].output
    }
}
