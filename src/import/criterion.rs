//! Criterion's folders. Each case has a folder for its latest run, and one for each baseline.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use jiter::JsonValue;
use rayon::prelude::*;

use super::builder::{self, ReportBuilder};
use super::json::{JsonExt, text_parameter};
use super::metrics;
use super::scan::parse_json;
use crate::base::{files, stats, units};
use crate::input;
use crate::input::delimited::{CsvRow, Separator};
use crate::report::{Better, Case, CaseKey, Report};

const WORKLOAD: &str = "criterion";
const LATEST: &str = "new";
/// Normally a copy of the latest run, and so no baseline.
const COPY: &str = "base";
const FILES: [&str; 3] = ["benchmark.json", "sample.json", "estimates.json"];
const WALL_TIME_UNIT: &str = "ns";
/// The only file that names the unit of a custom measurement. Criterion writes it on request.
const RAW: &str = "raw.csv";
/// The details of a case that hold a hash of its folder's path, and a hash of its samples.
const FOLDER_HASH: &str = "folder_hash";
const SAMPLE_HASH: &str = "sample_hash";
const MAX_FOLDERS: usize = 1_000_000;
/// A folder with no case in this many subfolders is something else, such as a home folder.
const MAX_FOLDERS_WITHOUT_CASE: usize = 20_000;

/// The folder that a path stands for, if it does: itself, `FOLDER@BASELINE`, or a file of one run.
pub(crate) fn locate(path: &Path) -> Option<(PathBuf, Option<String>)> {
    if path.is_dir() {
        return Some((path.to_owned(), None));
    }
    if path.exists() {
        let folder = files::folder_of(path).ok()?;
        let is_part = FILES.contains(&files::name(path).trim_end_matches(".gz"));
        let siblings = FILES.iter().filter_map(|name| file_in(&folder, name)).count();
        return (is_part && siblings > 1).then_some((folder, None));
    }
    let (folder, baseline) = path.to_str()?.rsplit_once('@')?;
    Path::new(folder).is_dir().then(|| (folder.into(), Some(baseline.to_owned())))
}

fn file_in(folder: &Path, name: &str) -> Option<PathBuf> {
    [name.to_owned(), format!("{name}.gz")]
        .into_iter()
        .map(|name| folder.join(name))
        .find(|path| path.is_file())
}

/// The folders of runs, by their name.
fn find_runs(root: &Path) -> Result<BTreeMap<String, Vec<PathBuf>>> {
    let mut runs = BTreeMap::<_, Vec<_>>::new();
    let folders = walkdir::WalkDir::new(root).follow_links(true).into_iter();
    for (folder, seen) in folders.filter_entry(|entry| entry.file_type().is_dir()).zip(1..) {
        let folder = match folder {
            // A link that loops or leads nowhere hides no case.
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) if error.path().is_some_and(|path| !path.exists()) => continue,
            folder => folder?.into_path(),
        };
        let most = if runs.is_empty() { MAX_FOLDERS_WITHOUT_CASE } else { MAX_FOLDERS };
        ensure!(
            seen <= most,
            "it is past the limit of {} folders; open Criterion's own",
            units::count(most)
        );
        if FILES[..2].iter().any(|name| file_in(&folder, name).is_some()) {
            runs.entry(files::name(&folder)).or_default().push(folder.clone());
        }
    }
    Ok(runs)
}

pub(crate) fn holds_runs(folder: &Path) -> bool {
    find_runs(folder).is_ok_and(|runs| !runs.is_empty())
}

