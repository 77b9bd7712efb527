//! The butterfly network as kernels on the GPU.

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;

use super::{ChainPosition, FftKernel, KernelChain};
use crate::shader::Shader;
use crate::workloads::fft::network::Network;

const STAGES_PER_KERNEL: usize = 4;
const THREADS: usize = 128;

/// The first stage and the number of stages of each kernel.
fn kernels(n: usize) -> impl ExactSizeIterator<Item = (usize, usize)> {
    let stages = n.ilog2() as usize;
    (0..stages).step_by(STAGES_PER_KERNEL).map(move |at| (at, STAGES_PER_KERNEL.min(stages - at)))
}

pub(crate) fn shaders(n: usize, real: bool) -> Result<Vec<Shader>> {
    let shader = |(index, (first, stages)): (usize, (usize, usize))| {
        let position = Serde(ChainPosition::of(index, kernels(n).len(), real));
        let (bits, half) = (n.ilog2(), 1_usize << first);
        Shader::render(
            "fft/butterfly.wgsl",
            context! { n, bits, half, stages, position, threads => THREADS },
        )
    };
    kernels(n).enumerate().map(shader).collect()
}

pub(crate) fn chain(network: &Network<f32>, real: bool) -> Result<KernelChain> {
    let n = network.n();
    let kernel = |((first, stages), shader): ((usize, usize), Shader)| FftKernel {
        shader,
        table: network.twiddles()[first * n / 2..][..stages * n / 2].to_vec(),
        lanes_per_row: n >> stages,
        lanes_per_group: THREADS,
    };
    Ok(KernelChain {
        kernels: kernels(n).zip(shaders(n, real)?).map(kernel).collect(),
        scratch_pitch: n,
    })
}
