//! What belongs to results but must not travel with them, kept in the data folder.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::files;
use crate::report::{Case, Report};

const MAX_BYTES: u64 = 512 << 20;

/// JSON values under hashes. Nothing in it is essential, so a failure to use it is only logged.
#[derive(Clone, Debug)]
pub(super) struct Store(PathBuf);

impl Store {
    pub(crate) fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// Hashed again, because a key can come from a file and must not lead out of the folder.
    fn path(&self, key: &str) -> PathBuf {
        self.0.join(files::hash(key.as_bytes())).with_extension("json")
    }

    pub(crate) fn put(&self, key: &str, value: &impl Serialize) {
        let write = || files::replace(&self.path(key), &serde_json::to_vec(value)?);
        write().inspect_err(|error| log::warn!("{error:#}")).ok();
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let path = self.path(key);
        let value = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
        files::mark_used(&path);
        Some(value)
    }

    pub(crate) fn remove(&self, key: &str) {
        std::fs::remove_file(self.path(key)).ok();
    }

    /// Keeps those previews of the case that its result file leaves out.
    pub(crate) fn keep_previews(&self, case: &Case) {
        if let Some(hash) = &case.previews_hash {
            case.clone().take_previews().inspect(|previews| self.put(hash, previews));
        }
    }

    /// Gives the report's cases back their previews, where this machine has them.
    pub(crate) fn restore_previews(&self, report: &mut Report) {
        for case in &mut report.cases {
            if let Some(previews) = case.previews_hash.as_ref().and_then(|hash| self.get(hash)) {
                case.set_previews(previews);
            }
        }
    }

    /// Removes the least recently used entries until the store is within its limit.
    pub(crate) fn trim(&self) {
        files::trim(&self.0, MAX_BYTES, Duration::ZERO);
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn trimming_keeps_what_was_used_last() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::at(home.path().to_owned());
        for (key, seconds) in [("a", 1), ("b", 2), ("../c", 3)] {
            store.put(key, &1234);
            let entry = File::options().write(true).open(store.path(key)).unwrap();
            entry.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        }
        assert_eq!(store.get("a"), Some(1234));
        files::trim(home.path(), 8, Duration::ZERO);
        assert_eq!(["a", "b", "../c"].map(|key| store.get(key)), [Some(1234), None, Some(1234)]);
    }
}
