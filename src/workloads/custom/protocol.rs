//! What the parent and the child process say to each other, a line of JSON at a time.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::spec::Text;
use crate::report::{Clock, Params, Work};

#[derive(Serialize, Deserialize)]
pub(crate) enum SetupRequest {
    /// Answered with a `SpecSummary`.
    Summarise { spec: PathBuf, quick: bool, filter: Option<String> },
    /// Answered with every file that any run of the spec may read.
    Files { spec: PathBuf },
    /// Answered with the text of a first spec, or nothing if the one beside the shader names it.
    Draft { shader: PathBuf },
    /// Opens the adapter. From then on the child takes only [`SweepRequest`]s.
    Open { adapter: String, seed: u64, sources: Sources },
}

/// A spec and its shaders as they were at one moment.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sources {
    pub spec: Text,
    pub folder: PathBuf,
    pub shaders: Vec<Text>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum SweepRequest {
    /// Finds a configuration's mistakes without using the GPU.
    Check(Params),
    /// Answered with [`Prepared`].
    Prepare {
        params: Params,
        timestamps_work: bool,
    },
    /// Makes sure that the reference's output is known.
    RunReference,
    Reset,
    /// Answered with the seconds and the clock that they are on.
    Measure {
        clock: Clock,
        runs: u32,
    },
    /// Answered with a `Verification`.
    Verify,
    /// Answered with an `Image` of each verified output.
    Picture {
        with_expected: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Prepared {
    pub work: Work,
    pub is_in_place: bool,
    pub kernel_hash: String,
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
