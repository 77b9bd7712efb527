//! The state that decides when a loop ends.

use std::collections::HashSet;

use indexmap::IndexSet;
use wgpu::naga::BinaryOperator::{
    self, Add, Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual, Subtract,
};

use super::program::{Loop, Meaning, Op, Program, Register};
use super::slice::{Slice, flattened};

pub(super) struct ExitState {
    /// The variables from outside the loop that it changes and that its exits depend on.
    pub registers: Vec<Register>,
    /// The memories that they depend on.
    pub memories: Vec<usize>,
    /// Those of the registers that are only ever added to and compared, with their comparisons.
    counters: Vec<(Register, Vec<Test>)>,
}

/// A counter, plus something that stays the same, against a bound.
pub(super) struct Test {
    pub operator: BinaryOperator,
    pub is_signed: bool,
    pub operands: [Register; 2],
}

impl ExitState {
    pub(super) fn of(repeated: &Loop, program: &Program) -> Self {
        const MAX_COUNTERS: usize = 8;
        let (slice, ops) = (
            Slice::of_exits(program, &repeated.body, repeated.first_label),
            flattened(&repeated.body),
        );
        let written = ops.iter().flat_map(|op| op.written());
        let registers: IndexSet<_> =
            written.filter(|it| it.id < repeated.first_register && slice.has(*it)).collect();
        let counters = registers
            .iter()
            .take(MAX_COUNTERS)
            .filter_map(|it| Some((*it, tests(*it, repeated, &ops, &slice, program)?)));
        Self {
            counters: counters.collect(),
            registers: registers.into_iter().collect(),
            memories: (0..program.memories.len())
                .filter(|memory| slice.memories[*memory])
                .collect(),
        }
    }

    pub(super) fn tests_of(&self, counter: Register) -> Option<&[Test]> {
        self.counters.iter().find(|(known, _)| *known == counter).map(|(_, tests)| &tests[..])
    }
}

/// Nothing if the exits depend on `counter` in any other way.
fn tests(
    counter: Register,
    repeated: &Loop,
    ops: &[&Op],
    slice: &Slice<'_>,
    program: &Program,
) -> Option<Vec<Test>> {
    // Those that hold the counter plus something that stays the same.
    let (mut moving, mut tests) = (HashSet::from([counter]), Vec::new());
    for op in ops {
        let moves = Vec::from_iter(op.read().iter().map(|register| moving.contains(register)));
        match op {
            // A test inside an inner loop may have another bound each time.
            Op::Loop(inner) if flattened(&inner.body).iter().any(|op| slice.needs(op)) => {
                return None;
            }
            _ if !slice.needs(op) => {}
            Op::Copy(pairs) => {
                for [from, to] in pairs.iter().filter(|[_, to]| slice.has(*to)) {
                    let is_reset = *to == counter && !moving.contains(from);
                    if is_reset
                        || moving.contains(from)
                            && *to != counter
                            && (to.id < repeated.first_register || !moving.insert(*to))
                    {
                        return None;
                    }
                }
            }
            _ if op.indices(program).any(|index| moving.contains(&index))
                || op.written().contains(&counter) =>
            {
                return None;
            }
            _ if !moves.contains(&true) => {}
            Op::Compute {
                meaning: Meaning::Integer { operator, is_signed },
                arguments,
                results,
                ..
            } => {
                let (left, right, is_signed) = (arguments[0][0], arguments[1][0], *is_signed);
                let (operator, operands) = match (*operator, moves[0], moves[2]) {
                    (Add, true, false) | (Add, false, true) | (Subtract, true, false) => {
                        moving.insert(results[0]);
                        continue;
                    }
                    (
                        operator @ (Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual),
                        true,
                        false,
                    ) => (operator, [left, right]),
                    (operator @ (Equal | NotEqual), false, true) => (operator, [right, left]),
                    (Less | GreaterEqual, false, true) => (Greater, [right, left]),
                    (Greater | LessEqual, false, true) => (Less, [right, left]),
                    _ => return None,
                };
                tests.push(Test { operator, is_signed, operands });
            }
            _ => return None,
        }
    }
    // The operands are read when the iteration is over, so nothing may have taken their place.
    let operands =
        Vec::from_iter(tests.iter().flat_map(|test| test.operands).filter(|it| !it.is_constant()));
    let overwrites =
        |written: Register| operands.iter().any(|it| it.slot == written.slot && it.id < written.id);
    (!ops.iter().flat_map(|op| op.written()).any(overwrites)).then_some(tests)
}
