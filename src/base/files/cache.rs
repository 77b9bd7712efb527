//! Keeping a folder of files that can be made again within a size.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// Makes a file the last that [`trim`] would remove.
pub(crate) fn mark_used(path: &Path) {
    let file = File::options().write(true).open(path);
    file.and_then(|file| file.set_modified(SystemTime::now())).ok();
}

/// Removes the least recently used files below `folder` until it is within the limit, apart from
/// those that are younger than `in_use`.
pub(crate) fn trim(folder: &Path, max_bytes: u64, in_use: Duration) {
    let describe = |entry: walkdir::DirEntry| {
        let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file())?;
        Some((metadata.modified().ok()?, metadata.len(), entry.into_path()))
    };
    let mut files: Vec<_> =
        walkdir::WalkDir::new(folder).into_iter().flatten().filter_map(describe).collect();
    files.sort();
    let mut kept = 0;
    for (used, bytes, path) in files.into_iter().rev() {
        kept += bytes;
        if kept > max_bytes && used.elapsed().unwrap_or_default() >= in_use {
            std::fs::remove_file(&path).ok();
            // This fails until the folder is empty.
            path.parent().filter(|parent| *parent != folder).map(std::fs::remove_dir);
        }
    }
}
