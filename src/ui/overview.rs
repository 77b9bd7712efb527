//! The first page: the adapter, the quick suite and its scorecard, and ways to open a result.

use std::path::Path;
use std::sync::Arc;

use eframe::egui::{self, RichText, Ui};

use super::derived::Derived;
use super::state::Version;
use super::widgets::{self, badge, caption, gap, primary_button, strong};
use super::{AppHandle, Command, Page, State, dialogs, panel};
use crate::analysis::scorecard::{self, Score};
use crate::app;
use crate::base::{files, units};
use crate::report::RunSpec;

const RUNS_HEIGHT: f32 = 170.0;

#[derive(Default)]
pub(crate) struct Overview {
    typed_path: String,
    scores: Derived<Version, Vec<Score>>,
}

pub(crate) fn quick_suite() -> RunSpec {
    RunSpec { quick: true, ..RunSpec::new(app::suite()) }
}

impl Overview {
    pub(crate) fn show(&mut self, ui: &mut Ui, state: &State, handle: &AppHandle) {
        widgets::page_heading(
            ui,
            "Overview",
            "On this GPU: how fast is it, is it still right, and what changed?",
        );
        widgets::card(ui, |ui| adapter(ui, state, handle));
        gap(ui);
        self.scorecard(ui, state, handle);
        widgets::grid(ui, 2, 340.0, |ui, index| match index {
            0 => widgets::card(ui, |ui| saved_runs(ui, state, handle)),
            _ => widgets::card(ui, |ui| self.opener(ui, state, handle)),
        });
    }

    fn scorecard(&mut self, ui: &mut Ui, state: &State, handle: &AppHandle) {
        let is_suite = |spec: &RunSpec| spec.jobs.len() > 1;
        let Some(result) = state
            .by_preference()
            .find(|result| result.report.header.spec.as_ref().is_some_and(is_suite))
        else {
            return;
        };
        let scores = self.scores.get(handle, result.version(), || {
            let report = Arc::clone(&result.report);
            move || scorecard::of(app::PRESENTERS, &report)
        });
        ui.horizontal_wrapped(|ui| {
            ui.label(strong("Scorecard", 15.0));
            panel::provenance(ui, result, state, handle);
        });
        let scores =
            scores.filter(|((id, _), _)| *id == result.id).map_or(&[][..], |(_, scores)| scores);
        widgets::grid(ui, scores.len(), 185.0, |ui, index| {
            if widgets::card(ui, |ui| score_card(ui, &scores[index])) {
                handle.send(Command::Show(result.id));
                handle.send(Command::Go(Page::Panel(scores[index].workload.to_owned())));
            }
        });
    }

    fn opener(&mut self, ui: &mut Ui, state: &State, handle: &AppHandle) {
        ui.set_min_height(RUNS_HEIGHT + 30.0);
        widgets::title_row(ui, "Open", |ui| {
            if widgets::quiet_button(ui, "Folder…").on_hover_text("A Criterion folder").clicked()
            {
                let sender = handle.clone();
                dialogs::pick_folder(handle, move |path| sender.send(Command::Open(path)));
            }
        });
        ui.horizontal(|ui| {
            let field = widgets::text_field(
                &mut self.typed_path,
                "Type or paste a path",
                ui.available_width() - 66.0,
            );
            let entered = ui.add(field).accessible_name("Path").lost_focus()
                && ui.input(|input| input.key_pressed(egui::Key::Enter));
            // File managers copy a path with quotes round it.
            let path = self.typed_path.trim().trim_matches(['"', '\'']);
            if (ui.button("Open").clicked() || entered) && !path.is_empty() {
                let in_home = path
                    .strip_prefix("~/")
                    .zip(std::env::home_dir())
                    .map(|(rest, home)| home.join(rest));
                handle.send(Command::Open(in_home.unwrap_or_else(|| path.into())));
            }
        });
        caption(
            ui,
            "Or drop a file anywhere: a saved result, an input for a panel, a WGSL shader, or results from Google Benchmark, nvbench, Kernel Tuner, T4, Criterion or rlx.",
        );
        for path in state.settings.recent.iter().take(4) {
            file_link(ui, &files::name(path), path, handle);
        }
    }
}

