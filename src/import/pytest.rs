//! pytest-benchmark's JSON.

use anyhow::{Context, Result};
use jiter::JsonValue;

use super::builder::{self, ReportBuilder};
use super::json::{JsonExt, text_parameter};
use super::metrics;
use super::scan::ScannedJson;
use crate::report::{Case, CaseKey, Report};

const WORKLOAD: &str = "pytest";

pub(crate) fn read(document: &ScannedJson<'_>) -> Result<Report> {
    let (mut builder, fields) =
        (ReportBuilder::of("pytest-benchmark", document), &document.top.fields);
    if let Some(machine) = fields.get("machine_info") {
        builder.describe("", machine, &[]);
        let cpu = machine.get("cpu").and_then(|cpu| cpu.text("brand_raw").or(cpu.text("brand")));
        builder.report.header.environment.cpu = cpu.map(str::to_owned);
    }
    fields.get("commit_info").inspect(|commit| builder.describe("commit ", commit, &["error"]));
    builder.report.header.started = builder::timestamp(fields.text("datetime"));
    let cases = builder.read_rows(&document.top.rows, read_benchmark);
    builder.declare_rates(&cases);
    builder.finish(cases)
}

/// `t.py::test_sort[64-fast]` is the variant `t.py::test_sort`. Its parameters go by their names
/// where the id spells them out; other values may be long, or an object's address.
fn key(benchmark: &JsonValue<'_>) -> Result<CaseKey> {
    let name = benchmark.text("fullname").map_or_else(|| benchmark.required_text("name"), Ok)?;
    let Some((test, id)) = name.strip_suffix(']').and_then(|name| name.split_once('[')) else {
        return Ok(CaseKey::new(WORKLOAD, name));
    };
    let key = CaseKey::new(WORKLOAD, test);
    let params: Vec<_> = benchmark.get("params").into_iter().flat_map(JsonExt::fields).collect();
    let is_spelt = |(_, value): &(_, &JsonValue<'_>)| {
        id.to_lowercase().contains(&value.as_parameter().to_string().to_lowercase())
    };
    Ok(match !params.is_empty() && params.iter().all(is_spelt) {
        true => params.iter().fold(key, |key, (name, value)| key.with(name, value.as_parameter())),
        false => key.with("id", text_parameter(id)),
    })
}

fn read_benchmark(benchmark: &JsonValue<'_>) -> Result<Case> {
    let (key, stats) = (key(benchmark)?, benchmark.get("stats").context("it has no stats")?);
    let mut case = builder::summarised(key, stats, "data", stats.number("rounds"))?;
    for (name, value) in benchmark.get("extra_info").into_iter().flat_map(JsonExt::fields) {
        value.as_number().inspect(|value| metrics::set_custom(&mut case, name, *value));
    }
    Ok(case)
}
