//! A spec's source files, each read once, so that saving one during a run changes nothing.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::text::regex;
use crate::base::files;
use crate::input;

const MAX_TEXT_BYTES: u64 = 4 << 20;
/// A search of a folder stops after this many entries.
const MAX_ENTRIES: usize = 100_000;

/// A file as it was at one moment. SPIR-V is held as base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Text {
    /// What messages call it.
    pub name: String,
    pub path: PathBuf,
    pub content: String,
}

impl Text {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let read = || {
            let bytes = input::read_so_far(path, MAX_TEXT_BYTES)?.0;
            if files::extension(path) == "spv" {
                return Ok(BASE64_STANDARD.encode(bytes));
            }
            Self::normalised(&bytes)
        };
        let content = read().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { name: files::name(path), path: path.to_owned(), content })
    }

    /// Text whose every line ends in LF.
    pub(crate) fn normalised(bytes: &[u8]) -> Result<String> {
        let content = input::decode(bytes);
        input::ensure_text(&content)?;
        Ok(input::lines(&content).flat_map(|line| [line, "\n"]).collect())
    }

    pub(super) fn with_content(&self, content: String) -> Self {
        Self { name: self.name.clone(), path: self.path.clone(), content }
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Seen {
    texts: IndexMap<PathBuf, Arc<Text>>,
    /// Where a file was looked for in vain, so that the edit loop notices when it appears.
    absent: IndexSet<PathBuf>,
    /// The file of each module that names itself, once the folders have been searched.
    modules: Option<IndexMap<String, PathBuf>>,
}

/// Its clones share what has been read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SourceFiles {
    /// The spec's own.
    pub folder: PathBuf,
    /// Searched after the including file's folder.
    pub include: Vec<PathBuf>,
    seen: Arc<Mutex<Seen>>,
}

impl SourceFiles {
    pub(crate) fn new(folder: PathBuf, include: Vec<PathBuf>) -> Self {
        Self { folder, include, seen: Arc::default() }
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn read(&self, path: &Path) -> Result<Arc<Text>> {
        if let Some(text) = self.seen().texts.get(path) {
            return Ok(Arc::clone(text));
        }
        let mut text =
            Text::read(path).inspect_err(|_| self.seen().absent.extend([path.into()]))?;
        if let Ok(inside) = path.strip_prefix(&self.folder) {
            text.name = inside.to_string_lossy().replace('\\', "/");
        }
        Ok(Arc::clone(self.seen().texts.entry(path.to_owned()).or_insert(text.into())))
    }

    /// The first of these that exists. It may be empty.
    pub(super) fn first_of(
        &self,
        paths: impl IntoIterator<Item = PathBuf>,
    ) -> Option<Result<Arc<Text>>> {
        let paths: Vec<_> = paths.into_iter().map(|path| files::follow_link(&path)).collect();
        let is_known = |path: &&PathBuf| self.seen().texts.contains_key(*path) || path.is_file();
        let Some(path) = paths.iter().find(is_known) else {
            self.seen().absent.extend(paths);
            return None;
        };
        if path.metadata().is_ok_and(|file| file.len() == 0) {
            let empty =
                Text { name: files::name(path), path: path.clone(), content: String::new() };
            self.seen().texts.entry(path.clone()).or_insert(empty.into());
        }
        Some(self.read(path))
    }

    /// Where a file that `from` names is looked for, in order.
    pub(super) fn folders<'s>(&'s self, from: &'s Path) -> impl Iterator<Item = &'s Path> {
        from.parent().into_iter().chain(self.include.iter().map(PathBuf::as_path))
    }

    pub(super) fn find(&self, name: &str, from: &Path) -> Result<Arc<Text>> {
        let found =
            self.first_of(self.folders(from).map(|folder| folder.join(name.replace('\\', "/"))));
        found.with_context(|| not_found(name))?
    }

    /// The file of a module that names itself. `index` lists those under some folders.
    pub(super) fn module(
        &self,
        name: &str,
        index: impl FnOnce() -> IndexMap<String, PathBuf>,
    ) -> Option<PathBuf> {
        self.seen().modules.get_or_insert_with(index).get(name).cloned()
    }

    /// Those that have been read, in that order, and then those that were missed.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        let seen = self.seen();
        seen.texts.keys().chain(&seen.absent).cloned().collect()
    }
}

pub(super) fn not_found(name: &str) -> String {
    format!("cannot find \"{name}\"; add its folder to the spec's include")
}

/// The file or module that an error says was [`not_found`].
pub(crate) fn missing_name(error: &anyhow::Error) -> Option<String> {
    Some(regex!(r#"cannot find "([^"]+)""#).captures(&format!("{error:#}"))?[1].to_owned())
}

/// What lies below `folder`, in order of name, apart from hidden folders and what builds leave.
pub(crate) fn walk(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_generated = ["target", "node_modules", "__MACOSX"].contains(&&*name);
        entry.depth() == 0 || !name.starts_with('.') && !is_generated
    };
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_entry(is_wanted).flatten().map(walkdir::DirEntry::into_path)
}

/// The same, for a search that may give up.
pub(crate) fn search(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    walk(folder).take(MAX_ENTRIES)
}
