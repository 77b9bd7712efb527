//! What a run is to do: start afresh, continue a result, or repeat one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::base::files::{self, Guard};
use crate::engine::{CommandPolicy, Workload};
use crate::report::{CaseKey, Job, Report, RunSpec, Side};

/// The workloads that a spec can name.
type Registry = &'static [&'static dyn Workload];

pub struct Plan {
    pub spec: RunSpec,
    /// What is already measured. Its planned cases, if it has any, replace the workloads' own.
    pub(super) report: Report,
    pub(super) resuming: bool,
    /// Cases of a resumed result that get further rounds, however many they have.
    pub extended: HashSet<CaseKey>,
    /// The result file, written as the run goes.
    pub out: Option<PathBuf>,
    /// Files that the caller will write afterwards, which are checked with the run's own.
    pub also_written: Vec<PathBuf>,
    /// Files that the caller has read, which no output may replace.
    pub also_read: Vec<PathBuf>,
    pub commands: CommandPolicy,
    /// Where the spec's workloads are looked up.
    workloads: Registry,
}

impl Plan {
    pub fn new(workloads: Registry, spec: RunSpec, out: Option<PathBuf>) -> Self {
        Self {
            spec,
            report: Report::default(),
            resuming: false,
            extended: HashSet::new(),
            out,
            also_written: Vec::new(),
            also_read: Vec::new(),
            commands: CommandPolicy::default(),
            workloads,
        }
    }

    /// Continues `report` in its own file. Cases that failed are tried again.
    pub fn resume(workloads: Registry, report: Report, path: &Path) -> Result<Self> {
        let plan = Self::new(workloads, spec_of(&report)?, Some(path.to_owned()));
        Ok(Self { report, resuming: true, ..plan })
    }

    /// Measures the cases of `report` afresh, with the same seeds and inputs.
    pub fn rerun(workloads: Registry, report: &Report, out: Option<PathBuf>) -> Result<Self> {
        let mut plan = Self::new(workloads, spec_of(report)?, out);
        plan.report.header.planned.clone_from(&report.header.planned);
        // What one command was asked to write or to share is not asked of the next.
        plan.spec.embed = false;
        plan.spec.jobs.iter_mut().for_each(|job| job.answer_formats.clear());
        Ok(plan)
    }

    /// The result that this continues.
    pub(crate) fn resumed(&self) -> Option<&Report> {
        self.resuming.then_some(&self.report)
    }

    /// Says where the file given as `--input` is now.
    pub(crate) fn move_input(&mut self, path: &Path) -> Result<()> {
        let input = self.spec.jobs.iter_mut().find_map(|job| {
            let main = main_input(job)?;
            job.inputs.get_mut(&main)
        });
        input.context("this result was not measured on an input file")?.path =
            std::path::absolute(path)?;
        Ok(())
    }

    pub(super) fn workload(&self, id: &str) -> Result<&'static dyn Workload> {
        let found = self.workloads.iter().find(|workload| workload.declaration().id == id);
        found.copied().with_context(|| format!("there is no workload named \"{id}\""))
    }

    /// False when only CPU variants are asked for, which need no adapter.
    pub(crate) fn needs_gpu(&self) -> Result<bool> {
        let mut needed = false;
        for job in &self.spec.jobs {
            let declaration = self.workload(&job.workload)?.declaration();
            needed |= job.variants.is_empty();
            for variant in &job.variants {
                needed |= declaration.has_users_kernels
                    || declaration.variant(variant)?.side == Side::Gpu;
            }
        }
        Ok(needed)
    }

    /// Finds now whatever would waste the run or destroy a file later.
    pub(super) fn check(&mut self) -> Result<()> {
        self.needs_gpu()?;
        ensure!(self.spec.runs != Some(0), "--runs must be at least 1");
        ensure!(self.spec.rounds != Some(0), "--rounds must be at least 1");
        self.guard_outputs(&[])?;
        let workloads = self.spec.jobs.iter().map(|job| self.workload(&job.workload));
        let workloads = workloads.collect::<Result<Vec<_>>>()?;
        self.spec
            .jobs
            .iter_mut()
            .zip(workloads)
            .try_for_each(|(job, workload)| hash_inputs(job, workload))
    }

    /// `indirect_inputs` are files that the spec's inputs name in turn.
    pub(super) fn guard_outputs(&self, indirect_inputs: &[PathBuf]) -> Result<()> {
        let inputs = self.spec.input_paths().chain(&self.also_read).chain(indirect_inputs);
        let mut guard = Guard::new(inputs);
        let answers = self.spec.jobs.iter().flat_map(|job| job.outputs.values());
        answers
            .chain(&self.out)
            .chain(&self.also_written)
            .try_for_each(|output| guard.check(output))
    }
}

fn spec_of(report: &Report) -> Result<RunSpec> {
    report.header.spec.clone().context("this result was imported, so kernelscope cannot run it")
}

/// The input that `--input` stands for.
fn main_input(job: &Job) -> Option<String> {
    job.inputs.keys().min_by_key(|name| *name != "input").cloned()
}

/// Records the hash of each input, and refuses one that has changed.
pub(crate) fn hash_inputs(job: &mut Job, workload: &dyn Workload) -> Result<()> {
    let main = main_input(job);
    for (name, input) in &mut job.inputs {
        let path = input.path.display();
        if input.hash.is_some() && !input.path.exists() {
            let flag = if main.as_ref() == Some(name) { "input" } else { name };
            bail!("the input file {path} is gone; if it has moved, name it with --{flag}");
        }
        let hash = workload.hash_input(&input.path)?;
        // Format version 1 has the hash of the file's bytes, whatever the workload.
        let is_same = |earlier: &String| {
            *earlier == hash || files::hash_file(&input.path).is_ok_and(|bytes| bytes == *earlier)
        };
        if input.hash.as_ref().is_some_and(|earlier| !is_same(earlier)) {
            bail!("the input file {path} has changed since this result was recorded");
        }
        input.hash = Some(hash);
    }
    Ok(())
}
