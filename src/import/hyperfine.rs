//! hyperfine's JSON.

use anyhow::Result;
use jiter::JsonValue;

use super::builder::{self, ReportBuilder};
use super::json::JsonExt;
use super::privacy;
use super::scan::ScannedJson;
use crate::report::{Better, Case, CaseKey, Report, Status};

const WORKLOAD: &str = "hyperfine";
const PEAK_MEMORY: &str = "peak_memory";

pub(crate) fn read(document: &ScannedJson<'_>) -> Result<Report> {
    let mut builder = ReportBuilder::of("hyperfine", document);
    builder.declare(PEAK_MEMORY, "peak memory", "B", Better::Lower);
    let cases = builder.read_rows(&document.top.rows, read_result);
    builder.finish(cases)
}

/// The file has each command with its parameters filled in. Putting their names back, where the
/// place is certain, makes a scan one variant.
fn key(result: &JsonValue<'_>) -> Result<CaseKey> {
    let mut key = CaseKey::new(WORKLOAD, &privacy::without_home(result.required_text("command")?));
    for (name, value) in result.get("parameters").into_iter().flat_map(JsonExt::fields) {
        let JsonValue::Str(text) = value else {
            key = key.with(name, value.as_parameter());
            continue;
        };
        let text = privacy::without_home(text);
        if key.variant.matches(&*text).count() == 1 {
            key.variant = key.variant.replace(&*text, &format!("{{{name}}}"));
        }
        key = key.with(name, JsonValue::Str(text).as_parameter());
    }
    Ok(key)
}

fn read_result(result: &JsonValue<'_>) -> Result<Case> {
    let (key, codes) = (key(result)?, result.items("exit_codes"));
    if let Some(code) = codes.iter().map(JsonExt::as_number).find(|code| *code != Some(0.0)) {
        let how = code.map_or("was ended by a signal".into(), |code| format!("exited with {code}"));
        return Ok(Case::not_ok(key, Status::Failed, format!("the command {how}")));
    }
    let mut case = builder::summarised(key, result, "times", Some(codes.len() as f64))?;
    for part in ["user", "system"] {
        result.number(part).inspect(|time| case.set_metric(&format!("{part}_seconds"), *time));
    }
    let memory = result.items("memory_usage_byte").iter().filter_map(JsonExt::as_number);
    memory.reduce(f64::max).inspect(|peak| case.set_metric(PEAK_MEMORY, *peak));
    Ok(case)
}
