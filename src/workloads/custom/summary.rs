//! What a spec will do, worked out in the child process with no GPU.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::protocol::{Sources, parsing};
use super::source::{self, UserShader};
use super::spec::{Spec, Text};
use crate::base::{files, units};
use crate::report::{Params, Reference, Value};

#[derive(Serialize, Deserialize)]
pub(crate) struct SpecSummary {
    pub name: String,
    pub sources: Sources,
    pub configurations: Vec<Params>,
    pub sizes: Vec<String>,
    /// The shaders and arrays that the configurations read.
    pub files: Vec<PathBuf>,
    pub timeout_seconds: f64,
    /// All of that in a sentence.
    pub description: String,
}

impl SpecSummary {
    pub(crate) fn of(path: &Path, quick: bool, filter: Option<&str>) -> Result<Self> {
        parsing(&files::name(path), || {
            let spec = Spec::read(path)?;
            let (configurations, shaders) =
                (spec.configurations(quick, filter)?, spec.read_shaders()?);
            for (name, binding) in &spec.bindings {
                if !shaders.iter().any(|shader| shader.content.contains(name)) {
                    return Err(binding.place.error("no shader has a variable of this name"));
                }
            }
            ensure_parameters_are_used(&spec, &shaders, &configurations)?;
            Ok(Self {
                description: describe(&spec, &shaders, configurations.len()),
                files: Vec::from_iter(spec.files(&configurations)?),
                sizes: spec.sizes(),
                timeout_seconds: spec.timeout_seconds,
                configurations,
                name: spec.name,
                sources: Sources { spec: spec.text, folder: spec.folder, shaders },
            })
        })
    }
}

/// Every file that any run of the spec may read.
pub(crate) fn files_of(path: &Path) -> Result<Vec<PathBuf>> {
    parsing(&files::name(path), || {
        let spec = Spec::read(path)?;
        let all = [false, true].map(|quick| spec.configurations(quick, None).unwrap_or_default());
        Ok(Vec::from_iter(spec.files(&all.concat())?))
    })
}

fn describe(spec: &Spec, shaders: &[Text], configurations: usize) -> String {
    let check = match (spec.reference_kind(), shaders.get(1)) {
        (Reference::Itself(_), _) => {
            "checked only against the same kernel, which cannot show that it is right".to_owned()
        }
        (_, Some(reference)) => format!("verified against the reference in {}", reference.name),
        _ if spec.is_verified() => "verified against expected output".to_owned(),
        _ => "unverified, because the spec has no reference or expected output".to_owned(),
    };
    format!("{} of {}, {check}.", units::counted(configurations, "configuration"), shaders[0].name)
}

/// A misspelt parameter would be swept all the same, and noise would then pick its best value.
fn ensure_parameters_are_used(
    spec: &Spec,
    shaders: &[Text],
    configurations: &[Params],
) -> Result<()> {
    let texts = spec.axes.iter().flat_map(|axis| axis.values()).filter_map(|value| match value {
        Value::Text(text) => Some(text),
        _ => None,
    });
    // A text parameter can be WGSL that names another parameter.
    let in_values: HashSet<_> = texts.flat_map(|text| source::words(text)).collect();
    let (shapes_run, otherwise_used) = spec.names_in_use();
    let first = spec.resolve(&configurations[0]);
    let in_shaders: Vec<_> =
        shaders.iter().map(|text| UserShader::parameters_used(text, &first)).collect();
    for axis in &spec.axes {
        let name = axis.name.as_str();
        if in_shaders[0].contains(name) || shapes_run.contains(name) || in_values.contains(name) {
            continue;
        }
        if !otherwise_used.contains(name) && !in_shaders.iter().any(|used| used.contains(name)) {
            let shader = &shaders[0].name;
            return Err(axis.place.error(format_args!("nothing in {shader} or the spec uses it")));
        }
        // A constraint can tie it to others, and so make it a name for their settings.
        let mut others = HashSet::new();
        let is_new = |params: &'_ Params| {
            let rest = params.iter().filter(|(other, _)| *other != name);
            others.insert(Vec::from_iter(rest.map(|(_, value)| value.clone())))
        };
        if !configurations.iter().all(is_new) {
            return Err(axis.place.error(
                "nothing uses it but constraints, counts or the reference, so its values would all \
                 run the same kernel on the same data",
            ));
        }
    }
    Ok(())
}
