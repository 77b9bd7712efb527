//! Short measurements of the machine, which tell a slow kernel from a slow day.

use std::hint::black_box;

use anyhow::Result;
use minijinja::context;

use super::Exec;
use crate::base::stats;
use crate::gpu::list::{DispatchList, GpuCommand, Grid, ResourceRole, SectionId, Word};
use crate::gpu::{Imports, LoadedList};
use crate::report::{Clock, Probes};
use crate::shader::Shader;

pub(super) const THREADS: u32 = 256;
const READS: u32 = 16;
const FMA_STEPS: u32 = 32;
const REPEATS: usize = 7;

pub(super) fn shader() -> Result<Shader> {
    Shader::render("probes/probes.wgsl", context! { reads => READS, steps => FMA_STEPS })
}

/// The buffers that the probes read and write.
pub(super) struct ProbeBuffers([wgpu::Buffer; 2]);

impl ProbeBuffers {
    /// Every float of the source is `value`.
    pub(crate) fn new(bytes: [u64; 2], value: f32, exec: &mut Exec<'_>) -> Result<Self> {
        let mut list = DispatchList::default();
        let source = list.scratch::<u8>("source", bytes[0] as usize);
        let sink = list.scratch::<u8>("sink", bytes[1] as usize);
        list.push(GpuCommand::Fill { buffer: source, word: value.to_bits() });
        let loaded = exec.load_uncounted(list, &Imports::default())?;
        exec.run(&loaded)?;
        Ok(Self([loaded.buffer(source)?.clone(), loaded.buffer(sink)?.clone()]))
    }

    pub(crate) fn load(&self, entry_point: &str, exec: &mut Exec<'_>) -> Result<ProbeKernel> {
        let (mut list, mut imports) = (DispatchList::default(), Imports::default());
        let source = imports.add(&mut list, "source", ResourceRole::Input, &self.0[0]);
        let sink = imports.add(&mut list, "sink", ResourceRole::Scratch, &self.0[1]);
        let pass = list.pass(shader()?.entry(entry_point), &[source, sink]);
        let grid = Grid::new(Word::Argument(1), 1, 1);
        list.push(GpuCommand::dispatch(pass, [Word::Argument(0)], grid));
        exec.load_uncounted(list, &imports).map(ProbeKernel)
    }
}

/// One entry point of the probes' shader.
pub(super) struct ProbeKernel(LoadedList);

impl ProbeKernel {
    /// `amount` is a loop count or an index mask, depending on the entry point.
    pub(crate) fn run(&self, amount: u32, groups: u32, exec: &mut Exec<'_>) -> Result<()> {
        exec.run_section(&self.0, SectionId::MAIN, &[amount, groups])
    }

    fn time(&self, clock: Clock, amount: u32, groups: u32, exec: &mut Exec<'_>) -> Result<f64> {
        median_seconds(exec, clock, |exec| self.run(amount, groups, exec))
    }
}

/// Probes the CPU and, if there is one, the adapter. This is also the timer's self-test.
pub(crate) fn take(exec: &mut Exec<'_>) -> Result<Probes> {
    let cpu_seconds = median_seconds(exec, Clock::Wall, |_| {
        rayon::broadcast(|_| {
            (0..black_box(300_000)).fold(1.0_f64, |x, _| black_box(x * 0.5 + 1.0))
        });
        Ok(())
    })?;
    let cpu_only = Probes { cpu_seconds: Some(cpu_seconds), ..Probes::default() };
    let Ok(gpu) = exec.gpu() else { return Ok(cpu_only) };

    let software = gpu.capabilities.software;
    let bytes = if software { 2 << 20 } else { gpu.capabilities.max_buffer_bytes().min(128 << 20) };
    let vectors = 1 << (bytes / 16).ilog2();
    let buffers = ProbeBuffers::new([bytes; 2], 0.7, exec)?;

    let (arithmetic, groups) =
        (buffers.load("arithmetic", exec)?, if software { 16 } else { 4096 });
    let wall = arithmetic.time(Clock::Wall, 1, groups, exec)?;
    let iterations = (2e-3 / wall).clamp(1.0, 64.0) as u32;
    let wall = arithmetic.time(Clock::Wall, iterations, groups, exec)?;
    let mut arithmetic_seconds = arithmetic.time(Clock::Device, iterations, groups, exec)?;
    // A wide margin and no floor, since a busy host or a shared GPU stretches the wall clock.
    if arithmetic_seconds <= 0.0 || arithmetic_seconds > 20.0 * wall {
        gpu.distrust_timestamps();
        arithmetic_seconds = wall;
    }
    let flops = f64::from(groups * THREADS) * f64::from(iterations * FMA_STEPS) * 16.0;
    let copy = buffers.load("copy", exec)?;
    let copy_seconds = copy.time(Clock::Device, vectors - 1, vectors / THREADS, exec)?;

    let mut cache = None;
    if !software {
        let reread = buffers.load("reread", exec)?;
        let mut read =
            |span: u32| reread.time(Clock::Device, span - 1, 4 * vectors / THREADS / READS, exec);
        let from_memory = read(vectors)?;
        for span in (1..10).map(|halvings| vectors >> halvings) {
            let seconds = read(span)?;
            if seconds * 1.4 < from_memory {
                cache = Some((f64::from(span) * 16.0, f64::from(vectors) * 64.0 / seconds));
                break;
            }
        }
    }
    Ok(Probes {
        latency_seconds: Some(buffers.load("empty", exec)?.time(Clock::Wall, 0, 1, exec)?),
        bandwidth: Some(f64::from(vectors) * 32.0 / copy_seconds),
        flop_rate: Some(flops / arithmetic_seconds),
        cache_bytes: cache.map(|(bytes, _)| bytes),
        cache_bandwidth: cache.map(|(_, rate)| rate),
        ..cpu_only
    })
}

fn median_seconds<'g>(
    exec: &mut Exec<'g>,
    clock: Clock,
    work: impl Fn(&mut Exec<'g>) -> Result<()>,
) -> Result<f64> {
    let samples: Result<Vec<_>> =
        (0..REPEATS).map(|_| Ok(exec.measure(clock, &work)?.seconds)).collect();
    Ok(stats::median(samples?).unwrap_or_default())
}
