//! Google Benchmark's JSON.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use jiter::JsonValue;
use rayon::prelude::*;

use super::builder::{self, ReportBuilder};
use super::json::{JsonExt, text_parameter};
use super::metrics;
use super::scan::ScannedJson;
use crate::base::{stats, units};
use crate::input;
use crate::report::{Better, Case, CaseKey, Report, Status};

const WORKLOAD: &str = "gbench";
/// How files without `run_type` mark their aggregates.
const AGGREGATES: [&str; 6] = ["mean", "median", "stddev", "cv", "BigO", "RMS"];
/// The counters that the library itself keeps, with their standard names.
const RATES: [(&str, &str); 2] =
    [("bytes_per_second", "bandwidth"), ("items_per_second", "item_rate")];
/// Numbers in a row that are not counters.
const BOOKKEEPING: [&str; 12] = [
    "name",
    "run_name",
    "label",
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
    "real_time",
    "cpu_time",
    "aggregate_name",
];

struct BenchmarkRow {
    run: String,
    /// The family and the instance, which tell apart benchmarks of one name.
    instance: [Option<u64>; 2],
    repetition: Option<u64>,
    aggregate: Option<String>,
    /// The whole name, where only its suffix suggests an aggregate.
    untyped_name: Option<String>,
    outcome: Result<f64, (Status, String)>,
    repetitions: Option<f64>,
    label: Option<String>,
    metrics: Vec<(String, f64)>,
}

impl BenchmarkRow {
    /// Whether it is a fit of complexity, which has no time.
    fn is_fit(&self) -> bool {
        matches!(self.aggregate.as_deref(), Some("bigo" | "rms"))
    }
}

pub(crate) fn read(document: &ScannedJson<'_>) -> Result<Report> {
    let mut builder = ReportBuilder::of("Google Benchmark", document);
    if let Some(context) = document.top.fields.get("context") {
        describe(&mut builder, context);
    }
    let mut rows = builder.read_rows(&document.top.rows, read_row);
    restore_lone_names(&mut rows);
    let runs = runs(&rows);
    let cases: Vec<_> = runs.par_iter().map(|rows| case(rows)).collect();
    let unused = runs.iter().zip(&cases).filter(|(_, case)| case.is_none());
    let unused: Vec<_> =
        unused.filter_map(|(rows, _)| rows.iter().find(|row| !row.is_fit())).collect();
    if let Some(first) = unused.first() {
        builder.report.notes.push(format!(
            "{} left out for having aggregates but no mean or median, such as {}",
            units::counted(unused.len(), "benchmark"),
            input::excerpt(&first.run)
        ));
    }
    let cases: Vec<_> = cases.into_iter().flatten().collect();
    builder.declare("cpu_seconds", "CPU time", "s", Better::Lower);
    builder.declare_rates(&cases);
    builder.finish(cases)
}

/// Aggregates never come alone, so a lone `Rolling_mean` in an old file is a benchmark's own name.
fn restore_lone_names(rows: &mut [BenchmarkRow]) {
    if rows.iter().all(|row| row.untyped_name.is_none()) {
        return;
    }
    let mut sizes = HashMap::<_, usize>::new();
    for row in rows.iter() {
        *sizes.entry(row.run.clone()).or_default() += 1;
    }
    for row in rows {
        if !row.is_fit()
            && sizes[&row.run] == 1
            && let Some(name) = row.untyped_name.take()
        {
            (row.run, row.aggregate) = (name, None);
        }
    }
}

/// Each benchmark's rows. A repetition or an aggregate that comes again begins another benchmark,
/// which is all that shows of a shared name in files with no indices of families.
fn runs(rows: &[BenchmarkRow]) -> Vec<Vec<&BenchmarkRow>> {
    let mut seen = HashMap::<_, usize>::with_capacity(rows.len());
    let mut runs = IndexMap::<_, Vec<_>>::with_capacity(rows.len());
    for row in rows {
        let benchmark = (&row.run, row.instance);
        let occurrence = match (row.repetition, &row.aggregate) {
            (None, None) => 1,
            place => *seen.entry((benchmark, place)).and_modify(|count| *count += 1).or_insert(1),
        };
        runs.entry((benchmark, occurrence)).or_default().push(row);
    }
    runs.into_values().collect()
}

fn describe(builder: &mut ReportBuilder<'_>, context: &JsonValue<'_>) {
    builder.describe("", context, &["num_cpus", "mhz_per_cpu"]);
    let header = &mut builder.report.header;
    header.started = builder::timestamp(context.text("date"));
    let clock =
        context.number("mhz_per_cpu").map(|mhz| format!(" at {mhz} MHz")).unwrap_or_default();
    header.environment.cpu = context.number("num_cpus").map(|count| format!("{count} CPUs{clock}"));
    for cache in context.items("caches") {
        if let (Some(level), Some(kind), Some(size)) =
            (cache.number("level"), cache.text("type"), cache.number("size"))
        {
            let label = format!("L{level} {} cache", kind.to_lowercase());
            header.environment.details.insert(label, crate::base::units::quantity(size, "B"));
        }
    }
}

