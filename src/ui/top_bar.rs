//! The adapter, the run's progress, and the file and theme buttons.

use eframe::egui::{self, RichText, Ui};

use super::theme::{colour, palette};
use super::widgets::{badge, row_with_actions, strong};
use super::{AppHandle, Command, State, dialogs};
use crate::analysis::figure::ColourRole;
use crate::base::units;
use crate::gpu;

pub(crate) fn show(ui: &mut Ui, state: &State, handle: &AppHandle) {
    let actions = |ui: &mut Ui| {
        let dark = ui.visuals().dark_mode;
        let theme = ui.button(if dark { "Light" } else { "Dark" }).on_hover_text("Switch theme");
        if theme.accessible_name(if dark { "Light theme" } else { "Dark theme" }).clicked() {
            handle.send(Command::SetDark(!dark));
        }
        match &state.run {
            Some(_) => progress(ui, state, handle),
            None => files(ui, state, handle),
        }
    };
    row_with_actions(ui, actions, |ui| {
        ui.allocate_ui(egui::vec2(178.0, 24.0), |ui| {
            ui.set_width(178.0);
            ui.label(strong("kernelscope", 17.0).color(colour(palette(ui).accent)));
        });
        adapter(ui, state, handle);
    });
}

fn files(ui: &mut Ui, state: &State, handle: &AppHandle) {
    let current = state.current();
    let save =
        ui.add_enabled(current.is_some(), egui::Button::new("Save as…")).on_hover_text("Ctrl+S");
    if let Some(result) = current.filter(|_| save.clicked()) {
        handle.send(Command::SaveAs(result.id));
    }
    if ui.button("Open…").on_hover_text("A result or an input (Ctrl+O)").clicked() {
        dialogs::pick(handle, &[], Command::Open);
    }
}

fn progress(ui: &mut Ui, state: &State, handle: &AppHandle) {
    let Some(run) = &state.run else { return };
    let cancel = ui.add_enabled(!run.cancel.is_requested(), egui::Button::new("Cancel"));
    if cancel.on_hover_text("Finished cases are kept (Ctrl+.)").clicked() {
        handle.send(Command::Cancel);
    }
    let left = run.progress.seconds_left.map(|left| format!("{} left", units::wait(left)));
    ui.add_sized([64.0, 20.0], egui::Label::new(RichText::new(left.unwrap_or_default()).weak()));
    let bar = egui::ProgressBar::new(run.progress.fraction as f32)
        .desired_width(130.0)
        .desired_height(8.0);
    ui.add(bar.fill(colour(palette(ui).accent))).accessible_name("Progress");
    ui.scope(|ui| {
        ui.set_max_width((ui.available_width() - 520.0).clamp(0.0, 320.0));
        ui.add(egui::Label::new(RichText::new(&run.progress.activity).small().weak()).truncate());
    });
}

fn adapter(ui: &mut Ui, state: &State, handle: &AppHandle) {
    let able = &state.gpu.capabilities;
    let menu = ui.menu_button(&able.name, |ui| {
        ui.label(RichText::new("Choosing another adapter restarts the window.").small().weak());
        for adapter in &state.render.available_adapters {
            let (label, in_use) = (gpu::adapter_label(adapter), *adapter == state.render.adapter);
            if ui.selectable_label(in_use, &label).clicked() && !in_use {
                handle.send(Command::SwitchAdapter(label));
            }
        }
    });
    menu.response.on_hover_text("Choose the adapter");
    if able.software {
        badge(ui, "software", ColourRole::Warning)
            .on_hover_text("This adapter is the CPU. Its times say nothing about a GPU.");
    }
    if ui.available_width() > 60.0 {
        ui.add(
            egui::Label::new(RichText::new(format!("{} · {}", able.backend, able.driver)).weak())
                .truncate(),
        );
    }
}
