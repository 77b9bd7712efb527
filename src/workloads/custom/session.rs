//! A sweep of users' kernels, as the engine sees it. All of its work is the child's.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;

use super::check::check_budget;
use super::child::{Child, Process};
use super::hazards::Checked;
use super::kernel_set::{Implementation, KernelSet};
use super::protocol::{Build, Prepared, SweepRequest};
use super::trial::{CustomTrial, Pictured};
use crate::base::outcome::{Cancelled, Skip};
use crate::engine::{Exec, Order, Request, Session, Trial, sample_indices};
use crate::report::{Case, CaseKey, Params, Report};

/// The detail that ties a case to the shaders and arrays that it was measured with.
pub(super) const SOURCES: &str = "sources";
/// The simulator's operations for each configuration, which keep it a small part of a sweep.
pub(super) const CHECK_MILLIONS: u64 = 40;
const QUICK_CHECK_MILLIONS: u64 = 20;
/// An implementation that none of this many configurations compiles is taken to be broken.
const CONFIGURATIONS_CHECKED: usize = 64;
/// So is one whose configurations take this long only to fail.
const MAX_CHECKING: Duration = Duration::from_secs(2);

pub(crate) struct CustomSession {
    child: Child,
    kernels: KernelSet,
    check_budget: Option<u64>,
    budget_seconds: Option<f64>,
    pictured: Pictured,
    verified: HashSet<CaseKey>,
}

impl CustomSession {
    pub(crate) fn open(request: &Request<'_>) -> Result<Self> {
        let job = request.job;
        let budget: Option<f64> = job.get("budget")?;
        ensure!(
            budget.is_none_or(|seconds| seconds > 0.0 && seconds.is_finite()),
            "--budget must be a positive number of seconds"
        );
        let check_budget =
            check_budget(job, if request.quick { QUICK_CHECK_MILLIONS } else { CHECK_MILLIONS })?;
        let check_budget = (job.get("no-check")? != Some(true)).then_some(check_budget);
        let adapter = request.gpu.context("a shader needs a GPU adapter")?.label();
        // The driver starts while the specs are read.
        let process = Process::with_adapter(&adapter)?;
        let (kernels, begin) = KernelSet::read(request)?;
        let mut session = Self {
            child: Child::new(process, adapter, begin, request.cancel)?,
            kernels,
            check_budget,
            budget_seconds: budget,
            pictured: Pictured::default(),
            verified: HashSet::new(),
        };
        session.ensure_one_compiles()?;
        Ok(session)
    }

    fn ensure_one_compiles(&mut self) -> Result<()> {
        let mut first_error = None;
        for implementation in &self.kernels.implementations {
            let (start, all) = (Instant::now(), &implementation.configurations);
            for index in sample_indices(all.len(), CONFIGURATIONS_CHECKED, 0) {
                match implementation.set_up(&all[index], true, &mut self.child) {
                    Ok(()) => return Ok(()),
                    Err(error) if error.is::<Cancelled>() => return Err(error),
                    Err(error) if error.is::<Skip>() => {}
                    Err(error) => first_error = first_error.or(Some(error)),
                }
                if start.elapsed() > MAX_CHECKING {
                    break;
                }
            }
        }
        first_error.map_or(Ok(()), Err)
    }

    fn is_unchanged(&self, case: &Case) -> bool {
        let now = self
            .kernels
            .position(&case.key)
            .ok()
            .map(|at| &self.kernels.implementations[at].sources_hash);
        case.detail::<String>(SOURCES).is_none_or(|then| Some(&then) == now)
    }

