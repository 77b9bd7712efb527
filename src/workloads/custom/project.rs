//! The specs of one run: a file, or all those below a folder. The parent reads them through a child.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;
use serde::de::DeserializeOwned;

use super::child::Process;
use super::expression::{Location, NoSuchParameter};
use super::protocol::SetupRequest;
use super::source::text::regex;
use super::source::{Text, search, walk};
use super::summary::{Selector, SpecSummary};
use crate::base::files;
use crate::base::outcome::{Cancel, Cancelled};

pub(crate) struct Kernel {
    pub path: PathBuf,
    /// Unique in its project.
    pub name: String,
    /// Of the spec, without its comments.
    hash: String,
}

/// Whether a file is meant as a spec, even if it has a mistake in it. This parses nothing.
fn is_spec(path: &Path) -> bool {
    let Some(Ok(text)) =
        (files::extension(path) == "toml" && path.is_file()).then(|| Text::read(path))
    else {
        return false;
    };
    let marks = [
        regex!(
            r#"(?m)^[^#\n]*\b(shader\s*=\s*["']?[^\n]*\.(wgsl|wesl|comp|glsl|spv)|preprocess\s*=\s*\[)"#
        ),
        regex!(r"(?m)^\s*\[?\s*(variants\.[^\n]*\.)?bindings\s*[.\]=]"),
        regex!(r"(?m)^[^#\n]*\b(threads\s*=|workgroups\s*=|passes\s*(=|\]\]))"),
    ];
    marks.iter().filter(|mark| mark.is_match(&text.content)).count() >= 2
}

/// Whether it is a folder with a spec in it.
pub(crate) fn is_project(path: &Path) -> bool {
    path.is_dir() && search(path).any(|path| is_spec(&path))
}

pub(crate) fn spec_paths(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    // A link may lead to a spec a second time.
    let mut seen = IndexSet::new();
    let specs: Vec<_> =
        walk(path).filter(|path| is_spec(path) && seen.insert(files::follow_link(path))).collect();
    ensure!(
        !specs.is_empty(),
        "there is no spec below {}; draft one with: kernelscope shader draft SHADER",
        path.display()
    );
    Ok(specs)
}

/// Asks about one spec after another, in a new child whenever one has had to be ended.
pub(crate) struct Reader<'c> {
    process: Option<Process>,
    cancel: &'c Cancel,
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.process.take().into_iter().for_each(Process::leave_idle);
    }
}

impl<'c> Reader<'c> {
    pub(crate) fn new(cancel: &'c Cancel) -> Self {
        Self { process: None, cancel }
    }

    pub(crate) fn ask<T: DeserializeOwned>(&mut self, request: &SetupRequest) -> Result<T> {
        let mut process = self.process.take().map_or_else(Process::any, Ok)?;
        let answer = process.ask(request, self.cancel)?;
        self.process = Some(process);
        Ok(answer)
    }

    pub(crate) fn kernels(&mut self, path: &Path) -> Result<Vec<Kernel>> {
        let mut kernels = Vec::new();
        for spec in spec_paths(path)? {
            let (name, hash) = match self.ask(&SetupRequest::Identify { spec: spec.clone() }) {
                Ok(identity) => identity,
                Err(error) if spec == path || error.is::<Cancelled>() => return Err(error),
                Err(_) => (files::name(&spec.with_extension("")), files::hash_file(&spec)?),
            };
            kernels.push(Kernel { path: spec, name, hash });
        }
        let names: Vec<_> = kernels.iter().map(|kernel| kernel.name.clone()).collect();
        for kernel in &mut kernels {
            if names.iter().filter(|name| **name == kernel.name).count() > 1 {
                let inside = kernel.path.strip_prefix(path)?.with_extension("");
                kernel.name = inside.to_string_lossy().replace('\\', "/");
            }
        }
        Ok(kernels)
    }

    /// What each kernel will do, or what is wrong with its spec.
    pub(crate) fn summaries(
        &mut self,
        kernels: &[Kernel],
        selector: &Selector,
    ) -> Result<Vec<Result<SpecSummary>>> {
        let mut summaries = Vec::new();
        for Kernel { path, name, .. } in kernels {
            summaries.push(self.ask(&SetupRequest::Summarise {
                spec: path.clone(),
                name: name.clone(),
                selector: selector.clone(),
            }));
            self.cancel.check()?;
        }
        let read: Vec<&SpecSummary> = summaries.iter().flatten().collect();
        let Some(first) = read.first() else { return Ok(summaries) };
        if let Some(name) =
            first.unknown.iter().find(|name| read.iter().all(|it| it.unknown.contains(name)))
        {
            let known: IndexSet<_> =
                read.iter().flat_map(|it| &it.parameters).map(String::as_str).collect();
            bail!(Location::flag("where").error(NoSuchParameter(name, &Vec::from_iter(known))));
        }
        let variants: IndexSet<_> =
            read.iter().flat_map(|it| &it.variants).map(|it| it.name.as_str()).collect();
        for wanted in &selector.variants {
            let is_known = variants.iter().any(|name| name.to_lowercase() == wanted.to_lowercase());
            ensure!(
                is_known,
                "there is no variant \"{wanted}\"; there is {}",
                Vec::from_iter(variants).join(", ")
            );
        }
        Ok(summaries)
    }
}

/// What `rerun` and `--resume` need to be the same.
pub(crate) fn hash(path: &Path) -> Result<String> {
    let kernels = Reader::new(&Cancel::default()).kernels(path)?;
    let all: String = kernels.iter().map(|kernel| kernel.hash.as_str()).collect();
    Ok(files::hash(all.as_bytes()))
}