pub(crate) fn read(root: &Path, baseline: Option<&str>) -> Result<Report> {
    let runs = find_runs(root)?;
    let named: Vec<_> =
        runs.keys().map(String::as_str).filter(|name| ![LATEST, COPY].contains(name)).collect();
    let listed = if named.is_empty() { "none".to_owned() } else { named.join(", ") };
    let chosen = match (baseline, &named[..]) {
        _ if runs.is_empty() => {
            bail!("it is a folder with no Criterion results (new/benchmark.json)")
        }
        (Some(COPY), _) => {
            bail!("{COPY} is normally a copy of the latest run; its named baselines are: {listed}")
        }
        (Some(name), _) => name,
        (None, _) if runs.contains_key(LATEST) => LATEST,
        (None, []) => COPY,
        (None, [only]) => only,
        (None, _) => bail!("it has no latest run; add @NAME to its path for one of: {listed}"),
    };
    let folders = runs.get(chosen).cloned();
    let mut folders = folders
        .with_context(|| format!("it has no baseline {chosen}; its named ones are: {listed}"))?;

    let mut builder = ReportBuilder::new("Criterion", "");
    let mut cases = Vec::new();
    folders.sort();
    let outcomes: Vec<_> = folders.par_iter().map(|folder| read_case(folder)).collect();
    for (folder, outcome) in folders.iter().zip(outcomes) {
        match outcome {
            Ok(case) => cases.push(case),
            Err(error) => {
                builder.skip_part(format!("{}: {error:#}", folder.strip_prefix(root)?.display()))
            }
        }
    }
    for case in cases.iter().filter(|case| case.is_ok() && case.seconds().is_none()) {
        case.metrics().keys().for_each(|unit| builder.declare(unit, unit, "", Better::Lower));
    }
    if baseline.is_none() && chosen == LATEST && !named.is_empty() {
        builder.report.notes.push(format!(
            "this is the latest run; add @NAME to the path for a baseline: {listed}"
        ));
    }
    cases.sort_by(|a, b| {
        (&a.key.variant, a.key.params.first()).cmp(&(&b.key.variant, b.key.params.first()))
    });
    builder.finish(cases)
}

