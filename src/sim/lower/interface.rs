//! What an entry point is given: its global variables and built-in values.

use std::rc::Rc;

use anyhow::{Context, Result, bail};
use wgpu::naga::{
    self, AddressSpace, BinaryOperator, Binding, BuiltIn, GlobalVariable, Handle,
    MemoryDecorations, Scalar, Span, TypeInner,
};

use super::Lowering;
use super::builder::Number;
use super::pointer::Pointer;
use crate::gpu::list::Extent;
use crate::sim::program::{Memory, Place, Program, Space};

impl Lowering<'_> {
    /// Nothing for a binding that the pass has no resource for, since its entry point has no use for it.
    pub(super) fn global(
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
    pub(super) fn input(
        &mut self,
        ty: Handle<naga::Type>,
        binding: Option<&Binding>,
    ) -> Result<Vec<Number>> {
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
}
