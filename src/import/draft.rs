//! A report in the making: what every importer shares.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::Range;

use anyhow::{Result, anyhow, bail};
use indexmap::IndexSet;
use jiter::{JiterErrorType, JsonValue};
use rayon::prelude::*;

use super::json::Json;
use super::scan::{Document, Fault, explain};
use crate::report::{Better, Case, CaseKey, Metric, Report, Reported, Round, Status};
use crate::{input, units};

const FAULTS_NAMED: usize = 3;

pub struct Draft<'t> {
    pub report: Report,
    format: &'static str,
    text: &'t str,
    faults: Vec<Fault>,
}

impl<'t> Draft<'t> {
    pub fn new(format: &'static str, text: &'t str) -> Self {
        Self { report: Report::default(), format, text, faults: Vec::new() }
    }

    pub fn of(format: &'static str, document: &Document<'t>) -> Self {
        Self { faults: document.faults.clone(), ..Self::new(format, document.text) }
    }

    pub fn leave_out(&mut self, at: usize, error: &anyhow::Error) {
        self.faults.push(Fault::Unreadable { at, why: format!("{error:#}") });
    }

    /// Reads the rows on every core, and notes those that `read` refuses.
    pub fn read_rows<T: Send>(
        &mut self,
        rows: &[Range<usize>],
        read: impl Fn(&JsonValue<'t>) -> Result<T> + Sync,
    ) -> Vec<T> {
        let text = self.text;
        let parse = |row: &Range<usize>| read(&parse_json(&text[row.clone()])?);
        let mut kept = Vec::with_capacity(rows.len());
        for (row, outcome) in rows.iter().zip(rows.par_iter().map(parse).collect::<Vec<_>>()) {
            match outcome {
                Ok(value) => kept.push(value),
                Err(error) => self.leave_out(row.start, &error),
            }
        }
        kept
    }

    /// Keeps an object's plain fields as facts about the machine, except those named.
    pub fn describe(&mut self, prefix: &str, object: &JsonValue<'_>, except: &[&str]) {
        for (name, value) in object.fields().filter(|(name, _)| !except.contains(name)) {
            let is_plain = |value: &JsonValue<'_>| {
                !matches!(value, JsonValue::Object(_) | JsonValue::Array(_) | JsonValue::Null)
            };
            if is_plain(value) || value.as_items().first().is_some_and(is_plain) {
                let label = format!("{prefix}{}", name.replace('_', " "));
                self.report
                    .header
                    .environment
                    .details
                    .insert(label, value.as_parameter().to_string());
            }
        }
    }

    pub fn declare(&mut self, name: &str, label: &str, unit: &str, better: Better) {
        let metrics = &mut self.report.header.metrics;
        if metrics.iter().all(|known| known.name != name) {
            let [name, label, unit] = [name, label, unit].map(|text| text.to_owned().into());
            metrics.push(Metric { name, label, unit, better, accuracy: false });
        }
    }

    /// Declares more to be better for the metrics whose names say that they are rates.
    pub fn declare_rates(&mut self, cases: &[Case]) {
        const CASES_SEEN: usize = 200;
        let ok = cases.iter().filter(|case| case.is_ok()).take(CASES_SEEN);
        let names: IndexSet<_> = ok.flat_map(|case| case.metrics().into_keys()).collect();
        for name in names {
            let lower = name.to_lowercase();
            if ["/s", "/w", "flops", "per_second", "throughput"]
                .iter()
                .any(|end| lower.ends_with(end))
            {
                self.declare(&name, &name, "", Better::Higher);
            }
        }
    }

