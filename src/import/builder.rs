//! Builds a report from imported rows, for every importer.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::Range;

use anyhow::{Result, bail};
use indexmap::IndexSet;
use jiter::JsonValue;
use rayon::prelude::*;

use super::json::JsonExt;
use super::privacy;
use super::scan::{ScanIssue, ScannedJson, parse_json};
use crate::base::{files, units};
use crate::input;
use crate::report::{Better, Case, CaseKey, Metric, Report, Reported, Round, Status};

const MAX_ISSUES_NAMED: usize = 3;

pub(crate) struct ReportBuilder<'t> {
    pub report: Report,
    format: &'static str,
    text: &'t str,
    issues: Vec<ScanIssue>,
}

impl<'t> ReportBuilder<'t> {
    pub(crate) fn new(format: &'static str, text: &'t str) -> Self {
        Self { report: Report::default(), format, text, issues: Vec::new() }
    }

    pub(crate) fn of(format: &'static str, document: &ScannedJson<'t>) -> Self {
        let mut builder =
            Self { issues: document.issues.clone(), ..Self::new(format, document.text) };
        let line = document.trailer.map(|at| input::line_at(document.text, at));
        let note = |line| format!("the text after the JSON, from line {line}, was passed over");
        builder.report.notes.extend(line.map(note));
        builder
    }

    pub(crate) fn skip_row(&mut self, at: usize, error: &anyhow::Error) {
        self.issues.push(ScanIssue::Unreadable { at, why: format!("{error:#}") });
    }

    pub(crate) fn skip_part(&mut self, description: String) {
        self.issues.push(ScanIssue::Part(description));
    }

    /// Reads the rows on every core, and notes those that `read` refuses.
    pub(crate) fn read_rows<T: Send>(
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
                Err(error) => self.skip_row(row.start, &error),
            }
        }
        kept
    }

    /// Keeps an object's plain fields as facts about the machine, except private ones and those named.
    pub(crate) fn describe(&mut self, prefix: &str, object: &JsonValue<'_>, except: &[&str]) {
        let is_plain = |value: &JsonValue<'_>| {
            !matches!(value, JsonValue::Object(_) | JsonValue::Array(_) | JsonValue::Null)
        };
        let facts = object
            .fields()
            .filter(|(name, _)| !except.contains(name))
            .filter(|(_, value)| is_plain(value) || value.as_items().first().is_some_and(is_plain))
            .map(|(name, value)| (name, value.as_parameter().to_string()));
        for (name, value) in privacy::shareable(facts.collect()) {
            let label = format!("{prefix}{}", name.replace('_', " "));
            self.report.header.environment.details.insert(label, value);
        }
    }

    pub(crate) fn declare(&mut self, name: &str, label: &str, unit: &str, better: Better) {
        let metrics = &mut self.report.header.metrics;
        if metrics.iter().all(|known| known.name != name) {
            let [name, label, unit] = [name, label, unit].map(|text| text.to_owned().into());
            metrics.push(Metric { name, label, unit, better, accuracy: false });
        }
    }

    /// Declares more to be better for the metrics whose names say that they are rates.
    pub(crate) fn declare_rates(&mut self, cases: &[Case]) {
        const SAMPLE_CASES: usize = 200;
        let ok = cases.iter().filter(|case| case.is_ok()).take(SAMPLE_CASES);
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

    pub(crate) fn finish(self, mut cases: Vec<Case>) -> Result<Report> {
        let Self { mut report, format, text, issues } = self;
        let (cut, mut unreadable): (Vec<_>, Vec<_>) =
            issues.into_iter().partition(|issue| matches!(issue, ScanIssue::CutShort { .. }));
        unreadable.sort_by_key(|issue| match issue {
            ScanIssue::Unreadable { at, .. } => *at,
            _ => usize::MAX,
        });
        let named: Vec<_> =
            unreadable.iter().take(MAX_ISSUES_NAMED).map(|issue| issue.describe(text)).collect();
        match (&named[..], unreadable.len()) {
            ([], _) => {}
            ([first, ..], _) if cases.is_empty() => {
                bail!("read as {format}, it has no usable case: {first}")
            }
            ([only], _) => report.notes.push(format!("1 entry was left out ({only})")),
            (_, count) => {
                let more = if count > MAX_ISSUES_NAMED { "; …" } else { "" };
                let (count, named) = (units::count(count), named.join("; "));
                report.notes.push(format!("{count} entries were left out ({named}{more})"));
            }
        }
        report.notes.extend(cut.iter().map(|issue| issue.describe(text)));
        if cases.is_empty() {
            report.notes.push("it has no cases".to_owned());
        }
        report.notes.iter_mut().for_each(|note| *note = files::redact_paths(note).into_owned());
        cases.par_iter_mut().for_each(Case::redact_paths);
        number_repeats(&mut cases);
        report.header.imported_from = Some(format.to_owned());
        Ok(Report { cases, complete: cut.is_empty() && unreadable.is_empty(), ..report })
    }
}

