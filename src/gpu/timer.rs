//! Timestamps around compute passes.

use anyhow::Result;

use super::Gpu;

const MAX_PASSES: usize = 2048;

pub(super) struct Timer {
    queries: wgpu::QuerySet,
    pub resolved: wgpu::Buffer,
    /// The stage of each pass that has been timed and not yet read.
    stages: Vec<&'static str>,
}

impl Timer {
    pub(crate) fn new(gpu: &Gpu) -> Result<Self> {
        let count = 2 * MAX_PASSES as u32;
        let descriptor =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
        Ok(Self {
            queries: gpu.scoped(|| gpu.device.create_query_set(&descriptor))?,
            resolved: gpu.raw_buffer(8 * u64::from(count), usage)?,
            stages: Vec::new(),
        })
    }

    pub(crate) fn is_full(&self) -> bool {
        self.stages.len() == MAX_PASSES
    }

    pub(crate) fn next_pass(
        &mut self,
        stage: &'static str,
    ) -> wgpu::ComputePassTimestampWrites<'_> {
        let first = 2 * self.stages.len() as u32;
        self.stages.push(stage);
        wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        }
    }

    pub(crate) fn take_stages(&mut self) -> Vec<&'static str> {
        std::mem::take(&mut self.stages)
    }

    pub(crate) fn resolve(&self, encoder: &mut wgpu::CommandEncoder, passes: usize) {
        encoder.resolve_query_set(&self.queries, 0..2 * passes as u32, &self.resolved, 0);
    }
}
