//! The child process, which alone parses, renders, compiles and runs a user's spec and shader.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use anyhow::{Context, Result, anyhow};
use serde_json::value::{RawValue, to_raw_value};

use super::contents::{InputCache, LruCache};
use super::device::{LoadedSetup, Outputs};
use super::fingerprint::Fingerprinter;
use super::picture::Image;
use super::protocol::{Prepared, Response, SetupRequest, Sources, SweepRequest};
use super::setup::Setup;
use super::spec::{Spec, Text};
use super::summary::{self, SpecSummary};
use super::{draft, expression, limits, verify};
use crate::base::outcome::{Cancel, Skip, guarded};
use crate::engine::Exec;
use crate::gpu::Gpu;
use crate::report::{Params, Reference};

const REFERENCES_KEPT: usize = 2;

/// Takes requests on standard input until it closes.
pub(crate) fn serve() -> Result<()> {
    // Ctrl-C reaches the whole process group, and only the parent knows what it means.
    ctrlc::set_handler(|| {})?;
    let (sender, lines) = channel();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)).ok();
        // The parent has gone, and the server may be stuck in a kernel.
        std::process::exit(0);
    });
    let server = std::thread::Builder::new().stack_size(limits::STACK_BYTES);
    server.spawn(move || answer(&lines))?.join().map_err(|_| anyhow!("the server panicked"))?
}

fn answer(lines: &Receiver<String>) -> Result<()> {
    for line in lines {
        response(guarded(|| {
            Ok(match serde_json::from_str(&line)? {
                SetupRequest::Summarise { spec, quick, filter } => {
                    to_raw_value(&SpecSummary::of(&spec, quick, filter.as_deref())?)
                }
                SetupRequest::Files { spec } => to_raw_value(&summary::files_of(&spec)?),
                SetupRequest::Draft { shader } => to_raw_value(&draft::draft_if_needed(&shader)?),
                SetupRequest::Open { adapter, seed, sources } => {
                    to_raw_value(&sweep(&adapter, seed, sources, lines)?)
                }
            }?)
        }))
        .send()?;
    }
    Ok(())
}

fn response(outcome: Result<Box<RawValue>>) -> Response {
    match outcome {
        Ok(value) => Response::Done(value),
        Err(error) if error.is::<Skip>() => Response::Skipped(format!("{error:#}")),
        Err(error) => Response::Failed(format!("{error:#}")),
    }
}

fn sweep(adapter: &str, seed: u64, sources: Sources, lines: &Receiver<String>) -> Result<()> {
    let gpu = Gpu::open(Some(adapter))?;
    let spec = Spec::parse(sources.spec, sources.folder)?;
    let mut server = Server {
        reference_kind: spec.reference_kind(),
        spec,
        shaders: sources.shaders,
        inputs: InputCache::new(seed, gpu.capabilities.max_buffer_bytes()),
        exec: Exec::new(Some(&gpu), &Cancel::default())?,
        references: LruCache::default(),
        fingerprinter: Fingerprinter::default(),
        params: Params::new(),
        loaded: None,
        reference: None,
        outputs: Outputs::new(),
    };
    Response::Done(to_raw_value(&())?).send()?;
    for line in lines {
        let outcome = guarded(|| server.handle(serde_json::from_str(&line)?));
        match outcome.inspect_err(|_| server.exec.begin_case()) {
            Err(error) if gpu.lost().is_some() => Response::Broken(format!("{error:#}")),
            outcome => response(outcome),
        }
        .send()?;
    }
    Ok(())
}

struct Server<'g> {
    spec: Spec,
    reference_kind: Reference,
    shaders: Vec<Text>,
    inputs: InputCache,
    exec: Exec<'g>,
    references: LruCache<Outputs>,
    fingerprinter: Fingerprinter,
    /// The configuration that is loaded, with the reference's output and the kernel's.
    params: Params,
    loaded: Option<LoadedSetup>,
    reference: Option<Arc<Outputs>>,
    outputs: Outputs,
}

impl Server<'_> {
    fn set_up(&mut self, params: &Params) -> Result<Setup> {
        let gpu = &self.exec.gpu()?.capabilities;
        self.params = self.spec.resolve(params);
        Setup::of(&self.spec, &self.shaders, &self.params, gpu, &mut self.inputs)
    }

    fn prepare(&mut self, params: &Params, timestamps_work: bool) -> Result<Prepared> {
        (self.loaded, self.reference, self.outputs) = (None, None, Outputs::new());
        self.exec.begin_case();
        if !timestamps_work {
            self.exec.gpu()?.distrust_timestamps();
        }
        let setup = self.set_up(params)?;
        let loaded = self.loaded.insert(LoadedSetup::new(setup, &mut self.exec)?);
        Ok(Prepared {
            work: loaded.setup.work,
            is_in_place: loaded.is_in_place(),
            kernel_hash: loaded.setup.kernel.shader.hash(),
            input_hash: loaded.setup.input_hash(),
            compile_seconds: loaded.compile_seconds(),
            buffer_bytes: loaded.buffer_bytes()?,
        })
    }

    fn handle(&mut self, request: SweepRequest) -> Result<Box<RawValue>> {
        let loaded = self.loaded.as_mut().context("no configuration is prepared");
        let exec = &mut self.exec;
        Ok(match request {
            SweepRequest::Check(params) => to_raw_value(&self.set_up(&params).map(drop)?),
            SweepRequest::Prepare { params, timestamps_work } => {
                to_raw_value(&self.prepare(&params, timestamps_work)?)
            }
            SweepRequest::RunReference => {
                let loaded = loaded?;
                let key = loaded
                    .setup
                    .reference
                    .as_ref()
                    .map(|launch| loaded.setup.reference_key(launch));
                let run = || {
                    let outputs = loaded.run_reference(exec)?;
                    verify::ensure_complete(&loaded.setup, &outputs).map(|()| outputs)
                };
                self.reference = key.map(|key| self.references.get(key, run)).transpose()?;
                self.references.keep(REFERENCES_KEPT);
                to_raw_value(&())
            }
            SweepRequest::Reset => to_raw_value(&loaded?.reset(exec)?),
            SweepRequest::Measure { clock, runs } => {
                let timing = loaded?.measure(clock, runs, exec)?;
                to_raw_value(&(timing.seconds, timing.clock))
            }
            SweepRequest::Verify => {
                let loaded = loaded?;
                let (setup, reference) = (&loaded.setup, self.reference.as_deref());
                self.outputs =
                    loaded.read(setup.outputs.iter().map(|output| &output.name), exec)?;
                let kind = self.reference_kind.clone();
                let is_independent = kind == Reference::Independent;
                let (mut verification, errors) =
                    verify::verify(setup, kind, reference, &self.outputs);
                if verification.wrong().is_none() {
                    let key = self.inputs.key(&self.spec, &expression::scope(&self.params));
                    let all = self.fingerprinter.of(
                        setup,
                        key,
                        &self.outputs,
                        &errors,
                        is_independent,
                    )?;
                    verification.fingerprints = Some(all.into());
                }
                to_raw_value(&verification)
            }
            SweepRequest::Picture { with_expected } => {
                let setup = &loaded?.setup;
                let images = setup.outputs.iter().filter_map(|output| {
                    let (name, bytes) = self.outputs.get_key_value(&output.name)?;
                    let expected = verify::expected(setup, self.reference.as_deref(), output);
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
