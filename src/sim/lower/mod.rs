//! From naga's IR to a [`Program`], for one set of resources and one subgroup size.

mod arithmetic;
mod builder;
mod expression;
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

use anyhow::{Context, Result, bail, ensure};
use builder::{Builder, Number};
use pointer::Pointer;
use types::Types;
use wgpu::naga::front::Typifier;
use wgpu::naga::proc::ResolveContext;
use wgpu::naga::{
    self, AddressSpace, Arena, BinaryOperator, Binding, BuiltIn, Expression, GlobalVariable,
    Handle, MemoryDecorations, Scalar, Span, TypeInner,
};

use super::contents::Contents;
use super::mask::MAX_LANES;
use super::program::{Memory, Op, Place, Program, Space};
use crate::gpu::list::{Extent, Pass};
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

    /// Nothing for a binding that the pass has no resource for, since its entry point has no use for it.
    fn global(
        &mut self,
        global: &GlobalVariable,
        resource: Option<usize>,
    ) -> Result<Option<Pointer>> {
        let (ty, name) = (self.types.get(global.ty), global.name.as_deref().unwrap_or_default());
        let space = match (global.space, resource) {
            (AddressSpace::Private, _) => {
                let initial = global.init.map(|init| Rc::clone(&self.constants[init.index()]));
                return self.variable(ty, name, initial).map(Some);
            }
            (AddressSpace::WorkGroup, _) => {
                let bytes =
                    ty.try_size(self.types.module.to_ctx()).filter(|bytes| *bytes <= 1 << 20);
                Space::Workgroup {
                    bytes: bytes.context("it has more than 1 MiB of workgroup memory")?,
                }
            }
            (AddressSpace::Immediate, _) => Space::Immediate,
            (_, Some(resource))
                if matches!(self.resources[resource].extent, Extent::Buffer { .. }) =>
            {
                Space::Buffer(resource)
            }
            (_, Some(resource)) => Space::Texture(resource),
            (_, None) => return Ok(None),
        };
        let memories = &mut self.builder.program.memories;
        // Several variables may be bound to one resource.
        let known = memories.iter().position(|known| resource.is_some() && known.space == space);
        let memory = known.unwrap_or_else(|| {
            memories.push(Memory {
                space,
                is_written: false,
                has_atomics: false,
                is_coherent: false,
                granule: 4,
            });
            memories.len() - 1
        });
        memories[memory].is_coherent |=
            global.memory_decorations.intersects(MemoryDecorations::all());
        Ok(Some(Pointer::to(Place::Memory(memory), ty.clone(), name)))
    }

    /// An argument of the entry point.
    fn input(&mut self, ty: Handle<naga::Type>, binding: Option<&Binding>) -> Result<Vec<Number>> {
        match (binding, self.types.get(ty)) {
            (Some(Binding::BuiltIn(built_in)), ty) => {
                let scalar = ty.scalar().unwrap_or(Scalar::U32);
                Ok(self
                    .built_in(*built_in)?
                    .into_iter()
                    .map(|number| number.with(scalar))
                    .collect())
            }
            (None, TypeInner::Struct { members, .. }) => {
                let all =
                    members.iter().map(|member| self.input(member.ty, member.binding.as_ref()));
                Ok(all.collect::<Result<Vec<_>>>()?.concat())
            }
            _ => bail!("its entry point has an argument that is not built in"),
        }
    }

    fn built_in(&mut self, built_in: BuiltIn) -> Result<Vec<Number>> {
        let builder = &mut self.builder;
        let Program { workgroup_size: size @ [width, height, _], lanes, .. } = builder.program;
        let subgroup = self.types.subgroup_size;
        let mut launch = |first: u32| {
            let number =
                |slot| Number { scalar: Scalar::U32, words: [builder.register_in(slot); 2] };
            Vec::from_iter((first..first + 3).map(number))
        };
        let numbers = match built_in {
            BuiltIn::WorkGroupId => launch(0),
            BuiltIn::NumWorkGroups => launch(3),
            BuiltIn::WorkGroupSize => size.map(|side| builder.unsigned(side)).into(),
            BuiltIn::LocalInvocationIndex => vec![builder.of_lane(|lane| lane)],
            BuiltIn::LocalInvocationId => {
                let strides = [1, width, width * height];
                (0..3)
                    .map(|axis| builder.of_lane(|lane| lane / strides[axis] % size[axis]))
                    .collect()
            }
            BuiltIn::GlobalInvocationId => {
                let [group, size, local] =
                    [BuiltIn::WorkGroupId, BuiltIn::WorkGroupSize, BuiltIn::LocalInvocationId]
                        .map(|it| self.built_in(it));
                let first = self.builder.componentwise(BinaryOperator::Multiply, &group?, &size?);
                self.builder.componentwise(BinaryOperator::Add, &first, &local?)
            }
            BuiltIn::NumSubgroups => vec![builder.unsigned((lanes as u32).div_ceil(subgroup))],
            BuiltIn::SubgroupSize => vec![builder.unsigned(subgroup)],
            BuiltIn::SubgroupId => vec![builder.of_lane(|lane| lane / subgroup)],
            BuiltIn::SubgroupInvocationId => vec![builder.of_lane(|lane| lane % subgroup)],
            _ => bail!("it uses the built-in value {built_in:?}"),
        };
        use BuiltIn::{NumSubgroups, SubgroupId, SubgroupInvocationId, SubgroupSize};
        if matches!(built_in, NumSubgroups | SubgroupSize | SubgroupId | SubgroupInvocationId) {
            self.builder.program.subgroup_use.get_or_insert(Span::UNDEFINED);
        }
        Ok(numbers)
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
