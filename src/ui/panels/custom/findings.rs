//! The card that lists what the hazard check found in a run.

use std::sync::Arc;

use eframe::egui::Ui;

use crate::analysis::hazards::{Fault, HazardSummary};
use crate::ui::derived::Derived;
use crate::ui::panels::PanelView;
use crate::ui::state::Version;
use crate::ui::{hazards, widgets};
use crate::workloads::custom::ID;

/// More are shown on request.
const FIRST_SHOWN: usize = 3;

#[derive(Default)]
pub(super) struct FindingsCard {
    summary: Derived<Version, HazardSummary>,
    shows_all: bool,
    /// The one whose source was asked for. At first that is the first, if it is an error.
    chosen: Option<usize>,
}

impl FindingsCard {
    pub(super) fn show(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        let Some(result) = view.result else { return };
        let summary = self.summary.get(view.handle, result.version(), || {
            let report = Arc::clone(&result.report);
            move || HazardSummary::of_cases(&report.select(ID))
        });
        let Some((_, summary)) =
            summary.filter(|((id, _), it)| *id == result.id && !it.faults.is_empty())
        else {
            return;
        };
        widgets::card(ui, |ui| {
            widgets::title_row(ui, "Hazards", |ui| {
                let count = summary.faults.len();
                let label = if self.shows_all {
                    "Show fewer".to_owned()
                } else {
                    format!("Show all {count}")
                };
                self.shows_all ^=
                    count > FIRST_SHOWN && widgets::quiet_button(ui, &label).clicked();
            });
            let shown =
                summary.faults.iter().take(if self.shows_all { usize::MAX } else { FIRST_SHOWN });
            for (at, fault @ Fault { hazard, first: (index, _), .. }) in shown.enumerate() {
                if at > 0 {
                    ui.separator();
                }
                hazards::describe(ui, hazard);
                let is_open =
                    self.chosen.map_or(at == 0 && hazard.is_error(), |chosen| chosen == at);
                if let Some(case) = result.report.cases.get(*index).filter(|_| is_open) {
                    hazards::source(ui, case, hazard);
                }
                ui.horizontal_wrapped(|ui| {
                    widgets::caption(ui, fault.occurrence());
                    if !is_open
                        && hazard.line.is_some()
                        && widgets::quiet_button(ui, "Show the source").clicked()
                    {
                        self.chosen = Some(at);
                    }
                    if widgets::quiet_button(ui, "Inspect the case").clicked() {
                        view.select(*index);
                    }
                });
            }
        });
        widgets::gap(ui);
    }
}
