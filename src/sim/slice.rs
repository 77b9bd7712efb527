//! Backward slices: all that some operations depend on, by data or by control.

use super::program::{Access, Meaning, Op, Place, Program, Register};

pub(super) struct Slice<'p> {
    program: &'p Program,
    /// By id. The accesses that decide it count as reads of a register.
    registers: Vec<bool>,
    pub labels: Vec<bool>,
    pub memories: Vec<bool>,
    /// Whether every access and barrier is in it, apart from the data that they move.
    has_accesses: bool,
    has_grown: bool,
}

impl Op {
    pub(super) fn children(&self) -> [&[Op]; 2] {
        match self {
            Op::If { accept, reject, .. } => [accept, reject],
            Op::Block { body, .. } => [body, &[]],
            Op::Loop(repeated) => [&repeated.body, &[]],
            _ => [&[], &[]],
        }
    }

    pub(super) fn access(&self) -> Option<&Access> {
        match self {
            Op::Load(access) | Op::Store(access) => Some(access),
            Op::Atomic(atomic) => Some(&atomic.access),
            _ => None,
        }
    }

    pub(super) fn written(&self) -> Vec<Register> {
        match self {
            Op::Compute { results, .. } => results.clone(),
            Op::Copy(pairs) => pairs.iter().map(|[_, to]| *to).collect(),
            Op::Store(Access { place: Place::Registers(all), .. }) => all.to_vec(),
            Op::Store(_) => Vec::new(),
            _ => self
                .access()
                .iter()
                .flat_map(|access| &access.parts)
                .map(|part| part.register)
                .collect(),
        }
    }

    /// The registers whose values it takes, which leaves out indices.
    pub(super) fn read(&self) -> Vec<Register> {
        match self {
            Op::Compute { arguments, .. } => arguments.concat(),
            Op::Copy(pairs) => pairs.iter().map(|[from, _]| *from).collect(),
            Op::Load(Access { place: Place::Registers(all), .. }) => all.to_vec(),
            Op::Store(access) => access.parts.iter().map(|part| part.register).collect(),
            Op::Atomic(atomic) => {
                atomic.expected.into_iter().flatten().chain(atomic.value).collect()
            }
            Op::If { condition, .. } => vec![*condition],
            _ => Vec::new(),
        }
    }

    pub(super) fn indices<'p>(
        &self,
        program: &'p Program,
    ) -> impl Iterator<Item = Register> + use<'p> {
        let site = self.access().map(|access| &program.sites[access.site]);
        site.into_iter().flat_map(|site| &site.address.indices).map(|index| index.register)
    }

    fn memory(&self) -> Option<usize> {
        match (self, self.access()) {
            (Op::Compute { meaning: Meaning::Sample(memory), .. }, _)
            | (_, Some(Access { place: Place::Memory(memory), .. })) => Some(*memory),
            _ => None,
        }
    }
}

/// Each operation, followed by those inside it.
pub(super) fn flattened(ops: &[Op]) -> Vec<&Op> {
    ops.iter()
        .flat_map(|op| std::iter::once(op).chain(op.children().into_iter().flat_map(flattened)))
        .collect()
}

impl<'p> Slice<'p> {
    fn of(program: &'p Program, ops: &[Op], labels: Vec<bool>, has_accesses: bool) -> Self {
        let (registers, memories) =
            (vec![false; program.register_count], vec![false; program.memories.len()]);
        let mut slice =
            Self { program, registers, labels, memories, has_accesses, has_grown: true };
        while std::mem::take(&mut slice.has_grown) {
            slice.visit(ops);
        }
        slice
    }

    /// What decides whether lanes jump out of `ops`, whose own labels start at `first_label`.
    pub(super) fn of_exits(program: &'p Program, ops: &[Op], first_label: usize) -> Self {
        Self::of(
            program,
            ops,
            (0..program.label_count).map(|label| label < first_label).collect(),
            false,
        )
    }

    /// What decides which places are accessed, which barriers are reached, and when loops end.
    pub(super) fn of_hazards(program: &'p Program) -> Self {
        Self::of(program, &program.ops, vec![false; program.label_count], true)
    }

    pub(super) fn has(&self, register: Register) -> bool {
        !register.is_constant() && self.registers[register.id as usize]
    }

    /// Whether something in the slice takes a value from `op`.
    pub(super) fn needs(&self, op: &Op) -> bool {
        let stores = matches!(op, Op::Store(_) | Op::Atomic(_))
            && op.memory().is_some_and(|memory| self.memories[memory]);
        stores || op.written().into_iter().any(|register| self.has(register))
    }

    fn add(&mut self, registers: impl IntoIterator<Item = Register>) {
        for register in registers {
            self.has_grown |= !std::mem::replace(&mut self.registers[register.id as usize], true);
        }
    }

    /// Whether it matters that they run.
    fn visit(&mut self, ops: &[Op]) -> bool {
        ops.iter().rfold(false, |matters, op| self.visit_one(op) | matters)
    }

    fn visit_one(&mut self, op: &Op) -> bool {
        let inside = op.children().map(|ops| self.visit(ops)).contains(&true);
        match op {
            Op::If { condition, .. } => self.add(inside.then_some(*condition)),
            Op::Block { label, .. } => {
                self.has_grown |= inside && !std::mem::replace(&mut self.labels[*label], true)
            }
            Op::Jump(label) => return self.labels[*label],
            Op::Loop(_) | Op::Barrier(..) => return inside || self.has_accesses,
            Op::Copy(pairs) => {
                let sources = Vec::from_iter(
                    pairs.iter().filter(|[_, to]| self.has(*to)).map(|[from, _]| *from),
                );
                self.add(sources.iter().copied());
                return !sources.is_empty();
            }
            _ => {
                let is_needed = self.needs(op);
                if is_needed {
                    self.add(op.read());
                    op.memory().inspect(|memory| {
                        self.has_grown |= !std::mem::replace(&mut self.memories[*memory], true)
                    });
                }
                let matters = is_needed || self.has_accesses && op.access().is_some();
                self.add(op.indices(self.program).filter(|_| matters));
                return matters;
            }
        }
        inside
    }
}
