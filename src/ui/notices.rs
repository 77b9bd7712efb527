//! Messages above the page, which stay until they are dismissed.

use eframe::egui::{self, Ui};

use super::widgets::row_with_actions;
use super::{AppHandle, Command, State, theme};

pub(crate) fn show(ui: &mut Ui, state: &State, handle: &AppHandle) {
    for (index, notice) in state.notices.iter().enumerate() {
        let tint = theme::colour_of(ui, notice.colour_role);
        let frame = egui::Frame::new()
            .fill(tint.gamma_multiply(0.12))
            .stroke(egui::Stroke::new(1.0, tint.gamma_multiply(0.6)))
            .corner_radius(theme::RADIUS)
            .inner_margin(egui::Margin::symmetric(12, 6))
            .outer_margin(egui::Margin { left: 16, right: 16, top: 8, bottom: 0 });
        let actions = |ui: &mut Ui| {
            if ui.button("Dismiss").clicked() {
                handle.send(Command::Dismiss(index));
            }
            if notice.action.as_ref().is_some_and(|(label, _)| ui.button(*label).clicked()) {
                handle.send(Command::Accept(index));
            }
        };
        let text = notice.text.clone();
        // Several lines are a quoted source file, whose markers must line up.
        let text =
            if text.contains('\n') { egui::RichText::new(text).monospace() } else { text.into() };
        frame.show(ui, |ui| {
            row_with_actions(ui, actions, |ui| {
                drop(ui.vertical(|ui| ui.add(egui::Label::new(text).wrap())))
            })
        });
    }
}
