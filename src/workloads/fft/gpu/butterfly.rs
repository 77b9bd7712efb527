//! The butterfly network as steps on the GPU.

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;

use super::{Ends, Program, Step};
use crate::shader::Shader;
use crate::workloads::fft::network::Network;

const STAGES_PER_STEP: usize = 4;
const THREADS: usize = 128;

/// The first stage and the number of stages of each step.
fn steps(n: usize) -> impl ExactSizeIterator<Item = (usize, usize)> {
    let stages = n.ilog2() as usize;
    (0..stages).step_by(STAGES_PER_STEP).map(move |at| (at, STAGES_PER_STEP.min(stages - at)))
}

pub fn shaders(n: usize, real: bool) -> Result<Vec<Shader>> {
    let shader = |(index, (first, stages)): (usize, (usize, usize))| {
        let ends = Serde(Ends::of(index, steps(n).len(), real));
        let (bits, half) = (n.ilog2(), 1_usize << first);
        Shader::render(
            "fft/butterfly.wgsl",
            context! { n, bits, half, stages, ends, threads => THREADS },
        )
    };
    steps(n).enumerate().map(shader).collect()
}

pub fn program(network: &Network<f32>, real: bool) -> Result<Program> {
    let n = network.n();
    let step = |((first, stages), shader): ((usize, usize), Shader)| Step {
        shader,
        table: network.twiddles()[first * n / 2..][..stages * n / 2].to_vec(),
        lanes_per_row: n >> stages,
        lanes_per_group: THREADS,
    };
    Ok(Program { steps: steps(n).zip(shaders(n, real)?).map(step).collect(), scratch_pitch: n })
}