fn adapter(ui: &mut Ui, state: &State, handle: &AppHandle) {
    let able = &state.gpu.capabilities;
    let run = |ui: &mut Ui| {
        let button = primary_button(ui, "Run the quick suite", state.run.is_none());
        if button
            .on_hover_text("Every workload at small sizes: kernelscope run all --quick")
            .clicked()
        {
            handle.send(Command::Run(quick_suite()));
        }
    };
    widgets::row_with_actions(ui, run, |ui| {
        drop(ui.add(egui::Label::new(strong(&able.name, 17.0)).truncate()))
    });
    let buffer = format!("buffers up to {}", units::quantity(able.max_buffer_bytes() as f64, "B"));
    let facts: Vec<_> = [able.backend.clone(), able.driver.clone(), buffer]
        .into_iter()
        .chain(able.features().map(String::from))
        .collect();
    ui.add(egui::Label::new(RichText::new(facts.join("  ·  ")).weak()).wrap());
    if able.software {
        let warning = "This is a software adapter: its checks are real, but its times say nothing about a GPU.";
        ui.add(egui::Label::new(RichText::new(warning).color(ui.visuals().warn_fg_color)).wrap());
    }
}

/// Returns whether the user asked for the workload's panel.
fn score_card(ui: &mut Ui, score: &Score) -> bool {
    let clicked = ui
        .link(strong(score.title, 14.0))
        .accessible_name(format!("Open the {} panel", score.title))
        .clicked();
    badge(ui, &score.verdict, score.colour_role);
    ui.label(strong(score.best_rate.as_deref().unwrap_or("–"), 20.0))
        .on_hover_text("The rate of the GPU case that comes closest to its ceiling");
    let share = score.share.map_or(0.0, |share| share.fraction);
    let bar =
        egui::ProgressBar::new(share as f32).desired_height(5.0).fill(ui.visuals().hyperlink_color);
    ui.add(bar).accessible_name(format!("{} share of the ceiling", score.title));
    for line in [&score.share_text(), &score.best_case, &score.crossover, &score.crossover_basis] {
        ui.add(egui::Label::new(RichText::new(line).small().weak()).truncate());
    }
    clicked
}

fn file_link(ui: &mut Ui, title: &str, path: &Path, handle: &AppHandle) {
    if ui
        .link(title)
        .on_hover_text(path.display().to_string())
        .accessible_name(format!("Open {title}"))
        .clicked()
    {
        handle.send(Command::Open(path.to_owned()));
    }
}

fn saved_runs(ui: &mut Ui, state: &State, handle: &AppHandle) {
    ui.set_min_height(RUNS_HEIGHT + 30.0);
    widgets::title_row(ui, "Saved runs", |ui| {
        let has_examples = state.results.iter().any(|result| result.is_example());
        if !has_examples && widgets::quiet_button(ui, "Open the examples").clicked() {
            handle.send(Command::OpenExamples);
        }
    });
    if state.saved_runs.is_empty() {
        caption(ui, "Every run is saved as it goes, and listed here.");
    }
    let list = egui::ScrollArea::vertical().max_height(RUNS_HEIGHT).auto_shrink([false, true]);
    list.show_rows(ui, 24.0, state.saved_runs.len(), |ui, rows| {
        for run in &state.saved_runs[rows] {
            ui.horizontal(|ui| {
                file_link(ui, &run.title, &run.path, handle);
                if run.can_resume && state.run.is_none() {
                    badge(ui, "unfinished", crate::analysis::figure::ColourRole::Warning);
                    if ui
                        .small_button("Resume")
                        .accessible_name(format!("Resume {}", run.title))
                        .clicked()
                    {
                        handle.send(Command::Resume(run.path.clone()));
                    }
                }
            });
        }
    });
}
