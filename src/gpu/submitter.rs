//! Recording and submitting work behind the gate.

use std::time::Instant;

use anyhow::{Context, Result};
use parking_lot::FairMutexGuard;

use super::Gpu;
use super::kernel::Bound;
use super::texture::Region;
use super::timer::Timer;

/// Transfers go in pieces: running out of memory inside one would lose the device.
const TRANSFER_BYTES: usize = 32 << 20;

/// One thread's pending commands. Nothing runs until [`Submitter::finish`] or a read.
pub(super) struct Submitter<'g> {
    pub gpu: &'g Gpu,
    // The pass must end before its encoder is dropped.
    pass: Option<wgpu::ComputePass<'static>>,
    encoder: Option<wgpu::CommandEncoder>,
    gate: Option<FairMutexGuard<'g, bool>>,
    /// Whether the caller is the window, which holds the gate already.
    in_frame: bool,
    uploaded: usize,
    staging: Option<wgpu::Buffer>,
    timer: Option<Timer>,
    /// The stage that new passes are timed under; `None` leaves them untimed.
    timed_stage: Option<&'static str>,
    device_seconds: Vec<(&'static str, f64)>,
    /// Seconds spent waiting for the window, ever.
    pub gate_seconds: f64,
}

impl<'g> Submitter<'g> {
    pub(crate) fn new(gpu: &'g Gpu) -> Result<Self> {
        let timer = gpu.timestamps_work().then(|| Timer::new(gpu)).transpose()?;
        Ok(Self { timer, in_frame: false, ..Self::in_frame(gpu) })
    }

    pub(crate) fn in_frame(gpu: &'g Gpu) -> Self {
        Self {
            gpu,
            pass: None,
            encoder: None,
            gate: None,
            in_frame: true,
            uploaded: 0,
            staging: None,
            timer: None,
            timed_stage: None,
            device_seconds: Vec::new(),
            gate_seconds: 0.0,
        }
    }

    fn enter_gate(&mut self) -> Result<()> {
        if self.gate.is_none() && !self.in_frame {
            let start = Instant::now();
            let mut frame_in_flight = self.gpu.gate.enter_work();
            if std::mem::take(&mut *frame_in_flight) {
                self.gpu.wait(None)?;
            }
            self.gate = Some(frame_in_flight);
            self.gate_seconds += start.elapsed().as_secs_f64();
        }
        Ok(())
    }

    pub(crate) fn apart_from_frames<T>(&mut self, wait: impl FnOnce() -> T) -> Result<T> {
        self.enter_gate()?;
        let _gate = self.gate.take();
        Ok(wait())
    }

