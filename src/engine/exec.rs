//! The handle through which a workload runs its dispatch lists, and through which the engine times
//! it.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use bytemuck::{NoUninit, Pod};
use indexmap::{IndexMap, IndexSet};

use crate::base::files;
use crate::base::outcome::Cancel;
use crate::gpu::list::{DispatchList, GpuCommand, ResourceId, SectionId};
use crate::gpu::picture::Picture;
use crate::gpu::{Executor, Gpu, Imports, LoadedList};
use crate::report::{Clock, Thumbnail};
use crate::skip;

/// The time of one measurement.
#[derive(Clone, Debug)]
pub struct Timing {
    pub seconds: f64,
    pub stages: IndexMap<&'static str, f64>,
    /// The wall clock, where device time was wanted but the adapter cannot give it.
    pub clock: Clock,
}

struct WallClock {
    epoch: Instant,
    untimed_seconds: f64,
    /// Present during a measurement on this clock.
    stages: Option<WallStages>,
}

struct WallStages {
    current: &'static str,
    since: f64,
    done: Vec<(&'static str, f64)>,
}

impl WallClock {
    fn now(&self, executor: Option<&Executor<'_>>) -> f64 {
        let waited = executor.map_or(0.0, Executor::gate_seconds);
        self.epoch.elapsed().as_secs_f64() - waited - self.untimed_seconds
    }

    fn begin_stage(&mut self, next: &'static str, executor: Option<&Executor<'_>>) {
        let now = self.now(executor);
        if let Some(stages) = &mut self.stages {
            stages.done.push((stages.current, now - stages.since));
            (stages.current, stages.since) = (next, now);
        }
    }

    /// Begins a stage on whichever clock is measuring.
    fn mark_stage(&mut self, name: &'static str, executor: &mut Executor<'_>) -> Result<()> {
        if self.stages.is_some() {
            executor.finish()?;
            self.begin_stage(name, Some(executor));
        }
        if executor.time_as(Some(name)).is_none() {
            executor.time_as(None);
        }
        Ok(())
    }
}

/// Runs a section with its arguments, in place of [`Exec::run_section`], which it may call itself.
type Interceptor<'g> = dyn FnMut(&mut Exec<'g>, &LoadedList, SectionId, &[u32]) -> Result<()> + 'g;

pub struct Exec<'g> {
    /// Lets a workload's sections be simulated too.
    pub interceptor: Option<Box<Interceptor<'g>>>,
    executor: Option<Executor<'g>>,
    cancel: Cancel,
    wall: WallClock,
    eviction: Option<LoadedList>,
    compile_seconds: f64,
    buffer_bytes: u64,
    kernel_hashes: IndexSet<String>,
    input_hash: Option<String>,
}

fn required<'e, 'g>(executor: &'e mut Option<Executor<'g>>) -> Result<&'e mut Executor<'g>> {
    match executor {
        Some(executor) => Ok(executor),
        None => skip!("needs a GPU adapter"),
    }
}

impl<'g> Exec<'g> {
    pub fn new(gpu: Option<&'g Gpu>, cancel: &Cancel) -> Result<Self> {
        Ok(Self {
            interceptor: None,
            executor: gpu.map(|gpu| Executor::new(gpu, cancel)).transpose()?,
            cancel: cancel.clone(),
            wall: WallClock { epoch: Instant::now(), untimed_seconds: 0.0, stages: None },
            eviction: None,
            compile_seconds: 0.0,
            buffer_bytes: 0,
            kernel_hashes: IndexSet::new(),
            input_hash: None,
        })
    }

