//! Learning a butterfly network's twiddles from a perturbed start.
//!
//! The loss is the squared relative error on fresh noise. A pair adds that of the round trip, so
//! its decoder learns to undo its encoder.

use std::sync::Arc;

use anyhow::{Result, ensure};
use num_complex::Complex64;
use rand::RngExt;
use rayon::prelude::*;
use rustfft::FftDirection::{Forward, Inverse};
use rustfft::{Fft, FftPlanner};

use super::checkpoint::Checkpoint;
use super::network::{self, Network};
use crate::analysis::figure::{
    Axis, Body, Chart, ColourRole, Figure, Guide, Point, Scale, Series, Style,
};
use crate::base::outcome::Cancel;
use crate::base::random::generator;
use crate::base::units;
use crate::report::DEFAULT_SEED;

/// A checkpoint names every number, so a larger pair would not fit its header.
pub(crate) const MAX_N: usize = 1 << 14;
pub(crate) const MAX_STEPS: usize = 1_000_000;
pub(crate) const MAX_NOISE: f64 = 10.0;
const MAX_BATCH: usize = 1024;
/// An error this many times its start, or the signal itself, is not coming back.
const DIVERGED: f64 = 1e3;
const CURVE_POINTS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hyperparameters {
    pub n: usize,
    /// Whether to learn an encoder and a decoder rather than one network.
    pub pair: bool,
    /// Each part of each twiddle starts up to this far from exact.
    pub noise: f64,
    pub learning_rate: f64,
    pub steps: usize,
    pub batch: usize,
    /// The relative error at which to stop.
    pub target: f64,
    pub seed: u64,
}

impl Hyperparameters {
    pub const DEFAULT: Self = Self {
        n: 64,
        pair: false,
        noise: 0.1,
        learning_rate: 0.01,
        steps: 5000,
        batch: 16,
        target: 1e-6,
        seed: DEFAULT_SEED,
    };

    pub(crate) fn check(&self) -> Result<()> {
        let Self { n, noise, learning_rate, steps, batch, target, .. } = *self;
        ensure!(
            network::fits(n) && n <= MAX_N,
            "--n must be a power of two from 4 to {MAX_N}, not {n}"
        );
        ensure!(
            (0.0..=MAX_NOISE).contains(&noise),
            "--noise must be from 0 to {MAX_NOISE}, not {noise}"
        );
        ensure!(
            learning_rate > 0.0 && learning_rate.is_finite(),
            "--learning-rate must be above 0, not {learning_rate}"
        );
        ensure!(
            (1..=MAX_STEPS).contains(&steps),
            "--steps must be from 1 to {MAX_STEPS}, not {steps}"
        );
        ensure!(
            (1..=MAX_BATCH).contains(&batch),
            "--batch must be from 1 to {MAX_BATCH}, not {batch}"
        );
        ensure!((0.0..1.0).contains(&target), "--target must be from 0 to below 1, not {target}");
        Ok(())
    }
}

/// Relative L2 errors on signals that the networks have not seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValidationScore {
    /// From the true FFT.
    pub spectrum: f64,
    /// Through encoder and decoder, for a pair.
    pub round_trip: Option<f64>,
}

impl ValidationScore {
    pub fn loss(&self) -> f64 {
        self.spectrum.powi(2) + self.round_trip.unwrap_or(0.0).powi(2)
    }

    pub(crate) fn error(&self) -> f64 {
        self.loss().sqrt()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Converged,
    OutOfSteps,
    Stopped,
    Diverged,
}

pub struct Trained {
    pub ending: Ending,
    /// The score at the start and after each step.
    pub history: Vec<ValidationScore>,
    /// Absent after divergence.
    pub checkpoint: Option<Checkpoint>,
}

/// The encoder, and the decoder if there is one.
pub struct Model {
    pub networks: Vec<Network<f64>>,
    true_fft: Arc<dyn Fft<f64>>,
}

impl Model {
    pub fn perturbed(settings: &Hyperparameters) -> Self {
        let mut networks = vec![Network::exact(settings.n); 1 + usize::from(settings.pair)];
        let twiddles = networks.iter_mut().flat_map(Network::twiddles_mut);
        for (twiddle, noise) in twiddles.zip(noise(settings.seed, u64::MAX)) {
            *twiddle += noise * settings.noise;
        }
        Self { networks, true_fft: FftPlanner::new().plan_fft_forward(settings.n) }
    }

