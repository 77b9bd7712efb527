//! One configuration worked out in full, before anything touches the GPU.

use std::cell::OnceCell;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::command::{ArrayCommands, Arrays};
use super::data::{BufferLayout, Contents, InputCache, Number, Request, Storage};
use super::expression::{self, Expression};
use super::program::{Need, Program, ProgramBuilder};
use super::shaders::ShaderCache;
use super::spec::{Binding, Fill, OutputOrder, STEP, Spec};
use super::tolerance::{SpecTolerance, Terms};
use crate::base::files;
use crate::gpu::Capabilities;
use crate::report::{Params, Work};

/// What one configuration's set-up leaves for the next.
pub(crate) struct Caches {
    pub shaders: ShaderCache,
    pub inputs: InputCache,
    pub commands: ArrayCommands,
}

impl Caches {
    pub(crate) fn new(seed: u64, max_buffer_bytes: u64, commands: PathBuf) -> Self {
        let (inputs, commands) =
            (InputCache::new(seed, max_buffer_bytes), ArrayCommands::new(commands));
        Self { shaders: ShaderCache::default(), inputs, commands }
    }
}

pub(crate) struct Setup {
    pub params: Params,
    pub kernel: Program,
    pub reference: Option<Program>,
    /// By the name of the binding.
    pub contents: IndexMap<String, Contents>,
    /// Every binding that is written or has an expected array, apart from scratch space.
    pub outputs: Vec<OutputBinding>,
    /// What the command for inputs wrote.
    pub made: Arrays,
    pub work: Work,
    terms: OnceCell<Option<Terms>>,
}

pub(crate) struct OutputBinding {
    pub name: String,
    /// Absent where nothing says what it should hold.
    pub expected: Option<Expected>,
    pub tolerance: SpecTolerance,
    pub order: OutputOrder,
    /// The share of its numbers that may differ.
    pub mismatches: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expected {
    /// The spec names it, or a command wrote it.
    Array,
    Reference,
    /// It is an input, and the spec's reference or expected arrays leave it alone.
    Unchanged,
}

/// Makes the contents of a configuration's bindings.
struct ContentsBuilder<'a> {
    spec: &'a Spec,
    params: &'a Params,
    inputs: &'a mut InputCache,
    made: &'a Arrays,
    /// What the reference's command wrote, once it has run.
    expected: Arrays,
}

impl Setup {
    /// With no `gpu` nothing will be verified, so a reference's command runs only if it gives a shape.
    pub(crate) fn of(
        spec: &Spec,
        params: Params,
        gpu: Option<&Capabilities>,
        caches: &mut Caches,
    ) -> Result<Self> {
        let Caches { shaders, inputs, commands } = caches;
        let mut builder =
            ProgramBuilder { spec, params: &params, gpu, shaders, needs: IndexMap::new() };
        let kernel = builder.program(&spec.passes)?;
        let reference = Some(spec.reference_passes()).filter(|passes| !passes.is_empty());
        let reference = reference.map(|passes| builder.program(passes)).transpose()?;
        let needs = builder.needs;
        let made = spec
            .inputs
            .as_ref()
            .map(|command| commands.run(command, spec, &params, &IndexMap::new()));
        let made = made.transpose()?.unwrap_or_default();
        inputs.tidy(spec.bindings.len().max(made.len()) + 1);
        let mut builder =
            ContentsBuilder { spec, params: &params, inputs, made: &made, expected: Arrays::new() };
        let is_spared = gpu.is_none()
            && spec.reference_command().is_some()
            && needs.values().all(|need| builder.contents(need).is_ok());
        if let Some(command) = spec.reference_command().filter(|_| !is_spared) {
            let given = builder.for_command(&needs)?;
            let given = given.iter().map(|(name, contents)| (name.as_str(), contents)).collect();
            builder.expected = commands.run(command, spec, &params, &given)?;
        }
        let contents = needs.iter().map(|(name, need)| Ok((name.clone(), builder.contents(need)?)));
        let contents = contents.collect::<Result<IndexMap<_, _>>>()?;
        let expected = builder.expected;

        let scope = expression::scope(&params);
        let work = Work {
            flops: amount(&spec.flops, &scope)?.unwrap_or_default(),
            bytes: amount(&spec.bytes, &scope)?.unwrap_or_default(),
            items: 0.0,
            working_set: kernel.used.iter().map(|name| contents[name].byte_count as f64).sum(),
        };
        let (outputs, terms) = Default::default();
        let mut setup = Self { params, kernel, reference, contents, outputs, made, work, terms };
        setup.outputs = setup.find_outputs(spec, &expected, &scope)?;
        if !is_spared {
            setup.ensure_answered(spec, &expected)?;
        }
        Ok(setup)
    }

