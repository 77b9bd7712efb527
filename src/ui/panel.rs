//! A workload's page: its form, findings, figures and table.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use eframe::egui::{self, RichText, Ui};
use rayon::prelude::*;

use super::derived::Derived;
use super::figures::{Drawable, Gallery};
use super::panels::{self, PanelExtension, PanelView};
use super::state::{OpenResult, Version};
use super::table::TableView;
use super::widgets::{self, badge, gap, quiet_button, strong};
use super::{AppHandle, Command, Page, State, dialogs, form, theme};
use crate::analysis::figure::{self, ColourRole};
use crate::analysis::table::{self, Table};
use crate::app;
use crate::report::{CaseKey, Declaration, OptionKind, Report, Selection};

/// What a page shows of one state of one result.
struct PanelSummary {
    findings: String,
    has_failure: bool,
    figures: Vec<Drawable>,
    table: Arc<Table>,
}

impl PanelSummary {
    fn of(workload: &str, report: &Report, baseline: Option<&Report>, draws: bool) -> Self {
        let (cases, baseline) =
            (report.select(workload), baseline.map(|report| report.select(workload)));
        let (figures, (findings, table)) = rayon::join(
            || {
                if draws {
                    figure::of_cases(app::PRESENTERS, workload, &cases, baseline.as_ref())
                } else {
                    Vec::new()
                }
            },
            || {
                rayon::join(
                    || figure::findings(app::PRESENTERS, workload, &cases),
                    || table::of_cases(&cases),
                )
            },
        );
        Self {
            findings: sentence(&findings, &cases),
            has_failure: cases.iter().any(|case| case.status.is_failure()),
            figures: figures.into_iter().map(Drawable::from).collect(),
            table: Arc::new(table.without_column("workload")),
        }
    }
}

struct Panel {
    summary: Derived<(Version, Option<Version>, bool), PanelSummary>,
    gallery: Gallery,
    table: TableView,
    overlay: bool,
    extension: Box<dyn PanelExtension>,
}

#[derive(Default)]
pub(crate) struct Panels(HashMap<String, Panel>);

impl Panels {
    fn panel(&mut self, workload: &str) -> &mut Panel {
        self.0.entry(workload.to_owned()).or_insert_with(|| Panel {
            summary: Derived::default(),
            gallery: Gallery::default(),
            table: TableView::default(),
            overlay: true,
            extension: panels::extension_for(workload),
        })
    }

    /// Offers a file that is being opened to each panel; returns whether one took it.
    pub(crate) fn claim(&mut self, path: &Path, state: &State, handle: &AppHandle) -> bool {
        app::WORKLOADS.iter().any(|workload| {
            self.panel(workload.declaration().id).extension.claim(path, state, handle)
        })
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        self.0.values().flat_map(|panel| panel.extension.inputs())
    }

    pub(crate) fn tick(&mut self, state: &State, handle: &AppHandle) {
        self.0.values_mut().for_each(|panel| panel.extension.tick(state, handle));
    }

    pub(crate) fn show(&mut self, ui: &mut Ui, workload: &str, state: &State, handle: &AppHandle) {
        ui.push_id(workload, |ui| self.panel(workload).show(ui, workload, state, handle));
    }
}

impl Panel {
    fn show(&mut self, ui: &mut Ui, workload: &str, state: &State, handle: &AppHandle) {
        let result = state.shown(workload);
        let pinned = state.baseline().filter(|pinned| {
            pinned.has(workload) && result.is_some_and(|shown| shown.id != pinned.id)
        });
        let selected = state
            .selected
            .filter(|(id, _)| result.is_some_and(|shown| shown.id == *id))
            .map(|(_, case)| case);
        let view = PanelView {
            state,
            handle,
            workload,
            result,
            baseline: pinned.filter(|_| self.overlay),
            selected,
        };
        let declaration = app::declaration(workload);
        match declaration {
            Some(declaration) => {
                widgets::page_heading(ui, declaration.title, declaration.summary);
                form::show(ui, declaration, state, handle);
                gap(ui);
            }
            None => explorer_heading(ui, &view),
        }
        self.extension.controls(ui, &view);
        let Some(result) = result else {
            let advice = "Press Run, drop an input file here, or open a saved result.";
            widgets::empty_state(ui, "No results yet", advice);
            return self.extension.results(ui, &view);
        };

        let draws = !self.extension.draws_figures();
        let key = (result.version(), view.baseline.map(OpenResult::version), draws);
        let summary = self.summary.get(handle, key, || {
            let (workload, report) = (workload.to_owned(), Arc::clone(&result.report));
            let baseline = view.baseline.map(|baseline| Arc::clone(&baseline.report));
            move || PanelSummary::of(&workload, &report, baseline.as_deref(), draws)
        });
        let Some((_, summary)) = summary.filter(|(((id, _), ..), _)| *id == result.id) else {
            ui.weak("Reading the result…");
            return;
        };
        widgets::card(ui, |ui| {
            let tint = if summary.has_failure {
                theme::colour_of(ui, ColourRole::Bad)
            } else {
                ui.visuals().text_color()
            };
            ui.add(egui::Label::new(strong(&summary.findings, 15.0).color(tint)).wrap());
            ui.horizontal_wrapped(|ui| {
                provenance(ui, result, state, handle);
                pinned.map(|pinned| {
                    ui.checkbox(&mut self.overlay, format!("Overlay {}", pinned.title))
                });
                declaration
                    .into_iter()
                    .for_each(|declaration| answer_buttons(ui, declaration, result, &view));
            });
        });
        gap(ui);
        self.extension.findings(ui, &view);
        let pictures: Vec<_> = result
            .pictures
            .iter()
            .filter(|((of, _), _)| of == workload)
            .map(|(_, live)| live)
            .collect();
        let mut clicked = None;
        if draws {
            self.gallery.select(selected.and_then(|case| result.report.cases.get(case)));
            clicked = self.gallery.show(ui, &summary.figures, &pictures, selected, state, handle);
        }
        // An extension's cards must not share their widgets' ids with the panel's own.
        ui.push_id("extra", |ui| self.extension.results(ui, &view));
        if !summary.table.rows.is_empty() {
            clicked = clicked.or(self.table.show(ui, "Cases", &summary.table, selected, handle));
        }
        clicked.into_iter().for_each(|case| view.select(case));
    }
}

