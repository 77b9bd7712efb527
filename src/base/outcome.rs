//! Errors that are outcomes rather than faults. They travel as `anyhow::Error`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The case cannot run here, for this reason; its status is `skipped`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Skip(pub String);

/// Returns a [`Skip`] with a formatted reason.
#[macro_export]
macro_rules! skip {
    ($($reason:tt)*) => {
        return Err($crate::base::outcome::Skip(format!($($reason)*)).into())
    };
}

/// The user stopped the run.
#[derive(Debug, thiserror::Error)]
#[error("cancelled")]
pub(crate) struct Cancelled;

/// A request to stop, shared between threads.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Long loops call this every few milliseconds.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        if self.is_requested() { Err(Cancelled.into()) } else { Ok(()) }
    }
}

/// Turns a panic into an error, so that one bug does not lose a run or the window.
pub(crate) fn guarded<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        anyhow::bail!("internal error: {text}")
    })
}
