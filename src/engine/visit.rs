//! One round of one case: prepare, warm up, verify, sample.

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::exec::{Exec, Timing};
use super::sampling::Policy;
use super::wake::Waker;
use crate::engine::{Session, Span, Trial};
use crate::gpu::picture::Picture;
use crate::report::{Case, CaseKey, Clock, Job, Round};

/// Larger than the last-level cache of current GPUs and most CPUs.
const EVICTION_BYTES: usize = 256 << 20;

const LONGER_THAN_COMPILING: f64 = 20.0;

pub struct Visitor<'g> {
    pub exec: Exec<'g>,
    pub policy: Policy,
    waker: Waker,
    eviction_buffer: Option<wgpu::Buffer>,
    eviction_memory: Vec<u8>,
}

impl<'g> Visitor<'g> {
    pub fn new(exec: Exec<'g>, policy: Policy) -> Self {
        Self {
            exec,
            policy,
            waker: Waker::default(),
            eviction_buffer: None,
            eviction_memory: Vec::new(),
        }
    }

    /// The case with its verdict and, unless that is `wrong`, its first round.
    pub fn first_round(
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

        // The verified run comes after the warm-up, so that state left by a run is caught too.
        let headline = trial.spans()[0];
        let (timing, counts) = self.warm_up(&mut *trial, headline)?;
        let start = self.exec.now();
        trial.verify(&mut self.exec)?.record(&mut case);
        case.set_metric("verify_seconds", self.exec.now() - start);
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
        if case.is_ok() {
            case.clock = Some(timing.clock);
            case.push_round(self.sample(&mut *trial, 0, timing, counts)?);
        }
        Ok((case, pictures))
    }

    pub fn later_round(
        &mut self,
        session: &mut dyn Session,
        key: &CaseKey,
        round: u32,
    ) -> Result<Round> {
        self.exec.begin_case();
        let mut trial = session.prepare(key, &mut self.exec)?;
        let headline = trial.spans()[0];
        let (timing, counts) = self.warm_up(&mut *trial, headline)?;
        self.sample(&mut *trial, round, timing, counts)
    }

    /// Runs the case once more, verifies that very output, and writes it.
    pub fn write_answers(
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

    /// Warms up, and ends with one run on freshly reset buffers. Returns that run's time, and
    /// whether it was long enough to count as a sample.
    fn warm_up(&mut self, trial: &mut dyn Trial, span: Span) -> Result<(Timing, bool)> {
        self.wake_for(span)?;
        let mut done = 0;
        loop {
            trial.reset(&mut self.exec)?;
            let timing = self.time(trial, span, 1)?;
            // A driver may compile on first use, and a software one counts that as device time.
            let slow = self.policy.is_slow(timing.seconds);
            let settled = done > 0 || span == Span::CPU || timing.seconds > LONGER_THAN_COMPILING;
            if self.policy.warmup.map_or(done >= 2 || slow && settled, |wanted| done >= wanted) {
                return Ok((timing, slow));
            }
            done += 1;
        }
    }

    fn sample(
        &mut self,
        trial: &mut dyn Trial,
        index: u32,
        warm: Timing,
        counts: bool,
    ) -> Result<Round> {
        let mut round = Round::default();
        let headline_clock = warm.clock;
        let mut warm = Some(warm);
        for span in trial.spans() {
            let headline = warm.is_some();
            self.wake_for(span)?;
            let first = match warm.take() {
                Some(timing) => timing,
                None => self.time(trial, span, 1)?,
            };
            let batch = if span.batchable { self.policy.batch_for(first.seconds) } else { 1 };
            let counts = counts && self.policy.is_slow(first.seconds);
            let head_start = if counts { first.seconds } else { 0.0 };
            let mut next = counts.then_some(first);
            let (mut samples, start) = (Vec::new(), self.exec.now() - head_start);
            while next.is_some()
                || !self.policy.is_enough(&samples, self.exec.now() - start, index, headline)
            {
                let timing = match next.take() {
                    Some(timing) => timing,
                    None => self.time(trial, span, batch)?,
                };
                samples.push(timing.seconds);
                if headline {
                    if timing.clock != headline_clock {
                        bail!("the adapter's timestamps stopped working during the case");
                    }
                    for (stage, seconds) in timing.stages {
                        round.spans.entry(stage.to_owned()).or_default().push(seconds);
                    }
                }
            }
            if headline {
                (round.samples, round.batch) = (samples, (batch > 1).then_some(batch));
            } else {
                round.spans.insert(span.name.to_owned(), samples);
            }
        }
        Ok(round)
    }

    pub fn wake_gpu(&mut self) -> Result<()> {
        self.waker.wake(&mut self.exec)
    }

    fn wake_for(&mut self, span: Span) -> Result<()> {
        let uses_gpu = span.clock == Clock::Device || self.exec.ran_kernels();
        if uses_gpu { self.wake_gpu() } else { Ok(()) }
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
        let gpu = self.exec.gpu()?;
        let buffer = match self.eviction_buffer.take() {
            Some(buffer) => buffer,
            None => gpu.buffer(gpu.capabilities.max_buffer_bytes().min(EVICTION_BYTES as u64))?,
        };
        self.exec.fill(self.eviction_buffer.insert(buffer), 1)
    }
}
