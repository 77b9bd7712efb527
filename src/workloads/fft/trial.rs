//! One case: running it, and measuring its error.

use anyhow::Result;
use minijinja::context;
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use super::accuracy::{Deviations, Reference, Spectrum, round_trip_error};
use super::cpu::HostTransform;
use super::gpu::DeviceTransform;
use super::numbers::{narrow, widen};
use super::session::TransformFactory;
use super::signal::{NOISE, Rows, Signal};
use super::sweep::Problem;
use super::{ERROR_BOUND, MAX_ERROR, NETWORK_ERROR, RELATIVE_ERROR, ROUND_TRIP_ERROR};
use crate::engine::{Exec, Span, Trial, Verification};
use crate::gpu::picture::{Picture, Shading};
use crate::input::npy;
use crate::report::{Job, Work};
use crate::shader::Shader;

/// The round trip and the error map cover the leading rows: about this many points.
const LEADING_POINTS: usize = 1 << 18;
const LEADING_ROWS: usize = 512;

pub(crate) enum Transform {
    Host(HostTransform),
    Device(DeviceTransform),
}

pub(crate) struct FftTrial<'s> {
    problem: Problem,
    input: Rows<'s>,
    sample_rate: Option<u32>,
    output: Vec<Complex32>,
    transform: Transform,
    factory: &'s mut TransformFactory,
    is_featured: bool,
    error_map: Option<Picture>,
}

impl<'s> FftTrial<'s> {
    pub(crate) fn new(
        problem: Problem,
        signal: &'s Signal,
        is_featured: bool,
        factory: &'s mut TransformFactory,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let input = signal.rows().slice(0..problem.batch);
        Ok(Self {
            transform: factory.transform(&problem, input, exec)?,
            output: bytemuck::zeroed_vec(problem.points()),
            sample_rate: signal.sample_rate,
            problem,
            input,
            factory,
            is_featured,
            error_map: None,
        })
    }

    /// Sends the leading rows of the output back through the same variant.
    fn round_trip(&mut self, rows: usize, exec: &mut Exec<'_>) -> Result<f64> {
        let spectrum = Rows::complex(&self.output, self.problem.n).slice(0..rows);
        let direction = self.problem.direction.opposite_direction();
        let way_back = Problem { direction, ..self.problem.clone() };
        let mut returned = vec![Complex32::ZERO; rows * self.problem.n];
        match self.factory.transform(&way_back, spectrum, exec)? {
            Transform::Host(mut host) => host.run(spectrum, &mut returned, exec.cancel())?,
            Transform::Device(device) => {
                device.run(exec)?;
                device.read(&mut returned, exec)?;
            }
        }
        Ok(round_trip_error(self.input, &returned))
    }

    /// The loudest of the leading rows, since a recording often begins in silence.
    fn spectrum(&self, expected: &[Complex64]) -> Spectrum {
        let n = self.problem.n;
        let energies = expected.chunks(n).map(energy).enumerate();
        let row = energies.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(row, _)| row);
        // The upper half of a real signal's spectrum mirrors the lower.
        let bins = row * n..row * n + if self.input.real { n / 2 + 1 } else { n };
        let points = if self.problem.signal.as_deref() == Some(NOISE) { 64 } else { 512 };
        Spectrum {
            hertz_per_bin: self.sample_rate.map(|rate| f64::from(rate) / n as f64),
            ..Spectrum::new(&expected[bins.clone()], &self.output[bins], points)
        }
    }

    fn draw_errors(
        &self,
        output: &wgpu::Buffer,
        expected: &[Complex64],
        typical: f64,
        exec: &mut Exec<'_>,
    ) -> Result<Picture> {
        let (n, width) = (self.problem.n, self.problem.n.min(LEADING_POINTS));
        let split = |&exact: &Complex64| [narrow(exact), narrow(exact - widen(narrow(exact)))];
        let parts: Vec<_> = expected.chunks(n).flat_map(|row| &row[..width]).map(split).collect();
        let scale = |row| ((n as f64 / energy(row)).sqrt() as f32).min(f32::MAX);
        let scales: Vec<_> = expected.chunks(n).map(scale).collect();
        let typical = if typical.is_finite() { typical.max(1e-9) as f32 } else { 1.0 };
        Ok(Picture {
            title: "Error map".to_owned(),
            size: [width as u32, scales.len() as u32],
            source: error_map_source(n, width)?,
            buffers: vec![
                output.clone(),
                exec.shared_buffer(&parts)?,
                exec.shared_buffer(&scales)?,
            ],
            shading: Shading::Log { low: typical / 10.0, high: typical * 10.0 },
            stored: self.is_featured,
        })
    }
}

