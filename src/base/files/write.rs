//! Writing a file so that nothing is lost: no input, no live result, and no earlier version until
//! the new one is whole.
//!
//! A writer holds an advisory lock on its file, which ends with its process. That tells a live
//! result from a finished one, and a temporary file in use from one that a killed process left.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempPath;

use super::{folder_of, follow_link, name};

const TEMPORARY_PREFIX: &str = ".kernelscope-";
const TEMPORARY_SUFFIX: &str = ".tmp";
/// Elsewhere a lock would also keep readers out.
const LOCKS_ARE_ADVISORY: bool = cfg!(unix);
const LIVE: &str = "it is being written by another run";

/// Checks the files that one command will write, before it does any work.
pub(crate) struct Guard {
    inputs: HashSet<PathBuf>,
    outputs: HashSet<PathBuf>,
    swept_folders: HashSet<PathBuf>,
}

impl Guard {
    /// `inputs` are the files that the command reads.
    pub(crate) fn new(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let inputs = inputs.into_iter().map(|input| follow_link(input.as_ref())).collect();
        Self { inputs, outputs: HashSet::new(), swept_folders: HashSet::new() }
    }

    /// Fails if `output` cannot be written, or is an input, another output or a live result.
    pub(crate) fn check(&mut self, output: &Path) -> Result<()> {
        let mut check = || {
            // This makes the folders on the way, so the path resolves as it will when written.
            let target = Staged::new(output)?.target;
            ensure!(!self.inputs.contains(&target), "it is an input, and would be lost");
            let folder = folder_of(&target)?;
            ensure!(self.outputs.insert(target), "it is named for two outputs");
            if self.swept_folders.insert(folder.clone()) {
                remove_abandoned(&folder);
            }
            Ok(())
        };
        check().with_context(|| format!("cannot write {}", output.display()))
    }
}

/// Whether any process is writing this file now.
pub(crate) fn is_being_written(path: &Path) -> bool {
    let is_locked = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    path.is_file() && File::open(path).is_ok_and(is_locked)
}

fn remove_abandoned(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), name(&entry.path()));
        if LOCKS_ARE_ADVISORY
            && name.starts_with(TEMPORARY_PREFIX)
            && name.ends_with(TEMPORARY_SUFFIX)
            && path.is_file()
            && let Ok(file) = File::open(&path)
            && file.try_lock_shared().is_ok()
        {
            std::fs::remove_file(path).ok();
        }
    }
}

/// A new file that stays under a temporary name until it is committed.
pub(crate) struct Staged {
    pub file: File,
    target: PathBuf,
    temporary: Option<TempPath>,
    /// The file to be replaced, while it is locked.
    reserved: Option<File>,
}

impl Staged {
    pub(crate) fn new(path: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder_of(path)?)?;
        let target =
            follow_link(&folder_of(path)?.join(path.file_name().context("it is a folder")?));
        ensure!(!target.is_dir(), "it is a folder");
        ensure!(!target.exists() || target.is_file(), "it is not a regular file");
        ensure!(!is_being_written(&target), LIVE);
        let create = |path: &Path| {
            let file = File::create_new(path)?;
            if LOCKS_ARE_ADVISORY {
                file.lock()?;
            }
            // Before it was locked it looked abandoned. This error makes the library try again.
            if path.exists() { Ok(file) } else { Err(ErrorKind::AlreadyExists.into()) }
        };
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX);
        let (file, temporary) = builder.make_in(folder_of(&target)?, create)?.into_parts();
        if let Ok(existing) = target.metadata() {
            ensure!(!existing.permissions().readonly(), "it is read-only");
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { file, target, temporary: Some(temporary), reserved: None })
    }

    /// Keeps other writers off the file to be replaced, for a commit that is a long way off.
    pub(crate) fn reserve(&mut self) -> Result<()> {
        if LOCKS_ARE_ADVISORY {
            let existing = File::options().write(true).open(&self.target)?;
            match existing.try_lock() {
                Err(TryLockError::WouldBlock) => bail!(LIVE),
                outcome => outcome?,
            }
            self.reserved = Some(existing);
        }
        Ok(())
    }

    pub(crate) fn is_committed(&self) -> bool {
        self.temporary.is_none()
    }

    /// Syncs what has been written, and gives the file its name if it has not got it yet.
    pub(crate) fn commit(&mut self) -> Result<()> {
        self.file.sync_data()?;
        if let Some(temporary) = self.temporary.take() {
            ensure!(self.reserved.is_some() || !is_being_written(&self.target), LIVE);
            temporary.persist(&self.target)?;
            self.reserved = None;
        }
        Ok(())
    }
}

/// Replaces `path` with what `write` produces, or leaves it untouched.
pub fn replace_with(path: &Path, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let replace = || {
        let mut staged = Staged::new(path)?;
        write(&staged.file)?;
        staged.commit()
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    replace_with(path, |mut file| Ok(file.write_all(bytes)?))
}
