//! A shader as the simulator runs it: scalar operations on registers, with every call inlined.

use std::sync::{Arc, OnceLock};

use wgpu::naga::{self, BinaryOperator, Span};

use super::contents::Contents;
use super::loops::ExitState;
use super::mask::Mask;

/// One 32-bit word for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Register {
    /// Its place, which a later register may take over.
    pub slot: u32,
    /// Unique in the program. Constants have a bank of their own, and share the id 0.
    pub id: u32,
}

impl Register {
    pub(super) fn is_constant(self) -> bool {
        self.id == 0
    }
}

/// The low and the high word of a number. Below 64 bits they are the same register.
pub(super) type Words = [Register; 2];

/// The registers that can be read.
#[derive(Clone, Copy)]
pub(super) struct Registers<'a> {
    pub variable: &'a [u32],
    pub constant: &'a [u32],
    pub lanes: usize,
}

impl<'a> Registers<'a> {
    #[inline(always)]
    pub(super) fn get(&self, register: Register) -> &'a [u32] {
        let bank = if register.is_constant() { self.constant } else { self.variable };
        &bank[register.slot as usize * self.lanes..][..self.lanes]
    }

    /// Below 64 bits, the high half is to be ignored.
    pub(super) fn bits(&self, words: Words, lane: usize) -> u64 {
        let [low, high] = words.map(|word| u64::from(self.get(word)[lane]));
        high << 32 | low
    }
}

/// What a [`Function`] may look at.
pub(super) struct Operands<'a> {
    pub registers: Registers<'a>,
    pub arguments: &'a [Words],
    pub active: &'a Mask,
    pub resources: &'a [Contents<'a>],
}

/// Fills its results, which are consecutive registers, for at least the active lanes.
type Run = dyn Fn(&Operands<'_>, &mut [u32]) + Send + Sync;

pub(super) struct Function {
    pub run: Box<Run>,
    /// For each lane, in plain operations.
    pub cost: u64,
}

impl Function {
    pub(super) fn new(
        cost: u64,
        run: impl Fn(&Operands<'_>, &mut [u32]) + Send + Sync + 'static,
    ) -> Self {
        Self { run: Box::new(run), cost }
    }

    pub(super) fn costing(self, cost: u64) -> Self {
        Self { cost, ..self }
    }
}

/// What the analyses need to know of a [`Function`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Opaque,
    /// On 32-bit integers.
    Integer {
        operator: BinaryOperator,
        is_signed: bool,
    },
    /// It samples this memory.
    Sample(usize),
}

/// How the bits of a word are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Encoding {
    #[default]
    Integer,
    Bool,
    F16,
    F32,
    F64Low,
    F64High,
}

/// At most one word of an access.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub offset: u32,
    pub bytes: u32,
    pub register: Register,
    pub encoding: Encoding,
}

/// An index that is known only when the shader runs.
#[derive(Clone)]
pub(super) struct Index {
    pub register: Register,
    pub is_signed: bool,
    pub length: u32,
    pub stride: u32,
    /// Where it stands in the path's text.
    pub position: usize,
}

/// A place in a variable.
#[derive(Clone, Default)]
pub(super) struct Address {
    pub offset: u32,
    pub indices: Vec<Index>,
    /// As the shader would write it, without the indices: `tile[][].x`.
    pub path: String,
}

/// A place in the source that a finding can be about.
#[derive(Default)]
pub(super) struct Site {
    pub span: Span,
    pub address: Address,
    pub is_atomic: bool,
    pub is_in_resource: bool,
    pub is_texture: bool,
    /// A write to one component, as the access to the whole vector that WGSL lets it be.
    pub is_whole_vector: bool,
}

#[derive(Clone)]
pub(super) enum Place {
    /// An address is a position among these.
    Registers(Arc<[Register]>),
    /// An address counts the bytes of this memory.
    Memory(usize),
}

pub(super) struct Access {
    pub site: usize,
    pub place: Place,
    pub parts: Vec<Part>,
}

pub(super) struct Atomic {
    /// Its parts take the old value.
    pub access: Access,
    pub value: Words,
    /// The value is stored only where the old one equals this.
    pub expected: Option<Words>,
    pub combine: fn(u64, u64) -> u64,
}

pub(super) struct Loop {
    pub span: Span,
    pub body: Vec<Op>,
    /// Registers and labels from these on belong to the body.
    pub first_register: u32,
    pub first_label: usize,
    pub exit_state: OnceLock<ExitState>,
}

pub(super) enum Op {
    Compute {
        function: Function,
        meaning: Meaning,
        arguments: Vec<Words>,
        results: Vec<Register>,
    },
    /// Pairs of a source and a target.
    Copy(Vec<[Register; 2]>),
    Load(Access),
    Store(Access),
    Atomic(Atomic),
    Barrier(Span, naga::Barrier),
    /// Adds these kinds of memory to what the next barrier orders.
    Fence(naga::Barrier),
    If {
        condition: Register,
        accept: Vec<Op>,
        reject: Vec<Op>,
    },
    /// Lanes that jump to the label go on after it.
    Block {
        label: usize,
        body: Vec<Op>,
    },
    Jump(usize),
    /// Repeats until every lane has jumped out.
    Loop(Loop),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Workgroup {
        bytes: u32,
    },
    /// These two have the resource's position in its list.
    Buffer(usize),
    Texture(usize),
    Immediate,
}

pub(super) struct Memory {
    pub space: Space,
    pub is_written: bool,
    pub has_atomics: bool,
    /// Declared so that a shader can hand data between workgroups.
    pub is_coherent: bool,
    /// The bytes of its narrowest access, which is the size of a shadow cell.
    pub granule: u32,
}

impl Memory {
    pub(super) fn resource(&self) -> Option<usize> {
        match self.space {
            Space::Buffer(resource) | Space::Texture(resource) => Some(resource),
            _ => None,
        }
    }

    /// Whether its accesses go through shadow cells.
    pub(super) fn is_tracked(&self) -> bool {
        self.is_written || matches!(self.space, Space::Workgroup { .. })
    }
}

/// The slots that hold the workgroup's id, and then the number of workgroups.
pub(super) const LAUNCH_SLOTS: usize = 6;

#[derive(Default)]
pub(super) struct Program {
    pub ops: Vec<Op>,
    pub sites: Vec<Site>,
    pub memories: Vec<Memory>,
    pub constants: Vec<u32>,
    pub workgroup_size: [u32; 3],
    pub lanes: usize,
    pub subgroup_size: usize,
    pub slot_count: usize,
    pub register_count: usize,
    pub label_count: usize,
    /// The first subgroup operation, or else the first use of a subgroup's size or position.
    pub subgroup_use: Option<Span>,
    pub has_subgroup_barriers: bool,
    pub has_fences: bool,
    pub is_spirv: bool,
    pub zeroes_workgroup_memory: bool,
    pub has_bounds_checks: bool,
}

impl Program {
    /// Whether what a workgroup reads may rightly come from another.
    pub(super) fn has_storage_atomics(&self) -> bool {
        self.memories.iter().any(|memory| memory.has_atomics && memory.resource().is_some())
    }
}
