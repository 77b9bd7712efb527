//! Keeps the window's frames and the engine's submissions apart.
//!
//! Configuring a surface panics if another thread submits meanwhile, and a frame inside a timed
//! sample would be counted as the kernel's time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{FairMutex, FairMutexGuard, Mutex};

/// The longest that the window stands back after a frame that held a run up.
const MAX_PAUSE: Duration = Duration::from_millis(12);

#[derive(Default)]
pub struct Gate {
    /// True while a frame may still be running on the device.
    frame_in_flight: FairMutex<bool>,
    work_is_waiting: AtomicBool,
    next_frame: Mutex<Option<Instant>>,
}

/// Held by the window for a whole pass of its event loop.
pub struct FrameGuard<'a> {
    gate: &'a Gate,
    since: Instant,
    _lock: FairMutexGuard<'a, bool>,
}

impl Gate {
    pub fn enter_frame(&self) -> FrameGuard<'_> {
        let due = self.next_frame.lock().take();
        std::thread::sleep(
            due.map_or(Duration::ZERO, |due| due.saturating_duration_since(Instant::now())),
        );
        let mut lock = self.frame_in_flight.lock();
        *lock = true;
        FrameGuard { gate: self, since: Instant::now(), _lock: lock }
    }

    /// The guard says whether a frame was drawn since the last submission.
    pub(super) fn enter_work(&self) -> FairMutexGuard<'_, bool> {
        self.work_is_waiting.store(true, Ordering::Relaxed);
        let lock = self.frame_in_flight.lock();
        self.work_is_waiting.store(false, Ordering::Relaxed);
        lock
    }
}

impl Drop for FrameGuard<'_> {
    /// Strict turns would give a run one submission a frame while the pointer moves.
    fn drop(&mut self) {
        if self.gate.work_is_waiting.load(Ordering::Relaxed) {
            *self.gate.next_frame.lock() =
                Some(Instant::now() + self.since.elapsed().min(MAX_PAUSE));
        }
    }
}
