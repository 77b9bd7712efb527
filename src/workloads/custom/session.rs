//! A sweep of users' kernels, as the engine sees it. All of its work is the child's.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use super::child::{Child, Process};
use super::project::Reader;
use super::protocol::{Begin, Build, Prepared, SweepRequest};
use super::summary::Selector;
use super::trial::{CustomTrial, Pictured};
use super::{ID, VARIANT};
use crate::base::files;
use crate::base::outcome::{Cancelled, Skip};
use crate::engine::{Exec, Order, Request, Session, Trial, sample_indices};
use crate::report::{Case, CaseKey, Params, Report};

/// The detail that ties a case to the shaders and arrays that it was measured with.
pub(super) const SOURCES: &str = "sources";
/// An implementation that none of this many configurations compiles is taken to be broken.
const CONFIGURATIONS_CHECKED: usize = 64;
/// So is one whose configurations take this long only to fail.
const MAX_CHECKING: Duration = Duration::from_secs(2);

/// One implementation of one kernel.
pub(super) struct Implementation {
    pub kernel: String,
    variant: String,
    /// Its spec's number in the child, and its own there.
    index: [usize; 2],
    configurations: Vec<Params>,
    pub sizes: Vec<String>,
    pub sources_hash: String,
    timeout_seconds: f64,
}

pub(crate) struct CustomSession {
    child: Child,
    implementations: Vec<Implementation>,
    /// What is wrong with each of a folder's specs that cannot be read, by the kernel's name.
    broken: IndexMap<String, String>,
    is_folder: bool,
    files: Vec<PathBuf>,
    budget_seconds: Option<f64>,
    pictured: Pictured,
    verified: HashSet<CaseKey>,
    /// Holds what commands write, where there is no data folder.
    _cache: Option<tempfile::TempDir>,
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
        let adapter = request.gpu.context("a shader needs a GPU adapter")?.label();
        // The driver starts while the specs are read.
        let process = Process::with_adapter(&adapter)?;
        let selector = Selector {
            quick: request.quick,
            filter: job.options.get("where").cloned(),
            variants: job.variants.clone(),
        };
        let mut reader = Reader::new(request.cancel);
        let kernels = reader.kernels(path)?;
        let (mut implementations, mut broken, mut specs) =
            (Vec::new(), IndexMap::new(), Vec::new());
        let (mut files, mut commands) =
            (Vec::from_iter(kernels.iter().map(|it| it.path.clone())), IndexSet::new());
        for (kernel, summary) in kernels.iter().zip(reader.summaries(&kernels, &selector)?) {
            let summary = match summary {
                Ok(summary) => summary,
                Err(error) => {
                    broken.insert(kernel.name.clone(), format!("{error:#}"));
                    continue;
                }
            };
            // A missing array is reported by the child, with the line that names it.
            let hashes: String =
                summary.files.iter().filter_map(|path| files::hash_file(path).ok()).collect();
            implementations.extend(summary.variants.into_iter().enumerate().map(
                |(at, variant)| Implementation {
                    kernel: kernel.name.clone(),
                    variant: variant.name,
                    index: [specs.len(), at],
                    configurations: variant.configurations,
                    sizes: summary.sizes.clone(),
                    sources_hash: files::hash(hashes.as_bytes()),
                    timeout_seconds: summary.timeout_seconds,
                },
            ));
            files.extend(summary.files);
            commands.extend(summary.commands);
            specs.push(summary.snapshot);
        }
        if implementations.iter().all(|it| it.configurations.is_empty()) {
            let also = if selector.filter.is_some() { " and --where" } else { "" };
            let none =
                format!("no configuration of {} meets its constraints{also}", files::name(path));
            bail!(broken.into_values().next().unwrap_or(none));
        }
        request.commands.confirm(&Vec::from_iter(commands))?;
        let temporary = request.commands.cache.is_none().then(tempfile::tempdir).transpose()?;
        let cache = request.commands.cache.as_deref().or(temporary.as_ref().map(|it| it.path()));
        let begin =
            Begin { seed: request.seed, cache: std::path::absolute(cache.unwrap_or(path))?, specs };
        let mut session = Self {
            child: Child::new(process, adapter, begin, request.cancel)?,
            implementations,
            broken,
            is_folder: path.is_dir(),
            files,
            budget_seconds: budget,
            pictured: Pictured::default(),
            verified: HashSet::new(),
            _cache: temporary,
        };
        session.ensure_one_compiles()?;
        Ok(session)
    }

    fn ensure_one_compiles(&mut self) -> Result<()> {
        let mut first_error = None;
        for implementation in &self.implementations {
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

    /// A lone spec is found whatever it is called now, since its file may have been renamed.
    fn position(&self, key: &CaseKey) -> Result<usize> {
        let kernel = key.kernel().map(|(_, name)| name.to_string()).unwrap_or_default();
        if let Some(why) = self.broken.get(&kernel) {
            bail!(why.clone());
        }
        let is_it = |it: &Implementation| {
            it.variant == key.variant && (!self.is_folder || it.kernel == kernel)
        };
        self.implementations
            .iter()
            .position(is_it)
            .ok_or_else(|| anyhow!("no spec has the case {key}"))
    }

    fn is_unchanged(&self, case: &Case) -> bool {
        let now = self.position(&case.key).ok().map(|at| &self.implementations[at].sources_hash);
        case.detail::<String>(SOURCES).is_none_or(|then| Some(&then) == now)
    }

    /// Runs the only case once, and writes its arrays into `folder`. `earlier` has the case as it
    /// was measured, if it is from a result.
    pub(super) fn export(mut self, earlier: Option<&Report>, folder: &Path) -> Result<CaseKey> {
        let mut keys = self.cases();
        keys.retain(|key| self.position(key).is_ok());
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
        let implementation = self.implementations.iter().find(|it| !it.configurations.is_empty());
        implementation.context("there is no case")?.set_up(&key.params, true, child)?;
        child.ask::<()>(&SweepRequest::RunReference, None)?;
        child.ask::<Prepared>(&SweepRequest::Load(Build::Checked), None)?;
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
        let key = |kernel: &str, variant: &str, params: &Params| {
            let mut key = CaseKey { params: params.clone(), ..CaseKey::new(ID, variant) };
            key.name_kernel(kernel);
            key
        };
        let broken = self.broken.keys().map(|kernel| key(kernel, VARIANT, &Params::new()));
        let cases = self.implementations.iter().flat_map(|it| {
            it.configurations.iter().map(|params| key(&it.kernel, &it.variant, params))
        });
        broken.chain(cases).collect()
    }

    fn prepare<'s>(
        &'s mut self,
        key: &CaseKey,
        exec: &mut Exec<'_>,
    ) -> Result<Box<dyn Trial + 's>> {
        let (implementation, child) = (&self.implementations[self.position(key)?], &mut self.child);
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
            names_kernel: self.is_folder,
            has_loaded_unchecked: false,
            pictures: Vec::new(),
        }))
    }

    fn files_read(&self) -> Vec<PathBuf> {
        self.files.clone()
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
            self.implementations.iter().flat_map(|it| it.sizes.clone()).collect();
        let kernel = self
            .cases()
            .iter()
            .filter_map(|key| Some(key.kernel()?.0.to_owned()))
            .collect::<IndexSet<_>>();
        let sizes =
            sizes.into_iter().chain(kernel.into_iter().filter(|_| self.is_folder)).collect();
        self.budget_seconds.map_or(Order::Listed, |seconds| Order::Search { seconds, sizes })
    }
}
