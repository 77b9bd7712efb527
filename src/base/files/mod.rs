//! Reading and writing files without losing any.

mod cache;
mod redact;
mod watch;
mod write;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub(crate) use cache::{mark_used, trim};
pub(crate) use redact::redact_paths;
pub(crate) use watch::Watch;
pub use write::replace;
pub use write::replace_with;
pub(crate) use write::{Guard, Staged, is_being_written};

/// A short fingerprint of some content, to tell whether it changed.
pub fn hash(bytes: &[u8]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes))
}

pub(crate) fn hash_file(path: &Path) -> Result<String> {
    let read = || {
        ensure!(path.metadata()?.is_file(), "it is not a file");
        let mut reader = BufReader::with_capacity(1 << 20, File::open(path)?);
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        while let block @ [_, ..] = reader.fill_buf()? {
            hasher.update(block);
            let length = block.len();
            reader.consume(length);
        }
        Ok(format!("{:016x}", hasher.digest()))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The absolute folder that holds `path`.
pub(crate) fn folder_of(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    let folder = absolute.parent().context("a file name is needed")?;
    Ok(follow_link(folder))
}

/// The real file behind `path`, so that replacing it does not replace a link to it.
pub(crate) fn follow_link(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Whether two paths name one file, whether or not it exists yet.
pub(crate) fn same_file(a: &Path, b: &Path) -> bool {
    let resolve = |path: &Path| Some(follow_link(&folder_of(path).ok()?.join(path.file_name()?)));
    resolve(a).is_some_and(|a| Some(a) == resolve(b))
}

/// `path` relative to `folder`; only the file's name where the way there would spell out the
/// user's home folder or a path from the root.
pub(crate) fn shareable_path(path: &Path, folder: &Path) -> PathBuf {
    let path = follow_link(path);
    let home = std::env::home_dir().map(|home| follow_link(&home));
    let enters_home =
        home.is_some_and(|home| path.starts_with(&home) && !folder.starts_with(&home));
    let shared = path.components().zip(folder.components()).take_while(|(a, b)| a == b);
    let from_root = !shared.into_iter().any(|(part, _)| matches!(part, Component::Normal(_)));
    pathdiff::diff_paths(&path, folder)
        .filter(|relative| relative.is_relative() && !enters_home && !from_root)
        .unwrap_or_else(|| path.file_name().unwrap_or_default().into())
}

/// `path`, or if that exists, the first free one with a number before its extension.
pub(crate) fn unused(path: &Path) -> PathBuf {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let extension = path.extension().map(|_| format!(".{}", extension(path))).unwrap_or_default();
    let numbered =
        (2..).map(|number: u64| path.with_file_name(format!("{stem}-{number}{extension}")));
    std::iter::once(path.to_owned()).chain(numbered).find(|path| !path.exists()).unwrap_or_default()
}

/// The extension in lower case, or nothing.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The file's name, for messages and titles.
pub(crate) fn name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
