//! Runs one workgroup, each operation over all of its active lanes at once.

mod bounds;
mod memory;
mod ordering;
mod progress;

use indexmap::IndexMap;
use ordering::Ordering;
use rustc_hash::FxBuildHasher;
use wgpu::naga::{Barrier, Span};

use super::contents::Contents;
use super::finding::{Finding, Findings, coordinates, name_in};
use super::mask::Mask;
use super::program::{Op, Operands, Program, Register, Registers, Space};
use super::shadow::{Cell, Shadow};
use super::undefined::{Read, ReadKey, Substitution};
use crate::base::outcome::Cancel;
use crate::report::{HazardKind, Severity};

/// Costs are in operations of one lane. This is what an operation takes before its first lane.
const FIXED_COST: u64 = 48;

/// One dispatch.
#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    pub program: &'a Program,
    pub resources: &'a [Contents<'a>],
    pub immediates: &'a [u8],
    pub grid: [u32; 3],
    pub cancel: &'a Cancel,
}

/// What one workgroup may take.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub cost: u64,
    pub shadow_bytes: usize,
}

/// Why a workgroup did not run to its end.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    /// It passed its budget, or was cancelled, in this loop after so many iterations.
    Budget(Span, u64),
    /// In this loop it waits for an atomic to change.
    Waits(Span),
    Endless,
}

/// What a workgroup did.
pub(super) struct Run {
    /// For each memory. Only those of resources have cells.
    pub shadows: Vec<Shadow>,
    pub findings: Findings,
    pub undefined: IndexMap<ReadKey, Read, FxBuildHasher>,
    pub cost: u64,
    pub stop: Option<Stop>,
}

/// Memory that one workgroup leaves for the next to use.
#[derive(Default)]
pub(super) struct Workspace {
    registers: Vec<u32>,
    /// For each label, the lanes that have jumped to it.
    waiting: Vec<Mask>,
    addresses: Vec<u32>,
    shadows: Vec<Shadow>,
}

struct Machine<'a> {
    launch: Launch<'a>,
    /// What earlier workgroups of the dispatch wrote, for each memory.
    earlier: &'a [Shadow],
    group: u64,
    space: &'a mut Workspace,
    ordering: Ordering,
    /// For each memory, how many stores have changed it.
    changes: Vec<u64>,
    substitution: Option<Substitution<'a>>,
    budget: Budget,
    run: Run,
}

impl Workspace {
    pub(super) fn run(
        &mut self,
        launch: Launch<'_>,
        earlier: &[Shadow],
        (group, budget): (u64, Budget),
        substitution: Option<Substitution<'_>>,
    ) -> Run {
        let program = launch.program;
        self.registers.resize(program.slot_count * program.lanes, 0);
        self.addresses.resize(program.lanes, 0);
        self.waiting.resize(program.label_count, Mask::default());
        self.shadows.resize_with(program.memories.len(), Shadow::default);
        let inputs = coordinates(group, launch.grid).into_iter().chain(launch.grid);
        self.registers
            .chunks_mut(program.lanes)
            .zip(inputs)
            .for_each(|(register, input)| register.fill(input));
        let mut cost = 16 * FIXED_COST;
        for (shadow, memory) in self.shadows.iter_mut().zip(&program.memories) {
            shadow.shift = memory.granule.ilog2();
            if let Space::Workgroup { bytes } = memory.space {
                shadow.cells.clear();
                shadow.cells.resize(bytes.div_ceil(memory.granule) as usize, Cell::default());
                cost += u64::from(bytes);
            }
        }
        let (shadows, findings, undefined) = Default::default();
        let mut machine = Machine {
            launch,
            earlier,
            group,
            space: self,
            ordering: Ordering::new(program),
            changes: vec![0; program.memories.len()],
            substitution,
            budget,
            run: Run { shadows, findings, undefined, cost, stop: None },
        };
        let stop = machine.execute(&program.ops, &mut Mask::first(program.lanes)).err();
        let run = machine.run;
        if stop.is_some() {
            self.waiting.clear();
        }
        let of_resources = self.shadows.iter_mut().zip(&program.memories);
        let shadows = of_resources
            .map(|(shadow, memory)| memory.resource().map(|_| shadow.take()).unwrap_or_default());
        let shadows = Vec::from_iter(shadows);
        let cost = run.cost + shadows.iter().map(|shadow| shadow.bytes() as u64).sum::<u64>();
        Run { shadows, stop, cost, ..run }
    }
}

