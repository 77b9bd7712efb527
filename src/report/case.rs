//! One case: its outcome, raw samples and metrics.

use std::sync::OnceLock;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{CaseKey, Check, Evidence, Fingerprints, Hazard, HazardCheck};
use crate::base::files;
use crate::base::stats::{self, Summary};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Wrong,
    Failed,
    Skipped,
    Ok,
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether this outcome makes `run` exit with 1.
    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Wrong | Self::Failed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Clock {
    /// GPU timestamps, with the inputs resident.
    Device,
    /// The host's clock.
    Wall,
}

impl Clock {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// Samples taken together on one set of buffers, in seconds per run and in run order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub samples: Vec<f64>,
    /// Other spans and stages by name; `host` becomes the metric `host_seconds`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub spans: IndexMap<String, Vec<f64>>,
    /// Runs averaged into each headline sample, where there was more than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<u32>,
}

/// What one run does, from which rates follow. Zero means not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub flops: f64,
    /// The least traffic to and from memory that the job needs.
    pub bytes: f64,
    pub items: f64,
    /// Bytes touched, which decide whether the job fits the cache.
    pub working_set: f64,
}

/// The units that do a case's FLOPs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Arithmetic {
    #[default]
    F32,
    F16,
    F64,
    /// Cooperative matrices of f16, with f32 sums.
    Tensor,
    /// Three of those products for each one that is counted.
    #[strum(serialize = "tensor / 3")]
    TensorX3,
}

impl Arithmetic {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// A limit of the adapter that a case is built to reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ceiling {
    /// At the case's working set.
    Bandwidth,
    /// Of the case's [`Arithmetic`].
    FlopRate,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A headline time and noise that another tool worked out itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reported {
    pub seconds: f64,
    pub relative_stdev: Option<f64>,
    pub count: Option<u64>,
}

/// A small picture of a case's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thumbnail {
    pub title: String,
    pub png_base64: String,
}

impl Thumbnail {
    pub fn encode(title: &str, image: &image::RgbaImage) -> Result<Self> {
        let mut png = std::io::Cursor::new(Vec::new());
        image.write_to(&mut png, image::ImageFormat::Png)?;
        Ok(Self { title: title.to_owned(), png_base64: BASE64_STANDARD.encode(png.get_ref()) })
    }

    pub(crate) fn decode(&self) -> Result<image::RgbaImage> {
        let png = BASE64_STANDARD.decode(&self.png_base64)?;
        Ok(image::load_from_memory_with_format(&png, image::ImageFormat::Png)?.into_rgba8())
    }
}

/// The parts of a case that show its data: pictures, and details such as a spectrum.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Previews {
    thumbnails: Vec<Thumbnail>,
    details: IndexMap<String, serde_json::Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    pub key: CaseKey,
    pub status: Status,
    /// Why the status is not `ok`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The clock behind the headline samples; unknown for imported cases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock: Option<Clock>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rounds: Vec<Round>,
    /// Takes the place of the samples' median as the headline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reported: Option<Reported>,
    #[serde(default)]
    pub work: Work,
    /// Whether it is work on the GPU, and not on the CPU or the bus between them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ran_kernels: bool,
    /// The units whose peak its FLOPs are judged against.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arithmetic: Arithmetic,
    /// The ceiling that its rate sets for other cases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measures: Option<Ceiling>,
    /// The parameters that are sizes, where a user's spec declares them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<String>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    metrics: IndexMap<String, f64>,
    /// Absent where the output was not verified.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// Absent where its kernels were not simulated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hazards: Option<Box<HazardCheck>>,
    /// Present for a user's kernel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fingerprints: Option<Box<Fingerprints>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel_hash: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_hash: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub thumbnails: Vec<Thumbnail>,
    /// Small data that a workload's own figures need, such as a histogram.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub details: IndexMap<String, serde_json::Value>,
    /// The names of the details that are [`Previews`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preview_details: Vec<String>,
    /// Present where the previews show a user's own data, and so are kept in the store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previews_hash: Option<String>,
    #[serde(skip)]
    summary: OnceLock<Option<Summary>>,
}

impl Case {
    pub fn new(key: CaseKey) -> Self {
        Self {
            key,
            status: Status::Ok,
            reason: None,
            clock: None,
            rounds: Vec::new(),
            reported: None,
            work: Work::default(),
            ran_kernels: false,
            arithmetic: Arithmetic::F32,
            measures: None,
            sizes: Vec::new(),
            metrics: IndexMap::new(),
            check: None,
            hazards: None,
            fingerprints: None,
            kernel_hash: None,
            input_hash: None,
            thumbnails: Vec::new(),
            details: IndexMap::new(),
            preview_details: Vec::new(),
            previews_hash: None,
            summary: OnceLock::new(),
        }
    }

