//! The tile sweep's panel: axes of the user's choosing, and the matmul's tiles as a second sweep.

use std::sync::Arc;

use eframe::egui::{self, Ui};

use super::{PanelExtension, PanelView};
use crate::analysis::figure::{self, Body};
use crate::app;
use crate::report::{Job, OptionKind, RunSpec};
use crate::ui::derived::Derived;
use crate::ui::explorer::OptionalExplorer;
use crate::ui::figures::{Drawable, Gallery};
use crate::ui::state::Version;
use crate::ui::{Command, widgets};

/// The workload that owns the matmul, and its option that sweeps the tiles.
const MATMUL: (&str, &str) = ("primitives", "tile-sweep");

#[derive(Default)]
pub(crate) struct Panel {
    explorer: OptionalExplorer,
    matmul: Derived<Version, Vec<Drawable>>,
    gallery: Gallery,
}

impl PanelExtension for Panel {
    fn controls(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        widgets::card(ui, |ui| {
            ui.horizontal_wrapped(|ui| {
                self.explorer.controls(ui, view);
                matmul_buttons(ui, view);
            });
        });
        widgets::gap(ui);
    }

    fn draws_figures(&self) -> bool {
        self.explorer.draws_figures()
    }

    fn results(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        self.explorer.results(ui, view);
        ui.push_id("matmul", |ui| self.matmul_heatmaps(ui, view));
    }
}

fn matmul_buttons(ui: &mut Ui, view: &PanelView<'_>) {
    let (workload, option) = MATMUL;
    let options = app::declaration(workload).into_iter().flat_map(|found| found.options);
    let kind = options.into_iter().find(|known| known.name == option).map(|known| known.kind);
    let Some(OptionKind::Choice(tiers)) = kind else { return };
    ui.weak("Sweep the matmul's tiles");
    for &tier in tiers {
        let button = egui::Button::new(format!("{tier} sweep"));
        if ui.add_enabled(view.state.run.is_none(), button).clicked() {
            let mut job = Job::new(workload);
            job.options.insert(option.to_owned(), tier.to_owned());
            let quick = view.state.settings.forms.get(view.workload).is_some_and(|form| form.quick);
            view.handle.send(Command::Run(RunSpec { quick, ..RunSpec::new(vec![job]) }));
        }
    }
}

impl Panel {
    fn matmul_heatmaps(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        let (workload, option) = MATMUL;
        let is_sweep =
            |spec: &RunSpec| spec.jobs.iter().any(|job| job.options.contains_key(option));
        let result = view.state.shown(workload);
        let Some(result) =
            result.filter(|result| result.report.header.spec.as_ref().is_some_and(is_sweep))
        else {
            return;
        };
        let built = self.matmul.get(view.handle, result.version(), || {
            let report = Arc::clone(&result.report);
            move || {
                let mut figures =
                    figure::of_cases(app::PRESENTERS, workload, &report.select(workload), None);
                figures.retain(|figure| matches!(figure.body, Body::Heatmap(_)));
                figures.into_iter().map(Drawable::from).collect()
            }
        });
        let Some((_, figures)) = built.filter(|((id, _), _)| *id == result.id) else { return };
        let selected = view.state.selected.filter(|(id, _)| *id == result.id).map(|(_, case)| case);
        if let Some(case) = self.gallery.show(ui, figures, &[], selected, view.state, view.handle) {
            view.handle.send(Command::Select(Some((result.id, case))));
        }
    }
}