    /// The score on rows of `signals`, and the gradient of its loss at each network's twiddles.
    pub fn evaluate(&self, signals: &[Complex64]) -> (ValidationScore, Vec<Complex64>) {
        let (n, weights) = (self.true_fft.len(), self.networks[0].twiddles().len());
        let energy: f64 = signals.iter().map(Complex64::norm_sqr).sum();
        // Few pieces, summed in order: the result must not depend on the number of threads.
        let piece_rows = (signals.len() / n).div_ceil(16).max(4096 / n);
        let piece = |rows: &[Complex64]| {
            let mut gradient = vec![Complex64::ZERO; weights * self.networks.len()];
            let losses: Vec<_> =
                rows.chunks(n).map(|row| self.learn(row, energy, &mut gradient)).collect();
            (losses, gradient)
        };
        let pieces: Vec<_> = signals.par_chunks(piece_rows * n).map(piece).collect();
        let losses = || pieces.iter().flat_map(|(losses, _)| losses);
        let [spectrum, round_trip] =
            [0, 1].map(|at| losses().map(|loss| loss[at]).sum::<f64>().sqrt());
        let total = |index: usize| pieces.iter().map(|(_, gradient)| gradient[index]).sum();
        let score = ValidationScore {
            spectrum,
            round_trip: (self.networks.len() > 1).then_some(round_trip),
        };
        (score, (0..weights * self.networks.len()).map(total).collect())
    }

    /// Adds one row's share of the gradient, and returns its share of the two losses.
    fn learn(&self, signal: &[Complex64], energy: f64, gradient: &mut [Complex64]) -> [f64; 2] {
        let (encoder, n) = (&self.networks[0], signal.len() as f64);
        let (at_encoder, at_decoder) = gradient.split_at_mut(encoder.twiddles().len());
        let run = |network: &Network<f64>, direction, input: &[Complex64]| {
            let (mut output, mut inputs) = (input.to_vec(), Vec::new());
            network.trace(&mut output, direction, |stage| inputs.extend_from_slice(stage));
            (output, inputs)
        };
        // The loss |actual - gain * wanted|² / total, and its gradient at `actual`.
        let miss = |actual: &[Complex64], wanted: &[Complex64], gain: f64, total: f64| {
            let errors = actual.iter().zip(wanted).map(|(actual, wanted)| actual - gain * wanted);
            let loss = errors.clone().map(|error| error.norm_sqr()).sum::<f64>() / total;
            (loss, errors.map(|error| error * (2.0 / total)).collect::<Vec<_>>())
        };
        let mut exact = signal.to_vec();
        self.true_fft.process(&mut exact);
        let (spectrum, encoder_inputs) = run(encoder, Forward, signal);
        let (loss, mut slope) = miss(&spectrum, &exact, 1.0, n * energy);
        let mut losses = [loss, 0.0];
        if let Some(decoder) = self.networks.get(1) {
            let (returned, decoder_inputs) = run(decoder, Inverse, &spectrum);
            let (loss, mut back) = miss(&returned, signal, n, n * n * energy);
            decoder.backpropagate(&decoder_inputs, Inverse, &mut back, at_decoder);
            slope.iter_mut().zip(back).for_each(|(slope, back)| *slope += back);
            losses[1] = loss;
        }
        encoder.backpropagate(&encoder_inputs, Forward, &mut slope, at_encoder);
        losses
    }

    fn checkpoint(&self) -> Checkpoint {
        let encoder = self.networks[0].narrowed();
        match self.networks.get(1) {
            Some(decoder) => Checkpoint::Pair { encoder, decoder: decoder.narrowed() },
            None => Checkpoint::Plain(encoder),
        }
    }
}

/// Points whose parts are uniform in [-1, 1).
pub fn noise(seed: u64, stream: u64) -> impl Iterator<Item = Complex64> {
    let mut random = generator(seed, stream);
    let mut part = move || random.random::<f64>() * 2.0 - 1.0;
    std::iter::repeat_with(move || Complex64::new(part(), part()))
}

/// One twiddle's state under AMSGrad. Plain Adam's steps would grow again as the gradient fades.
#[derive(Clone, Default)]
struct Moments {
    mean: Complex64,
    square: f64,
    largest_square: f64,
}

impl Moments {
    const DECAYS: [f64; 2] = [0.9, 0.999];

