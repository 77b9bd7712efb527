//! Short measurements of the machine, which tell a slow kernel from a slow day.

use std::hint::black_box;

use anyhow::Result;
use minijinja::context;

use super::Exec;
use crate::base::stats;
use crate::gpu::Bound;
use crate::report::{Clock, Probes};
use crate::shader::Shader;

pub(super) const THREADS: u32 = 256;
const READS: u32 = 16;
const FMA_STEPS: u32 = 32;
const REPEATS: usize = 7;

pub(super) fn shader() -> Result<Shader> {
    Shader::render("probes/probes.wgsl", context! { reads => READS, steps => FMA_STEPS })
}

/// Probes the CPU and, if there is one, the adapter. This is also the timer's self-test.
pub fn take(exec: &mut Exec<'_>) -> Result<Probes> {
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
    let (source, sink) = (gpu.buffer(bytes)?, gpu.buffer(bytes)?);
    exec.fill(&source, 0.7_f32.to_bits())?;
    let shader = shader()?;
    let bind = |entry| gpu.kernel(&shader.clone().entry(entry))?.bind(gpu, &[&source, &sink]);
    let mut time = |bound: &Bound, clock, amount: u32, groups: u32| {
        median_seconds(exec, clock, |exec| exec.dispatch(bound, &amount, [groups, 1, 1]))
    };

    let (arithmetic, groups) = (bind("arithmetic")?, if software { 16 } else { 4096 });
    let wall = time(&arithmetic, Clock::Wall, 1, groups)?;
    let turns = (2e-3 / wall).clamp(1.0, 64.0) as u32;
    let wall = time(&arithmetic, Clock::Wall, turns, groups)?;
    let mut arithmetic_seconds = time(&arithmetic, Clock::Device, turns, groups)?;
    // A wide margin and no floor, since a busy host or a shared GPU stretches the wall clock.
    if arithmetic_seconds <= 0.0 || arithmetic_seconds > 20.0 * wall {
        gpu.distrust_timestamps();
        arithmetic_seconds = wall;
    }
    let flops = f64::from(groups * THREADS) * f64::from(turns * FMA_STEPS) * 16.0;
    let copy_seconds = time(&bind("copy")?, Clock::Device, vectors - 1, vectors / THREADS)?;

    let mut cache = None;
    if !software {
        let reread = bind("reread")?;
        let mut read =
            |span: u32| time(&reread, Clock::Device, span - 1, 4 * vectors / THREADS / READS);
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
        latency_seconds: Some(time(&bind("empty")?, Clock::Wall, 0, 1)?),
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
