//! What the parent and the child process say to each other, a line of JSON at a time.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::source::{SourceFiles, Text};
use super::spec::Spec;
use super::summary::Selector;
use crate::report::{Params, Work};

#[derive(Serialize, Deserialize)]
pub(crate) enum SetupRequest {
    /// Answered with the kernel's name, and a hash of the spec.
    Identify { spec: PathBuf },
    /// Answered with a `SpecSummary`.
    Summarise { spec: PathBuf, name: String, selector: Selector },
    /// Answered with every file that any run of the spec may read.
    Files { spec: PathBuf },
    /// Answered with the text of a first spec, or nothing if the one beside the shader names it.
    Draft { shader: PathBuf },
    /// From then on the child takes only [`SimulationRequest`]s, and needs no adapter.
    BeginSimulating(Begin),
    /// Opens the adapter, which can be done before the specs are known.
    OpenAdapter(String),
    /// From then on the child takes only [`SweepRequest`]s.
    Begin(Begin),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Begin {
    pub seed: u64,
    /// The folder for what commands write.
    pub cache: PathBuf,
    pub specs: Vec<Snapshot>,
}

/// A spec and its shaders as they were at one moment.
#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub spec: Text,
    pub files: SourceFiles,
}

impl Begin {
    /// The implementations of each spec.
    pub(crate) fn parse(&self) -> Result<Vec<Vec<Spec>>> {
        self.specs
            .iter()
            .map(|Snapshot { spec, files }| parsing(&spec.name, || Spec::parse(spec, files)))
            .collect()
    }
}

/// Answered with `Checked`. The numbers are those of a spec and of one of its implementations.
#[derive(Serialize, Deserialize)]
pub(crate) struct SimulationRequest {
    pub index: [usize; 2],
    pub params: Params,
    pub budget: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Build {
    Checked,
    Unchecked,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Timed {
    Whole,
    ByPass,
    /// With its transfers, on the wall clock.
    HostToHost,
}

#[derive(Serialize, Deserialize, strum::IntoStaticStr)]
pub(crate) enum SweepRequest {
    /// Works out a configuration without using the GPU. The numbers are those of a spec and of one
    /// of its implementations.
    SetUp {
        spec: usize,
        variant: usize,
        params: Params,
        timestamps_work: bool,
    },
    /// Makes sure that the reference's output is known.
    RunReference,
    /// Answered with [`Prepared`].
    Load(Build),
    /// Simulates the loaded build for so many operations. Answered with `Checked`.
    Check(u64),
    Reset(Build),
    /// Answered with the seconds, those of each pass if they were asked for, and their clock.
    Measure {
        build: Build,
        timed: Timed,
        runs: u32,
    },
    /// Answered with a `Verification`.
    Verify(Build),
    /// Answered with an `Image` of each verified output, whose values are in `folder`.
    Picture {
        with_expected: bool,
        folder: PathBuf,
    },
    /// Writes the latest run's arrays into a folder.
    Export(PathBuf),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Prepared {
    pub work: Work,
    pub is_in_place: bool,
    /// A name for each pass.
    pub passes: Vec<String>,
    /// Whether there is a build without runtime checks to time as well.
    pub has_unchecked: bool,
    pub kernel_hashes: Vec<String>,
    pub input_hash: String,
    pub compile_seconds: f64,
    pub buffer_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Response {
    Done(Box<RawValue>),
    Skipped(String),
    Failed(String),
    /// The child cannot go on.
    Broken(String),
    /// No answer yet: the child has begun to parse or render this file.
    Parsing(String),
    /// No answer yet: it is through with the latest such file.
    Parsed,
    /// No answer yet: it has started a user's command, which it ends itself if it takes too long.
    Running,
    Ran,
}

impl Response {
    pub(crate) fn send(&self) -> Result<()> {
        // A driver may have left an unfinished line of its own on standard output.
        Ok(writeln!(std::io::stdout(), "\n{}", serde_json::to_string(self)?)?)
    }
}

/// Does work on a user's text under the parent's limits on time and memory, which it reports
/// against `file`.
pub(crate) fn parsing<T>(file: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    Response::Parsing(file.to_owned()).send()?;
    let outcome = work();
    Response::Parsed.send()?;
    outcome
}
