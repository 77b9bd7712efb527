//! The FFT panel's training of twiddles, with its live loss curve.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use eframe::egui::{self, DragValue, Ui};
use parking_lot::Mutex;

use super::{PanelExtension, PanelView};
use crate::analysis::figure::ColourRole;
use crate::app::Home;
use crate::base::outcome::{Cancel, guarded};
use crate::base::{files, units};
use crate::ui::figures::{Drawable, Gallery};
use crate::ui::{AppHandle, Command, State, dialogs, widgets};
use crate::workloads::fft::accuracy::Deviations;
use crate::workloads::fft::checkpoint::Checkpoint;
use crate::workloads::fft::training::{self, Ending, Hyperparameters, Trained, ValidationScore};
use crate::workloads::fft::{ID, deviation_map};

const REFRESH: Duration = Duration::from_millis(80);

pub(crate) struct Panel {
    is_open: bool,
    settings: Hyperparameters,
    run: Option<TrainingRun>,
    gallery: Gallery,
}

impl Default for Panel {
    fn default() -> Self {
        Self {
            is_open: false,
            settings: Hyperparameters::DEFAULT,
            run: None,
            gallery: Gallery::default(),
        }
    }
}

/// What the training thread hands to the window.
#[derive(Default)]
struct TrainingProgress {
    scores: Vec<ValidationScore>,
    end: Option<Result<Finished>>,
}

struct Finished {
    trained: Trained,
    /// The copy in the data folder, so that closing the window loses nothing.
    kept_at: Option<PathBuf>,
    deviations: Option<Drawable>,
}

struct TrainingRun {
    settings: Hyperparameters,
    cancel: Cancel,
    progress: Arc<Mutex<TrainingProgress>>,
    history: Vec<ValidationScore>,
    figures: Vec<Drawable>,
    end: Option<Result<Finished>>,
}

impl Drop for TrainingRun {
    fn drop(&mut self) {
        self.cancel.request();
    }
}

fn file_name(settings: &Hyperparameters) -> String {
    format!("{}-n{}.safetensors", if settings.pair { "pair" } else { "twiddles" }, settings.n)
}

fn train(
    settings: &Hyperparameters,
    home: &Home,
    cancel: &Cancel,
    progress: &Mutex<TrainingProgress>,
) -> Result<Finished> {
    let trained = training::train(settings, cancel, |score| progress.lock().scores.push(score))?;
    let Some(checkpoint) = &trained.checkpoint else {
        return Ok(Finished { trained, kept_at: None, deviations: None });
    };
    let path = files::unused(&home.join("checkpoints")?.join(file_name(settings)));
    checkpoint.save(&path)?;
    let encoder = checkpoint.network(rustfft::FftDirection::Forward);
    let deviations = deviation_map(&Deviations::of(encoder)).map(Drawable::from);
    Ok(Finished { trained, kept_at: Some(path), deviations })
}

impl TrainingRun {
    fn start(settings: Hyperparameters, handle: &AppHandle) -> Self {
        let (cancel, progress) = (Cancel::default(), Arc::<Mutex<TrainingProgress>>::default());
        let (stop, shared) = (cancel.clone(), Arc::clone(&progress));
        handle.spawn(move |handle| {
            let end = guarded(|| train(&settings, &handle.home, &stop, &shared));
            shared.lock().end = Some(end);
            Ok(())
        });
        Self { settings, cancel, progress, history: Vec::new(), figures: Vec::new(), end: None }
    }

    fn catch_up(&mut self) {
        let TrainingProgress { scores, mut end } = std::mem::take(&mut *self.progress.lock());
        if !scores.is_empty() {
            self.history.extend(scores);
            self.figures = vec![training::loss_curve(&self.history, self.settings.target).into()];
        }
        if let Some(Ok(finished)) = &mut end {
            self.figures.extend(finished.deviations.take());
        }
        self.end = self.end.take().or(end);
    }

    fn status(&self, ui: &mut Ui, view: &PanelView<'_>) {
        match &self.end {
            None => {
                let error = self.history.last().map(|score| units::quantity(score.error(), ""));
                let (step, error) = (units::count(self.history.len()), error.unwrap_or_default());
                ui.label(format!("Step {step}: relative error {error}"));
                ui.ctx().request_repaint_after(REFRESH);
            }
            Some(Err(error)) => {
                drop(ui.colored_label(ui.visuals().error_fg_color, format!("{error:#}")))
            }
            Some(Ok(finished)) => {
                let (mark, colour_role) = match finished.trained.ending {
                    Ending::Converged => ("✓", ColourRole::Good),
                    Ending::OutOfSteps | Ending::Stopped => ("⚠", ColourRole::Warning),
                    Ending::Diverged => ("✗", ColourRole::Bad),
                };
                let actions = |ui: &mut Ui| self.actions(ui, finished, view);
                widgets::row_with_actions(ui, actions, |ui| {
                    widgets::badge(ui, mark, colour_role);
                    ui.add(egui::Label::new(finished.trained.summary()).truncate());
                });
            }
        }
    }

