//! The kernels and configurations that a request asks for.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use indexmap::{IndexMap, IndexSet};

use super::project::Reader;
use super::protocol::Begin;
use super::summary::Selector;
use super::{ID, VARIANT};
use crate::base::files;
use crate::engine::Request;
use crate::report::{CaseKey, Params};

/// One implementation of one kernel.
pub(super) struct Implementation {
    pub kernel: String,
    pub variant: String,
    /// Its spec's number in the child, and its own there.
    pub index: [usize; 2],
    pub configurations: Vec<Params>,
    pub sizes: Vec<String>,
    pub sources_hash: String,
    pub timeout_seconds: f64,
}

pub(super) struct KernelSet {
    pub implementations: Vec<Implementation>,
    /// What is wrong with each of a folder's specs that cannot be read, by the kernel's name.
    broken: IndexMap<String, String>,
    pub is_folder: bool,
    pub files: Vec<PathBuf>,
    /// Holds what commands write, where there is no data folder.
    _cache: Option<tempfile::TempDir>,
}

impl KernelSet {
    /// With what a child needs to carry it out. Its commands have been allowed to run.
    pub(super) fn read(request: &Request<'_>) -> Result<(Self, Begin)> {
        let job = request.job;
        let path = job.input("spec").context("name the kernel's spec with --spec FILE.toml")?;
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
        Ok((
            Self { implementations, broken, is_folder: path.is_dir(), files, _cache: temporary },
            begin,
        ))
    }

    pub(super) fn cases(&self) -> Vec<CaseKey> {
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

    /// A lone spec is found whatever it is called now, since its file may have been renamed.
    pub(super) fn position(&self, key: &CaseKey) -> Result<usize> {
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
}
