//! nvbench's JSON, version 1.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use jiter::JsonValue;

use super::builder::{self, ReportBuilder};
use super::json::{JsonExt, number_parameter};
use super::metrics;
use super::scan::{ScannedJson, Section};
use crate::base::{files, units};
use crate::input;
use crate::report::{Better, Case, CaseKey, Report, Status};

const WORKLOAD: &str = "nvbench";
/// The ways of measuring, in order of preference, each with the clock that it reads.
const MEASUREMENTS: [[&str; 2]; 3] =
    [["nv/cold", "time/gpu"], ["nv/batch", "time/gpu"], ["nv/cpu_only", "time/cpu"]];
/// A measurement's rates, with their standard names.
const RATES: [(&str, &str); 2] =
    [("/bw/global/bytes_per_second", "bandwidth"), ("/bw/item_rate", "item_rate")];
/// How nvbench begins the reason when it skips a state for an exception.
const CRASH: &str = "Unexpected error";
/// How far the mean of a state's samples may lie from its headline, before they are another run's.
const MAX_SAMPLE_DISAGREEMENT: f64 = 0.01;
const MAX_SAMPLE_BYTES: u64 = 64 << 20;

struct StateRow {
    case: Case,
    /// Each metric's name, with the hint that gives its unit.
    hints: Vec<(String, String)>,
    lacks_samples: bool,
    device: Option<i64>,
    /// Whether its summaries have the layout from before version 1, which has no tags.
    is_untagged: bool,
}

impl StateRow {
    fn of(case: Case) -> Self {
        Self { case, hints: Vec::new(), lacks_samples: false, device: None, is_untagged: false }
    }
}

pub(crate) fn read(document: &ScannedJson<'_>, path: &Path) -> Result<Report> {
    let fields = &document.top.fields;
    let version = fields.get("meta").and_then(|meta| meta.get("version"));
    let major = version.and_then(|version| version.get("json")?.number("major")).unwrap_or(1.0);
    ensure!(major == 1.0, "it has nvbench's format version {major}, and only version 1 is known");
    let mut builder = ReportBuilder::of("nvbench", document);
    let environment = &mut builder.report.header.environment;
    let release = version.and_then(|version| version.get("nvbench")?.text("string"));
    environment.details.extend(release.map(|release| ("nvbench".to_owned(), release.to_owned())));

    let (folder, mut states) = (files::folder_of(path)?, Vec::new());
    for benchmark in &document.top.sections {
        let read = |state: &JsonValue<'_>| {
            let name = benchmark.fields.text("name").context("its benchmark has no name")?;
            let device = state.number("device").map(|id| id as i64);
            Ok(StateRow { device, ..read_state(key(name, state)?, state, &folder)? })
        };
        let mut own = builder.read_rows(&benchmark.rows, read);
        add_device_parameter(benchmark, &mut own);
        states.append(&mut own);
    }
    ensure!(
        !states.iter().any(|state| state.is_untagged),
        "it has nvbench's layout of 2021, and only version 1 is known; run it with a later nvbench"
    );
    describe_devices(&mut builder, fields.items("devices"), &states);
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
        builder.declare(
            name,
            &name.trim_start_matches("nv/").replace(['/', '_'], " "),
            unit,
            better,
        );
    }
    let lacking = states.iter().filter(|state| state.lacks_samples).count();
    if lacking > 0 {
        builder.report.notes.push(format!(
            "the raw samples of {} cases were left out: their files are missing from its folder, damaged or from another run",
            units::count(lacking)
        ));
    }
    builder.finish(states.into_iter().map(|state| state.case).collect())
}

/// A device's number changes from job to job, so it is a parameter only where there are several.
fn add_device_parameter(benchmark: &Section<'_>, states: &mut [StateRow]) {
    let differ = states.windows(2).any(|pair| pair[0].device != pair[1].device);
    if !differ && benchmark.fields.items("devices").len() < 2 {
        return;
    }
    for StateRow { case, device, .. } in states {
        let name = if case.key.params.contains_key("device") { "device id" } else { "device" };
        case.key.params.extend(device.map(|id| (name.to_owned(), id.into())));
    }
}

