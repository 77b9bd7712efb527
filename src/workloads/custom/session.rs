//! A sweep of a user's kernel, as the engine sees it. All of its work is the child's.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::child::{Child, Process};
use super::picture::Image;
use super::protocol::{self, Prepared, SweepRequest};
use super::summary::SpecSummary;
use super::{ID, VARIANT};
use crate::base::files;
use crate::base::outcome::{Cancelled, Skip};
use crate::engine::{
    Exec, Order, Request, Session, Span, Timing, Trial, Verification, sample_indices,
};
use crate::gpu::picture::Picture;
use crate::report::{CaseKey, Params, Report, Value, Work};

/// The detail that ties a case to the shaders and arrays that it was measured with.
const SOURCES: &str = "sources";
/// A shader that none of this many configurations compiles is refused as a whole.
const CONFIGURATIONS_CHECKED: usize = 64;
/// So is one whose configurations take this long only to fail.
const MAX_CHECKING: Duration = Duration::from_secs(2);
/// Pictures are large, so only a problem's first right output has one, and its first wrong one.
const MAX_PICTURED: usize = 16;

pub(crate) struct CustomSession {
    child: Child,
    name: String,
    configurations: Vec<Params>,
    sizes: Vec<String>,
    files: Vec<PathBuf>,
    sources_hash: String,
    budget_seconds: Option<f64>,
    /// Problems, and whether the pictured output was wrong.
    pictured: HashSet<(Vec<Option<Value>>, bool)>,
    verified: HashSet<CaseKey>,
}

impl CustomSession {
    pub(crate) fn open(request: &Request<'_>) -> Result<Self> {
        let job = request.job;
        let path = job.input("spec").context("name the kernel's spec with --spec FILE.toml")?;
        let budget: Option<f64> = job.get("budget")?;
        ensure!(
            budget.is_none_or(|seconds| seconds > 0.0 && seconds.is_finite()),
            "--budget must be a positive number of seconds"
        );
        let (mut process, filter) = (Process::start()?, job.options.get("where").cloned());
        let summarise = protocol::SetupRequest::Summarise {
            spec: path.to_owned(),
            quick: request.quick,
            filter,
        };
        let SpecSummary { name, sources, configurations, sizes, files, timeout_seconds, .. } =
            process.ask(&summarise, request.cancel)?;
        // A missing array is reported by the child, with the line that names it.
        let hashes: String = files.iter().filter_map(|path| files::hash_file(path).ok()).collect();
        let gpu = request.gpu.context("a shader needs a GPU adapter")?;
        let open =
            protocol::SetupRequest::Open { adapter: gpu.label(), seed: request.seed, sources };
        let mut sweep = Self {
            child: Child::new(process, open, timeout_seconds, request.cancel)?,
            name,
            budget_seconds: budget,
            configurations,
            sizes,
            files,
            sources_hash: files::hash(hashes.as_bytes()),
            pictured: HashSet::new(),
            verified: HashSet::new(),
        };
        sweep.ensure_one_compiles()?;
        Ok(sweep)
    }

    fn ensure_one_compiles(&mut self) -> Result<()> {
        let (mut first_error, start) = (None, Instant::now());
        for index in sample_indices(self.configurations.len(), CONFIGURATIONS_CHECKED, 0) {
            match self.child.ask(&SweepRequest::Check(self.configurations[index].clone()), None) {
                Ok(()) => return Ok(()),
                Err(error) if error.is::<Cancelled>() => return Err(error),
                Err(error) if error.is::<Skip>() => {}
                Err(error) => first_error = first_error.or(Some(error)),
            }
            if start.elapsed() > MAX_CHECKING {
                break;
            }
        }
        first_error.map_or(Ok(()), Err)
    }
}

impl Session for CustomSession {
    fn cases(&self) -> Vec<CaseKey> {
        let key = |params: &Params| {
            let mut key = CaseKey { params: params.clone(), ..CaseKey::new(ID, VARIANT) };
            key.name_kernel(&self.name);
            key
        };
        self.configurations.iter().map(key).collect()
    }

    fn prepare<'s>(
        &'s mut self,
        key: &CaseKey,
        exec: &mut Exec<'_>,
    ) -> Result<Box<dyn Trial + 's>> {
        let timestamps_work = exec.gpu()?.timestamps_work();
        let request = SweepRequest::Prepare { params: key.params.clone(), timestamps_work };
        let prepared: Prepared = self.child.ask(&request, None)?;
        exec.count_kernel(prepared.kernel_hash.clone(), prepared.compile_seconds);
        exec.count_buffers(prepared.buffer_bytes);
        exec.set_input_hash(prepared.input_hash.clone());
        if self.verified.insert(key.clone()) {
            self.child.ask::<()>(&SweepRequest::RunReference, None)?;
        }
        let problem = self.sizes.iter().map(|size| key.params.get(size).cloned()).collect();
        Ok(Box::new(CustomTrial { sweep: self, prepared, problem, pictures: Vec::new() }))
    }

    fn files_read(&self) -> Vec<PathBuf> {
        self.files.clone()
    }

    fn check_resumption(&self, earlier: &Report) -> Result<()> {
        let mut hashes = earlier.cases.iter().filter_map(|case| case.detail::<String>(SOURCES));
        ensure!(
            hashes.all(|hash| hash == self.sources_hash),
            "a shader or an array has changed since this result was started, and one result \
             cannot mix two versions; use rerun to measure the new one"
        );
        Ok(())
    }

    fn order(&self) -> Order {
        let search = |seconds| Order::Search { seconds, sizes: self.sizes.clone() };
        self.budget_seconds.map_or(Order::Listed, search)
    }
}

struct CustomTrial<'s> {
    sweep: &'s mut CustomSession,
    prepared: Prepared,
    problem: Vec<Option<Value>>,
    pictures: Vec<Picture>,
}

impl Trial for CustomTrial<'_> {
    fn spans(&self) -> Vec<Span> {
        let device =
            if self.prepared.is_in_place { Span::DEVICE.unbatched() } else { Span::DEVICE };
        vec![device, Span::HOST]
    }

    fn work(&self) -> Work {
        self.prepared.work
    }

    fn reset(&mut self, _: &mut Exec<'_>) -> Result<()> {
        self.sweep.child.ask(&SweepRequest::Reset, None)
    }

    fn run(&mut self, _: Span, _: &mut Exec<'_>) -> Result<()> {
        bail!("a user's kernel runs only in its own process")
    }

    fn measure(&mut self, span: Span, runs: u32, exec: &mut Exec<'_>) -> Result<Timing> {
        let request = SweepRequest::Measure { clock: span.clock, runs };
        let (seconds, clock) = self.sweep.child.ask(&request, Some(exec))?;
        Ok(Timing { seconds, clock, stages: Default::default() })
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        let CustomSession { child, pictured, sizes, sources_hash, .. } = &mut *self.sweep;
        let mut verification: Verification = child.ask(&SweepRequest::Verify, None)?;
        verification.detail(SOURCES, sources_hash)?;
        verification.sizes.clone_from(sizes);
        let is_wrong = verification.wrong().is_some();
        if pictured.len() < MAX_PICTURED && pictured.insert((self.problem.clone(), is_wrong)) {
            for image in
                child.ask::<Vec<Image>>(&SweepRequest::Picture { with_expected: is_wrong }, None)?
            {
                self.pictures.extend(image.pictures(exec)?);
            }
        }
        Ok(verification)
    }

    fn pictures(&self) -> Result<Vec<Picture>> {
        Ok(self.pictures.clone())
    }
}
