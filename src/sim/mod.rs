//! Runs a dispatch list on the CPU, and finds the faults that a matching output hides.
//! `docs/hazards.md` says what it finds and proves.

mod contents;
mod dispatch;
mod finding;
mod loops;
mod lower;
mod machine;
mod mask;
mod order;
mod program;
mod section;
mod shadow;
mod slice;
mod steps;
mod subgroup_size;
mod undefined;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use contents::Contents;
use dispatch::Dispatch;
pub use finding::Finding;
use finding::Findings;
use indexmap::IndexMap;
use machine::Launch;
use program::{Memory, Program, Space};
use rayon::prelude::*;
pub use section::Fetch;
use shadow::Origin;
use slice::Slice;
use steps::Step;
use wgpu::naga::Span;

use crate::base::outcome::{Cancel, guarded};
use crate::gpu::list::{DispatchList, PassId, ResourceId};
use crate::report::{Coverage, HazardKind, Severity};

/// No more workgroups of a dispatch are started past this.
const MAX_SHADOW_BYTES: usize = 512 << 20;
const PROGRAMS_KEPT: usize = 64;

pub struct Simulator<'a> {
    list: &'a DispatchList,
    resources: Vec<Contents<'a>>,
    subgroup_size: u32,
    cancel: Cancel,
    /// By pass and subgroup size. An error says what cannot be simulated.
    programs: HashMap<(PassId, u32), Result<Arc<Program>, String>>,
    findings: IndexMap<PassId, Findings>,
    /// The undefined reads that scratch memory depends on, in the order of their [`Origin`]s.
    derived: Vec<(PassId, Finding)>,
    coverage: Coverage,
}

/// One dispatch, and what may be spent on it.
struct Turn<'s> {
    pass: PassId,
    immediates: &'s [u32],
    grid: [u32; 3],
    budget: u64,
    later: &'s [Step],
}

impl<'a> Simulator<'a> {
    /// Nothing has been written to any resource yet.
    pub fn new(list: &'a DispatchList, subgroup_size: u32, cancel: &Cancel) -> Self {
        let resources =
            list.resources().map(|(_, resource)| Contents::unwritten(resource)).collect();
        let (programs, findings, derived, coverage) = Default::default();
        Self {
            list,
            resources,
            subgroup_size,
            cancel: cancel.clone(),
            programs,
            findings,
            derived,
            coverage,
        }
    }

    pub fn write(&mut self, id: ResourceId, bytes: impl Into<Cow<'a, [u8]>>) {
        self.resources[id.index()].set(bytes.into());
    }

    /// Places that nothing wrote are zero.
    pub fn read(&self, id: ResourceId) -> &[u8] {
        &self.resources[id.index()].bytes
    }

    pub fn is_written(&self, id: ResourceId, byte: usize) -> bool {
        self.resources[id.index()].origin(byte as u32) != Origin::UNWRITTEN
    }

    /// Says that a resource is no output, and only carries data between dispatches.
    pub fn set_scratch(&mut self, id: ResourceId) {
        self.resources[id.index()].is_scratch = true;
    }

    pub fn coverage(&self) -> Coverage {
        self.coverage
    }

    /// Those that only follow from another at the same place are left out.
    pub fn findings(&self) -> impl Iterator<Item = (PassId, &Finding)> {
        self.findings.iter().flat_map(|(pass, all)| {
            let is_outdone = |found: &Finding| {
                let is_early =
                    matches!(found.kind, HazardKind::UnwrittenRead | HazardKind::ZeroedMemory);
                all.iter().any(|other| match other.kind {
                    HazardKind::Race if is_early => {
                        other.severity == Severity::Error
                            && [Some(other.span), other.other_span].contains(&Some(found.span))
                    }
                    kind => {
                        (kind, other.span) == (found.kind, found.span)
                            && other.severity > found.severity
                    }
                })
            };
            all.iter().filter(move |found| !is_outdone(found)).map(|found| (*pass, found))
        })
    }

    /// Whether a GPU that ran the list might never finish.
    pub fn may_hang(&self) -> bool {
        self.findings.values().flat_map(Findings::iter).any(Finding::may_hang)
    }

    fn not_checked(&mut self, pass: PassId, why: String) {
        self.findings.entry(pass).or_default().add(Finding::not_checked(Span::UNDEFINED, why));
    }

    fn program(&mut self, pass: PassId, subgroup_size: u32) -> Result<Arc<Program>, String> {
        if self.programs.len() > PROGRAMS_KEPT {
            self.programs.clear();
        }
        let lower = || {
            let program = guarded(|| {
                lower::lower(&self.list.passes()[pass.index()], &self.resources, subgroup_size)
            });
            program.map(Arc::new).map_err(|error| format!("{error:#}"))
        };
        self.programs.entry((pass, subgroup_size)).or_insert_with(lower).clone()
    }

