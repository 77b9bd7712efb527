//! A kernel's spec: what to sweep, how to launch it, and what its bindings hold.

mod bindings;
mod parse;
mod passes;
mod raw;
mod space;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
pub(crate) use bindings::{Binding, DataFile, Fill, OutputOrder};
use indexmap::{IndexMap, IndexSet};
pub(crate) use parse::identify;
pub(crate) use passes::{DispatchSize, MAX_PASSES, Pass, STEP};
pub(crate) use space::Parameter;

use super::command::Command;
use super::expression::{self, Expression, Location};
use super::source::SourceFiles;
use crate::base::files;
use crate::report::{Params, Reference};

/// One implementation, with everything that it shares with the others.
pub(crate) struct Spec {
    pub variant: String,
    pub file_name: String,
    pub files: SourceFiles,
    pub passes: Vec<Pass>,
    pub reference: Option<ReferenceSource>,
    pub inputs: Option<Command>,
    /// The sizes, then the parameters to tune.
    pub axes: Vec<Parameter>,
    constraints: Vec<Expression>,
    pub flops: Option<Expression>,
    pub bytes: Option<Expression>,
    pub bindings: IndexMap<String, Binding>,
    pub timeout_seconds: f64,
    /// Whether to time a build without runtime checks as well.
    pub times_unchecked: bool,
    /// Whether it says that its sizes and contents are a draft's guesses.
    pub is_guessed: bool,
}

pub(crate) enum ReferenceSource {
    Passes(Vec<Pass>),
    Command(Command),
}

impl ReferenceSource {
    pub(crate) fn place(&self) -> &Location {
        match self {
            Self::Passes(passes) => &passes[0].place,
            Self::Command(command) => &command.place,
        }
    }
}

impl Spec {
    pub(crate) fn reference_passes(&self) -> &[Pass] {
        if let Some(ReferenceSource::Passes(passes)) = &self.reference { passes } else { &[] }
    }

    pub(crate) fn reference_command(&self) -> Option<&Command> {
        if let Some(ReferenceSource::Command(command)) = &self.reference {
            Some(command)
        } else {
            None
        }
    }

    /// The kernel's, then the reference's.
    pub(crate) fn all_passes(&self) -> impl Iterator<Item = &Pass> {
        self.passes.iter().chain(self.reference_passes())
    }

    pub(crate) fn commands(&self) -> impl Iterator<Item = &Command> {
        let preprocessors = self.all_passes().flat_map(|pass| &pass.preprocess);
        preprocessors.chain(&self.inputs).chain(self.reference_command())
    }

    pub(crate) fn is_verified(&self) -> bool {
        self.reference.is_some() || self.bindings.values().any(|known| known.expected.is_some())
    }

    /// A reference that runs any of the kernel's own code may share its faults.
    pub(crate) fn reference_kind(&self) -> Reference {
        let is_shared = |pass: &&Pass| self.passes.iter().any(|own| own.code() == pass.code());
        self.reference_passes().iter().find(is_shared).map_or(Reference::Independent, |pass| {
            let settings = pass.fixed.iter().map(|(name, value)| format!("{name} = {value}"));
            Reference::Itself(
                files::redact_paths(&settings.collect::<Vec<_>>().join(" and ")).into(),
            )
        })
    }

    /// The parameters that shape the kernel's dispatches or data, and those that the spec only
    /// mentions elsewhere.
    pub(crate) fn names_in_use(&self) -> (HashSet<String>, HashSet<String>) {
        let mut shaping = Vec::from_iter(self.passes.iter().flat_map(Pass::expressions));
        let mut other = Vec::from_iter(self.reference_passes().iter().flat_map(Pass::expressions));
        let preprocessors = self.passes.iter().flat_map(|pass| &pass.preprocess);
        let mut in_texts = Vec::from_iter(preprocessors.flat_map(Command::names));
        for binding in self.bindings.values() {
            shaping.extend(&binding.shape);
            match &binding.fill {
                Some(Fill::Random(all) | Fill::Values(all)) => shaping.extend(all),
                Some(Fill::Constant(value)) => shaping.push(value),
                Some(Fill::File(_) | Fill::Index) | None => {}
            }
            // An expected array gives an output its shape.
            in_texts.extend(binding.files().flat_map(DataFile::names));
            other.extend(binding.rtol.iter().chain(&binding.atol).chain(&binding.mismatches));
        }
        other.extend(self.constraints.iter().chain(&self.flops).chain(&self.bytes));
        let names =
            |all: Vec<&Expression>| Vec::from_iter(all.into_iter().flat_map(Expression::names));
        (names(shaping).into_iter().chain(in_texts).collect(), HashSet::from_iter(names(other)))
    }

    /// The arrays that these configurations read.
    pub(crate) fn arrays(&self, configurations: &[Params]) -> Result<IndexSet<PathBuf>> {
        let mut paths = IndexSet::new();
        for file in self.bindings.values().flat_map(Binding::files) {
            for params in configurations {
                paths.insert(file.path(self, &expression::scope(&self.resolve(params)))?);
            }
        }
        Ok(paths)
    }
}
