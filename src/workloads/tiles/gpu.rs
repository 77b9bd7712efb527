//! The resize on the GPU: buffers, dispatches, and a check that needs no read-back.

use std::ops::Range;

use anyhow::Result;
use minijinja::context;

use super::geometry::Geometry;
use super::kernel::{self, Lanes};
use super::reference::Reference;
use super::taps::ResizePlan;
use crate::engine::Exec;
use crate::gpu::list::{
    DispatchList, GpuCommand, Grid, MAX_GROUPS, ResourceId, ResourceRole, Slicing, Word,
};
use crate::gpu::{Imports, LoadedList};
use crate::shader::Shader;

const CHECKED_PER_GROUP: u32 = 4096;

/// Output rows that fit one buffer, with the source rows that they read.
pub(crate) struct Piece {
    pub rows: Range<usize>,
    pub source_rows: Range<usize>,
    pub input: wgpu::Buffer,
    down: wgpu::Buffer,
    /// Uploaded when the first case is verified.
    pub expected: Option<wgpu::Buffer>,
}

/// What all the geometries of one problem share on the device.
pub(crate) struct Resident {
    across: wgpu::Buffer,
    pub pieces: Vec<Piece>,
}

fn values_of(rows: &Range<usize>, row: usize) -> Range<usize> {
    rows.start * row..rows.end * row
}

impl Resident {
    pub(crate) fn new(plan: &ResizePlan, input: &[f32], exec: &mut Exec<'_>) -> Result<Self> {
        let (from, to) = (plan.problem.from, plan.problem.to);
        let max_values = exec.gpu()?.capabilities.max_buffer_bytes() as usize / 4;
        let widest = to.row().max(4 * kernel::record_size(&plan.down));
        let mut pieces = Vec::new();
        let mut top = 0;
        while top < to.rows() {
            let mut count = (max_values / widest).clamp(1, to.rows() - top);
            // A single row that does not fit is skipped when its buffer is asked for.
            while count > 1 && plan.source_rows(top..top + count).len() * from.row() > max_values {
                count = count.div_ceil(2);
            }
            let (rows, source_rows) = (top..top + count, plan.source_rows(top..top + count));
            let records = rows.clone().map(|row| plan.row(row));
            let down =
                kernel::table(records.map(|(at, weights)| (at - source_rows.start, weights)));
            pieces.push(Piece {
                input: exec.shared_buffer(&input[values_of(&source_rows, from.row())])?,
                down: exec.shared_buffer(&down)?,
                expected: None,
                rows,
                source_rows,
            });
            top += count;
        }
        let starts = plan.across.starts.iter().enumerate();
        let across = kernel::table(starts.map(|(x, &at)| (at as usize, plan.across.weights(x))));
        Ok(Self { across: exec.shared_buffer(&across)?, pieces })
    }
}

/// One geometry bound to a problem's buffers, with outputs of its own.
pub(crate) struct DeviceResize<'a> {
    plan: &'a ResizePlan,
    pub resident: &'a mut Resident,
    loaded: LoadedList,
    /// One of each for each piece.
    inputs: Vec<ResourceId>,
    outputs: Vec<ResourceId>,
}