/// The file lists every device of the machine, whether or not anything ran on it.
fn describe_devices(
    builder: &mut ReportBuilder<'_>,
    devices: &[JsonValue<'_>],
    states: &[StateRow],
) {
    let ids: IndexSet<_> = states.iter().filter_map(|state| state.device).collect();
    let used: Vec<_> = std::iter::zip(devices, 0..)
        .map(|(device, place)| (device, device.number("id").map_or(place, |id| id as i64)))
        .filter(|(_, id)| ids.is_empty() || ids.contains(id))
        .collect();
    for (device, id) in &used {
        let prefix = if used.len() > 1 { format!("device {id}: ") } else { "device: ".to_owned() };
        builder.describe(&prefix, device, &["id"]);
    }
    let names: IndexSet<_> = used.iter().filter_map(|(device, _)| device.text("name")).collect();
    builder.report.header.environment.adapter =
        (!names.is_empty()).then(|| Vec::from_iter(names).join(" and "));
}

fn datum<'a, 'j>(summary: &'a JsonValue<'j>, name: &str) -> Option<&'a JsonValue<'j>> {
    summary.items("data").iter().find(|datum| datum.text("name") == Some(name))
}

fn key(benchmark: &str, state: &JsonValue<'_>) -> Result<CaseKey> {
    let mut key = CaseKey::new(WORKLOAD, benchmark);
    for axis in state.items("axis_values") {
        let value = axis.get("value").context("one of its axes has no value")?;
        let float = value.as_number().filter(|_| axis.text("type") == Some("float64"));
        let value = float.map_or_else(|| value.as_parameter(), number_parameter);
        key = key.with(axis.text("name").context("one of its axes has no name")?, value);
    }
    Ok(key)
}

fn read_state(key: CaseKey, state: &JsonValue<'_>, folder: &Path) -> Result<StateRow> {
    let summaries = state.items("summaries");
    let is_map = |name| matches!(state.get(name), Some(JsonValue::Object(_)));
    let has_tag = |summary: &JsonValue<'_>| summary.get("tag").is_some();
    if is_map("summaries")
        || is_map("axis_values")
        || summaries.len() > 1 && !summaries.iter().any(has_tag)
    {
        return Ok(StateRow { is_untagged: true, ..StateRow::of(Case::new(key)) });
    }
    if state.flag("is_skipped") {
        let reason = state.text("skip_reason").unwrap_or("skipped");
        let status = if reason.starts_with(CRASH) { Status::Failed } else { Status::Skipped };
        return Ok(StateRow::of(Case::not_ok(key, status, reason)));
    }
    let summary = |tag: &str| summaries.iter().find(|summary| summary.text("tag") == Some(tag));
    let value = |summary: &JsonValue<'_>| datum(summary, "value")?.number("value");
    let measured = MEASUREMENTS.iter().find_map(|[measurement, clock]| {
        let headline = format!("{measurement}/{clock}/mean");
        Some((summary(&headline)?, headline, measurement, clock))
    });
    let Some((mean, headline, measurement, clock)) = measured else {
        return Ok(StateRow::of(Case::not_ok(key, Status::Failed, "nvbench timed nothing")));
    };
    let seconds = value(mean)
        .with_context(|| format!("its {} is not a number", input::excerpt(&headline)))?;
    let [noise, count] = [&format!("{clock}/stdev/relative"), "sample_size"]
        .map(|part| summary(&format!("{measurement}/{part}")).and_then(value));
    let mut state = StateRow::of(builder::reported(key, seconds, noise, count));
    for summary in summaries {
        let tag = summary.text("tag").filter(|tag| *tag != headline);
        let Some((tag, value)) = tag.zip(value(summary)) else { continue };
        match RATES.iter().find(|(rate, _)| tag.strip_prefix(measurement) == Some(rate)) {
            Some((_, standard)) => state.case.set_metric(standard, value),
            None => {
                metrics::set_custom(&mut state.case, tag, value);
                let hint = summary.text("hint").unwrap_or_default();
                state.hints.push((metrics::custom_name(tag).into_owned(), hint.to_owned()));
            }
        }
    }
    // A copy of a result still names the original's sample files, which a later run replaces.
    let agree = |samples: &Vec<f64>| {
        let mean = samples.iter().sum::<f64>() / samples.len() as f64;
        (mean / seconds - 1.0).abs() <= MAX_SAMPLE_DISAGREEMENT
    };
    let is_samples = |summary: &&JsonValue<'_>| summary.text("hint") == Some("file/sample_times");
    if let Some(file) = summaries.iter().find(is_samples) {
        let samples = read_samples(file, folder).filter(agree);
        state.lacks_samples = samples.is_none();
        builder::add_samples(&mut state.case, samples.unwrap_or_default());
    }
    Ok(state)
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
