//! The Compare page: two results, or two sets of images.

mod detail;
mod images;
mod viewer;

use std::sync::Arc;

use eframe::egui::{self, RichText, Ui};

use super::derived::Derived;
use super::figures::{Drawable, Gallery};
use super::state::{OpenResult, Version};
use super::table::TableView;
use super::widgets::{self, gap, strong};
use super::{AppHandle, Command, State, dialogs, theme};
use crate::analysis::compare::{Comparison, DEFAULT_THRESHOLD, Document, Outcome, Verdict};
use crate::analysis::figure::{ColourRole, Figure};
use crate::analysis::table::Table;
use crate::app::compare::{self, CompareOptions};
use crate::base::files;
use crate::report::RunSpec;

struct ComparisonSummary {
    comparison: Arc<Comparison>,
    document: Arc<Document>,
    table: Arc<Table>,
    figures: Vec<Drawable>,
}

pub(crate) struct ComparePage {
    shows_images: bool,
    threshold_percent: f64,
    allow_missing: bool,
    embed: bool,
    summary: Derived<([Version; 2], CompareOptions), Result<ComparisonSummary, String>>,
    gallery: Gallery,
    table: TableView,
    /// A row of the comparison of these versions.
    selected: Option<([Version; 2], usize)>,
    detail: detail::Detail,
    pictures: viewer::Viewer,
    images: images::ImagesTab,
}

impl Default for ComparePage {
    fn default() -> Self {
        Self {
            shows_images: false,
            threshold_percent: DEFAULT_THRESHOLD * 100.0,
            allow_missing: false,
            embed: false,
            summary: Derived::default(),
            gallery: Gallery::default(),
            table: TableView::default(),
            selected: None,
            detail: Default::default(),
            pictures: Default::default(),
            images: Default::default(),
        }
    }
}

/// The baseline and the candidate: the pinned result, or else the last but one that is like the
/// latest. An example meets a user's own result only if they choose it.
fn sides(state: &State) -> [Option<&OpenResult>; 2] {
    let has_own = state.results.iter().any(|result| !result.is_example());
    let is_offered = |result: &OpenResult| {
        !(has_own && result.is_example()) || state.visited.contains(&result.id)
    };
    let candidate = state
        .by_preference()
        .find(|result| Some(result.id) != state.baseline && is_offered(result));
    let is_like = |result: &&OpenResult| {
        candidate.is_some_and(|candidate| {
            candidate.id != result.id
                && candidate.is_example() == result.is_example()
                && candidate.workloads.iter().any(|id| result.has(id))
        })
    };
    [state.baseline().or_else(|| state.by_preference().find(is_like)), candidate]
}

impl ComparePage {
    /// Takes the images among the files being opened, when they are meant for this page.
    pub(crate) fn claim(
        &mut self,
        path: &std::path::Path,
        state: &State,
        handle: &AppHandle,
    ) -> bool {
        let taken = self.images.claim(path, state);
        if taken {
            self.shows_images = true;
            handle.send(Command::Go(super::Page::Compare));
        }
        taken
    }

