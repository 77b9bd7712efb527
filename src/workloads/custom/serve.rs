//! The child process, which alone renders, compiles and runs a user's shader.

use std::io::Write;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result};
use serde_json::value::{RawValue, to_raw_value};

use super::bench::{Bench, Outputs};
use super::contents::{Pantry, Recent};
use super::picture::Image;
use super::protocol::{Answer, Briefing, Order, Prepared};
use super::setup::Setup;
use super::spec::{Spec, Text};
use super::verify;
use crate::engine::Exec;
use crate::gpu::Gpu;
use crate::outcome::{Cancel, Skip, guarded};
use crate::report::Params;

const REFERENCES_KEPT: usize = 2;

/// Takes orders on standard input until it closes.
pub fn serve() -> Result<()> {
    // Ctrl-C reaches the whole process group, and only the parent knows what it means.
    ctrlc::set_handler(|| {})?;
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)).ok();
        // The parent has gone, and the main thread may be stuck in a kernel.
        std::process::exit(0);
    });
    let Briefing { adapter, seed, spec, folder, shaders } = serde_json::from_str(&lines.recv()?)?;
    let gpu = match Gpu::open(Some(&adapter)) {
        Ok(gpu) => gpu,
        Err(error) => return say(&Answer::Broken(format!("{error:#}"))),
    };
    let mut server = Server {
        spec: Spec::parse(spec, folder)?,
        shaders,
        pantry: Pantry::new(seed, gpu.capabilities.max_buffer_bytes()),
        exec: Exec::new(Some(&gpu), &Cancel::default())?,
        references: Recent::default(),
        bench: None,
        reference: None,
        outputs: Outputs::new(),
    };
    say(&Answer::Done(to_raw_value(&())?))?;
    for line in lines {
        let answer = guarded(|| server.obey(serde_json::from_str(&line)?)).map_err(|error| {
            server.exec.begin_case();
            (error.is::<Skip>(), format!("{error:#}"))
        });
        say(&match answer {
            Ok(value) => Answer::Done(value),
            Err((_, reason)) if gpu.lost().is_some() => Answer::Broken(reason),
            Err((true, reason)) => Answer::Skipped(reason),
            Err((false, reason)) => Answer::Failed(reason),
        })?;
    }
    Ok(())
}

fn say(answer: &Answer<Box<RawValue>>) -> Result<()> {
    // A driver may have left an unfinished line of its own on standard output.
    Ok(writeln!(std::io::stdout(), "\n{}", serde_json::to_string(answer)?)?)
}

struct Server<'g> {
    spec: Spec,
    shaders: Vec<Text>,
    pantry: Pantry,
    exec: Exec<'g>,
    references: Recent<Outputs>,
    bench: Option<Bench>,
    /// The reference's output and the kernel's, for the configuration on the bench.
    reference: Option<Arc<Outputs>>,
    outputs: Outputs,
}

impl Server<'_> {
    fn set_up(&mut self, params: &Params) -> Result<Setup> {
        let gpu = &self.exec.gpu()?.capabilities;
        Setup::of(&self.spec, &self.shaders, params, gpu, &mut self.pantry)
    }

    fn prepare(&mut self, params: &Params, timestamps_work: bool) -> Result<Prepared> {
        (self.bench, self.reference, self.outputs) = (None, None, Outputs::new());
        self.exec.begin_case();
        if !timestamps_work {
            self.exec.gpu()?.distrust_timestamps();
        }
        let setup = self.set_up(params)?;
        let bench = self.bench.insert(Bench::new(setup, &mut self.exec)?);
        Ok(Prepared {
            work: bench.setup.work,
            is_in_place: bench.is_in_place(),
            kernel_hash: bench.setup.kernel.shader.hash(),
            input_hash: bench.setup.input_hash(),
            compile_seconds: bench.compile_seconds,
            buffer_bytes: bench.buffer_bytes(),
        })
    }

    fn obey(&mut self, order: Order) -> Result<Box<RawValue>> {
        let bench = self.bench.as_mut().context("no configuration is prepared");
        let exec = &mut self.exec;
        Ok(match order {
            Order::Check(params) => to_raw_value(&self.set_up(&params).map(drop)?),
            Order::Prepare { params, timestamps_work } => {
                to_raw_value(&self.prepare(&params, timestamps_work)?)
            }
            Order::RunReference => {
                let bench = bench?;
                let key =
                    bench.setup.reference.as_ref().map(|pass| bench.setup.reference_key(pass));
                let run = || {
                    let outputs = bench.run_reference(exec)?;
                    verify::ensure_complete(&bench.setup, &outputs).map(|()| outputs)
                };
                self.reference = key.map(|key| self.references.get(key, run)).transpose()?;
                self.references.keep(REFERENCES_KEPT);
                to_raw_value(&())
            }
            Order::Reset => to_raw_value(&bench?.reset(exec)?),
            Order::Measure { clock, runs } => {
                let timing = bench?.measure(clock, runs, exec)?;
                to_raw_value(&(timing.seconds, timing.clock))
            }
            Order::Verify => {
                let bench = bench?;
                let (setup, reference) = (&bench.setup, self.reference.as_deref());
                if setup.checks.is_empty() {
                    let is_checked = |name: &&String| self.spec.bindings[*name].check;
                    self.outputs =
                        bench.read(setup.kernel.written.iter().filter(is_checked), exec)?;
                    to_raw_value(&verify::without_reference(setup, &self.outputs))
                } else {
                    self.outputs =
                        bench.read(setup.checks.iter().map(|check| &check.name), exec)?;
                    to_raw_value(&verify::against_reference(setup, reference, &self.outputs))
                }
            }
            Order::Picture { with_expected } => {
                let setup = &bench?.setup;
                let images = self.outputs.iter().filter_map(|(name, bytes)| {
                    let expected = verify::expected(setup, self.reference.as_deref(), name);
                    Image::of(
                        name,
                        &setup.contents[name],
                        bytes,
                        expected.filter(|_| with_expected),
                    )
                });
                to_raw_value(&images.collect::<Vec<_>>())
            }
        }?)
    }
}
