//! What a metric means, so that printers need know no workload.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    Lower,
    Higher,
    Neither,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub name: Cow<'static, str>,
    pub label: Cow<'static, str>,
    /// As [`crate::base::units::quantity`] reads it.
    pub unit: Cow<'static, str>,
    pub better: Better,
    /// Whether it measures accuracy, so that a material fall is a regression.
    pub accuracy: bool,
}

impl Metric {
    pub const fn new(
        name: &'static str,
        label: &'static str,
        unit: &'static str,
        better: Better,
    ) -> Self {
        Self {
            name: Cow::Borrowed(name),
            label: Cow::Borrowed(label),
            unit: Cow::Borrowed(unit),
            better,
            accuracy: false,
        }
    }

    pub const fn of_accuracy(mut self) -> Self {
        self.accuracy = true;
        self
    }

    /// The meaning of a metric that nothing declared.
    pub(super) fn undeclared(name: &str) -> Self {
        if let Some(common) = COMMON.iter().find(|metric| metric.name == name) {
            return common.clone();
        }
        let (label, unit, better) = match name.strip_suffix("_seconds") {
            Some(span) => (span.replace('_', " "), "s", Better::Lower),
            None => (name.to_owned(), "", Better::Neither),
        };
        Self {
            name: name.to_owned().into(),
            label: label.into(),
            unit: unit.into(),
            better,
            accuracy: false,
        }
    }
}

const COMMON: &[Metric] = &[
    Metric::new("seconds", "time", "s", Better::Lower),
    Metric::new(super::HOST_SECONDS, "host to host", "s", Better::Lower),
    Metric::new("flop_rate", "arithmetic", "FLOP/s", Better::Higher),
    Metric::new("bandwidth", "bandwidth", "B/s", Better::Higher),
    Metric::new("item_rate", "items", "/s", Better::Higher),
    Metric::new("gpu_memory", "GPU memory", "B", Better::Lower),
    Metric::new("setup_seconds", "set-up", "s", Better::Neither),
    Metric::new("compile_seconds", "compiling", "s", Better::Neither),
    Metric::new("verify_seconds", "verifying", "s", Better::Neither),
    Metric::new("check_seconds", "hazard check", "s", Better::Neither),
];

/// Metrics about preparing a case, not running it. Tables leave them to the inspector.
pub(crate) const OVERHEAD_METRICS: [&str; 5] =
    ["gpu_memory", "setup_seconds", "compile_seconds", "verify_seconds", "check_seconds"];