    pub fn finish(self, mut cases: Vec<Case>) -> Result<Report> {
        let Self { mut report, format, text, faults } = self;
        let (cut, mut unreadable): (Vec<_>, Vec<_>) =
            faults.into_iter().partition(|fault| matches!(fault, Fault::CutShort { .. }));
        unreadable.sort_by_key(|fault| match fault {
            Fault::Unreadable { at, .. } => *at,
            Fault::CutShort { .. } => usize::MAX,
        });
        let named: Vec<_> =
            unreadable.iter().take(FAULTS_NAMED).map(|fault| fault.describe(text)).collect();
        match (&named[..], unreadable.len()) {
            ([], _) => {}
            ([first, ..], _) if cases.is_empty() => {
                bail!("read as {format}, it has no usable case: {first}")
            }
            ([only], _) => report.notes.push(format!("1 entry was left out ({only})")),
            (_, count) => {
                let more = if count > FAULTS_NAMED { "; …" } else { "" };
                let (count, named) = (units::count(count), named.join("; "));
                report.notes.push(format!("{count} entries were left out ({named}{more})"));
            }
        }
        report.notes.extend(cut.iter().map(|fault| fault.describe(text)));
        if cases.is_empty() {
            report.notes.push("it has no cases".to_owned());
        }
        tell_repeats_apart(&mut cases);
        report.header.imported_from = Some(format.to_owned());
        Ok(Report { cases, complete: cut.is_empty(), ..report })
    }
}

/// Gives a second case with the same key the parameter `repeat`, so that a key names one case.
fn tell_repeats_apart(cases: &mut [Case]) {
    let hasher = std::hash::RandomState::new();
    let hashes: Vec<_> = cases.par_iter().map(|case| hasher.hash_one(&case.key)).collect();
    let mut seen = HashMap::with_capacity(cases.len());
    for (case, hash) in cases.iter_mut().zip(hashes) {
        let count = seen.entry(hash).or_insert(0_u64);
        *count += 1;
        if *count > 1 {
            case.key.params.insert("repeat".to_owned(), (*count).into());
        }
    }
}

pub fn parse_json(text: &str) -> Result<JsonValue<'_>> {
    JsonValue::parse(text.as_bytes(), true)
        .map_err(|error| anyhow!(explain(&JiterErrorType::JsonError(error.error_type))))
}

/// The seconds in a unit of time, however it is spelt.
pub fn seconds_in(unit: &str) -> Result<f64> {
    Ok(match unit.to_lowercase().trim_end_matches("econds").trim_end_matches("econd") {
        "s" => 1.0,
        "ms" | "millis" | "milis" => 1e-3,
        "us" | "µs" | "μs" | "micros" => 1e-6,
        "ns" | "nanos" => 1e-9,
        _ => bail!("{} is not a unit of time", input::excerpt(unit)),
    })
}

fn unless_timed(key: CaseKey, seconds: f64) -> Case {
    match seconds {
        _ if seconds > 0.0 && seconds.is_finite() => Case::new(key),
        0.0 => Case::not_ok(key, Status::Failed, "its time is zero"),
        _ => Case::not_ok(key, Status::Failed, format!("its time is {seconds}")),
    }
}

/// A case whose headline another tool worked out. A time that cannot be one makes it `failed`.
pub fn reported(
    key: CaseKey,
    seconds: f64,
    relative_stdev: Option<f64>,
    count: Option<f64>,
) -> Case {
    let mut case = unless_timed(key, seconds);
    let relative_stdev = relative_stdev.filter(|noise| noise.is_finite() && *noise >= 0.0);
    let count = count.filter(|count| *count >= 1.0).map(|count| count as u64);
    case.reported = case.is_ok().then_some(Reported { seconds, relative_stdev, count });
    case
}

/// A case whose headline is the median of these times, of which there is at least one.
pub fn sampled(key: CaseKey, samples: Vec<f64>) -> Case {
    let unusable = samples.iter().copied().find(|seconds| !(*seconds > 0.0 && seconds.is_finite()));
    let mut case = unless_timed(key, unusable.unwrap_or(1.0));
    add_samples(&mut case, samples);
    case
}

pub fn add_samples(case: &mut Case, samples: Vec<f64>) {
    if case.is_ok() && !samples.is_empty() {
        case.push_round(Round { samples, ..Round::default() });
    }
}

/// Stores a metric that the file names, which must not pass for the headline.
pub fn set_custom(case: &mut Case, name: &str, value: f64) {
    case.set_metric(if name == "seconds" { "seconds (custom)" } else { name }, value);
}

pub fn timestamp(text: Option<&str>) -> Option<jiff::Timestamp> {
    text?.parse().ok()
}
