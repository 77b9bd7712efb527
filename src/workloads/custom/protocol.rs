//! What the parent and the child process say to each other, a line of JSON at a time.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::spec::Text;
use crate::report::{Clock, Params, Work};

/// The child's first line of input.
#[derive(Serialize, Deserialize)]
pub struct Briefing {
    pub adapter: String,
    pub seed: u64,
    pub spec: Text,
    pub folder: PathBuf,
    pub shaders: Vec<Text>,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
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
pub struct Prepared {
    pub work: Work,
    pub is_in_place: bool,
    pub kernel_hash: String,
    pub input_hash: String,
    pub compile_seconds: f64,
    pub buffer_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Answer<T> {
    Done(T),
    Skipped(String),
    Failed(String),
    /// The child cannot go on.
    Broken(String),
}
