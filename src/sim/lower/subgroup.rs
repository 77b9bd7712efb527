//! Subgroup operations. A subgroup is a run of consecutive lanes.

use std::ops::Range;

use anyhow::Result;
use wgpu::naga::{CollectiveOperation, GatherMode, Scalar, ScalarKind, Span, SubgroupOperation};

use super::Lowering;
use super::arithmetic::Fold;
use super::builder::Number;
use crate::sim::program::{Function, Meaning, Operands};

/// Calls `function` with the lanes of each subgroup that has an active one.
pub(super) fn per_subgroup(
    size: usize,
    function: impl Fn(&Operands<'_>, Range<usize>, &mut [u32]) + Send + Sync + 'static,
) -> Function {
    Function::new(16, move |operands, results| {
        let span = operands.active.span();
        for first in (span.start / size * size..span.end).step_by(size) {
            let lanes = first..operands.registers.lanes.min(first + size);
            if lanes.clone().any(|lane| operands.active.contains(lane)) {
                function(operands, lanes, results);
            }
        }
    })
}

fn active<'o>(
    operands: &'o Operands<'_>,
    lanes: Range<usize>,
) -> impl Iterator<Item = usize> + Clone + 'o {
    lanes.filter(|lane| operands.active.contains(*lane))
}

/// Gives a lane as many words of `bits` as there are results.
fn set(results: &mut [u32], operands: &Operands<'_>, lane: usize, bits: u128) {
    for (word, result) in results.chunks_mut(operands.registers.lanes).enumerate() {
        result[lane] = (bits >> (32 * word)) as u32;
    }
}

impl Lowering<'_> {
    pub(super) fn note_subgroup_use(&mut self, span: Span) {
        if !std::mem::replace(&mut self.has_subgroup_operation, true) {
            self.builder.program.subgroup_use = Some(span);
        }
    }

    fn subgroup_operation(
        &mut self,
        arguments: &[Number],
        types: &[Scalar],
        span: Span,
        function: impl Fn(&Operands<'_>, Range<usize>, &mut [u32]) + Send + Sync + 'static,
    ) -> Vec<Number> {
        self.note_subgroup_use(span);
        let function = per_subgroup(self.builder.program.subgroup_size, function);
        self.builder.compute_many(function, Meaning::Opaque, arguments, types)
    }

    pub(super) fn ballot(&mut self, predicate: Number, span: Span) -> Vec<Number> {
        self.subgroup_operation(
            &[predicate],
            &[Scalar::U32; 4],
            span,
            |operands, lanes, results| {
                let votes = operands.registers.get(operands.arguments[0][0]);
                let bits = active(operands, lanes.clone())
                    .map(|lane| u128::from(votes[lane]) << (lane - lanes.start))
                    .sum();
                lanes.for_each(|lane| set(results, operands, lane, bits));
            },
        )
    }

    /// WGSL leaves the value from an idle or missing lane open. Here a lane gets its own.
    pub(super) fn gather(
        &mut self,
        mode: GatherMode,
        value: &[Number],
        span: Span,
    ) -> Result<Vec<Number>> {
        use GatherMode::*;
        let (argument, source): (_, fn(usize, usize) -> usize) = match mode {
            BroadcastFirst => (self.builder.unsigned(0), |_, _| 0),
            Broadcast(id) | Shuffle(id) => (self.number(id)?, |_, id| id),
            ShuffleDown(delta) => (self.number(delta)?, usize::wrapping_add),
            ShuffleUp(delta) => (self.number(delta)?, usize::wrapping_sub),
            ShuffleXor(mask) => (self.number(mask)?, |own, mask| own ^ mask),
            QuadBroadcast(id) => (self.number(id)?, |own, id| own & !3 | id & 3),
            QuadSwap(direction) => {
                (self.builder.unsigned(direction as u32 + 1), |own, mask| own ^ mask)
            }
        };
        let takes_first = matches!(mode, BroadcastFirst);
        let function = move |operands: &Operands<'_>, lanes: Range<usize>, results: &mut [u32]| {
            let (arguments, all) =
                (operands.registers.get(operands.arguments[1][0]), active(operands, lanes.clone()));
            let first = all.clone().next().filter(|_| takes_first);
            for lane in all {
                let from =
                    lanes.start.wrapping_add(source(lane - lanes.start, arguments[lane] as usize));
                let from = first.or(Some(from)
                    .filter(|from| lanes.contains(from) && operands.active.contains(*from)));
                set(
                    results,
                    operands,
                    lane,
                    operands.registers.bits(operands.arguments[0], from.unwrap_or(lane)).into(),
                );
            }
        };
        Ok(value
            .iter()
            .flat_map(|it| self.subgroup_operation(&[*it, argument], &[it.scalar], span, function))
            .collect())
    }

    pub(super) fn collective(
        &mut self,
        op: SubgroupOperation,
        kind: CollectiveOperation,
        value: Number,
        span: Span,
    ) -> Number {
        let bits = 8 * i32::from(value.scalar.width);
        let (least, greatest) = match value.scalar.kind {
            ScalarKind::Float => (f64::NEG_INFINITY, f64::INFINITY),
            ScalarKind::Sint => (-2f64.powi(bits - 1), 2f64.powi(bits - 1) - 1.0),
            _ => (0.0, -1.0),
        };
        let (fold, identity) = match op {
            SubgroupOperation::Add => (Fold::Add, 0.0),
            SubgroupOperation::Mul => (Fold::Multiply, 1.0),
            SubgroupOperation::Min => (Fold::Min, greatest),
            SubgroupOperation::Max => (Fold::Max, least),
            SubgroupOperation::All | SubgroupOperation::And if value.scalar == Scalar::BOOL => {
                (Fold::And, 1.0)
            }
            SubgroupOperation::All | SubgroupOperation::And => (Fold::And, -1.0),
            SubgroupOperation::Any | SubgroupOperation::Or => (Fold::Or, 0.0),
            SubgroupOperation::Xor => (Fold::Xor, 0.0),
        };
        let (combine, arguments) =
            (fold.function(value.scalar), [value, self.builder.like(value, identity)]);
        let folded = self.subgroup_operation(
            &arguments,
            &[value.scalar],
            span,
            move |operands, lanes, results| {
                let mut total = operands.registers.bits(operands.arguments[1], 0);
                for lane in active(operands, lanes.clone()) {
                    let before = total;
                    total = combine(total, operands.registers.bits(operands.arguments[0], lane));
                    set(
                        results,
                        operands,
                        lane,
                        if kind == CollectiveOperation::ExclusiveScan { before } else { total }
                            .into(),
                    );
                }
                if kind == CollectiveOperation::Reduce {
                    lanes.for_each(|lane| set(results, operands, lane, total.into()));
                }
            },
        );
        self.builder.narrow(folded[0])
    }
}
