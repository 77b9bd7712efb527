//! The panel for a user's own kernel: examples, drafts, and the edit loop.

mod findings;
mod listing;
mod watcher;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use eframe::egui::{self, Ui};
use watcher::Watcher;

use super::{PanelExtension, PanelView};
use crate::analysis::compare::{Document, Verdict};
use crate::analysis::table::Table;
use crate::app::compare;
use crate::base::files;
use crate::report::CaseKey;
use crate::report::Declared;
use crate::ui::derived::Derived;
use crate::ui::explorer::OptionalExplorer;
use crate::ui::state::{OpenResult, Version};
use crate::ui::table::TableView;
use crate::ui::{AppHandle, Command, Page, State, dialogs, widgets};
use crate::workloads::custom::edits::{self, Description};
use crate::workloads::custom::{self, Custom, ID, examples};

const FASTEST: usize = 4;

/// What a save runs again.
#[derive(Clone, Copy, Default, PartialEq)]
enum OnSave {
    #[default]
    All,
    Fastest,
    Selected,
    Nothing,
}

impl OnSave {
    const CHOICES: [Self; 4] = [Self::All, Self::Fastest, Self::Selected, Self::Nothing];
    const NAMES: [&str; 4] = ["every case", "the four fastest", "the selected case", "nothing"];
}

struct VersionChanges {
    verdicts: Vec<(Verdict, usize)>,
    table: Arc<Table>,
}

#[derive(Default)]
pub(crate) struct Panel {
    watcher: Option<Watcher>,
    on_save: OnSave,
    /// Outlives the inspector's selection, which each new run clears.
    selected: Option<CaseKey>,
    description: Derived<(PathBuf, u64, bool), Result<Vec<Description>, String>>,
    changes: Derived<(Version, Version), Option<VersionChanges>>,
    table: TableView,
    findings: findings::FindingsCard,
    explorer: OptionalExplorer,
}

impl PanelExtension for Panel {
    fn claim(&mut self, path: &Path, state: &State, handle: &AppHandle) -> bool {
        // On that page a folder is one of images.
        if state.page != Page::Compare && custom::is_project(path) {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
            handle.send(Command::UseInput { workload: ID, option: "spec", path });
            return true;
        }
        let is_shader = custom::EXTENSIONS.contains(&&*files::extension(path));
        if is_shader {
            let shader = path.to_owned();
            handle.spawn(move |handle| {
                let (path, is_new) = custom::spec_for(&std::path::absolute(shader)?)?;
                if is_new {
                    let news =
                        format!("Drafted {}. Check its guesses, then press Run.", path.display());
                    handle.send(Command::tell(news));
                }
                handle.send(Command::UseInput { workload: ID, option: "spec", path });
                Ok(())
            });
        }
        is_shader
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.watcher.as_ref().map(|watcher| watcher.files.lock().clone()).unwrap_or_default()
    }

    fn tick(&mut self, state: &State, handle: &AppHandle) {
        let form = state.settings.forms.get(ID);
        let spec = form.and_then(|form| std::path::absolute(form.value("spec")?).ok());
        if spec.as_ref() != self.watcher.as_ref().map(|watcher| &watcher.spec) {
            self.watcher = spec.map(|spec| Watcher::start(spec, handle));
            self.selected = None;
        }
        let (Some(form), Some(watcher)) = (form, &mut self.watcher) else { return };
        let is_ours = |job: &crate::report::Job| job.input("spec") == Some(&watcher.spec);
        if state.started.iter().any(is_ours) {
            watcher.seen.get_or_insert(watcher.saves());
        }
        if let Some(run) = &state.run {
            let result = run.result.filter(|_| state.started.iter().any(is_ours));
            watcher.versions.extend(result.filter(|id| !watcher.versions.contains(id)));
            return;
        }
        let selected =
            state.selected.and_then(|(id, case)| state.result(id)?.report.cases.get(case));
        if let Some(case) = selected.filter(|case| case.key.workload == ID) {
            self.selected = Some(case.key.clone());
        }
        watcher.versions.retain(|id| state.result(*id).is_some());
        if watcher.seen.is_none_or(|seen| seen == watcher.saves()) {
            if watcher.seen.is_some() && self.on_save != OnSave::Nothing {
                custom::keep_spare(&state.gpu.capabilities.label());
            }
            return;
        }
        watcher.seen = Some(watcher.saves());
        let mut versions = watcher.versions.iter().rev().filter_map(|id| state.result(*id));
        let keys = match self.on_save {
            OnSave::Nothing => return,
            OnSave::All => Vec::new(),
            OnSave::Selected => Vec::from_iter(self.selected.clone()),
            OnSave::Fastest => versions.find_map(fastest).unwrap_or_default(),
        };
        let mut form = form.clone();
        if !keys.is_empty() {
            form.values.insert("where".to_owned(), edits::filter_for(&keys));
        }
        handle.send(
            form.spec(Custom.declaration())
                .map_or_else(|error| Command::fail(&error), Command::Run),
        );
        // The first version and the last stay open; the rest are among the saved runs.
        if let [_, between @ .., _] = &watcher.versions[..] {
            let unpinned = between.iter().filter(|id| state.baseline != Some(**id));
            unpinned.for_each(|id| handle.send(Command::Close(*id)));
        }
    }

