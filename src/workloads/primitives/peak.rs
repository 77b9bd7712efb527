//! The peak rate of multiply-adds in each kind of arithmetic.

use anyhow::Result;
use half::f16;
use minijinja::context;

use super::launch;
use crate::analysis::ceiling::Arithmetic;
use crate::engine::{Exec, Span, Trial, Verification};
use crate::gpu::list::DispatchList;
use crate::gpu::{Capabilities, LoadedList};
use crate::report::{Ceiling, Work};
use crate::shader::Shader;
use crate::skip;

/// Few enough that f16 still counts them exactly.
const STEPS: usize = 1024;
const SCALAR_CHAINS: usize = 16;
const TENSOR_CHAINS: usize = 8;

pub(crate) const MEASURED: [Arithmetic; 4] =
    [Arithmetic::F32, Arithmetic::F16, Arithmetic::F64, Arithmetic::Tensor];

/// Skips the case unless the adapter has this arithmetic.
pub(crate) fn require(arithmetic: Arithmetic, gpu: &Capabilities) -> Result<()> {
    match arithmetic {
        Arithmetic::F16 if !gpu.f16 => skip!("this adapter has no f16"),
        Arithmetic::F64 if !gpu.f64 => skip!("this adapter has no f64"),
        Arithmetic::Tensor | Arithmetic::TensorX3 if !gpu.tensor_cores => {
            skip!("this adapter has no f16 cooperative matrices")
        }
        _ => Ok(()),
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Peak {
    pub arithmetic: Arithmetic,
    groups: usize,
    /// Steps in one iteration of the loop.
    unrolled: usize,
}

impl Peak {
    pub(crate) fn new(arithmetic: Arithmetic, software: bool) -> Self {
        let groups = match arithmetic {
            _ if software => 16,
            Arithmetic::Tensor => 1 << 12,
            _ => 1 << 14,
        };
        Self {
            arithmetic,
            groups,
            unrolled: if software || arithmetic == Arithmetic::Tensor { 8 } else { 64 },
        }
    }

    fn on_tensor_cores(self) -> bool {
        self.arithmetic == Arithmetic::Tensor
    }

    /// One for each thread, or a 16 x 16 matrix for each of eight subgroups.
    fn outputs(self) -> usize {
        self.groups * 256 * if self.on_tensor_cores() { 8 } else { 1 }
    }

    /// The multiply-adds that go into one output.
    fn terms(self) -> usize {
        STEPS * if self.on_tensor_cores() { 16 * TENSOR_CHAINS } else { SCALAR_CHAINS }
    }

    fn expected(self, output: usize) -> usize {
        let starts = (0..SCALAR_CHAINS).map(|chain| chain + output % 256).sum();
        self.terms() + if self.on_tensor_cores() { 0 } else { starts }
    }

    pub(crate) fn dispatch_list(self) -> Result<DispatchList> {
        let mut list = DispatchList::default();
        let output = list.output::<f32>("output", self.outputs());
        let ones = list.input::<f32>("ones", 256 * TENSOR_CHAINS);
        let shader = match self.on_tensor_cores() {
            true => Shader::render(
                "primitives/peak_tensor.wgsl",
                context! { chains => TENSOR_CHAINS, unrolled => self.unrolled },
            ),
            false => {
                let (scalar, unrolled) = (self.arithmetic.name(), self.unrolled);
                Shader::render(
                    "primitives/peak.wgsl",
                    context! { scalar, chains => SCALAR_CHAINS, unrolled },
                )
            }
        };
        let shader = shader?;
        // SAFETY: a workgroup writes only its own outputs, and a spare one returns or repeats the
        // last. `ones` holds a matrix for each chain, and the loop counts to `STEPS`.
        let pass = list.pass(unsafe { shader.unchecked() }, &[output, ones]);
        launch::push_sliced(&mut list, pass, self.groups, STEPS);
        Ok(list)
    }

    pub(crate) fn trial(
        self,
        loaded: LoadedList,
        exec: &mut Exec<'_>,
    ) -> Result<impl Trial + use<>> {
        match self.on_tensor_cores() {
            true => launch::fill_inputs(&loaded, &[&[f16::ONE; 256 * TENSOR_CHAINS]], exec)?,
            false => launch::fill_inputs(&loaded, &[&[1.0_f32; 4]], exec)?,
        }
        Ok(PeakTrial { peak: self, loaded })
    }
}

struct PeakTrial {
    peak: Peak,
    loaded: LoadedList,
}

impl Trial for PeakTrial {
    fn spans(&self) -> Vec<Span> {
        vec![Span::DEVICE]
    }

    fn work(&self) -> Work {
        Work {
            flops: 2.0 * self.peak.terms() as f64 * self.peak.outputs() as f64,
            ..Work::default()
        }
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        exec.reset(&self.loaded)
    }

    fn run(&mut self, _: Span, exec: &mut Exec<'_>) -> Result<()> {
        exec.run(&self.loaded)
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        let outputs = launch::read_output(&self.loaded, self.peak.outputs(), exec)?;
        let expected: [f32; 256] = std::array::from_fn(|thread| self.peak.expected(thread) as f32);
        let mut verification = Verification::new(outputs.len(), outputs.len(), "sums");
        if let Some(i) = (0..outputs.len()).find(|&i| outputs[i] != expected[i % 256]) {
            verification.mismatch(format_args!("sum {i}"), expected[i % 256], outputs[i]);
        }
        verification.arithmetic = self.peak.arithmetic;
        verification.measures = Some(Ceiling::FlopRate);
        Ok(verification)
    }
}
