//! From naga's IR to a [`Program`], for one set of resources and one subgroup size.

mod arithmetic;
mod builder;
mod expression;
mod interface;
mod lanewise;
mod math;
mod matrix;
mod pointer;
mod sampling;
mod statement;
mod subgroup;
mod texture;
mod types;

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use builder::{Builder, Number};
use pointer::Pointer;
use types::Types;
use wgpu::naga::front::Typifier;
use wgpu::naga::proc::ResolveContext;
use wgpu::naga::{self, Arena, Expression, TypeInner};

use super::contents::Contents;
use super::mask::MAX_LANES;
use super::program::{Op, Program};
use crate::gpu::list::Pass;
use crate::shader::Checks;

/// Sites are numbered in 20 bits.
const MAX_OPS: usize = 1 << 20;
const MAX_REGISTER_BYTES: usize = 256 << 20;

/// What an expression stands for.
#[derive(Clone)]
enum Item {
    /// Its scalars in order.
    Value(Rc<[Number]>),
    /// Also a texture or a sampler.
    Pointer(Rc<Pointer>),
}

impl From<Vec<Number>> for Item {
    fn from(numbers: Vec<Number>) -> Self {
        Self::Value(numbers.into())
    }
}

impl From<Pointer> for Item {
    fn from(pointer: Pointer) -> Self {
        Self::Pointer(pointer.into())
    }
}

/// One call of a function, or the module's constant expressions.
struct Frame<'m> {
    function: &'m naga::Function,
    expressions: &'m Arena<Expression>,
    types: Rc<Typifier>,
    items: Vec<Option<Item>>,
    arguments: Vec<Item>,
    locals: Vec<Item>,
    result: Vec<Number>,
    return_label: usize,
    break_label: usize,
    continue_label: usize,
}

struct Lowering<'m> {
    builder: Builder,
    types: Types<'m>,
    resources: &'m [Contents<'m>],
    globals: Vec<Option<Item>>,
    /// The values of the module's constant expressions.
    constants: Vec<Rc<[Number]>>,
    typifiers: HashMap<*const Arena<Expression>, Rc<Typifier>>,
    frame: Frame<'m>,
    /// Whether the subgroup use that the program names is an operation.
    has_subgroup_operation: bool,
}

