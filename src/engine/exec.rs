//! The handle through which a workload does its work, and through which the engine times it.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use bytemuck::{NoUninit, Pod};
use indexmap::{IndexMap, IndexSet};
use minijinja::context;

use crate::base::files;
use crate::base::outcome::Cancel;
use crate::gpu::picture::Picture;
use crate::gpu::{Bound, Commands, Gpu, Kernel, fold};
use crate::report::{Clock, Thumbnail};
use crate::shader::Shader;
use crate::skip;

/// The GPU has one queue, so a longer submission would delay frames and Cancel.
const SLICE_SECONDS: f64 = 0.02;
/// NaN as f32, f16 or f64, and out of range as an index.
const POISON: u32 = u32::MAX;

/// The measured speed of one sliced dispatch. A trial keeps it between runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    seconds_per_unit: Option<f64>,
    /// The largest slice that was timed; smaller ones leave the GPU partly idle.
    timed_units: u32,
}

/// The time of one measurement.
#[derive(Clone, Debug)]
pub struct Timing {
    pub seconds: f64,
    pub stages: IndexMap<&'static str, f64>,
    /// The wall clock, where device time was wanted but the adapter cannot give it.
    pub clock: Clock,
}

/// The wall clock's stages during a measurement.
struct Laps {
    stage: &'static str,
    since: f64,
    done: Vec<(&'static str, f64)>,
}

pub struct Exec<'g> {
    commands: Option<Commands<'g>>,
    cancel: Cancel,
    epoch: Instant,
    untimed_seconds: f64,
    /// The expected device time of the sliced work that is pending.
    pending_seconds: f64,
    laps: Option<Laps>,
    compile_seconds: f64,
    buffer_bytes: u64,
    kernel_hashes: IndexSet<String>,
    input_hash: Option<String>,
}

impl<'g> Exec<'g> {
    pub fn new(gpu: Option<&'g Gpu>, cancel: &Cancel) -> Result<Self> {
        Ok(Self {
            commands: gpu.map(Commands::new).transpose()?,
            cancel: cancel.clone(),
            epoch: Instant::now(),
            untimed_seconds: 0.0,
            pending_seconds: 0.0,
            laps: None,
            compile_seconds: 0.0,
            buffer_bytes: 0,
            kernel_hashes: IndexSet::new(),
            input_hash: None,
        })
    }