    fn actions(&self, ui: &mut Ui, finished: &Finished, view: &PanelView<'_>) {
        let (Some(checkpoint), Some(path)) = (&finished.trained.checkpoint, &finished.kept_at)
        else {
            return;
        };
        if ui.button("Save checkpoint…").clicked() {
            let checkpoint = checkpoint.clone();
            dialogs::save(view.handle, &file_name(&self.settings), move |to| checkpoint.save(to));
        }
        let hint = "Times and verifies the butterfly variants with these twiddles";
        if ui.button("Measure").on_hover_text(hint).clicked() {
            measure_with(path, view.handle);
        }
    }
}

fn measure_with(weights: &Path, handle: &AppHandle) {
    // The checkpoint sets the length.
    handle.send(Command::SetOption { workload: ID, option: "n", value: String::new() });
    handle.send(Command::UseInput { workload: ID, option: "weights", path: weights.to_owned() });
}

impl Panel {
    fn fields(&mut self, ui: &mut Ui) {
        let Hyperparameters { n, pair, noise, learning_rate, steps, .. } = &mut self.settings;
        let lengths: Vec<_> =
            (2..=training::MAX_N.ilog2()).map(|bits| units::count(1 << bits)).collect();
        ui.weak("Length");
        if let Some(index) = widgets::choice(ui, "Training length", &units::count(*n), &lengths) {
            *n = 4 << index;
        }
        let kinds = ["one network", "encoder and decoder"];
        if let Some(index) = widgets::choice(ui, "Networks", kinds[usize::from(*pair)], &kinds) {
            *pair = index == 1;
        }
        for (name, field) in [
            ("Noise", DragValue::new(noise).range(0.0..=training::MAX_NOISE).speed(0.005)),
            ("Learning rate", DragValue::new(learning_rate).range(1e-6..=1e3).speed(0.0005)),
            ("Steps", DragValue::new(steps).range(1..=training::MAX_STEPS).speed(20)),
        ] {
            let label = ui.weak(name);
            ui.add(field).labelled_by(label.id);
        }
    }

    fn trainer(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        let running =
            self.run.as_ref().filter(|run| run.end.is_none()).map(|run| run.cancel.clone());
        ui.horizontal_wrapped(|ui| {
            self.fields(ui);
            match running {
                Some(cancel) => drop(ui.button("Stop training").clicked().then(|| cancel.request())),
                None if ui.button("Train").clicked() => {
                    self.run = Some(TrainingRun::start(self.settings, view.handle));
                }
                None => {}
            }
            if widgets::quiet_button(ui, "Copy training command").clicked() {
                let Hyperparameters { n, pair, noise, learning_rate, steps, .. } = self.settings;
                let (pair, out) = (if pair { " --pair" } else { "" }, file_name(&self.settings));
                ui.ctx().copy_text(format!(
                    "kernelscope train --n {n}{pair} --noise {noise} --learning-rate {learning_rate} \
                     --steps {steps} --out {out}"
                ));
            }
        });
        if let Some(run) = &self.run {
            run.status(ui, view);
        }
    }
}

impl PanelExtension for Panel {
    fn controls(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        self.run.iter_mut().for_each(TrainingRun::catch_up);
        widgets::card(ui, |ui| {
            let verb = if self.is_open { "Hide training" } else { "Show training" };
            let toggle = |ui: &mut Ui| self.is_open ^= widgets::quiet_button(ui, verb).clicked();
            widgets::row_with_actions(ui, toggle, |ui| {
                ui.label(widgets::strong("Learn twiddles", 14.0));
                let about = "Perturb a butterfly network, and train it back to the FFT.";
                ui.add(egui::Label::new(egui::RichText::new(about).weak()).truncate());
            });
            if self.is_open {
                self.trainer(ui, view);
            }
        });
        widgets::gap(ui);
        if let Some(run) = self.run.as_ref().filter(|_| self.is_open) {
            ui.push_id("training", |ui| {
                self.gallery.show(ui, &run.figures, &[], None, view.state, view.handle)
            });
        }
    }

    /// kNN takes .safetensors files too.
    fn claim(&mut self, path: &Path, _: &State, handle: &AppHandle) -> bool {
        let is_ours = Checkpoint::is_at(path);
        if is_ours {
            measure_with(path, handle);
        }
        is_ours
    }
}
