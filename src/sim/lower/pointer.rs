//! Pointers, which are resolved while lowering, and the loads and stores through them.

use std::sync::Arc;

use anyhow::{Result, bail};
use wgpu::naga::{AtomicFunction, BinaryOperator, Scalar, ScalarKind, Span, TypeInner};

use super::Lowering;
use super::arithmetic::Fold;
use super::builder::Number;
use super::lanewise::lanewise;
use super::types::Elements;
use crate::sim::program::{Access, Address, Atomic, Encoding, Index, Op, Part, Place, Site, Space};

#[derive(Clone)]
pub(super) struct Pointer {
    pub place: Place,
    pub ty: TypeInner,
    pub address: Address,
    /// The array or vector that it is an element of, and its index there.
    pub parent: Option<(Arc<Pointer>, Number)>,
}

/// In registers, each scalar takes the two positions of its words.
const POSITIONS: u32 = 2;

impl Pointer {
    pub(super) fn to(place: Place, ty: TypeInner, name: &str) -> Self {
        Self {
            place,
            ty,
            address: Address { path: name.to_owned(), ..Address::default() },
            parent: None,
        }
    }

    pub(super) fn to_registers(numbers: &[Number], ty: TypeInner, name: &str) -> Self {
        Self::to(
            Place::Registers(numbers.iter().flat_map(|number| number.words).collect()),
            ty,
            name,
        )
    }

    fn is_in_registers(&self) -> bool {
        matches!(self.place, Place::Registers(_))
    }
}

fn encodings(scalar: Scalar, is_in_registers: bool) -> [Encoding; 2] {
    match scalar {
        Scalar::F64 => [Encoding::F64Low, Encoding::F64High],
        Scalar::F16 if !is_in_registers => [Encoding::F16; 2],
        Scalar::F16 | Scalar::F32 => [Encoding::F32; 2],
        Scalar::BOOL => [Encoding::Bool; 2],
        _ => [Encoding::Integer; 2],
    }
}

