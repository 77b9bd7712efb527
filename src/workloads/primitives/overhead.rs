//! What work costs before it does anything: compiling, dispatching and the timer itself.

use anyhow::Result;
use minijinja::context;

use super::SUBMIT_TO_DONE;
use crate::engine::{Exec, Span, Trial, Verification};
use crate::gpu::LoadedList;
use crate::gpu::list::{DispatchList, GpuCommand, Grid, PassId, ResourceId, SectionId};
use crate::report::{Clock, Work};
use crate::shader::Shader;

/// Dispatches that the timer's resolution is read from.
const TIMER_READINGS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Overhead {
    /// Source that no cache has seen, to the end of its first dispatch.
    ColdCompile,
    /// The same for source that the driver has compiled before.
    CachedCompile,
    Timer,
    Dispatch,
    /// This many dispatches in one command buffer.
    Batch(u32),
}

pub(crate) fn shader(threads: usize, increment: u32) -> Result<Shader> {
    Shader::render("primitives/count.wgsl", context! { threads, increment })
}

pub(crate) struct OverheadTrial {
    overhead: Overhead,
    threads: usize,
    /// Its main section is one dispatch.
    loaded: LoadedList,
    counts: ResourceId,
    pass: PassId,
    clear: SectionId,
    /// What every count should be by now.
    expected: u32,
}

impl OverheadTrial {
    pub(crate) fn new(overhead: Overhead, threads: usize, exec: &mut Exec<'_>) -> Result<Self> {
        let mut list = DispatchList::default();
        let counts = list.scratch::<u32>("counts", threads);
        let pass = list.pass(shader(threads, 1)?, &[counts]);
        list.push(GpuCommand::dispatch(pass, [], Grid::new(1, 1, 1)));
        let clear = list.section(vec![GpuCommand::Fill { buffer: counts, word: 0 }]);
        Ok(Self { overhead, threads, loaded: exec.load(list)?, counts, pass, clear, expected: 0 })
    }

    fn dispatches(&self) -> u32 {
        if let Overhead::Batch(dispatches) = self.overhead { dispatches } else { 1 }
    }

    /// The largest step that all readings of the timer are multiples of.
    fn timer_resolution(&self, exec: &mut Exec<'_>) -> Result<f64> {
        let gpu = exec.gpu()?;
        let nanoseconds =
            if gpu.timestamps_work() { gpu.queue.get_timestamp_period() } else { 1.0 };
        let tick = f64::from(nanoseconds) * 1e-9;
        let mut step = 0;
        for reading in 0..TIMER_READINGS {
            // Varied lengths, so that a steady GPU does not pass for a coarse timer.
            let work =
                |exec: &mut Exec<'_>| (0..=reading % 8).try_for_each(|_| exec.run(&self.loaded));
            let mut ticks = (exec.measure(Clock::Device, work)?.seconds / tick).round() as u64;
            while ticks > 0 {
                (step, ticks) = (ticks, step % ticks);
            }
        }
        Ok(step as f64 * tick)
    }
}

impl Trial for OverheadTrial {
    fn spans(&self) -> Vec<Span> {
        let device = Span::DEVICE.unbatched();
        match self.overhead {
            Overhead::ColdCompile | Overhead::CachedCompile | Overhead::Dispatch => {
                vec![SUBMIT_TO_DONE]
            }
            Overhead::Timer | Overhead::Batch(_) => vec![device, SUBMIT_TO_DONE],
        }
    }

    fn work(&self) -> Work {
        Work { items: self.dispatches().into(), ..Work::default() }
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        self.expected = 0;
        exec.run_section(&self.loaded, self.clear, &[])
    }

    fn run(&mut self, _: Span, exec: &mut Exec<'_>) -> Result<()> {
        // Drivers keep their caches on disk, so a cold constant must not come from the run's seed.
        let increment = if self.overhead == Overhead::ColdCompile { rand::random() } else { 1 };
        if matches!(self.overhead, Overhead::ColdCompile | Overhead::CachedCompile) {
            let (gpu, shader) = (exec.gpu()?, exec.untimed(|_| shader(self.threads, increment))?);
            self.loaded.recompile(gpu, self.pass, &shader)?;
        }
        for _ in 0..self.dispatches() {
            exec.run(&self.loaded)?;
            self.expected = self.expected.wrapping_add(increment);
        }
        Ok(())
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        let mut verification = Verification::new(self.threads, self.threads, "counters");
        let counts = exec.read::<u32>(&self.loaded, self.counts, self.threads)?;
        for (thread, count) in counts.into_iter().enumerate() {
            if count != self.expected {
                verification.mismatch(format_args!("thread {thread}"), self.expected, count);
            }
        }
        if self.overhead == Overhead::Timer {
            verification.metric("timer_resolution", self.timer_resolution(exec)?);
        }
        Ok(verification)
    }
}
