//! One program's dispatch list on the GPU. This runs in the child process.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::pass_stage;
use super::program::{Groups, Program, Slot};
use super::protocol::Timed;
use super::setup::Setup;
use crate::engine::{Exec, Timing};
use crate::gpu::LoadedList;
use crate::gpu::list::{
    DispatchList, Extent, GpuCommand, Grid, ResourceId, ResourceRole, SectionId, Word,
};
use crate::report::Clock;
use crate::shader::Shader;

/// The bytes of some bindings, by name.
pub(crate) type Outputs = IndexMap<String, Vec<u8>>;

pub(crate) struct LoadedProgram {
    loaded: LoadedList,
    /// By the name of the contents.
    resources: IndexMap<String, ResourceId>,
    /// The main section again, with each pass as a stage.
    by_pass: SectionId,
    /// The main section in parts, each up to an indirect dispatch, with the buffer that sizes it.
    /// Empty once those sizes have been checked.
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
        let (mut list, mut resources) = (DispatchList::default(), IndexMap::new());
        // An output that the kernel never binds must still be found unwritten.
        let outputs = setup.outputs.iter().map(|output| &output.name);
        for name in program.used.iter().chain(outputs) {
            let contents = &setup.contents[name];
            let role = match contents.initial {
                None => ResourceRole::Output,
                Some(_) if program.written.contains(name) => ResourceRole::InPlace,
                Some(_) => ResourceRole::Input,
            };
            let buffer = Extent::Buffer { bytes: contents.byte_count as u64 };
            let extent = contents.texture.map_or(buffer, Extent::Texture);
            resources.entry(name.clone()).or_insert_with(|| list.resource(name, role, extent));
        }
        let (mut passes, mut by_pass, mut part, mut before_indirect) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for dispatch in &program.dispatches {
            // A pass that repeats mostly binds one of two sets.
            let mut latest = passes.iter().rev().take(2);
            let known =
                latest.find(|(pass, slots, _)| (*pass, *slots) == (dispatch.pass, &dispatch.slots));
            let pass = known.map(|(.., id)| *id).unwrap_or_else(|| {
                let bind = |slot: &Slot| match slot {
                    Slot::Contents(name) => resources[name],
                    Slot::Sampler(sampler) => {
                        list.resource("sampler", ResourceRole::Input, Extent::Sampler(*sampler))
                    }
                };
                let bound: Vec<_> = dispatch.slots.iter().map(bind).collect();
                list.pass(shaders[dispatch.pass].clone(), &bound)
            });
            passes.push((dispatch.pass, &dispatch.slots, pass));
            let immediates =
                dispatch.immediate.iter().flat_map(|name| &setup.contents[name].initial);
            let words = immediates.flat_map(|initial| initial.bytes.as_chunks::<4>().0);
            let words = words.map(|&bytes| Word::Const(u32::from_ne_bytes(bytes)));
            let grid = match &dispatch.groups {
                Groups::Direct(groups) => Grid::Axes(groups.map(Word::Const)),
                Groups::Indirect(name) => {
                    let contents = &setup.contents[name];
                    let fits = contents.texture.is_none() && contents.byte_count >= 12;
                    ensure!(
                        fits,
                        "{name} sizes an indirect dispatch, so it must be a buffer of three u32s"
                    );
                    before_indirect.push((list.section(std::mem::take(&mut part)), name.clone()));
                    Grid::Indirect(resources[name])
                }
            };
            let command = GpuCommand::dispatch(pass, words, grid);
            let is_new =
                passes.iter().nth_back(1).is_none_or(|(earlier, ..)| *earlier != dispatch.pass);
            by_pass.extend(is_new.then(|| GpuCommand::Stage(pass_stage(dispatch.pass))));
            by_pass.push(command.clone());
            part.push(command.clone());
            list.push(command);
        }
        let by_pass = list.section(by_pass);
        let loaded = exec.load(list)?;
        for (name, &id) in &resources {
            if let Some(initial) = &setup.contents[name].initial {
                exec.initialise(&loaded, id, &initial.bytes)?;
            }
        }
        Ok(Self { loaded, resources, by_pass, before_indirect, phase: Phase::Restored })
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

    /// Runs once on freshly reset bindings.
    pub(crate) fn run_once(&mut self, setup: &Setup, exec: &mut Exec<'_>) -> Result<()> {
        self.reset(exec)?;
        self.measure(setup, Timed::Whole, 1, exec).map(drop)
    }
}
