//! One geometry on one problem, on either side.

use std::cell::OnceCell;

use anyhow::{Context, Result};

use super::geometry::{Geometry, Goal, Strategy};
use super::gpu::DeviceResize;
use super::image::Images;
use super::reference::Reference;
use super::taps::ResizePlan;
use super::{cpu, pictures};
use crate::engine::{Exec, Span, Trial, Verification};
use crate::gpu::picture::Picture;
use crate::report::{Job, Work};

/// The detail that holds the id of the geometry that the selector chose.
pub(crate) const CHOICE: &str = "geometry";

pub(crate) struct ResizeTrial<'s> {
    pub plan: &'s ResizePlan,
    pub input: &'s Images,
    pub reference: &'s OnceCell<Reference>,
    pub strategy: Strategy,
    pub geometry: Geometry,
    /// Absent on the CPU.
    pub device: Option<DeviceResize<'s>>,
    /// On the GPU, filled only when the output is wanted on the host.
    pub output: &'s mut Vec<f32>,
    pub is_wrong: bool,
}

impl ResizeTrial<'_> {
    /// The entry that stands for its variant, and so gets what would slow a whole sweep down.
    fn is_headline(&self) -> bool {
        self.strategy == Strategy::Chosen(Goal::Throughput)
    }
}

impl Trial for ResizeTrial<'_> {
    fn spans(&self) -> Vec<Span> {
        match self.device {
            Some(_) if self.is_headline() => vec![Span::DEVICE, Span::HOST],
            Some(_) => vec![Span::DEVICE],
            None => vec![Span::CPU],
        }
    }

    fn work(&self) -> Work {
        self.plan.problem.work(self.plan.rows_read())
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        if let Some(device) = &self.device {
            return device.reset(exec);
        }
        self.output.clear();
        self.output.resize(self.plan.problem.to.values(), f32::NAN);
        Ok(())
    }

    fn run(&mut self, span: Span, exec: &mut Exec<'_>) -> Result<()> {
        let input = &self.input.values;
        match &mut self.device {
            None => cpu::resize(self.plan, self.geometry, input, self.output, exec.cancel()),
            Some(device) if span == Span::HOST => {
                device.upload(input, exec)?;
                device.run(exec)?;
                device.read_into(self.output, exec)
            }
            Some(device) => device.run(exec),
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
        let mut verification = match &mut self.device {
            None => reference.check(problem, self.output),
            Some(device) => match device.largest_error(reference, exec)? {
                error if reference.accepts(error) => reference.verification(error),
                _ => {
                    device.read_into(self.output, exec)?;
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
        let Some(device) = &self.device else { return Ok(Vec::new()) };
        pictures::of(&self.plan.problem, self.input, device, self.is_headline() || self.is_wrong)
    }

    fn write_answers(&mut self, job: &Job, exec: &mut Exec<'_>) -> Result<()> {
        if let Some(device) = &self.device {
            device.read_into(self.output, exec)?;
        }
        let path = job.output("output").context("no --output was given")?;
        self.input.save_resized(self.plan.problem.to, self.output, path)
    }
}
