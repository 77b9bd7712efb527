//! One configuration's buffers and kernel on the GPU. This runs in the child process.

use std::num::NonZeroU64;
use std::time::Instant;

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::setup::{Pass, Setup};
use crate::engine::{Exec, Timing};
use crate::gpu::Bound;
use crate::report::Clock;

/// The bytes of some bindings, by name.
pub type Outputs = IndexMap<String, Vec<u8>>;

pub struct Bench {
    pub setup: Setup,
    pub compile_seconds: f64,
    buffers: IndexMap<String, wgpu::Buffer>,
    /// Copies of the inputs that the kernel overwrites.
    pristine: IndexMap<String, wgpu::Buffer>,
    kernel: Bound,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The next run's output is going to be verified.
    Reset,
    HoldsOutput,
    Restored,
}

impl Bench {
    pub fn new(setup: Setup, exec: &mut Exec<'_>) -> Result<Self> {
        let (mut buffers, mut pristine) = (IndexMap::new(), IndexMap::new());
        for (name, contents) in &setup.contents {
            let buffer = match &contents.initial {
                Some(initial) => exec.buffer_from(&initial.bytes)?,
                None => exec.buffer::<u8>(contents.byte_count)?,
            };
            let mut passes = std::iter::once(&setup.kernel).chain(&setup.reference);
            if contents.initial.is_some() && passes.any(|pass| pass.written.contains(name)) {
                let copy = exec.buffer::<u8>(contents.byte_count)?;
                exec.copy(&buffer, &copy)?;
                pristine.insert(name.clone(), copy);
            }
            buffers.insert(name.clone(), buffer);
        }
        exec.finish()?;
        let start = Instant::now();
        let kernel = bind(&setup, &setup.kernel, &buffers, exec)?;
        let compile_seconds = start.elapsed().as_secs_f64();
        Ok(Self { setup, compile_seconds, buffers, pristine, kernel, state: State::Restored })
    }

    pub fn is_in_place(&self) -> bool {
        self.setup.kernel.written.iter().any(|name| self.pristine.contains_key(name))
    }

    pub fn buffer_bytes(&self) -> u64 {
        self.buffers.values().map(wgpu::Buffer::size).sum()
    }

    fn restore(&self, exec: &mut Exec<'_>) -> Result<()> {
        self.pristine.iter().try_for_each(|(name, copy)| exec.copy(copy, &self.buffers[name]))?;
        exec.finish()
    }

    pub fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        for (name, contents) in &self.setup.contents {
            if contents.initial.is_none() {
                exec.poison(&self.buffers[name])?;
            }
        }
        self.state = State::Reset;
        self.restore(exec)
    }

    fn dispatch(&self, pass: &Pass, bound: &Bound, exec: &mut Exec<'_>) -> Result<()> {
        let immediate = pass.immediate.as_ref().map(|name| &self.setup.contents[name]);
        let immediate = immediate.and_then(|contents| contents.initial.as_ref());
        exec.dispatch_bytes(bound, immediate.map_or(&[], |initial| &initial.bytes), pass.groups)
    }

    /// Times the kernel alone, or on the wall clock, with its transfers.
    pub fn measure(&mut self, clock: Clock, runs: u32, exec: &mut Exec<'_>) -> Result<Timing> {
        if self.state == State::HoldsOutput {
            self.restore(exec)?;
        }
        let timing = exec.measure(clock, |exec| match clock {
            Clock::Device => {
                (0..runs).try_for_each(|_| self.dispatch(&self.setup.kernel, &self.kernel, exec))
            }
            Clock::Wall => self.host_to_host(exec),
        })?;
        // Restoring now, not before the next sample, lets a cold cache stay cold.
        self.state = match self.state {
            State::Reset => State::HoldsOutput,
            _ => self.restore(exec).map(|()| State::Restored)?,
        };
        Ok(timing)
    }

    fn host_to_host(&self, exec: &mut Exec<'_>) -> Result<()> {
        let kernel = &self.setup.kernel;
        for name in kernel.uses() {
            if let Some(initial) = &self.setup.contents[name].initial {
                exec.upload(&self.buffers[name], 0, &initial.bytes)?;
            }
        }
        self.dispatch(kernel, &self.kernel, exec)?;
        self.read(&kernel.written, exec).map(drop)
    }

    pub fn read<'n>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
        exec: &mut Exec<'_>,
    ) -> Result<Outputs> {
        let read = |name: &String| {
            Ok((
                name.clone(),
                exec.read(&self.buffers[name], self.setup.contents[name].byte_count)?,
            ))
        };
        names.into_iter().map(read).collect()
    }

    /// Runs the reference on the kernel's own buffers, and returns what it wrote.
    pub fn run_reference(&mut self, exec: &mut Exec<'_>) -> Result<Outputs> {
        self.reset(exec)?;
        self.state = State::HoldsOutput;
        let pass = self.setup.reference.as_ref().context("there is no reference")?;
        let bound = bind(&self.setup, pass, &self.buffers, exec)?;
        self.dispatch(pass, &bound, exec)?;
        self.read(&pass.written, exec)
    }
}

fn bind(
    setup: &Setup,
    pass: &Pass,
    buffers: &IndexMap<String, wgpu::Buffer>,
    exec: &mut Exec<'_>,
) -> Result<Bound> {
    let mut bound = Vec::new();
    for (name, least_bytes) in &pass.slots {
        bound.push(match name {
            // Buffers are padded, and `arrayLength` must not count that.
            Some(name) => (buffers[name].clone(), setup.contents[name].byte_count as u64),
            None => (exec.buffer::<u8>(*least_bytes as usize)?, least_bytes.next_multiple_of(4)),
        });
    }
    let resources = bound.iter().map(|(buffer, bytes)| {
        let size = NonZeroU64::new(*bytes);
        wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset: 0, size })
    });
    exec.kernel(&pass.shader)?.bind_resources(exec.gpu()?, resources.collect())
}