    fn commands(&mut self) -> Result<&mut Commands<'g>> {
        match &mut self.commands {
            Some(commands) => Ok(commands),
            None => skip!("needs a GPU adapter"),
        }
    }

    pub fn gpu(&mut self) -> Result<&'g Gpu> {
        Ok(self.commands()?.gpu)
    }

    pub fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    /// Records the fingerprint of the case's input, from [`files::hash`].
    pub fn set_input_hash(&mut self, hash: String) {
        self.input_hash = Some(hash);
    }

    /// Compiles a kernel of the case, which counts towards its kernel hash and compile time.
    pub fn kernel(&mut self, shader: &Shader) -> Result<Kernel> {
        // The window must not wait behind a pending upload while the driver compiles.
        self.finish()?;
        let start = Instant::now();
        let kernel = self.gpu()?.kernel(shader)?;
        self.count_kernel(shader.hash(), start.elapsed().as_secs_f64());
        Ok(kernel)
    }

    /// Counts a kernel as the case's, though another process may have compiled it.
    pub fn count_kernel(&mut self, hash: String, compile_seconds: f64) {
        self.compile_seconds += compile_seconds;
        self.kernel_hashes.insert(hash);
    }

    /// Counts GPU memory as the case's, though another process may hold it.
    pub fn count_buffers(&mut self, bytes: u64) {
        self.buffer_bytes += bytes;
    }

    /// Keeps the window's frames off the GPU during `wait`, which must be brief.
    pub fn apart_from_frames<T>(&mut self, wait: impl FnOnce() -> T) -> Result<T> {
        self.finish()?;
        self.commands()?.apart_from_frames(wait)
    }

    /// Compiles a kernel and binds whole buffers to it.
    pub fn bind(&mut self, shader: &Shader, buffers: &[&wgpu::Buffer]) -> Result<Bound> {
        self.kernel(shader)?.bind(self.gpu()?, buffers)
    }

    /// A zeroed buffer for `count` values of `T`.
    pub fn buffer<T>(&mut self, count: usize) -> Result<wgpu::Buffer> {
        let buffer = self.gpu()?.buffer((count as u64).saturating_mul(size_of::<T>() as u64))?;
        self.count_buffers(buffer.size());
        Ok(buffer)
    }

    pub fn buffer_from<T: NoUninit>(&mut self, values: &[T]) -> Result<wgpu::Buffer> {
        let buffer = self.buffer::<T>(values.len())?;
        self.upload(&buffer, 0, values)?;
        self.finish()?;
        Ok(buffer)
    }

    /// Writes from element `first`. The window waits until the next read or [`Exec::finish`], so
    /// do no long CPU work before then.
    pub fn upload<T: NoUninit>(
        &mut self,
        buffer: &wgpu::Buffer,
        first: usize,
        values: &[T],
    ) -> Result<()> {
        self.cancel.check()?;
        let offset = (first * size_of::<T>()) as u64;
        self.commands()?.upload(buffer, offset, bytemuck::cast_slice(values))
    }

    /// Runs what is pending, then reads from element `first`.
    pub fn read_into<T: Pod>(
        &mut self,
        buffer: &wgpu::Buffer,
        first: usize,
        out: &mut [T],
    ) -> Result<()> {
        self.cancel.check()?;
        self.pending_seconds = 0.0;
        let offset = (first * size_of::<T>()) as u64;
        self.commands()?.read(buffer, offset, bytemuck::cast_slice_mut(out))
    }

    pub fn read<T: Pod>(&mut self, buffer: &wgpu::Buffer, count: usize) -> Result<Vec<T>> {
        let mut values = bytemuck::zeroed_vec(count);
        self.read_into(buffer, 0, &mut values)?;
        Ok(values)
    }

    /// Copies one buffer to the start of another. Device time does not count it.
    pub fn copy(&mut self, from: &wgpu::Buffer, to: &wgpu::Buffer) -> Result<()> {
        self.commands()?.encoder().copy_buffer_to_buffer(from, 0, to, 0, from.size());
        Ok(())
    }

    /// Sets every 32-bit word of the buffer.
    pub fn fill(&mut self, buffer: &wgpu::Buffer, word: u32) -> Result<()> {
        let gpu = self.gpu()?;
        let bound = gpu.kernel(&fill_shader()?)?.bind(gpu, &[buffer])?;
        self.dispatch(&bound, &word, fold((buffer.size() / 16).div_ceil(256)))
    }

    /// Fills the buffer with a value that no verifier accepts.
    pub fn poison(&mut self, buffer: &wgpu::Buffer) -> Result<()> {
        self.fill(buffer, POISON)
    }

    /// Queues a dispatch that is sure to be short. `immediates` is `&()` for a kernel with none.
    pub fn dispatch(
        &mut self,
        bound: &Bound,
        immediates: &impl NoUninit,
        groups: [u32; 3],
    ) -> Result<()> {
        self.dispatch_bytes(bound, bytemuck::bytes_of(immediates), groups)
    }

    pub fn dispatch_bytes(
        &mut self,
        bound: &Bound,
        immediates: &[u8],
        [x, y, z]: [u32; 3],
    ) -> Result<()> {
        self.commands()?.pass(bound, immediates)?.dispatch_workgroups(x, y, z);
        Ok(())
    }

    /// Queues a dispatch whose size is three `u32`s at the start of `size`.
    pub fn dispatch_indirect(
        &mut self,
        bound: &Bound,
        immediates: &impl NoUninit,
        size: &wgpu::Buffer,
    ) -> Result<()> {
        let pass = self.commands()?.pass(bound, bytemuck::bytes_of(immediates))?;
        pass.dispatch_workgroups_indirect(size, 0);
        Ok(())
    }

    /// Queues work that may be long, as `units` of about equal cost. `record` dispatches a range of
    /// them; the ranges grow until a submission takes about 20 ms.
    pub fn sliced(
        &mut self,
        pace: &mut Pace,
        units: u32,
        mut record: impl FnMut(&mut Self, Range<u32>) -> Result<()>,
    ) -> Result<()> {
        let mut done = 0;
        while done < units {
            let left = units - done;
            let fits = pace.seconds_per_unit.map_or(1.0, |cost| SLICE_SECONDS / cost).max(1.0);
            let most = (fits as u32).min(pace.timed_units.saturating_mul(16).max(1));
            let count = left.div_ceil(left.div_ceil(most));
            let expected = pace.seconds_per_unit.unwrap_or(SLICE_SECONDS) * f64::from(count);
            // A slice is timed while its cost is uncertain, and when it fills a submission anyway.
            let timed = count > pace.timed_units || expected > SLICE_SECONDS / 2.0;
            if timed || self.pending_seconds + expected > SLICE_SECONDS {
                self.finish()?;
            }
            let start = self.now();
            record(self, done..done + count)?;
            self.pending_seconds += expected;
            if timed {
                self.finish()?;
                pace.seconds_per_unit = Some((self.now() - start) / f64::from(count));
                pace.timed_units = pace.timed_units.max(count);
            }
            done += count;
        }
        Ok(())
    }

    /// Runs what is pending and waits for it.
    pub fn finish(&mut self) -> Result<()> {
        self.pending_seconds = 0.0;
        self.commands.as_mut().map_or(Ok(()), Commands::finish)?;
        self.cancel.check()
    }

    /// Attributes what follows to a named stage, which becomes the metric `<name>_seconds`.
    /// On the wall clock this waits for the GPU.
    pub fn stage(&mut self, name: &'static str) -> Result<()> {
        if self.laps.is_some() {
            self.finish()?;
            self.lap(name);
        }
        if let Some(commands) = &mut self.commands
            && commands.time_as(Some(name)).is_none()
        {
            commands.time_as(None);
        }
        Ok(())
    }

    fn lap(&mut self, next: &'static str) {
        let now = self.now();
        if let Some(laps) = &mut self.laps {
            laps.done.push((laps.stage, now - laps.since));
            (laps.stage, laps.since) = (next, now);
        }
    }

    /// Does work that neither clock counts, such as restoring an input.
    pub fn untimed<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.finish()?;
        let start = self.now();
        let stage = self.time_passes_as(None);
        let value = work(self)?;
        self.finish()?;
        self.time_passes_as(stage);
        self.untimed_seconds += self.now() - start;
        Ok(value)
    }

    fn time_passes_as(&mut self, stage: Option<&'static str>) -> Option<&'static str> {
        self.commands.as_mut()?.time_as(stage)
    }

    /// The wall clock, less the waits for the window and the untimed work.
    pub(super) fn now(&self) -> f64 {
        let waited = self.commands.as_ref().map_or(0.0, |commands| commands.gate_seconds);
        self.epoch.elapsed().as_secs_f64() - waited - self.untimed_seconds
    }

    /// Times `work` to its completion.
    pub fn measure(
        &mut self,
        clock: Clock,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Timing> {
        self.finish()?;
        let on_device =
            |exec: &mut Self| clock == Clock::Device && exec.gpu().is_ok_and(Gpu::timestamps_work);
        let start = self.now();
        if on_device(self) {
            self.time_passes_as(Some(""));
        } else {
            self.laps = Some(Laps { stage: "", since: start, done: Vec::new() });
        }
        work(self)?;
        self.finish()?;
        self.lap("");
        let wall = self.now() - start;
        self.time_passes_as(None);
        let parts = match self.laps.take() {
            Some(laps) => laps.done,
            None => self.commands()?.take_device_seconds()?,
        };
        let mut stages = IndexMap::new();
        for (stage, seconds) in parts {
            *stages.entry(stage).or_default() += seconds;
        }
        let total = stages.values().sum();
        stages.shift_remove("");
        Ok(match on_device(self) {
            true => Timing { seconds: total, stages, clock: Clock::Device },
            false => Timing { seconds: wall, stages, clock: Clock::Wall },
        })
    }

    pub(super) fn thumbnail(&mut self, picture: &Picture) -> Result<Thumbnail> {
        Thumbnail::encode(&picture.title, &picture.thumbnail(self.commands()?)?)
    }

    /// Forgets the last case, and whatever it left pending.
    pub(crate) fn begin_case(&mut self) {
        self.commands.iter_mut().for_each(Commands::abandon);
        self.laps = None;
        self.pending_seconds = 0.0;
        self.compile_seconds = 0.0;
        self.buffer_bytes = 0;
        self.kernel_hashes.clear();
        self.input_hash = None;
    }

    pub(super) fn compile_seconds(&self) -> f64 {
        self.compile_seconds
    }

    pub(super) fn buffer_bytes(&self) -> u64 {
        self.buffer_bytes
    }

    pub(super) fn ran_kernels(&self) -> bool {
        !self.kernel_hashes.is_empty()
    }

    /// The hashes of the case's kernels together, and of its input.
    pub(super) fn hashes(&self) -> (Option<String>, Option<String>) {
        let kernels: String = self.kernel_hashes.iter().map(String::as_str).collect();
        ((!kernels.is_empty()).then(|| files::hash(kernels.as_bytes())), self.input_hash.clone())
    }
}

pub(super) fn fill_shader() -> Result<Shader> {
    static SHADER: std::sync::OnceLock<Shader> = std::sync::OnceLock::new();
    if let Some(shader) = SHADER.get() {
        return Ok(shader.clone());
    }
    let shader = Shader::render("shared/fill.wgsl", context! {})?;
    Ok(SHADER.get_or_init(|| shader).clone())
}
