//! Noticing that files have changed.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::base::outcome::Cancel;

/// Notices changes to some files. It polls, because change notices do not cross the network drives
/// that results often grow on.
pub(crate) struct Watch {
    paths: Vec<PathBuf>,
    stamps: Vec<Option<(u64, Option<SystemTime>)>>,
}

impl Watch {
    pub(crate) fn new(paths: Vec<PathBuf>) -> Self {
        let mut watch = Self { paths, stamps: Vec::new() };
        watch.has_changed();
        watch
    }

    pub(crate) fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    fn has_changed(&mut self) -> bool {
        let stamp =
            |path: &PathBuf| path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        let stamps = self.paths.iter().map(stamp).collect();
        std::mem::replace(&mut self.stamps, stamps) != self.stamps
    }

    fn changes_within(&mut self, pause: Duration) -> bool {
        std::thread::sleep(pause);
        self.has_changed()
    }

    /// Waits for a change, looking once in each `pause`. False once `stop` is requested.
    pub(crate) fn wait(&mut self, pause: Duration, stop: &Cancel) -> bool {
        while !stop.is_requested() && !self.changes_within(pause) {}
        !stop.is_requested()
    }

    /// Also waits for the changes to end, since an editor saves in several steps.
    pub(crate) fn wait_until_saved(&mut self, stop: &Cancel) -> bool {
        const PAUSE: Duration = Duration::from_millis(10);
        self.wait(PAUSE, stop);
        while !stop.is_requested() && self.changes_within(PAUSE) {}
        !stop.is_requested()
    }
}
