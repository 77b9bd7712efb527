//! Criterion's folders. Each case has a folder for its latest run, and one for each baseline.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiter::JsonValue;
use rayon::prelude::*;

use super::draft::{self, Draft};
use super::json::{Json, text_parameter};
use crate::report::{Case, CaseKey, Report};
use crate::{files, input, units};

const WORKLOAD: &str = "criterion";
const LATEST: &str = "new";
/// Normally a copy of the latest run, and so no baseline.
const COPY: &str = "base";
const FILES: [&str; 3] = ["benchmark.json", "sample.json", "estimates.json"];
const NANOSECOND: f64 = 1e-9;
const MAX_DEPTH: usize = 8;
const MAX_FOLDERS: usize = 1_000_000;
/// A folder with no case in this many subfolders is something else, such as a home folder.
const MAX_FOLDERS_WITHOUT_CASE: usize = 20_000;

/// The folder that a path stands for, if it does: itself, `FOLDER@BASELINE`, or a file of one run.
pub fn locate(path: &Path) -> Option<(PathBuf, Option<String>)> {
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
    let (mut waiting, mut seen) = (vec![(root.to_owned(), 0)], 0);
    while let Some((folder, depth)) = waiting.pop() {
        seen += 1;
        let most = if runs.is_empty() { MAX_FOLDERS_WITHOUT_CASE } else { MAX_FOLDERS };
        ensure!(
            seen <= most,
            "it is past the limit of {} folders; open Criterion's own",
            units::count(most)
        );
        if FILES[..2].iter().any(|name| file_in(&folder, name).is_some()) {
            runs.entry(files::name(&folder)).or_default().push(folder.clone());
        }
        for entry in
            folder.read_dir().with_context(|| format!("cannot list {}", folder.display()))?
        {
            // Links are not followed, so there is no loop to fall into.
            let entry = entry?;
            if depth < MAX_DEPTH && entry.file_type()?.is_dir() {
                waiting.push((entry.path(), depth + 1));
            }
        }
    }
    Ok(runs)
}

pub fn read(root: &Path, baseline: Option<&str>) -> Result<Report> {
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
    let folders = runs.get(chosen);
    let folders = folders
        .with_context(|| format!("it has no baseline {chosen}; its named ones are: {listed}"))?;

    let mut draft = Draft::new("Criterion", "");
    let (mut cases, mut faults) = (Vec::new(), Vec::new());
    for (folder, case) in
        folders.iter().zip(folders.par_iter().map(|folder| read_case(folder)).collect::<Vec<_>>())
    {
        match case {
            Ok(case) => cases.push(case),
            Err(error) => {
                faults.push(format!("{}: {error:#}", folder.strip_prefix(root)?.display()))
            }
        }
    }
    if let Some(first) = faults.iter().min() {
        ensure!(!cases.is_empty(), "read as Criterion, it has no usable case: {first}");
        draft
            .report
            .notes
            .push(format!("{} of its cases were left out, such as {first}", faults.len()));
    }
    if baseline.is_none() && chosen == LATEST && !named.is_empty() {
        draft.report.notes.push(format!(
            "this is the latest run; add @NAME to the path for a baseline: {listed}"
        ));
    }
    cases.sort_by(|a, b| {
        (&a.key.variant, a.key.params.first()).cmp(&(&b.key.variant, b.key.params.first()))
    });
    draft.finish(cases)
}

fn with_json<T>(
    folder: &Path,
    name: &str,
    read: impl FnOnce(&JsonValue<'_>) -> Result<T>,
) -> Result<T> {
    let path = file_in(folder, name).with_context(|| format!("it has no {name}"))?;
    let parse = || read(&draft::parse_json(&input::read_text(&path)?)?);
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
        let amount = |kinds: &[&str]| {
            let amount = kinds.iter().find_map(|kind| about.get("throughput")?.number(kind));
            amount.filter(|amount| amount.is_finite()).unwrap_or_default()
        };
        Ok((key, amount(&["Bytes", "BytesDecimal"]), amount(&["Elements"])))
    })?;
    let mut case = if file_in(folder, sample).is_none() && file_in(folder, estimates).is_some() {
        with_json(folder, estimates, |estimates| {
            let point = |name| estimates.get(name)?.number("point_estimate");
            let noise = point("std_dev").zip(point("mean")).map(|(stdev, mean)| stdev / mean);
            Ok(draft::reported(
                key,
                point("median").context("it has no median")? * NANOSECOND,
                noise,
                None,
            ))
        })?
    } else {
        draft::sampled(key, with_json(folder, sample, read_samples)?)
    };
    (case.work.bytes, case.work.items) = (bytes, items);
    Ok(case)
}

fn read_samples(sample: &JsonValue<'_>) -> Result<Vec<f64>> {
    let (iterations, times) = match sample.as_items() {
        [iterations, times] => (iterations, times),
        _ => sample.get("iters").zip(sample.get("times")).context("it has no iters and times")?,
    };
    let (iterations, times) = (iterations.as_samples(1.0)?, times.as_samples(NANOSECOND)?);
    ensure!(
        !times.is_empty() && times.len() == iterations.len(),
        "its iters and times do not pair up"
    );
    Ok(std::iter::zip(times, iterations).map(|(time, iterations)| time / iterations).collect())
}
