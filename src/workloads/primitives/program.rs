//! A sequence of kernels over numbered buffers: planned with no GPU, then loaded and run.

use std::ops::Range;

use anyhow::Result;

use crate::engine::{Exec, Pace};
use crate::gpu::{Bound, fold};
use crate::shader::Shader;

/// A buffer of a [`Program`].
#[derive(Clone, Copy)]
pub struct Slot(usize);

struct Pass {
    shader: Shader,
    slots: Vec<Slot>,
    groups: u32,
    argument: u32,
}

#[derive(Default)]
pub struct Program {
    /// Each buffer's bytes, and whether the caller supplies its contents.
    buffers: Vec<(usize, bool)>,
    passes: Vec<Pass>,
}

/// Mirrored by `Launch` in `primitives/launch.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::NoUninit)]
struct Launch {
    first_group: u32,
    end_group: u32,
    argument: u32,
}

impl Program {
    pub const OUTPUT: Slot = Slot(0);

    /// A program whose output is `count` f32 values.
    pub fn with_output(count: usize) -> Self {
        Self { buffers: vec![(4 * count, false)], passes: Vec::new() }
    }

    pub fn input<T>(&mut self, count: usize) -> Slot {
        self.buffers.push((count * size_of::<T>(), true));
        Slot(self.buffers.len() - 1)
    }

    pub fn scratch<T>(&mut self, count: usize) -> Slot {
        self.buffers.push((count * size_of::<T>(), false));
        Slot(self.buffers.len() - 1)
    }

    pub fn pass(&mut self, shader: Shader, slots: &[Slot], groups: usize, argument: usize) {
        let (groups, argument) = (groups as u32, argument as u32);
        self.passes.push(Pass { shader, slots: slots.to_vec(), groups, argument });
    }

    /// Scratch words that every run first sets to `word`.
    pub fn cleared(&mut self, count: usize, word: u32) -> Result<Slot> {
        let slot = self.scratch::<u32>(count);
        let shader = Shader::render("primitives/clear.wgsl", minijinja::context! {})?;
        self.pass(shader, &[slot], count.div_ceil(256), word as usize);
        Ok(slot)
    }

    pub fn shaders(self) -> Vec<Shader> {
        self.passes.into_iter().map(|pass| pass.shader).collect()
    }

    /// Makes the buffers and kernels; [`Loaded::upload`] then fills the inputs.
    pub fn load(self, exec: &mut Exec<'_>) -> Result<Loaded> {
        if exec.gpu()?.capabilities.software {
            crate::base::host::require_memory(
                self.buffers.iter().map(|(bytes, _)| *bytes as f64).sum(),
            )?;
        }
        let mut buffers = Vec::new();
        for (bytes, is_input) in self.buffers {
            buffers.push((exec.buffer::<u8>(bytes)?, is_input));
        }
        let mut steps = Vec::new();
        for Pass { shader, slots, groups, argument } in self.passes {
            let bound: Vec<_> = slots.iter().map(|slot| &buffers[slot.0].0).collect();
            steps.push((
                Step { bound: exec.bind(&shader, &bound)?, groups, argument },
                Pace::default(),
            ));
        }
        Ok(Loaded { buffers, steps })
    }
}

struct Step {
    bound: Bound,
    groups: u32,
    argument: u32,
}

impl Step {
    fn dispatch(&self, exec: &mut Exec<'_>, groups: Range<u32>) -> Result<()> {
        let launch =
            Launch { first_group: groups.start, end_group: groups.end, argument: self.argument };
        exec.dispatch(&self.bound, &launch, fold(groups.len() as u64))
    }
}

pub struct Loaded {
    buffers: Vec<(wgpu::Buffer, bool)>,
    steps: Vec<(Step, Pace)>,
}

impl Loaded {
    pub fn output(&self) -> &wgpu::Buffer {
        &self.buffers[Program::OUTPUT.0].0
    }

    /// Fills the inputs, in the order they were declared.
    pub fn upload<T: bytemuck::NoUninit>(
        &self,
        exec: &mut Exec<'_>,
        inputs: &[&[T]],
    ) -> Result<()> {
        let buffers = self.buffers.iter().filter(|(_, is_input)| *is_input);
        for ((buffer, _), values) in buffers.zip(inputs) {
            exec.upload(buffer, 0, values)?;
        }
        exec.finish()
    }

    /// Poisons everything but the inputs.
    pub fn poison(&self, exec: &mut Exec<'_>) -> Result<()> {
        let mut written = self.buffers.iter().filter(|(_, is_input)| !is_input);
        written.try_for_each(|(buffer, _)| exec.poison(buffer))
    }

    /// One dispatch for each pass, for work that only streams through memory once.
    pub fn run_whole(&self, exec: &mut Exec<'_>) -> Result<()> {
        self.steps.iter().try_for_each(|(step, _)| step.dispatch(exec, 0..step.groups))
    }

    /// Each pass in slices that keep the window and the watchdog alive.
    pub fn run_sliced(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        self.steps.iter_mut().try_for_each(|(step, pace)| {
            exec.sliced(pace, step.groups, |exec, groups| step.dispatch(exec, groups))
        })
    }
}