    fn controls(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        widgets::card(ui, |ui| {
            self.describe_spec(ui, view);
            ui.add_space(4.0);
            ui.horizontal_wrapped(|ui| {
                if self.watcher.is_some() {
                    ui.weak("After a save, run")
                        .on_hover_text("Once you have pressed Run yourself");
                    let shown = OnSave::NAMES[self.on_save as usize];
                    let picked = widgets::choice(ui, "After a save, run", shown, &OnSave::NAMES);
                    self.on_save = picked.map_or(self.on_save, |index| OnSave::CHOICES[index]);
                    ui.separator();
                }
                self.explorer.controls(ui, view);
                export_button(ui, view);
                if ui
                    .button("Open a folder")
                    .on_hover_text("Runs every spec below it as one project")
                    .clicked()
                {
                    let handle = view.handle.clone();
                    dialogs::pick_folder(view.handle, move |path| {
                        handle.send(Command::UseInput { workload: ID, option: "spec", path })
                    });
                }
                example_menu(ui, view);
            });
        });
        widgets::gap(ui);
        self.show_changes(ui, view);
    }

    fn findings(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        self.findings.show(ui, view);
    }

    fn draws_figures(&self) -> bool {
        self.explorer.draws_figures()
    }

    fn results(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        self.explorer.results(ui, view);
    }
}

fn fastest(result: &OpenResult) -> Option<Vec<CaseKey>> {
    Some(custom::fastest(&result.report.select(ID), FASTEST)).filter(|keys| !keys.is_empty())
}

fn export_button(ui: &mut Ui, view: &PanelView<'_>) {
    let Some(result) = view.result.filter(|result| result.report.header.spec.is_some()) else {
        return;
    };
    let case = view
        .selected
        .and_then(|index| result.report.cases.get(index))
        .filter(|_| view.state.run.is_none());
    let button = ui.add_enabled(case.is_some(), egui::Button::new("Export arrays"));
    let button = button
        .on_hover_text(
            "Runs the selected case once, and saves its inputs, output and expected values as .npy",
        )
        .on_disabled_hover_text("Select a case first");
    if let Some(case) = case.filter(|_| button.clicked()) {
        let (of, case) = (result.id, case.key.clone());
        let name = case.kernel().map_or_else(|| ID.to_owned(), |(_, name)| name.to_string());
        dialogs::choose_new_folder(view.handle, &format!("{name}-arrays"), move |folder| {
            Command::Export { of, case, folder }
        });
    }
}

fn example_menu(ui: &mut Ui, view: &PanelView<'_>) {
    let names = Vec::from_iter(examples::names());
    // Its files go to the data folder, for the user to edit.
    if let Some(index) = widgets::choice(ui, "Examples", "Open an example", &names) {
        view.handle.spawn(move |handle| {
            let path = examples::write(&handle.home.join("examples")?)?.swap_remove(index);
            handle.send(Command::UseInput { workload: ID, option: "spec", path });
            Ok(())
        });
    }
}

impl Panel {
    fn describe_spec(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        let Some(watcher) = &self.watcher else {
            ui.label("Drop a shader here to draft its spec, or a folder of specs, or start from an example.");
            return;
        };
        let quick = view.state.settings.forms.get(ID).is_some_and(|form| form.quick);
        let key = (watcher.spec.clone(), watcher.saves(), quick);
        let described = self.description.get(view.handle, key, || {
            let spec = watcher.spec.clone();
            move || edits::describe(&spec, quick).map_err(|error| format!("{error:#}"))
        });
        match described {
            Some((_, Ok(kernels))) => listing::show(ui, kernels, &watcher.spec, view),
            Some((_, Err(error))) => {
                drop(ui.add(egui::Label::new(listing::fault(ui, error)).wrap()))
            }
            None => drop(ui.weak("Reading the spec…")),
        }
    }

    fn show_changes(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        let Some((watcher, latest)) = self.watcher.as_ref().zip(view.result) else { return };
        let pair = watcher.versions.windows(2).find(|pair| pair[1] == latest.id);
        let Some(previous) = pair.and_then(|pair| view.state.result(pair[0])) else { return };
        let changes = self.changes.get(view.handle, (previous.version(), latest.version()), || {
            let (previous, latest) = (Arc::clone(&previous.report), Arc::clone(&latest.report));
            move || {
                let Document { counts, table, .. } = compare::versions(previous, latest).ok()?;
                Some(VersionChanges { verdicts: counts.present().collect(), table: table.into() })
            }
        });
        let Some((_, Some(changes))) = changes.filter(|((_, (id, _)), _)| *id == latest.id) else {
            return;
        };
        widgets::card(ui, |ui| {
            ui.horizontal_wrapped(|ui| {
                ui.label(widgets::strong("Against the previous version", 14.0));
                for (verdict, count) in &changes.verdicts {
                    widgets::badge(
                        ui,
                        &format!("{count} {}", verdict.name()),
                        verdict.colour_role(),
                    );
                }
                if widgets::quiet_button(ui, "Open in Compare").clicked() {
                    view.handle.send(Command::Pin(Some(previous.id)));
                    view.handle.send(Command::Go(Page::Compare));
                }
            });
            ui.collapsing("Each case", |ui| {
                self.table.show(ui, "Changes", &changes.table, None, view.handle)
            });
        });
        widgets::gap(ui);
    }
}