    /// The name of a stale resource that decides what the program accesses.
    fn deciding_stale(&self, program: &Program) -> Option<&'a str> {
        let stale = |memory: usize| {
            program.memories[memory]
                .resource()
                .map(|it| &self.resources[it])
                .filter(|it| it.is_stale)
        };
        let slice = std::cell::LazyCell::new(|| Slice::of_hazards(program));
        (0..program.memories.len())
            .find_map(|memory| stale(memory).filter(|_| slice.memories[memory]))
            .map(|it| it.name)
    }

    /// Its cost, and the number of workgroups that ran to their end.
    fn dispatch(&mut self, turn: &Turn<'_>) -> (u64, u64) {
        let program = self.program(turn.pass, self.subgroup_size).and_then(|program| match self.deciding_stale(&program) {
            Some(name) => Err(format!("what it accesses depends on {name}, which an earlier pass was not simulated far enough to fill")),
            None => Ok(program),
        });
        let outcome = program.and_then(|program| {
            guarded(|| Ok(self.simulate(turn, &program))).map_err(|error| format!("{error:#}"))
        });
        outcome.unwrap_or_else(|why| {
            self.not_checked(turn.pass, why);
            (0, 0)
        })
    }

    fn simulate(&mut self, turn: &Turn<'_>, program: &Program) -> (u64, u64) {
        let usual_size = self.subgroup_size;
        let sizes = subgroup_size::SIZES
            .into_iter()
            .filter(|size| program.subgroup_use.is_some() && *size != usual_size);
        let others = Vec::from_iter(
            sizes.filter_map(|size| Some((size, self.program(turn.pass, size).ok()?))),
        );
        let mut later = turn.later.iter().filter_map(Step::pass);
        let counts_scratch = !others.is_empty()
            && !later.any(|pass| {
                self.program(pass, usual_size).is_ok_and(|it| it.subgroup_use.is_some())
            });
        let (immediates, budget) =
            (bytemuck::cast_slice(turn.immediates), turn.budget / (1 + others.len() as u64));
        let launch = Launch {
            program,
            resources: &self.resources,
            immediates,
            grid: turn.grid,
            cancel: &self.cancel,
        };
        let mut usual = Dispatch::new(launch, self.derived.len());
        usual.run(budget, MAX_SHADOW_BYTES / (1 + others.len()));
        let others: Vec<_> = (others.par_iter())
            .map(|(size, program)| {
                let mut other = Dispatch::new(Launch { program, ..launch }, usize::from(u8::MAX));
                other.run_groups(
                    &usual.groups,
                    (usual.cost.saturating_mul(16) / usual.groups.len() as u64)
                        .min(budget.saturating_mul(2)),
                );
                (*size, other)
            })
            .collect();
        let cost = usual.cost + others.iter().map(|(_, other)| other.cost).sum::<u64>();
        let notes = [
            usual.unfinished(),
            subgroup_size::finding((program, &usual), &others, &self.resources, counts_scratch),
        ];
        drop(others);
        let (is_whole, Dispatch { shadows, finished, mut findings, derived, reached, .. }) =
            (usual.is_whole(), usual);
        if findings.iter().next().is_some() {
            let mut deciding = program.memories.iter().zip(Slice::of_hazards(program).memories);
            let is_decided = deciding.any(|(memory, decides)| {
                decides && !matches!(memory.space, Space::Workgroup { .. })
            });
            findings.iter_mut().for_each(|finding| finding.follows_inputs |= is_decided);
        }
        let known = self.findings.entry(turn.pass).or_default();
        known.absorb(findings);
        notes.into_iter().flatten().for_each(|note| known.add(note));
        self.derived.extend(derived.into_iter().map(|finding| (turn.pass, finding)));
        for (origin, output) in reached {
            let (pass, finding) = &self.derived[usize::from(origin.0) - Origin::FIRST_DERIVED];
            self.findings
                .entry(*pass)
                .or_default()
                .add(finding.reaching(self.resources[output].name));
        }
        for (memory, shadow) in program
            .memories
            .iter()
            .zip(&shadows)
            .filter(|(memory, _)| is_whole && memory.is_written)
        {
            memory.resource().inspect(|resource| self.resources[*resource].commit(shadow));
        }
        // What was worked out from missing data is missing too.
        let is_stale =
            |memory: &Memory| memory.resource().is_some_and(|it| self.resources[it].is_stale);
        if program.memories.iter().any(is_stale) {
            let written = program
                .memories
                .iter()
                .filter(|memory| memory.is_written)
                .filter_map(Memory::resource);
            written.for_each(|resource| self.resources[resource].is_stale = true);
        }
        (cost, finished)
    }
}