fn with_json<T>(
    folder: &Path,
    name: &str,
    read: impl FnOnce(&JsonValue<'_>) -> Result<T>,
) -> Result<T> {
    let path = file_in(folder, name).with_context(|| format!("it has no {name}"))?;
    let parse = || read(&parse_json(&input::read_text(&path)?)?);
    parse().context(name.to_owned())
}

fn read_case(folder: &Path) -> Result<Case> {
    let [benchmark, sample, estimates] = FILES;
    let (key, bytes, items) = with_json(folder, benchmark, |about| {
        let name = about.required_text("full_id")?;
        let value = about.text("value_str");
        let key = match value
            .and_then(|value| Some((name.strip_suffix(value)?.strip_suffix('/')?, value)))
        {
            Some((function, value)) => {
                CaseKey::new(WORKLOAD, function).with("value", text_parameter(value))
            }
            None => CaseKey::new(WORKLOAD, name),
        };
        let throughput = about.get("throughput");
        let throughput = throughput.map(|kinds| kinds.get("ElementsAndBytes").unwrap_or(kinds));
        let amount = |kind| throughput?.number(kind).filter(|amount| amount.is_finite());
        let bytes = amount("Bytes").or(amount("BytesDecimal")).or(amount("Bits").map(|n| n / 8.0));
        Ok((key, bytes.unwrap_or_default(), amount("Elements").unwrap_or_default()))
    })?;
    let has_samples = file_in(folder, sample).is_some() || file_in(folder, estimates).is_none();
    let (values, noise) = match has_samples {
        true => (with_json(folder, sample, read_samples)?, None),
        false => with_json(folder, estimates, |estimates| {
            let point = |name| estimates.get(name)?.number("point_estimate");
            let noise = point("std_dev").zip(point("mean")).map(|(stdev, mean)| stdev / mean);
            Ok((vec![point("median").context("it has no median")?], noise))
        })?,
    };
    let (unit, scale) = read_unit(folder, has_samples.then_some(&values)).context(RAW)?;
    let mut case = match metrics::seconds_in(&unit).map(|seconds| seconds * scale) {
        Ok(scale) if has_samples => {
            builder::sampled(key, values.iter().map(|value| value * scale).collect())
        }
        Ok(scale) => builder::reported(key, values[0] * scale, noise, None),
        Err(_) => {
            let (mut case, median) = (Case::new(key), stats::median(values.iter().copied()));
            metrics::set_custom(&mut case, &unit, median.unwrap_or(f64::NAN) * scale);
            case
        }
    };
    (case.work.bytes, case.work.items) = (bytes, items);
    let path = files::follow_link(folder).into_os_string();
    let measured = file_in(folder, if has_samples { sample } else { estimates });
    let measured = input::read_bytes(&measured.context("it is being written")?)?;
    for (name, content) in [(FOLDER_HASH, path.as_encoded_bytes()), (SAMPLE_HASH, &measured)] {
        case.details.insert(name.to_owned(), files::hash(content).into());
    }
    Ok(case)
}

/// The measurement's unit, and the factor that brings the samples to it.
fn read_unit(folder: &Path, samples: Option<&Vec<f64>>) -> Result<(String, f64)> {
    let wall_time = Ok((WALL_TIME_UNIT.to_owned(), 1.0));
    let Some(path) = file_in(folder, RAW) else { return wall_time };
    let text = input::read_text(&path)?;
    let mut rows = Separator::of(&text).rows(&text);
    let header = rows.advance().cloned().unwrap_or_default();
    let places = ["sample_measured_value", "unit", "iteration_count"]
        .map(|name| header.cells().position(|heading| heading == name));
    // Before Criterion had custom measurements, the file had no unit.
    let [Some(value), Some(unit), Some(count)] = places else { return wall_time };
    let first = rows.advance().cloned().context("it has no rows")?;
    if first.cell(unit) == WALL_TIME_UNIT {
        return wall_time;
    }
    let number = |row: &CsvRow, place| row.cell(place).parse().unwrap_or(f64::NAN);
    let each = |row: &CsvRow| number(row, value) / number(row, count);
    let scale = samples.map_or(1.0, |samples| each(&first) / samples[0]);
    let unit = first.cell(unit).to_owned();
    // The file outlives the feature that writes it, so its values may be an earlier run's.
    let agrees = samples.into_iter().flatten().skip(1).all(|sample| {
        rows.advance().is_some_and(|row| (each(row) / sample / scale - 1.0).abs() < 1e-6)
    });
    ensure!(
        agrees || metrics::seconds_in(&unit).is_err(),
        "it is from another run, so the unit of the samples is unknown"
    );
    Ok((unit, if agrees { scale } else { 1.0 }))
}

/// Criterion keeps a benchmark's last results until it runs again. Takes those that are still the
/// baseline's out of the candidate, and says so. A folder may be compared with itself.
pub(crate) fn without_copies(
    baseline: &Report,
    candidate: Arc<Report>,
) -> Result<(Arc<Report>, Option<String>)> {
    let measured = baseline.cases.iter().filter(|case| case.details.contains_key(SAMPLE_HASH));
    let earlier: HashMap<_, _> = measured.map(|case| (&case.key, case)).collect();
    let shares = |case: &Case, detail| {
        earlier
            .get(&case.key)
            .is_some_and(|old| old.details.get(detail) == case.details.get(detail))
    };
    let copies: Vec<_> = candidate.cases.iter().filter(|case| shares(case, SAMPLE_HASH)).collect();
    let Some(first) = copies.first() else { return Ok((candidate, None)) };
    if copies.len() == candidate.cases.len() {
        ensure!(
            copies.iter().all(|case| shares(case, FOLDER_HASH)),
            "no benchmark ran again: Criterion's folder holds only copies of the baseline's samples"
        );
        return Ok((candidate, None));
    }
    let note = format!(
        "{}, such as \"{}\", did not run again: the samples are copies of the baseline's.",
        units::counted(copies.len(), "benchmark"),
        first.key
    );
    let mut fresh = Report::clone(&candidate);
    fresh.cases.retain(|case| !shares(case, SAMPLE_HASH));
    Ok((Arc::new(fresh), Some(note)))
}

/// What each sample measured for one iteration.
fn read_samples(sample: &JsonValue<'_>) -> Result<Vec<f64>> {
    let (iterations, times) = match sample.as_items() {
        [iterations, times] => (iterations, times),
        _ => sample.get("iters").zip(sample.get("times")).context("it has no iters and times")?,
    };
    let (iterations, times) = (iterations.as_samples(1.0)?, times.as_samples(1.0)?);
    ensure!(
        !times.is_empty() && times.len() == iterations.len(),
        "its iters and times do not pair up"
    );
    Ok(std::iter::zip(times, iterations).map(|(time, iterations)| time / iterations).collect())
}