impl Lowering<'_> {
    pub(super) fn member(&mut self, base: &Pointer, index: u32) -> Result<Pointer> {
        let TypeInner::Struct { members, .. } = &base.ty else {
            let index = self.builder.unsigned(index);
            return self.element(base, index);
        };
        let (member, mut address) = (&members[index as usize], base.address.clone());
        let earlier = members[..index as usize]
            .iter()
            .map(|it| self.types.scalar_count(self.types.get(it.ty)));
        address.offset += match base.is_in_registers() {
            true => POSITIONS * earlier.sum::<Result<u32>>()?,
            false => member.offset,
        };
        if let Some(name) = &member.name {
            // A GLSL block may have no name of its own.
            address.path.extend([if address.path.is_empty() { "" } else { "." }, name]);
        }
        Ok(Pointer {
            place: base.place.clone(),
            ty: self.types.get(member.ty).clone(),
            address,
            parent: None,
        })
    }

    /// The length of what `pointer` points to.
    pub(super) fn length(&self, pointer: &Pointer) -> Result<u32> {
        let Elements { length, stride, .. } = self.types.elements(&pointer.ty)?;
        let Some(resource) = self.resource_of(pointer).map(|resource| &self.resources[resource])
        else {
            return Ok(length.unwrap_or_default());
        };
        let room = (resource.bytes.len() as u32).saturating_sub(pointer.address.offset);
        // SPIR-V may declare more than is bound. The last element needs no padding after it.
        Ok(length.map_or(room / stride, |length| length.min(room.div_ceil(stride))))
    }

    pub(super) fn resource_of(&self, pointer: &Pointer) -> Option<usize> {
        match pointer.place {
            Place::Memory(memory) => self.builder.program.memories[memory].resource(),
            Place::Registers(_) => None,
        }
    }

    pub(super) fn element(&mut self, base: &Pointer, index: Number) -> Result<Pointer> {
        let Elements { ty, mut stride, .. } = self.types.elements(&base.ty)?;
        if base.is_in_registers() {
            stride = POSITIONS * self.types.scalar_count(&ty)?;
        }
        let mut address = base.address.clone();
        address.path.push('[');
        self.add_index(&mut address, index, self.length(base)?, stride);
        address.path.push(']');
        Ok(Pointer {
            place: base.place.clone(),
            ty,
            address,
            parent: Some((base.clone().into(), index)),
        })
    }

    pub(super) fn add_index(
        &mut self,
        address: &mut Address,
        mut index: Number,
        length: u32,
        stride: u32,
    ) {
        let is_signed = index.scalar.kind == ScalarKind::Sint;
        if index.scalar.width == 8 {
            let saturated = lanewise(|[wide]: [u64; 1]| u32::try_from(wide).unwrap_or(u32::MAX));
            index = self.builder.compute(saturated, &[index], Scalar::U32);
        }
        let (register, position) = (index.words[0], address.path.len());
        match self.builder.value_of(register).filter(|index| *index < length) {
            Some(index) => {
                address.offset += index * stride;
                address.path += &index.to_string();
            }
            None => address.indices.push(Index { register, is_signed, length, stride, position }),
        }
    }

    /// The numbers of a pointer into registers whose indices are all known.
    pub(super) fn known_numbers(&self, pointer: &Pointer) -> Result<Option<Vec<Number>>> {
        let (Place::Registers(all), []) = (&pointer.place, &pointer.address.indices[..]) else {
            return Ok(None);
        };
        let words = all[pointer.address.offset as usize..].as_chunks().0;
        let scalars = self.types.scalars(&pointer.ty)?.into_iter();
        Ok(Some(scalars.zip(words).map(|((_, scalar), &words)| Number { scalar, words }).collect()))
    }

    fn access(
        &mut self,
        pointer: &Pointer,
        numbers: &[Number],
        writes: bool,
        span: Span,
    ) -> Result<Access> {
        let (mut parts, is_in_registers) = (Vec::new(), pointer.is_in_registers());
        for (at, ((offset, scalar), number)) in
            (0..).zip(self.types.scalars(&pointer.ty)?.into_iter().zip(numbers))
        {
            for (word, &register) in (0..).zip(number.registers()) {
                let (offset, bytes) = match is_in_registers {
                    true => (POSITIONS * at + word, 4),
                    false => (offset + 4 * word, scalar.width.min(4).into()),
                };
                parts.push(Part {
                    offset,
                    bytes,
                    register,
                    encoding: encodings(scalar, is_in_registers)[word as usize],
                });
            }
        }
        let is_atomic = matches!(pointer.ty, TypeInner::Atomic(_));
        let mut site =
            Site { span, address: pointer.address.clone(), is_atomic, ..Site::default() };
        if let Place::Memory(memory) = pointer.place {
            let memory = &mut self.builder.program.memories[memory];
            memory.granule = parts.iter().map(|part| part.bytes).fold(memory.granule, u32::min);
            memory.is_written |= writes;
            memory.has_atomics |= is_atomic;
            site.is_in_resource = memory.resource().is_some();
            site.is_texture = matches!(memory.space, Space::Texture(_));
        }
        self.builder.op_count += parts.len();
        self.builder.program.sites.push(site);
        Ok(Access {
            site: self.builder.program.sites.len() - 1,
            place: pointer.place.clone(),
            parts,
        })
    }

    pub(super) fn allocate(&mut self, ty: &TypeInner) -> Result<Vec<Number>> {
        Ok(self
            .types
            .scalars(ty)?
            .into_iter()
            .map(|(_, scalar)| self.builder.allocate(scalar))
            .collect())
    }

    pub(super) fn load(&mut self, pointer: &Pointer, span: Span) -> Result<Vec<Number>> {
        let mut numbers = self.allocate(&pointer.ty)?;
        if let Some(variable) = self.known_numbers(pointer)? {
            self.builder.copy(&variable, &numbers);
            return Ok(numbers);
        }
        let access = self.access(pointer, &numbers, false, span)?;
        self.builder.push(Op::Load(access));
        if !pointer.is_in_registers() {
            numbers.iter_mut().for_each(|number| *number = self.builder.decode(*number));
        }
        Ok(numbers)
    }

    pub(super) fn store(&mut self, pointer: &Pointer, value: &[Number], span: Span) -> Result<()> {
        if let Some(variable) = self.known_numbers(pointer)? {
            self.builder.copy(value, &variable);
            return Ok(());
        }
        let mut value = value.to_vec();
        if !pointer.is_in_registers() {
            value.iter_mut().for_each(|number| *number = self.builder.encode(*number));
        }
        let access = self.access(pointer, &value, true, span)?;
        self.builder.push(Op::Store(access));
        let is_shared = !pointer.is_in_registers() && !self.builder.program.is_spirv;
        if let Some((vector, _)) = pointer
            .parent
            .as_ref()
            .filter(|it| is_shared && matches!(it.0.ty, TypeInner::Vector { .. }))
        {
            let access = self.access(vector, &[value[0]; 4], true, span)?;
            self.builder.program.sites[access.site].is_whole_vector = true;
            self.builder.push(Op::Store(access));
        }
        Ok(())
    }

    /// The old value and, where there is one to compare it with, whether it was replaced.
    pub(super) fn atomic(
        &mut self,
        pointer: &Pointer,
        function: AtomicFunction,
        (value, expected): (Number, Option<Number>),
        span: Span,
    ) -> Result<Vec<Number>> {
        if pointer.is_in_registers() {
            bail!("it has an atomic outside memory");
        }
        let fold = match function {
            AtomicFunction::Add => Fold::Add,
            AtomicFunction::Subtract => Fold::Subtract,
            AtomicFunction::And => Fold::And,
            AtomicFunction::ExclusiveOr => Fold::Xor,
            AtomicFunction::InclusiveOr => Fold::Or,
            AtomicFunction::Min => Fold::Min,
            AtomicFunction::Max => Fold::Max,
            AtomicFunction::Exchange { .. } => Fold::Replace,
        };
        let mut old = vec![self.builder.allocate(value.scalar)];
        let pointer = Pointer { ty: TypeInner::Atomic(value.scalar), ..pointer.clone() };
        let access = self.access(&pointer, &old, true, span)?;
        let (combine, expected_words) = (fold.function(value.scalar), expected.map(|it| it.words));
        self.builder.push(Op::Atomic(Atomic {
            access,
            value: value.words,
            expected: expected_words,
            combine,
        }));
        old.extend(
            expected.map(|expected| self.builder.binary(BinaryOperator::Equal, old[0], expected)),
        );
        Ok(old)
    }
}
