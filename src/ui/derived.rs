//! A value that is built off the window's thread, once for each change of what it derives from.

use std::sync::mpsc::{Receiver, TryRecvError, channel};

use super::AppHandle;

pub(crate) struct Derived<Key, Value> {
    ready: Option<(Key, Value)>,
    building: Option<Receiver<(Key, Value)>>,
    /// The key of the last build that was started, whether or not it succeeded.
    requested: Option<Key>,
}

impl<Key, Value> Default for Derived<Key, Value> {
    fn default() -> Self {
        Self { ready: None, building: None, requested: None }
    }
}

impl<Key: Clone + PartialEq + Send + 'static, Value: Send + 'static> Derived<Key, Value> {
    /// The latest value and the key it was built for, which lags behind `key` while a build runs.
    /// `prepare` is called only when a build starts, and returns the work of it.
    pub(crate) fn get<Build: FnOnce() -> Value + Send + 'static>(
        &mut self,
        handle: &AppHandle,
        key: Key,
        prepare: impl FnOnce() -> Build,
    ) -> Option<&(Key, Value)> {
        match self.building.as_ref().map(Receiver::try_recv) {
            Some(Ok(built)) => (self.ready, self.building) = (Some(built), None),
            Some(Err(TryRecvError::Disconnected)) => self.building = None,
            Some(Err(TryRecvError::Empty)) | None => {}
        }
        if self.building.is_none() && self.requested.as_ref() != Some(&key) {
            let ((sender, receiver), build) = (channel(), prepare());
            (self.building, self.requested) = (Some(receiver), Some(key.clone()));
            handle.spawn(move |_| {
                sender.send((key, build())).ok();
                Ok(())
            });
        }
        self.latest()
    }

    pub(crate) fn latest(&self) -> Option<&(Key, Value)> {
        self.ready.as_ref()
    }
}
