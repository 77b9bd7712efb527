//! The tables that the CPU and GPU kernels filter by, one for each axis.
//!
//! Positions are exact fractions, and the weights are rounded once, from f64. Taps past an edge
//! are folded into the window here, so that no kernel has a border to handle.

use std::f64::consts::PI;
use std::ops::Range;

use super::problem::{Mode, Problem};

pub(crate) struct Taps {
    /// For each output, the first of its `count` neighbouring sources. They never decrease.
    pub starts: Vec<u32>,
    pub count: usize,
    weights: Vec<f32>,
}

impl Taps {
    fn new(problem: &Problem, from: usize, to: usize) -> Self {
        let count = match problem.mode {
            Mode::Nearest | Mode::NearestExact => 1,
            Mode::Bilinear => 2,
            Mode::Bicubic => 4,
            Mode::Lanczos3 => 6,
            Mode::NearestBackward => from.div_ceil(to),
        }
        .min(from);
        let mut taps = Self { starts: Vec::new(), count, weights: Vec::new() };
        let (mut weights, mut folded) = (Vec::new(), vec![0.0; count]);
        let (from, to) = (from as i64, to as i64);
        for output in 0..to {
            weights.clear();
            let first = filter(problem, output, from, to, &mut weights);
            let start = first.clamp(0, from - count as i64);
            folded.fill(0.0);
            for (source, weight) in (first..).zip(&weights) {
                folded[(source.clamp(0, from - 1) - start) as usize] += weight;
            }
            taps.starts.push(start as u32);
            taps.weights.extend(folded.iter().map(|&weight| weight as f32));
        }
        taps
    }

    pub(crate) fn weights(&self, output: usize) -> &[f32] {
        &self.weights[output * self.count..][..self.count]
    }
}

/// Puts an output's weights into `weights`, and returns the source that the first belongs to.
fn filter(problem: &Problem, output: i64, from: i64, to: i64, weights: &mut Vec<f64>) -> i64 {
    let (numerator, denominator) = match problem.align_corners {
        true => (output * (from - 1), (to - 1).max(1)),
        false => ((2 * output + 1) * from - to, 2 * to),
    };
    let whole = numerator.div_euclid(denominator);
    let t = numerator.rem_euclid(denominator) as f64 / denominator as f64;
    match problem.mode {
        Mode::Nearest => {
            weights.push(1.0);
            output * from / to
        }
        Mode::NearestExact => {
            weights.push(1.0);
            (2 * output + 1) * from / (2 * to)
        }
        Mode::Bilinear => {
            weights.extend([1.0 - t, t]);
            whole
        }
        Mode::Bicubic => {
            let outer = |t: f64| -0.75 * t * (1.0 - t) * (1.0 - t);
            let inner = |t: f64| (1.25 * t - 2.25) * t * t + 1.0;
            weights.extend([outer(t), inner(t), inner(1.0 - t), outer(1.0 - t)]);
            whole - 1
        }
        Mode::Lanczos3 => {
            weights.extend((-2..=3).map(|offset| match PI * (offset as f64 - t) {
                _ if !(0..from).contains(&(whole + offset)) => 0.0,
                0.0 => 1.0,
                angle => 3.0 * angle.sin() * (angle / 3.0).sin() / (angle * angle),
            }));
            let total: f64 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= total);
            whole - 2
        }
        Mode::NearestBackward => {
            let [first, end] = [output, output + 1].map(|edge| (edge * from + to - 1) / to);
            weights.resize((end - first) as usize, 1.0);
            first
        }
    }
}

/// A problem with its tables. Rows are counted through the whole batch, as in one tall image.
pub(crate) struct ResizePlan {
    pub problem: Problem,
    pub across: Taps,
    pub down: Taps,
}

impl ResizePlan {
    pub(crate) fn new(problem: Problem) -> Self {
        let Problem { from, to, .. } = problem;
        let across = Taps::new(&problem, from.width, to.width);
        Self { problem, across, down: Taps::new(&problem, from.height, to.height) }
    }

    /// An output row's first source row, and its weights.
    pub(crate) fn row(&self, row: usize) -> (usize, &[f32]) {
        let Problem { from, to, .. } = self.problem;
        let (image, y) = (row / to.height, row % to.height);
        (image * from.height + self.down.starts[y] as usize, self.down.weights(y))
    }

    /// The source rows that these output rows read.
    pub(crate) fn source_rows(&self, rows: Range<usize>) -> Range<usize> {
        self.row(rows.start).0..self.row(rows.end - 1).0 + self.down.count
    }

    /// The source pixels of a row that these output pixels read.
    pub(crate) fn source_pixels(&self, pixels: Range<usize>) -> Range<usize> {
        let start = |pixel: usize| self.across.starts[pixel] as usize;
        start(pixels.start)..start(pixels.end - 1) + self.across.count
    }

    /// How many rows of each image are read at all.
    pub(crate) fn rows_read(&self) -> usize {
        let Taps { starts, count, .. } = &self.down;
        count
            + starts
                .windows(2)
                .map(|pair| ((pair[1] - pair[0]) as usize).min(*count))
                .sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taps(mode: Mode, from: usize, to: usize) -> Taps {
        Taps::new(&Problem::new([1, 1, from, 1], [1, to], mode, false).unwrap(), from, to)
    }

    #[test]
    fn taps_past_an_edge_fold_into_the_window() {
        let taps = taps(Mode::Bilinear, 2, 4);
        assert_eq!(taps.starts, [0; 4]);
        assert_eq!(taps.weights, [1.0, 0.0, 0.75, 0.25, 0.25, 0.75, 0.0, 1.0]);
    }

    #[test]
    fn windows_stay_inside_the_source_and_keep_its_total_weight() {
        for mode in Mode::ALL {
            for (from, to) in [(1, 5), (3, 2), (7, 19), (50, 3)] {
                let taps = taps(mode, from, to);
                assert!(
                    taps.starts.is_sorted() && taps.starts[to - 1] as usize + taps.count <= from
                );
                let expected = if mode == Mode::NearestBackward { from } else { to };
                let total: f32 = taps.weights.iter().sum();
                assert!((total - expected as f32).abs() < 1e-4, "{mode:?}, {from} to {to}");
            }
        }
    }

    #[test]
    fn shrinking_reads_only_the_rows_under_its_taps() {
        let rows_read = |mode| {
            ResizePlan::new(Problem::new([2, 40, 1, 1], [5, 1], mode, false).unwrap()).rows_read()
        };
        assert_eq!([Mode::Nearest, Mode::Bilinear, Mode::Bicubic].map(rows_read), [5, 10, 20]);
    }
}
