//! The passes of each vector operation.

use anyhow::Result;
use minijinja::context;

use super::{ALPHA, Problem};
use crate::gpu::Capabilities;
use crate::gpu::list::{DispatchList, GpuCommand, ResourceId, Slicing};
use crate::shader::Shader;
use crate::workloads::primitives::{Op, launch};

/// How sums and scans are done.
#[derive(Clone, Copy)]
pub(crate) struct Scheme {
    /// Vectors of four that each of a workgroup's 256 threads reads.
    pub reads: usize,
    /// Whether a scan's workgroups wait for each other, and so read the input only once.
    pub single_pass: bool,
}

impl Scheme {
    pub(crate) fn best_on(gpu: &Capabilities) -> Self {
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
}

/// A list, and the commands that do the operation once.
struct VectorPasses {
    scheme: Scheme,
    list: DispatchList,
    commands: Vec<GpuCommand>,
}

impl VectorPasses {
    fn add(&mut self, shader: Shader, buffers: &[ResourceId], groups: usize, n: usize) {
        self.commands.push(launch::whole(self.list.pass(shader, buffers), groups, n));
    }

    fn sum_blocks(&mut self, totals: ResourceId, input: ResourceId, n: usize) -> Result<()> {
        let shader =
            Shader::render("primitives/sum.wgsl", context! { reads => self.scheme.reads })?;
        // SAFETY: reads are clamped to the input's last vector, `totals` has an element for each
        // block, and workgroup memory is written before each barrier. There are no loops.
        self.add(unsafe { shader.unchecked() }, &[totals, input], self.scheme.blocks(n), n);
        Ok(())
    }

    fn sum(&mut self, output: ResourceId, input: ResourceId, n: usize) -> Result<()> {
        let blocks = self.scheme.blocks(n);
        if blocks == 1 {
            return self.sum_blocks(output, input, n);
        }
        let totals = self.list.intermediate::<f32>("totals", blocks);
        self.sum_blocks(totals, input, n)?;
        self.sum(output, totals, blocks)
    }

    fn scan(&mut self, output: ResourceId, input: ResourceId, n: usize) -> Result<()> {
        let (blocks, reads) = (self.scheme.blocks(n), self.scheme.reads);
        let (carry, carried) = if blocks == 1 {
            ("none", None)
        } else if self.scheme.single_pass {
            let buffer = self.list.intermediate::<u32>("block_sums", 1 + blocks);
            self.commands.push(GpuCommand::Fill { buffer, word: u32::MAX });
            ("published", Some(buffer))
        } else {
            let [totals, scanned] = ["totals", "scanned_totals"]
                .map(|name| self.list.intermediate::<f32>(name, blocks));
            self.sum_blocks(totals, input, n)?;
            self.scan(scanned, totals, blocks)?;
            ("scanned", Some(scanned))
        };
        let buffers: Vec<_> = [output, input].into_iter().chain(carried).collect();
        let shader = Shader::render("primitives/scan.wgsl", context! { reads, carry })?;
        // SAFETY: reads are clamped to the input's last vector, and writes are guarded by `n`. The
        // fill restarts the block counter, so exactly `blocks` numbers are drawn, and the wait for
        // another workgroup gives up after a fixed number of tries.
        self.add(unsafe { shader.unchecked() }, &buffers, blocks, n);
        Ok(())
    }
}

pub(crate) fn dispatch_list(problem: Problem, scheme: Scheme) -> Result<DispatchList> {
    let Problem { op, n, batch } = problem;
    let mut list = DispatchList::default();
    let mut buffers = vec![list.output::<f32>("output", problem.outputs())];
    buffers.extend(["x", "y"][..problem.inputs()].iter().map(|name| list.input::<f32>(name, n)));
    let mut passes = VectorPasses { scheme, list, commands: Vec::new() };
    match op {
        Op::Sum => passes.sum(buffers[0], buffers[1], n)?,
        Op::Scan => passes.scan(buffers[0], buffers[1], n)?,
        _ => {
            let context = context! { op => op.name(), alpha => ALPHA };
            let shader = Shader::render("primitives/elementwise.wgsl", context)?;
            passes.add(shader, &buffers, n.div_ceil(4 * 256), n);
        }
    }
    let VectorPasses { mut list, mut commands, .. } = passes;
    if batch > 1 {
        commands = vec![Slicing::new(list.estimate(), batch as u32, 1).at_most(1).over(commands)];
    }
    commands.into_iter().for_each(|command| list.push(command));
    Ok(list)
}
