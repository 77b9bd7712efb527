//! One configuration's dispatch list on the GPU. This runs in the child process.

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::setup::{LaunchSetup, Setup};
use crate::engine::{Exec, Timing};
use crate::gpu::list::{DispatchList, Extent, GpuCommand, Grid, ResourceId, ResourceRole, Word};
use crate::gpu::{Imports, LoadedList};
use crate::report::Clock;

/// The bytes of some bindings, by name.
pub(crate) type Outputs = IndexMap<String, Vec<u8>>;

pub(crate) struct LoadedSetup {
    pub setup: Setup,
    loaded: LoadedList,
    /// The buffer of each of the setup's contents, in their order.
    buffers: Vec<ResourceId>,
    /// The contents that a host-to-host run uploads, and those that it reads back, by position.
    uploads: Vec<usize>,
    read_backs: Vec<usize>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The next run's output is going to be verified.
    Reset,
    HoldsOutput,
    Restored,
}

impl LoadedSetup {
    pub(crate) fn new(setup: Setup, exec: &mut Exec<'_>) -> Result<Self> {
        let (list, buffers) = dispatch_list(&setup, &setup.kernel);
        let loaded = exec.load(list)?;
        let position = |name| setup.contents.get_index_of::<String>(name);
        let uploads = setup.kernel.uses().filter_map(position).collect();
        let read_backs = setup.kernel.written.iter().filter_map(position).collect();
        for (contents, &id) in setup.contents.values().zip(&buffers) {
            if let Some(initial) = &contents.initial {
                exec.initialise(&loaded, id, &initial.bytes)?;
            }
        }
        Ok(Self { setup, loaded, buffers, uploads, read_backs, phase: Phase::Restored })
    }

    pub(crate) fn is_in_place(&self) -> bool {
        self.setup.kernel.written.iter().any(|name| self.setup.contents[name].initial.is_some())
    }

    pub(crate) fn compile_seconds(&self) -> f64 {
        self.loaded.compile_seconds()
    }

    /// The memory of the spec's own bindings.
    pub(crate) fn buffer_bytes(&self) -> Result<u64> {
        self.buffers.iter().map(|&id| Ok(self.loaded.buffer(id)?.size())).sum()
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

    /// Times the kernel alone, or on the wall clock, with its transfers.
    pub(crate) fn measure(
        &mut self,
        clock: Clock,
        runs: u32,
        exec: &mut Exec<'_>,
    ) -> Result<Timing> {
        if self.phase == Phase::HoldsOutput {
            self.restore(exec)?;
        }
        let timing = exec.measure(clock, |exec| match clock {
            Clock::Device => (0..runs).try_for_each(|_| exec.run(&self.loaded)),
            Clock::Wall => self.host_to_host(exec),
        })?;
        // Restoring now, not before the next sample, lets a cold cache stay cold.
        self.phase = match self.phase {
            Phase::Reset => Phase::HoldsOutput,
            _ => self.restore(exec).map(|()| Phase::Restored)?,
        };
        Ok(timing)
    }

    fn host_to_host(&self, exec: &mut Exec<'_>) -> Result<()> {
        for &at in &self.uploads {
            if let Some(initial) = &self.setup.contents[at].initial {
                exec.upload(&self.loaded, self.buffers[at], &initial.bytes)?;
            }
        }
        exec.run(&self.loaded)?;
        self.read_backs.iter().try_for_each(|&at| self.read_at(at, exec).map(drop))
    }

    fn read_at(&self, at: usize, exec: &mut Exec<'_>) -> Result<Vec<u8>> {
        exec.read(&self.loaded, self.buffers[at], self.setup.contents[at].byte_count)
    }

    pub(crate) fn read<'n>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
        exec: &mut Exec<'_>,
    ) -> Result<Outputs> {
        let read = |name: &String| {
            let at = self.setup.contents.get_index_of(name);
            let at = at.with_context(|| format!("{name} has no buffer"))?;
            Ok((name.clone(), self.read_at(at, exec)?))
        };
        names.into_iter().map(read).collect()
    }

    /// Runs the reference on the kernel's own buffers, and returns what it wrote.
    pub(crate) fn run_reference(&mut self, exec: &mut Exec<'_>) -> Result<Outputs> {
        self.reset(exec)?;
        self.phase = Phase::HoldsOutput;
        let launch = self.setup.reference.as_ref().context("there is no reference")?;
        let ((list, buffers), mut imports) =
            (dispatch_list(&self.setup, launch), Imports::default());
        for (id, &own) in buffers.into_iter().zip(&self.buffers) {
            imports.set(id, self.loaded.buffer(own)?);
        }
        let reference = exec.load_with(list, &imports)?;
        exec.run(&reference)?;
        self.read(&launch.written, exec)
    }
}

/// The list that runs one launch, and its buffer for each of the setup's contents.
fn dispatch_list(setup: &Setup, launch: &LaunchSetup) -> (DispatchList, Vec<ResourceId>) {
    let (mut list, mut buffers) = (DispatchList::default(), IndexMap::new());
    for (name, contents) in &setup.contents {
        let mut launches = std::iter::once(&setup.kernel).chain(&setup.reference);
        let role = match contents.initial {
            None => ResourceRole::Output,
            Some(_) if launches.any(|any| any.written.contains(name)) => ResourceRole::InPlace,
            Some(_) => ResourceRole::Input,
        };
        let extent = Extent::Buffer { bytes: contents.byte_count as u64 };
        buffers.insert(name, list.resource(name, role, extent));
    }
    let bind = |(name, min_bytes): &(Option<String>, u64)| match name {
        Some(name) => buffers[name],
        None => list.scratch::<u8>("unused", *min_bytes as usize),
    };
    let resources: Vec<_> = launch.bindings.iter().map(bind).collect();
    let pass = list.pass(launch.shader.clone(), &resources);
    let immediates = launch.immediate.iter().flat_map(|name| &setup.contents[name].initial);
    let words = immediates.flat_map(|initial| initial.bytes.as_chunks::<4>().0);
    let words = words.map(|&bytes| Word::Const(u32::from_ne_bytes(bytes)));
    list.push(GpuCommand::dispatch(pass, words, Grid::Axes(launch.groups.map(Word::Const))));
    (list, buffers.into_values().collect())
}
