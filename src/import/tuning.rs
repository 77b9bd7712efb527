//! Autotuners' results: Kernel Tuner's cache, and the T4 exchange format.
//!
//! A T4 file names no kernel, so both are one workload with one variant, and match on parameters.

use anyhow::{Context, Result, bail, ensure};
use jiter::JsonValue;

use super::builder::{self, ReportBuilder};
use super::json::JsonExt;
use super::metrics;
use super::scan::ScannedJson;
use crate::input;
use crate::report::{Better, Case, CaseKey, Report, Status};

const WORKLOAD: &str = "tuning";
const MILLISECOND: f64 = 1e-3;
/// What older caches record as the time of a configuration that failed.
const FAILED_TIME: f64 = 1e20;
/// What a cache has in place of a result, in whichever field is the objective.
const ERRORS: [&str; 4] =
    ["InvalidConfig", "CompilationFailedConfig", "RuntimeFailedConfig", "ErrorConfig"];
/// The tuner's own times: the name in a cache, in T4, and here.
const OVERHEADS: [[&str; 3]; 5] = [
    ["compile_time", "compilation", "compile_seconds"],
    ["verification_time", "validation", "verify_seconds"],
    ["framework_time", "framework", "framework_seconds"],
    ["strategy_time", "search_algorithm", "search_seconds"],
    ["benchmark_time", "benchmark", "benchmark_seconds"],
];

fn finish(
    mut builder: ReportBuilder<'_>,
    document: &ScannedJson<'_>,
    cases: Vec<Case>,
) -> Result<Report> {
    let first = document.first_rows().next();
    builder.report.header.started = first.and_then(|row| builder::timestamp(row.text("timestamp")));
    for [.., name] in &OVERHEADS[2..] {
        builder.declare(name, name.trim_end_matches("_seconds"), "s", Better::Neither);
    }
    builder.declare_rates(&cases);
    builder.finish(cases)
}

fn failed(key: CaseKey, why: &str) -> Case {
    let is_invalid = why.eq_ignore_ascii_case(ERRORS[0]);
    Case::not_ok(key, if is_invalid { Status::Skipped } else { Status::Failed }, why)
}

/// The error that a value stands for, if it is one of the tuner's.
fn error_in<'v>(value: &'v JsonValue<'_>) -> Option<&'v str> {
    match value {
        JsonValue::Str(text) if ERRORS.contains(&&**text) => Some(text),
        _ => None,
    }
}

/// A configuration that ran. Where the objective is not a time, it may have none.
fn measured(key: CaseKey, seconds: Option<f64>, samples: Vec<f64>) -> Case {
    match seconds {
        Some(seconds) if seconds >= FAILED_TIME * MILLISECOND => {
            failed(key, "the configuration failed")
        }
        Some(seconds) => {
            let mut case = builder::reported(key, seconds, None, None);
            builder::add_samples(&mut case, samples);
            case
        }
        None if samples.is_empty() => Case::new(key),
        None => builder::sampled(key, samples),
    }
}

pub(crate) fn read_cache(document: &ScannedJson<'_>) -> Result<Report> {
    let fields = &document.top.fields;
    let names: Vec<_> = fields
        .items("tune_params_keys")
        .iter()
        .map(|name| name.as_parameter().to_string())
        .collect();
    ensure!(!names.is_empty(), "read as a Kernel Tuner cache, it has no tune_params_keys");
    let mut builder = ReportBuilder::of("Kernel Tuner", document);
    builder.report.header.environment.adapter = fields.text("device_name").map(str::to_owned);
    builder.describe("", fields, &["device_name", "tune_params_keys"]);
    let first_of_several =
        fields.items("objective").first().map(|name| name.as_parameter().to_string());
    let objective = fields.text("objective").or(first_of_several.as_deref()).unwrap_or("time");
    let cases = builder.read_rows(&document.top.rows, |entry| read_entry(entry, &names, objective));
    finish(builder, document, cases)
}

fn read_entry(entry: &JsonValue<'_>, names: &[String], objective: &str) -> Result<Case> {
    let mut key = CaseKey::new(WORKLOAD, "");
    key.params.reserve_exact(names.len());
    for name in names {
        // Parameters are the user's own names, in which letter case matters.
        let found = entry.fields().find(|(field, _)| field == name);
        key = key.with(name, found.with_context(|| format!("it has no {name}"))?.1.as_parameter());
    }
    let words = |field| entry.text(field).filter(|_| entry.number(field).is_none());
    let error = words("__error__")
        .or_else(|| entry.fields().find_map(|(_, value)| error_in(value)))
        .or(words("time"))
        .or(words(objective))
        .or(entry.get("__error__").map(|_| "the configuration failed"));
    let mut case = match error {
        Some(why) => failed(key, why),
        None => match entry.number("time") {
            None if entry.number(objective).is_some_and(|value| value.abs() >= FAILED_TIME) => {
                failed(key, "the configuration failed")
            }
            None if entry.number(objective).is_none() => bail!("it has no {objective}"),
            time => {
                let samples =
                    entry.get("times").map(|times| times.as_samples(MILLISECOND)).transpose()?;
                measured(key, time.map(|time| time * MILLISECOND), samples.unwrap_or_default())
            }
        },
    };
    for (name, value) in entry.fields().filter(|(name, _)| !name.eq_ignore_ascii_case("time")) {
        let Some(value) = value.as_number().filter(|_| !names.iter().any(|known| known == name))
        else {
            continue;
        };
        match OVERHEADS.iter().find(|[in_cache, ..]| *in_cache == name) {
            Some([.., ours]) => case.set_metric(ours, value * MILLISECOND),
            None if case.is_ok() => metrics::set_custom(&mut case, name, value),
            None => {}
        }
    }
    Ok(case)
}