/// Gives a second case with the same key the parameter `repeat`, so that a key names one case.
fn number_repeats(cases: &mut [Case]) {
    let hasher = std::hash::RandomState::new();
    let hashes: Vec<_> = cases.par_iter().map(|case| hasher.hash_one(&case.key)).collect();
    let mut seen = HashMap::with_capacity(cases.len());
    for (case, hash) in cases.iter_mut().zip(hashes) {
        let count = seen.entry(hash).or_insert(0_u64);
        *count += 1;
        if *count > 1 {
            let name = if case.key.params.contains_key("repeat") { "occurrence" } else { "repeat" };
            case.key.params.insert(name.to_owned(), (*count).into());
        }
    }
}

fn unless_timed(key: CaseKey, seconds: f64) -> Case {
    match seconds {
        _ if seconds > 0.0 && seconds.is_finite() => Case::new(key),
        0.0 => Case::not_ok(key, Status::Failed, "its time is zero"),
        _ => Case::not_ok(key, Status::Failed, format!("its time is {seconds}")),
    }
}

/// A case whose headline another tool worked out. A time that cannot be one makes it `failed`.
pub(crate) fn reported(
    key: CaseKey,
    seconds: f64,
    relative_stdev: Option<f64>,
    count: Option<f64>,
) -> Case {
    let mut case = unless_timed(key, seconds);
    let count = count.filter(|count| *count >= 1.0).map(|count| count as u64);
    // Tools write a deviation of zero for one sample, which has none.
    let relative_stdev =
        relative_stdev.filter(|noise| noise.is_finite() && *noise >= 0.0 && count != Some(1));
    case.reported = case.is_ok().then_some(Reported { seconds, relative_stdev, count });
    case
}

/// A case whose headline is the median of these times, of which there is at least one.
pub(crate) fn sampled(key: CaseKey, samples: Vec<f64>) -> Case {
    let unusable = samples.iter().copied().find(|seconds| !(*seconds > 0.0 && seconds.is_finite()));
    let mut case = unless_timed(key, unusable.unwrap_or(1.0));
    add_samples(&mut case, samples);
    case
}

/// A case from an object with `median`, `mean` and `stddev` in seconds, and perhaps the samples.
pub(crate) fn summarised(
    key: CaseKey,
    stats: &JsonValue<'_>,
    samples: &str,
    count: Option<f64>,
) -> Result<Case> {
    let samples = stats.get(samples).map_or(Ok(Vec::new()), |samples| samples.as_samples(1.0))?;
    // A tool that subtracts its own overhead leaves some times at zero, in a run that did not fail.
    if !samples.is_empty() && !samples.contains(&0.0) {
        return Ok(sampled(key, samples));
    }
    let noise = stats.number("stddev").zip(stats.number("mean")).map(|(stdev, mean)| stdev / mean);
    Ok(reported(key, stats.required_number("median")?, noise, count))
}

pub(crate) fn add_samples(case: &mut Case, samples: Vec<f64>) {
    if case.is_ok() && !samples.is_empty() {
        case.push_round(Round { samples, ..Round::default() });
    }
}

pub(crate) fn timestamp(text: Option<&str>) -> Option<jiff::Timestamp> {
    text?.parse().ok()
}
