//! Finds the parameters and bindings of a spec that nothing uses, which are mostly misspelt.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};

use super::command::Dependencies;
use super::shaders::source_of;
use super::source::ShaderSource;
use super::source::text::words;
use super::spec::{DispatchSize, Pass, Spec};
use crate::report::{Params, Value};

/// The shaders of a spec's passes, by their files.
pub(crate) struct Usage(IndexMap<std::path::PathBuf, ShaderSource>);

impl Usage {
    pub(crate) fn of(specs: &[Spec]) -> Result<Self> {
        let mut sources = IndexMap::new();
        for (spec, pass) in
            specs.iter().flat_map(|spec| spec.all_passes().map(move |pass| (spec, pass)))
        {
            if let Some(path) = pass.shader.as_ref().filter(|path| !sources.contains_key(*path)) {
                sources.extend(source_of(spec, pass)?.map(|source| (path.clone(), source)));
            }
        }
        Ok(Self(sources))
    }

    /// `configurations` has those of each implementation. One that does not use a parameter which
    /// another does loses that parameter.
    pub(crate) fn check(&self, specs: &[Spec], configurations: &mut [Vec<Params>]) -> Result<()> {
        // What seems unused may be used in a file that cannot be found or read.
        let unread = || {
            let params = specs[0].resolve(&Params::new());
            self.0.values().find_map(|source| source.unreadable_part(&params))
        };
        self.check_use(specs, configurations).map_err(|error| unread().unwrap_or(error))
    }

    fn check_use(&self, specs: &[Spec], configurations: &mut [Vec<Params>]) -> Result<()> {
        self.ensure_bindings_exist(specs)?;
        let idle =
            specs.iter().zip(&*configurations).map(|(spec, all)| self.idle_parameters(spec, all));
        let idle = idle.collect::<Result<Vec<_>>>()?;
        for ((spec, own), all) in specs.iter().zip(&idle).zip(configurations) {
            for (name, why) in own {
                let has = |spec: &Spec| spec.axes.iter().any(|axis| axis.name == *name);
                let is_used = specs
                    .iter()
                    .zip(&idle)
                    .any(|(other, idle)| has(other) && !idle.contains_key(name));
                let axis =
                    spec.axes.iter().find(|axis| axis.name == *name).expect("it is one of them");
                ensure!(is_used, axis.place.error(why));
                if !axis.is_size {
                    let mut seen = HashSet::new();
                    all.iter_mut().for_each(|params| drop(params.shift_remove(name)));
                    all.retain(|params| seen.insert(Vec::from_iter(params.values().cloned())));
                }
            }
        }
        Ok(())
    }

    fn ensure_bindings_exist(&self, specs: &[Spec]) -> Result<()> {
        let passes = || specs.iter().flat_map(Spec::all_passes);
        // Only running a command would show what it prints or reads.
        if passes().any(|pass| pass.preprocess.is_some()) {
            return Ok(());
        }
        let code: String = self.0.values().map(ShaderSource::code).collect();
        let in_values = texts_of(specs.iter());
        let is_named = |pass: &Pass, name: &String| {
            pass.bind.values().any(|to| to.binding == *name)
                || pass.swap.iter().any(|(pair, _)| pair.contains(name))
                || matches!(&pass.size, DispatchSize::Indirect(buffer) if buffer == name)
        };
        for (name, binding) in specs.iter().flat_map(|spec| &spec.bindings) {
            // A template can put a name together.
            let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
            let exists = code.contains(name)
                || code.contains(&format!("{stem}{{{{"))
                || in_values.contains(name.as_str());
            ensure!(
                exists || passes().any(|pass| is_named(pass, name)),
                binding.place.error("no shader has a variable of this name")
            );
        }
        Ok(())
    }

    fn used_by(&self, passes: &[Pass], params: &Params) -> Result<HashSet<String>> {
        let (mut used, mut seen) = (HashSet::new(), HashSet::new());
        for pass in passes.iter().filter(|pass| {
            seen.insert((&pass.shader, pass.preprocess.is_some(), Vec::from_iter(&pass.fixed)))
        }) {
            let source = pass.shader.as_ref().and_then(|path| self.0.get(path));
            let own = match (source, &pass.preprocess) {
                (Some(source), None) => source.parameters_used(params)?,
                (Some(source), Some(_)) => {
                    let code = source.code();
                    params
                        .keys()
                        .filter(|name| words(&code).any(|word| word == *name))
                        .cloned()
                        .collect()
                }
                (None, _) => params.keys().cloned().collect(),
            };
            used.extend(own.into_iter().filter(|name| !pass.fixed.contains_key(name)));
        }
        Ok(used)
    }

    /// A misspelt parameter would be swept all the same, and noise would then pick its best value.
    fn idle_parameters(
        &self,
        spec: &Spec,
        configurations: &[Params],
    ) -> Result<IndexMap<String, String>> {
        let first = spec.resolve(configurations.first().unwrap_or(&Params::new()));
        let (shapes_run, otherwise_used) = spec.names_in_use();
        let (in_kernel, in_values) =
            (self.used_by(&spec.passes, &first)?, texts_of([spec].into_iter()));
        let names: Vec<_> = first.keys().map(String::as_str).collect();
        let read_by = |command: &super::command::Command| {
            let found = Dependencies::of(&command.words, &command.depends, &spec.files.folder);
            Vec::from_iter(
                found.parameters(&names).into_iter().map(String::from).chain(command.names()),
            )
        };
        let for_inputs: Vec<_> = spec.inputs.iter().flat_map(read_by).collect();
        let mut idle = IndexMap::new();
        for name in first.keys() {
            if in_kernel.contains(name)
                || shapes_run.contains(name)
                || in_values.contains(name.as_str())
                || for_inputs.contains(name)
            {
                continue;
            }
            let is_mentioned = otherwise_used.contains(name)
                || spec.reference_passes().iter().any(|pass| pass.fixed.contains_key(name))
                || spec.reference_command().is_some_and(|command| read_by(command).contains(name))
                || self.used_by(spec.reference_passes(), &first)?.contains(name);
            // A constraint can tie it to others, and so make it a name for their settings.
            let mut others = HashSet::new();
            let is_new = |params: &'_ Params| {
                let rest = params.iter().filter(|(other, _)| *other != name);
                others.insert(Vec::from_iter(rest.map(|(_, value)| value.clone())))
            };
            if !is_mentioned {
                let shaders: IndexSet<_> = spec.passes.iter().map(Pass::shader_name).collect();
                let shaders = Vec::from_iter(shaders).join(", ");
                idle.insert(name.clone(), format!("nothing in {shaders} or the spec uses it"));
            } else if !configurations.iter().all(is_new) {
                let why = "nothing uses it but constraints, counts or the reference, so its values \
                           would all run the same kernel on the same data";
                idle.insert(name.clone(), why.to_owned());
            }
        }
        Ok(idle)
    }
}

/// The words in text parameters, which can be code that names a parameter or a binding.
fn texts_of<'s>(specs: impl Iterator<Item = &'s Spec>) -> HashSet<&'s str> {
    let values = specs.flat_map(|spec| &spec.axes).flat_map(|axis| axis.values());
    values
        .filter_map(|value| if let Value::Text(text) = value { Some(words(text)) } else { None })
        .flatten()
        .collect()
}