fn read_row(row: &JsonValue<'_>) -> Result<BenchmarkRow> {
    let name = row.required_text("name")?;
    let split = name.rsplit_once('_');
    let suffixed = match row.text("run_type") {
        Some(kind) if kind.eq_ignore_ascii_case("aggregate") => split.or(Some((name, ""))),
        Some(_) => None,
        None => split.filter(|(_, suffix)| AGGREGATES.contains(suffix)),
    };
    let aggregate =
        suffixed.map(|(_, suffix)| row.text("aggregate_name").unwrap_or(suffix).to_lowercase());
    let run = row.text("run_name").or(suffixed.map(|(run, _)| run)).unwrap_or(name).to_owned();
    let message = |field, otherwise: &str| row.text(field).unwrap_or(otherwise).to_owned();
    // The earliest files have no unit, and are in nanoseconds.
    let scale = row
        .get("time_unit")
        .map_or(Ok(1e-9), |unit| metrics::seconds_in(&unit.as_parameter().to_string()))?;
    let outcome = if row.flag("error_occurred") {
        Err((Status::Failed, message("error_message", "an error occurred")))
    } else if row.flag("skipped") {
        Err((Status::Skipped, message("skip_message", "skipped")))
    } else if aggregate.is_some() {
        // A fit of complexity has no time.
        Ok(row.number("real_time").unwrap_or(f64::NAN) * scale)
    } else {
        Ok(row.required_number("real_time")? * scale)
    };
    let counters = row
        .fields()
        .filter(|(name, _)| !BOOKKEEPING.iter().any(|known| name.eq_ignore_ascii_case(known)));
    let counters = counters.filter_map(|(name, value)| Some((name.to_owned(), value.as_number()?)));
    let cpu = row.number("cpu_time").map(|time| ("cpu_seconds".to_owned(), time * scale));
    let index = |name| row.number(name).map(|index| index as u64);
    // An aggregate's iterations are the repetitions that succeeded.
    let counts =
        [row.number("repetitions"), row.get("aggregate_name").and(row.number("iterations"))];
    Ok(BenchmarkRow {
        run,
        instance: ["family_index", "per_family_instance_index"].map(index),
        repetition: index("repetition_index").filter(|_| aggregate.is_none()),
        untyped_name: suffixed.filter(|_| row.get("run_type").is_none()).map(|_| name.to_owned()),
        aggregate,
        outcome,
        repetitions: counts.into_iter().flatten().filter(|count| *count > 1.0).reduce(f64::min),
        label: row.text("label").map(str::to_owned),
        metrics: cpu.into_iter().chain(counters).collect(),
    })
}

/// `Sort/64/threads:2/real_time` is the variant `Sort` with three parameters.
fn key(name: &str) -> CaseKey {
    let mut parts = name.split('/');
    let mut key = CaseKey::new(WORKLOAD, parts.next().unwrap_or_default());
    for (part, place) in parts.zip(1..) {
        let (name, value) = match part.split_once(':') {
            Some((name, value)) if !value.starts_with(':') => (name, value),
            _ if ["real_time", "manual_time"].contains(&part) => ("timing", part),
            _ => ("", part),
        };
        key = match name.is_empty() || key.params.contains_key(name) {
            true => key.with(&format!("arg{place}"), text_parameter(part)),
            false => key.with(name, text_parameter(value)),
        };
    }
    key
}

/// One run's repetitions are its samples. Its aggregates count only where they are all there is.
fn case(rows: &[&BenchmarkRow]) -> Option<Case> {
    let name = &rows.first()?.run;
    let issues = rows.iter().filter_map(|row| row.outcome.as_ref().err());
    if let Some((status, reason)) = issues.min_by_key(|(status, _)| *status) {
        return Some(Case::not_ok(key(name), *status, reason));
    }
    let aggregate = |kind| rows.iter().copied().find(|row| row.aggregate.as_deref() == Some(kind));
    let seconds = |row: &BenchmarkRow| row.outcome.as_ref().ok().copied();
    let mut sources: Vec<_> = rows.iter().copied().filter(|row| row.aggregate.is_none()).collect();
    let mut case = if sources.is_empty() {
        let middle = aggregate("median").or(aggregate("mean"))?;
        sources.push(middle);
        let mean = seconds(aggregate("mean").unwrap_or(middle))?;
        let noise = aggregate("stddev").and_then(seconds).map(|stdev| stdev / mean);
        builder::reported(key(name), seconds(middle)?, noise, middle.repetitions)
    } else {
        builder::sampled(key(name), sources.iter().copied().filter_map(seconds).collect())
    };
    let mut counters = IndexMap::<_, Vec<_>>::new();
    for (name, value) in sources.iter().flat_map(|row| &row.metrics).filter(|_| case.is_ok()) {
        counters.entry(name).or_default().push(*value);
    }
    for (name, values) in counters {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let value = stats::median(finite).unwrap_or(f64::NAN);
        match RATES.iter().find(|(counter, _)| counter == name) {
            Some((_, standard)) => case.set_metric(standard, value),
            None => metrics::set_custom(&mut case, name, value),
        }
    }
    case.details.extend(sources[0].label.clone().map(|label| ("label".to_owned(), label.into())));
    Some(case)
}
