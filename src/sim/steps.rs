//! A section's commands as a flat list.

use crate::gpu::list::{GpuCommand, Grid, PassId, ResourceId, Scope};

pub(super) enum Step {
    Dispatch { pass: PassId, immediates: Vec<u32>, size: Size },
    Fill(ResourceId, u32),
    Copy { from: ResourceId, to: ResourceId },
}

#[derive(Clone, Copy)]
pub(super) enum Size {
    Direct([u32; 3]),
    Indirect(ResourceId),
}

impl Step {
    pub(super) fn pass(&self) -> Option<PassId> {
        if let Self::Dispatch { pass, .. } = self { Some(*pass) } else { None }
    }
}

/// Sliced work is cut only where it must be.
pub(super) fn steps(commands: &[GpuCommand], scope: &Scope<'_>) -> Vec<Step> {
    let of_command = |command: &GpuCommand| match command {
        GpuCommand::Dispatch { pass, immediates, grid } => {
            let size = match grid {
                Grid::Axes(axes) => Size::Direct(axes.each_ref().map(|axis| axis.value(scope))),
                Grid::Linear(count) => Size::Direct(Grid::fold(count.value(scope))),
                Grid::Indirect(buffer) => Size::Indirect(*buffer),
            };
            vec![Step::Dispatch {
                pass: *pass,
                immediates: immediates.iter().map(|word| word.value(scope)).collect(),
                size,
            }]
        }
        GpuCommand::Sliced { slicing, body } => {
            let slices = slicing.slices(0..slicing.unit_count(scope), scope);
            slices.flat_map(|slice| steps(body, &Scope { slice, ..*scope })).collect()
        }
        GpuCommand::Fill { buffer, word } => vec![Step::Fill(*buffer, *word)],
        GpuCommand::Copy { from, to } => vec![Step::Copy { from: *from, to: *to }],
        GpuCommand::Stage(_) => Vec::new(),
    };
    commands.iter().flat_map(of_command).collect()
}
