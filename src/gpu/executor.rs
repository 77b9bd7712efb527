//! Runs loaded dispatch lists, and moves data in and out of them.

use std::sync::OnceLock;
use std::time::Instant;

use anyhow::Result;

use super::list::{GpuCommand, Grid, ResourceId, ResourceRole, Scope, SectionId};
use super::loaded::{Allocation, DeviceBuffer};
use super::slicing::SliceQueue;
use super::submitter::Submitter;
use super::{Gpu, LoadedList};
use crate::base::outcome::Cancel;
use crate::shader::Shader;

/// NaN as f32, f16 or f64, and out of range as an index.
const POISON: u32 = u32::MAX;
/// What one workgroup of `shared/fill.wgsl` writes.
const FILL_GROUP_BYTES: u64 = 256 * 16;

/// Called at each stage mark, since the caller owns the clocks.
type OnStage<'a, 'g> = dyn FnMut(&mut Executor<'g>, &'static str) -> Result<()> + 'a;

/// One thread's work on the device. Nothing is sure to run before [`Executor::finish`] or a read.
pub(crate) struct Executor<'g> {
    submitter: Submitter<'g>,
    cancel: Cancel,
    epoch: Instant,
    pending_seconds: f64,
    /// Reused, so that a dispatch allocates nothing.
    immediates: Vec<u32>,
}

impl<'g> Executor<'g> {
    pub(crate) fn new(gpu: &'g Gpu, cancel: &Cancel) -> Result<Self> {
        Ok(Self::with(Submitter::new(gpu)?, cancel.clone()))
    }

    /// For the window, which holds the gate already and waits only for what it reads.
    pub(super) fn in_frame(gpu: &'g Gpu) -> Self {
        Self::with(Submitter::in_frame(gpu), Cancel::default())
    }

    fn with(submitter: Submitter<'g>, cancel: Cancel) -> Self {
        let (epoch, immediates) = (Instant::now(), Vec::new());
        Self { submitter, cancel, epoch, pending_seconds: 0.0, immediates }
    }