pub(crate) fn error_map_source(n: usize, width: usize) -> Result<String> {
    Ok(Shader::render("fft/error_map.wgsl", context! { n, width })?.into_source())
}

fn energy(row: &[Complex64]) -> f64 {
    row.iter().map(Complex64::norm_sqr).sum()
}

impl Trial for FftTrial<'_> {
    fn spans(&self) -> Vec<Span> {
        match self.transform {
            Transform::Host(_) => vec![Span::CPU],
            Transform::Device(_) => vec![Span::DEVICE, Span::HOST],
        }
    }

    fn work(&self) -> Work {
        let bytes = (size_of_val(self.input.values) + size_of_val(&self.output[..])) as f64;
        // The customary count, whatever the algorithm really does.
        let flops = 5.0 * self.problem.points() as f64 * (self.problem.n as f64).log2();
        Work { flops, bytes, items: 0.0, working_set: bytes }
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        match &self.transform {
            Transform::Host(_) => {
                let poison = Complex32::new(f32::NAN, f32::NAN);
                self.output.par_chunks_mut(1 << 16).for_each(|piece| piece.fill(poison));
                Ok(())
            }
            Transform::Device(device) => device.reset(exec),
        }
    }

    fn run(&mut self, span: Span, exec: &mut Exec<'_>) -> Result<()> {
        match &mut self.transform {
            Transform::Host(host) => host.run(self.input, &mut self.output, exec.cancel()),
            Transform::Device(device) if span == Span::HOST => {
                device.upload(self.input, exec)?;
                device.run(exec)?;
                device.read(&mut self.output, exec)
            }
            Transform::Device(device) => device.run(exec),
        }
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        if let Transform::Device(device) = &self.transform {
            device.read(&mut self.output, exec)?;
        }
        let Problem { n, batch, direction, .. } = self.problem;
        let mut verification = Verification::new(batch, batch, "rows");
        let bound = self.factory.bound(&self.problem);
        let true_fft = self.factory.true_fft(n, direction);
        let errors = true_fft.compare(self.input, &self.output, bound, exec.cancel())?;
        let rows = (LEADING_POINTS / n).clamp(1, batch.min(LEADING_ROWS));
        verification.metric(RELATIVE_ERROR, errors.relative());
        verification.metric(MAX_ERROR, errors.largest);
        verification.metric(ROUND_TRIP_ERROR, self.round_trip(rows, exec)?);
        if let Some(network) = self.factory.learned(&self.problem)? {
            let same_weights = Reference::Network(network.widened(), direction);
            let errors = same_weights.compare(self.input, &self.output, bound, exec.cancel())?;
            errors.judge(bound, &mut verification);
            verification.metric(NETWORK_ERROR, errors.relative());
            verification.preview(Deviations::DETAIL, &Deviations::of(network))?;
        } else {
            errors.judge(bound, &mut verification);
        }
        verification.detail(ERROR_BOUND, &bound)?;

        let expected = true_fft.of(self.input.slice(0..rows));
        verification.preview(Spectrum::DETAIL, &self.spectrum(&expected))?;
        if let Transform::Device(device) = &self.transform {
            let output = device.leading_output()?;
            self.error_map = Some(self.draw_errors(output, &expected, errors.relative(), exec)?);
        }
        Ok(verification)
    }

    fn pictures(&self) -> Result<Vec<Picture>> {
        Ok(self.error_map.iter().cloned().collect())
    }

    fn write_answers(&mut self, job: &Job, _: &mut Exec<'_>) -> Result<()> {
        let shape = [self.problem.batch, self.problem.n];
        job.output("output")
            .map_or(Ok(()), |path| npy::write(path, &shape, self.output.iter().copied()))
    }
}
