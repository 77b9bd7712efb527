//! The machine behind a result. People share results, so nothing here names a user or a host.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    pub adapter: Option<String>,
    pub backend: Option<String>,
    pub driver: Option<String>,
    /// Whether the adapter is really the CPU.
    pub software: bool,
    pub cpu: Option<String>,
    pub threads: Option<usize>,
    pub os: Option<String>,
    pub app_version: Option<String>,
    pub build_profile: Option<String>,
    /// Whatever else an imported file says about its device.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub details: IndexMap<String, String>,
}

impl Environment {
    /// The adapter, or else the CPU, in a few words.
    pub(crate) fn summary(&self) -> String {
        let software = self.software.then(|| "a software adapter".to_owned());
        let device = self.adapter.clone().or_else(|| self.cpu.clone());
        let parts = [device, software, self.backend.clone(), self.driver.clone()];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// Everything known, as labelled text.
    pub fn facts(&self) -> Vec<(String, String)> {
        let fields = [
            ("Adapter", self.adapter.clone()),
            ("Backend", self.backend.clone()),
            ("Driver", self.driver.clone()),
            ("CPU", self.cpu.clone()),
            ("Threads", self.threads.map(|threads| threads.to_string())),
            ("OS", self.os.clone()),
            ("App version", self.app_version.clone()),
            ("Build", self.build_profile.clone()),
        ];
        let known = fields.into_iter().filter_map(|(label, text)| Some((label.to_owned(), text?)));
        known.chain(self.details.clone()).collect()
    }
}

/// Short measurements of the machine itself, taken before and after a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Probes {
    /// One empty dispatch, from submit to done.
    pub latency_seconds: Option<f64>,
    /// Bytes per second of a copy that does not fit the cache.
    pub bandwidth: Option<f64>,
    /// f32 FLOP per second.
    pub flop_rate: Option<f64>,
    /// The largest working set that still read clearly faster than memory.
    pub cache_bytes: Option<f64>,
    /// Bytes per second of reading that working set.
    pub cache_bandwidth: Option<f64>,
    /// A fixed loop on every CPU thread.
    pub cpu_seconds: Option<f64>,
}
