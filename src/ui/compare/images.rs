//! Comparing image files and folders.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use eframe::egui::Ui;
use parking_lot::Mutex;

use super::viewer::Viewer;
use crate::analysis::compare::Document;
use crate::analysis::compare::images::{self, ImageComparison};
use crate::analysis::table::Table;
use crate::app::compare::{self, CompareOptions};
use crate::ui::derived::Derived;
use crate::ui::table::TableView;
use crate::ui::widgets::{self, gap, text_field};
use crate::ui::{AppHandle, Page, State, dialogs};

struct ImagesSummary {
    comparison: Arc<ImageComparison>,
    document: Arc<Document>,
    table: Arc<Table>,
}

#[derive(Default)]
pub(crate) struct ImagesTab {
    /// As typed; dialogs fill them in from their own threads.
    paths: Arc<Mutex<[String; 2]>>,
    /// Counts the times that the user asked for the files to be read again.
    generation: u32,
    allow_missing: bool,
    summary: Derived<([PathBuf; 2], u32, bool), Result<ImagesSummary, String>>,
    table: TableView,
    selected: usize,
    viewer: Viewer,
}

impl ImagesTab {
    /// A lone image elsewhere is an input for the tile sweep, but on this page it is one side.
    pub(crate) fn claim(&mut self, path: &Path, state: &State) -> bool {
        let text = |path: &Path| path.display().to_string();
        let mut paths = self.paths.lock();
        if let Some(pair) = images::failed_snapshot(path) {
            *paths = pair.map(|path| text(&path));
        } else if (path.is_dir() || state.page == Page::Compare) && images::holds_images(path) {
            // A first folder stands on both sides, which shows any failed snapshots in it.
            let has_first = !paths[0].is_empty() && (paths[1].is_empty() || paths[0] == paths[1]);
            let first = if has_first { paths[0].clone() } else { text(path) };
            *paths = [first, if has_first || path.is_dir() { text(path) } else { String::new() }];
        } else {
            return false;
        }
        self.selected = 0;
        true
    }

    fn pickers(&mut self, ui: &mut Ui, handle: &AppHandle) {
        for (side, label) in ["Baseline", "Candidate"].into_iter().enumerate() {
            ui.horizontal(|ui| {
                let label = ui.add_sized(
                    [70.0, 24.0],
                    eframe::egui::Label::new(eframe::egui::RichText::new(label).weak()),
                );
                let width = ui.available_width() - 160.0;
                ui.add(text_field(
                    &mut self.paths.lock()[side],
                    "An image, or a folder of them",
                    width,
                ))
                .labelled_by(label.id);
                let paths = Arc::clone(&self.paths);
                let set = move |path: PathBuf| paths.lock()[side] = path.display().to_string();
                if ui.button("File…").clicked() {
                    dialogs::pick_then(handle, &["png", "jpg", "jpeg", "webp", "exr"], set.clone());
                }
                if ui.button("Folder…").clicked() {
                    dialogs::pick_folder(handle, set);
                }
            });
        }
        ui.checkbox(&mut self.allow_missing, "Allow missing")
            .on_hover_text("Pass even if the candidate lacks images that the baseline has");
    }

    pub(crate) fn show(&mut self, ui: &mut Ui, handle: &AppHandle) {
        widgets::card(ui, |ui| self.pickers(ui, handle));
        gap(ui);
        let paths = self.paths.lock().clone().map(|path| PathBuf::from(path.trim()));
        if !paths.iter().all(|path| path.exists()) {
            let advice = "Drop them here one after the other. One folder of egui_kittest snapshots shows its failures.";
            return widgets::empty_state(ui, "Two images, or two folders", advice);
        }
        let options = CompareOptions { allow_missing: self.allow_missing, ..Default::default() };
        let key = (paths.clone(), self.generation, self.allow_missing);
        let summary = self.summary.get(handle, key, || {
            move || {
                let compared = compare::images([&paths[0], &paths[1]], options);
                let (comparison, document) = compared.map_err(|error| format!("{error:#}"))?;
                let table = Arc::new(document.table.clone().without_empty_columns());
                Ok(ImagesSummary {
                    comparison: Arc::new(comparison),
                    document: Arc::new(document),
                    table,
                })
            }
        });
        let (key, summary) = match summary {
            Some((key, Ok(summary))) => (key, summary),
            Some((_, Err(why))) => return widgets::empty_state(ui, "Nothing to compare", why),
            None => return drop(ui.weak("Comparing…")),
        };
        widgets::card(ui, |ui| {
            super::headline(ui, &summary.document, &mut self.table);
            ui.horizontal_wrapped(|ui| {
                self.generation += u32::from(ui.button("Read again").clicked());
                let comparison = Arc::clone(&summary.comparison);
                super::export_buttons(ui, &summary.document, move || comparison.figures(), handle);
            });
        });
        gap(ui);
        let (comparison, index) =
            (Arc::clone(&summary.comparison), self.selected.min(summary.comparison.rows.len() - 1));
        let name = &summary.comparison.rows[index].name;
        let read = move || comparison.rows[index].pair(0);
        self.viewer.show(ui, name, format!("{key:?} {index}"), read, handle);
        if summary.table.rows.len() > 1 {
            self.selected =
                self.table.show(ui, "Images", &summary.table, Some(index), handle).unwrap_or(index);
        }
    }
}
