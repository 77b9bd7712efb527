//! A cache of the latest few values, since neighbouring configurations mostly share their data.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

pub(crate) struct LruCache<T>(IndexMap<String, Arc<T>>);

impl<T> Default for LruCache<T> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<T> LruCache<T> {
    pub(crate) fn get(&mut self, key: String, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let value = self.0.shift_remove(&key).map_or_else(|| make().map(Arc::new), Ok)?;
        self.0.insert(key, Arc::clone(&value));
        Ok(value)
    }

    pub(crate) fn keep(&mut self, latest: usize) {
        self.0.drain(..self.0.len().saturating_sub(latest));
    }
}
