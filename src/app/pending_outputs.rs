//! The files that a run writes at its end, remembered so that a resumed run still writes them.
//!
//! Their paths go to the store and not into the result, since a result that came from someone else
//! must not choose what gets overwritten.

use std::path::{PathBuf, absolute};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Run, Store};
use crate::base::files;
use crate::report::Header;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PendingOutputs {
    /// Each with its workload and option.
    answers: Vec<(String, String, PathBuf)>,
    csv: Option<PathBuf>,
}

fn key(header: &Header) -> String {
    format!("outputs of the run started at {}", header.started.unwrap_or_default())
}

/// Adds what an interrupted run had yet to write, where `run` names no other file for it, and
/// returns all that it is now to write.
pub(super) fn complete(run: &mut Run, store: Option<&Store>) -> Result<PendingOutputs> {
    let (out, resumed) = (run.out(), run.plan.resumed());
    let is_unfinished = resumed.is_some_and(|report| !report.complete);
    let stored = store.zip(resumed).and_then(|(store, report)| store.get(&key(&report.header)));
    let earlier: PendingOutputs = stored.unwrap_or_default();
    run.csv = run.csv.take().or(earlier.csv);
    let mut pending =
        PendingOutputs { csv: run.csv.as_ref().map(absolute).transpose()?, answers: Vec::new() };
    for job in &mut run.plan.spec.jobs {
        for (_, option, path) in earlier.answers.iter().filter(|(of, ..)| *of == job.workload) {
            job.outputs.entry(option.clone()).or_insert_with(|| path.clone());
        }
        // Where the store does not know the run, its answers go to new files beside the result.
        for (option, format) in job.answer_formats.iter().filter(|_| is_unfinished) {
            let ending = format!("{option}.{format}").replace(['/', '\\'], "-");
            let beside = || files::unused(&out.with_extension(ending));
            job.outputs.entry(option.clone()).or_insert_with(beside);
        }
        for (option, path) in &job.outputs {
            job.answer_formats.insert(option.clone(), files::extension(path));
            pending.answers.push((job.workload.clone(), option.clone(), absolute(path)?));
        }
    }
    Ok(pending)
}

impl PendingOutputs {
    pub(super) fn remember(&self, store: &Store, header: &Header) {
        if *self != Self::default() {
            store.put(&key(header), self);
        }
    }
}

pub(super) fn forget(store: &Store, header: &Header) {
    store.remove(&key(header));
}
