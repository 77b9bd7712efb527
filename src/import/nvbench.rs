//! nvbench's JSON, version 1.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use jiter::JsonValue;

use super::draft::{self, Draft};
use super::json::Json;
use super::scan::Document;
use crate::report::{Better, Case, CaseKey, Report, Status};
use crate::{files, units};

const WORKLOAD: &str = "nvbench";
const HEADLINE: &str = "nv/cold/time/gpu/mean";
const NOISE: &str = "nv/cold/time/gpu/stdev/relative";
const SAMPLE_COUNT: &str = "nv/cold/sample_size";
/// The headlines of states that were measured in other ways.
const OTHER_HEADLINES: [&str; 2] = ["nv/batch/time/gpu/mean", "nv/cpu_only/time/cpu/mean"];
const MAX_SAMPLE_BYTES: u64 = 64 << 20;

struct State {
    case: Case,
    /// Each metric's name, with the hint that gives its unit.
    hints: Vec<(String, String)>,
    lacks_samples: bool,
}

pub fn read(document: &Document<'_>, path: &Path) -> Result<Report> {
    let fields = &document.top.fields;
    let version = fields.get("meta").and_then(|meta| meta.get("version"));
    let major = version.and_then(|version| version.get("json")?.number("major")).unwrap_or(1.0);
    ensure!(major == 1.0, "it has nvbench's format version {major}, and only version 1 is known");
    let mut draft = Draft::of("nvbench", document);
    let devices = fields.items("devices");
    for (place, device) in devices.iter().enumerate() {
        let id = device.number("id").unwrap_or(place as f64);
        draft.describe(&format!("device {id}: "), device, &["id"]);
    }
    let names: IndexSet<_> = devices.iter().filter_map(|device| device.text("name")).collect();
    let environment = &mut draft.report.header.environment;
    environment.adapter = (!names.is_empty()).then(|| Vec::from_iter(names).join(" and "));
    let release = version.and_then(|version| version.get("nvbench")?.text("string"));
    environment.details.extend(release.map(|release| ("nvbench".to_owned(), release.to_owned())));

    let (folder, mut states) = (files::folder_of(path)?, Vec::new());
    for benchmark in &document.top.sections {
        let read = |state: &JsonValue<'_>| {
            let name = benchmark.fields.text("name").context("its benchmark has no name")?;
            read_state(name, state, &folder)
        };
        states.extend(draft.read_rows(&benchmark.rows, read));
    }
    let hints: IndexSet<_> = states.iter().flat_map(|state| &state.hints).collect();
    for (name, hint) in hints {
        let (unit, better) = match hint.as_str() {
            "duration" => ("s", Better::Lower),
            "item_rate" => ("/s", Better::Higher),
            "byte_rate" => ("B/s", Better::Higher),
            "bytes" => ("B", Better::Neither),
            "percentage" => ("%", Better::Neither),
            _ => ("", Better::Neither),
        };
        draft.declare(name, &name.trim_start_matches("nv/").replace(['/', '_'], " "), unit, better);
    }
    let lacking = states.iter().filter(|state| state.lacks_samples).count();
    if lacking > 0 {
        draft.report.notes.push(format!(
            "the raw samples of {} cases were left out: their files are missing from its folder, or damaged",
            units::count(lacking)
        ));
    }
    draft.finish(states.into_iter().map(|state| state.case).collect())
}

fn datum<'a, 'j>(summary: &'a JsonValue<'j>, name: &str) -> Option<&'a JsonValue<'j>> {
    summary.items("data").iter().find(|datum| datum.text("name") == Some(name))
}

fn read_state(benchmark: &str, state: &JsonValue<'_>, folder: &Path) -> Result<State> {
    let mut key = CaseKey::new(WORKLOAD, benchmark);
    for axis in state.items("axis_values") {
        let value = axis.get("value").context("one of its axes has no value")?;
        key = key
            .with(axis.text("name").context("one of its axes has no name")?, value.as_parameter());
    }
    if let Some(device) = state.get("device") {
        let name = if key.params.contains_key("device") { "device id" } else { "device" };
        key = key.with(name, device.as_parameter());
    }
    if state.flag("is_skipped") {
        let case =
            Case::not_ok(key, Status::Skipped, state.text("skip_reason").unwrap_or("skipped"));
        return Ok(State { case, hints: Vec::new(), lacks_samples: false });
    }
    let summaries = state.items("summaries");
    let values: Vec<_> = summaries
        .iter()
        .filter_map(|summary| {
            let value = datum(summary, "value")?.number("value")?;
            Some((summary.text("tag")?, summary.text("hint").unwrap_or_default(), value))
        })
        .collect();
    let value = |wanted: &str| values.iter().find(|(tag, ..)| *tag == wanted).map(|found| found.2);
    let seconds = value(HEADLINE).or_else(|| OTHER_HEADLINES.into_iter().find_map(value));
    let seconds = seconds.with_context(|| format!("it has no {HEADLINE}"))?;
    let mut case = draft::reported(key, seconds, value(NOISE), value(SAMPLE_COUNT));
    let mut hints = Vec::new();
    for &(tag, hint, value) in values.iter().filter(|(tag, ..)| *tag != HEADLINE) {
        draft::set_custom(&mut case, tag, value);
        hints.push((tag.to_owned(), hint.to_owned()));
    }
    let is_samples = |summary: &&JsonValue<'_>| summary.text("hint") == Some("file/sample_times");
    let samples = summaries.iter().find(is_samples).map(|summary| read_samples(summary, folder));
    let lacks_samples = matches!(samples, Some(None));
    draft::add_samples(&mut case, samples.flatten().unwrap_or_default());
    Ok(State { case, hints, lacks_samples })
}

/// nvbench puts the samples in a folder beside the result, and records the path as it was then.
/// Only the path's last two parts are used, so the pair can move, and nothing else can be named.
fn read_samples(summary: &JsonValue<'_>, folder: &Path) -> Option<Vec<f64>> {
    let recorded = datum(summary, "filename")?.text("value")?;
    let parts: Vec<_> =
        recorded.rsplit(['/', '\\']).take(2).filter(|part| !part.contains(':')).collect();
    let relative: PathBuf = parts.into_iter().rev().filter(|part| *part != "..").collect();
    let path = folder.join(relative);
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_SAMPLE_BYTES)?;
    let bytes = std::fs::read(path).ok()?;
    let (words, rest) = bytes.as_chunks();
    let samples: Vec<f64> = words.iter().map(|word| f32::from_le_bytes(*word).into()).collect();
    let count = datum(summary, "size").and_then(|size| size.number("value"));
    let is_whole = rest.is_empty() && count.is_none_or(|count| count == samples.len() as f64);
    (is_whole && samples.iter().all(|time| *time > 0.0 && time.is_finite())).then_some(samples)
}
