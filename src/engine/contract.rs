//! What a workload supplies. It never touches a clock, a dialog or egui.
//!
//! A [`Workload`] opens a [`Session`] for one run; the session lists its cases, and makes a fresh
//! [`Trial`] for each round of each case.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{CommandPolicy, Verification};
use crate::base::outcome::Cancel;
use crate::engine::{Exec, Timing};
use crate::gpu::Capabilities;
use crate::gpu::picture::Picture;
use crate::report::{CaseKey, Clock, Declaration, Declared, Job, Options, Report, Scale, Work};
use crate::shader::Shader;

pub trait Workload: Declared {
    /// Checks the options and loads the inputs. An error here ends the run before it starts.
    fn open(&self, request: &Request<'_>) -> Result<Box<dyn Session>>;

    /// Each template in each of its forms, for validation with no GPU.
    fn shaders(&self) -> Result<Vec<Shader>>;

    /// What an input must keep for a result to be repeated or continued on it.
    fn hash_input(&self, path: &Path) -> Result<String> {
        crate::base::files::hash_file(path)
    }
}

pub struct Request<'a> {
    pub job: &'a Job,
    pub seed: u64,
    pub quick: bool,
    /// Absent when only CPU variants were asked for.
    pub gpu: Option<&'a Capabilities>,
    pub cancel: &'a Cancel,
    pub commands: &'a CommandPolicy,
}

impl Request<'_> {
    /// The variants asked for, or else `defaults`.
    pub fn variants(&self, defaults: &[&str]) -> Vec<String> {
        match self.job.variants.is_empty() {
            true => defaults.iter().map(|&name| name.to_owned()).collect(),
            false => self.job.variants.clone(),
        }
    }

    pub(crate) fn scale(&self) -> Scale {
        Scale { quick: self.quick, software: self.lacks_real_gpu() }
    }

    /// The job's options, or else the defaults that `declaration` gives at this run's scale.
    pub(crate) fn options(&self, declaration: &Declaration) -> Options {
        Options::new(declaration, self.job, self.scale())
    }

    /// Whether default sizes should be small enough for a CPU.
    pub(crate) fn lacks_real_gpu(&self) -> bool {
        self.gpu.is_none_or(|gpu| gpu.software)
    }
}

/// How much work a case is, beside others of its family, so that its time can be foreseen.
pub struct Cost {
    /// Cases whose time grows in proportion to `amount`, such as one variant of one operation.
    pub family: String,
    pub amount: f64,
    /// Whether to skip the case if it would pass the time limit: true of default sizes, and false
    /// of sizes that the user named.
    pub optional: bool,
}

/// How the scheduler goes through a job's cases.
#[derive(Clone, Debug)]
pub enum Order {
    /// All of them, as [`Session::cases`] lists them.
    Listed,
    /// A search for the fastest, for so many seconds. Cases that it does not reach stay pending.
    /// `sizes` are the parameters that set problems apart.
    Search { seconds: f64, sizes: Vec<String> },
}

pub trait Session {
    /// The cases that the options ask for, smallest first.
    fn cases(&self) -> Vec<CaseKey>;

    /// Makes the inputs, buffers and kernels for one round. `skip!` marks the case `skipped`, and
    /// any other error `failed`. The key may come from a run on another adapter.
    fn prepare<'s>(&'s mut self, key: &CaseKey, exec: &mut Exec<'_>)
    -> Result<Box<dyn Trial + 's>>;

    fn cost(&self, _key: &CaseKey) -> Option<Cost> {
        None
    }

    /// Whether this case's output may be written to the job's answer files. The fastest such case
    /// that is `ok` is written.
    fn answers(&self, _key: &CaseKey) -> bool {
        false
    }

    /// Kernels of coming cases, which the engine compiles in parallel between measurements.
    fn shaders_ahead(&self, _key: &CaseKey) -> Vec<Shader> {
        Vec::new()
    }

    /// Files that the job's inputs name in turn, which no output may overwrite.
    fn files_read(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Refuses to continue a result that those files no longer match.
    fn check_resumption(&self, _earlier: &Report) -> Result<()> {
        Ok(())
    }

    fn order(&self) -> Order {
        Order::Listed
    }
}

/// Something about a trial to time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub name: &'static str,
    pub clock: Clock,
    /// Whether several short runs may share one sample.
    pub batchable: bool,
    /// Whether its stages are recorded in place of its own time.
    pub by_stage: bool,
    /// The first rounds, in which alone it is sampled unless the number of samples is fixed.
    pub rounds: u32,
}

impl Span {
    /// GPU time, with the inputs resident.
    pub const DEVICE: Self = Self::device("device");
    /// Upload, work and read-back.
    pub const HOST: Self = Self::wall("host").unbatched();
    /// Work on the CPU alone.
    pub(crate) const CPU: Self = Self::wall("cpu");

    pub(crate) const fn device(name: &'static str) -> Self {
        Self { name, clock: Clock::Device, batchable: true, by_stage: false, rounds: u32::MAX }
    }

    pub(crate) const fn wall(name: &'static str) -> Self {
        Self { name, clock: Clock::Wall, batchable: true, by_stage: false, rounds: u32::MAX }
    }

    pub(crate) const fn by_stage(mut self) -> Self {
        self.by_stage = true;
        self
    }

    pub(crate) const fn unbatched(mut self) -> Self {
        self.batchable = false;
        self
    }
}

/// One case, ready to run.
pub trait Trial {
    /// What to time. The first is the headline, and the one whose output is verified.
    fn spans(&self) -> Vec<Span>;

    fn work(&self) -> Work;

    /// Looks for hazards before the first run. A verdict now means that it is not safe to run.
    fn check(&mut self) -> Result<Option<Verification>> {
        Ok(None)
    }

    /// Poisons the outputs, and restores any input that a run changes.
    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()>;

    /// Does the span's work once.
    fn run(&mut self, span: Span, exec: &mut Exec<'_>) -> Result<()>;

    /// Times `runs` runs together. Only a trial that lives in another process overrides this.
    fn measure(&mut self, span: Span, runs: u32, exec: &mut Exec<'_>) -> Result<Timing> {
        exec.measure(span.clock, |exec| (0..runs).try_for_each(|_| self.run(span, exec)))
    }

    /// Compares the output of one headline run after [`Trial::reset`] with an f64 reference.
    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification>;

    /// Views of the verified output.
    fn pictures(&self) -> Result<Vec<Picture>> {
        Ok(Vec::new())
    }

    /// Writes the verified output to the job's answer files.
    fn write_answers(&mut self, _job: &Job, _exec: &mut Exec<'_>) -> Result<()> {
        Ok(())
    }
}
