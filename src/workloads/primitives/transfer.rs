//! Creating buffers, and moving data between the host and the GPU.

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

use super::Op;
use crate::base::host;
use crate::engine::{Exec, Span, Trial, Verification};
use crate::gpu::LoadedList;
use crate::gpu::list::{DispatchList, ResourceId};
use crate::report::Work;
use crate::workloads::generate;

pub(crate) struct TransferTrial {
    op: Op,
    /// One buffer, and no commands.
    list: Arc<DispatchList>,
    loaded: LoadedList,
    buffer: ResourceId,
    /// What the far side should hold after a run.
    expected: Vec<f32>,
    received: Vec<f32>,
}

impl TransferTrial {
    pub(crate) fn new(op: Op, bytes: usize, seed: u64, exec: &mut Exec<'_>) -> Result<Self> {
        let count = bytes / 4;
        let mut list = DispatchList::default();
        let buffer = list.output::<f32>("buffer", count);
        let list = Arc::new(list);
        let loaded = exec.load(Arc::clone(&list))?;
        host::require_memory(3.0 * bytes as f64)?;
        let expected =
            if op == Op::Create { vec![0.0; count] } else { generate::uniform(count, seed) };
        if op == Op::Readback {
            exec.initialise(&loaded, buffer, &expected)?;
        }
        Ok(Self { op, list, loaded, buffer, expected, received: vec![0.0; count] })
    }
}

impl Trial for TransferTrial {
    fn spans(&self) -> Vec<Span> {
        vec![Span::HOST]
    }

    fn work(&self) -> Work {
        let moved = if self.op == Op::Create { 0 } else { 4 * self.expected.len() };
        Work { bytes: moved as f64, ..Work::default() }
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        match self.op {
            Op::Readback => super::poison(&mut self.received),
            _ => exec.reset(&self.loaded)?,
        }
        Ok(())
    }

    fn run(&mut self, _: Span, exec: &mut Exec<'_>) -> Result<()> {
        match self.op {
            Op::Upload => exec.upload(&self.loaded, self.buffer, &self.expected),
            Op::Readback => exec.read_into(&self.loaded, self.buffer, &mut self.received),
            _ => {
                let earlier =
                    std::mem::replace(&mut self.loaded, exec.load(Arc::clone(&self.list))?);
                exec.untimed(|_| {
                    drop(earlier);
                    Ok(())
                })
            }
        }
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        if self.op != Op::Readback {
            exec.read_into(&self.loaded, self.buffer, &mut self.received)?;
        }
        let mut verification = Verification::new(self.expected.len(), self.expected.len(), "words");
        let pairs = self.expected.par_iter().zip(&self.received);
        if let Some(i) = pairs.position_first(|(sent, received)| sent != received) {
            verification.mismatch(format_args!("word {i}"), self.expected[i], self.received[i]);
        }
        Ok(verification)
    }
}
