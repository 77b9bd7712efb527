//! The verify step alone: f32 dot products over random pairs of rows.

use anyhow::Result;
use rand::RngExt;
use rayon::prelude::*;

use super::device::{DeviceRows, dots_command, dots_shader};
use super::problem::Problem;
use super::rows::{PREFETCHED, UnitRows};
use crate::base::outcome::Cancel;
use crate::base::random::generator;
use crate::base::{host, stats};
use crate::engine::{Exec, Span, Trial, Verification, sample_indices};
use crate::gpu::LoadedList;
use crate::gpu::list::{DispatchList, ResourceId, ResourceRole, SectionId, Word};
use crate::report::Work;
use crate::skip;

/// Pairs in one buffer, which every adapter can bind.
const PAIRS_PER_BUFFER: usize = 1 << 23;
const PAIRS_PER_TASK: usize = 4096;
/// How many entries the check against f64 may visit.
const CHECKED_ENTRIES: f64 = 2e7;
/// A dimension and a weight.
const ENTRY_BYTES: f64 = 8.0;

/// Seeded pairs of different rows, of which there must be two.
pub(crate) fn random_pairs(rows: usize, count: usize, seed: u64) -> Vec<[u32; 2]> {
    let mut pairs = vec![[0; 2]; count];
    pairs.par_chunks_mut(1 << 16).enumerate().for_each(|(block, pairs)| {
        // The generated corpus uses the low streams.
        let mut random = generator(seed, !(block as u64));
        pairs.fill_with(|| {
            let (i, j) =
                (random.random_range(0..rows as u32), random.random_range(0..rows as u32 - 1));
            [i, j + u32::from(j >= i)]
        });
    });
    pairs
}

/// What every variant works on.
pub(crate) struct DotInput {
    pub pairs: Vec<[u32; 2]>,
    weights: Vec<f32>,
    entries: f64,
}

impl DotInput {
    pub(crate) fn new(problem: &Problem, count: usize) -> Result<Self> {
        let unit = &problem.unit;
        if unit.spans.len() < 2 {
            skip!("a pair needs two rows");
        }
        host::require_memory(count as f64 * 28.0)?;
        let (pairs, mut weights) =
            (random_pairs(unit.spans.len(), count, problem.seed), Vec::new());
        unit.round_weights(&mut weights);
        let entries: usize = pairs.par_iter().map(|&[i, j]| unit.length(i) + unit.length(j)).sum();
        Ok(Self { pairs, weights, entries: entries as f64 })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    Serial,
    Parallel,
    Resident,
    Uploaded,
}

/// As many pairs as one buffer holds.
struct PairChunk {
    pairs: ResourceId,
    scores: ResourceId,
    section: SectionId,
}

struct DeviceDots {
    loaded: LoadedList,
    chunks: Vec<PairChunk>,
}

impl DeviceDots {
    fn new(unit: &UnitRows, all_pairs: &[[u32; 2]], exec: &mut Exec<'_>) -> Result<Self> {
        let (mut list, mut chunks) = (DispatchList::default(), Vec::new());
        let mut rows = DeviceRows::new(unit, ResourceRole::Input, &mut list);
        let estimate = list.estimate();
        for count in all_pairs.chunks(PAIRS_PER_BUFFER).map(<[_]>::len) {
            let pairs = list.input::<[u32; 2]>("pairs", count);
            let scores = list.output::<f32>("scores", count);
            let buffers = [&rows.buffers[..], &[pairs, scores]].concat();
            let pass = list.pass(dots_shader(false)?, &buffers);
            let [count, no_cut_off @ ..] = [count as u32, 0, 0].map(Word::Const);
            let section = list.section(vec![dots_command(pass, estimate, count, no_cut_off)]);
            chunks.push(PairChunk { pairs, scores, section });
        }
        let loaded = exec.load(list)?;
        rows.upload(unit, &loaded, exec)?;
        for (chunk, pairs) in chunks.iter().zip(all_pairs.chunks(PAIRS_PER_BUFFER)) {
            exec.initialise(&loaded, chunk.pairs, pairs)?;
        }
        Ok(Self { loaded, chunks })
    }
}

pub(crate) struct DotTrial<'s> {
    problem: &'s Problem,
    input: &'s DotInput,
    method: Method,
    scores: Vec<f32>,
    /// Absent on the CPU.
    device: Option<DeviceDots>,
}

impl<'s> DotTrial<'s> {
    pub(crate) fn new(
        problem: &'s Problem,
        input: &'s DotInput,
        method: Method,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let on_gpu = matches!(method, Method::Resident | Method::Uploaded);
        let device =
            on_gpu.then(|| DeviceDots::new(&problem.unit, &input.pairs, exec)).transpose()?;
        let scores = vec![0.0; input.pairs.len()];
        Ok(Self { problem, input, method, scores, device })
    }

