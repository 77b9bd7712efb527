//! One configuration worked out in full, before anything touches the GPU.

use std::cell::OnceCell;

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::contents::{Contents, InputCache};
use super::expression::{self, Expression};
use super::layout::BufferLayout;
use super::source::UserShader;
use super::spec::{Launch, Spec, Text};
use super::tolerance::{SpecTolerance, Terms};
use crate::base::files;
use crate::gpu::Capabilities;
use crate::report::{Params, Work};
use crate::shader::{EntryPoint, Shader, Variable, VariableKind};
use crate::skip;

pub(crate) struct Setup {
    pub kernel: LaunchSetup,
    pub reference: Option<LaunchSetup>,
    /// By the name of the shader's variable.
    pub contents: IndexMap<String, Contents>,
    /// Every binding that is written or has an expected array, apart from scratch space.
    pub outputs: Vec<OutputBinding>,
    pub work: Work,
    terms: OnceCell<Option<Terms>>,
}

pub(crate) struct OutputBinding {
    pub name: String,
    /// Absent where nothing says what it should hold.
    pub expected: Option<Expected>,
    pub tolerance: SpecTolerance,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expected {
    File,
    Reference,
    /// It is an input, and the spec's reference or expected arrays leave it alone.
    Unchanged,
}

/// One of the spec's launches, worked out.
pub(crate) struct LaunchSetup {
    pub shader: Shader,
    pub groups: [u32; 3],
    /// For each of the shader's bindings, its name if the entry point uses it, and its least size.
    pub bindings: Vec<(Option<String>, u64)>,
    pub immediate: Option<String>,
    pub written: Vec<String>,
}

impl LaunchSetup {
    pub(crate) fn uses(&self) -> impl Iterator<Item = &String> {
        self.bindings.iter().filter_map(|(name, _)| name.as_ref())
    }
}

struct SetupBuilder<'a> {
    spec: &'a Spec,
    scope: minijinja::Value,
    gpu: &'a Capabilities,
    inputs: &'a mut InputCache,
    contents: IndexMap<String, Contents>,
}

impl Setup {
    /// `shaders` has the text of each of the spec's launches.
    pub(crate) fn of(
        spec: &Spec,
        shaders: &[Text],
        params: &Params,
        gpu: &Capabilities,
        inputs: &mut InputCache,
    ) -> Result<Self> {
        inputs.tidy(spec);
        let scope = expression::scope(params);
        let mut builder = SetupBuilder { spec, scope, gpu, inputs, contents: IndexMap::new() };
        let kernel = builder.launch(&spec.kernel, &shaders[0], params)?;
        let reference =
            spec.reference.as_ref().map(|launch| builder.launch(launch, &shaders[1], params));
        let reference = reference.transpose()?;
        let SetupBuilder { scope, contents, .. } = builder;

        let amount = |expression: &Option<Expression>| {
            let amount = |expression: &Expression| match expression.number(&scope)? {
                amount if amount < 0.0 => Err(expression.place.error("it is negative")),
                amount => Ok(amount),
            };
            expression.as_ref().map(amount).transpose()
        };
        let mut outputs = Vec::new();
        for (name, binding) in spec.bindings.iter().filter(|(_, binding)| binding.check) {
            let by_reference =
                |test: &dyn Fn(&LaunchSetup) -> bool| reference.as_ref().is_some_and(test);
            let expected = if binding.expected.is_some() {
                Some(Expected::File)
            } else if by_reference(&|setup| setup.written.contains(name)) {
                Some(Expected::Reference)
            } else if kernel.written.contains(name) {
                let is_read = by_reference(&|setup| setup.uses().any(|used| used == name));
                let is_input = binding.fill.is_some() && (is_read || !binding.is_constant());
                (is_input && spec.is_verified()).then_some(Expected::Unchanged)
            } else {
                continue;
            };
            ensure!(contents.contains_key(name), binding.place.error("the kernel never uses it"));
            let tolerance =
                SpecTolerance { rtol: amount(&binding.rtol)?, atol: amount(&binding.atol)? };
            outputs.push(OutputBinding { name: name.clone(), expected, tolerance });
        }
        let is_answer = |output: &OutputBinding| {
            matches!(output.expected, Some(Expected::File | Expected::Reference))
        };
        if let Some(launch) = spec.reference.as_ref().filter(|_| !outputs.iter().any(is_answer)) {
            return Err(launch.place.error("the reference writes no binding that is checked"));
        }
        let work = Work {
            flops: amount(&spec.flops)?.unwrap_or_default(),
            bytes: amount(&spec.bytes)?.unwrap_or_default(),
            items: 0.0,
            working_set: kernel.uses().map(|name| contents[name].byte_count as f64).sum(),
        };
        Ok(Self { kernel, reference, contents, outputs, work, terms: OnceCell::new() })
    }

