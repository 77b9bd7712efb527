//! Transforms on the CPU, with the rows shared among the cores.

use std::sync::Arc;

use anyhow::Result;
use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::{Fft, FftDirection};

use super::network::Network;
use super::signal::Rows;
use crate::base::outcome::Cancel;

/// Less than this is not worth waking another core for, and Cancel is checked this often.
const PIECE_POINTS: usize = 1 << 14;

pub(crate) enum Algorithm {
    Rustfft(Arc<dyn Fft<f32>>),
    Butterfly(Network<f32>, FftDirection),
}

pub(crate) struct HostTransform {
    algorithm: Algorithm,
    /// One for each task, made ahead so that no run allocates.
    scratch: Vec<Vec<Complex32>>,
}

impl HostTransform {
    pub(crate) fn new(algorithm: Algorithm, input: Rows<'_>) -> Self {
        let length = match &algorithm {
            Algorithm::Rustfft(fft) => {
                fft.get_inplace_scratch_len().max(fft.get_immutable_scratch_len())
            }
            Algorithm::Butterfly(..) => 0,
        };
        let most = input.count().min(4 * rayon::current_num_threads());
        let tasks = (input.count() * input.n / PIECE_POINTS).clamp(1, most);
        Self { algorithm, scratch: vec![vec![Complex32::ZERO; length]; tasks] }
    }

    pub(crate) fn run(
        &mut self,
        input: Rows<'_>,
        output: &mut [Complex32],
        cancel: &Cancel,
    ) -> Result<()> {
        let n = input.n;
        let task_rows = input.count().div_ceil(self.scratch.len());
        let piece_rows = (PIECE_POINTS / n).max(1);
        let tasks = output.par_chunks_mut(task_rows * n).zip(&mut self.scratch).enumerate();
        tasks.try_for_each(|(task, (output, scratch))| {
            output.chunks_mut(piece_rows * n).enumerate().try_for_each(|(piece, output)| {
                let first = task * task_rows + piece * piece_rows;
                self.algorithm.apply(input.slice(first..first + output.len() / n), output, scratch);
                cancel.check()
            })
        })
    }
}

impl Algorithm {
    fn apply(&self, input: Rows<'_>, output: &mut [Complex32], scratch: &mut [Complex32]) {
        match self {
            Self::Rustfft(fft) if !input.real => {
                fft.process_immutable_with_scratch(
                    bytemuck::cast_slice(input.values),
                    output,
                    scratch,
                );
            }
            Self::Rustfft(fft) => {
                input.copy_to(output);
                fft.process_with_scratch(output, scratch);
            }
            Self::Butterfly(network, direction) => {
                input.copy_to(output);
                output.chunks_mut(input.n).for_each(|row| network.apply(row, *direction));
            }
        }
    }
}
