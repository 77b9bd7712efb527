//! A result as plain data, and its file format.

mod case;
mod check;
mod declaration;
mod defaults;
mod environment;
pub mod file;
mod fingerprint;
mod hazard;
mod metric;
mod migrate;
mod roles;
mod spec;
mod value;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

pub use case::{Arithmetic, Case, Ceiling, Clock, Reported, Round, Status, Thumbnail, Work};
pub use check::{Check, Reference};
pub(crate) use check::{Evidence, Mismatch};
pub use declaration::{Declaration, Declared, Side, Variant};
pub(crate) use declaration::{OptionKind, WorkloadOption};
pub use defaults::Scale;
pub(crate) use defaults::{ByScale, OptionDefault, Options};
pub(crate) use environment::Environment;
pub use environment::Probes;
pub(crate) use fingerprint::{Element, Fingerprint, Fingerprints};
pub use hazard::{Coverage, Hazard, HazardCheck, HazardKind, Severity};
use indexmap::{IndexMap, IndexSet};
pub(crate) use metric::OVERHEAD_METRICS;
pub use metric::{Better, Metric};
pub use roles::Roles;
pub(crate) use roles::{AxisRole, Basis, HOST_SECONDS};
use serde::{Deserialize, Serialize};
pub(crate) use spec::{DEFAULT_SEED, InputFile};
pub use spec::{Job, RunSpec};
pub use value::CaseKey;
pub(crate) use value::{Params, Value};

use crate::base::{files, units};

/// What is known before the first case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub started: Option<jiff::Timestamp>,
    /// The name of the format that this was imported from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported_from: Option<String>,
    pub environment: Environment,
    /// Absent in an imported result.
    pub spec: Option<RunSpec>,
    pub metrics: Vec<Metric>,
    /// The cases that the run set out to measure.
    pub planned: Vec<CaseKey>,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub header: Header,
    pub cases: Vec<Case>,
    /// In run order: before the first case, after the last, and again for each resumption.
    pub probes: Vec<Probes>,
    /// Whether the run reached its end.
    pub complete: bool,
    /// What the reader had to leave out.
    pub notes: Vec<String>,
}

/// One change to a report, and one line of its file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Record {
    /// Adds the case with the next `id`, or replaces an earlier one.
    Case {
        id: usize,
        case: Box<Case>,
    },
    Round {
        id: usize,
        round: Round,
    },
    Probes(Probes),
    End {},
}

impl Report {
    pub fn apply(&mut self, record: Record) {
        self.complete = matches!(record, Record::End {});
        match record {
            Record::Case { id, case } => match self.cases.get_mut(id) {
                Some(earlier) => *earlier = *case,
                None => self.cases.push(*case),
            },
            Record::Round { id, round } => self.cases[id].push_round(round),
            Record::Probes(probes) => self.probes.push(probes),
            Record::End {} => {}
        }
    }

    /// The workloads that have cases, done or planned, in order of appearance.
    pub fn workloads(&self) -> IndexSet<&str> {
        let keys = self.header.planned.iter().chain(self.cases.iter().map(|case| &case.key));
        keys.map(|key| key.workload.as_str()).collect()
    }

