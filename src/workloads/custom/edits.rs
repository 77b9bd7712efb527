//! The edit loop: noticing a save, and judging the new version against the last.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::spec::Spec;
use crate::compare::{Comparison, DEFAULT_THRESHOLD, Verdict};
use crate::files::Watch;
use crate::outcome::Cancel;
use crate::report::{CaseKey, Report, Value};
use crate::units;

/// Watches a spec and the files that it names.
pub struct Edits {
    spec: PathBuf,
    watch: Watch,
}

impl Edits {
    pub fn new(spec: &Path) -> Self {
        let named = || {
            let spec = Spec::read(spec)?;
            let all =
                [false, true].map(|quick| spec.configurations(quick, None).unwrap_or_default());
            spec.files(&all.concat())
        };
        // A spec that cannot be read is still watched, for the save that mends it.
        let paths = named().unwrap_or_default().into_iter().chain([spec.to_owned()]);
        Self { spec: spec.to_owned(), watch: Watch::new(paths.collect()) }
    }

    /// Waits for the next save, which may have happened already. False once `stop` is requested.
    pub fn next(&mut self, stop: &Cancel) -> bool {
        let saved = self.watch.wait_until_saved(stop);
        *self = Self::new(&self.spec);
        saved
    }
}

/// What a spec will do, in a sentence. This reads the spec, and runs nothing.
pub fn describe(path: &Path, quick: bool) -> Result<String> {
    let spec = Spec::read(path)?;
    let (count, shaders) = (spec.configurations(quick, None)?.len(), spec.read_shaders()?);
    let check = match shaders.get(1) {
        Some(reference) => format!("verified against the reference in {}", reference.name),
        None if spec.is_verified() => "verified against expected output".to_owned(),
        None => "unverified, because the spec has no reference or expected output".to_owned(),
    };
    Ok(format!("{} of {}, {check}.", units::counted(count, "configuration"), shaders[0].name))
}

/// The `--where` that picks just these cases.
pub fn filter_for<'k>(keys: impl IntoIterator<Item = &'k CaseKey>) -> String {
    let equals = |(name, value): (&String, &Value)| match value {
        Value::Text(text) => format!("{name} == {}", serde_json::Value::from(text.as_str())),
        _ => format!("{name} == {value}"),
    };
    let only = |key: &CaseKey| match key.params.is_empty() {
        true => "true".to_owned(),
        false => key.params.iter().map(equals).collect::<Vec<_>>().join(" and "),
    };
    keys.into_iter().map(only).collect::<Vec<_>>().join(" or ")
}

/// A comparison that leaves out the cases which were not run again.
pub fn compare(previous: Arc<Report>, latest: Arc<Report>) -> Result<Comparison> {
    let mut comparison = Comparison::new(previous, latest, DEFAULT_THRESHOLD)?;
    comparison.rows.retain(|row| row.verdict != Verdict::Missing || row.cases[1].is_some());
    Ok(comparison)
}
