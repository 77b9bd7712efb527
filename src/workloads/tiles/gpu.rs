//! The resize on the GPU: buffers, dispatches, and a check that needs no read-back.

use std::ops::Range;

use anyhow::Result;
use minijinja::context;

use super::geometry::Geometry;
use super::kernel::{self, Lanes, Launch};
use super::reference::Reference;
use super::taps::ResizePlan;
use crate::engine::{Exec, Pace};
use crate::gpu::{Bound, fold};
use crate::shader::Shader;

const MOST_GROUPS: u32 = 65_535;
const CHECKED_PER_GROUP: u64 = 4096;

/// Output rows that fit one buffer, with the source rows that they read.
pub struct Piece {
    pub rows: Range<usize>,
    pub source_rows: Range<usize>,
    pub input: wgpu::Buffer,
    down: wgpu::Buffer,
    /// Uploaded when the first case is verified.
    pub expected: Option<wgpu::Buffer>,
}

/// What all the geometries of one problem share on the device.
pub struct Resident {
    across: wgpu::Buffer,
    pub pieces: Vec<Piece>,
}

fn values_of(rows: &Range<usize>, row: usize) -> Range<usize> {
    rows.start * row..rows.end * row
}

impl Resident {
    pub fn new(plan: &ResizePlan, input: &[f32], exec: &mut Exec<'_>) -> Result<Self> {
        let (from, to) = (plan.problem.from, plan.problem.to);
        let most_values = exec.gpu()?.capabilities.max_buffer_bytes() as usize / 4;
        let widest = to.row().max(4 * kernel::record_size(&plan.down));
        let mut pieces = Vec::new();
        let mut top = 0;
        while top < to.rows() {
            let mut count = (most_values / widest).clamp(1, to.rows() - top);
            // A single row that does not fit is skipped when its buffer is asked for.
            while count > 1 && plan.source_rows(top..top + count).len() * from.row() > most_values {
                count = count.div_ceil(2);
            }
            let (rows, source_rows) = (top..top + count, plan.source_rows(top..top + count));
            let records = rows.clone().map(|row| plan.row(row));
            let down =
                kernel::table(records.map(|(at, weights)| (at - source_rows.start, weights)));
            pieces.push(Piece {
                input: exec.buffer_from(&input[values_of(&source_rows, from.row())])?,
                down: exec.buffer_from(&down)?,
                expected: None,
                rows,
                source_rows,
            });
            top += count;
        }
        let starts = plan.across.starts.iter().enumerate();
        let across = kernel::table(starts.map(|(x, &at)| (at as usize, plan.across.weights(x))));
        Ok(Self { across: exec.buffer_from(&across)?, pieces })
    }
}

/// One geometry bound to a problem's buffers, with outputs of its own.
pub struct Launcher<'a> {
    plan: &'a ResizePlan,
    geometry: Geometry,
    tiles_across: u32,
    pub resident: &'a mut Resident,
    /// One for each piece.
    pub outputs: Vec<wgpu::Buffer>,
    bound: Vec<Bound>,
    pace: Pace,
}

impl<'a> Launcher<'a> {
    pub fn new(
        plan: &'a ResizePlan,
        geometry: Geometry,
        shader: &Shader,
        resident: &'a mut Resident,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let (kernel, gpu) = (exec.kernel(shader)?, exec.gpu()?);
        let (mut outputs, mut bound) = (Vec::new(), Vec::new());
        for piece in &resident.pieces {
            let output = exec.buffer::<f32>(piece.rows.len() * plan.problem.to.row())?;
            bound.push(kernel.bind(gpu, &[&piece.input, &resident.across, &piece.down, &output])?);
            outputs.push(output);
        }
        let adapter = &gpu.capabilities;
        let lanes = Lanes::of(&plan.problem, adapter.subgroup_sizes, adapter.software);
        let tiles_across = lanes.tiles_across(&plan.problem, geometry.cols) as u32;
        Ok(Self { plan, geometry, tiles_across, resident, outputs, bound, pace: Pace::default() })
    }

    pub fn upload(&self, input: &[f32], exec: &mut Exec<'_>) -> Result<()> {
        let row = self.plan.problem.from.row();
        let mut pieces = self.resident.pieces.iter();
        pieces.try_for_each(|piece| {
            exec.upload(&piece.input, 0, &input[values_of(&piece.source_rows, row)])
        })
    }

    pub fn run(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        let (Geometry { planes, rows, cols, .. }, across) = (self.geometry, self.tiles_across);
        for (piece, bound) in self.resident.pieces.iter().zip(&self.bound) {
            let height = piece.rows.len() as u32;
            exec.sliced(&mut self.pace, height.div_ceil(planes * rows), |exec, bands| {
                for y in bands.clone().step_by(MOST_GROUPS as usize) {
                    for x in (0..across).step_by(MOST_GROUPS as usize) {
                        let launch = Launch { first_tile: [x, y], rows, cols, height };
                        let groups = [across - x, bands.end - y, 1].map(|n| n.min(MOST_GROUPS));
                        exec.dispatch(bound, &launch, groups)?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    pub fn read_into(&self, output: &mut Vec<f32>, exec: &mut Exec<'_>) -> Result<()> {
        let to = self.plan.problem.to;
        output.resize(to.values(), 0.0);
        for (piece, buffer) in self.resident.pieces.iter().zip(&self.outputs) {
            exec.read_into(buffer, 0, &mut output[values_of(&piece.rows, to.row())])?;
        }
        Ok(())
    }

    /// The largest difference from the reference over every element; infinite if any is not finite.
    pub fn largest_error(&mut self, reference: &Reference, exec: &mut Exec<'_>) -> Result<f64> {
        let (gpu, largest) = (exec.gpu()?, exec.buffer::<f32>(1)?);
        let kernel = gpu.kernel(&difference_shader()?)?;
        for (piece, output) in self.resident.pieces.iter_mut().zip(&self.outputs) {
            let values = &reference.values[values_of(&piece.rows, self.plan.problem.to.row())];
            let expected = piece.expected.take().map_or_else(|| exec.buffer_from(values), Ok)?;
            let bound = kernel.bind(gpu, &[output, piece.expected.insert(expected), &largest])?;
            let groups = fold((values.len() as u64).div_ceil(CHECKED_PER_GROUP));
            exec.dispatch(&bound, &(values.len() as u32), groups)?;
        }
        Ok(exec.read::<f32>(&largest, 1)?[0].into())
    }
}

pub fn difference_shader() -> Result<Shader> {
    Shader::render("tiles/difference.wgsl", context! { per_group => CHECKED_PER_GROUP })
}
