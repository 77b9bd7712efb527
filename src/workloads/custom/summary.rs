//! What a spec will do, worked out in the child process with no GPU and no command.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::command::Dependencies;
use super::expression::{self, Expression, Location};
use super::protocol::{Snapshot, parsing};
use super::source::{EXTENSIONS, SourceFiles, Text};
use super::spec::{ReferenceSource, Spec};
use super::usage::Usage;
use super::{VARIANT, shaders};
use crate::base::{files, units};
use crate::engine::UserCommand;
use crate::report::{Params, Reference};

/// Which of a spec's configurations are wanted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Selector {
    pub quick: bool,
    pub filter: Option<String>,
    /// Empty for all.
    pub variants: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SpecSummary {
    pub snapshot: Snapshot,
    /// Each has at least its name, even if none of its configurations is wanted.
    pub variants: Vec<VariantSummary>,
    /// Those of any implementation.
    pub parameters: Vec<String>,
    /// The names in the filter that are none of them.
    pub unknown: Vec<String>,
    pub sizes: Vec<String>,
    /// The shaders, arrays and scripts that the configurations read.
    pub files: Vec<PathBuf>,
    pub commands: Vec<UserCommand>,
    pub timeout_seconds: f64,
    /// All of that in a sentence.
    pub description: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct VariantSummary {
    pub name: String,
    pub configurations: Vec<Params>,
}

pub(crate) fn read_spec(path: &Path) -> Result<Text> {
    ensure!(
        !EXTENSIONS.contains(&&*files::extension(path)),
        "{0} is a shader, not a spec; draft one with: kernelscope shader draft {0}",
        path.display()
    );
    Text::read(path)
}

pub(crate) fn parse_spec(path: &Path) -> Result<(Text, Vec<Spec>)> {
    let text = read_spec(path)?;
    let specs = Spec::parse(&text, &SourceFiles::new(files::folder_of(path)?, Vec::new()))?;
    Ok((text, specs))
}

impl SpecSummary {
    /// `name` is the kernel's.
    pub(crate) fn of(path: &Path, name: &str, selector: &Selector) -> Result<Self> {
        parsing(&files::name(path), || {
            let (text, specs) = parse_spec(path)?;
            let filter = selector
                .filter
                .as_ref()
                .map(|text| Expression::with_any_names(text, Location::flag("where")));
            let filter = filter.transpose()?;
            let all = specs.iter().map(|spec| {
                spec.configurations(selector.quick, |params| {
                    selector.wants(filter.as_ref(), name, spec, params)
                })
            });
            let mut all = all.collect::<Result<Vec<_>>>()?;
            let is_narrowed = filter.is_some() || !selector.variants.is_empty();
            ensure!(
                is_narrowed || all.iter().any(|configurations| !configurations.is_empty()),
                "no configuration of {} meets its constraints",
                text.name
            );
            Usage::of(&specs)?.check(&specs, &mut all)?;
            let parameters: IndexSet<_> =
                specs.iter().flat_map(|spec| &spec.axes).map(|axis| axis.name.clone()).collect();
            let mut unknown = filter.iter().flat_map(Expression::names).collect::<Vec<_>>();
            unknown.retain(|name| {
                !parameters.contains(name) && !["kernel", "variant"].contains(&name.as_str())
            });
            let wanted =
                || specs.iter().zip(&all).filter(|(_, configurations)| !configurations.is_empty());
            let commands =
                wanted().flat_map(|(spec, _)| spec.commands()).map(|command| command.text());
            let command = |line| UserCommand { folder: specs[0].files.folder.clone(), line };
            Ok(Self {
                description: describe(&specs, all.iter().map(Vec::len).sum()),
                files: files_read(&specs, &all)?,
                commands: IndexSet::<_>::from_iter(commands).into_iter().map(command).collect(),
                parameters: Vec::from_iter(parameters),
                unknown,
                sizes: specs[0].sizes(),
                timeout_seconds: specs[0].timeout_seconds,
                snapshot: Snapshot { spec: text, files: specs[0].files.clone() },
                variants: (specs.iter().zip(all))
                    .map(|(spec, configurations)| VariantSummary {
                        name: spec.variant.clone(),
                        configurations,
                    })
                    .collect(),
            })
        })
    }
}

impl Selector {
    /// The filter goes into the result, so it sees the values as the result shows them. A parameter
    /// that this implementation lacks is `none` in it.
    fn wants(
        &self,
        filter: Option<&Expression>,
        name: &str,
        spec: &Spec,
        params: &Params,
    ) -> Result<bool> {
        let is_named = |wanted: &String| wanted.to_lowercase() == spec.variant.to_lowercase();
        let is_wanted = self.variants.is_empty() || self.variants.iter().any(is_named);
        let Some(filter) = filter.filter(|_| is_wanted) else { return Ok(is_wanted) };
        let mut scope = params.clone();
        scope.entry("kernel".to_owned()).or_insert(name.into());
        scope.insert("variant".to_owned(), spec.variant.clone().into());
        let lacking = filter.names().into_iter().filter(|name| !scope.contains_key(name));
        let lacking: Vec<_> = lacking.map(|name| (name, minijinja::Value::from(()))).collect();
        let is_whole = lacking.is_empty();
        let scope = minijinja::value::merge_maps([
            minijinja::Value::from_iter(lacking),
            expression::scope(&scope),
        ]);
        filter.holds(&scope).or_else(|error| if is_whole { Err(error) } else { Ok(false) })
    }
}

/// The shaders and what they include, then the arrays, then the commands' scripts.
fn files_read(specs: &[Spec], configurations: &[Vec<Params>]) -> Result<Vec<PathBuf>> {
    let mut paths = IndexSet::<_>::from_iter(specs[0].files.paths());
    for (spec, configurations) in specs.iter().zip(configurations) {
        paths.extend(spec.arrays(configurations)?);
        for command in spec.commands() {
            let scope = expression::scope(&spec.resolve(&Params::new()));
            let words = command.render(&scope).unwrap_or_else(|_| command.words.clone());
            let found = Dependencies::of(&words, &command.depends, &spec.files.folder);
            let is_shader = |path: &PathBuf| EXTENSIONS.contains(&&*files::extension(path));
            paths
                .extend(found.sources.into_iter().chain(found.files.into_iter().filter(is_shader)));
        }
    }
    Ok(Vec::from_iter(paths))
}

/// Every file that any run of the spec may read.
pub(crate) fn files_of(path: &Path) -> Result<Vec<PathBuf>> {
    parsing(&files::name(path), || {
        let (_, specs) = parse_spec(path)?;
        let configurations = |spec: &Spec| {
            // A shader that is missing is watched too.
            spec.all_passes().for_each(|pass| drop(shaders::source_of(spec, pass)));
            [false, true]
                .map(|quick| spec.configurations(quick, |_| Ok(true)).unwrap_or_default())
                .concat()
        };
        files_read(&specs, &Vec::from_iter(specs.iter().map(configurations)))
    })
}

fn describe(specs: &[Spec], configurations: usize) -> String {
    let spec = &specs[0];
    let is_itself = specs.iter().all(|spec| spec.reference_kind() != Reference::Independent);
    let check = match &spec.reference {
        _ if is_itself => {
            "checked only against the same kernel, which cannot show that it is right".to_owned()
        }
        Some(ReferenceSource::Passes(passes)) => {
            format!("verified against the reference in {}", passes[0].shader_name())
        }
        Some(ReferenceSource::Command(command)) => format!("verified against {}", command.text()),
        None if spec.is_verified() => "verified against expected output".to_owned(),
        None => "unverified, because the spec has no reference or expected output".to_owned(),
    };
    let shaders: IndexSet<_> = spec.passes.iter().map(|pass| pass.shader_name()).collect();
    let what = match (specs, spec.passes.len()) {
        ([only], 1) if only.variant == VARIANT => spec.passes[0].shader_name(),
        ([_], passes) => format!("{} in {passes} passes", Vec::from_iter(shaders).join(", "))
            .replace(" in 1 passes", ""),
        _ => Vec::from_iter(specs.iter().map(|spec| spec.variant.as_str())).join(", "),
    };
    format!("{} of {what}, {check}.", units::counted(configurations, "configuration"))
}
