//! Commands that turn arrays into arrays, and the cache of what they wrote.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Command, Dependencies};
use crate::base::files;
use crate::report::Params;
use crate::workloads::custom::data::Contents;
use crate::workloads::custom::expression;
use crate::workloads::custom::spec::Spec;

const MAX_CACHE_BYTES: u64 = 2 << 30;

/// The file of each binding, by its name.
pub(crate) type Arrays = IndexMap<String, PathBuf>;

/// What the cache holds under a key.
#[derive(Serialize, Deserialize)]
struct Entry {
    /// The hash of each file that the command may have read.
    read: IndexMap<PathBuf, String>,
    arrays: Arrays,
}

pub(crate) struct ArrayCommands {
    cache: PathBuf,
    /// By the folder and the words of a command.
    dependencies: HashMap<String, Dependencies>,
    /// This run's outcomes by their keys. A failure is kept too, so that it is waited for only once.
    known: HashMap<String, Result<Arrays, String>>,
}

impl ArrayCommands {
    pub(crate) fn new(cache: PathBuf) -> Self {
        Self { cache, dependencies: HashMap::new(), known: HashMap::new() }
    }

    /// What the command writes, given the parameters and these bindings' first contents.
    pub(crate) fn run(
        &mut self,
        command: &Command,
        spec: &Spec,
        params: &Params,
        inputs: &IndexMap<&str, &Contents>,
    ) -> Result<Arrays> {
        let (words, folder) = (command.render(&expression::scope(params))?, &spec.files.folder);
        let identity = format!("{folder:?} {words:?} {:?}", command.depends);
        let dependencies = (self.dependencies.entry(identity.clone()))
            .or_insert_with(|| Dependencies::of(&words, &command.depends, folder));
        let read = dependencies.parameters(&Vec::from_iter(params.keys().map(String::as_str)));
        let sizes = spec.sizes();
        let settings =
            params.iter().filter(|(name, _)| read.contains(&name.as_str()) || sizes.contains(name));
        let data = inputs.iter().filter(|(name, _)| {
            spec.bindings.get(**name).is_none_or(|known| known.is_part_of_problem())
        });
        let mut data: Vec<_> = data.map(|(name, contents)| (name, contents.identity())).collect();
        data.sort();
        let key =
            files::hash(format!("{identity} {:?} {data:?}", Vec::from_iter(settings)).as_bytes());

        // Another run may have trimmed the cache meanwhile.
        let exists = |arrays: &Arrays| arrays.values().all(|path| path.is_file());
        if let Some(known) =
            self.known.get(&key).filter(|known| known.as_ref().map_or(true, exists))
        {
            return known.clone().map_err(|message| anyhow!(message));
        }
        let index = self.cache.join(&key).with_extension("json");
        let outcome = cached(&index, dependencies).filter(exists).map_or_else(
            || {
                let entry = run(command, &words, spec, params, inputs, dependencies, &self.cache)?;
                if dependencies.are_known() {
                    files::replace(&index, &serde_json::to_vec(&entry)?)?;
                }
                anyhow::Ok(entry.arrays)
            },
            Ok,
        );
        self.known.insert(key, outcome.as_ref().cloned().map_err(|error| format!("{error:#}")));
        outcome
    }
}

fn cached(index: &Path, dependencies: &Dependencies) -> Option<Arrays> {
    let Entry { read, arrays } = serde_json::from_slice(&std::fs::read(index).ok()?).ok()?;
    let is_same =
        |(path, hash): (&PathBuf, &String)| files::hash_file(path).ok().as_ref() == Some(hash);
    let has_every_source = dependencies.sources.iter().all(|path| read.contains_key(path));
    arrays.values().map(PathBuf::as_path).chain([index]).for_each(files::mark_used);
    (has_every_source && read.iter().all(is_same)).then_some(arrays)
}

fn run(
    command: &Command,
    words: &[String],
    spec: &Spec,
    params: &Params,
    inputs: &IndexMap<&str, &Contents>,
    dependencies: &Dependencies,
    cache: &Path,
) -> Result<Entry> {
    std::fs::create_dir_all(cache)?;
    files::trim(cache, MAX_CACHE_BYTES, std::time::Duration::from_secs(60));
    let (given, written) = (tempfile::tempdir_in(cache)?, tempfile::tempdir_in(cache)?);
    std::fs::write(given.path().join("parameters.json"), serde_json::to_vec(params)?)?;
    for (name, contents) in inputs {
        contents
            .initial
            .iter()
            .try_for_each(|initial| contents.export(&initial.bytes, given.path(), name))?;
    }
    let changed = |path: &Path| -> Option<SystemTime> { path.metadata().ok()?.modified().ok() };
    let before = dependencies
        .files
        .iter()
        .filter_map(|path| Some((path, changed(path), files::hash_file(path).ok()?)));
    let before: Vec<_> = before.collect();
    command.run(words, &[given.path(), written.path()], &spec.files.folder)?;
    // A file that the command itself writes, such as a log, is none of its inputs.
    let read = before
        .into_iter()
        .filter(|(path, then, _)| dependencies.sources.contains(*path) || changed(path) == *then);
    let paths = written.path().read_dir()?.flatten().map(|entry| entry.path());
    let arrays = paths.filter(|path| files::extension(path) == "npy");
    let mut arrays: Arrays =
        arrays.map(|path| (files::name(&path.with_extension("")), path)).collect();
    if arrays.is_empty() {
        return Err(command
            .place
            .error("it wrote no .npy file into OUT, which is its last argument"));
    }
    arrays.sort_keys();
    drop(written.keep());
    Ok(Entry { read: read.map(|(path, _, hash)| (path.clone(), hash)).collect(), arrays })
}
