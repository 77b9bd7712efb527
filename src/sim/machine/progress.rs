//! Runs a loop, and proves that it never ends where its state repeats or its counter misses the bound.

use wgpu::naga::BinaryOperator;

use super::{Machine, Stop};
use crate::report::{HazardKind, Severity};
use crate::sim::finding::Finding;
use crate::sim::loops::ExitState;
use crate::sim::mask::Mask;
use crate::sim::program::Loop;
use crate::sim::shadow::Shadow;

/// Most loops end sooner, and are never analysed.
const FIRST_WATCHED: u64 = 256;

struct Snapshot {
    iteration: u64,
    active: Mask,
    /// The lanes of each of the state's registers.
    registers: Vec<Vec<u32>>,
    changes: u64,
}

/// Whether `counter OP bound` has one answer for all that steps of `step` reach, with wrapping.
fn is_settled(operator: BinaryOperator, is_signed: bool, [counter, bound, step]: [u32; 3]) -> bool {
    let below = (step & step.wrapping_neg()).wrapping_sub(1);
    let [counter, bound] = [counter, bound].map(|it| it ^ u32::from(is_signed) << 31);
    let (least, greatest) = (counter & below, counter | !below);
    match operator {
        BinaryOperator::Less | BinaryOperator::GreaterEqual => {
            (least < bound) == (greatest < bound)
        }
        BinaryOperator::LessEqual | BinaryOperator::Greater => {
            (least <= bound) == (greatest <= bound)
        }
        _ => step == 0 || bound & below != least,
    }
}

impl Machine<'_> {
    pub(super) fn repeat(&mut self, repeated: &Loop, active: &mut Mask) -> Result<(), Stop> {
        let (mut iteration, mut snapshot) = (0u64, None);
        while !active.is_empty() {
            let bytes = || self.space.shadows.iter().map(Shadow::bytes).sum::<usize>();
            let is_too_large = iteration % 64 == 63 && bytes() > self.budget.shadow_bytes;
            if self.run.cost > self.budget.cost || is_too_large || self.launch.cancel.is_requested()
            {
                return Err(Stop::Budget(repeated.span, iteration));
            }
            if iteration >= FIRST_WATCHED {
                let state = repeated
                    .exit_state
                    .get_or_init(|| ExitState::of(repeated, self.launch.program));
                let changes = state.memories.iter().map(|memory| self.changes[*memory]).sum();
                let comparable = snapshot
                    .as_ref()
                    .filter(|it: &&Snapshot| it.changes == changes && it.active == *active);
                if let Some(why) = comparable.and_then(|it| self.why_endless(state, it, iteration))
                {
                    return Err(self.endless(repeated, state, why, active));
                }
                if iteration.is_power_of_two() {
                    let registers = state
                        .registers
                        .iter()
                        .map(|it| self.registers().get(*it).to_vec())
                        .collect();
                    snapshot =
                        Some(Snapshot { iteration, active: active.clone(), registers, changes });
                }
            }
            self.execute(&repeated.body, active).map_err(|stop| match stop {
                Stop::Budget(_, inner) if inner < iteration => {
                    Stop::Budget(repeated.span, iteration)
                }
                stop => stop,
            })?;
            iteration += 1;
        }
        Ok(())
    }

    fn why_endless(
        &self,
        state: &ExitState,
        then: &Snapshot,
        iteration: u64,
    ) -> Option<&'static str> {
        let registers = self.registers();
        let all = state.registers.iter().zip(&then.registers);
        let mut changed = all.filter(|(register, before)| registers.get(**register) != &before[..]);
        let Some((&counter, before)) = changed.next() else {
            return Some("the values that decide when it ends repeat");
        };
        if iteration != then.iteration + 1 || changed.next().is_some() {
            return None;
        }
        let is_missed = state.tests_of(counter)?.iter().all(|test| {
            then.active.lanes().all(|lane| {
                let step = registers.get(counter)[lane].wrapping_sub(before[lane]);
                let [value, bound] = test.operands.map(|operand| registers.get(operand)[lane]);
                is_settled(test.operator, test.is_signed, [value, bound, step])
            })
        });
        is_missed
            .then_some("its counter wraps around without ever meeting the condition that ends it")
    }

    fn endless(&mut self, repeated: &Loop, state: &ExitState, why: &str, active: &Mask) -> Stop {
        if state.memories.iter().any(|memory| self.launch.program.memories[*memory].has_atomics) {
            return Stop::Waits(repeated.span);
        }
        let finding = Finding::new(
            HazardKind::EndlessLoop,
            Severity::Error,
            repeated.span,
            "Make every iteration move the counter towards a bound that it can reach.",
        );
        let message = format!("{} never leaves this loop: {why}", self.thread(active.span().start));
        self.run.findings.add(Finding { message, ..finding });
        Stop::Endless
    }
}

#[cfg(test)]
mod tests {
    use BinaryOperator::*;

    use super::*;

    #[test]
    fn a_test_is_settled_only_if_no_value_in_reach_changes_it() {
        assert!(is_settled(GreaterEqual, false, [9, 0, u32::MAX]));
        assert!(!is_settled(GreaterEqual, true, [9, 0, u32::MAX]));
        assert!(
            is_settled(NotEqual, false, [0, 63, 2]) && !is_settled(NotEqual, false, [0, 64, 6])
        );
        assert!(
            is_settled(LessEqual, false, [5, u32::MAX, 1])
                && !is_settled(Less, false, [5, u32::MAX, 1])
        );
        assert!(
            is_settled(Less, false, [4, u32::MAX - 1, 4])
                && !is_settled(Less, false, [6, u32::MAX - 1, 4])
        );
    }
}