pub(crate) fn read_t4(document: &ScannedJson<'_>) -> Result<Report> {
    let mut builder = ReportBuilder::of("T4", document);
    let metadata = document.top.fields.get("metadata");
    metadata.inspect(|metadata| builder.describe("", metadata, &["timeunit"]));
    let unit = metadata
        .and_then(|metadata| metadata.text("timeunit"))
        .map(metrics::seconds_in)
        .transpose()?;
    let rows = builder.read_rows(&document.top.rows, |result| read_result(result, unit));
    if rows.iter().any(|row| row.assumed_unit) {
        builder
            .report
            .notes
            .push("it names no unit of time, so its times are read as milliseconds".to_owned());
    }
    for (name, unit) in rows.iter().flat_map(|row| &row.units) {
        // The unit goes in the label, since the value may already carry a prefix.
        let better = if unit.ends_with("/s") { Better::Higher } else { Better::Neither };
        builder.declare(&metrics::custom_name(name), &format!("{name} ({unit})"), "", better);
    }
    finish(builder, document, rows.into_iter().map(|row| row.case).collect())
}

struct T4Row {
    case: Case,
    assumed_unit: bool,
    /// The measurements that name a unit, with it.
    units: Vec<(String, String)>,
}

fn read_result(result: &JsonValue<'_>, file_unit: Option<f64>) -> Result<T4Row> {
    let mut key = CaseKey::new(WORKLOAD, "");
    for (name, value) in result.get("configuration").context("it has no configuration")?.fields() {
        key = key.with(name, value.as_parameter());
    }
    let measurements = result.items("measurements");
    let is_time = |measurement: &&JsonValue<'_>| {
        measurement.text("name").is_some_and(|name| name.eq_ignore_ascii_case("time"))
    };
    let time = measurements.iter().find(is_time);
    let own_unit = time.and_then(|time| time.text("unit")).map(metrics::seconds_in).transpose()?;
    let scale = file_unit.or(own_unit).unwrap_or(MILLISECOND);
    let times = result.get("times");
    // An error among the measurements outweighs the word "correct".
    let error = measurements.iter().find_map(|measurement| error_in(measurement.get("value")?));
    let mut case = match result.required_text("invalidity")?.to_lowercase().as_str() {
        "correct" if let Some(why) = error => failed(key, why),
        "correct" => {
            let value = time.map(|time| time.required_number("value")).transpose()?;
            let samples =
                times.and_then(|times| times.get("runtimes")).map(|runs| runs.as_samples(scale));
            let samples = samples.transpose()?.unwrap_or_default();
            ensure!(!(measurements.is_empty() && samples.is_empty()), "it has no measurements");
            measured(key, value.map(|value| value * own_unit.unwrap_or(scale)), samples)
        }
        "compile" => Case::not_ok(key, Status::Failed, "it did not compile"),
        "runtime" => Case::not_ok(key, Status::Failed, "it failed at run time"),
        "timeout" => Case::not_ok(key, Status::Failed, "it timed out"),
        "correctness" => Case::not_ok(key, Status::Wrong, "its output was wrong"),
        "constraints" => Case::not_ok(key, Status::Skipped, "it breaks a constraint"),
        other => bail!("{} is not a known invalidity", input::excerpt(other)),
    };
    for [_, in_t4, ours] in OVERHEADS {
        let time =
            times.and_then(|times| times.number(in_t4).or(times.number(&format!("{in_t4}_time"))));
        time.inspect(|time| case.set_metric(ours, time * scale));
    }
    let mut units = Vec::new();
    for measurement in measurements.iter().filter(|measurement| !is_time(measurement)) {
        if let Some((name, value)) = measurement.text("name").zip(measurement.number("value"))
            && case.is_ok()
        {
            metrics::set_custom(&mut case, name, value);
            metrics::set_rate(&mut case, measurement.text("unit").unwrap_or_default(), value);
            units.extend(measurement.text("unit").map(|unit| (name.to_owned(), unit.to_owned())));
        }
    }
    let is_timed = case.reported.is_some() || !case.rounds().is_empty();
    Ok(T4Row { assumed_unit: is_timed && file_unit.or(own_unit).is_none(), case, units })
}
