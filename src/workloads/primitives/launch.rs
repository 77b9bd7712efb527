//! What the primitives' dispatch lists share: one output, and the immediates of
//! `primitives/launch.wgsl`.

use anyhow::{Context, Result};

use crate::base::host;
use crate::engine::Exec;
use crate::gpu::LoadedList;
use crate::gpu::list::{DispatchList, GpuCommand, Grid, PassId, ResourceRole, Slicing, Word};

/// One dispatch of all the workgroups, for work that only streams through memory once.
pub(crate) fn whole(pass: PassId, groups: usize, argument: usize) -> GpuCommand {
    let [groups, argument] = [groups, argument].map(|value| Word::Const(value as u32));
    GpuCommand::dispatch(pass, [Word::Const(0), groups.clone(), argument], Grid::Linear(groups))
}

/// Adds the workgroups to the list in slices.
pub(crate) fn push_sliced(list: &mut DispatchList, pass: PassId, groups: usize, argument: usize) {
    let immediates = [Word::SliceStart, Word::SliceEnd, Word::Const(argument as u32)];
    let dispatch = GpuCommand::dispatch(pass, immediates, Grid::Linear(Word::slice_len()));
    let slicing = Slicing::new(list.estimate(), groups as u32, 1);
    list.push(slicing.over([dispatch]));
}

pub(crate) fn load(list: DispatchList, exec: &mut Exec<'_>) -> Result<LoadedList> {
    if exec.gpu()?.capabilities.software {
        host::require_memory(list.buffer_bytes() as f64)?;
    }
    exec.load(list)
}

/// Fills the inputs, in the order they were declared.
pub(crate) fn fill_inputs<T: bytemuck::NoUninit>(
    loaded: &LoadedList,
    inputs: &[&[T]],
    exec: &mut Exec<'_>,
) -> Result<()> {
    let mut inputs = loaded.list().with_role(ResourceRole::Input).zip(inputs);
    inputs.try_for_each(|(id, values)| exec.initialise(loaded, id, values))
}

pub(crate) fn read_output(
    loaded: &LoadedList,
    count: usize,
    exec: &mut Exec<'_>,
) -> Result<Vec<f32>> {
    let output = loaded.list().with_role(ResourceRole::Output).next();
    exec.read(loaded, output.context("the list has no output")?, count)
}