/// A register to write, and those that may be read meanwhile: the constants, and those below it.
fn split<'r>(
    all: &'r mut [u32],
    program: &'r Program,
    first: Register,
    count: usize,
) -> (Registers<'r>, &'r mut [u32]) {
    let (variable, rest) = all.split_at_mut(first.slot as usize * program.lanes);
    (
        Registers { variable, constant: &program.constants, lanes: program.lanes },
        &mut rest[..count * program.lanes],
    )
}

impl Machine<'_> {
    fn registers(&self) -> Registers<'_> {
        let program = self.launch.program;
        Registers {
            variable: &self.space.registers,
            constant: &program.constants,
            lanes: program.lanes,
        }
    }

    /// As findings name it.
    fn thread(&self, lane: usize) -> String {
        let (size, grid) = (self.launch.program.workgroup_size, self.launch.grid);
        format!("thread {} of workgroup {}", name_in(lane as u64, size), name_in(self.group, grid))
    }

    /// Afterwards `active` has the lanes that did not jump out.
    fn execute(&mut self, ops: &[Op], active: &mut Mask) -> Result<(), Stop> {
        for op in ops {
            if active.is_empty() {
                break;
            }
            let width = active.span().len() as u64;
            self.run.cost += FIXED_COST;
            match op {
                Op::Compute { function, arguments, results, .. } => {
                    self.run.cost += width * function.cost;
                    let (registers, results) = split(
                        &mut self.space.registers,
                        self.launch.program,
                        results[0],
                        results.len(),
                    );
                    (function.run)(
                        &Operands {
                            registers,
                            arguments,
                            active,
                            resources: self.launch.resources,
                        },
                        results,
                    );
                }
                Op::Copy(pairs) => {
                    self.run.cost += pairs.len() as u64 * (FIXED_COST / 2 + width);
                    pairs.iter().for_each(|&[from, to]| self.copy(from, to, active));
                }
                Op::Load(access) => self.load(access, active),
                Op::Store(access) => self.store(access, active),
                Op::Atomic(atomic) => self.atomic(atomic, active),
                Op::Barrier(span, memory) => self.barrier(*span, *memory, active),
                Op::Fence(memory) => self.ordering.fenced |= *memory,
                Op::If { condition, accept, reject } => {
                    self.run.cost += width;
                    let condition = self.registers().get(*condition);
                    let count = condition[active.span()]
                        .iter()
                        .fold(0u32, |count, it| count + u32::from(*it != 0));
                    if count == 0 || u64::from(count) == width {
                        self.execute(if count == 0 { reject } else { accept }, active)?;
                        continue;
                    }
                    let mut others = active.split(|lane| condition[lane] != 0);
                    self.run.cost += 4 * width;
                    self.execute(accept, active)?;
                    self.execute(reject, &mut others)?;
                    active.absorb(&mut others);
                }
                Op::Block { label, body } => {
                    self.execute(body, active)?;
                    active.absorb(&mut self.space.waiting[*label]);
                }
                Op::Jump(label) => self.space.waiting[*label].absorb(active),
                Op::Loop(repeated) => self.repeat(repeated, active)?,
            }
        }
        Ok(())
    }

    fn copy(&mut self, from: Register, to: Register, active: &Mask) {
        let (program, all) = (self.launch.program, &mut self.space.registers[..]);
        let [source, target] = [from, to]
            .map(|it| it.slot as usize * program.lanes..(it.slot as usize + 1) * program.lanes);
        let (source, target) = match from.is_constant() {
            true => (&program.constants[source], &mut all[target]),
            false => match all.get_disjoint_mut([source, target]) {
                Ok([source, target]) => (&*source, target),
                Err(_) => return,
            },
        };
        match active.is_dense() {
            true => target[active.span()].copy_from_slice(&source[active.span()]),
            false => active.lanes().for_each(|lane| target[lane] = source[lane]),
        }
    }

    fn barrier(&mut self, span: Span, memory: Barrier, active: &Mask) {
        let program = self.launch.program;
        self.ordering.pass(memory, active);
        if memory == Barrier::SUB_GROUP || active.count() == program.lanes {
            return;
        }
        let (thread, absent) = (
            self.thread(active.span().start),
            (0..).find(|lane| !active.contains(*lane)).unwrap_or(0),
        );
        let cure =
            "Move the barrier out of the branch, and guard the work in place of returning early.";
        self.run.findings.add_with(Finding::new(HazardKind::BarrierDivergence, Severity::Error, span, cure), || {
            let (absent, count, all) = (name_in(absent as u64, program.workgroup_size), active.count(), program.lanes);
            format!("only {count} of {all} threads reach this barrier: {thread} does, and thread {absent} does not")
        });
    }
}
