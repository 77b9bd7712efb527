//! One dispatch: its workgroups, spread over threads, and the races between them.

use std::collections::HashSet;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::finding::{Finding, Findings, Party, Race};
use super::machine::{Budget, Launch, Run, Stop, Workspace};
use super::order;
use super::shadow::{Cell, Origin, Shadow};
use super::undefined::{Cause, Influence, ReadKey, influences};
use crate::base::units;
use crate::report::{HazardKind, Severity};

/// It is fixed, so that the result does not depend on the number of cores.
const BATCH: u64 = 64;
/// The shadow memory that the workgroups of a batch may take between them.
const MAX_BATCH_BYTES: usize = 512 << 20;
/// A byte of shadow memory costs an operation, so a batch of this cost stays well within that.
const MAX_BATCH_COST: u64 = 1 << 27;

pub(super) struct Dispatch<'a> {
    launch: Launch<'a>,
    workspaces: Mutex<Vec<Workspace>>,
    /// For each memory. A stamp's time is a position in `groups`, from 1.
    pub shadows: Vec<Shadow>,
    /// The workgroups that were started, and how many of them ended.
    pub groups: Vec<u64>,
    pub finished: u64,
    /// Why the first of the others did not.
    pub stop: Option<Stop>,
    pub cost: u64,
    pub findings: Findings,
    /// Undefined reads that changed only scratch memory, which is marked with their [`Origin`]s.
    pub derived: Vec<Finding>,
    first_origin: usize,
    /// Origins from earlier dispatches, each with an output that it has now reached.
    pub reached: Vec<(Origin, usize)>,
    /// Undefined reads that are known to change an output.
    proven: HashSet<ReadKey>,
}

impl<'a> Dispatch<'a> {
    /// Earlier dispatches have given out `origins`.
    pub(super) fn new(launch: Launch<'a>, origins: usize) -> Self {
        let shadows =
            launch.program.memories.iter().map(|memory| Shadow::new(memory.granule)).collect();
        let (workspaces, groups, finished, stop, cost, findings, derived, reached, proven) =
            Default::default();
        let first_origin = Origin::FIRST_DERIVED + origins;
        Self {
            launch,
            workspaces,
            shadows,
            groups,
            finished,
            stop,
            cost,
            findings,
            derived,
            first_origin,
            reached,
            proven,
        }
    }

    pub(super) fn total(&self) -> u64 {
        self.launch.grid.iter().map(|side| u64::from(*side)).product()
    }

    pub(super) fn is_whole(&self) -> bool {
        self.finished == self.total()
    }

    /// Runs every workgroup in order if the first suggests that they fit the budget, and else a sample.
    pub(super) fn run(&mut self, budget: u64, max_bytes: usize) {
        let (total, last) = (self.total(), self.total() - 1);
        // Most faults show in these two, and only a workgroup that ends makes its last writes.
        let for_each_end = budget.saturating_mul(2);
        self.run_groups(&[0], for_each_end);
        let fits = self.stop.is_none() && self.cost.saturating_mul(total) <= budget;
        let mut order: Box<dyn Iterator<Item = u64>> = match fits {
            true => Box::new(1..total),
            false => Box::new(order::by_interest(self.launch.grid).skip(1)),
        };
        while self.may_go_on(max_bytes) {
            let (left, mean) =
                (budget.saturating_sub(self.cost), self.cost.div_ceil(self.groups.len() as u64));
            let batch = Vec::from_iter(
                order
                    .by_ref()
                    .take((left.min(MAX_BATCH_COST.max(mean)) / mean).min(BATCH) as usize),
            );
            if batch.is_empty() {
                break;
            }
            self.run_groups(&batch, left.min((left / batch.len() as u64).saturating_mul(8)));
        }
        if self.may_go_on(usize::MAX) && !self.groups.contains(&last) {
            self.run_groups(&[last], for_each_end);
        }
    }

    fn may_go_on(&self, max_bytes: usize) -> bool {
        let bytes: usize = self.shadows.iter().map(Shadow::bytes).sum();
        bytes < max_bytes
            && !self.launch.cancel.is_requested()
            && !matches!(self.stop, Some(Stop::Endless))
    }

    /// `budget` is that of each.
    pub(super) fn run_groups(&mut self, groups: &[u64], budget: u64) {
        // Atomics let a workgroup see what those before it did.
        for batch in groups.chunks(if self.launch.program.has_storage_atomics() {
            1
        } else {
            BATCH as usize
        }) {
            let budget = Budget { cost: budget, shadow_bytes: MAX_BATCH_BYTES / batch.len() };
            let runs: Vec<_> = match batch {
                [only] => vec![self.run_group(*only, budget)],
                _ => batch.par_iter().map(|group| self.run_group(*group, budget)).collect(),
            };
            batch
                .iter()
                .zip(runs)
                .for_each(|(group, (run, influences))| self.merge(*group, run, influences));
        }
    }

    fn run_group(&self, group: u64, budget: Budget) -> (Run, Vec<(ReadKey, Influence)>) {
        let mut workspace = self.workspaces.lock().pop().unwrap_or_default();
        // Without atomics, to read what another workgroup wrote is a race, whichever value it gives.
        let earlier =
            if self.launch.program.has_storage_atomics() { &self.shadows[..] } else { &[] };
        let mut run = workspace.run(self.launch, earlier, (group, budget), None);
        let keys =
            Vec::from_iter(run.undefined.keys().filter(|key| !self.proven.contains(key)).copied());
        let mut cost = 0;
        let influences = match run.stop {
            None if !keys.is_empty() => influences(self.launch, &run, &keys, |substitution| {
                let other = workspace.run(
                    self.launch,
                    earlier,
                    (group, Budget { cost: 4 * run.cost, ..budget }),
                    Some(substitution),
                );
                cost += other.cost;
                other
            }),
            _ => keys.into_iter().map(|key| (key, Influence::None)).collect(),
        };
        run.cost += cost;
        self.workspaces.lock().push(workspace);
        (run, influences)
    }

