//! One geometry on one problem, on either side.

use std::cell::OnceCell;

use anyhow::{Context, Result};

use super::geometry::{Geometry, Goal, Strategy};
use super::gpu::Launcher;
use super::image::Images;
use super::reference::Reference;
use super::taps::ResizePlan;
use super::{cpu, pictures};
use crate::engine::{Exec, Span, Trial, Verification};
use crate::gpu::picture::Picture;
use crate::report::{Job, Work};

/// The detail that holds the id of the geometry that the selector chose.
pub const CHOICE: &str = "geometry";

pub struct Resizing<'s> {
    pub plan: &'s ResizePlan,
    pub input: &'s Images,
    pub reference: &'s OnceCell<Reference>,
    pub strategy: Strategy,
    pub geometry: Geometry,
    /// Absent on the CPU.
    pub launcher: Option<Launcher<'s>>,
    /// On the GPU, filled only when the output is wanted on the host.
    pub output: &'s mut Vec<f32>,
    pub is_wrong: bool,
}

impl Resizing<'_> {
    /// The entry that stands for its variant, and so gets what would slow a whole sweep down.
    fn is_headline(&self) -> bool {
        self.strategy == Strategy::Chosen(Goal::Throughput)
    }
}

impl Trial for Resizing<'_> {
    fn spans(&self) -> Vec<Span> {
        match self.launcher {
            Some(_) if self.is_headline() => vec![Span::DEVICE, Span::HOST],
            Some(_) => vec![Span::DEVICE],
            None => vec![Span::CPU],
        }
    }

    fn work(&self) -> Work {
        self.plan.problem.work(self.plan.rows_read())
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        if let Some(launcher) = &self.launcher {
            return launcher.outputs.iter().try_for_each(|output| exec.poison(output));
        }
        self.output.clear();
        self.output.resize(self.plan.problem.to.values(), f32::NAN);
        Ok(())
    }

    fn run(&mut self, span: Span, exec: &mut Exec<'_>) -> Result<()> {
        let input = &self.input.values;
        match &mut self.launcher {
            None => cpu::resize(self.plan, self.geometry, input, self.output, exec.cancel()),
            Some(launcher) if span == Span::HOST => {
                launcher.upload(input, exec)?;
                launcher.run(exec)?;
                launcher.read_into(self.output, exec)
            }
            Some(launcher) => launcher.run(exec),
        }
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        let (problem, input) = (&self.plan.problem, self.input);
        let reference = match self.reference.get() {
            Some(reference) => reference,
            None => {
                let made = Reference::new(problem, &input.values, input.peak(), exec.cancel())?;
                self.reference.get_or_init(|| made)
            }
        };
        let mut verification = match &mut self.launcher {
            None => reference.check(problem, self.output),
            Some(launcher) => match launcher.largest_error(reference, exec)? {
                error if reference.accepts(error) => reference.verification(error),
                _ => {
                    launcher.read_into(self.output, exec)?;
                    reference.check(problem, self.output)
                }
            },
        };
        self.is_wrong = verification.wrong().is_some();
        if let Strategy::Chosen(_) = self.strategy {
            verification.detail(CHOICE, &self.geometry.to_string())?;
        }
        Ok(verification)
    }

    fn pictures(&self) -> Result<Vec<Picture>> {
        let Some(launcher) = &self.launcher else { return Ok(Vec::new()) };
        pictures::of(&self.plan.problem, self.input, launcher, self.is_headline() || self.is_wrong)
    }

    fn write_answers(&mut self, job: &Job, exec: &mut Exec<'_>) -> Result<()> {
        if let Some(launcher) = &self.launcher {
            launcher.read_into(self.output, exec)?;
        }
        let path = job.output("output").context("no --output was given")?;
        self.input.save_resized(self.plan.problem.to, self.output, path)
    }
}
