//! copy, vadd, saxpy, sum and prefix scan.

mod cpu;
mod gpu;
mod verify;

use anyhow::Result;
pub use gpu::{Scheme, program};

use super::program::Loaded;
use super::{Op, SUBMIT_TO_DONE};
use crate::base::host;
use crate::engine::{Exec, Pace, Span, Trial, Verification};
use crate::report::{Ceiling, Work};
use crate::workloads::generate;

/// saxpy's factor.
const ALPHA: f32 = 2.5;

#[derive(Clone, Copy)]
pub struct Problem {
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

    pub fn work(self) -> Work {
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
pub struct Inputs([Vec<f32>; 2]);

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

enum Side {
    Cpu(Vec<f32>),
    Gpu(Loaded, Pace),
}

pub struct VectorTrial<'s> {
    problem: Problem,
    inputs: [&'s [f32]; 2],
    side: Side,
}

impl<'s> VectorTrial<'s> {
    /// On the GPU if there is a loaded program, else on the CPU.
    pub fn new(
        problem: Problem,
        loaded: Option<Loaded>,
        inputs: &'s mut Inputs,
        seed: u64,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let inputs = inputs.of(problem, seed)?;
        let side = match loaded {
            Some(loaded) => {
                loaded.upload(exec, &inputs)?;
                Side::Gpu(loaded, Pace::default())
            }
            None => Side::Cpu(vec![0.0; problem.outputs()]),
        };
        Ok(Self { problem, inputs, side })
    }
}

impl Trial for VectorTrial<'_> {
    fn spans(&self) -> Vec<Span> {
        match self.side {
            Side::Cpu(_) => vec![Span::CPU],
            Side::Gpu(..) => vec![Span::DEVICE.unbatched(), SUBMIT_TO_DONE],
        }
    }

    fn work(&self) -> Work {
        self.problem.work()
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        match &mut self.side {
            Side::Cpu(output) => super::poison(output),
            Side::Gpu(loaded, _) => loaded.poison(exec)?,
        }
        Ok(())
    }

    fn run(&mut self, _: Span, exec: &mut Exec<'_>) -> Result<()> {
        match &mut self.side {
            Side::Cpu(output) => {
                cpu::run(self.problem.op, self.inputs, output);
                exec.cancel().check()
            }
            Side::Gpu(loaded, _) if self.problem.batch == 1 => loaded.run_whole(exec),
            Side::Gpu(loaded, pace) => {
                exec.sliced(pace, self.problem.batch as u32, |exec, mut runs| {
                    runs.try_for_each(|_| loaded.run_whole(exec))
                })
            }
        }
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        exec.set_input_hash(super::hash_inputs(self.inputs));
        let output = match &self.side {
            Side::Cpu(output) => output,
            Side::Gpu(loaded, _) => &exec.read(loaded.output(), self.problem.outputs())?,
        };
        let mut verification = verify::check(self.problem.op, self.inputs, output);
        verification.measures = matches!(self.side, Side::Gpu(..)).then_some(Ceiling::Bandwidth);
        Ok(verification)
    }
}