    fn merge(&mut self, group: u64, mut run: Run, influences: Vec<(ReadKey, Influence)>) {
        // A wait says nothing if it may be for a workgroup that the sample left out.
        if let Some(Stop::Waits(span)) =
            run.stop.filter(|_| self.groups.iter().copied().eq(0..group))
        {
            let cure = "Wait only for workgroups that have started: a GPU need not run any other meanwhile.";
            let message =
                "a thread waits here for an atomic that no earlier thread or workgroup changes";
            let finding = Finding::new(HazardKind::EndlessLoop, Severity::Warning, span, cure);
            self.findings.add_with(finding, || message.to_owned());
        }
        self.groups.push(group);
        self.cost += run.cost;
        self.finished += u64::from(run.stop.is_none());
        self.stop =
            run.stop.filter(|stop| matches!(stop, Stop::Endless)).or(self.stop).or(run.stop);
        self.findings.absorb(std::mem::take(&mut run.findings));
        for (memory, shadow) in run.shadows.iter().enumerate() {
            shadow.cells().for_each(|(address, cell)| self.merge_cell(memory, address, cell));
        }
        let (program, resources) = (self.launch.program, self.launch.resources);
        for (key, influence) in influences {
            let finding = |output: Option<usize>| {
                run.undefined[&key].finding(key.cause, output.map(|it| resources[it].name), program)
            };
            match (key.cause, influence) {
                (Cause::Derived(origin), Influence::Output(output)) => {
                    self.proven.insert(key);
                    self.reached.push((origin, output));
                }
                (Cause::Derived(origin), Influence::Scratch(places)) => self.mark(&places, origin),
                (_, Influence::Output(output)) => {
                    self.proven.insert(key);
                    self.findings.add(finding(Some(output)));
                }
                (Cause::Zeroed, Influence::Scratch(places)) => {
                    self.findings.add(finding(program.memories[places[0].0].resource()))
                }
                (cause, Influence::Scratch(places)) => {
                    let finding = finding(None);
                    if cause == Cause::OutOfBounds {
                        self.findings.add(finding.clone());
                    }
                    self.derive(finding).inspect(|origin| self.mark(&places, *origin));
                }
                (Cause::OutOfBounds, Influence::None) => self.findings.add(finding(None)),
                (_, Influence::None) => {}
            }
        }
    }

    fn derive(&mut self, finding: Finding) -> Option<Origin> {
        let known = self
            .derived
            .iter()
            .position(|known| (known.span, known.kind) == (finding.span, finding.kind));
        let origin =
            Origin(u8::try_from(self.first_origin + known.unwrap_or(self.derived.len())).ok()?);
        self.derived.extend(known.is_none().then_some(finding));
        Some(origin)
    }

    fn mark(&mut self, places: &[(usize, u32)], origin: Origin) {
        for &(memory, address) in places {
            let position = self.shadows[memory].position(address, |_| Cell::default());
            self.shadows[memory].cells[position].origin = origin;
        }
    }

    #[inline]
    fn merge_cell(&mut self, memory: usize, address: u32, cell: &Cell) {
        if !cell.write.is_some() && !cell.reads[0].is_some() {
            return;
        }
        let (program, time) = (self.launch.program, self.groups.len() as u32);
        let position = self.shadows[memory].position(address, |_| Cell::default());
        let known = &mut self.shadows[memory].cells[position];
        let pairs = [
            [(cell.write, true), (known.write, true)],
            [(cell.write, true), (known.reads[0], false)],
            [(cell.reads[0], false), (known.write, true)],
        ];
        for [(later, writes), (earlier, wrote)] in
            pairs.into_iter().filter(|pair| pair.iter().all(|it| it.0.is_some()))
        {
            let party = |stamp, writes, time: u32| Party {
                stamp,
                writes,
                group: self.groups[time as usize - 1],
            };
            let parties = [party(later, writes, time), party(earlier, wrote, earlier.time())];
            let is_uniform = writes && wrote && cell.value == known.value;
            Race { memory, address, parties, is_uniform }.report(
                program,
                self.launch.grid,
                &mut self.findings,
            );
        }
        if cell.is_written {
            *known = Cell { write: known.write, reads: known.reads, ..*cell };
        }
        // A plain access races with more than an atomic one does, so it is the one to keep.
        for (kept, new) in [(&mut known.write, cell.write), (&mut known.reads[0], cell.reads[0])] {
            if new.is_some() && (!kept.is_some() || !program.sites[new.site()].is_atomic) {
                *kept = new.at(time);
            }
        }
    }

    /// What to say if the budget let no workgroup end.
    pub(super) fn unfinished(&self) -> Option<Finding> {
        let (Some(Stop::Budget(span, iterations)), 0) = (self.stop, self.finished) else {
            return None;
        };
        let iterations = units::counted(iterations as usize, "iteration");
        Some(Finding::not_checked(
            span,
            format!(
                "the budget ran out after {iterations} of this loop, before any workgroup had ended"
            ),
        ))
    }
}