    pub fn not_ok(key: CaseKey, status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: Some(reason.into()), ..Self::new(key) }
    }

    pub fn is_ok(&self) -> bool {
        self.status == Status::Ok
    }

    pub(crate) fn evidence(&self) -> Evidence {
        self.check.as_ref().filter(|_| self.is_ok()).map_or(Evidence::None, Check::evidence)
    }

    /// Whether all of its output matched an independent reference. `ok` alone does not say so.
    pub fn is_correct(&self) -> bool {
        self.evidence() == Evidence::Correct
    }

    /// What is known of the output if the case is `ok`, such as "correct" or "unverified".
    pub(crate) fn claim(&self) -> String {
        self.check.as_ref().map_or_else(|| "unverified".to_owned(), Check::claim)
    }

    pub fn hazards(&self) -> &[Hazard] {
        self.hazards.as_ref().map_or(&[], |check| &check.findings)
    }

    /// Removes the previews, and returns them if there were any.
    pub(crate) fn take_previews(&mut self) -> Option<Previews> {
        let names = self.preview_details.iter();
        let details = names.filter_map(|name| self.details.shift_remove_entry(name)).collect();
        Some(Previews { thumbnails: std::mem::take(&mut self.thumbnails), details })
            .filter(|previews| *previews != Previews::default())
    }

    pub(crate) fn set_previews(&mut self, previews: Previews) {
        self.thumbnails = previews.thumbnails;
        self.details.extend(previews.details);
    }

    /// Messages come from libraries, drivers and other tools, and any of them may quote a path.
    pub(crate) fn redact_paths(&mut self) {
        let details = self.details.values_mut().filter_map(|detail| match detail {
            serde_json::Value::String(text) => Some(text),
            _ => None,
        });
        let hazards = self.hazards.iter_mut().flat_map(|check| &mut check.findings);
        let hazards = hazards
            .flat_map(|it| [&mut it.message, &mut it.file].into_iter().chain(&mut it.other_file));
        for text in details.chain(&mut self.reason).chain(hazards) {
            *text = files::redact_paths(text).into_owned();
        }
    }

    pub fn rounds(&self) -> &[Round] {
        &self.rounds
    }

    pub fn push_round(&mut self, round: Round) {
        self.rounds.push(round);
        self.summary.take();
    }

    /// Every headline sample, in run order.
    pub fn samples(&self) -> impl Iterator<Item = f64> {
        self.rounds.iter().flat_map(|round| round.samples.iter().copied())
    }

    /// The headline samples' summary; only an `ok` case has one.
    pub(crate) fn summary(&self) -> Option<Summary> {
        self.summary.get_or_init(|| Summary::of(self.samples())).filter(|_| self.is_ok())
    }

    /// How closely the samples fix their median, as a share of it: [`Summary::uncertainty`] of the
    /// samples or of the rounds' medians, whichever is wider.
    pub(crate) fn median_uncertainty(&self) -> Option<f64> {
        let medians =
            self.rounds.iter().filter_map(|round| stats::median(round.samples.iter().copied()));
        Some(self.summary()?.uncertainty.max(Summary::of(medians)?.uncertainty))
    }

    /// The headline time; only an `ok` case has one.
    pub fn seconds(&self) -> Option<f64> {
        match self.reported {
            Some(reported) => self.is_ok().then_some(reported.seconds),
            None => Some(self.summary()?.median),
        }
    }

    /// The summary of a span or stage such as `host`.
    pub(crate) fn span(&self, name: &str) -> Option<Summary> {
        let samples = self.rounds.iter().filter_map(|round| round.spans.get(name));
        Summary::of(samples.flatten().copied()).filter(|_| self.is_ok())
    }

    /// Stores a metric. JSON has no NaN or infinity, so those are left out.
    pub fn set_metric(&mut self, name: &str, value: f64) {
        if value.is_finite() {
            self.metrics.insert(name.to_owned(), value);
        }
    }

    /// `seconds`, a stored metric, a span's median (`host_seconds`) or a rate (`flop_rate`).
    pub fn metric(&self, name: &str) -> Option<f64> {
        let rate = |amount: f64| {
            Some(amount / self.seconds()?).filter(|rate| *rate > 0.0 && rate.is_finite())
        };
        self.metrics.get(name).copied().or_else(|| match name {
            "seconds" => self.seconds(),
            "flop_rate" => rate(self.work.flops),
            "bandwidth" => rate(self.work.bytes),
            "item_rate" => rate(self.work.items),
            _ => Some(self.span(name.strip_suffix("_seconds")?)?.median),
        })
    }

    /// Every metric except the headline time.
    pub fn metrics(&self) -> IndexMap<String, f64> {
        let spans = self.rounds.first().into_iter().flat_map(|round| round.spans.keys());
        let mut all: IndexMap<_, _> = spans
            .map(|span| format!("{span}_seconds"))
            .chain(["flop_rate", "bandwidth", "item_rate"].map(String::from))
            .filter_map(|name| self.metric(&name).map(|value| (name, value)))
            .collect();
        all.extend(self.metrics.iter().map(|(name, value)| (name.clone(), *value)));
        all
    }

    pub fn detail<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.details.get(name)?).ok()
    }
}

#[cfg(test)]
impl Case {
    /// An `ok` case with one round.
    pub(crate) fn sampled(key: CaseKey, samples: &[f64]) -> Self {
        let mut case = Self::new(key);
        case.push_round(Round { samples: samples.to_vec(), ..Round::default() });
        case
    }
}
