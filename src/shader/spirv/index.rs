//! Looks up a SPIR-V module's names, decorations and constants by id.

use std::collections::HashMap;

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass};
use wgpu::naga::{ResourceBinding, Scalar, ScalarKind};

use crate::report::Value;

/// An id, or one member of a struct.
type Target = (u32, Option<u32>);

pub(super) struct Index<'m> {
    pub module: &'m Module,
    globals: HashMap<u32, &'m Instruction>,
    names: HashMap<Target, &'m str>,
    /// The first operand of each decoration.
    decorations: HashMap<(Target, Decoration), Option<&'m Operand>>,
    /// The integer and boolean constants, with expressions worked out.
    integers: HashMap<u32, i64>,
}

impl<'m> Index<'m> {
    pub(super) fn of(module: &'m Module) -> Self {
        let targeted = |instruction: &'m Instruction| match &instruction.operands[..] {
            [Operand::IdRef(id), Operand::LiteralBit32(member), rest @ ..] => {
                Some(((*id, Some(*member)), rest))
            }
            [Operand::IdRef(id), rest @ ..] => Some(((*id, None), rest)),
            _ => None,
        };
        let name = |(target, rest): (Target, &'m [Operand])| match rest {
            [Operand::LiteralString(name)] if !name.is_empty() => Some((target, name.as_str())),
            _ => None,
        };
        let decoration = |(target, rest): (Target, &'m [Operand])| match rest {
            [Operand::Decoration(kind), rest @ ..] => Some(((target, *kind), rest.first())),
            _ => None,
        };
        let globals = module.types_global_values.iter();
        let mut index = Self {
            module,
            globals: globals.filter_map(|global| Some((global.result_id?, global))).collect(),
            names: module.debug_names.iter().filter_map(targeted).filter_map(name).collect(),
            decorations: module
                .annotations
                .iter()
                .filter_map(targeted)
                .filter_map(decoration)
                .collect(),
            integers: HashMap::new(),
        };
        for global in &module.types_global_values {
            let value = global.result_id.zip(index.evaluate(global));
            index.integers.extend(value);
        }
        index
    }

    pub(super) fn get(&self, id: u32) -> Option<&'m Instruction> {
        self.globals.get(&id).copied()
    }

    pub(super) fn name(&self, id: u32) -> Option<&'m str> {
        self.names.get(&(id, None)).copied()
    }

    pub(super) fn member_name(&self, id: u32, member: u32) -> Option<&'m str> {
        self.names.get(&(id, Some(member))).copied()
    }

    pub(super) fn decoration(
        &self,
        target: Target,
        kind: Decoration,
    ) -> Option<Option<&'m Operand>> {
        self.decorations.get(&(target, kind)).copied()
    }

    pub(super) fn number(&self, target: Target, kind: Decoration) -> Option<u32> {
        match self.decoration(target, kind)?? {
            Operand::LiteralBit32(number) => Some(*number),
            _ => None,
        }
    }

    pub(super) fn binding(&self, id: u32) -> Option<ResourceBinding> {
        let group = self.number((id, None), Decoration::DescriptorSet).unwrap_or_default();
        Some(ResourceBinding { group, binding: self.number((id, None), Decoration::Binding)? })
    }

    /// What a variable is called once its name has been stripped.
    pub(super) fn place_name(&self, id: u32) -> String {
        match self.binding(id) {
            Some(ResourceBinding { group: 0, binding }) => format!("binding_{binding}"),
            Some(ResourceBinding { group, binding }) => format!("binding_{group}_{binding}"),
            None => "push_constants".to_owned(),
        }
    }

    /// The id, storage class and type of each global variable.
    pub(super) fn variables(&self) -> impl Iterator<Item = (u32, StorageClass, u32)> {
        let all = self.module.types_global_values.iter();
        all.filter(|global| global.class.opcode == Op::Variable).filter_map(|variable| {
            match self.get(variable.result_type?)?.operands[..] {
                [Operand::StorageClass(class), Operand::IdRef(ty)] => {
                    Some((variable.result_id?, class, ty))
                }
                _ => None,
            }
        })
    }

    /// The result id, the constant's id for the host, and the name of each.
    pub(super) fn specialisation_constants(&self) -> Vec<(u32, u32, String)> {
        let ids = self.module.types_global_values.iter().filter_map(|global| global.result_id);
        let numbered = |id| Some((id, self.number((id, None), Decoration::SpecId)?));
        let all: Vec<_> = ids.filter_map(numbered).collect();
        let named = |&(id, number): &(u32, u32)| {
            let mut twins = all.iter().filter(|(_, other)| *other == number);
            let name = twins.find_map(|(twin, _)| self.name(*twin));
            (id, number, name.map_or_else(|| format!("constant_{number}"), String::from))
        };
        all.iter().map(named).collect()
    }

    pub(super) fn scalar(&self, ty: u32) -> Option<Scalar> {
        use Operand::LiteralBit32 as Literal;
        let ty = self.get(ty)?;
        let (kind, bits) = match (ty.class.opcode, &ty.operands[..]) {
            (Op::TypeBool, _) => (ScalarKind::Bool, 32),
            (Op::TypeInt, [Literal(bits), Literal(0)]) => (ScalarKind::Uint, *bits),
            (Op::TypeInt, [Literal(bits), _]) => (ScalarKind::Sint, *bits),
            (Op::TypeFloat, [Literal(bits)]) => (ScalarKind::Float, *bits),
            _ => return None,
        };
        Some(Scalar { kind, width: (bits / 8) as u8 })
    }

    pub(super) fn count(&self, operand: &Operand) -> Option<u32> {
        match operand {
            Operand::LiteralBit32(count) => Some(*count),
            _ => (*self.integers.get(&operand.id_ref_any()?)?).try_into().ok(),
        }
    }

    /// Of an integer or a bool.
    pub(super) fn integer(&self, id: u32) -> Option<i64> {
        self.integers.get(&id).copied()
    }

    pub(super) fn value(&self, id: u32) -> Option<Value> {
        let constant = self.get(id)?;
        Some(match (self.scalar(constant.result_type?)?, &constant.operands[..]) {
            (Scalar::F32, [Operand::LiteralBit32(bits)]) => {
                Value::parse(&format!("{:?}", f32::from_bits(*bits)))
            }
            (Scalar { kind: ScalarKind::Bool, .. }, _) => {
                Value::Bool(*self.integers.get(&id)? != 0)
            }
            _ => Value::Int(*self.integers.get(&id)?),
        })
    }

    /// Enough of SPIR-V's constant expressions for the lengths of arrays.
    fn evaluate(&self, constant: &Instruction) -> Option<i64> {
        let scalar =
            self.scalar(constant.result_type?).filter(|ty| ty.kind != ScalarKind::Float)?;
        let value = match (constant.class.opcode, &constant.operands[..]) {
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => 1,
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull, _) => 0,
            (Op::Constant | Op::SpecConstant, [Operand::LiteralBit32(bits)]) => (*bits).into(),
            (Op::Constant | Op::SpecConstant, [Operand::LiteralBit64(bits)]) => *bits as i64,
            (_, [Operand::LiteralSpecConstantOpInteger(Op::CompositeExtract), whole, at]) => {
                let parts = &self.get(whole.id_ref_any()?)?.operands;
                self.count(parts.get(self.count(at)? as usize)?)?.into()
            }
            (_, [Operand::LiteralSpecConstantOpInteger(op), operands @ ..]) => {
                let value = |operand: &Operand| self.integers.get(&operand.id_ref_any()?).copied();
                apply(*op, &operands.iter().map(value).collect::<Option<Vec<_>>>()?)?
            }
            _ => return None,
        };
        Some(match scalar {
            Scalar::I32 => (value as i32).into(),
            Scalar::U32 => (value as u32).into(),
            _ => value,
        })
    }
}