    pub fn select(&self, workload: &str) -> Selection<'_> {
        let cases = self.cases.iter().enumerate();
        Selection {
            report: self,
            cases: cases.filter(|(_, case)| case.key.workload == workload).collect(),
        }
    }

    pub fn select_all(&self) -> Selection<'_> {
        Selection { report: self, cases: self.cases.iter().enumerate().collect() }
    }

    /// Planned cases that have no outcome yet.
    pub fn pending(&self) -> Vec<&CaseKey> {
        if self.header.planned.is_empty() {
            return Vec::new();
        }
        let done: HashSet<_> = self.cases.iter().map(|case| &case.key).collect();
        self.header.planned.iter().filter(|key| !done.contains(key)).collect()
    }

    pub fn can_resume(&self) -> bool {
        !self.complete && self.header.spec.is_some()
    }

    pub(crate) fn has_time(&self) -> bool {
        self.cases.iter().any(|case| case.seconds().is_some())
    }

    pub(crate) fn has_failure(&self) -> bool {
        self.cases.iter().any(|case| case.status.is_failure())
    }

    /// Whether it holds enough to take the place of an earlier result. A finished run that found
    /// only faults does, or a script would go on to compare the earlier one and pass.
    pub(crate) fn supersedes(&self) -> bool {
        self.has_time() || self.complete && self.has_failure()
    }

    /// For another tool's result, whose names and messages may hold paths of its machine.
    pub(crate) fn redact_paths(&mut self) {
        // Names that differ only in their folders are numbered, to keep them apart.
        let mut originals = HashMap::<String, IndexSet<String>>::new();
        let mut redact = |text: &mut String| {
            let short = files::redact_paths(text);
            if short != *text {
                let (number, _) =
                    originals.entry(short.to_string()).or_default().insert_full(text.clone());
                *text = if number == 0 {
                    short.into_owned()
                } else {
                    format!("{short} {}", number + 1)
                };
            }
        };
        for case in &mut self.cases {
            case.redact_paths();
            redact(&mut case.key.variant);
            for value in case.key.params.values_mut() {
                if let Value::Text(text) = value {
                    redact(text);
                }
            }
        }
        self.header.environment.details.values_mut().for_each(redact);
    }

    /// The report without previews of the user's own data, unless its run embedded them.
    pub(crate) fn shareable(&self) -> Cow<'_, Self> {
        let mut report = Cow::Borrowed(self);
        let private = |spec: &&RunSpec| !spec.embed && spec.input_paths().next().is_some();
        if let Some(spec) = self.header.spec.as_ref().filter(private) {
            let cases = report.to_mut().cases.iter_mut();
            cases.filter(|case| spec.has_user_data(&case.key.workload)).for_each(|case| {
                case.take_previews();
            });
        }
        report
    }

    pub fn metric(&self, name: &str) -> Metric {
        let declared = self.header.metrics.iter().find(|metric| metric.name == name);
        declared.cloned().unwrap_or_else(|| Metric::undeclared(name))
    }

    /// Whether the case's working set fits the GPU's cache, where both sizes are known.
    pub(crate) fn fits_cache(&self, case: &Case) -> Option<bool> {
        let cache = self.probes.iter().find_map(|probes| probes.cache_bytes)?;
        let on_gpu = case.ran_kernels && case.work.working_set > 0.0;
        on_gpu.then_some(case.work.working_set <= cache)
    }
}

/// Some of a report's cases, each with its index in the report.
#[derive(Clone)]
pub struct Selection<'a> {
    pub report: &'a Report,
    pub cases: Vec<(usize, &'a Case)>,
}

impl<'a> Selection<'a> {
    pub fn iter(&self) -> impl Iterator<Item = &'a Case> {
        self.cases.iter().map(|(_, case)| *case)
    }

    pub(crate) fn filter(&self, keep: impl Fn(&Case) -> bool) -> Self {
        let cases = self.cases.iter().copied().filter(|(_, case)| keep(case)).collect();
        Self { report: self.report, cases }
    }

    pub(crate) fn variant(&self, variant: &str) -> Self {
        self.filter(|case| case.key.variant == variant)
    }

    /// The variants present, in order of appearance.
    pub(crate) fn variants(&self) -> IndexSet<&'a str> {
        self.iter().map(|case| case.key.variant.as_str()).collect()
    }

    pub fn count(&self, status: Status) -> usize {
        self.iter().filter(|case| case.status == status).count()
    }

    /// Whether the run has yet to reach some of these cases' workload.
    pub(crate) fn has_pending(&self) -> bool {
        let workload = self.iter().next().map(|case| &case.key.workload);
        self.report.pending().iter().any(|key| Some(&key.workload) == workload)
    }

    /// The outcomes in words: "all 22 cases correct", or "1 wrong, 2 skipped, 19 correct".
    pub fn outcomes_text(&self) -> String {
        let correct = self.iter().filter(|case| case.is_correct()).count();
        match self.cases.len() {
            0 => return "no cases yet".to_owned(),
            total if correct == total && self.has_pending() => {
                return format!("{} correct so far", units::count(total));
            }
            1 if correct == 1 => return "1 case, correct".to_owned(),
            total if correct == total => {
                return format!("all {} cases correct", units::count(total));
            }
            _ => {}
        }
        let imported = self.report.header.imported_from.is_some();
        let of_status = |status: Status| (status.name().to_owned(), self.count(status));
        let mut counts = IndexMap::from([Status::Wrong, Status::Failed].map(of_status));
        counts.insert("correct".to_owned(), correct);
        for case in self.iter().filter(|case| case.is_ok() && !case.is_correct()) {
            let claim = if imported { "not verified by kernelscope".into() } else { case.claim() };
            *counts.entry(claim).or_default() += 1;
        }
        counts.extend([of_status(Status::Skipped)]);
        let parts = counts.iter().filter(|(_, count)| **count > 0);
        parts
            .map(|(words, count)| format!("{} {words}", units::count(*count)))
            .collect::<Vec<_>>()
            .join(", ")
    }
}
