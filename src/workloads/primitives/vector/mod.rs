//! copy, vadd, saxpy, sum and prefix scan.

mod cpu;
mod gpu;
mod verify;

use anyhow::Result;
pub(crate) use gpu::{Scheme, dispatch_list};

use super::{Op, SUBMIT_TO_DONE, launch};
use crate::base::host;
use crate::engine::{Exec, Span, Trial, Verification};
use crate::gpu::LoadedList;
use crate::report::{Ceiling, Work};
use crate::workloads::generate;

/// saxpy's factor.
const ALPHA: f32 = 2.5;

#[derive(Clone, Copy)]
pub(crate) struct Problem {
    pub op: Op,
    pub n: usize,
    /// How many times one run repeats the operation.
    pub batch: usize,
}

impl Problem {
    fn inputs(self) -> usize {
        if matches!(self.op, Op::Vadd | Op::Saxpy) { 2 } else { 1 }
    }

    fn outputs(self) -> usize {
        if self.op == Op::Sum { 1 } else { self.n }
    }

    pub(crate) fn work(self) -> Work {
        let flops_per_element = match self.op {
            Op::Copy => 0.0,
            Op::Saxpy => 2.0,
            _ => 1.0,
        };
        let working_set = 4.0 * (self.inputs() * self.n + self.outputs()) as f64;
        let items = self.n as f64 * self.batch as f64;
        Work {
            flops: flops_per_element * items,
            bytes: working_set * self.batch as f64,
            items,
            working_set,
        }
    }
}

/// The two seeded vectors. Every size is a prefix of the longest so far.
#[derive(Default)]
pub(crate) struct Inputs([Vec<f32>; 2]);

impl Inputs {
    fn of(&mut self, problem: Problem, seed: u64) -> Result<[&[f32]; 2]> {
        host::require_memory(problem.work().working_set)?;
        for (stream, vector) in (0..).zip(&mut self.0[..problem.inputs()]) {
            if vector.len() < problem.n {
                *vector = generate::uniform(problem.n, seed.wrapping_add(stream));
            }
        }
        Ok([0, 1]
            .map(|input| if input < problem.inputs() { &self.0[input][..problem.n] } else { &[] }))
    }
}

enum VectorOutput {
    Cpu(Vec<f32>),
    Gpu(LoadedList),
}

pub(crate) struct VectorTrial<'s> {
    problem: Problem,
    inputs: [&'s [f32]; 2],
    output: VectorOutput,
}

impl<'s> VectorTrial<'s> {
    /// On the GPU if there is a loaded list, else on the CPU.
    pub(crate) fn new(
        problem: Problem,
        loaded: Option<LoadedList>,
        inputs: &'s mut Inputs,
        seed: u64,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let inputs = inputs.of(problem, seed)?;
        let output = match loaded {
            Some(loaded) => {
                launch::fill_inputs(&loaded, &inputs, exec)?;
                VectorOutput::Gpu(loaded)
            }
            None => VectorOutput::Cpu(vec![0.0; problem.outputs()]),
        };
        Ok(Self { problem, inputs, output })
    }
}

impl Trial for VectorTrial<'_> {
    fn spans(&self) -> Vec<Span> {
        match self.output {
            VectorOutput::Cpu(_) => vec![Span::CPU],
            VectorOutput::Gpu(..) => vec![Span::DEVICE.unbatched(), SUBMIT_TO_DONE],
        }
    }

    fn work(&self) -> Work {
        self.problem.work()
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        match &mut self.output {
            VectorOutput::Cpu(output) => super::poison(output),
            VectorOutput::Gpu(loaded) => exec.reset(loaded)?,
        }
        Ok(())
    }

    fn run(&mut self, _: Span, exec: &mut Exec<'_>) -> Result<()> {
        match &mut self.output {
            VectorOutput::Cpu(output) => {
                cpu::run(self.problem.op, self.inputs, output);
                exec.cancel().check()
            }
            VectorOutput::Gpu(loaded) => exec.run(loaded),
        }
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        exec.set_input_hash(super::hash_inputs(self.inputs));
        let output = match &self.output {
            VectorOutput::Cpu(output) => output,
            VectorOutput::Gpu(loaded) => {
                &launch::read_output(loaded, self.problem.outputs(), exec)?
            }
        };
        let mut verification = verify::check(self.problem.op, self.inputs, output);
        verification.measures =
            matches!(self.output, VectorOutput::Gpu(..)).then_some(Ceiling::Bandwidth);
        Ok(verification)
    }
}