fn apply(op: Op, operands: &[i64]) -> Option<i64> {
    Some(match (op, operands) {
        (Op::UConvert | Op::SConvert, &[a]) => a,
        (Op::LogicalNot, &[a]) => (a == 0).into(),
        (Op::IAdd, &[a, b]) => a.wrapping_add(b),
        (Op::ISub, &[a, b]) => a.wrapping_sub(b),
        (Op::IMul, &[a, b]) => a.wrapping_mul(b),
        (Op::UDiv | Op::SDiv, &[a, b]) => a.checked_div(b)?,
        (Op::UMod | Op::SMod | Op::SRem, &[a, b]) => a.checked_rem(b)?,
        (Op::ShiftLeftLogical, &[a, b]) => a.wrapping_shl(b as u32),
        (Op::ShiftRightLogical | Op::ShiftRightArithmetic, &[a, b]) => a.wrapping_shr(b as u32),
        (Op::BitwiseAnd | Op::LogicalAnd, &[a, b]) => a & b,
        (Op::BitwiseOr | Op::LogicalOr, &[a, b]) => a | b,
        (Op::IEqual | Op::LogicalEqual, &[a, b]) => (a == b).into(),
        (Op::INotEqual | Op::LogicalNotEqual, &[a, b]) => (a != b).into(),
        (Op::ULessThan | Op::SLessThan, &[a, b]) => (a < b).into(),
        (Op::UGreaterThan | Op::SGreaterThan, &[a, b]) => (a > b).into(),
        (Op::ULessThanEqual | Op::SLessThanEqual, &[a, b]) => (a <= b).into(),
        (Op::UGreaterThanEqual | Op::SGreaterThanEqual, &[a, b]) => (a >= b).into(),
        (Op::Select, &[condition, a, b]) => [b, a][usize::from(condition != 0)],
        _ => return None,
    })
}
