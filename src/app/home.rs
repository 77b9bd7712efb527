//! The data folder, which holds the saved runs, the store, the settings and the log.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{SUITE, Store, saved_runs};
use crate::import;
use crate::report::{Report, RunSpec};

/// Where no folder is known, whatever needs none still works.
#[derive(Clone, Debug)]
pub struct Home(Option<PathBuf>);

impl Home {
    pub fn at(folder: PathBuf) -> Self {
        Self(Some(folder))
    }

    /// `KERNELSCOPE_HOME`, or else the platform's place for it.
    pub(crate) fn locate() -> Self {
        let platform =
            || Some(directories::ProjectDirs::from("", "", "kernelscope")?.data_dir().into());
        Self(std::env::var_os("KERNELSCOPE_HOME").map(PathBuf::from).or_else(platform))
    }

    pub(crate) fn join(&self, name: &str) -> Result<PathBuf> {
        Ok(self.0.as_ref().context("no home folder is known; set KERNELSCOPE_HOME")?.join(name))
    }

    pub(super) fn store(&self) -> Option<Store> {
        self.join("store").ok().map(Store::at)
    }

    /// Where the results of users' commands are kept.
    pub(crate) fn command_cache(&self) -> Option<PathBuf> {
        self.join("commands").ok().filter(|folder| std::fs::create_dir_all(folder).is_ok())
    }

    pub(super) fn new_result_path(&self, spec: &RunSpec) -> Result<PathBuf> {
        let name = if let [job] = &spec.jobs[..] { &job.workload } else { SUITE };
        Ok(saved_runs::new_path(&self.join("runs")?, name))
    }

    /// Latest first.
    pub fn saved_runs(&self) -> Vec<saved_runs::SavedRun> {
        self.join("runs").map(|folder| saved_runs::list(&folder)).unwrap_or_default()
    }

    /// Reads a result, with the pictures and spectra that this machine keeps for it.
    pub(crate) fn open(&self, path: &Path) -> Result<Report> {
        let mut report = import::open(path)?;
        self.store().inspect(|store| store.restore_previews(&mut report));
        Ok(report)
    }
}