/// An error says what cannot be simulated.
pub(super) fn lower(
    pass: &Pass,
    resources: &[Contents<'_>],
    subgroup_size: u32,
) -> Result<Program> {
    let reflection = pass.shader.reflect()?;
    let (module, name) = (reflection.simulated_module()?, pass.shader.entry_point());
    let entry =
        module.entry_points.iter().find(|entry| entry.name == name).context("no entry point")?;
    let workgroup_size = reflection.entry_point(name).context("no entry point")?.workgroup_size;
    let lanes = workgroup_size.iter().map(|side| *side as usize).fold(1, usize::saturating_mul);
    ensure!((1..=MAX_LANES).contains(&lanes), "its workgroups have more than {MAX_LANES} threads");
    let (is_spirv, checks) = (reflection.is_spirv(), pass.shader.checks());
    let program = Program {
        workgroup_size,
        lanes,
        subgroup_size: subgroup_size as usize,
        is_spirv,
        zeroes_workgroup_memory: !is_spirv && checks != Checks::None,
        has_bounds_checks: checks == Checks::All,
        ..Program::default()
    };
    let outside = naga::Function::default();
    let mut lowering = Lowering {
        builder: Builder::new(program),
        types: Types { module, subgroup_size },
        resources,
        globals: Vec::new(),
        constants: Vec::new(),
        typifiers: HashMap::new(),
        frame: Frame::new(&outside, &module.global_expressions, Rc::default()),
        has_subgroup_operation: false,
    };
    for (handle, _) in module.global_expressions.iter() {
        let value = lowering.value(handle)?;
        lowering.constants.push(value);
    }
    for (_, global) in module.global_variables.iter() {
        let resource = global.binding.and_then(|place| pass.resources.get(place.binding as usize));
        let item = lowering.global(global, resource.map(|id| id.index()))?;
        lowering.globals.push(item.map(Item::from));
    }
    let arguments = entry
        .function
        .arguments
        .iter()
        .map(|it| Ok(lowering.input(it.ty, it.binding.as_ref())?.into()));
    let arguments = arguments.collect::<Result<_>>()?;
    lowering.call(&entry.function, arguments)?;
    Ok(lowering.builder.program)
}

impl<'m> Frame<'m> {
    fn new(
        function: &'m naga::Function,
        expressions: &'m Arena<Expression>,
        types: Rc<Typifier>,
    ) -> Self {
        let (arguments, locals, result, return_label, break_label, continue_label) =
            Default::default();
        let items = vec![None; expressions.len()];
        Self {
            function,
            expressions,
            types,
            items,
            arguments,
            locals,
            result,
            return_label,
            break_label,
            continue_label,
        }
    }
}

impl<'m> Lowering<'m> {
    fn ensure_small(&self) -> Result<()> {
        let program = &self.builder.program;
        let bytes = 4 * (program.slot_count * program.lanes + program.constants.len());
        ensure!(
            self.builder.op_count < MAX_OPS,
            "it has more than {MAX_OPS} operations once calls are inlined"
        );
        ensure!(bytes <= MAX_REGISTER_BYTES, "a workgroup's variables take more than 256 MiB");
        Ok(())
    }

    fn zero(&mut self, ty: &TypeInner) -> Result<Vec<Number>> {
        Ok(self
            .types
            .scalars(ty)?
            .into_iter()
            .map(|(_, scalar)| self.builder.constant(scalar, 0))
            .collect())
    }

    fn variable(
        &mut self,
        ty: &TypeInner,
        name: &str,
        initial: Option<Rc<[Number]>>,
    ) -> Result<Pointer> {
        let (numbers, zero) = (self.allocate(ty)?, self.zero(ty)?);
        self.builder.copy(initial.as_deref().unwrap_or(&zero), &numbers);
        self.ensure_small()?;
        Ok(Pointer::to_registers(&numbers, ty.clone(), name))
    }

    fn types_of(&mut self, function: &'m naga::Function) -> Result<Rc<Typifier>> {
        let expressions = &function.expressions;
        if let Some(known) = self.typifiers.get(&std::ptr::from_ref(expressions)) {
            return Ok(Rc::clone(known));
        }
        let mut types = Typifier::new();
        let context = ResolveContext::with_locals(
            self.types.module,
            &function.local_variables,
            &function.arguments,
        );
        if let Some((last, _)) = expressions.iter().next_back() {
            types.grow(last, expressions, &context)?;
        }
        Ok(Rc::clone(self.typifiers.entry(expressions).or_insert(types.into())))
    }

    fn call(&mut self, function: &'m naga::Function, arguments: Vec<Item>) -> Result<Vec<Number>> {
        let result =
            function.result.as_ref().map(|result| self.allocate(self.types.get(result.ty)));
        let (result, first_free) =
            (result.transpose()?.unwrap_or_default(), self.builder.next_slot);
        let return_label = self.builder.label();
        let frame = Frame {
            arguments,
            result,
            return_label,
            ..Frame::new(function, &function.expressions, self.types_of(function)?)
        };
        let caller = std::mem::replace(&mut self.frame, frame);
        for (_, local) in function.local_variables.iter() {
            let initial = local.init.map(|init| self.value(init)).transpose()?;
            let name = local.name.as_deref().unwrap_or("a local array");
            let pointer = self.variable(self.types.get(local.ty), name, initial)?;
            self.frame.locals.push(pointer.into());
        }
        self.labelled(return_label, |this| this.statements(&function.body))?;
        self.builder.next_slot = first_free;
        Ok(std::mem::replace(&mut self.frame, caller).result)
    }

    /// The operations that `build` adds.
    fn nested(&mut self, build: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Op>> {
        let outer = std::mem::take(&mut self.builder.program.ops);
        build(self)?;
        Ok(std::mem::replace(&mut self.builder.program.ops, outer))
    }

    fn labelled(
        &mut self,
        label: usize,
        build: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut body = self.nested(build)?;
        body.pop_if(|last| matches!(last, Op::Jump(target) if *target == label));
        self.builder.push(Op::Block { label, body });
        Ok(())
    }
}
