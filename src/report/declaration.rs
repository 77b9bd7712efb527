//! A workload's options, variants and metrics as data. Forms and flags both derive from it.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{InputFile, Job, Metric, OptionDefault, Roles};

pub trait Declared: Sync {
    fn declaration(&self) -> &'static Declaration;
}

pub struct Declaration {
    /// The name on the command line and in results.
    pub id: &'static str,
    pub title: &'static str,
    /// One sentence on what it measures.
    pub summary: &'static str,
    pub options: &'static [WorkloadOption],
    pub variants: &'static [Variant],
    pub roles: Roles,
    /// Metrics beyond the times and rates that every case has.
    pub metrics: &'static [Metric],
    /// Whether `run all` includes it.
    pub in_suite: bool,
    /// Whether its input names its kernels and their variants, which then are all on the GPU.
    pub has_users_kernels: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Cpu,
    Gpu,
}

pub struct Variant {
    pub name: &'static str,
    pub side: Side,
    pub about: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionKind {
    /// Free text, with a placeholder for the help such as `N[,N]`.
    Value(&'static str),
    Choice(&'static [&'static str]),
    /// A flag with no value, which a job holds as `true`.
    Switch,
    /// A file to read, with its usual extensions.
    Input(&'static [&'static str]),
    /// An answer file to write, with its possible extensions.
    Output(&'static [&'static str]),
}

pub struct WorkloadOption {
    /// The flag, without its dashes.
    pub name: &'static str,
    pub label: &'static str,
    pub kind: OptionKind,
    pub(crate) default: OptionDefault,
    pub help: &'static str,
    /// Whether the form shows it without "More options" being opened.
    pub prominent: bool,
}

impl WorkloadOption {
    pub(crate) const fn new(
        name: &'static str,
        label: &'static str,
        kind: OptionKind,
        default: OptionDefault,
        help: &'static str,
    ) -> Self {
        Self { name, label, kind, default, help, prominent: false }
    }

    pub(crate) const fn prominent(mut self) -> Self {
        self.prominent = true;
        self
    }
}

impl Declaration {
    pub fn variant(&self, name: &str) -> Result<&Variant> {
        self.variants.iter().find(|variant| variant.name == name).with_context(|| {
            let names: Vec<_> = self.variants.iter().map(|variant| variant.name).collect();
            format!("{} has no variant \"{name}\"; it has {}", self.id, names.join(", "))
        })
    }

    /// Puts an option into the part of the job where its kind belongs.
    pub fn set(&self, job: &mut Job, name: &str, value: impl AsRef<Path>) -> Result<()> {
        let option = self.options.iter().find(|option| option.name == name);
        let option = option.with_context(|| format!("{} has no option --{name}", self.id))?;
        let (name, path) = (name.to_owned(), value.as_ref());
        let text = path.to_string_lossy();
        match option.kind {
            OptionKind::Value(_) | OptionKind::Switch => {
                drop(job.options.insert(name, text.into_owned()))
            }
            OptionKind::Choice(choices) => {
                let choice = text.to_lowercase();
                let known = choices.contains(&choice.as_str());
                ensure!(known, "--{name} takes one of {}, not \"{text}\"", choices.join(", "));
                job.options.insert(name, choice);
            }
            OptionKind::Input(_) => {
                // A moved input keeps its hash, so that the content is still checked.
                let hash = job.inputs.get(&name).and_then(|input| input.hash.clone());
                job.inputs.insert(name, InputFile { path: std::path::absolute(path)?, hash });
            }
            OptionKind::Output(_) => drop(job.outputs.insert(name, path.to_owned())),
        }
        Ok(())
    }
}
