//! The files that a run writes at its end, remembered so that a resumed run still writes them.
//!
//! Their paths go to the store and not into the result, since a result that came from someone else
//! must not choose what gets overwritten.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::base::files;
use crate::report::{Header, Store};

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Pending {
    /// Each with its workload and option.
    answers: Vec<(String, String, PathBuf)>,
    csv: Option<PathBuf>,
}

fn key(header: &Header) -> String {
    format!("outputs of the run started at {}", header.started.unwrap_or_default())
}

/// Adds what an interrupted run had yet to write, where the plan names no other file for it.
pub(super) fn recall(plan: &mut Plan) {
    let stored = plan.store.as_ref().and_then(|store| store.get(&key(&plan.report.header)));
    let Pending { answers, csv } = stored.unwrap_or_default();
    plan.csv = plan.csv.take().or(csv);
    for job in &mut plan.spec.jobs {
        for (_, option, path) in answers.iter().filter(|(workload, ..)| *workload == job.workload) {
            job.outputs.entry(option.clone()).or_insert_with(|| path.clone());
        }
        // Where the store does not know the run, its answers go to new files beside the result.
        let Some(out) = plan.out.as_ref().filter(|_| !plan.report.complete) else { continue };
        for (option, format) in &job.answer_formats {
            let ending = format!("{option}.{format}").replace(['/', '\\'], "-");
            let beside = || files::unused(&out.with_extension(ending));
            job.outputs.entry(option.clone()).or_insert_with(beside);
        }
    }
}

/// Notes the plan's outputs in `header` and in the store, until [`forget`].
pub(super) fn remember(plan: &Plan, header: &mut Header) -> Result<()> {
    let absolute = |path: &Path| std::path::absolute(path);
    let mut pending =
        Pending { csv: plan.csv.as_deref().map(absolute).transpose()?, answers: Vec::new() };
    for job in header.spec.iter_mut().flat_map(|spec| &mut spec.jobs) {
        for (option, path) in &job.outputs {
            job.answer_formats.insert(option.clone(), files::extension(path));
            pending.answers.push((job.workload.clone(), option.clone(), absolute(path)?));
        }
    }
    if let Some(store) = plan.store.as_ref().filter(|_| pending != Pending::default()) {
        store.put(&key(header), &pending);
    }
    Ok(())
}

pub(super) fn forget(store: &Store, header: &Header) {
    store.remove(&key(header));
}
