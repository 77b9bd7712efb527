//! The edit loop: noticing a save, and picking the cases to run again.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::child::Process;
use super::protocol::SetupRequest;
use super::summary::SpecSummary;
use crate::base::files::Watch;
use crate::base::outcome::Cancel;
use crate::report::{CaseKey, Value};

/// Watches a spec and the files that it names.
pub(crate) struct Edits {
    spec: PathBuf,
    watch: Watch,
}

impl Edits {
    pub(crate) fn new(spec: &Path) -> Self {
        let request = SetupRequest::Files { spec: spec.to_owned() };
        let named = Process::start().and_then(|mut child| child.ask(&request, &Cancel::default()));
        // A spec that cannot be read is still watched, for the save that mends it.
        let mut paths: Vec<_> = named.unwrap_or_default();
        paths.push(spec.to_owned());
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

/// What a spec will do, in a sentence. This reads the spec, and runs nothing.
pub(crate) fn describe(path: &Path, quick: bool) -> Result<String> {
    let request = SetupRequest::Summarise { spec: path.to_owned(), quick, filter: None };
    Ok(Process::start()?.ask::<SpecSummary>(&request, &Cancel::default())?.description)
}

/// The `--where` that picks just these cases.
pub fn filter_for<'k>(keys: impl IntoIterator<Item = &'k CaseKey>) -> String {
    let equals = |(name, value): (&String, &Value)| match value {
        Value::Text(text) => format!("{name} == {}", serde_json::Value::from(text.as_str())),
        _ => format!("{name} == {value}"),
    };
    let only = |key: &CaseKey| match key.settings().map(equals).collect::<Vec<_>>() {
        conditions if conditions.is_empty() => "true".to_owned(),
        conditions => conditions.join(" and "),
    };
    keys.into_iter().map(only).collect::<Vec<_>>().join(" or ")
}
