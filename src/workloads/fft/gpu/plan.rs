//! How a length is cut into passes over memory.
//!
//! A length with small prime factors is transformed directly. Any other becomes a convolution: a
//! transform, a filter and a transform back, whose two middle passes are one kernel.

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;

use super::codelet::codelets;
use super::pass::{FftPass, PassKind};
use super::{Budget, ChainPosition, FftKernel, KernelChain};
use crate::shader::Shader;

/// Where the twiddles between stages and passes come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Twiddles {
    Tables,
    /// The shader's own sin and cos.
    Sincos,
}

pub struct FftPlan {
    n: usize,
    passes: Vec<FftPass>,
}

impl FftPlan {
    pub fn new(n: usize, budget: &Budget) -> Self {
        let pass = |size, (length, span), kind| FftPass::new(n, size, length, span, kind, budget);
        let passes = if budget.is_smooth(n) {
            let route = with_spans(budget.pass_lengths(n).into_iter().rev());
            route.map(|part| pass(n, part, PassKind::Plain)).collect()
        } else if budget.suits_rader(n) {
            vec![pass(n - 1, (n - 1, 1), PassKind::PrimeConvolution)]
        } else {
            let size = budget.padded_size(n);
            let lengths = budget.pass_lengths(size);
            let inverse = with_spans(lengths.iter().copied().rev()).skip(1);
            let route = with_spans(lengths.iter().copied()).chain(inverse);
            let middle = lengths.len() - 1;
            let kind = |index: usize| PassKind::Chirp {
                enters: index == 0,
                filters: index == middle,
                leaves: index == 2 * middle,
            };
            route.enumerate().map(|(index, part)| pass(size, part, kind(index))).collect()
        };
        Self { n, passes }
    }

    /// The most twiddles that any value is multiplied by on its way through.
    pub(crate) fn twiddle_depth(&self) -> usize {
        self.passes.iter().map(FftPass::twiddle_depth).sum()
    }

    pub fn shaders(&self, twiddles: Twiddles, real: bool) -> Result<Vec<Shader>> {
        let shader = |(index, pass): (usize, &FftPass)| {
            let context = context! {
                n => self.n,
                pass => Serde(pass),
                position => Serde(ChainPosition::of(index, self.passes.len(), real)),
                codelets => Serde(codelets(pass.radices())),
                sincos => twiddles == Twiddles::Sincos,
            };
            let shader = Shader::render("fft/pass.wgsl", context)?;
            // SAFETY: a spare thread is clamped to the last item of the last lane, so every index
            // stays in the rows, tables and tile that the pass sized. Each stage reads only the slots
            // of the tile that the one before wrote, so zeroing it would cost time for nothing.
            Ok(unsafe { shader.unchecked() })
        };
        self.passes.iter().enumerate().map(shader).collect()
    }

    pub fn chain(&self, twiddles: Twiddles, real: bool) -> Result<KernelChain> {
        let kernel = |(pass, shader): (&FftPass, Shader)| FftKernel {
            shader,
            table: pass.tables.values(),
            lanes_per_row: pass.columns,
            lanes_per_group: pass.lanes,
        };
        let kernels = self.passes.iter().zip(self.shaders(twiddles, real)?).map(kernel).collect();
        Ok(KernelChain { kernels, scratch_pitch: self.passes[0].target_pitch })
    }
}

/// Each length with the product of those before it.
fn with_spans(lengths: impl Iterator<Item = usize>) -> impl Iterator<Item = (usize, usize)> {
    lengths.scan(1, |span, length| Some((length, std::mem::replace(span, *span * length))))
}
