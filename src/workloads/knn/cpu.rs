//! The CPU search. Each tile of dot products is computed once, and offered to its rows and columns.

use anyhow::Result;
use parking_lot::Mutex;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::problem::{PAIRWISE, selects};
use super::{Neighbours, Problem, verify};
use crate::engine::Exec;
use crate::outcome::Cancel;
use crate::report::{Job, Work};
use crate::workloads::{Span, Trial, Verification};

/// The side of a tile, whose scores fit the second-level cache.
const BLOCK: usize = 192;
/// The columns stored together, dimension by dimension.
const PANEL: usize = 64;
/// The rows whose sums stay in registers together.
const STRIP: usize = 6;
/// The scores compared at once.
const RUN: usize = 16;

pub struct CpuTrial<'s> {
    problem: Problem<'s>,
    seed: u64,
    /// Unit rows, padded with zero rows to whole panels and strips.
    unit: Vec<f32>,
    panels: Vec<[f32; PANEL]>,
    answer: Neighbours,
}

/// The nearest so far of one block of rows.
struct Nearest {
    /// For each row, k sorted keys: a distance's bits, then an index.
    keys: Vec<u64>,
    /// The cosine below which a row has no interest. Padding has none in any.
    bars: [f32; BLOCK],
    k: usize,
}

fn key(distance: f32, index: usize) -> u64 {
    u64::from(distance.clamp(0.0, 2.0).to_bits()) << 32 | index as u64
}

fn distance(key: u64) -> f32 {
    f32::from_bits((key >> 32) as u32)
}

impl Nearest {
    fn new(rows: usize, k: usize) -> Self {
        let bars = std::array::from_fn(|row| if row < rows { f32::MIN } else { f32::MAX });
        Self { keys: vec![key(2.0, u32::MAX as usize); rows * k], bars, k }
    }

    #[inline(always)]
    fn offer(&mut self, row: usize, cosine: f32, index: usize) {
        let (keys, key) = (&mut self.keys[row * self.k..][..self.k], key(1.0 - cosine, index));
        if key < keys[self.k - 1] {
            let at = keys.partition_point(|&other| other < key);
            keys.copy_within(at..self.k - 1, at + 1);
            keys[at] = key;
            // Lowered by the rounding of 1 - cosine, so that ties still get their say.
            let farthest = distance(keys[self.k - 1]);
            self.bars[row] = if farthest < 2.0 { 1.0 - farthest - f32::EPSILON } else { f32::MIN };
        }
    }
}

/// The positions of the scores that reach their bars.
#[inline(always)]
fn reaching(scores: &[f32; RUN], bars: &[f32; RUN]) -> impl Iterator<Item = usize> + use<> {
    let mut bits =
        (0..RUN).fold(0_u32, |bits, lane| bits | u32::from(scores[lane] >= bars[lane]) << lane);
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

/// One block of rows against another.
struct Tile<'a> {
    trial: &'a CpuTrial<'a>,
    blocks: [usize; 2],
    scores: &'a mut [[f32; BLOCK]],
    nearest: Option<&'a [Mutex<Nearest>]>,
}

impl WithSimd for Tile<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let n = self.trial.problem.n();
        let [rows, columns] = self.blocks.map(|block| (n - block * BLOCK).min(BLOCK));
        if S::REGISTER_COUNT >= 32 {
            self.multiply::<S, 4>(simd, rows, columns);
        } else {
            self.multiply::<S, 2>(simd, rows, columns);
        }
        match self.nearest {
            Some(nearest) => self.select(nearest, rows, columns),
            None => drop(std::hint::black_box(self.scores)),
        }
    }
}

impl Tile<'_> {
    /// Every sum runs in the same order, so equal rows get equal scores wherever they lie.
    #[inline(always)]
    fn multiply<S: Simd, const VECTORS: usize>(&mut self, simd: S, rows: usize, columns: usize) {
        let (d, width) = (self.trial.problem.d, VECTORS * S::F32_LANES);
        let [first_row, first_column] = self.blocks.map(|block| block * BLOCK);
        for column in (0..columns).step_by(width) {
            let panel = &self.trial.panels[(first_column + column) / PANEL * d..][..d];
            for row in (0..rows).step_by(STRIP) {
                let strip: [_; STRIP] =
                    std::array::from_fn(|i| &self.trial.unit[(first_row + row + i) * d..][..d]);
                let mut sums = [[simd.splat_f32s(0.0); VECTORS]; STRIP];
                for depth in 0..d {
                    let (vectors, _) = S::as_simd_f32s(&panel[depth][column % PANEL..][..width]);
                    for i in 0..STRIP {
                        let value = simd.splat_f32s(strip[i][depth]);
                        for j in 0..VECTORS {
                            sums[i][j] = simd.mul_add_e_f32s(value, vectors[j], sums[i][j]);
                        }
                    }
                }
                for (sums, scores) in sums.iter().zip(&mut self.scores[row..]) {
                    S::as_mut_simd_f32s(&mut scores[column..][..width]).0.copy_from_slice(sums);
                }
            }
        }
    }

    #[inline(always)]
    fn select(&self, nearest: &[Mutex<Nearest>], rows: usize, columns: usize) {
        let [first_row, first_column] = self.blocks.map(|block| block * BLOCK);
        let runs = |row: usize| {
            self.scores[row].as_chunks::<RUN>().0[..columns.div_ceil(RUN)].iter().enumerate()
        };
        let mut of_rows = nearest[self.blocks[0]].lock();
        for row in 0..rows {
            for (run, scores) in runs(row) {
                for lane in reaching(scores, &[of_rows.bars[row]; RUN]) {
                    let column = run * RUN + lane;
                    if column < columns && first_column + column != first_row + row {
                        of_rows.offer(row, scores[lane], first_column + column);
                    }
                }
            }
        }
        drop(of_rows);
        if first_row == first_column {
            return;
        }
        let mut of_columns = nearest[self.blocks[1]].lock();
        for row in 0..rows {
            for (run, scores) in runs(row) {
                for lane in reaching(scores, &of_columns.bars.as_chunks().0[run]) {
                    of_columns.offer(run * RUN + lane, scores[lane], first_row + row);
                }
            }
        }
    }
}