    fn on_cpu(&self, scores: &mut [f32], parallel: bool, cancel: &Cancel) -> Result<()> {
        let (unit, DotInput { pairs, weights, .. }) = (&self.problem.unit, self.input);
        let task = |(scores, pairs): (&mut [f32], &[[u32; 2]])| {
            for (scores, pairs) in scores.chunks_mut(PREFETCHED).zip(pairs.chunks(PREFETCHED)) {
                unit.prefetch(weights, pairs);
                scores
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(score, &pair)| *score = unit.dot(weights, pair));
            }
            cancel.check()
        };
        match parallel {
            true => scores
                .par_chunks_mut(PAIRS_PER_TASK)
                .zip(pairs.par_chunks(PAIRS_PER_TASK))
                .try_for_each(task),
            false => scores
                .chunks_mut(PAIRS_PER_TASK)
                .zip(pairs.chunks(PAIRS_PER_TASK))
                .try_for_each(task),
        }
    }
}

impl Trial for DotTrial<'_> {
    fn spans(&self) -> Vec<Span> {
        vec![match self.method {
            Method::Serial | Method::Parallel => Span::CPU,
            Method::Resident => Span::DEVICE,
            Method::Uploaded => Span::HOST,
        }]
    }

    fn work(&self) -> Work {
        let items = self.input.pairs.len() as f64;
        let working_set = ENTRY_BYTES * self.input.weights.len() as f64 + 12.0 * items;
        Work { items, bytes: ENTRY_BYTES * self.input.entries, working_set, ..Work::default() }
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        self.scores.fill(f32::NAN);
        self.device.as_ref().map_or(Ok(()), |device| exec.reset(&device.loaded))
    }

    fn run(&mut self, _: Span, exec: &mut Exec<'_>) -> Result<()> {
        let Some(DeviceDots { loaded, chunks }) = &self.device else {
            let mut scores = std::mem::take(&mut self.scores);
            self.on_cpu(&mut scores, self.method == Method::Parallel, exec.cancel())?;
            self.scores = scores;
            return Ok(());
        };
        for (chunk, pairs) in chunks.iter().zip(self.input.pairs.chunks(PAIRS_PER_BUFFER)) {
            if self.method == Method::Uploaded {
                exec.upload(loaded, chunk.pairs, pairs)?;
            }
            exec.run_section(loaded, chunk.section, &[])?;
        }
        Ok(())
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        if let Some(DeviceDots { loaded, chunks }) = &self.device {
            for (chunk, scores) in chunks.iter().zip(self.scores.chunks_mut(PAIRS_PER_BUFFER)) {
                exec.read_into(loaded, chunk.scores, scores)?;
            }
        }
        let (pairs, unit, reference) =
            (&self.input.pairs, &self.problem.unit, self.problem.reference());
        let wanted = pairs.len() as f64 * CHECKED_ENTRIES / self.input.entries.max(1.0);
        let checked = sample_indices(pairs.len(), (wanted as usize).max(16), self.problem.seed);
        // The margin scales with the terms' magnitudes, or any small number would pass for a tiny
        // score. A GPU may flush each subnormal term to zero.
        let flushed = f64::from(f32::MIN_POSITIVE / f32::EPSILON);
        let add = |(sum, size): (f64, f64), term: f64| (sum + term, size + term.abs());
        let exact = |&at: &usize| reference.products(pairs[at]).fold((0.0, flushed), add);
        let expected: Vec<_> = checked.par_iter().map(exact).collect();
        let mut verification = Verification::new(checked.len(), pairs.len(), "pairs");
        let mut expect = |at: usize, expected: f64, margins: f64| {
            let ([i, j], margin) = (pairs[at], margins * unit.f32_margin(pairs[at]));
            verification.expect_close(
                format_args!("pair ({i}, {j})"),
                expected,
                self.scores[at].into(),
                margin,
            )
        };
        let errors =
            checked.iter().zip(expected).map(|(&at, (expected, size))| expect(at, expected, size));
        let error = errors.fold(0.0, stats::worst);
        let mut difference = None;
        if self.device.is_some() {
            let mut on_cpu = vec![0.0; pairs.len()];
            self.on_cpu(&mut on_cpu, true, exec.cancel())?;
            let differing =
                on_cpu.iter().enumerate().filter(|&(at, &score)| score != self.scores[at]);
            difference = Some(
                differing.map(|(at, &score)| expect(at, score.into(), 2.0)).fold(0.0, stats::worst),
            );
        }
        verification.metric("dot_error", error);
        difference.inspect(|&difference| verification.metric("cpu_difference", difference));
        Ok(verification)
    }
}
