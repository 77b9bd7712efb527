//! The CPU search. Each tile of dot products is computed once, and updates the top k of both its
//! rows and its columns.
//!
//! The distance between unit rows is half their squared difference, which no shift changes. So rows that
//! all point one way are first centred, and the error of the f32 sums shrinks with what is left.

use anyhow::Result;
use parking_lot::Mutex;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::distance::{UnitRow, sum_over};
use super::problem::{PAIRWISE, selects};
use super::top_k::{Estimator, TopK};
use super::{Neighbours, Problem, verify};
use crate::base::outcome::Cancel;
use crate::engine::{Exec, Span, Trial, Verification};
use crate::report::{Job, Work};

/// The side of a tile, whose scores fit the second-level cache.
const BLOCK: usize = 192;
/// The columns stored together, dimension by dimension.
const PANEL: usize = 64;
/// The rows whose sums stay in registers together.
const STRIP: usize = 6;
/// The scores compared at once.
const COMPARE_LANES: usize = 16;
/// The rows whose mean is the centre. Any centre gives the right answer.
const CENTRE_ROWS: usize = 32;

type BlockTopK<'a> = TopK<'a, BLOCK>;

pub(crate) struct CpuTrial<'s> {
    problem: Problem<'s>,
    seed: u64,
    /// Unit rows less the centre, padded with zero rows to whole panels and strips.
    residuals: Vec<f32>,
    panels: Vec<[f32; PANEL]>,
    half_squares: Vec<f32>,
    answer: Neighbours,
}

/// The mean of some of the rows, if it is most of their length.
fn centre(rows: &[UnitRow<'_>], d: usize) -> Option<Vec<f64>> {
    let sample = rows.iter().step_by(rows.len().div_ceil(CENTRE_ROWS));
    let (share, mut mean) = (1.0 / sample.len() as f64, vec![0.0; d]);
    for row in sample {
        mean.iter_mut().zip(row.values()).for_each(|(mean, value)| *mean += share * value);
    }
    (mean.iter().map(|value| value * value).sum::<f64>() > 0.5).then_some(mean)
}

/// The positions of the scores that are within their thresholds.
#[inline(always)]
fn within(
    scores: &[f32; COMPARE_LANES],
    thresholds: &[f32; COMPARE_LANES],
) -> impl Iterator<Item = usize> + use<> {
    let mut bits = (0..COMPARE_LANES)
        .fold(0_u32, |bits, lane| bits | u32::from(scores[lane] <= thresholds[lane]) << lane);
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

/// One block of rows against another.
struct ScoreTile<'a, 'n> {
    trial: &'a CpuTrial<'a>,
    blocks: [usize; 2],
    /// Estimates of the distances.
    scores: &'a mut [[f32; BLOCK]],
    top_k: Option<&'a [Mutex<BlockTopK<'n>>]>,
}

impl WithSimd for ScoreTile<'_, '_> {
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
        match self.top_k {
            Some(top_k) => self.select(top_k, rows, columns),
            None => drop(std::hint::black_box(self.scores)),
        }
    }
}

