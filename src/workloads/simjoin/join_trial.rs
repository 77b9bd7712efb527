//! The whole join as a case to time and verify.

use anyhow::Result;

use super::device::{DeviceJoin, gpu_probes_faster};
use super::join::{Join, Pair};
use super::problem::Problem;
use super::reference::Audit;
use super::{pairs, parity};
use crate::engine::{Exec, Span, Trial, Verification};
use crate::report::{Job, Work};

/// The CPU's pairs at one threshold, with brute force's verdict on them. Every variant is held to
/// them, the CPU's own runs too.
pub(crate) struct Exact {
    threshold: f64,
    pairs: Vec<Pair>,
    audit: Audit,
}

pub(crate) struct JoinTrial<'s> {
    problem: &'s Problem,
    exact: &'s mut Option<Exact>,
    threshold: f64,
    join: Join,
    device: Option<DeviceJoin>,
}

impl<'s> JoinTrial<'s> {
    pub(crate) fn on_cpu(
        problem: &'s Problem,
        exact: &'s mut Option<Exact>,
        threshold: f64,
    ) -> Self {
        Self { problem, exact, threshold, join: Join::default(), device: None }
    }

    /// Moves the filter to the GPU, and the candidates too if `probe` says so or that is faster.
    pub(crate) fn on_gpu(
        mut self,
        exact: bool,
        probe: Option<bool>,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        // This index only sizes the buffers; every timed run builds its own.
        self.join.prepare(&self.problem.corpus, self.threshold, exec)?;
        let (Join { rows, index, .. }, gpu) = (&self.join, &exec.gpu()?.capabilities);
        let probe = probe.unwrap_or_else(|| gpu_probes_faster(gpu, index));
        self.device = Some(DeviceJoin::new(rows, index, exact, probe, exec)?);
        Ok(self)
    }
}

impl Trial for JoinTrial<'_> {
    fn spans(&self) -> Vec<Span> {
        vec![if self.device.is_some() { Span::HOST } else { Span::CPU }]
    }

    fn work(&self) -> Work {
        Work { items: self.problem.corpus.rows() as f64, ..Work::default() }
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        self.join.pairs.clear();
        self.join.rows.weights.fill(f64::NAN);
        self.device.as_ref().map_or(Ok(()), |device| device.reset(exec))
    }

    fn run(&mut self, _: Span, exec: &mut Exec<'_>) -> Result<()> {
        self.join.run(&self.problem.corpus, self.threshold, self.device.as_mut(), exec)
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        let (problem, threshold, join) = (self.problem, self.threshold, &self.join);
        let exact = match self.exact.take().filter(|exact| exact.threshold == threshold) {
            Some(exact) => exact,
            None => {
                let pairs = problem.exact_pairs(threshold, exec.cancel())?;
                let audit =
                    problem.reference().audit(&pairs, threshold, problem.seed, exec.cancel())?;
                Exact { threshold, pairs, audit }
            }
        };
        let exact = self.exact.insert(exact);
        let mut out = exact.audit.verification();
        out.metric("pairs", join.pairs.len() as f64);
        out.metric("candidates", join.candidates as f64);
        out.detail("hits", &join.index.hits)?;
        if self.device.as_ref().is_some_and(|device| !device.exact) {
            let drift = parity::check_rounded(
                &exact.pairs,
                &join.pairs,
                &problem.unit,
                threshold,
                &mut out,
            );
            out.detail("drift", &drift)?;
        } else {
            parity::check_identical(&exact.pairs, &join.pairs, &mut out);
        }
        if let Some(device) = &self.device {
            out.detail("probed_on_gpu", &device.probes())?;
        }
        if out.wrong().is_none() {
            out.detail("pair_sample", &pairs::sample(&join.pairs))?;
        }
        Ok(out)
    }

    fn write_answers(&mut self, job: &Job, _: &mut Exec<'_>) -> Result<()> {
        job.output("pairs").map_or(Ok(()), |path| pairs::write_csv(&self.join.pairs, path))
    }
}
