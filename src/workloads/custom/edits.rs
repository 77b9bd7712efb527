//! The edit loop: noticing a save, and picking the cases to run again.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::project::{Reader, spec_paths};
use super::protocol::SetupRequest;
use super::summary::{Selector, SpecSummary};
use crate::base::files::Watch;
use crate::base::outcome::Cancel;
use crate::report::{CaseKey, Value};

/// Watches a spec, or those below a folder, and the files that they name.
pub(crate) struct Edits {
    spec: PathBuf,
    watch: Watch,
}

impl Edits {
    pub(crate) fn new(spec: &Path) -> Self {
        let (cancel, mut paths) = (Cancel::default(), vec![spec.to_owned()]);
        let mut reader = Reader::new(&cancel);
        // A spec that cannot be read is still watched, for the save that mends it.
        for spec in spec_paths(spec).unwrap_or_default() {
            let named = reader.ask::<Vec<PathBuf>>(&SetupRequest::Files { spec: spec.clone() });
            paths.extend(named.unwrap_or_default().into_iter().chain([spec]));
        }
        // A folder's own time changes with every file that is written in it, a result included.
        paths.retain(|path| !path.is_dir());
        Self { spec: spec.to_owned(), watch: Watch::new(paths) }
    }

    pub(crate) fn files(&self) -> &[PathBuf] {
        self.watch.paths()
    }

    /// Waits for the next save, which may have happened already. False once `stop` is requested.
    pub(crate) fn next(&mut self, stop: &Cancel) -> bool {
        let saved = self.watch.wait_until_saved(stop);
        if saved {
            *self = Self::new(&self.spec);
        }
        saved
    }
}

/// What one of a project's kernels will do.
pub(crate) struct Description {
    pub name: String,
    pub path: PathBuf,
    /// A sentence, or what is wrong with its spec.
    pub text: Result<String, String>,
    /// The programs that running it starts.
    pub commands: Vec<String>,
}

/// This reads the specs, and runs nothing.
pub(crate) fn describe(path: &Path, quick: bool) -> Result<Vec<Description>> {
    let cancel = Cancel::default();
    let mut reader = Reader::new(&cancel);
    let kernels = reader.kernels(path)?;
    let summaries = reader.summaries(&kernels, &Selector { quick, ..Selector::default() })?;
    let describe = |(kernel, summary): (super::project::Kernel, Result<SpecSummary>)| Description {
        name: kernel.name,
        path: kernel.path,
        commands: summary
            .iter()
            .flat_map(|it| &it.commands)
            .map(|command| command.line.clone())
            .collect(),
        text: summary.map(|summary| summary.description).map_err(|error| format!("{error:#}")),
    };
    Ok(kernels.into_iter().zip(summaries).map(describe).collect())
}

/// The `--where` that picks just these cases.
pub fn filter_for<'k>(keys: impl IntoIterator<Item = &'k CaseKey>) -> String {
    let equals = |(name, value): (&str, &Value)| match value {
        Value::Text(_) | Value::List(_) => format!("{name} == {}", serde_json::json!(value)),
        _ => format!("{name} == {value}"),
    };
    let only = |key: &CaseKey| {
        let variant = Value::from(key.variant.as_str());
        // A spec's own parameter `kernel` hides the kernel's name.
        let kernel = key.kernel().filter(|(name, _)| *name == "kernel");
        let settings = key.settings().map(|(name, value)| (name.as_str(), value));
        Vec::from_iter(
            kernel.into_iter().chain([("variant", &variant)]).chain(settings).map(equals),
        )
        .join(" and ")
    };
    keys.into_iter().map(only).collect::<Vec<_>>().join(" or ")
}
