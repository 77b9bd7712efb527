//! The passes of each vector operation.

use anyhow::Result;
use minijinja::context;

use super::{ALPHA, Problem};
use crate::gpu::Capabilities;
use crate::shader::Shader;
use crate::workloads::primitives::Op;
use crate::workloads::primitives::program::{Program, Slot};

/// How sums and scans are done.
#[derive(Clone, Copy)]
pub struct Scheme {
    /// Vectors of four that each of a workgroup's 256 threads reads.
    pub reads: usize,
    /// Whether a scan's workgroups wait for each other, and so read the input only once.
    pub single_pass: bool,
}

impl Scheme {
    pub fn best_on(gpu: &Capabilities) -> Self {
        // No API promises that a started workgroup keeps running while another waits for it, so
        // only desktop GPUs are trusted with that.
        let desktop = ["NVIDIA", "AMD"].iter().any(|maker| gpu.name.contains(maker));
        Self {
            reads: if gpu.software { 4 } else { 16 },
            single_pass: desktop && gpu.backend != "Metal",
        }
    }

    fn blocks(self, n: usize) -> usize {
        n.div_ceil(self.reads * 4 * 256)
    }

    fn sum_blocks(self, program: &mut Program, totals: Slot, input: Slot, n: usize) -> Result<()> {
        let shader = Shader::render("primitives/sum.wgsl", context! { reads => self.reads })?;
        program.pass(shader.unchecked(), &[totals, input], self.blocks(n), n);
        Ok(())
    }

    fn sum(self, program: &mut Program, input: Slot, n: usize) -> Result<()> {
        let blocks = self.blocks(n);
        if blocks == 1 {
            return self.sum_blocks(program, Program::OUTPUT, input, n);
        }
        let totals = program.scratch::<f32>(blocks);
        self.sum_blocks(program, totals, input, n)?;
        self.sum(program, totals, blocks)
    }

    fn scan(self, program: &mut Program, output: Slot, input: Slot, n: usize) -> Result<()> {
        let blocks = self.blocks(n);
        let (carry, carried) = if blocks == 1 {
            ("none", None)
        } else if self.single_pass {
            ("published", Some(program.cleared(1 + blocks, u32::MAX)?))
        } else {
            let [totals, scanned] = [(); 2].map(|()| program.scratch::<f32>(blocks));
            self.sum_blocks(program, totals, input, n)?;
            self.scan(program, scanned, totals, blocks)?;
            ("scanned", Some(scanned))
        };
        let slots: Vec<_> = [output, input].into_iter().chain(carried).collect();
        let shader =
            Shader::render("primitives/scan.wgsl", context! { reads => self.reads, carry })?;
        program.pass(shader.unchecked(), &slots, blocks, n);
        Ok(())
    }
}

pub fn program(problem: Problem, scheme: Scheme) -> Result<Program> {
    let Problem { op, n, .. } = problem;
    let mut program = Program::with_output(problem.outputs());
    let mut slots = vec![Program::OUTPUT];
    slots.extend((0..problem.inputs()).map(|_| program.input::<f32>(n)));
    match op {
        Op::Sum => scheme.sum(&mut program, slots[1], n)?,
        Op::Scan => scheme.scan(&mut program, Program::OUTPUT, slots[1], n)?,
        _ => {
            let context = context! { op => op.name(), alpha => ALPHA };
            let shader = Shader::render("primitives/elementwise.wgsl", context)?;
            program.pass(shader, &slots, n.div_ceil(4 * 256), n);
        }
    }
    Ok(program)
}