    fn direction(&mut self, gradient: Complex64, [first, second]: [f64; 2]) -> Complex64 {
        self.mean += (gradient - self.mean) * (1.0 - Self::DECAYS[0]);
        self.square += (gradient.norm_sqr() - self.square) * (1.0 - Self::DECAYS[1]);
        self.largest_square = self.largest_square.max(self.square);
        self.mean / first / ((self.largest_square / second).sqrt() + f64::MIN_POSITIVE)
    }
}

/// Trains until the target, the last step, divergence or Cancel. `watch` sees every score.
pub fn train(
    settings: &Hyperparameters,
    cancel: &Cancel,
    mut watch: impl FnMut(ValidationScore),
) -> Result<Trained> {
    settings.check()?;
    let mut model = Model::perturbed(settings);
    let mut moments = Vec::new();
    let mut history: Vec<ValidationScore> = Vec::new();
    let ending = loop {
        let step = history.len();
        let signals: Vec<_> =
            noise(settings.seed, step as u64).take(settings.n * settings.batch).collect();
        let (score, gradient) = model.evaluate(&signals);
        history.push(score);
        watch(score);
        let (error, start) = (score.error(), history[0].error());
        if error.is_nan() || error > DIVERGED * start.max(1.0) {
            break Ending::Diverged;
        } else if error <= settings.target {
            break Ending::Converged;
        } else if cancel.is_requested() {
            break Ending::Stopped;
        } else if step == settings.steps {
            // The margin is for the difference between one batch and another.
            break if error > 1.5 * start { Ending::Diverged } else { Ending::OutOfSteps };
        }
        moments.resize(gradient.len(), Moments::default());
        let corrections = Moments::DECAYS.map(|decay| 1.0 - decay.powi(step as i32 + 1));
        let twiddles = model.networks.iter_mut().flat_map(Network::twiddles_mut);
        for ((twiddle, moments), gradient) in twiddles.zip(&mut moments).zip(gradient) {
            *twiddle -= moments.direction(gradient, corrections) * settings.learning_rate;
        }
    };
    let checkpoint = (ending != Ending::Diverged).then(|| model.checkpoint());
    Ok(Trained { ending, history, checkpoint })
}

impl Trained {
    /// One sentence on how it went.
    pub(crate) fn summary(&self) -> String {
        let steps = self.history.len() - 1;
        let [start, end] = [0, steps].map(|step| units::quantity(self.history[step].error(), ""));
        let (ending, advice) = match self.ending {
            Ending::Converged => ("Converged", ""),
            Ending::OutOfSteps => ("Not converged", ""),
            Ending::Stopped => ("Stopped", ""),
            Ending::Diverged => ("Diverged", "; try a lower learning rate"),
        };
        let steps = format!("{} step{}", units::count(steps), if steps == 1 { "" } else { "s" });
        format!("{ending} after {steps}: the relative error went from {start} to {end}{advice}")
    }
}

/// The loss curve, as the relative error that the loss is the square of.
pub(crate) fn loss_curve(history: &[ValidationScore], target: f64) -> Figure {
    let mut chart = Chart::new(
        Axis::new("step", "", Scale::Linear),
        Axis::new("relative error", "", Scale::Log10),
    );
    let stride = history.len().div_ceil(CURVE_POINTS).max(1);
    let shown = || {
        let steps = history.iter().enumerate();
        steps.filter(|(step, _)| step % stride == 0 || step + 1 == history.len())
    };
    let mut add = |name, series, part: fn(&ValidationScore) -> Option<f64>| {
        let points =
            shown().filter_map(|(step, score)| Some(Point::new(step as f64, part(score)?)));
        chart.add(Series::new(name, ColourRole::Series(series), Style::Curve, points.collect()));
    };
    add("from the true FFT", 0, |score| Some(score.spectrum));
    add("round trip", 1, |score| score.round_trip);
    chart.guides.push(Guide::Horizontal { y: target, label: "target".to_owned() });
    let caption = "Relative L2 error on fresh noise at each step; the loss is its square.";
    Figure::new("loss", "Training loss", caption, Body::Chart(chart))
}
