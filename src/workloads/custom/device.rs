//! One program's dispatch list on the GPU. This runs in the child process.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::list::ProgramList;
use super::program::Program;
use super::protocol::Timed;
use super::setup::Setup;
use crate::engine::{Exec, Timing};
use crate::gpu::LoadedList;
use crate::gpu::list::{ResourceId, SectionId};
use crate::report::Clock;
use crate::shader::Shader;

/// The bytes of some bindings, by name.
pub(crate) type Outputs = IndexMap<String, Vec<u8>>;

pub(crate) struct LoadedProgram {
    loaded: LoadedList,
    /// These four are those of its [`ProgramList`]. The last is emptied once it has been checked.
    resources: IndexMap<String, ResourceId>,
    by_pass: SectionId,
    each: Vec<SectionId>,
    before_indirect: Vec<(SectionId, String)>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The next run's output is going to be verified.
    Reset,
    HoldsOutput,
    Restored,
}

impl LoadedProgram {
    /// `shaders` has one for each of the program's passes.
    pub(crate) fn new(
        setup: &Setup,
        program: &Program,
        shaders: &[Shader],
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let ProgramList { list, resources, by_pass, each, before_indirect, .. } =
            ProgramList::new(setup, program, shaders)?;
        let loaded = exec.load(list)?;
        for (name, &id) in &resources {
            if let Some(initial) = &setup.contents[name].initial {
                exec.initialise(&loaded, id, &initial.bytes)?;
            }
        }
        Ok(Self { loaded, resources, by_pass, each, before_indirect, phase: Phase::Restored })
    }

    pub(crate) fn compile_seconds(&self) -> f64 {
        self.loaded.compile_seconds()
    }

    pub(crate) fn buffer_bytes(&self) -> u64 {
        self.loaded.list().buffer_bytes()
    }

    fn restore(&self, exec: &mut Exec<'_>) -> Result<()> {
        exec.restore(&self.loaded)?;
        exec.finish()
    }

    pub(crate) fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        exec.reset(&self.loaded)?;
        self.phase = Phase::Reset;
        exec.finish()
    }

    /// Nothing else checks an indirect dispatch, and poison would ask for billions of workgroups.
    fn check_indirect_sizes(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        if self.before_indirect.is_empty() {
            return Ok(());
        }
        let limit = exec.gpu()?.capabilities.limits.max_compute_workgroups_per_dimension;
        exec.reset(&self.loaded)?;
        for (section, name) in &self.before_indirect {
            exec.run_section(&self.loaded, *section, &[])?;
            let groups: Vec<u32> = exec.read(&self.loaded, self.resources[name], 3)?;
            ensure!(
                !groups.contains(&u32::MAX),
                "{name} sizes an indirect dispatch, but not all of its three numbers were written"
            );
            ensure!(
                groups.iter().all(|count| *count <= limit),
                "{name} asks for {groups:?} workgroups; this adapter's limit is {limit} along each axis"
            );
        }
        self.before_indirect.clear();
        exec.reset(&self.loaded)
    }

    pub(crate) fn measure(
        &mut self,
        setup: &Setup,
        timed: Timed,
        runs: u32,
        exec: &mut Exec<'_>,
    ) -> Result<Timing> {
        self.check_indirect_sizes(exec)?;
        if self.phase == Phase::HoldsOutput {
            self.restore(exec)?;
        }
        let section = if timed == Timed::ByPass { self.by_pass } else { SectionId::MAIN };
        let timing = match timed {
            Timed::HostToHost => {
                exec.measure(Clock::Wall, |exec| self.host_to_host(setup, exec))?
            }
            _ => exec.measure(Clock::Device, |exec| {
                (0..runs).try_for_each(|_| exec.run_section(&self.loaded, section, &[]))
            })?,
        };
        // Restoring now, not before the next sample, lets a cold cache stay cold.
        self.phase = match self.phase {
            Phase::Reset => Phase::HoldsOutput,
            _ => self.restore(exec).map(|()| Phase::Restored)?,
        };
        Ok(timing)
    }

    fn host_to_host(&self, setup: &Setup, exec: &mut Exec<'_>) -> Result<()> {
        let is_immediate = |name: &String| {
            setup.kernel.dispatches.iter().any(|it| it.immediate.as_ref() == Some(name))
        };
        for name in setup.kernel.used.iter().filter(|name| !is_immediate(name)) {
            if let Some(initial) = &setup.contents[name].initial {
                exec.upload(&self.loaded, self.resources[name], &initial.bytes)?;
            }
        }
        exec.run(&self.loaded)?;
        // What only passes hand to each other stays on the device.
        let is_result = |name: &&String| {
            setup.kernel.dispatches.len() == 1 || setup.outputs.iter().any(|it| it.name == **name)
        };
        self.read(setup, setup.kernel.written.iter().filter(is_result), exec).map(drop)
    }

    pub(crate) fn read<'n>(
        &self,
        setup: &Setup,
        names: impl IntoIterator<Item = &'n String>,
        exec: &mut Exec<'_>,
    ) -> Result<Outputs> {
        let read = |name: &String| {
            Ok((
                name.clone(),
                exec.read(&self.loaded, self.resources[name], setup.contents[name].byte_count)?,
            ))
        };
        names.into_iter().map(read).collect()
    }

    /// A resource's bytes before a dispatch. `done` counts the dispatches that have been run for this
    /// since a reset, and is `None` at first.
    pub(crate) fn read_before(
        &mut self,
        dispatch: usize,
        id: ResourceId,
        done: &mut Option<usize>,
        exec: &mut Exec<'_>,
    ) -> Result<Vec<u8>> {
        if done.is_none() {
            self.check_indirect_sizes(exec)?;
            exec.reset(&self.loaded)?;
            self.phase = Phase::HoldsOutput;
        }
        for section in &self.each[done.replace(dispatch).unwrap_or(0)..dispatch] {
            exec.run_section(&self.loaded, *section, &[])?;
        }
        exec.read(&self.loaded, id, self.loaded.list().extent(id).bytes() as usize)
    }

    /// Runs once on freshly reset bindings.
    pub(crate) fn run_once(&mut self, setup: &Setup, exec: &mut Exec<'_>) -> Result<()> {
        self.reset(exec)?;
        self.measure(setup, Timed::Whole, 1, exec).map(drop)
    }
}