impl ScoreTile<'_, '_> {
    /// Every sum runs in the same order, so equal rows get equal scores wherever they lie.
    #[inline(always)]
    fn multiply<S: Simd, const VECTORS: usize>(&mut self, simd: S, rows: usize, columns: usize) {
        let (d, width) = (self.trial.problem.d, VECTORS * S::F32_LANES);
        let [first_row, first_column] = self.blocks.map(|block| block * BLOCK);
        for column in (0..columns).step_by(width) {
            let panel = &self.trial.panels[(first_column + column) / PANEL * d..][..d];
            let (of_columns, _) =
                S::as_simd_f32s(&self.trial.half_squares[first_column + column..][..width]);
            for row in (0..rows).step_by(STRIP) {
                let strip: [_; STRIP] = std::array::from_fn(|i| {
                    &self.trial.residuals[(first_row + row + i) * d..][..d]
                });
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
                let of_rows = &self.trial.half_squares[first_row + row..][..STRIP];
                for (i, scores) in self.scores[row..][..STRIP].iter_mut().enumerate() {
                    let (scores, _) = S::as_mut_simd_f32s(&mut scores[column..][..width]);
                    for j in 0..VECTORS {
                        let both = simd.add_f32s(simd.splat_f32s(of_rows[i]), of_columns[j]);
                        scores[j] = simd.sub_f32s(both, sums[i][j]);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn select(&self, top_k: &[Mutex<BlockTopK<'_>>], rows: usize, columns: usize) {
        let [first_row, first_column] = self.blocks.map(|block| block * BLOCK);
        let runs = |row: usize| {
            self.scores[row].as_chunks::<COMPARE_LANES>().0[..columns.div_ceil(COMPARE_LANES)]
                .iter()
                .enumerate()
        };
        let mut of_rows = top_k[self.blocks[0]].lock();
        for row in 0..rows {
            for (run, scores) in runs(row) {
                for lane in within(scores, &[of_rows.thresholds[row]; COMPARE_LANES]) {
                    let column = run * COMPARE_LANES + lane;
                    if column < columns && first_column + column != first_row + row {
                        of_rows.push(row, scores[lane], first_column + column);
                    }
                }
            }
        }
        drop(of_rows);
        if first_row == first_column {
            return;
        }
        let mut of_columns = top_k[self.blocks[1]].lock();
        for row in 0..rows {
            for (run, scores) in runs(row) {
                for lane in within(scores, &of_columns.thresholds.as_chunks().0[run]) {
                    of_columns.push(run * COMPARE_LANES + lane, scores[lane], first_row + row);
                }
            }
        }
    }
}

impl<'s> CpuTrial<'s> {
    pub(crate) fn new(problem: Problem<'s>, seed: u64) -> Self {
        let rows = (problem.n() + STRIP).next_multiple_of(PANEL);
        Self {
            problem,
            seed,
            residuals: vec![0.0; rows * problem.d],
            half_squares: vec![0.0; rows],
            panels: vec![[0.0; PANEL]; rows / PANEL * problem.d],
            answer: Neighbours::poisoned(&problem),
        }
    }

    fn pack(&mut self, rows: &[UnitRow<'_>], centre: Option<&[f64]>) {
        let d = self.problem.d;
        let panels = (
            rows.par_chunks(PANEL),
            self.residuals.par_chunks_mut(PANEL * d),
            self.panels.par_chunks_mut(d),
            self.half_squares.par_chunks_mut(PANEL),
        );
        panels.into_par_iter().with_min_len(2).for_each(
            |(rows, residuals, panel, half_squares)| {
                for (column, (row, residual)) in
                    rows.iter().zip(residuals.chunks_mut(d)).enumerate()
                {
                    for (i, (value, line)) in row.values().zip(&mut *panel).enumerate() {
                        residual[i] = (value - centre.map_or(0.0, |centre| centre[i])) as f32;
                        line[column] = residual[i];
                    }
                    // A zero row counts as of unit length, in a direction that no other row has.
                    let square = centre.map_or(1.0, |_| {
                        sum_over(residual, residual, |a, b| a * b) + f64::from(row.is_zero())
                    });
                    half_squares[column] = (square / 2.0) as f32;
                }
            },
        );
    }

    fn search(&mut self, select: bool, cancel: &Cancel) -> Result<()> {
        let (Problem { d, k, .. }, rows) = (self.problem, UnitRow::all(&self.problem));
        let centre = centre(&rows, d);
        self.pack(&rows, centre.as_deref());
        let (n, arch, is_centred) = (rows.len(), Arch::new(), centre.is_some());
        let estimator = Estimator { rows: &rows, half_squares: &self.half_squares, is_centred, d };
        let blocks = n.div_ceil(BLOCK);
        let fresh = |block: usize| Mutex::new(BlockTopK::new(estimator, block * BLOCK, k));
        let top_k: Vec<_> =
            (0..if select { blocks } else { 0 }).into_par_iter().map(fresh).collect();
        // Each block meets itself and the half of the others that follow it round a ring.
        let reach = blocks / 2 + 1;
        let scores = || vec![[0.0; BLOCK]; n.next_multiple_of(STRIP).min(BLOCK)];
        (0..blocks * reach).into_par_iter().try_for_each_init(scores, |scores, index| {
            let (block, ahead) = (index / reach, index % reach);
            let met_from_the_other_side = 2 * ahead == blocks && block >= ahead;
            if !met_from_the_other_side {
                let (blocks, top_k) =
                    ([block, (block + ahead) % blocks], select.then_some(&top_k[..]));
                arch.dispatch(ScoreTile { trial: self, blocks, scores, top_k });
            }
            cancel.check()
        })?;
        let blocks = (
            top_k,
            self.answer.indices.par_chunks_mut(BLOCK * k),
            self.answer.distances.par_chunks_mut(BLOCK * k),
        );
        blocks.into_par_iter().for_each(|(top_k, indices, distances)| {
            let keys = top_k.into_inner().finish();
            for ((key, index), distance) in keys.into_iter().zip(indices).zip(distances) {
                (*index, *distance) = (key.index(), key.distance());
            }
        });
        Ok(())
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
