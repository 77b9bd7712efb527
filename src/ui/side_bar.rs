//! The pages, and the open results.

use eframe::egui::{self, RichText, Ui};

use super::state::OpenResult;
use super::widgets::{caption, quiet_button, row_with_actions};
use super::{AppHandle, Command, Page, State, theme};
use crate::analysis::figure::ColourRole;
use crate::app;

/// The pages with their names, in the order of their shortcuts.
pub(crate) fn pages(state: &State) -> Vec<(Page, &'static str)> {
    let panels = app::declarations();
    let mut pages = vec![(Page::Overview, "Overview")];
    pages.extend(
        panels.map(|declaration| (Page::Panel(declaration.id.to_owned()), declaration.title)),
    );
    pages.push((Page::Compare, "Compare"));
    let present = match &state.page {
        Page::Panel(workload) => Some(workload),
        Page::Overview | Page::Compare => None,
    };
    let mut open =
        present.into_iter().chain(state.by_preference().flat_map(|result| &result.workloads));
    pages.extend(
        open.find(|id| app::declaration(id).is_none())
            .map(|id| (Page::Panel(id.clone()), "Explorer")),
    );
    pages
}

fn entry(selected: bool, text: impl Into<egui::WidgetText>, width: f32) -> egui::Button<'static> {
    let button = egui::Button::selectable(selected, (text.into(), egui::Atom::grow()))
        .stroke(egui::Stroke::NONE);
    button.truncate().min_size(egui::vec2(width, 28.0))
}

pub(crate) fn show(ui: &mut Ui, state: &State, handle: &AppHandle) {
    ui.spacing_mut().item_spacing.y = 2.0;
    for (number, (page, name)) in (1..).zip(pages(state)) {
        let button = ui.add(entry(state.page == page, name, ui.available_width()));
        if button.on_hover_text(format!("Ctrl+{number}")).clicked() {
            handle.send(Command::Go(page));
        }
    }
    ui.add_space(8.0);
    ui.separator();
    ui.add_space(4.0);
    caption(ui, "OPEN RESULTS");
    ui.add_space(4.0);
    if state.results.is_empty() {
        caption(ui, "None yet. Press Run, or drop a file on the window.");
    }
    egui::ScrollArea::vertical().show(ui, |ui| {
        for result in state.results.iter().rev() {
            ui.push_id(result.id, |ui| result_row(ui, result, state, handle));
        }
    });
}

fn result_row(ui: &mut Ui, result: &OpenResult, state: &State, handle: &AppHandle) {
    let (id, pinned) = (result.id, state.baseline == Some(result.id));
    ui.spacing_mut().item_spacing.x = 0.0;
    ui.spacing_mut().button_padding.x = 5.0;
    let actions = |ui: &mut Ui| {
        if quiet_button(ui, "×")
            .on_hover_text("Close")
            .accessible_name(format!("Close {}", result.title))
            .clicked()
        {
            handle.send(Command::Close(id));
        }
        let star = RichText::new(if pinned { "★" } else { "☆" });
        let star = star.color(theme::colour_of(
            ui,
            if pinned { ColourRole::Warning } else { ColourRole::Muted },
        ));
        let verb = if pinned { "Unpin" } else { "Pin" };
        let pin = ui.add(egui::Button::new(star).small().frame_when_inactive(false));
        let pin = pin
            .on_hover_text(format!("{verb} as the baseline"))
            .accessible_name(format!("{verb} {}", result.title));
        if pin.clicked() {
            handle.send(Command::Pin((!pinned).then_some(id)));
        }
    };
    row_with_actions(ui, actions, |ui| {
        let current = state.current().is_some_and(|current| current.id == id);
        let button =
            ui.add(entry(current, RichText::new(&result.title).size(12.0), ui.available_width()));
        let button = button.on_hover_ui(|ui| {
            ui.label(&result.title);
            caption(ui, result.report.header.environment.summary());
        });
        if button.clicked() {
            handle.send(Command::Show(id));
        }
    });
}
