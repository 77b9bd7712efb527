//! `kernelscope train`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::{Exit, print};
use crate::analysis::figure::{export, palette};
use crate::base::{files, units};
use crate::workloads::fft::training::{self, Ending, Hyperparameters, Trained};

/// A log gets a line for every so many steps.
const LOGGED_STEPS: u64 = 100;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Arguments {
    /// The checkpoint to write, for `run fft --weights`
    #[arg(long, value_name = "OUT.safetensors")]
    out: PathBuf,
    /// The transform's length, a power of two
    #[arg(long, default_value_t = Hyperparameters::DEFAULT.n)]
    n: usize,
    /// Learn an encoder and a decoder that undoes it
    #[arg(long)]
    pair: bool,
    /// How far from exact each part of each twiddle may start
    #[arg(long, default_value_t = Hyperparameters::DEFAULT.noise)]
    noise: f64,
    /// About how far a twiddle moves in the first steps
    #[arg(long, value_name = "RATE", default_value_t = Hyperparameters::DEFAULT.learning_rate)]
    learning_rate: f64,
    /// The most steps to take
    #[arg(long, value_name = "N", default_value_t = Hyperparameters::DEFAULT.steps)]
    steps: usize,
    /// Fresh random signals in each step
    #[arg(long, value_name = "N", default_value_t = Hyperparameters::DEFAULT.batch)]
    batch: usize,
    /// The relative error at which to stop
    #[arg(long, value_name = "ERROR", default_value_t = Hyperparameters::DEFAULT.target)]
    target: f64,
    /// The seed of the start and of the signals
    #[arg(long, default_value_t = Hyperparameters::DEFAULT.seed)]
    seed: u64,
    /// Also draw the loss curve
    #[arg(long, value_name = "FIGURE.png|.svg")]
    plot: Option<PathBuf>,
}

pub(crate) fn execute(arguments: &Arguments) -> Result<Exit> {
    let Arguments { ref out, n, pair, noise, learning_rate, steps, batch, target, seed, ref plot } =
        *arguments;
    let settings = Hyperparameters { n, pair, noise, learning_rate, steps, batch, target, seed };
    settings.check()?;
    let mut guard = files::Guard::new(None::<PathBuf>);
    guard.check(out)?;
    if let Some(plot) = plot {
        let is_figure = matches!(files::extension(plot).as_str(), "png" | "svg");
        ensure!(is_figure, "--plot must end in .png or .svg");
        guard.check(plot)?;
    }
    let trained = train_with_progress(&settings)?;
    print(&format!("{}\n", trained.summary()))?;
    match (&trained.checkpoint, trained.ending) {
        // An unfinished run must not replace a finished one.
        (_, Ending::Stopped) if out.exists() => {
            bail!("interrupted; {} is as it was", out.display())
        }
        (Some(checkpoint), _) => {
            checkpoint.save(out)?;
            message!("Saved {}", out.display());
        }
        (None, _) => message!("No checkpoint was saved"),
    }
    if let Some(plot) = plot {
        export::save(&training::loss_curve(&trained.history, target), &palette::LIGHT, plot)?;
    }
    match trained.ending {
        Ending::Converged | Ending::OutOfSteps => Ok(Exit::Success),
        Ending::Diverged => Ok(Exit::Finding),
        Ending::Stopped => bail!("interrupted"),
    }
}

fn train_with_progress(settings: &Hyperparameters) -> Result<Trained> {
    let cancel = super::run::cancel_on_interrupt()?;
    let style = ProgressStyle::with_template("{bar:24} step {pos} of at most {len}, {msg}")?;
    let bar = ProgressBar::new(settings.steps as u64).with_style(style);
    let is_log = !std::io::stderr().is_terminal();
    let trained = training::train(settings, &cancel, |score| {
        let message = format!("relative error {}", units::quantity(score.error(), ""));
        if is_log && bar.position().is_multiple_of(LOGGED_STEPS) {
            message!("step {}: {message}", bar.position());
        }
        bar.set_message(message);
        bar.inc(1);
    });
    bar.finish_and_clear();
    trained
}
