//! One configuration worked out in full, before anything touches the GPU.

use std::cell::OnceCell;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use wgpu::naga::AddressSpace;
use wgpu::naga::valid::GlobalUse;

use super::contents::{Contents, InputCache};
use super::expression::{self, Expression};
use super::layout::Layout;
use super::source::Program;
use super::spec::{Launch, Spec, Text};
use super::tolerance::{Given, Terms};
use crate::base::files;
use crate::gpu::{self, Capabilities};
use crate::report::{Params, Work};
use crate::shader::Shader;
use crate::skip;

pub struct Setup {
    pub kernel: Pass,
    pub reference: Option<Pass>,
    /// By the name of the shader's variable.
    pub contents: IndexMap<String, Contents>,
    /// Every binding that is written or has an expected array, apart from scratch space.
    pub outputs: Vec<Output>,
    pub work: Work,
    terms: OnceCell<Option<Terms>>,
}

pub struct Output {
    pub name: String,
    /// Absent where nothing says what it should hold.
    pub expected: Option<Expected>,
    pub tolerance: Given,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    File,
    Reference,
    /// It is an input, and the spec's reference or expected arrays leave it alone.
    Unchanged,
}

impl Pass {
    pub fn uses(&self) -> impl Iterator<Item = &String> {
        self.slots.iter().filter_map(|(name, _)| name.as_ref())
    }
}

/// One dispatch.
pub struct Pass {
    pub shader: Shader,
    pub groups: [u32; 3],
    /// For each of the shader's bindings, its name if the entry point uses it, and its least size.
    pub slots: Vec<(Option<String>, u64)>,
    pub immediate: Option<String>,
    pub written: Vec<String>,
}

struct Builder<'a> {
    spec: &'a Spec,
    scope: minijinja::Value,
    gpu: &'a Capabilities,
    inputs: &'a mut InputCache,
    contents: IndexMap<String, Contents>,
}

