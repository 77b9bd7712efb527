//! Opens any result as a report, whatever wrote it.

mod criterion;
mod draft;
mod gbench;
mod json;
mod nvbench;
mod rlx;
mod scan;
mod tuning;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use json::Json as _;
use rayon::prelude::*;
use scan::Document;

use crate::report::{Report, file};
use crate::{host, input};

/// Several million cases.
pub const MAX_RESULT_BYTES: u64 = 2 << 30;
/// A report takes up to about this many times the size of its text.
const MEMORY_PER_BYTE: f64 = 8.0;

const KNOWN: &str = "it is not a result file of kernelscope, Google Benchmark, nvbench, \
                     Kernel Tuner, T4, Criterion, rlx-umap or rlx-fft";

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
    // A benchmark's own output may stand above its JSON.
    let line_starts = text.match_indices(['\n', '\r']).map(|(at, _)| at + 1);
    let opens = |&at: &usize| text[at..].trim_start_matches([' ', '\t']).starts_with('{');
    let Some(start) = std::iter::once(0).chain(line_starts).take(TITLE_LINES).find(opens) else {
        return rlx::read_umap(text)?.context(KNOWN);
    };
    let is_nvbench = text.contains("\"states\"") && text.contains("\"axis_values\"");
    let document = Document::scan(text, start, is_nvbench);
    let has = |name| document.top.fields.get(name).is_some();
    // With no rows, only the fields above them tell a young result from some other JSON.
    let is_young = |name| document.top.rows.is_empty() && has(name);
    let has_rows = !document.top.rows.is_empty();
    match document.top.list.as_str() {
        "benchmarks" if is_nvbench || is_young("devices") => nvbench::read(&document, path),
        "benchmarks" if has_rows || is_young("context") => gbench::read(&document),
        "cache" if has_rows || is_young("tune_params_keys") => tuning::read_cache(&document),
        "results" if has_rows || is_young("metadata") => tuning::read_t4(&document),
        "rows" if has_rows || is_young("iters") => rlx::read_fft(&document),
        _ => {
            let format = document.top.fields.text("format");
            ensure!(format != Some("kernelscope"), "its header is cut short or damaged");
            match document.faults.first() {
                Some(fault) => bail!("{}, before any case", fault.describe(text)),
                None => bail!(KNOWN),
            }
        }
    }
}

/// How far down a file its JSON or its table may begin.
const TITLE_LINES: usize = 200;