    fn executor(&mut self) -> Result<&mut Executor<'g>> {
        required(&mut self.executor)
    }

    pub fn gpu(&mut self) -> Result<&'g Gpu> {
        Ok(self.executor()?.gpu())
    }

    pub(crate) fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    /// Records the fingerprint of the case's input, from [`files::hash`].
    pub fn set_input_hash(&mut self, hash: String) {
        self.input_hash = Some(hash);
    }

    /// Counts kernels as the case's, though another process may have compiled them.
    pub(crate) fn count_kernels(&mut self, hashes: &[String], compile_seconds: f64) {
        self.compile_seconds += compile_seconds;
        self.kernel_hashes.extend(hashes.iter().cloned());
    }

    /// Counts GPU memory as the case's, though another process may hold it.
    pub(crate) fn count_buffers(&mut self, bytes: u64) {
        self.buffer_bytes += bytes;
    }

    /// Keeps the window's frames off the GPU during `wait`, which must be brief.
    pub(crate) fn apart_from_frames<T>(&mut self, wait: impl FnOnce() -> T) -> Result<T> {
        self.executor()?.apart_from_frames(wait)
    }

    /// Makes a list's resources and kernels, which count towards the case's memory, kernel hash and
    /// compile time.
    pub fn load(&mut self, list: impl Into<Arc<DispatchList>>) -> Result<LoadedList> {
        self.load_with(list, &Imports::default())
    }

    /// The same over buffers that exist already, which are not counted again.
    pub fn load_with(
        &mut self,
        list: impl Into<Arc<DispatchList>>,
        imports: &Imports,
    ) -> Result<LoadedList> {
        let loaded = self.load_uncounted(list, imports)?;
        self.count_buffers(loaded.list().buffer_bytes() - imports.bytes());
        self.compile_seconds += loaded.compile_seconds();
        self.kernel_hashes.extend(loaded.list().passes().iter().map(|pass| pass.shader.hash()));
        Ok(loaded)
    }

    /// Loads a list that is no part of the case, such as a verifier's.
    pub(crate) fn load_uncounted(
        &mut self,
        list: impl Into<Arc<DispatchList>>,
        imports: &Imports,
    ) -> Result<LoadedList> {
        // The window must not wait behind a pending upload while the driver compiles.
        self.finish()?;
        LoadedList::new(self.gpu()?, list.into(), imports)
    }

    /// A buffer of these values, for pictures to show or for several lists to import.
    pub(crate) fn shared_buffer<T: NoUninit>(&mut self, values: &[T]) -> Result<wgpu::Buffer> {
        let mut list = DispatchList::default();
        let id = list.input::<T>("shared", values.len());
        let loaded = self.load(list)?;
        self.initialise(&loaded, id, values)?;
        loaded.buffer(id).cloned()
    }

    /// Uploads a buffer's first contents, to which an in-place one is later restored.
    pub fn initialise<T: NoUninit>(
        &mut self,
        loaded: &LoadedList,
        id: ResourceId,
        values: &[T],
    ) -> Result<()> {
        self.executor()?.initialise(loaded, id, bytemuck::cast_slice(values))
    }

    /// Uploads as part of a run. The window waits until the next read or [`Exec::finish`], so do no
    /// long CPU work before then.
    pub fn upload<T: NoUninit>(
        &mut self,
        loaded: &LoadedList,
        id: ResourceId,
        values: &[T],
    ) -> Result<()> {
        self.executor()?.upload(loaded, id, bytemuck::cast_slice(values))
    }

    /// Runs what is pending, then reads from the start of a buffer.
    pub(crate) fn read_into<T: Pod>(
        &mut self,
        loaded: &LoadedList,
        id: ResourceId,
        out: &mut [T],
    ) -> Result<()> {
        self.executor()?.read(loaded, id, bytemuck::cast_slice_mut(out))
    }

    pub fn read<T: Pod>(
        &mut self,
        loaded: &LoadedList,
        id: ResourceId,
        count: usize,
    ) -> Result<Vec<T>> {
        let mut values = bytemuck::zeroed_vec(count);
        self.read_into(loaded, id, &mut values)?;
        Ok(values)
    }

    /// Poisons the outputs and intermediates, and restores the in-place buffers.
    pub fn reset(&mut self, loaded: &LoadedList) -> Result<()> {
        self.executor()?.poison(loaded)?;
        self.restore(loaded)
    }

    pub(crate) fn restore(&mut self, loaded: &LoadedList) -> Result<()> {
        self.executor()?.restore(loaded)
    }

    /// Queues a list's main section.
    pub fn run(&mut self, loaded: &LoadedList) -> Result<()> {
        self.run_section(loaded, SectionId::MAIN, &[])
    }

    /// Queues a section, with the values of its `Word::Argument`s.
    pub fn run_section(
        &mut self,
        loaded: &LoadedList,
        section: SectionId,
        arguments: &[u32],
    ) -> Result<()> {
        if let Some(mut interceptor) = self.interceptor.take() {
            let outcome = interceptor(self, loaded, section, arguments);
            self.interceptor = Some(interceptor);
            return outcome;
        }
        let on_stage =
            &mut |executor: &mut Executor<'g>, name| self.wall.mark_stage(name, executor);
        required(&mut self.executor)?.run(loaded, section, arguments, on_stage)
    }

    /// Runs what is pending and waits for it.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.executor.as_mut().map_or_else(|| self.cancel.check(), Executor::finish)
    }

    /// Attributes what follows to a named stage, which becomes the metric `<name>_seconds`.
    /// On the wall clock this waits for the GPU.
    pub(crate) fn stage(&mut self, name: &'static str) -> Result<()> {
        match &mut self.executor {
            Some(executor) => self.wall.mark_stage(name, executor),
            None => self.cancel.check().map(|()| self.wall.begin_stage(name, None)),
        }
    }

    /// Does work that neither clock counts.
    pub(crate) fn untimed<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.finish()?;
        let start = self.now();
        let stage = self.time_passes_as(None);
        let value = work(self)?;
        self.finish()?;
        self.time_passes_as(stage);
        self.wall.untimed_seconds += self.now() - start;
        Ok(value)
    }

    fn time_passes_as(&mut self, stage: Option<&'static str>) -> Option<&'static str> {
        self.executor.as_mut()?.time_as(stage)
    }

    /// The wall clock, less the waits for the window and the untimed work.
    pub(super) fn now(&self) -> f64 {
        self.wall.now(self.executor.as_ref())
    }

    /// Times `work` to its completion.
    pub(crate) fn measure(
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
            self.wall.stages = Some(WallStages { current: "", since: start, done: Vec::new() });
        }
        work(self)?;
        self.finish()?;
        self.wall.begin_stage("", self.executor.as_ref());
        let wall = self.now() - start;
        self.time_passes_as(None);
        let parts = match self.wall.stages.take() {
            Some(stages) => stages.done,
            None => self.executor()?.take_device_seconds()?,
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

    /// Pushes the case's data out of the GPU's caches, by writing up to `bytes` elsewhere.
    pub(super) fn evict_gpu_caches(&mut self, bytes: usize) -> Result<()> {
        let eviction = match self.eviction.take() {
            Some(eviction) => eviction,
            None => {
                let limit = self.gpu()?.capabilities.max_buffer_bytes() as usize;
                let mut list = DispatchList::default();
                let buffer = list.scratch::<u8>("eviction", bytes.min(limit));
                list.push(GpuCommand::Fill { buffer, word: 1 });
                self.load_uncounted(list, &Imports::default())?
            }
        };
        self.run(&eviction)?;
        self.eviction = Some(eviction);
        Ok(())
    }

    pub(super) fn thumbnail(&mut self, picture: &Picture) -> Result<Thumbnail> {
        Thumbnail::encode(&picture.title, &picture.thumbnail(self.executor()?)?)
    }

    /// Forgets the last case, and whatever it left pending.
    pub(crate) fn begin_case(&mut self) {
        self.executor.iter_mut().for_each(Executor::abandon);
        self.wall.stages = None;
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
