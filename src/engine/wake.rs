//! Brings the GPU's clocks up before anything is timed.
//!
//! While the host compiles or verifies, the GPU idles and its clocks fall; the next samples then
//! take up to three times as long.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Exec, probes};
use crate::gpu::Bound;
use crate::report::Clock;

const GROUPS: u32 = 2048;
const SPIN_SECONDS: f64 = 0.5e-3;
/// How long the first call spins, to learn the full speed.
const LEARNING: Duration = Duration::from_millis(120);
/// After this long the GPU is taken to be as fast as it now can be, as when it is hot.
const PATIENCE: Duration = Duration::from_millis(400);
const SLACK: f64 = 1.04;

#[derive(Default)]
pub struct Waker {
    spin: Option<Spin>,
}

struct Spin {
    bound: Bound,
    turns: u32,
    full_speed_seconds: f64,
}

impl Spin {
    fn learn(exec: &mut Exec<'_>) -> Result<Self> {
        let gpu = exec.gpu()?;
        let vectors = u64::from(GROUPS * probes::THREADS);
        let buffers = [&gpu.buffer(16 * u64::from(probes::THREADS))?, &gpu.buffer(16 * vectors)?];
        let bound = gpu.kernel(&probes::shader()?.entry("arithmetic"))?.bind(gpu, &buffers)?;
        let mut spin = Self { bound, turns: 1, full_speed_seconds: 0.0 };
        spin.turns = (SPIN_SECONDS / spin.until_fast(exec, Duration::from_millis(2))?)
            .clamp(1.0, 256.0) as u32;
        spin.full_speed_seconds = spin.until_fast(exec, LEARNING)?;
        Ok(spin)
    }

    /// Spins until it runs at full speed or `limit` passes, and returns its best time.
    fn until_fast(&self, exec: &mut Exec<'_>, limit: Duration) -> Result<f64> {
        let (start, mut best) = (Instant::now(), f64::INFINITY);
        while best > self.full_speed_seconds * SLACK && start.elapsed() < limit {
            let spin =
                |exec: &mut Exec<'_>| exec.dispatch(&self.bound, &self.turns, [GROUPS, 1, 1]);
            best = best.min(exec.measure(Clock::Device, spin)?.seconds);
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
        let (start, best) = (Instant::now(), spin.until_fast(exec, PATIENCE)?);
        log::debug!("woke the GPU in {:?}", start.elapsed());
        if !(spin.full_speed_seconds..=spin.full_speed_seconds * SLACK).contains(&best) {
            spin.full_speed_seconds = best;
        }
        Ok(())
    }
}