    pub(crate) fn gpu(&self) -> &'g Gpu {
        self.submitter.gpu
    }

    /// Queues a section's commands.
    pub(crate) fn run(
        &mut self,
        loaded: &LoadedList,
        section: SectionId,
        arguments: &[u32],
        on_stage: &mut OnStage<'_, 'g>,
    ) -> Result<()> {
        let scope = Scope { arguments, slice: 0..0 };
        self.run_all(loaded, loaded.list().commands(section), &scope, on_stage)
    }

    fn run_all(
        &mut self,
        loaded: &LoadedList,
        commands: &[GpuCommand],
        scope: &Scope<'_>,
        on_stage: &mut OnStage<'_, 'g>,
    ) -> Result<()> {
        commands.iter().try_for_each(|command| match command {
            GpuCommand::Dispatch { pass, immediates, grid } => {
                self.immediates.clear();
                self.immediates.extend(immediates.iter().map(|word| word.value(scope)));
                let immediates = bytemuck::cast_slice(&self.immediates);
                let pass = self.submitter.pass(&loaded.passes[pass.0], immediates)?;
                dispatch(pass, grid, loaded, scope)
            }
            GpuCommand::Sliced { slicing, body } => {
                let kept = &loaded.estimates[slicing.estimate.0];
                let mut estimate = kept.get();
                estimate.run(self, slicing.unit_count(scope), |executor, units| {
                    slicing.slices(units, scope).try_for_each(|slice| {
                        executor.run_all(loaded, body, &Scope { slice, ..*scope }, on_stage)
                    })
                })?;
                kept.set(estimate);
                Ok(())
            }
            GpuCommand::Fill { buffer, word } => self.fill(loaded, *buffer, *word),
            GpuCommand::Copy { from, to } => {
                self.copy(loaded.buffer(*from)?, loaded.buffer(*to)?);
                Ok(())
            }
            GpuCommand::Stage(name) => on_stage(self, name),
        })
    }

    fn fill(&mut self, loaded: &LoadedList, id: ResourceId, word: u32) -> Result<()> {
        let target = loaded.device_buffer(id)?;
        let [x, y, z] = Grid::fold(target.buffer.size().div_ceil(FILL_GROUP_BYTES) as u32);
        let kernel = target.fill_kernel(self.gpu())?;
        self.submitter.pass(kernel, bytemuck::bytes_of(&word))?.dispatch_workgroups(x, y, z);
        Ok(())
    }

    fn copy(&mut self, from: &wgpu::Buffer, to: &wgpu::Buffer) {
        self.submitter.encoder().copy_buffer_to_buffer(from, 0, to, 0, from.size());
    }

    pub(crate) fn upload(
        &mut self,
        loaded: &LoadedList,
        id: ResourceId,
        bytes: &[u8],
    ) -> Result<()> {
        self.cancel.check()?;
        match loaded.allocation(id) {
            Allocation::Texture(texture) => {
                self.submitter.upload_texture(texture.view.texture(), bytes)
            }
            _ => self.submitter.upload(loaded.buffer(id)?, bytes),
        }
    }

    /// Uploads a resource's first contents, to which an in-place one is later restored.
    pub(crate) fn initialise(
        &mut self,
        loaded: &LoadedList,
        id: ResourceId,
        bytes: &[u8],
    ) -> Result<()> {
        self.upload(loaded, id, bytes)?;
        match loaded.allocation(id) {
            Allocation::Buffer(DeviceBuffer { buffer, backup: Some(backup), .. }) => {
                self.copy(buffer, backup)
            }
            Allocation::Texture(texture)
                if loaded.list().with_role(ResourceRole::InPlace).any(|known| known == id) =>
            {
                texture.back_up(&mut self.submitter)?
            }
            _ => {}
        }
        self.finish()
    }

    /// Fills the outputs and intermediates with a value that no verifier accepts.
    pub(crate) fn poison(&mut self, loaded: &LoadedList) -> Result<()> {
        let roles = [ResourceRole::Output, ResourceRole::Intermediate];
        let mut written = roles.into_iter().flat_map(|role| loaded.list().with_role(role));
        written.try_for_each(|id| match loaded.allocation(id) {
            Allocation::Texture(texture) => texture.poison(&mut self.submitter),
            _ => self.fill(loaded, id, POISON),
        })
    }

    /// Gives the in-place resources their first contents again.
    pub(crate) fn restore(&mut self, loaded: &LoadedList) -> Result<()> {
        for id in loaded.list().with_role(ResourceRole::InPlace) {
            match loaded.allocation(id) {
                Allocation::Buffer(DeviceBuffer { buffer, backup: Some(backup), .. }) => {
                    self.copy(backup, buffer)
                }
                Allocation::Texture(texture) => texture.restore(&mut self.submitter),
                _ => {}
            }
        }
        Ok(())
    }

    /// Runs what is pending, then fills `out` from the start of a buffer, or with a whole texture.
    pub(crate) fn read(
        &mut self,
        loaded: &LoadedList,
        id: ResourceId,
        out: &mut [u8],
    ) -> Result<()> {
        self.cancel.check()?;
        self.pending_seconds = 0.0;
        match loaded.allocation(id) {
            Allocation::Texture(texture) => {
                self.submitter.read_texture(texture.view.texture(), out)
            }
            _ => self.submitter.read(loaded.buffer(id)?, out),
        }
    }

    /// Runs what is pending and waits for it.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.pending_seconds = 0.0;
        self.submitter.finish()?;
        self.cancel.check()
    }

    /// Drops whatever a failed or cancelled case left pending.
    pub(crate) fn abandon(&mut self) {
        self.pending_seconds = 0.0;
        self.submitter.abandon();
    }

    /// Keeps the window's frames off the GPU during `wait`.
    pub(crate) fn apart_from_frames<T>(&mut self, wait: impl FnOnce() -> T) -> Result<T> {
        self.finish()?;
        self.submitter.apart_from_frames(wait)
    }

    /// Seconds spent waiting for the window, ever.
    pub(crate) fn gate_seconds(&self) -> f64 {
        self.submitter.gate_seconds
    }

    /// Times what follows on the device under `stage`, and returns the stage that it replaces.
    pub(crate) fn time_as(&mut self, stage: Option<&'static str>) -> Option<&'static str> {
        self.submitter.time_as(stage)
    }

    /// The stage and device time of each timed pass since the last call.
    pub(crate) fn take_device_seconds(&mut self) -> Result<Vec<(&'static str, f64)>> {
        self.submitter.take_device_seconds()
    }
}

impl SliceQueue for Executor<'_> {
    fn now(&self) -> f64 {
        self.epoch.elapsed().as_secs_f64() - self.gate_seconds()
    }

    fn pending_seconds(&mut self) -> &mut f64 {
        &mut self.pending_seconds
    }

    fn flush(&mut self) -> Result<()> {
        self.finish()
    }
}

fn dispatch(
    pass: &mut wgpu::ComputePass<'_>,
    grid: &Grid,
    loaded: &LoadedList,
    scope: &Scope<'_>,
) -> Result<()> {
    let [x, y, z] = match grid {
        Grid::Axes(axes) => axes.each_ref().map(|axis| axis.value(scope)),
        Grid::Linear(count) => Grid::fold(count.value(scope)),
        Grid::Indirect(size) => {
            pass.dispatch_workgroups_indirect(loaded.buffer(*size)?, 0);
            return Ok(());
        }
    };
    pass.dispatch_workgroups(x, y, z);
    Ok(())
}

pub(crate) fn fill_shader() -> Result<&'static Shader> {
    static SHADER: OnceLock<Shader> = OnceLock::new();
    if let Some(shader) = SHADER.get() {
        return Ok(shader);
    }
    let shader = Shader::render("shared/fill.wgsl", minijinja::context! {})?;
    Ok(SHADER.get_or_init(|| shader))
}