    pub(crate) fn show(&mut self, ui: &mut Ui, state: &State, handle: &AppHandle) {
        let tabs = |ui: &mut Ui| {
            ui.selectable_value(&mut self.shows_images, true, "Images");
            ui.selectable_value(&mut self.shows_images, false, "Results");
        };
        widgets::row_with_actions(ui, tabs, |ui| drop(ui.heading("Compare")));
        ui.weak("After a new driver, commit or GPU: did anything get slower or wrong?");
        if self.shows_images {
            return self.images.show(ui, handle);
        }
        let sides = sides(state);
        widgets::card(ui, |ui| ui.horizontal_wrapped(|ui| self.pickers(ui, sides, state, handle)));
        gap(ui);
        let [Some(baseline), Some(candidate)] = sides else {
            if let Some(only) = sides.into_iter().flatten().next() {
                rerun_button(ui, only, state, handle);
                gap(ui);
            }
            return widgets::empty_state(
                ui,
                "Two results are needed",
                "Open or run two, and pin the earlier one with its star.",
            );
        };
        let (threshold, allow_missing) = (self.threshold_percent / 100.0, self.allow_missing);
        let options = CompareOptions { threshold, allow_missing, ..CompareOptions::default() };
        let versions = [baseline.version(), candidate.version()];
        let summary = self.summary.get(handle, (versions, options), || {
            let names = [baseline, candidate].map(|result| result.title.clone());
            let reports = [baseline, candidate].map(|result| Arc::clone(&result.report));
            move || {
                let (comparison, document) =
                    compare::results(names, reports, options).map_err(|error| error.to_string())?;
                Ok(ComparisonSummary {
                    table: Arc::new(document.table.clone().without_empty_columns()),
                    figures: comparison.ratio_figure().into_iter().map(Drawable::from).collect(),
                    document: Arc::new(document),
                    comparison: Arc::new(comparison),
                })
            }
        });
        let (versions, summary) = match summary {
            Some(((versions, ..), Ok(summary))) => (*versions, summary),
            Some((_, Err(why))) => return widgets::empty_state(ui, "Nothing to compare", why),
            None => return drop(ui.weak("Comparing…")),
        };

        widgets::card(ui, |ui| {
            headline(ui, &summary.document, &mut self.table);
            let moved = summary
                .comparison
                .machine
                .as_ref()
                .filter(|(moved, _)| *moved)
                .map(|(_, text)| text);
            for remark in &summary.document.remarks {
                let colour_role =
                    if moved == Some(remark) { ColourRole::Warning } else { ColourRole::Muted };
                ui.add(
                    egui::Label::new(
                        RichText::new(remark).color(theme::colour_of(ui, colour_role)),
                    )
                    .wrap(),
                );
            }
            ui.horizontal_wrapped(|ui| {
                rerun_button(ui, baseline, state, handle);
                longer_button(ui, candidate, summary, state, handle);
                let comparison = Arc::clone(&summary.comparison);
                let embed = self.embed;
                export_buttons(
                    ui,
                    &summary.document,
                    move || Ok(compare::page_figures(&comparison, embed)),
                    handle,
                );
                let specs =
                    summary.comparison.reports.iter().flat_map(|report| &report.header.spec);
                if specs.flat_map(RunSpec::input_paths).next().is_some() {
                    ui.checkbox(&mut self.embed, "Embed pictures").on_hover_text(
                        "Put pictures and spectra of your own data on the saved page",
                    );
                }
            });
        });
        gap(ui);
        let selected = self.selected.filter(|(of, _)| *of == versions).map(|(_, row)| row);
        let mut clicked = self.gallery.show(ui, &summary.figures, &[], selected, state, handle);
        clicked = clicked.or(self.table.show(ui, "Verdicts", &summary.table, selected, handle));
        gap(ui);
        self.pictures.show_stored(ui, &summary.comparison, versions, selected, handle);
        self.selected = clicked.or(selected).map(|row| (versions, row));
        clicked.inspect(|_| ui.ctx().request_repaint());
    }

    pub(crate) fn has_selection(&self) -> bool {
        self.selected.is_some() && !self.shows_images
    }

    /// The selected row, in the inspector's place.
    pub(crate) fn inspect(&mut self, ui: &mut Ui, state: &State, handle: &AppHandle) {
        let summary = self.summary.latest().and_then(|(_, summary)| summary.as_ref().ok());
        let folder =
            sides(state)[1].and_then(|result| files::folder_of(result.path.as_ref()?).ok());
        let stays = summary.zip(self.selected).is_some_and(|(summary, selected)| {
            self.detail.show(ui, &summary.comparison, selected, folder, handle)
        });
        self.selected = self.selected.filter(|_| stays);
    }