    /// Runs the only case once, and writes its arrays into `folder`. `earlier` has the case as it
    /// was measured, if it is from a result.
    pub(super) fn export(mut self, earlier: Option<&Report>, folder: &Path) -> Result<CaseKey> {
        let mut keys = self.cases();
        keys.retain(|key| self.kernels.position(key).is_ok());
        let [key] = &keys[..] else {
            let example =
                keys.first().map(|key| super::edits::filter_for([key])).unwrap_or_default();
            bail!(
                "there are {} cases; choose one, such as with --where {}",
                keys.len(),
                shlex::try_quote(&example)?
            );
        };
        let mut measured =
            earlier.iter().flat_map(|report| &report.cases).filter(|case| case.key == *key);
        ensure!(
            measured.all(|case| self.is_unchanged(case)),
            "a shader or an array has changed since this case was measured; run it again first"
        );
        let child = &mut self.child;
        let implementation =
            self.kernels.implementations.iter().find(|it| !it.configurations.is_empty());
        implementation.context("there is no case")?.set_up(&key.params, true, child)?;
        child.ask::<()>(&SweepRequest::RunReference, None)?;
        child.ask::<Prepared>(&SweepRequest::Load(Build::Checked), None)?;
        if let Some(budget) = self.check_budget {
            let checked: Checked = child.ask(&SweepRequest::Check(budget), None)?;
            ensure!(
                !checked.may_hang,
                "it could hang the GPU; `kernelscope shader check` says where"
            );
        }
        child.run_once(Build::Checked)?;
        child.ask::<()>(&SweepRequest::Export(folder.to_owned()), None)?;
        Ok(key.clone())
    }
}

impl Implementation {
    fn set_up(&self, params: &Params, timestamps_work: bool, child: &mut Child) -> Result<()> {
        let [spec, variant] = self.index;
        child.timeout_seconds = self.timeout_seconds;
        child.ask(
            &SweepRequest::SetUp { spec, variant, params: params.clone(), timestamps_work },
            None,
        )
    }
}

impl Session for CustomSession {
    fn cases(&self) -> Vec<CaseKey> {
        self.kernels.cases()
    }

    fn prepare<'s>(
        &'s mut self,
        key: &CaseKey,
        exec: &mut Exec<'_>,
    ) -> Result<Box<dyn Trial + 's>> {
        let (implementation, child) =
            (&self.kernels.implementations[self.kernels.position(key)?], &mut self.child);
        implementation.set_up(&key.params, exec.gpu()?.timestamps_work(), child)?;
        if self.verified.insert(key.clone()) {
            child.ask::<()>(&SweepRequest::RunReference, None)?;
        }
        let prepared: Prepared = child.ask(&SweepRequest::Load(Build::Checked), None)?;
        exec.count_kernels(&prepared.kernel_hashes, prepared.compile_seconds);
        exec.count_buffers(prepared.buffer_bytes);
        exec.set_input_hash(prepared.input_hash.clone());
        Ok(Box::new(CustomTrial {
            child,
            implementation,
            pictured: &mut self.pictured,
            key: key.clone(),
            prepared,
            names_kernel: self.kernels.is_folder,
            check_budget: self.check_budget,
            checked: None,
            has_loaded_unchecked: false,
            pictures: Vec::new(),
        }))
    }

    fn files_read(&self) -> Vec<PathBuf> {
        self.kernels.files.clone()
    }

    fn check_resumption(&self, earlier: &Report) -> Result<()> {
        ensure!(
            earlier.cases.iter().all(|case| self.is_unchanged(case)),
            "a shader or an array has changed since this result was started, and one result \
             cannot mix two versions; use rerun to measure the new one"
        );
        Ok(())
    }

    fn order(&self) -> Order {
        let sizes: IndexSet<_> =
            self.kernels.implementations.iter().flat_map(|it| it.sizes.clone()).collect();
        let kernel = self
            .cases()
            .iter()
            .filter_map(|key| Some(key.kernel()?.0.to_owned()))
            .collect::<IndexSet<_>>();
        let sizes = sizes
            .into_iter()
            .chain(kernel.into_iter().filter(|_| self.kernels.is_folder))
            .collect();
        self.budget_seconds.map_or(Order::Listed, |seconds| Order::Search { seconds, sizes })
    }
}
