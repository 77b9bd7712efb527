//! Notices saves for the edit loop, on a thread of its own.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::base::outcome::Cancel;
use crate::ui::AppHandle;
use crate::ui::state::ResultId;
use crate::workloads::custom::{self, edits::Edits};

/// Counts the saves of the form's spec and of the files that it names.
pub(super) struct Watcher {
    pub spec: PathBuf,
    saves: Arc<AtomicU64>,
    pub files: Arc<Mutex<Vec<PathBuf>>>,
    /// The saves that a run has seen. Absent until the user has run this spec themselves, because
    /// nothing else may start a shader.
    pub seen: Option<u64>,
    /// The finished runs of this spec, oldest first.
    pub versions: Vec<ResultId>,
    stop: Cancel,
}

impl Watcher {
    pub(super) fn start(spec: PathBuf, handle: &AppHandle) -> Self {
        let (saves, stop) = (Arc::<AtomicU64>::default(), Cancel::default());
        let watcher =
            Self { spec, saves, files: Arc::default(), seen: None, versions: Vec::new(), stop };
        let (spec, stop, ctx) = (watcher.spec.clone(), watcher.stop.clone(), handle.ctx.clone());
        let (saves, files) = (Arc::clone(&watcher.saves), Arc::clone(&watcher.files));
        std::thread::spawn(move || {
            let mut edits = Edits::new(&spec);
            *files.lock() = edits.files().to_vec();
            while edits.next(&stop) {
                *files.lock() = edits.files().to_vec();
                saves.fetch_add(1, Ordering::Relaxed);
                ctx.request_repaint();
            }
        });
        watcher
    }

    pub(super) fn saves(&self) -> u64 {
        self.saves.load(Ordering::Relaxed)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stop.request();
        custom::drop_spare();
    }
}