    fn find_outputs(
        &self,
        spec: &Spec,
        arrays: &Arrays,
        scope: &minijinja::Value,
    ) -> Result<Vec<OutputBinding>> {
        let blank = Binding::blank(spec.passes[0].place.clone());
        let unlisted = self.contents.keys().filter(|name| !spec.bindings.contains_key(*name));
        let bindings = spec.bindings.iter().chain(unlisted.map(|name| (name, &blank)));
        let mut outputs = Vec::new();
        for (name, binding) in bindings.filter(|(_, binding)| binding.check) {
            let expected = if binding.expected.is_some() || arrays.contains_key(name) {
                Some(Expected::Array)
            } else if self.reference.as_ref().is_some_and(|it| it.written.contains(name)) {
                Some(Expected::Reference)
            } else if self.kernel.written.contains(name) {
                let is_read = self.reference.as_ref().is_some_and(|it| it.used.contains(name));
                let is_input =
                    self.contents[name].initial.is_some() && (is_read || !binding.is_constant());
                (is_input && spec.is_verified()).then_some(Expected::Unchanged)
            } else {
                continue;
            };
            ensure!(
                self.contents.contains_key(name),
                binding.place.error("the kernel never uses it")
            );
            let mismatches = amount(&binding.mismatches, scope)?.unwrap_or_default();
            ensure!(
                mismatches < 1.0,
                binding.place.error("mismatches is a share, so give less than 1")
            );
            let tolerance = SpecTolerance {
                rtol: amount(&binding.rtol, scope)?,
                atol: amount(&binding.atol, scope)?,
            };
            outputs.push(OutputBinding {
                name: name.clone(),
                expected,
                tolerance,
                order: binding.order,
                mismatches,
            });
        }
        Ok(outputs)
    }

    fn ensure_answered(&self, spec: &Spec, arrays: &Arrays) -> Result<()> {
        let is_answer = |output: &OutputBinding| {
            matches!(output.expected, Some(Expected::Array | Expected::Reference))
        };
        if let Some(reference) =
            spec.reference.as_ref().filter(|_| !self.outputs.iter().any(is_answer))
        {
            let names: Vec<_> = arrays.keys().map(|name| format!("{name}.npy")).collect();
            let only = if names.is_empty() {
                String::new()
            } else {
                format!(", only {}", names.join(", "))
            };
            return Err(reference
                .place()
                .error(format_args!("the reference writes no binding that is checked{only}")));
        }
        Ok(())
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
    pub(crate) fn reference_key(&self, program: &Program) -> String {
        let data = Vec::from_iter(program.used.iter().map(|name| self.contents[name].identity()));
        let shaders = Vec::from_iter(program.shaders.iter().map(|shader| shader.hash()));
        files::hash(format!("{shaders:?} {:?} {data:?}", program.dispatches).as_bytes())
    }
}

fn amount(expression: &Option<Expression>, scope: &minijinja::Value) -> Result<Option<f64>> {
    let amount = |expression: &Expression| match expression.number(scope)? {
        amount if amount < 0.0 => Err(expression.place.error("it is negative")),
        amount if amount.is_infinite() => Err(expression.place.error("it is infinite")),
        amount => Ok(amount),
    };
    expression.as_ref().map(amount).transpose()
}

impl ContentsBuilder<'_> {
    fn has_contents(&self, name: &str) -> bool {
        self.made.contains_key(name)
            || self.spec.bindings.get(name).is_some_and(|it| it.fill.is_some())
    }

    fn contents(&mut self, need: &Need) -> Result<Contents> {
        let Self { spec, made, .. } = *self;
        let (name, blank) = (need.binding.as_str(), Binding::blank(need.place.clone()));
        let (input, expected) = (made.get(name), self.expected.get(name));
        let binding = match spec.bindings.get(name) {
            Some(binding) => binding,
            None if input.or(expected).is_some() => &blank,
            None => {
                return Err(need
                    .place
                    .error(format_args!("it uses {name}, so add [bindings.{name}]")));
            }
        };
        let is_buffer = matches!(need.storage, Storage::Buffer(_));
        let is_unfilled = !self.has_contents(name) && binding.expected.is_none();
        for (is_fault, why) in [
            (
                is_unfilled && need.is_read_first,
                "the shader reads it, so give fill, values or file",
            ),
            (
                binding.fill.is_some() && input.is_some(),
                "the command for inputs writes it too; give only one",
            ),
            (is_buffer && binding.format.is_some(), "it is a buffer, so give type and not format"),
            (
                is_buffer && binding.sampler.is_some(),
                "it is a buffer, and only a sampler has filter and address",
            ),
            (
                !is_buffer && binding.number.is_some(),
                "it is a texture, so give format and not type",
            ),
        ] {
            ensure!(!is_fault, binding.place.error(why));
        }
        let mut params = self.params.clone();
        params.entry(STEP.to_owned()).or_insert((need.step as i64).into());
        self.inputs.contents(&Request {
            spec,
            name,
            binding,
            storage: &need.storage,
            scope: &expression::scope(&params),
            input: input.zip(spec.inputs.as_ref().map(|command| &command.place)),
            expected: expected
                .filter(|_| binding.check)
                .zip(spec.reference_command().map(|it| &it.place)),
        })
    }

    /// Every binding that has contents. One that this implementation does not use is given too,
    /// since the others share the command.
    fn for_command(
        &mut self,
        needs: &IndexMap<String, Need>,
    ) -> Result<IndexMap<String, Contents>> {
        let mut all = IndexMap::new();
        for name in self.spec.bindings.keys().chain(self.made.keys()) {
            if !self.has_contents(name) || all.contains_key(name) {
                continue;
            }
            let Some(need) = needs.get(name) else {
                let binding = self.spec.bindings.get(name);
                let is_random = binding.is_some_and(|it| matches!(it.fill, Some(Fill::Random(_))));
                let number = binding.and_then(|it| it.number).unwrap_or(if is_random {
                    Number::F32
                } else {
                    Number::F64
                });
                let (storage, place) = (
                    Storage::Buffer(BufferLayout::array_of(number)),
                    self.spec.passes[0].place.clone(),
                );
                let need =
                    Need { binding: name.clone(), step: 0, storage, is_read_first: false, place };
                all.extend(self.contents(&need).ok().map(|contents| (name.clone(), contents)));
                continue;
            };
            all.insert(name.clone(), self.contents(need)?);
        }
        Ok(all)
    }
}
