//! github-action-benchmark's files: the array that it takes in, and the history that it keeps.

use anyhow::{Context, Result};
use jiter::JsonValue;

use super::builder::{self, ReportBuilder};
use super::json::JsonExt;
use super::metrics::{self, seconds_in};
use super::scan::ScannedJson;
use crate::base::units;
use crate::input;
use crate::report::{Case, CaseKey, Report};

const FORMAT: &str = "github-action-benchmark";
const WORKLOAD: &str = "github-action";
/// What `data.js` has before its JSON.
pub(crate) const SCRIPT_PREFIX: &str = "window.BENCHMARK_DATA";
const ITERATIONS: [&str; 6] = ["op", "ops", "iter", "iters", "iteration", "iterations"];

pub(crate) fn read_array(document: &ScannedJson<'_>) -> Result<Report> {
    let mut builder = ReportBuilder::of(FORMAT, document);
    let cases = builder.read_rows(&document.top.rows, read_bench);
    builder.declare_rates(&cases);
    builder.finish(cases)
}

/// The latest run of each suite, if the document is such a history.
pub(crate) fn read_history(document: &ScannedJson<'_>) -> Option<Result<Report>> {
    let suites = document.top.fields.get("entries")?.fields();
    let latest: Vec<_> =
        suites.filter_map(|(suite, runs)| Some((suite, runs.as_items().split_last()?))).collect();
    latest.iter().find(|(_, (run, _))| run.get("benches").is_some())?;
    let (mut builder, mut cases) = (ReportBuilder::of(FORMAT, document), Vec::new());
    for &(suite, (run, _)) in &latest {
        let place = format!("suite {}", input::excerpt(suite));
        if run.get("benches").is_none() {
            builder.skip_part(format!("{place}: its latest run has no benches"));
        }
        for bench in run.items("benches") {
            match read_bench(bench) {
                // A lone suite's cases match those of the array that the action would add to it.
                Ok(case) if latest.len() == 1 => cases.push(case),
                Ok(mut case) => {
                    case.key.params.insert("suite".to_owned(), suite.into());
                    cases.push(case);
                }
                Err(error) => builder.skip_part(format!("{place}: {error:#}")),
            }
        }
    }
    let dates = latest.iter().filter_map(|(_, (run, _))| run.number("date"));
    builder.report.header.started =
        dates.reduce(f64::max).and_then(|date| jiff::Timestamp::from_millisecond(date as i64).ok());
    let earlier: usize = latest.iter().map(|(_, (_, earlier))| earlier.len()).sum();
    if earlier > 0 {
        let runs = units::count(earlier + latest.len());
        builder.report.notes.push(format!("of its {runs} runs, only each suite's latest was read"));
    }
    builder.declare_rates(&cases);
    Some(builder.finish(cases))
}

/// The time of one iteration, if the unit is a time (`ms`, `ns/op`) or iterations in one (`ops/s`).
fn seconds(value: f64, unit: &str) -> Option<f64> {
    let is_iteration = |word: &str| ITERATIONS.iter().any(|known| word.eq_ignore_ascii_case(known));
    match unit.split_once('/') {
        Some((count, time)) if is_iteration(count) => Some(seconds_in(time).ok()? / value),
        Some((time, count)) if is_iteration(count) => Some(value * seconds_in(time).ok()?),
        _ => Some(value * seconds_in(unit).ok()?),
    }
}

fn read_bench(bench: &JsonValue<'_>) -> Result<Case> {
    let name = bench.get("name").context("it has no name")?.as_parameter().to_string();
    let (key, value) = (CaseKey::new(WORKLOAD, &name), bench.required_number("value")?);
    // For Go, a line's further measurements follow the unit, after a tab.
    let unit = bench.text("unit").and_then(|unit| unit.split('\t').next()).unwrap_or("value");
    let Some(seconds) = seconds(value, unit.trim()) else {
        let mut case = Case::new(key);
        metrics::set_custom(&mut case, unit, value);
        return Ok(case);
    };
    // A range means something else for each tool; only pytest's says that it is a deviation.
    let labelled = |field, label| {
        let mut lines = bench.text(field)?.lines();
        lines.find_map(|line| line.strip_prefix(label)?.trim().parse::<f64>().ok())
    };
    let stdev = labelled("range", "stddev:").filter(|_| unit == "iter/sec");
    let noise = stdev.map(|stdev| stdev / seconds);
    Ok(builder::reported(key, seconds, noise, labelled("extra", "rounds:")))
}
