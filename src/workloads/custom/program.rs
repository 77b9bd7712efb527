//! A list of passes worked out for one configuration: each dispatch, and what it binds.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use super::data::{BufferLayout, Number, Storage, TextureUse};
use super::expression::{self, Location};
use super::shaders::{ShaderCache, ensure_runs_on};
use super::source::UserShader;
use super::spec::{DispatchSize, Pass, STEP, Spec};
use crate::base::{files, units};
use crate::gpu::Capabilities;
use crate::gpu::list::Sampler;
use crate::report::Params;
use crate::shader::{Access, Reflection, Shader, Variable, VariableKind};
use crate::skip;

const MAX_DISPATCHES: usize = 4096;

#[derive(Default)]
pub(crate) struct Program {
    /// One for each pass.
    pub shaders: Vec<Shader>,
    pub sources: Vec<Arc<UserShader>>,
    pub labels: Vec<String>,
    pub dispatches: Vec<Dispatch>,
    /// The contents that it binds, and those of them that it writes.
    pub used: IndexSet<String>,
    pub written: IndexSet<String>,
}

#[derive(Debug)]
pub(crate) struct Dispatch {
    pub pass: usize,
    /// For each of the shader's bindings.
    pub slots: Vec<Slot>,
    pub immediate: Option<String>,
    /// The contents that it writes.
    pub written: Vec<String>,
    pub groups: Groups,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Slot {
    Contents(String),
    Sampler(Sampler),
}

#[derive(Debug)]
pub(crate) enum Groups {
    Direct([u32; 3]),
    Indirect(String),
}

/// What the programs need of one of a setup's contents.
pub(crate) struct Need {
    pub binding: String,
    /// A binding whose values follow the step has contents for each.
    pub step: u64,
    pub storage: Storage,
    /// Whether it is read before anything could have written it.
    pub is_read_first: bool,
    /// The first pass that binds it.
    pub place: Location,
}

pub(crate) struct ProgramBuilder<'a> {
    pub spec: &'a Spec,
    pub params: &'a Params,
    /// Absent where the programs are only simulated.
    pub gpu: Option<&'a Capabilities>,
    pub shaders: &'a mut ShaderCache,
    /// By the name of the contents.
    pub needs: IndexMap<String, Need>,
}

