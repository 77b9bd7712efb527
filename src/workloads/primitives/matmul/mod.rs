//! C = A x B, in several ways.

mod gpu;
mod problem;
mod selector;
mod tile;
mod verify;

use anyhow::Result;
pub(crate) use gpu::dispatch_list;
use half::f16;
pub(crate) use problem::{Data, Inputs, Shape};
use rayon::prelude::*;
pub(crate) use selector::TargetAdapter;
pub(crate) use tile::{PARAMETERS as TILE_PARAMETERS, Tile};
pub(crate) use verify::check;

use super::launch;
use crate::analysis::ceiling::Arithmetic;
use crate::engine::{Exec, Span, Trial, Verification};
use crate::gpu::LoadedList;
use crate::report::Work;

/// Multiply-adds for each thread in one call of the CPU's GEMM, between which a run can be cancelled.
const CPU_SLICE: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Tuned,
    Baseline,
    /// f16 inputs and f32 sums, on cooperative matrices.
    F16,
    /// f32 inputs, each split in two f16 halves, on cooperative matrices.
    F16x3,
    Cpu,
}

impl Method {
    pub(crate) const ALL: [Self; 5] =
        [Self::Tuned, Self::Baseline, Self::F16, Self::F16x3, Self::Cpu];

    pub(crate) const fn variant(self) -> &'static str {
        ["gpu", "baseline", "gpu-f16", "gpu-f16x3", "cpu"][self as usize]
    }

    pub(crate) fn of_variant(variant: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|method| method.variant() == variant)
    }

    pub(crate) fn arithmetic(self) -> Arithmetic {
        match self {
            Self::F16 => Arithmetic::Tensor,
            Self::F16x3 => Arithmetic::TensorX3,
            _ => Arithmetic::F32,
        }
    }

    fn on_tensor_cores(self) -> bool {
        self.arithmetic() != Arithmetic::F32
    }
}

enum MatmulOutput {
    Cpu(Vec<f32>),
    Gpu(LoadedList),
}

pub(crate) struct MatmulTrial<'s> {
    method: Method,
    inputs: &'s Inputs,
    seed: u64,
    output: MatmulOutput,
}

impl<'s> MatmulTrial<'s> {
    /// On the GPU if there is a loaded list, else on the CPU.
    pub(crate) fn new(
        method: Method,
        loaded: Option<LoadedList>,
        inputs: &'s Inputs,
        seed: u64,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let Inputs { shape, a, b, .. } = inputs;
        match &loaded {
            Some(loaded) if method == Method::F16 => {
                launch::fill_inputs(loaded, &[&to_f16(a), &to_f16(b)], exec)?
            }
            Some(loaded) => launch::fill_inputs(loaded, &[a, b], exec)?,
            None => {}
        }
        let output = loaded
            .map_or_else(|| MatmulOutput::Cpu(vec![0.0; shape.m * shape.n]), MatmulOutput::Gpu);
        Ok(Self { method, inputs, seed, output })
    }
}

/// Padded to whole words, as an upload must be.
fn to_f16(values: &[f32]) -> Vec<f16> {
    let mut halves: Vec<_> = values.par_iter().map(|&value| f16::from_f32(value)).collect();
    halves.resize(values.len().next_multiple_of(2), f16::ZERO);
    halves
}

fn multiply_on_cpu(inputs: &Inputs, c: &mut [f32], exec: &Exec<'_>) -> Result<()> {
    let Shape { n, k, .. } = inputs.shape;
    let rows = (CPU_SLICE * rayon::current_num_threads() / (n * k)).max(1).next_multiple_of(64);
    for (c, a) in c.chunks_mut(rows * n).zip(inputs.a.chunks(rows * k)) {
        exec.cancel().check()?;
        let (m, n_stride, k_stride) = (c.len() / n, n as isize, k as isize);
        let (c, a, b, threads) =
            (c.as_mut_ptr(), a.as_ptr(), inputs.b.as_ptr(), gemm::Parallelism::Rayon(0));
        // SAFETY: the three slices are row-major matrices of exactly these sides.
        unsafe {
            gemm::gemm(
                m, n, k, c, 1, n_stride, false, a, 1, k_stride, b, 1, n_stride, 0.0, 1.0, false,
                false, false, threads,
            );
        }
    }
    Ok(())
}

impl Trial for MatmulTrial<'_> {
    fn spans(&self) -> Vec<Span> {
        vec![if self.method == Method::Cpu { Span::CPU } else { Span::DEVICE }]
    }

    fn work(&self) -> Work {
        self.inputs.shape.work(if self.method == Method::F16 { 2 } else { 4 })
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        match &mut self.output {
            MatmulOutput::Cpu(c) => super::poison(c),
            MatmulOutput::Gpu(loaded) => exec.reset(loaded)?,
        }
        Ok(())
    }

    fn run(&mut self, _: Span, exec: &mut Exec<'_>) -> Result<()> {
        match &mut self.output {
            MatmulOutput::Cpu(c) => multiply_on_cpu(self.inputs, c, exec),
            MatmulOutput::Gpu(loaded) => exec.run(loaded),
        }
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        let Inputs { shape, a, b, .. } = self.inputs;
        let originals = [&a[..], b];
        exec.set_input_hash(super::hash_inputs(originals));
        let c = match &self.output {
            MatmulOutput::Cpu(c) => c,
            MatmulOutput::Gpu(loaded) => &launch::read_output(loaded, shape.m * shape.n, exec)?,
        };
        let mut verification = if self.method == Method::F16 {
            let round = |values: &[f32]| -> Vec<f32> {
                values.par_iter().map(|&x| f16::from_f32(x).to_f32()).collect()
            };
            check(*shape, [&round(a), &round(b)], Some(originals), c, self.seed)
        } else {
            check(*shape, originals, None, c, self.seed)
        };
        verification.arithmetic = self.method.arithmetic();
        Ok(verification)
    }
}