impl<'a> DeviceResize<'a> {
    pub(crate) fn new(
        plan: &'a ResizePlan,
        geometry: Geometry,
        shader: &Shader,
        resident: &'a mut Resident,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let adapter = &exec.gpu()?.capabilities;
        let lanes = Lanes::of(&plan.problem, adapter.subgroup_sizes, adapter.software);
        let Geometry { planes, rows, cols, .. } = geometry;
        let tiles_across = lanes.tiles_across(&plan.problem, cols) as u32;

        let (mut list, mut imports) = (DispatchList::default(), Imports::default());
        let across = imports.add(&mut list, "across", ResourceRole::Input, &resident.across);
        let (estimate, mut inputs, mut outputs) = (list.estimate(), Vec::new(), Vec::new());
        for piece in &resident.pieces {
            let input = imports.add(&mut list, "input", ResourceRole::Input, &piece.input);
            let down = imports.add(&mut list, "down", ResourceRole::Input, &piece.down);
            let output = list.output::<f32>("output", piece.rows.len() * plan.problem.to.row());
            let pass = list.pass(shader.clone(), &[input, across, down, output]);
            let height = piece.rows.len() as u32;
            let body = (0..tiles_across).step_by(MAX_GROUPS as usize).map(|x| {
                let immediates =
                    [x.into(), Word::SliceStart, rows.into(), cols.into(), height.into()];
                let grid = Grid::new((tiles_across - x).min(MAX_GROUPS), Word::slice_len(), 1);
                GpuCommand::dispatch(pass, immediates, grid)
            });
            let tiles_down = height.div_ceil(planes * rows);
            list.push(Slicing::new(estimate, tiles_down, 1).at_most(MAX_GROUPS).over(body));
            inputs.push(input);
            outputs.push(output);
        }
        Ok(Self { plan, resident, loaded: exec.load_with(list, &imports)?, inputs, outputs })
    }

    pub(crate) fn upload(&self, input: &[f32], exec: &mut Exec<'_>) -> Result<()> {
        let row = self.plan.problem.from.row();
        self.resident.pieces.iter().zip(&self.inputs).try_for_each(|(piece, &id)| {
            exec.upload(&self.loaded, id, &input[values_of(&piece.source_rows, row)])
        })
    }

    pub(crate) fn reset(&self, exec: &mut Exec<'_>) -> Result<()> {
        exec.reset(&self.loaded)
    }

    pub(crate) fn run(&self, exec: &mut Exec<'_>) -> Result<()> {
        exec.run(&self.loaded)
    }

    pub(crate) fn read_into(&self, output: &mut Vec<f32>, exec: &mut Exec<'_>) -> Result<()> {
        let to = self.plan.problem.to;
        output.resize(to.values(), 0.0);
        self.resident.pieces.iter().zip(&self.outputs).try_for_each(|(piece, &id)| {
            exec.read_into(&self.loaded, id, &mut output[values_of(&piece.rows, to.row())])
        })
    }

    /// The output of the first piece.
    pub(crate) fn leading_output(&self) -> Result<&wgpu::Buffer> {
        self.loaded.buffer(self.outputs[0])
    }

    /// The largest difference from the reference over every element; infinite if any is not finite.
    pub(crate) fn largest_error(
        &mut self,
        reference: &Reference,
        exec: &mut Exec<'_>,
    ) -> Result<f64> {
        let (mut list, mut imports) = (DispatchList::default(), Imports::default());
        let (largest, shader) = (list.scratch::<f32>("largest", 1), difference_shader()?);
        for (piece, &output) in self.resident.pieces.iter_mut().zip(&self.outputs) {
            let values = &reference.values[values_of(&piece.rows, self.plan.problem.to.row())];
            let expected = piece.expected.take().map_or_else(|| exec.shared_buffer(values), Ok)?;
            let mut import =
                |name, buffer| imports.add(&mut list, name, ResourceRole::Input, buffer);
            let actual = import("actual", self.loaded.buffer(output)?);
            let expected = import("expected", piece.expected.insert(expected));
            let pass = list.pass(shader.clone(), &[actual, expected, largest]);
            let count = values.len() as u32;
            let grid = Grid::Linear(count.div_ceil(CHECKED_PER_GROUP).into());
            list.push(GpuCommand::dispatch(pass, [count.into()], grid));
        }
        let check = exec.load_uncounted(list, &imports)?;
        exec.run(&check)?;
        Ok(exec.read::<f32>(&check, largest, 1)?[0].into())
    }
}

pub(crate) fn difference_shader() -> Result<Shader> {
    Shader::render("tiles/difference.wgsl", context! { per_group => CHECKED_PER_GROUP })
}