impl<'s> CpuTrial<'s> {
    pub fn new(problem: Problem<'s>, seed: u64) -> Self {
        let rows = (problem.n() + STRIP).next_multiple_of(PANEL);
        Self {
            problem,
            seed,
            unit: vec![0.0; rows * problem.d],
            panels: vec![[0.0; PANEL]; rows / PANEL * problem.d],
            answer: Neighbours::poisoned(&problem),
        }
    }

    fn normalise(&mut self) {
        let d = self.problem.d;
        let panels = (
            self.problem.points.par_chunks(PANEL * d),
            self.unit.par_chunks_mut(PANEL * d),
            self.panels.par_chunks_mut(d),
        );
        panels.into_par_iter().with_min_len(2).for_each(|(points, unit, panel)| {
            for (column, (point, unit)) in points.chunks(d).zip(unit.chunks_mut(d)).enumerate() {
                let shrink = verify::inverse_length(point);
                for ((&value, unit), line) in point.iter().zip(unit).zip(&mut *panel) {
                    *unit = (f64::from(value) * shrink) as f32;
                    line[column] = *unit;
                }
            }
        });
    }

    fn search(&mut self, select: bool, cancel: &Cancel) -> Result<()> {
        self.normalise();
        let (n, k, arch) = (self.problem.n(), self.problem.k, Arch::new());
        let blocks = n.div_ceil(BLOCK);
        let fresh = |block: usize| Mutex::new(Nearest::new((n - block * BLOCK).min(BLOCK), k));
        let nearest: Vec<_> = (0..if select { blocks } else { 0 }).map(fresh).collect();
        // Each block meets itself and the half of the others that follow it round a ring.
        let reach = blocks / 2 + 1;
        let scores = || vec![[0.0; BLOCK]; n.next_multiple_of(STRIP).min(BLOCK)];
        (0..blocks * reach).into_par_iter().try_for_each_init(scores, |scores, index| {
            let (block, ahead) = (index / reach, index % reach);
            let met_from_the_other_side = 2 * ahead == blocks && block >= ahead;
            if !met_from_the_other_side {
                let (blocks, nearest) =
                    ([block, (block + ahead) % blocks], select.then_some(&nearest[..]));
                arch.dispatch(Tile { trial: self, blocks, scores, nearest });
            }
            cancel.check()
        })?;
        self.gather(nearest);
        Ok(())
    }

    /// Writes the answer. Between close rows 1 - cos cancels to noise, so those distances are
    /// taken again as half the squared gap.
    fn gather(&mut self, nearest: Vec<Mutex<Nearest>>) {
        let Problem { d, k, .. } = self.problem;
        let unit = |row: usize| &self.unit[row * d..][..d];
        let blocks = (
            nearest,
            self.answer.indices.par_chunks_mut(BLOCK * k),
            self.answer.distances.par_chunks_mut(BLOCK * k),
        );
        blocks.into_par_iter().enumerate().for_each(|(block, (nearest, indices, distances))| {
            let mut keys = nearest.into_inner().keys;
            for (row, keys) in (block * BLOCK..).zip(keys.chunks_mut(k)) {
                for close in keys.iter_mut().take_while(|key| distance(**key) < 0.5) {
                    let other = *close as u32 as usize;
                    *close = key(
                        verify::sum_over(unit(row), unit(other), |a, b| (a - b) * (a - b)) as f32
                            / 2.0,
                        other,
                    );
                }
                keys.sort_unstable();
            }
            for ((key, index), out) in keys.into_iter().zip(indices).zip(distances) {
                (*index, *out) = (key as u32, distance(key));
            }
        });
    }
}

impl Trial for CpuTrial<'_> {
    fn spans(&self) -> Vec<Span> {
        vec![Span::CPU, Span::wall(PAIRWISE)]
    }

    fn work(&self) -> Work {
        self.problem.work()
    }

    fn reset(&mut self, _: &mut Exec<'_>) -> Result<()> {
        self.answer = Neighbours::poisoned(&self.problem);
        Ok(())
    }

    fn run(&mut self, span: Span, exec: &mut Exec<'_>) -> Result<()> {
        self.search(selects(span), exec.cancel())
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        verify(&self.problem, &self.answer, self.seed, exec.cancel())
    }

    fn write_answers(&mut self, job: &Job, _: &mut Exec<'_>) -> Result<()> {
        self.answer.write(&self.problem, job)
    }
}
