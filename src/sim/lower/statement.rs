//! Statements.

use anyhow::{Result, bail};
use wgpu::naga::{
    AtomicFunction, Barrier, BinaryOperator, Block, Scalar, Span, Statement, SwitchCase,
    SwitchValue, UnaryOperator,
};

use super::Lowering;
use super::builder::Number;
use crate::sim::program::{Loop, Op};

impl<'m> Lowering<'m> {
    pub(super) fn statements(&mut self, block: &'m Block) -> Result<()> {
        block.span_iter().try_for_each(|(statement, span)| {
            self.statement(statement, *span)?;
            self.ensure_small()
        })
    }

    fn branch(&mut self, condition: Number, accept: Vec<Op>, reject: Vec<Op>) {
        self.builder.push(Op::If { condition: condition.words[0], accept, reject });
    }

    /// Lanes that break inside `build` go on after it.
    fn breakable(&mut self, build: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let label = self.builder.label();
        let outer = std::mem::replace(&mut self.frame.break_label, label);
        self.labelled(label, build)?;
        self.frame.break_label = outer;
        Ok(())
    }

    fn statement(&mut self, statement: &'m Statement, span: Span) -> Result<()> {
        match *statement {
            Statement::Emit(ref range) => {
                range.clone().try_for_each(|handle| self.emit(handle).map(drop))?
            }
            Statement::Block(ref block) => self.statements(block)?,
            Statement::If { condition, ref accept, ref reject } => {
                let condition = self.number(condition)?;
                let [accept, reject] =
                    [accept, reject].map(|block| self.nested(|this| this.statements(block)));
                self.branch(condition, accept?, reject?);
            }
            Statement::Switch { selector, ref cases } => {
                let selector = self.number(selector)?;
                self.breakable(|this| this.switch(selector, cases))?;
            }
            Statement::Loop { ref body, ref continuing, break_if } => self.breakable(|this| {
                let (first_register, first_label) =
                    (this.builder.program.register_count as u32, this.builder.label());
                let outer = std::mem::replace(&mut this.frame.continue_label, first_label);
                let body = this.nested(|this| {
                    this.labelled(first_label, |this| this.statements(body))?;
                    this.statements(continuing)?;
                    if let Some(condition) = this.optional(break_if)? {
                        this.branch(condition, vec![Op::Jump(this.frame.break_label)], Vec::new());
                    }
                    Ok(())
                })?;
                this.frame.continue_label = outer;
                this.builder.push(Op::Loop(Loop {
                    span,
                    body,
                    first_register,
                    first_label,
                    exit_state: Default::default(),
                }));
                Ok(())
            })?,
            Statement::Break => self.builder.push(Op::Jump(self.frame.break_label)),
            Statement::Continue => self.builder.push(Op::Jump(self.frame.continue_label)),
            Statement::Return { value } => {
                if let Some(value) = value {
                    let value = self.value(value)?;
                    self.builder.copy(&value, &self.frame.result);
                }
                self.builder.push(Op::Jump(self.frame.return_label));
            }
            Statement::Call { function, ref arguments, result } => {
                let arguments =
                    arguments.iter().map(|argument| self.item(*argument)).collect::<Result<_>>()?;
                let value = self.call(&self.types.module.functions[function], arguments)?;
                self.define(result, value);
            }
            Statement::ControlBarrier(memory) => {
                self.builder.program.has_subgroup_barriers |= memory == Barrier::SUB_GROUP;
                if memory == Barrier::SUB_GROUP {
                    self.note_subgroup_use(span);
                }
                self.builder.push(Op::Barrier(span, memory));
            }
            Statement::MemoryBarrier(memory) => {
                self.builder.program.has_fences |=
                    memory.intersects(Barrier::STORAGE | Barrier::TEXTURE);
                self.builder.push(Op::Fence(memory));
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let pointer = self.pointer(pointer)?;
                self.builder.push(Op::Barrier(span, Barrier::WORK_GROUP));
                let value = self.load(&pointer, span)?;
                self.builder.push(Op::Barrier(span, Barrier::WORK_GROUP));
                self.define(Some(result), value);
            }
            Statement::Store { pointer, value } => {
                let (pointer, value) = (self.pointer(pointer)?, self.value(value)?);
                self.store(&pointer, &value, span)?;
            }
            Statement::Atomic { pointer, fun, value, result } => {
                let expected =
                    if let AtomicFunction::Exchange { compare } = fun { compare } else { None };
                let (pointer, values) =
                    (self.pointer(pointer)?, (self.number(value)?, self.optional(expected)?));
                let old = self.atomic(&pointer, fun, values, span)?;
                self.define(result, old);
            }
            Statement::ImageStore { image, coordinate, array_index, value } => {
                let (texel, value) =
                    (self.texel(image, coordinate, array_index)?, self.value(value)?);
                self.store_texel(&texel, &value, span)?;
            }
            Statement::ImageAtomic { image, coordinate, array_index, fun, value } => {
                let (texel, value) =
                    (self.texel(image, coordinate, array_index)?, self.number(value)?);
                self.atomic(&texel.pointer, fun, (value, None), span)?;
            }
            Statement::SubgroupBallot { result, predicate } => {
                let predicate =
                    self.optional(predicate)?.unwrap_or(self.builder.constant(Scalar::BOOL, 1));
                let ballot = self.ballot(predicate, span);
                self.define(Some(result), ballot);
            }
            Statement::SubgroupGather { mode, argument, result } => {
                let value = self.value(argument)?;
                let gathered = self.gather(mode, &value, span)?;
                self.define(Some(result), gathered);
            }
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, result } => {
                let value = self.value(argument)?;
                let folded = value
                    .iter()
                    .map(|number| self.collective(op, collective_op, *number, span))
                    .collect();
                self.define(Some(result), folded);
            }
            Statement::CooperativeStore { target, data } => {
                self.store_matrix(target, data, span)?
            }
            Statement::Kill | Statement::RayQuery { .. } | Statement::RayPipelineFunction(_) => {
                bail!("it uses ray queries or discard")
            }
        }
        Ok(())
    }

    /// Cases that share a body run it together, as a subgroup operation in it would show.
    fn switch(&mut self, selector: Number, cases: &'m [SwitchCase]) -> Result<()> {
        let mut matches = |case: &SwitchCase| {
            let value = match case.value {
                SwitchValue::I32(value) => f64::from(value),
                SwitchValue::U32(value) => f64::from(value),
                SwitchValue::Default => return None,
            };
            Some(self.builder.with_constant(BinaryOperator::Equal, selector, value))
        };
        let matches = Vec::from_iter(cases.iter().map(&mut matches));
        let never = self.builder.constant(Scalar::BOOL, 0);
        let any = Vec::from_iter(matches.iter().flatten().copied().chain([never]));
        let any = self.builder.reduce(BinaryOperator::InclusiveOr, &any);
        let (none, mut falling) = (self.builder.unary(UnaryOperator::LogicalNot, any), never);
        for (case, matches) in cases.iter().zip(matches) {
            let enters =
                self.builder.binary(BinaryOperator::InclusiveOr, matches.unwrap_or(none), falling);
            falling = if case.fall_through { enters } else { never };
            let body = self.nested(|this| this.statements(&case.body))?;
            self.branch(enters, body, Vec::new());
        }
        Ok(())
    }
}
