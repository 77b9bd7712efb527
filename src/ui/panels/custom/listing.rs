//! What the form's spec will do, or the kernels of its folder.

use std::path::Path;

use eframe::egui::{self, RichText, Ui};

use crate::analysis::figure::ColourRole;
use crate::base::{files, units};
use crate::report::Status;
use crate::ui::panels::PanelView;
use crate::ui::state::OpenResult;
use crate::ui::{Command, theme, widgets};
use crate::workloads::custom::ID;
use crate::workloads::custom::edits::Description;

const MAX_HEIGHT: f32 = 190.0;

pub(super) fn fault(ui: &Ui, message: &str) -> RichText {
    RichText::new(message).monospace().color(theme::colour_of(ui, ColourRole::Bad))
}

fn sentence(ui: &mut Ui, kernel: &Description) {
    let text = match &kernel.text {
        Ok(sentence) => {
            let unnamed = kernel.commands.iter().filter(|command| !sentence.contains(*command));
            RichText::new(
                unnamed
                    .fold(sentence.clone(), |text, command| format!("{text} It runs {command}.")),
            )
        }
        Err(error) => fault(ui, error),
    };
    ui.add(egui::Label::new(text).wrap());
}

pub(super) fn show(ui: &mut Ui, kernels: &[Description], path: &Path, view: &PanelView<'_>) {
    if kernels.iter().all(|kernel| kernel.path == path) {
        return kernels.iter().for_each(|kernel| sentence(ui, kernel));
    }
    let is_of_folder = |result: &&OpenResult| {
        let mut inputs = result.report.header.spec.iter().flat_map(|spec| spec.input_paths());
        inputs.any(|input| files::same_file(input, path))
    };
    let result = view.result.filter(is_of_folder);
    let heading = format!("{} in this folder", units::counted(kernels.len(), "kernel"));
    let rows = |ui: &mut Ui| {
        for kernel in kernels {
            ui.horizontal_top(|ui| {
                let cell = egui::vec2(170.0, 18.0);
                ui.allocate_ui_with_layout(
                    cell,
                    egui::Layout::left_to_right(egui::Align::Min),
                    |ui| {
                        ui.set_min_width(cell.x);
                        if ui
                            .link(&kernel.name)
                            .on_hover_text("Work on this kernel alone")
                            .clicked()
                        {
                            view.handle.send(Command::UseInput {
                                workload: ID,
                                option: "spec",
                                path: kernel.path.clone(),
                            });
                        }
                    },
                );
                result.inspect(|result| failures(ui, &kernel.name, result));
                sentence(ui, kernel);
            });
        }
    };
    egui::CollapsingHeader::new(widgets::strong(&heading, 14.0))
        .id_salt("kernels")
        .default_open(true)
        .show_unindented(ui, |ui| {
            egui::ScrollArea::vertical()
                .max_height(MAX_HEIGHT)
                .auto_shrink([false, true])
                .show(ui, rows)
        });
}

/// How many of the kernel's cases in the shown result are wrong or failed.
fn failures(ui: &mut Ui, name: &str, result: &OpenResult) {
    let cases = result.report.cases.iter().filter(|case| case.status.is_failure());
    let own: Vec<_> = cases
        .filter(|case| case.key.kernel().is_some_and(|(_, own)| own.to_string() == name))
        .collect();
    for status in [Status::Wrong, Status::Failed] {
        let count = own.iter().filter(|case| case.status == status).count();
        if count > 0 {
            widgets::badge(ui, &format!("{count} {}", status.name()), ColourRole::Bad);
        }
    }
}
