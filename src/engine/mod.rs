//! Turns a spec into a report. Only the engine warms up, samples, submits, cancels and saves.

mod commands;
mod contract;
mod environment;
mod estimator;
mod exec;
mod plan;
mod probes;
mod round;
pub mod run;
mod sampling;
mod scheduler;
mod search;
pub(crate) mod verification;
mod wake;

use std::path::PathBuf;

use anyhow::Result;
pub use commands::{CommandPolicy, UserCommand};
pub(crate) use contract::{Cost, Order};
pub use contract::{Request, Session, Span, Trial, Workload};
pub use exec::Exec;
pub(crate) use exec::Timing;
pub use plan::Plan;
pub(crate) use plan::hash_inputs;
pub use run::run;
pub(crate) use sampling::{DEFAULT_ROUNDS, DEFAULT_WARMUP_RUNS, QUICK_ROUNDS};
pub use verification::Verification;
pub(crate) use verification::sample_indices;

use crate::gpu::picture::{Picture, Shading, picture_shader};
use crate::report::{CaseKey, Record, Report};
use crate::shader::Shader;

/// What a run tells its watcher. Applying each record to the first report gives the final one.
pub enum Event {
    Started(Box<Report>),
    Record(Record),
    Progress(Progress),
    Pictures(CaseKey, Vec<Picture>),
    /// An answer file or the table of cases has been written.
    Saved(PathBuf),
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// What is happening now.
    pub activity: String,
    /// From 0 to 1.
    pub fraction: f64,
    pub seconds_left: Option<f64>,
}

/// The engine's own shaders, for validation with no GPU.
pub fn shaders() -> Result<Vec<Shader>> {
    let pixel = "fn pixel(x: u32, y: u32) -> vec4f { return vec4f(); }";
    let shadings = [
        Shading::Colour,
        Shading::Linear { low: 0.0, high: 1.0 },
        Shading::Log { low: 1e-9, high: 1.0 },
    ];
    let pictures = shadings.map(|shading| picture_shader(pixel, [1, 1], shading));
    [crate::gpu::fill_shader().cloned(), probes::shader()].into_iter().chain(pictures).collect()
}
