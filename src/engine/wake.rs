//! Brings the GPU back to full speed before anything is timed.
//!
//! After it has idled while the host compiles or verifies, samples can take up to three times as
//! long.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Exec;
use super::probes::{ProbeBuffers, ProbeKernel, THREADS};
use crate::report::Clock;

const GROUPS: u32 = 2048;
const SPIN_SECONDS: f64 = 0.5e-3;
/// How long the first call spins, to learn the full speed.
const CALIBRATION_TIME: Duration = Duration::from_millis(120);
/// The longest wait for full speed. It halves each time that does not come, as on a hot GPU.
const MAX_WAIT: Duration = Duration::from_secs(2);
/// The driver raises the clocks only of a GPU that is kept busy.
const SPINS_PER_SUBMISSION: u32 = 16;
const FULL_SPEED_TOLERANCE: f64 = 1.04;

#[derive(Default)]
pub(crate) struct Waker {
    spin: Option<Spin>,
}

struct Spin {
    kernel: ProbeKernel,
    iterations: u32,
    full_speed_seconds: f64,
    max_wait: Duration,
}

impl Spin {
    fn calibrate(exec: &mut Exec<'_>) -> Result<Self> {
        let bytes = [THREADS, GROUPS * THREADS].map(|vectors| 16 * u64::from(vectors));
        let kernel = ProbeBuffers::new(bytes, 0.0, exec)?.load("arithmetic", exec)?;
        let mut spin = Self { kernel, iterations: 1, full_speed_seconds: 0.0, max_wait: MAX_WAIT };
        // A device that has been calibrated need only show that it is as fast as it was then.
        let earlier = *exec.gpu()?.full_speed.lock();
        let Some((iterations, seconds)) = earlier else { return spin.measure(exec) };
        (spin.iterations, spin.full_speed_seconds) = (iterations, seconds);
        let best = spin.until_fast(exec, CALIBRATION_TIME)?;
        spin.full_speed_seconds = if spin.is_fast(best) { best.min(seconds) } else { best };
        Ok(spin)
    }

    fn measure(mut self, exec: &mut Exec<'_>) -> Result<Self> {
        self.iterations = (SPIN_SECONDS / self.until_fast(exec, Duration::from_millis(2))?)
            .clamp(1.0, 256.0) as u32;
        self.full_speed_seconds = self.until_fast(exec, CALIBRATION_TIME)?;
        Ok(self)
    }

    fn is_fast(&self, seconds: f64) -> bool {
        seconds <= self.full_speed_seconds * FULL_SPEED_TOLERANCE
    }

    /// Spins until it runs at full speed or `limit` passes, and returns its best time.
    fn until_fast(&self, exec: &mut Exec<'_>, limit: Duration) -> Result<f64> {
        let (start, mut best, mut spins) = (Instant::now(), f64::INFINITY, 1);
        while !self.is_fast(best) && (spins == 1 || start.elapsed() < limit) {
            let spin = |exec: &mut Exec<'_>| {
                (0..spins).try_for_each(|_| self.kernel.run(self.iterations, GROUPS, exec))
            };
            best = best.min(exec.measure(Clock::Device, spin)?.seconds / f64::from(spins));
            // A slow GPU, on which even one iteration is long, must still leave room for frames.
            spins = ((SPIN_SECONDS / best * f64::from(SPINS_PER_SUBMISSION)) as u32)
                .clamp(2, SPINS_PER_SUBMISSION);
        }
        Ok(best)
    }
}

impl Waker {
    /// Costs half a millisecond when the GPU is awake already.
    pub(crate) fn wake(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        if !exec.gpu().is_ok_and(|gpu| !gpu.capabilities.software) {
            return Ok(());
        }
        let Some(spin) = &mut self.spin else {
            self.spin = Some(Spin::calibrate(exec)?);
            return Ok(());
        };
        let (start, best) = (Instant::now(), spin.until_fast(exec, spin.max_wait)?);
        log::debug!(
            "spun for {:?}, to {:.2} of full speed",
            start.elapsed(),
            spin.full_speed_seconds / best
        );
        spin.max_wait = if spin.is_fast(best) { MAX_WAIT } else { spin.max_wait / 2 };
        spin.full_speed_seconds = spin.full_speed_seconds.min(best);
        *exec.gpu()?.full_speed.lock() = Some((spin.iterations, spin.full_speed_seconds));
        Ok(())
    }
}
