//! Registers, constants and the list of operations that is being built.

use std::collections::HashMap;

use wgpu::naga::{Scalar, ScalarKind};

use crate::sim::program::{Function, LAUNCH_SLOTS, Meaning, Op, Program, Register, Words};

/// A scalar in registers. An f16 is held as an f32, and a narrow integer is extended to 32 bits.
#[derive(Clone, Copy)]
pub(super) struct Number {
    pub scalar: Scalar,
    pub words: Words,
}

impl Number {
    pub(super) fn registers(&self) -> &[Register] {
        &self.words[..word_count(self.scalar)]
    }

    /// The same bits as another type.
    pub(super) fn with(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub(super) fn word(self, index: usize) -> Self {
        Self { scalar: Scalar::U32, words: [self.words[index]; 2] }
    }

    pub(super) fn is_float(&self) -> bool {
        self.scalar.kind == ScalarKind::Float
    }
}

fn word_count(scalar: Scalar) -> usize {
    if scalar.width == 8 { 2 } else { 1 }
}

pub(super) struct Builder {
    /// Its `ops` are those of the innermost block.
    pub program: Program,
    /// Slots from here on are free.
    pub next_slot: u32,
    pub op_count: usize,
    constants: HashMap<u32, Register>,
    /// By slot, where every lane has the same.
    constant_values: Vec<Option<u32>>,
}

impl Builder {
    pub(super) fn new(program: Program) -> Self {
        let program = Program { register_count: 1, slot_count: LAUNCH_SLOTS, ..program };
        let (constants, constant_values) = Default::default();
        Self { program, next_slot: LAUNCH_SLOTS as u32, op_count: 0, constants, constant_values }
    }

    pub(super) fn push(&mut self, op: Op) {
        self.op_count += 1;
        self.program.ops.push(op);
    }

    pub(super) fn label(&mut self) -> usize {
        self.program.label_count += 1;
        self.program.label_count - 1
    }

    pub(super) fn register_in(&mut self, slot: u32) -> Register {
        self.program.register_count += 1;
        Register { slot, id: self.program.register_count as u32 - 1 }
    }

    pub(super) fn allocate(&mut self, scalar: Scalar) -> Number {
        let low = self.register_in(self.next_slot);
        let high = if word_count(scalar) == 2 { self.register_in(low.slot + 1) } else { low };
        self.next_slot = high.slot + 1;
        self.program.slot_count = self.program.slot_count.max(self.next_slot as usize);
        Number { scalar, words: [low, high] }
    }

    fn add_constant(&mut self, of_lane: impl Fn(u32) -> u32, value: Option<u32>) -> Register {
        self.program.constants.extend((0..self.program.lanes as u32).map(of_lane));
        self.constant_values.push(value);
        Register { slot: self.constant_values.len() as u32 - 1, id: 0 }
    }

    /// A number that depends only on the lane.
    pub(super) fn of_lane(&mut self, value: impl Fn(u32) -> u32) -> Number {
        Number { scalar: Scalar::U32, words: [self.add_constant(value, None); 2] }
    }

    /// `bits` are as a register holds them.
    pub(super) fn constant(&mut self, scalar: Scalar, bits: u64) -> Number {
        let high = if word_count(scalar) == 2 { bits >> 32 } else { bits };
        let words = [bits as u32, high as u32].map(|word| {
            self.constants.get(&word).copied().unwrap_or_else(|| {
                let register = self.add_constant(|_| word, Some(word));
                *self.constants.entry(word).or_insert(register)
            })
        });
        Number { scalar, words }
    }

    /// A constant of the same type as `other`.
    pub(super) fn like(&mut self, other: Number, value: f64) -> Number {
        let bits = match (other.is_float(), other.scalar.width) {
            (true, 8) => value.to_bits(),
            (true, _) => (value as f32).to_bits().into(),
            _ => value as i64 as u64,
        };
        self.constant(other.scalar, bits)
    }

    pub(super) fn unsigned(&mut self, value: u32) -> Number {
        self.constant(Scalar::U32, value.into())
    }

    pub(super) fn value_of(&self, register: Register) -> Option<u32> {
        self.constant_values
            .get(register.slot as usize)
            .filter(|_| register.is_constant())
            .copied()?
    }

    pub(super) fn compute_many(
        &mut self,
        function: Function,
        meaning: Meaning,
        arguments: &[Number],
        types: &[Scalar],
    ) -> Vec<Number> {
        let numbers = Vec::from_iter(types.iter().map(|scalar| self.allocate(*scalar)));
        let results = numbers.iter().flat_map(Number::registers).copied().collect();
        let arguments = arguments.iter().map(|argument| argument.words).collect();
        self.push(Op::Compute { function, meaning, arguments, results });
        numbers
    }

    pub(super) fn compute(
        &mut self,
        function: Function,
        arguments: &[Number],
        ty: Scalar,
    ) -> Number {
        self.compute_many(function, Meaning::Opaque, arguments, &[ty])[0]
    }

    pub(super) fn copy(&mut self, from: &[Number], to: &[Number]) {
        let [from, to] = [from, to].map(|all| all.iter().flat_map(Number::registers));
        self.push(Op::Copy(from.zip(to).map(|(from, to)| [*from, *to]).collect()));
    }
}
