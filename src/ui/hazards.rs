//! The hazard check's findings: a list, and the source with them marked.

use eframe::egui::{self, Color32, RichText, Ui};

use super::theme::colour_of;
use super::widgets::{badge, caption, strong};
use crate::analysis::figure::ColourRole;
use crate::report::{Case, Hazard, Severity};
use crate::workloads::custom::{EXCERPT_CONTEXT, EXCERPTS, Excerpts};

pub(crate) fn colour_role(severity: Severity) -> ColourRole {
    match severity {
        Severity::Error => ColourRole::Bad,
        Severity::Warning => ColourRole::Warning,
    }
}

/// What happened, and what would cure it.
pub(crate) fn describe(ui: &mut Ui, hazard: &Hazard) {
    ui.horizontal_wrapped(|ui| {
        badge(ui, hazard.severity.into(), colour_role(hazard.severity));
        ui.add(egui::Label::new(strong(hazard.heading(), 13.0)).wrap());
    });
    ui.add(egui::Label::new(&hazard.message).wrap());
    if !hazard.cure.is_empty() {
        ui.add(egui::Label::new(RichText::new(&hazard.cure).weak()).wrap());
    }
}

/// The lines around one of a case's findings, with its own marked.
pub(crate) fn source(ui: &mut Ui, case: &Case, hazard: &Hazard) {
    let Some(excerpts) = case.detail::<Excerpts>(EXCERPTS) else {
        if hazard.line.is_some() {
            caption(
                ui,
                "The source is kept only on the machine that ran it, unless it was embedded.",
            );
        }
        return;
    };
    let tint = colour_of(ui, colour_role(hazard.severity));
    let frame =
        egui::Frame::new().fill(ui.visuals().extreme_bg_color).corner_radius(4).inner_margin(6);
    for (file, lines) in &excerpts {
        let marked =
            Vec::from_iter(hazard.lines().filter(|(own, _)| own == file).map(|(_, line)| line));
        let mut shown = lines
            .iter()
            .filter(|(number, _)| marked.iter().any(|it| it.abs_diff(**number) <= EXCERPT_CONTEXT))
            .peekable();
        let Some(mut next) = shown.peek().map(|(number, _)| **number) else { continue };
        frame.show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            ui.set_width(ui.available_width());
            caption(ui, file);
            for (number, text) in shown {
                if *number != std::mem::replace(&mut next, number + 1) {
                    line(ui, "…", "", None);
                }
                line(ui, &number.to_string(), text, marked.contains(number).then_some(tint));
            }
        });
    }
}

fn line(ui: &mut Ui, number: &str, text: &str, mark: Option<Color32>) {
    let fill = mark.map_or(Color32::TRANSPARENT, |tint| tint.gamma_multiply(0.18));
    egui::Frame::new().fill(fill).inner_margin(egui::Margin::symmetric(0, 1)).show(ui, |ui| {
        ui.set_width(ui.available_width());
        ui.spacing_mut().interact_size.y = 0.0;
        ui.horizontal_top(|ui| {
            // The arrow marks the line without colour.
            let gutter =
                RichText::new(format!("{}{number:>4}", if mark.is_some() { '>' } else { ' ' }))
                    .monospace();
            ui.label(gutter.color(mark.unwrap_or(ui.visuals().weak_text_color())));
            ui.add(egui::Label::new(RichText::new(text.replace('\t', "    ")).monospace()).wrap());
        });
    });
}
