//! What the user asked for, as the command line and the window both state it.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(crate) const DEFAULT_SEED: u64 = 42;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSpec {
    pub jobs: Vec<Job>,
    pub seed: u64,
    /// Small sizes and short sampling.
    pub quick: bool,
    /// Untimed runs before each round's samples.
    pub warmup: Option<u32>,
    /// A fixed number of samples for each case, spread over the rounds.
    pub runs: Option<u32>,
    pub rounds: Option<u32>,
    /// Evict the caches before every sample.
    pub cold_cache: bool,
    /// Keep pictures and spectra of the user's own data in the result file.
    #[serde(default)]
    pub embed: bool,
}

impl RunSpec {
    pub fn new(jobs: Vec<Job>) -> Self {
        Self {
            jobs,
            seed: DEFAULT_SEED,
            quick: false,
            warmup: None,
            runs: None,
            rounds: None,
            cold_cache: false,
            embed: false,
        }
    }

    pub(crate) fn input_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.jobs.iter().flat_map(|job| job.inputs.values()).map(|input| &input.path)
    }

    /// Whether the workload runs on the user's own files, and not on generated data.
    pub(crate) fn has_user_data(&self, workload: &str) -> bool {
        self.jobs.iter().any(|job| job.workload == workload && !job.inputs.is_empty())
    }

    pub(crate) fn inputs_mut(&mut self) -> impl Iterator<Item = &mut InputFile> {
        self.jobs.iter_mut().flat_map(|job| job.inputs.values_mut())
    }
}

/// A file that a run read. The path is absolute in memory, and relative to the result on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputFile {
    pub path: PathBuf,
    /// Set when the run starts; a later run of the same spec must find the same content.
    pub hash: Option<String>,
}

/// One workload with its options, named as the command-line flags are, without the dashes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub workload: String,
    /// Empty asks for the workload's default variants.
    pub variants: Vec<String>,
    /// Values as typed.
    pub options: IndexMap<String, String>,
    pub inputs: IndexMap<String, InputFile>,
    /// Answer files to write. Never stored: opening a result must not choose what gets overwritten.
    #[serde(skip)]
    pub outputs: IndexMap<String, PathBuf>,
    /// The extension of each answer file that the run was asked for.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub answer_formats: IndexMap<String, String>,
}

impl Job {
    pub fn new(workload: &str) -> Self {
        Self { workload: workload.to_owned(), ..Self::default() }
    }

    pub(crate) fn input(&self, name: &str) -> Option<&Path> {
        self.inputs.get(name).map(|input| input.path.as_path())
    }

    pub(crate) fn output(&self, name: &str) -> Option<&Path> {
        self.outputs.get(name).map(PathBuf::as_path)
    }

    /// The option's value, if it was given.
    pub(crate) fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.options.get(name).map(|text| parse(name, text)).transpose()
    }

    /// The option's comma-separated values, if it was given.
    pub(crate) fn list<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<Vec<T>>> {
        let values = |text: &String| text.split(',').map(|item| parse(name, item)).collect();
        self.options.get(name).map(values).transpose()
    }

    /// Like [`Job::get`], for a whole number that must lie in `range`.
    pub(crate) fn size(
        &self,
        name: &str,
        range: std::ops::RangeInclusive<usize>,
    ) -> Result<Option<usize>> {
        self.get(name)?.map(|size| within(name, size, &range)).transpose()
    }

    /// Like [`Job::list`], for whole numbers that must lie in `range`.
    pub(crate) fn sizes(
        &self,
        name: &str,
        range: std::ops::RangeInclusive<usize>,
    ) -> Result<Option<Vec<usize>>> {
        let check =
            |sizes: Vec<_>| sizes.into_iter().map(|size| within(name, size, &range)).collect();
        self.list(name)?.map(check).transpose()
    }
}

fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T> {
    text.trim().parse().map_err(|error| anyhow!("--{name}: cannot use \"{text}\": {error}"))
}

fn within(name: &str, size: i128, range: &std::ops::RangeInclusive<usize>) -> Result<usize> {
    let (least, most) = (*range.start(), *range.end());
    ensure!(size >= least as i128, "--{name} must be at least {least}, not {size}");
    ensure!(size <= most as i128, "--{name} {size} is past the limit of {most}");
    Ok(size as usize)
}
