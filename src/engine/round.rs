//! One round of one case: prepare, warm up, verify, sample.

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::exec::{Exec, Timing};
use super::sampling::{Sampled, SamplingPolicy};
use super::wake::Waker;
use crate::engine::{Session, Span, Trial};
use crate::gpu::picture::Picture;
use crate::report::{Case, CaseKey, Clock, Job, Round};

/// Larger than the last-level cache of current GPUs and most CPUs.
const EVICTION_BYTES: usize = 256 << 20;

pub(super) struct RoundRunner<'g> {
    pub exec: Exec<'g>,
    pub policy: SamplingPolicy,
    waker: Waker,
    eviction_memory: Vec<u8>,
}

impl<'g> RoundRunner<'g> {
    pub(crate) fn new(exec: Exec<'g>, policy: SamplingPolicy) -> Self {
        Self { exec, policy, waker: Waker::default(), eviction_memory: Vec::new() }
    }

    /// The case with its verdict and, unless that is `wrong`, its first round.
    pub(crate) fn first_round(
        &mut self,
        session: &mut dyn Session,
        key: &CaseKey,
    ) -> Result<(Case, Vec<Picture>)> {
        let mut case = Case::new(key.clone());
        self.exec.begin_case();
        let start = self.exec.now();
        let mut trial = session.prepare(key, &mut self.exec)?;
        let compiling = self.exec.compile_seconds();
        let setup = self.exec.now() - start - compiling;
        let buffer_bytes = self.exec.buffer_bytes();
        case.work = trial.work();

        let (policy, start) = (self.policy, self.exec.now());
        let (refusal, checking) = (trial.check()?, self.exec.now() - start);
        let mut warm = None;
        if let Some(refusal) = refusal {
            refusal.record(&mut case);
        } else {
            // The verified run comes after the warm-up, so that state left by a run is caught too.
            warm = Some(policy.warm_up(&mut Running { runner: self, trial: &mut *trial })?);
            let start = self.exec.now();
            trial.verify(&mut self.exec)?.record(&mut case);
            case.set_metric("verify_seconds", self.exec.now() - start);
        }
        if case.hazards.is_some() {
            case.set_metric("check_seconds", checking);
        }
        case.set_metric("setup_seconds", setup);
        (case.kernel_hash, case.input_hash) = self.exec.hashes();
        case.ran_kernels = self.exec.ran_kernels();
        if case.ran_kernels {
            case.set_metric("compile_seconds", compiling);
            case.set_metric("gpu_memory", buffer_bytes as f64);
        }
        let pictures = trial.pictures()?;
        for picture in pictures.iter().filter(|picture| picture.stored) {
            case.thumbnails.push(self.exec.thumbnail(picture)?);
        }
        if let Some(warm) = warm.filter(|_| case.is_ok()) {
            case.clock = Some(warm.clock);
            case.push_round(policy.sample(
                &mut Running { runner: self, trial: &mut *trial },
                0,
                warm,
            )?);
        }
        Ok((case, pictures))
    }

    pub(crate) fn later_round(
        &mut self,
        session: &mut dyn Session,
        key: &CaseKey,
        round: u32,
    ) -> Result<Round> {
        self.exec.begin_case();
        let mut trial = session.prepare(key, &mut self.exec)?;
        let (policy, mut running) = (self.policy, Running { runner: self, trial: &mut *trial });
        let warm = policy.warm_up(&mut running)?;
        policy.sample(&mut running, round, warm)
    }

    /// Runs the case once more, verifies that very output, and writes it.
    pub(crate) fn write_answers(
        &mut self,
        session: &mut dyn Session,
        key: &CaseKey,
        job: &Job,
    ) -> Result<()> {
        self.exec.begin_case();
        let mut trial = session.prepare(key, &mut self.exec)?;
        trial.reset(&mut self.exec)?;
        let headline = trial.spans()[0];
        self.time(&mut *trial, headline, 1)?;
        if let Some(reason) = trial.verify(&mut self.exec)?.wrong() {
            bail!("{key} was wrong when run for its answer: {reason}");
        }
        trial.write_answers(job, &mut self.exec)
    }

    pub(crate) fn wake_gpu(&mut self) -> Result<()> {
        self.waker.wake(&mut self.exec)
    }

    /// The time of one run, averaged over `batch` of them.
    fn time(&mut self, trial: &mut dyn Trial, span: Span, batch: u32) -> Result<Timing> {
        if self.policy.cold_cache {
            self.evict_caches(span)?;
        }
        let mut timing = trial.measure(span, batch, &mut self.exec)?;
        for seconds in timing.stages.values_mut().chain([&mut timing.seconds]) {
            // Picoseconds are finer than any clock, and keep the file short.
            *seconds = (*seconds / f64::from(batch) * 1e12).round() / 1e12;
        }
        Ok(timing)
    }

    fn evict_caches(&mut self, span: Span) -> Result<()> {
        if span == Span::CPU {
            self.eviction_memory.resize(EVICTION_BYTES, 0);
            self.eviction_memory
                .par_chunks_mut(64)
                .for_each(|line| line[0] = line[0].wrapping_add(1));
            return Ok(());
        }
        self.exec.evict_gpu_caches(EVICTION_BYTES)
    }
}

/// A trial on the real clocks.
struct Running<'r, 'g> {
    runner: &'r mut RoundRunner<'g>,
    trial: &'r mut dyn Trial,
}

impl Sampled for Running<'_, '_> {
    fn spans(&self) -> Vec<Span> {
        self.trial.spans()
    }

    fn now(&self) -> f64 {
        self.runner.exec.now()
    }

    fn wake(&mut self, span: Span) -> Result<()> {
        let uses_gpu = span.clock == Clock::Device || self.runner.exec.ran_kernels();
        if uses_gpu { self.runner.wake_gpu() } else { Ok(()) }
    }

    fn reset(&mut self) -> Result<()> {
        self.trial.reset(&mut self.runner.exec)
    }

    fn time(&mut self, span: Span, batch: u32) -> Result<Timing> {
        self.runner.time(self.trial, span, batch)
    }
}