/// Findings as a sentence. A name that opens them, such as a variant's or `f32`, keeps its case.
fn sentence(findings: &str, cases: &Selection<'_>) -> String {
    let first = findings.split([' ', ':', ',']).next().unwrap_or_default();
    let names_it =
        |key: &CaseKey| key.variant == first || key.params.keys().any(|name| name == first);
    let opens_with_name = !first.chars().all(char::is_alphabetic)
        || cases.cases.par_iter().any(|(_, case)| names_it(&case.key));
    let mut sentence = format!("{findings}.");
    sentence.get_mut(..usize::from(!opens_with_name)).map(str::make_ascii_uppercase);
    sentence
}

fn explorer_heading(ui: &mut Ui, view: &PanelView<'_>) {
    widgets::page_heading(
        ui,
        "Explorer",
        "Results from other tools, with the axes, series and metric of your choice.",
    );
    if let Some(result) = view.result.filter(|result| result.workloads.len() > 1) {
        let picked = widgets::choice(ui, "Benchmark", view.workload, &result.workloads);
        picked.into_iter().for_each(|index| {
            view.handle.send(Command::Go(Page::Panel(result.workloads[index].clone())))
        });
        gap(ui);
    }
}

/// Which result this is, where it was measured, and whether it is finished.
pub(crate) fn provenance(ui: &mut Ui, result: &OpenResult, state: &State, handle: &AppHandle) {
    let (header, running) = (&result.report.header, state.is_running(result.id));
    let environment = &header.environment;
    let device = environment.adapter.as_ref().or(environment.cpu.as_ref());
    let origin = device
        .map_or_else(|| result.title.clone(), |device| format!("{} · {device}", result.title));
    ui.label(RichText::new(origin).weak()).on_hover_ui(|ui| {
        ui.set_width(420.0);
        widgets::facts(
            ui,
            result
                .path
                .iter()
                .map(|path| ("File".to_owned(), path.display().to_string()))
                .chain(environment.facts()),
        );
    });
    if result.is_example() {
        badge(ui, "recorded example, not this machine", ColourRole::Warning);
    }
    if let Some(format) = &header.imported_from {
        badge(
            ui,
            &format!("imported from {format}, not verified by kernelscope"),
            ColourRole::Warning,
        );
    }
    if running {
        badge(ui, "measuring", ColourRole::Series(0));
    } else if let Some(path) = result.path.as_ref().filter(|_| result.report.can_resume()) {
        badge(ui, "unfinished", ColourRole::Warning);
        if ui.add_enabled(state.run.is_none(), egui::Button::new("Resume").small()).clicked() {
            handle.send(Command::Resume(path.clone()));
        }
    }
    let mut following = result.follower.is_some();
    let may_grow = following || header.imported_from.is_some();
    if may_grow
        && ui
            .checkbox(&mut following, "Follow the file")
            .on_hover_text("Reload as it grows")
            .changed()
    {
        handle.send(Command::Follow(result.id, following));
    }
}

fn answer_buttons(
    ui: &mut Ui,
    declaration: &'static Declaration,
    result: &OpenResult,
    view: &PanelView<'_>,
) {
    let finished =
        result.report.complete && result.report.header.spec.is_some() && !result.is_example();
    for option in declaration.options.iter().filter(|_| finished && view.state.run.is_none()) {
        let OptionKind::Output(extensions) = option.kind else { continue };
        if quiet_button(ui, &format!("Export {}…", option.label.to_lowercase()))
            .on_hover_text(option.help)
            .clicked()
        {
            let (of, workload, option) = (result.id, declaration.id, option.name);
            dialogs::choose_target(
                view.handle,
                &format!("{option}.{}", extensions[0]),
                move |handle, path| {
                    handle.send(Command::WriteAnswer { of, workload, option, path });
                    Ok(())
                },
            );
        }
    }
}
