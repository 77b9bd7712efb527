//! Writes the arrays of one case of a user's kernel.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Home;
use crate::base::files;
use crate::base::outcome::Cancel;
use crate::engine::{CommandPolicy, Request};
use crate::gpu::Gpu;
use crate::report::{CaseKey, Report, RunSpec};
use crate::workloads::custom::{self, Custom};

pub(crate) struct Export<'a> {
    spec: RunSpec,
    /// The result that the case is from, if it is from one.
    earlier: Option<&'a Report>,
    pub commands: CommandPolicy,
}

impl<'a> Export<'a> {
    /// The only case that `spec` leaves.
    pub(crate) fn of_spec(home: &Home, spec: RunSpec) -> Self {
        Self {
            spec,
            earlier: None,
            commands: CommandPolicy { ask: None, cache: home.command_cache() },
        }
    }

    /// The only case of a result that `filter` leaves, with the seed that it was measured with.
    pub(crate) fn of_result(
        home: &Home,
        report: &'a Report,
        filter: Option<String>,
    ) -> Result<Self> {
        let mut spec = report.header.spec.clone().context("this result was imported")?;
        spec.jobs.retain(|job| job.workload == custom::ID);
        let job = spec.jobs.first_mut().context("this result is not of a kernel of your own")?;
        if let Some(filter) = filter {
            let both = |own: &mut String| *own = format!("({own}) and ({filter})");
            job.options.entry("where".to_owned()).and_modify(both).or_insert(filter.clone());
        }
        Ok(Self { earlier: Some(report), ..Self::of_spec(home, spec) })
    }

    /// Runs the case once. `folder` must be new or empty, and appears only once it is whole.
    pub(crate) fn write(mut self, folder: &Path, gpu: &Gpu, cancel: &Cancel) -> Result<CaseKey> {
        let is_free =
            !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "{} exists already; name a new or empty folder", folder.display());
        let RunSpec { jobs, seed, quick, .. } = &mut self.spec;
        crate::engine::hash_inputs(&mut jobs[0], &Custom)?;
        let parent = files::folder_of(folder)?;
        std::fs::create_dir_all(&parent)?;
        let staged = tempfile::Builder::new().prefix(".kernelscope-").tempdir_in(parent)?;
        let (job, gpu, commands) = (&jobs[0], Some(&gpu.capabilities), &self.commands);
        let request = Request { job, seed: *seed, quick: *quick, gpu, cancel, commands };
        let key = custom::export(&request, self.earlier, staged.path())?;
        std::fs::create_dir_all(folder)?;
        for part in staged.path().read_dir()? {
            let part = part?;
            std::fs::rename(part.path(), folder.join(part.file_name()))?;
        }
        Ok(key)
    }
}