    pub(crate) fn terms(&self) -> Option<Terms> {
        let inputs = self.contents.values();
        let inputs = inputs.filter_map(|input| Some(input.numbers(&input.initial.as_ref()?.bytes)));
        *self.terms.get_or_init(|| Terms::of(inputs))
    }

    pub(crate) fn input_hash(&self) -> String {
        let initial = self.contents.values().filter_map(|contents| contents.initial.as_ref());
        files::hash(initial.map(|initial| &*initial.hash).collect::<String>().as_bytes())
    }

    /// Equal for configurations whose reference does the same work on the same data.
    pub(crate) fn reference_key(&self, setup: &LaunchSetup) -> String {
        let used = setup.uses().chain(&setup.immediate);
        let data = used.map(|name| &self.contents[name]).map(|contents| {
            (contents.byte_count, contents.initial.as_ref().map(|initial| &initial.hash))
        });
        format!("{} {:?} {:?}", setup.shader.hash(), setup.groups, data.collect::<Vec<_>>())
    }
}

impl SetupBuilder<'_> {
    fn launch(&mut self, launch: &Launch, text: &Text, params: &Params) -> Result<LaunchSetup> {
        let mut params = params.clone();
        params.extend(launch.fixed.clone());
        let built = UserShader::build(text, &params)?;
        built.ensure_runs_on(self.gpu)?;
        let (reflection, entry) = (&built.reflection, entry_of(&built, launch)?);
        let mut setup = LaunchSetup {
            shader: built.shader.clone().entry(&entry.name),
            groups: self.groups(launch, entry.workgroup_size, &params)?,
            bindings: Vec::new(),
            immediate: None,
            written: Vec::new(),
        };
        for (variable, access) in reflection.accesses(entry) {
            let Variable { name, kind, min_bytes, ty, .. } = variable.clone();
            ensure!(
                !matches!(kind, VariableKind::Texture { .. } | VariableKind::Opaque),
                "{}: {name} is a texture or sampler; only buffers can be bound",
                text.name
            );
            let (is_used, writes) = (access.is_used(), access.writes());
            if is_used && !self.contents.contains_key(&name) {
                let Some(binding) = self.spec.bindings.get(&name) else {
                    return Err(launch
                        .place
                        .error(format_args!("it uses {name}, so add [bindings.{name}]")));
                };
                let is_unfilled = binding.fill.is_none() && binding.expected.is_none();
                if is_unfilled && !writes && access.reads() {
                    return Err(binding
                        .place
                        .error("the shader reads it, so give fill, values or file"));
                }
                let layout = binding.number.map(BufferLayout::array_of).map(Ok);
                let layout = layout.unwrap_or_else(|| BufferLayout::of(reflection.module(), ty));
                let layout = layout.map_err(|error| binding.place.error(error))?;
                let contents = self.inputs.contents(self.spec, &name, layout, &self.scope)?;
                self.contents.insert(name.clone(), contents);
            }
            setup.written.extend(writes.then(|| name.clone()));
            let name = is_used.then_some(name);
            match kind {
                VariableKind::Immediate => setup.immediate = setup.immediate.or(name),
                _ => setup.bindings.push((name, min_bytes.into())),
            }
        }
        Ok(setup)
    }

    fn groups(&self, launch: &Launch, size: [u32; 3], params: &Params) -> Result<[u32; 3]> {
        let (mut groups, scope) = ([1; 3], expression::scope(params));
        let limit = self.gpu.limits.max_compute_workgroups_per_dimension;
        for (axis, extent) in launch.extent.iter().enumerate() {
            let per_group = if launch.in_threads { size[axis].max(1) } else { 1 };
            let count = extent.count(&scope)?.div_ceil(per_group.into());
            if count > limit.into() {
                let axis = ["x", "y", "z"][axis];
                skip!("needs {count} workgroups along {axis}; this adapter's limit is {limit}");
            }
            groups[axis] = count as u32;
        }
        Ok(groups)
    }
}

fn entry_of<'p>(built: &'p UserShader, launch: &Launch) -> Result<&'p EntryPoint> {
    let names: Vec<_> =
        built.reflection.entry_points.iter().map(|entry| entry.name.as_str()).collect();
    let (wanted, place) = match (&launch.entry, &names[..]) {
        (Some((name, place)), _) => (name.as_str(), place),
        (None, [only]) => (*only, &launch.place),
        (None, _) => ("main", &launch.place),
    };
    built.reflection.entry_point(wanted).ok_or_else(|| {
        let (file, names) = (&built.shader.name, names.join(", "));
        let known = if names.is_empty() { "none" } else { &names };
        place.error(format_args!("{file} has no compute entry point {wanted}; it has {known}"))
    })
}
