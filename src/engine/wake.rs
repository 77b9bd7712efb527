//! Brings the GPU back to full speed before anything is timed.
//!
//! After it has idled while the host compiles or verifies, samples can take up to three times as
//! long.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Exec, probes};
use crate::gpu::Bound;
use crate::report::Clock;

const GROUPS: u32 = 2048;
const SPIN_SECONDS: f64 = 0.5e-3;
/// How long the first call spins, to learn the full speed.
const LEARNING: Duration = Duration::from_millis(120);
/// The longest wait for full speed. It halves each time that does not come, as on a hot GPU.
const PATIENCE: Duration = Duration::from_secs(2);
/// The driver raises the clocks only of a GPU that is kept busy.
const SPINS_TOGETHER: u32 = 16;
const SLACK: f64 = 1.04;

#[derive(Default)]
pub struct Waker {
    spin: Option<Spin>,
}

struct Spin {
    bound: Bound,
    turns: u32,
    full_speed_seconds: f64,
    patience: Duration,
}

impl Spin {
    fn learn(exec: &mut Exec<'_>) -> Result<Self> {
        let gpu = exec.gpu()?;
        let vectors = u64::from(GROUPS * probes::THREADS);
        let buffers = [&gpu.buffer(16 * u64::from(probes::THREADS))?, &gpu.buffer(16 * vectors)?];
        let bound = gpu.kernel(&probes::shader()?.entry("arithmetic"))?.bind(gpu, &buffers)?;
        let mut spin = Self { bound, turns: 1, full_speed_seconds: 0.0, patience: PATIENCE };
        spin.turns = (SPIN_SECONDS / spin.until_fast(exec, Duration::from_millis(2))?)
            .clamp(1.0, 256.0) as u32;
        spin.full_speed_seconds = spin.until_fast(exec, LEARNING)?;
        Ok(spin)
    }

    fn is_fast(&self, seconds: f64) -> bool {
        seconds <= self.full_speed_seconds * SLACK
    }

    /// Spins until it runs at full speed or `limit` passes, and returns its best time.
    fn until_fast(&self, exec: &mut Exec<'_>, limit: Duration) -> Result<f64> {
        let (start, mut best, mut spins) = (Instant::now(), f64::INFINITY, 1);
        while !self.is_fast(best) && (spins == 1 || start.elapsed() < limit) {
            let spin = |exec: &mut Exec<'_>| {
                (0..spins).try_for_each(|_| exec.dispatch(&self.bound, &self.turns, [GROUPS, 1, 1]))
            };
            best = best.min(exec.measure(Clock::Device, spin)?.seconds / f64::from(spins));
            // A slow GPU, on which even one turn is long, must still leave room for frames.
            spins =
                ((SPIN_SECONDS / best * f64::from(SPINS_TOGETHER)) as u32).clamp(2, SPINS_TOGETHER);
        }
        Ok(best)
    }
}

impl Waker {
    /// Costs half a millisecond when the GPU is awake already.
    pub fn wake(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        if !exec.gpu().is_ok_and(|gpu| !gpu.capabilities.software) {
            return Ok(());
        }
        let Some(spin) = &mut self.spin else {
            self.spin = Some(Spin::learn(exec)?);
            return Ok(());
        };
        let (start, best) = (Instant::now(), spin.until_fast(exec, spin.patience)?);
        log::debug!(
            "spun for {:?}, to {:.2} of full speed",
            start.elapsed(),
            spin.full_speed_seconds / best
        );
        spin.patience = if spin.is_fast(best) { PATIENCE } else { spin.patience / 2 };
        spin.full_speed_seconds = spin.full_speed_seconds.min(best);
        Ok(())
    }
}