    /// The encoder, outside any pass.
    pub(crate) fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.pass = None;
        self.encoder
            .get_or_insert_with(|| self.gpu.device.create_command_encoder(&Default::default()))
    }

    /// Times the passes that follow under `stage`, and returns the stage it replaces.
    pub(crate) fn time_as(&mut self, stage: Option<&'static str>) -> Option<&'static str> {
        if stage != self.timed_stage {
            self.pass = None;
        }
        std::mem::replace(&mut self.timed_stage, stage)
    }

    /// The open pass with `bound` set on it. Passes begin only here, so none is ever empty.
    pub(crate) fn pass(
        &mut self,
        bound: &Bound,
        immediates: &[u8],
    ) -> Result<&mut wgpu::ComputePass<'static>> {
        let pass = match self.pass.take() {
            Some(pass) => pass,
            None => self.begin_pass()?,
        };
        let pass = self.pass.insert(pass);
        bound.record(pass, immediates);
        Ok(pass)
    }

    fn begin_pass(&mut self) -> Result<wgpu::ComputePass<'static>> {
        if self.timer.as_ref().is_some_and(Timer::is_full) {
            self.read_timer()?;
        }
        let mut timer = self.timer.take();
        let timestamp_writes =
            timer.as_mut().zip(self.timed_stage).map(|(timer, stage)| timer.next_pass(stage));
        let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
        let pass = self.encoder().begin_compute_pass(&descriptor).forget_lifetime();
        self.timer = timer;
        Ok(pass)
    }

    pub(crate) fn upload(&mut self, buffer: &wgpu::Buffer, bytes: &[u8]) -> Result<()> {
        for (index, piece) in bytes.chunks(TRANSFER_BYTES).enumerate() {
            let at = (index * TRANSFER_BYTES) as u64;
            self.write(piece.len(), |queue| queue.write_buffer(buffer, at, piece))?;
        }
        Ok(())
    }

    pub(crate) fn upload_texture(&mut self, texture: &wgpu::Texture, bytes: &[u8]) -> Result<()> {
        for Region { copy, size, row_bytes, range } in Region::all_of(texture, TRANSFER_BYTES) {
            let (layout, piece) = (Region::layout(row_bytes, size), &bytes[range]);
            self.write(piece.len(), |queue| queue.write_texture(copy, piece, layout, size))?;
        }
        Ok(())
    }

    fn write(&mut self, bytes: usize, write: impl FnOnce(&wgpu::Queue)) -> Result<()> {
        // A write lands ahead of everything in the next submission.
        if self.encoder.is_some() || self.uploaded + bytes > TRANSFER_BYTES {
            self.finish()?;
        }
        self.enter_gate()?;
        self.uploaded += bytes;
        self.gpu.scoped(|| write(&self.gpu.queue))
    }

    /// Submits what is pending and waits for it, unless it is part of a frame.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.submit(None)
    }

    fn submit(&mut self, then_map: Option<(&wgpu::Buffer, u64)>) -> Result<()> {
        if self.encoder.is_none() && self.gate.is_none() {
            return Ok(());
        }
        self.enter_gate()?;
        let _gate = self.gate.take();
        let (gpu, pass, encoder) = (self.gpu, self.pass.take(), self.encoder.take());
        self.uploaded = 0;
        let submission = gpu.scoped(|| {
            drop(pass);
            let submission = gpu.queue.submit(encoder.map(wgpu::CommandEncoder::finish));
            if let Some((buffer, bytes)) = then_map {
                // A failure shows when the range is asked for.
                buffer.map_async(wgpu::MapMode::Read, ..bytes, |_| {});
            }
            submission
        })?;
        if self.in_frame && then_map.is_none() { Ok(()) } else { gpu.wait(Some(submission)) }
    }

    /// Fills `out` from the buffer, after everything pending.
    pub(crate) fn read(&mut self, buffer: &wgpu::Buffer, out: &mut [u8]) -> Result<()> {
        for (index, piece) in out.chunks_mut(TRANSFER_BYTES).enumerate() {
            let bytes = (piece.len() as u64).next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
            let at = (index * TRANSFER_BYTES) as u64;
            self.read_staged(
                bytes,
                |encoder, staging| encoder.copy_buffer_to_buffer(buffer, at, staging, 0, bytes),
                |mapped| piece.copy_from_slice(&mapped[..piece.len()]),
            )?;
        }
        Ok(())
    }

    /// Fills `out` with the texels, after everything pending.
    pub(crate) fn read_texture(&mut self, texture: &wgpu::Texture, out: &mut [u8]) -> Result<()> {
        for Region { copy, size, row_bytes, range } in Region::all_of(texture, TRANSFER_BYTES) {
            let pitch = row_bytes.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize);
            let (bytes, layout) = (range.len() / row_bytes * pitch, Region::layout(pitch, size));
            let rows = out[range].chunks_mut(row_bytes);
            self.read_staged(
                bytes as u64,
                |encoder, buffer| {
                    let target = wgpu::TexelCopyBufferInfo { buffer, layout };
                    encoder.copy_texture_to_buffer(copy, target, size)
                },
                |mapped| {
                    let pairs = rows.zip(mapped.chunks(pitch));
                    pairs.for_each(|(row, padded)| row.copy_from_slice(&padded[..row_bytes]))
                },
            )?;
        }
        Ok(())
    }

    fn read_staged(
        &mut self,
        bytes: u64,
        copy: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
        take: impl FnOnce(&[u8]),
    ) -> Result<()> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging = match self.staging.take().filter(|staging| staging.size() >= bytes) {
            Some(staging) => staging,
            None => self.gpu.raw_buffer(bytes.next_power_of_two(), usage)?,
        };
        copy(self.encoder(), &staging);
        self.submit(Some((&staging, bytes)))?;
        take(&staging.get_mapped_range(..bytes).context("cannot read from the GPU")?);
        staging.unmap();
        self.staging = Some(staging);
        Ok(())
    }

    fn read_timer(&mut self) -> Result<()> {
        // Metal returns zeros for timestamps resolved in the submission that wrote them.
        self.finish()?;
        let Some(mut timer) = self.timer.take() else { return Ok(()) };
        let stages = timer.take_stages();
        let mut ticks = vec![[0u64; 2]; stages.len()];
        if !stages.is_empty() {
            timer.resolve(self.encoder(), stages.len());
        }
        let resolved = timer.resolved.clone();
        self.timer = Some(timer);
        self.read(&resolved, bytemuck::cast_slice_mut(&mut ticks))?;
        let tick_seconds = f64::from(self.gpu.queue.get_timestamp_period()) * 1e-9;
        for (stage, [begin, end]) in stages.into_iter().zip(ticks) {
            if begin == 0 || end < begin {
                self.gpu.distrust_timestamps();
            }
            self.device_seconds.push((stage, end.saturating_sub(begin) as f64 * tick_seconds));
        }
        Ok(())
    }

    /// The stage and device time of each timed pass since the last call.
    pub(crate) fn take_device_seconds(&mut self) -> Result<Vec<(&'static str, f64)>> {
        self.read_timer()?;
        Ok(std::mem::take(&mut self.device_seconds))
    }

    /// Drops whatever a failed or cancelled case left pending.
    pub(crate) fn abandon(&mut self) {
        let (pass, encoder) = (self.pass.take(), self.encoder.take());
        // Errors in abandoned commands concern nobody.
        self.gpu.scoped(|| drop((pass, encoder))).ok();
        // wgpu reports a lost device only when it is next polled.
        self.gpu.wait(None).ok();
        self.gate = None;
        self.timed_stage = None;
        self.device_seconds.clear();
        self.timer.as_mut().map(Timer::take_stages);
    }
}