impl Setup {
    /// `shaders` has the text of each of the spec's launches.
    pub fn of(
        spec: &Spec,
        shaders: &[Text],
        params: &Params,
        gpu: &Capabilities,
        inputs: &mut InputCache,
    ) -> Result<Self> {
        inputs.tidy(spec);
        let scope = expression::scope(params);
        let mut builder = Builder { spec, scope, gpu, inputs, contents: IndexMap::new() };
        let kernel = builder.pass(&spec.kernel, &shaders[0], params)?;
        let reference =
            spec.reference.as_ref().map(|launch| builder.pass(launch, &shaders[1], params));
        let reference = reference.transpose()?;
        let Builder { scope, contents, .. } = builder;

        let amount = |expression: &Option<Expression>| {
            let amount = |expression: &Expression| match expression.number(&scope)? {
                amount if amount < 0.0 => Err(expression.place.error("it is negative")),
                amount => Ok(amount),
            };
            expression.as_ref().map(amount).transpose()
        };
        let mut outputs = Vec::new();
        for (name, binding) in spec.bindings.iter().filter(|(_, binding)| binding.check) {
            let by_reference = |test: &dyn Fn(&Pass) -> bool| reference.as_ref().is_some_and(test);
            let expected = if binding.expected.is_some() {
                Some(Expected::File)
            } else if by_reference(&|pass| pass.written.contains(name)) {
                Some(Expected::Reference)
            } else if kernel.written.contains(name) {
                let is_read = by_reference(&|pass| pass.uses().any(|used| used == name));
                let is_input = binding.fill.is_some() && (is_read || !binding.is_constant());
                (is_input && spec.is_verified()).then_some(Expected::Unchanged)
            } else {
                continue;
            };
            ensure!(contents.contains_key(name), binding.place.error("the kernel never uses it"));
            let tolerance = Given { rtol: amount(&binding.rtol)?, atol: amount(&binding.atol)? };
            outputs.push(Output { name: name.clone(), expected, tolerance });
        }
        let is_answer =
            |output: &Output| matches!(output.expected, Some(Expected::File | Expected::Reference));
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

    pub fn terms(&self) -> Option<Terms> {
        let inputs = self.contents.values();
        let inputs = inputs.filter_map(|input| Some(input.numbers(&input.initial.as_ref()?.bytes)));
        *self.terms.get_or_init(|| Terms::of(inputs))
    }

    pub fn input_hash(&self) -> String {
        let initial = self.contents.values().filter_map(|contents| contents.initial.as_ref());
        files::hash(initial.map(|initial| &*initial.hash).collect::<String>().as_bytes())
    }

    /// Equal for configurations whose reference does the same work on the same data.
    pub fn reference_key(&self, pass: &Pass) -> String {
        let used = pass.uses().chain(&pass.immediate);
        let data = used.map(|name| &self.contents[name]).map(|contents| {
            (contents.byte_count, contents.initial.as_ref().map(|initial| &initial.hash))
        });
        format!("{} {:?} {:?}", pass.shader.hash(), pass.groups, data.collect::<Vec<_>>())
    }
}

impl Builder<'_> {
    fn pass(&mut self, launch: &Launch, text: &Text, params: &Params) -> Result<Pass> {
        let mut params = params.clone();
        params.extend(launch.fixed.clone());
        let program = Program::build(text, &params)?;
        program.ensure_runs_on(self.gpu)?;
        let (index, entry) = entry_of(&program, launch)?;
        let (module, usage) = (&program.module, program.info.get_entry_point(index));
        let mut pass = Pass {
            shader: program.shader.clone().entry(&entry.name),
            groups: self.groups(launch, entry.workgroup_size, &params)?,
            slots: Vec::new(),
            immediate: None,
            written: Vec::new(),
        };
        let globals = module.global_variables.iter();
        let immediates = globals.filter(|(_, global)| global.space == AddressSpace::Immediate);
        for handle in gpu::bindings(module).into_iter().chain(immediates.map(|(handle, _)| handle))
        {
            let global = &module.global_variables[handle];
            let name = global.name.clone().unwrap_or_default();
            ensure!(
                global.space != AddressSpace::Handle,
                "{}: {name} is a texture or sampler; only buffers can be bound",
                text.name
            );
            let is_used = !usage[handle].is_empty();
            let writes = usage[handle].intersects(GlobalUse::WRITE | GlobalUse::ATOMIC);
            if is_used && !self.contents.contains_key(&name) {
                let Some(binding) = self.spec.bindings.get(&name) else {
                    return Err(launch
                        .place
                        .error(format_args!("it uses {name}, so add [bindings.{name}]")));
                };
                let is_unfilled = binding.fill.is_none() && binding.expected.is_none();
                if is_unfilled && !writes && usage[handle].contains(GlobalUse::READ) {
                    return Err(binding
                        .place
                        .error("the shader reads it, so give fill, values or file"));
                }
                let layout = binding.number.map(Layout::array_of).map(Ok);
                let layout = layout.unwrap_or_else(|| Layout::of(module, global.ty));
                let layout = layout.map_err(|error| binding.place.error(error))?;
                let contents = self.inputs.contents(self.spec, &name, layout, &self.scope)?;
                self.contents.insert(name.clone(), contents);
            }
            pass.written.extend(writes.then(|| name.clone()));
            let (name, least) =
                (is_used.then_some(name), module.types[global.ty].inner.size(module.to_ctx()));
            match global.space {
                AddressSpace::Immediate => pass.immediate = pass.immediate.or(name),
                _ => pass.slots.push((name, least.into())),
            }
        }
        Ok(pass)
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

fn entry_of<'p>(
    program: &'p Program,
    launch: &Launch,
) -> Result<(usize, &'p wgpu::naga::EntryPoint)> {
    let names: Vec<_> = program.entries().map(|(_, entry)| entry.name.as_str()).collect();
    let (wanted, place) = match (&launch.entry, &names[..]) {
        (Some((name, place)), _) => (name.as_str(), place),
        (None, [only]) => (*only, &launch.place),
        (None, _) => ("main", &launch.place),
    };
    program.entries().find(|(_, entry)| entry.name == wanted).ok_or_else(|| {
        let (file, names) = (&program.shader.name, names.join(", "));
        let known = if names.is_empty() { "none" } else { &names };
        place.error(format_args!("{file} has no compute entry point {wanted}; it has {known}"))
    })
}
