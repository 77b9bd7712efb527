//! Spells out the instructions that naga lacks, in those that it has.

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{GroupOperation, MemorySemantics, Op, Scope};
use wgpu::naga::{Scalar, ScalarKind};

use super::index::Index;

struct Writer<'a> {
    index: &'a Index<'a>,
    globals: &'a mut Vec<Instruction>,
    next_id: &'a mut u32,
    block: Vec<Instruction>,
}

pub(super) fn rewrite(module: &mut Module, index: &Index<'_>) {
    let Some(header) = &mut module.header else { return };
    let mut writer = Writer {
        index,
        globals: &mut module.types_global_values,
        next_id: &mut header.bound,
        block: Vec::new(),
    };
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for instruction in std::mem::take(&mut block.instructions) {
            let last = writer.replacement(&instruction).unwrap_or(instruction);
            writer.block.push(last);
        }
        block.instructions = std::mem::take(&mut writer.block);
    }
}

impl Writer<'_> {
    fn new_id(&mut self) -> u32 {
        *self.next_id += 1;
        *self.next_id - 1
    }

    fn global(&mut self, op: Op, ty: Option<u32>, operands: Vec<Operand>) -> u32 {
        let is_same = |known: &&Instruction| {
            (known.class.opcode, known.result_type) == (op, ty) && known.operands == operands
        };
        self.globals.iter().find(is_same).and_then(|known| known.result_id).unwrap_or_else(|| {
            let id = self.new_id();
            self.globals.push(Instruction::new(op, ty, Some(id), operands));
            id
        })
    }

    fn integer_type(&mut self, bits: u32, is_signed: bool) -> u32 {
        self.global(Op::TypeInt, None, [bits, is_signed.into()].map(Operand::LiteralBit32).into())
    }

    fn constant(&mut self, value: u32) -> Operand {
        let ty = self.integer_type(32, false);
        Operand::IdRef(self.global(Op::Constant, Some(ty), vec![Operand::LiteralBit32(value)]))
    }

    fn add(&mut self, op: Op, ty: u32, operands: &[&Operand]) -> Operand {
        let id = self.new_id();
        self.block.push(Instruction::new(
            op,
            Some(ty),
            Some(id),
            operands.iter().copied().cloned().collect(),
        ));
        Operand::IdRef(id)
    }

    /// The instruction that takes its place, after any that have been added for that.
    fn replacement(&mut self, old: &Instruction) -> Option<Instruction> {
        let (op, operands) = match (old.class.opcode, &old.operands[..]) {
            // naga keeps only a barrier's kinds of memory, so those must tell a subgroup's barrier apart.
            (Op::ControlBarrier, [scope, memory, _])
                if self.index.count(scope) == Some(Scope::Subgroup as u32) =>
            {
                (
                    Op::ControlBarrier,
                    vec![
                        scope.clone(),
                        memory.clone(),
                        self.constant(MemorySemantics::SUBGROUP_MEMORY.bits()),
                    ],
                )
            }
            // What follows is alignment and visibility.
            (Op::Store, [pointer, value, _, ..]) => {
                (Op::Store, vec![pointer.clone(), value.clone()])
            }
            (Op::Load, [pointer, _, ..]) => (Op::Load, vec![pointer.clone()]),
            (Op::GroupNonUniformElect, [scope]) => {
                let (ty, one) = (self.integer_type(32, false), self.constant(1));
                let earlier = self.add(
                    Op::GroupNonUniformIAdd,
                    ty,
                    &[scope, &GroupOperation::ExclusiveScan.into(), &one],
                );
                (Op::IEqual, vec![earlier, self.constant(0)])
            }
            // Each gives the two halves of a 64-bit result.
            (op @ (Op::UMulExtended | Op::SMulExtended | Op::IAddCarry), [left, right]) => {
                let half = self.index.get(old.result_type?)?.operands.first()?.id_ref_any()?;
                let scalar = self
                    .index
                    .scalar(half)
                    .filter(|scalar| [Scalar::U32, Scalar::I32].contains(scalar))?;
                let is_signed = scalar.kind == ScalarKind::Sint;
                let (wide, convert) = (
                    self.integer_type(64, is_signed),
                    if is_signed { Op::SConvert } else { Op::UConvert },
                );
                let [left, right] =
                    [left, right].map(|operand| self.add(convert, wide, &[operand]));
                let whole = self.add(
                    if op == Op::IAddCarry { Op::IAdd } else { Op::IMul },
                    wide,
                    &[&left, &right],
                );
                let shift = self.constant(32);
                let high = self.add(Op::ShiftRightLogical, wide, &[&whole, &shift]);
                (
                    Op::CompositeConstruct,
                    [whole, high].map(|part| self.add(convert, half, &[&part])).into(),
                )
            }
            _ => return None,
        };
        Some(Instruction::new(op, old.result_type, old.result_id, operands))
    }
}
