//! The runs that are kept in the data folder.

use std::path::{Path, PathBuf};

use crate::base::{files, units};
use crate::report::file;

pub struct SavedRun {
    pub path: PathBuf,
    pub title: String,
    /// Unfinished, and not running in another process.
    pub can_resume: bool,
}

/// An unused path such as `knn-2027-01-02-153000.1f3a.kscope` in `folder`.
pub(super) fn new_path(folder: &Path, workload: &str) -> PathBuf {
    let time = units::local_time(jiff::Timestamp::now(), "%Y-%m-%d-%H%M%S");
    let workload = workload.replace(|c: char| !c.is_alphanumeric(), "-");
    // The process id keeps apart two programs that start a run in the same second.
    files::unused(&folder.join(format!(
        "{workload}-{time}.{:x}.{}",
        std::process::id(),
        file::EXTENSION
    )))
}

/// What to call a result: its file's name, shortened where [`new_path`] made it.
pub(crate) fn title(path: &Path) -> String {
    let name = files::name(path);
    let Some(stem) = name.strip_suffix(&format!(".{}", file::EXTENSION)) else { return name };
    let dated = || {
        let (workload, time) = stem.rsplit_once('.')?.0.split_once('-')?;
        let time = jiff::civil::DateTime::strptime("%Y-%m-%d-%H%M%S", time).ok()?;
        Some(format!("{workload} {}", time.strftime("%H:%M:%S, %-d %b")))
    };
    dated().unwrap_or_else(|| stem.to_owned())
}

/// Latest first.
pub(super) fn list(folder: &Path) -> Vec<SavedRun> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|path| files::extension(path) == file::EXTENSION)
        .collect();
    paths.sort_by_cached_key(|path| {
        std::cmp::Reverse(path.metadata().and_then(|file| file.modified()).ok())
    });
    let describe = |path: PathBuf| SavedRun {
        title: title(&path),
        can_resume: !file::has_ended(&path) && !files::is_being_written(&path),
        path: files::follow_link(&path),
    };
    paths.into_iter().map(describe).collect()
}
