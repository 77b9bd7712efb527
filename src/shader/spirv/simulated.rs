//! SPIR-V as naga's IR for the simulator, and the way back to its source lines.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Decoration, Op};
use wgpu::naga::{self, ScalarKind, Span};

use super::index::Index;
use super::{Spirv, is_line_mark};

/// naga has no expressions of specialisation constants, so each becomes a plain constant.
fn frozen(constant: &Instruction, index: &Index<'_>) -> Option<Instruction> {
    let (op, operands) = match constant.class.opcode {
        Op::SpecConstant => (Op::Constant, constant.operands.clone()),
        Op::SpecConstantComposite => (Op::ConstantComposite, constant.operands.clone()),
        Op::SpecConstantTrue | Op::SpecConstantFalse | Op::SpecConstantOp => {
            match (index.scalar(constant.result_type?)?, index.integer(constant.result_id?)?) {
                (scalar, 0) if scalar.kind == ScalarKind::Bool => (Op::ConstantFalse, Vec::new()),
                (scalar, _) if scalar.kind == ScalarKind::Bool => (Op::ConstantTrue, Vec::new()),
                (scalar, value) if scalar.width == 8 => {
                    (Op::Constant, vec![Operand::LiteralBit64(value as u64)])
                }
                (_, value) => (Op::Constant, vec![Operand::LiteralBit32(value as u32)]),
            }
        }
        _ => return None,
    };
    Some(Instruction::new(op, constant.result_type, constant.result_id, operands))
}

impl Spirv {
    fn simplified(&self) -> Self {
        let (index, mut module) = (Index::of(&self.0), Module::clone(&self.0));
        for global in &mut module.types_global_values {
            frozen(global, &index).into_iter().for_each(|constant| *global = constant);
        }
        module.annotations.retain(|it| !it.operands.contains(&Decoration::SpecId.into()));
        // naga refuses an extension that it does not know, even one that adds no instruction.
        module.extensions.clear();
        // The workgroup's size is known from reflection.
        module.execution_modes.retain(|mode| mode.class.opcode != Op::ExecutionModeId);
        super::rewrite::rewrite(&mut module, &index);
        Self(module.into())
    }

    pub(in crate::shader) fn for_simulator(&self) -> Result<naga::Module> {
        let options =
            naga::front::spv::Options { strict_capabilities: false, ..Default::default() };
        naga::front::spv::parse_u8_slice(bytemuck::cast_slice(&self.simplified().words()), &options)
            .map_err(|error| anyhow!("naga cannot read its SPIR-V: {error}"))
    }

    pub(crate) fn lines(&self) -> Option<SourceLines> {
        let (module, translated) = (self.simplified().0, self.for_simulator().ok()?);
        let spans = translated
            .functions
            .iter()
            .filter_map(|(handle, _)| translated.functions.get_span(handle).to_range());
        // naga leaves some declarations out of its count of bytes, so only the distance from the end holds.
        let (mut position, mut marks) = (spans.map(|span| span.end).max()?, BTreeMap::new());
        for instruction in Vec::from_iter(module.all_inst_iter()).into_iter().rev() {
            let line = match &instruction.operands[..] {
                _ if !is_line_mark(instruction) => {
                    position = position.saturating_sub(4 * instruction.assemble().len());
                    continue;
                }
                [Operand::IdRef(file), Operand::LiteralBit32(line), ..] => {
                    let name =
                        module.debug_string_source.iter().find(|it| it.result_id == Some(*file));
                    let name = name
                        .filter(|name| name.class.opcode == Op::String)
                        .and_then(|name| name.operands.first());
                    name.map(|name| (name.unwrap_literal_string().to_owned(), *line as usize))
                }
                _ => None,
            };
            marks.entry(position).or_insert(line);
        }
        Some(SourceLines(marks))
    }
}

/// The file and the line from each position on, as the spans of [`Spirv::for_simulator`] count them.
pub(crate) struct SourceLines(BTreeMap<usize, Option<(String, usize)>>);

impl SourceLines {
    pub(crate) fn of(&self, span: Span) -> Option<&(String, usize)> {
        self.0.range(..=span.to_range()?.start).next_back()?.1.as_ref()
    }
}
