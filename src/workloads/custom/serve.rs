//! The child process, which alone parses, renders, compiles and runs a user's spec and shader.

use std::sync::mpsc::{Receiver, channel};

use anyhow::{Context, Result, anyhow};
use serde_json::value::{RawValue, to_raw_value};

use super::protocol::{Begin, Response, SetupRequest, SimulationRequest, parsing};
use super::setup::Caches;
use super::summary::{self, SpecSummary};
use super::sweep::Sweep;
use super::{command, draft, hazards, limits, spec};
use crate::base::files;
use crate::base::outcome::{Cancel, Skip, guarded};
use crate::engine::Exec;
use crate::gpu::Gpu;
use crate::gpu::list::DispatchList;

/// Takes requests on standard input until it closes.
pub(crate) fn serve() -> Result<()> {
    // Ctrl-C reaches the whole process group, and only the parent knows what it means.
    ctrlc::set_handler(|| {})?;
    let (sender, lines) = channel();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)).ok();
        // The parent has gone, and the server may be stuck in a kernel or waiting for a command.
        command::stop();
        std::process::exit(0);
    });
    let server = std::thread::Builder::new().stack_size(limits::STACK_BYTES);
    server.spawn(move || answer(&lines))?.join().map_err(|_| anyhow!("the server panicked"))?
}

fn answer(lines: &Receiver<String>) -> Result<()> {
    let mut gpu = None;
    for line in lines {
        response(guarded(|| {
            Ok(match serde_json::from_str(&line)? {
                SetupRequest::Identify { spec } => {
                    to_raw_value(&parsing(&files::name(&spec), || {
                        Ok(spec::identify(&summary::read_spec(&spec)?))
                    })?)
                }
                SetupRequest::Summarise { spec, name, selector } => {
                    to_raw_value(&SpecSummary::of(&spec, &name, &selector)?)
                }
                SetupRequest::Files { spec } => to_raw_value(&summary::files_of(&spec)?),
                SetupRequest::Draft { shader } => to_raw_value(&draft::draft_if_needed(&shader)?),
                SetupRequest::BeginSimulating(begin) => to_raw_value(&simulate(begin, lines)?),
                SetupRequest::OpenAdapter(name) => {
                    to_raw_value(&warm_up(gpu.insert(Gpu::open(Some(&name))?))?)
                }
                SetupRequest::Begin(begin) => {
                    to_raw_value(&sweep(gpu.as_ref().context("no adapter is open")?, begin, lines)?)
                }
            }?)
        }))
        .send()?;
    }
    Ok(())
}

/// A driver starts its compiler and its queue on their first use, which a spare process can do early.
fn warm_up(gpu: &Gpu) -> Result<()> {
    let (mut exec, mut list) = (Exec::new(Some(gpu), &Cancel::default())?, DispatchList::default());
    let buffer = list.output::<u32>("warm-up", 1);
    let loaded = exec.load(list)?;
    exec.reset(&loaded)?;
    exec.read::<u32>(&loaded, buffer, 1).map(drop)
}

fn response(outcome: Result<Box<RawValue>>) -> Response {
    match outcome {
        Ok(value) => Response::Done(value),
        Err(error) if error.is::<Skip>() => Response::Skipped(format!("{error:#}")),
        Err(error) => Response::Failed(format!("{error:#}")),
    }
}

fn sweep(gpu: &Gpu, begin: Begin, lines: &Receiver<String>) -> Result<()> {
    let mut sweep = Sweep::new(gpu, begin)?;
    Response::Done(to_raw_value(&())?).send()?;
    for line in lines {
        let outcome = guarded(|| sweep.handle(serde_json::from_str(&line)?));
        match outcome.inspect_err(|_| sweep.exec.begin_case()) {
            Err(error) if gpu.lost().is_some() => Response::Broken(format!("{error:#}")),
            outcome => response(outcome),
        }
        .send()?;
    }
    Ok(())
}

fn simulate(begin: Begin, lines: &Receiver<String>) -> Result<()> {
    let (specs, mut caches) =
        (begin.parse()?, Caches::new(begin.seed, u32::MAX.into(), begin.cache));
    Response::Done(to_raw_value(&())?).send()?;
    for line in lines {
        let checked = guarded(|| {
            let SimulationRequest { index: [spec, variant], params, budget } =
                serde_json::from_str(&line)?;
            let checked =
                hazards::check_without_gpu(&specs[spec][variant], &params, &mut caches, budget)?;
            Ok(to_raw_value(&checked)?)
        });
        response(checked).send()?;
    }
    Ok(())
}