impl ProgramBuilder<'_> {
    pub(crate) fn program(&mut self, passes: &[Pass]) -> Result<Program> {
        let mut program = Program::default();
        for pass in passes {
            self.add_pass(pass, &mut program)?;
        }
        ensure!(
            !program.dispatches.is_empty(),
            passes[0].place.error("every pass repeats 0 times")
        );
        Ok(program)
    }

    fn add_pass(&mut self, pass: &Pass, program: &mut Program) -> Result<()> {
        let mut params = self.params.clone();
        params.extend(pass.fixed.clone());
        let (shader, whole) = self.shaders.shader(self.spec, pass, &params)?;
        let reflection = shader.reflect()?;
        self.gpu.map_or(Ok(()), |gpu| ensure_runs_on(&reflection, gpu))?;
        for (name, place) in
            pass.bind.iter().filter_map(|(name, to)| Some((name, to.place.as_ref()?)))
        {
            let has_it = whole
                .reflection
                .variables
                .iter()
                .flat_map(Variable::names)
                .any(|(own, _)| own == name);
            ensure!(has_it, place.error(format_args!("{} has no variable {name}", whole.name)));
        }
        let entry = &reflection.entry_points[0];
        let variables: Vec<_> = reflection
            .accesses(entry)
            .map(|(variable, access)| self.bound(pass, variable, access))
            .collect();
        for (name, place) in
            pass.swap.iter().flat_map(|(pair, place)| pair.iter().map(move |name| (name, place)))
        {
            let is_known = self.spec.bindings.contains_key(name)
                || variables.iter().any(|it| it.binding == name);
            ensure!(is_known, place.error(format_args!("there is no binding {name}")));
        }
        let repeat = pass
            .repeat
            .as_ref()
            .map_or(Ok(1), |count| count.whole(&expression::scope(&params), 0))?;
        ensure!(
            repeat <= (MAX_DISPATCHES - program.dispatches.len()) as u64,
            pass.place
                .error(format_args!("a run may have {} dispatches", units::count(MAX_DISPATCHES)))
        );
        let has_own_step = params.contains_key(STEP);
        for step in 0..repeat {
            params.extend((!has_own_step).then(|| (STEP.to_owned(), (step as i64).into())));
            let groups = self.groups(pass, entry.workgroup_size, &params, program)?;
            let mut dispatch = Dispatch {
                pass: program.shaders.len(),
                slots: Vec::new(),
                immediate: None,
                written: Vec::new(),
                groups,
            };
            for bound in &variables {
                let binding = swapped(pass, bound.binding, step);
                if let VariableKind::Sampler { compares } = bound.variable.kind {
                    dispatch.slots.push(Slot::Sampler(self.sampler(binding, compares, pass)?));
                    continue;
                }
                let follows_step =
                    self.spec.bindings.get(binding).is_some_and(|it| it.changes_with_step());
                let (step, writes) =
                    (if follows_step && !has_own_step { step } else { 0 }, bound.access.writes());
                ensure!(
                    step == 0 || !writes,
                    self.spec.bindings[binding]
                        .place
                        .error("its values follow the step, so no shader may write it")
                );
                let name = if step == 0 { binding.to_owned() } else { format!("{binding}@{step}") };
                let need = self.need(&name, (binding, step), bound, &reflection, pass)?;
                need.is_read_first |=
                    bound.access.reads() && !writes && !program.written.contains(&name);
                dispatch.written.extend(writes.then(|| name.clone()));
                program.used.insert(name.clone());
                match bound.variable.kind {
                    VariableKind::Immediate => dispatch.immediate = Some(name),
                    _ => dispatch.slots.push(Slot::Contents(name)),
                }
            }
            program.written.extend(dispatch.written.clone());
            program.dispatches.push(dispatch);
        }
        let is_main = entry.name == "main";
        let label = if is_main { pass.shader_name() } else { entry.name.clone() };
        program.labels.push(files::redact_paths(pass.name.as_ref().unwrap_or(&label)).into_owned());
        program.shaders.push(shader);
        program.sources.push(whole);
        Ok(())
    }

    /// Of several names for one binding, the first that the spec knows is taken.
    fn bound<'v>(&self, pass: &'v Pass, variable: &'v Variable, access: Access) -> Bound<'v> {
        let is_known = |(name, _): &(&String, _)| {
            pass.bind.contains_key(*name) || self.spec.bindings.contains_key(*name)
        };
        let (name, ty) = variable.names().find(is_known).unwrap_or((&variable.name, variable.ty));
        Bound { variable, access, ty, binding: pass.bind.get(name).map_or(name, |to| &to.binding) }
    }

    fn need(
        &mut self,
        name: &str,
        (binding, step): (&str, u64),
        bound: &Bound<'_>,
        reflection: &Reflection,
        pass: &Pass,
    ) -> Result<&mut Need> {
        let table = self.spec.bindings.get(binding);
        let place = table.map_or(&pass.place, |table| &table.place);
        let storage = match bound.variable.kind {
            VariableKind::Opaque => bail!(pass.place.error(format_args!(
                "{} cannot be bound: it is not one buffer, sampler, or texture with one sample",
                bound.variable.name
            ))),
            VariableKind::Texture { dimension, class } => {
                Storage::Texture(TextureUse { dimension, classes: vec![class] })
            }
            _ if matches!(self.needs.get(name), Some(Need { storage: Storage::Buffer(_), .. })) => {
                return Ok(&mut self.needs[name]);
            }
            kind => {
                let is_block = kind == VariableKind::Uniform && reflection.is_spirv();
                let own =
                    || {
                        Ok(BufferLayout::of(reflection.module(), bound.ty)?
                            .padded_to(if is_block { 16 } else { 1 }))
                    };
                let layout: Result<_> = table
                    .and_then(|table| table.number)
                    .map(BufferLayout::array_of)
                    .map_or_else(own, Ok);
                Storage::Buffer(layout.map_err(|error| place.error(error))?)
            }
        };
        let new = || Need {
            binding: binding.to_owned(),
            step,
            storage: storage.clone(),
            is_read_first: false,
            place: pass.place.clone(),
        };
        let need = self.needs.entry(name.to_owned()).or_insert_with(new);
        match (&mut need.storage, storage) {
            (Storage::Buffer(_), Storage::Buffer(_)) => {}
            (Storage::Texture(all), Storage::Texture(this)) if all.dimension == this.dimension => {
                all.classes.extend(Vec::from_iter(
                    this.classes.into_iter().filter(|class| !all.classes.contains(class)),
                ));
            }
            _ => {
                bail!(place.error(format_args!(
                    "the shaders disagree on what kind of resource {binding} is"
                )))
            }
        }
        Ok(need)
    }

    fn sampler(&self, binding: &str, compares: bool, pass: &Pass) -> Result<Sampler> {
        let Some(table) = self.spec.bindings.get(binding) else {
            return Err(pass
                .place
                .error(format_args!("it uses {binding}, so add [bindings.{binding}]")));
        };
        let sampler = table.sampler.unwrap_or_default();
        let why = if compares {
            "it is a comparison sampler, so give compare"
        } else {
            "only a comparison sampler takes compare"
        };
        ensure!(sampler.compare.is_some() == compares, table.place.error(why));
        Ok(sampler)
    }

    fn groups(
        &mut self,
        pass: &Pass,
        size: [u32; 3],
        params: &Params,
        program: &mut Program,
    ) -> Result<Groups> {
        let (sides, size) = match &pass.size {
            DispatchSize::Threads(sides) => (sides, size),
            DispatchSize::Workgroups(sides) => (sides, [1; 3]),
            DispatchSize::Indirect(name) => {
                let storage = Storage::Buffer(BufferLayout::array_of(Number::U32));
                let new = Need {
                    binding: name.clone(),
                    step: 0,
                    storage,
                    is_read_first: false,
                    place: pass.place.clone(),
                };
                self.needs.entry(name.clone()).or_insert(new).is_read_first |=
                    !program.written.contains(name);
                program.used.insert(name.clone());
                return Ok(Groups::Indirect(name.clone()));
            }
        };
        let (mut groups, scope) = ([1; 3], expression::scope(params));
        let limit =
            self.gpu.map_or(u32::MAX, |gpu| gpu.limits.max_compute_workgroups_per_dimension);
        for (axis, side) in sides.iter().enumerate() {
            let count = side.count(&scope)?.div_ceil(size[axis].max(1).into());
            if count > limit.into() {
                let axis = ["x", "y", "z"][axis];
                skip!("needs {count} workgroups along {axis}; this adapter's limit is {limit}");
            }
            groups[axis] = count as u32;
        }
        Ok(Groups::Direct(groups))
    }
}

/// A shader's variable, and the binding that it has at the first step.
struct Bound<'v> {
    variable: &'v Variable,
    access: Access,
    ty: wgpu::naga::Handle<wgpu::naga::Type>,
    binding: &'v str,
}

fn swapped<'p>(pass: &'p Pass, binding: &'p str, step: u64) -> &'p str {
    let partner = |(pair, _): &'p ([String; 2], _)| {
        Some(&*pair[1 - pair.iter().position(|name| name == binding)?])
    };
    pass.swap.iter().find_map(partner).filter(|_| step % 2 == 1).unwrap_or(binding)
}
