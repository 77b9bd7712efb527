//! Opens any result as a report, whatever wrote it.

mod builder;
mod criterion;
mod gbench;
mod github_action;
mod hyperfine;
mod json;
mod metrics;
mod nvbench;
mod privacy;
mod pytest;
mod rlx;
mod scan;
mod tuning;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
pub(crate) use criterion::{holds_runs as is_criterion_folder, without_copies};
use json::JsonExt as _;
use rayon::prelude::*;
use scan::ScannedJson;

use crate::base::host;
use crate::input;
use crate::report::{Report, file};

/// Several million cases.
pub const MAX_RESULT_BYTES: u64 = 2 << 30;
/// A report takes up to about this many times the size of its text.
const MEMORY_PER_BYTE: f64 = 8.0;

const KNOWN: &str = "it is not a result file of kernelscope, Google Benchmark, nvbench, \
                     Kernel Tuner, T4, Criterion, pytest-benchmark, hyperfine, \
                     github-action-benchmark, rlx-umap or rlx-fft";

/// Reads a result, recognising its format from the content. What had to be left out is in the
/// report's notes.
pub fn open(path: &Path) -> Result<Report> {
    let read = || {
        if let Some((folder, baseline)) = criterion::locate(path) {
            return criterion::read(&folder, baseline.as_deref());
        }
        let (bytes, is_whole) = input::read_so_far(path, MAX_RESULT_BYTES)?;
        host::require_memory(bytes.len() as f64 * MEMORY_PER_BYTE)?;
        let mut report = parse(&input::decode(&bytes), path)?;
        if !is_whole {
            report.complete = false;
            report
                .notes
                .push("the gzip data is cut short, and what would follow was left out".to_owned());
        }
        if report.header.imported_from.is_some() {
            report.redact_paths();
        }
        // Every view needs these, and most would work them out one by one.
        report.cases.par_iter().for_each(|case| _ = case.summary());
        Ok(report)
    };
    read().with_context(|| format!("cannot open {}", path.display()))
}

fn parse(text: &str, path: &Path) -> Result<Report> {
    if file::recognises(text) {
        return file::parse(text, path);
    }
    input::ensure_text(text).context(KNOWN)?;
    if json_start(text).is_none() {
        return rlx::read_umap(text)?.context(KNOWN);
    }
    let text = &*json::with_standard_non_finites(text);
    let is_nvbench = text.contains("\"states\"") && text.contains("\"axis_values\"");
    let document = ScannedJson::scan(text, json_start(text).context(KNOWN)?, is_nvbench);
    // Tools share the names of their lists, so a field above the rows, or in them, must tell.
    let has = |name| document.top.fields.get(name).is_some();
    let rows_have = |name| document.first_rows().any(|row| row.get(name).is_some());
    let is_young = |name| document.top.rows.is_empty() && has(name);
    match document.top.list.as_str() {
        "benchmarks" if is_nvbench || is_young("devices") => nvbench::read(&document, path),
        "benchmarks" if rows_have("stats") || is_young("machine_info") => pytest::read(&document),
        "benchmarks" if has("context") || rows_have("real_time") => gbench::read(&document),
        "cache" if has("tune_params_keys") || has("device_name") => tuning::read_cache(&document),
        "results" if rows_have("command") => hyperfine::read(&document),
        "results" if rows_have("configuration") || is_young("metadata") => {
            tuning::read_t4(&document)
        }
        "rows" if rows_have("n_fft") || is_young("iters") => rlx::read_fft(&document),
        scan::BARE_LIST if rows_have("name") && rows_have("unit") => {
            github_action::read_array(&document)
        }
        _ => github_action::read_history(&document).unwrap_or_else(|| {
            let format = document.top.fields.text("format");
            ensure!(format != Some("kernelscope"), "its header is cut short or damaged");
            match document.issues.first().filter(|_| document.top.rows.is_empty()) {
                Some(issue) => bail!("{}, before any case", issue.describe(text)),
                None => bail!(KNOWN),
            }
        }),
    }
}

/// Where an object or an array of objects begins. A benchmark's own output may stand above it.
fn json_start(text: &str) -> Option<usize> {
    let line_starts = text.match_indices(['\n', '\r']).map(|(at, _)| at + 1);
    std::iter::once(0).chain(line_starts).take(TITLE_LINES).find_map(|at| {
        let line = text[at..].trim_start_matches([' ', '\t']);
        let script = line.strip_prefix(github_action::SCRIPT_PREFIX);
        let json = script.map_or(line, |script| script.trim_start_matches([' ', '=']));
        let object = json.strip_prefix('[').map_or(json, str::trim_start);
        object.starts_with('{').then_some(text.len() - json.len())
    })
}

/// How far down a file its JSON or its table may begin.
const TITLE_LINES: usize = 200;