    fn pickers(
        &mut self,
        ui: &mut Ui,
        sides: [Option<&OpenResult>; 2],
        state: &State,
        handle: &AppHandle,
    ) {
        let titles: Vec<_> = state.results.iter().map(|result| result.title.as_str()).collect();
        for (label, side) in ["Baseline", "Candidate"].into_iter().zip(sides) {
            ui.weak(label);
            if let Some(index) =
                widgets::choice(ui, label, side.map_or("none", |result| &result.title), &titles)
            {
                let id = state.results[index].id;
                handle.send(if label == "Baseline" {
                    Command::Pin(Some(id))
                } else {
                    Command::Show(id)
                });
            }
        }
        let label = ui.weak("Threshold").on_hover_text("The least change in time that matters");
        let threshold = egui::DragValue::new(&mut self.threshold_percent)
            .range(0.0..=100.0)
            .speed(0.1)
            .max_decimals(1);
        ui.add(threshold.suffix("%")).labelled_by(label.id);
        ui.checkbox(&mut self.allow_missing, "Allow missing")
            .on_hover_text("Pass even if the candidate lacks cases that the baseline has");
    }
}

/// The counts in one line, where a click on one filters the table to it, and then the outcome.
fn headline(ui: &mut Ui, Document { counts, outcome, .. }: &Document, table: &mut TableView) {
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing.x = 18.0;
        for (verdict, count) in counts.present() {
            let colour_role = match (verdict, outcome) {
                (Verdict::Same | Verdict::Faster, Outcome::Pass) => ColourRole::Good,
                (Verdict::Faster, _) => ColourRole::Muted,
                _ => verdict.colour_role(),
            };
            let text =
                strong(format!("{} {}", crate::base::units::count(count), verdict.name()), 20.0)
                    .color(theme::colour_of(ui, colour_role));
            if ui
                .add(egui::Button::new(text).frame(false))
                .on_hover_text("Show only these")
                .clicked()
            {
                table.set_filter(verdict.name());
            }
        }
    });
    let text = strong(outcome.to_string(), 14.0).color(theme::colour_of(ui, outcome.colour_role()));
    ui.add(egui::Label::new(text).wrap());
}

fn rerun_button(ui: &mut Ui, baseline: &OpenResult, state: &State, handle: &AppHandle) {
    let button = widgets::primary_button(
        ui,
        "Run this baseline again",
        state.run.is_none() && baseline.report.header.spec.is_some(),
    );
    if button.on_hover_text("The same cases, seeds and inputs, on this adapter").clicked() {
        handle.send(Command::Pin(Some(baseline.id)));
        handle.send(Command::Rerun(baseline.id));
    }
}

fn longer_button(
    ui: &mut Ui,
    candidate: &OpenResult,
    summary: &ComparisonSummary,
    state: &State,
    handle: &AppHandle,
) {
    let can_run = state.run.is_none()
        && candidate.report.header.spec.is_some()
        && summary.comparison.unclear().next().is_some();
    let path = candidate.path.as_ref().filter(|_| can_run);
    let button =
        ui.add_enabled(path.is_some(), egui::Button::new("Measure the unclear cases longer"));
    if let Some(path) =
        path.filter(|_| button.on_hover_text("Adds rounds to the candidate").clicked())
    {
        handle.send(Command::Extend(path.clone(), summary.comparison.unclear().cloned().collect()));
    }
}

fn export_buttons(
    ui: &mut Ui,
    document: &Arc<Document>,
    figures: impl FnOnce() -> anyhow::Result<Vec<Figure>> + Send + 'static,
    handle: &AppHandle,
) {
    if ui.button("Copy as Markdown").on_hover_text("For a pull request").clicked() {
        ui.ctx().copy_text(document.to_markdown());
        handle.send(Command::tell("Copied the comparison as Markdown"));
    }
    if ui
        .button("Save as HTML…")
        .on_hover_text("One self-contained page with the figures")
        .clicked()
    {
        let document = Arc::clone(document);
        dialogs::save(handle, "comparison.html", move |path| {
            compare::save_page(&document, &figures()?, path)
        });
    }
}
