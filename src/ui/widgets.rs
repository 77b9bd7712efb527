//! Small pieces that every page is built from.

use eframe::egui::{self, Align, Frame, Layout, Margin, Response, RichText, Stroke, Ui};

use super::theme::{self, GAP, RADIUS, colour, palette, strong_font};
use crate::analysis::figure::ColourRole;

/// A raised area as wide as there is room for.
pub(crate) fn card<R>(ui: &mut Ui, content: impl FnOnce(&mut Ui) -> R) -> R {
    let frame = Frame::new()
        .fill(colour(palette(ui).surface))
        .stroke(Stroke::new(1.0, colour(palette(ui).outline)))
        .corner_radius(RADIUS + 2)
        .inner_margin(GAP);
    let fill_width = |ui: &mut Ui| {
        ui.set_width(ui.available_width());
        content(ui)
    };
    frame.show(ui, fill_width).inner
}

/// A title, with `actions` laid out from the right end of its line.
pub(crate) fn title_row(ui: &mut Ui, title: &str, actions: impl FnOnce(&mut Ui)) {
    row_with_actions(ui, actions, |ui| {
        ui.add(egui::Label::new(strong(title, 14.0)).truncate());
    });
}

/// A line whose `content` gets the room that `actions`, on the right, leave.
pub(crate) fn row_with_actions(
    ui: &mut Ui,
    actions: impl FnOnce(&mut Ui),
    content: impl FnOnce(&mut Ui),
) {
    ui.horizontal(|ui| {
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            actions(ui);
            ui.with_layout(Layout::left_to_right(Align::Center), content);
        });
    });
}

pub(crate) fn strong(text: impl Into<String>, size: f32) -> RichText {
    RichText::new(text).font(strong_font(size))
}

pub(crate) fn caption(ui: &mut Ui, text: impl Into<String>) -> Response {
    ui.add(egui::Label::new(RichText::new(text).small().weak()).wrap())
}

pub(crate) fn page_heading(ui: &mut Ui, title: &str, summary: &str) {
    ui.heading(title);
    ui.add(egui::Label::new(RichText::new(summary).weak()).wrap());
    ui.add_space(2.0);
}

pub(crate) fn badge(ui: &mut Ui, text: &str, colour_role: ColourRole) -> Response {
    let tint = theme::colour_of(ui, colour_role);
    let text =
        egui::Button::new(strong(text, 11.5).color(tint)).small().sense(egui::Sense::hover());
    ui.add(
        text.fill(tint.gamma_multiply(0.14))
            .stroke(Stroke::NONE)
            .corner_radius(9)
            .wrap_mode(egui::TextWrapMode::Extend),
    )
}

/// The one button that a page is about.
pub(crate) fn primary_button(ui: &mut Ui, text: &str, enabled: bool) -> Response {
    let label = strong(text, 13.0).color(colour(palette(ui).on_accent));
    let button = egui::Button::new(label).fill(colour(palette(ui).accent)).stroke(Stroke::NONE);
    ui.add_enabled(enabled, button.min_size(egui::vec2(64.0, 26.0)))
}

/// A button that shows its frame only under the pointer.
pub(crate) fn quiet_button(ui: &mut Ui, text: &str) -> Response {
    ui.add(egui::Button::new(RichText::new(text).small().weak()).small().frame_when_inactive(false))
}

pub(crate) fn text_field<'t>(text: &'t mut String, hint: &str, width: f32) -> egui::TextEdit<'t> {
    egui::TextEdit::singleline(text)
        .hint_text(hint)
        .desired_width(width)
        .margin(Margin::symmetric(6, 4))
}

/// What to do when there is nothing to show.
pub(crate) fn empty_state(ui: &mut Ui, title: &str, advice: &str) {
    card(ui, |ui| {
        ui.vertical_centered(|ui| {
            ui.add_space(36.0);
            ui.label(strong(title, 15.0));
            ui.label(RichText::new(advice).weak());
            ui.add_space(36.0);
        });
    });
}

/// Labelled values in two columns.
pub(crate) fn facts(
    ui: &mut Ui,
    rows: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) {
    let label_width = (ui.available_width() * 0.42).min(130.0);
    for (label, value) in rows {
        ui.horizontal_top(|ui| {
            let size = egui::vec2(label_width, 0.0);
            ui.allocate_ui_with_layout(size, Layout::top_down(Align::Min), |ui| {
                ui.set_width(label_width);
                ui.add(egui::Label::new(RichText::new(label).weak()).wrap());
            });
            ui.add(egui::Label::new(value.into()).wrap());
        });
    }
}

/// A drop-down list; returns the index that was picked in this frame.
pub(crate) fn choice(
    ui: &mut Ui,
    name: &str,
    shown: &str,
    options: &[impl AsRef<str>],
) -> Option<usize> {
    let mut picked = None;
    let list = egui::ComboBox::from_id_salt(name).selected_text(shown).show_ui(ui, |ui| {
        for (index, option) in options.iter().map(AsRef::as_ref).enumerate() {
            if ui.selectable_label(option == shown, option).clicked() {
                picked = Some(index);
            }
        }
    });
    list.response.accessible_name(name);
    picked
}

/// Lays `count` items out in rows of equal columns, each at least `least_width` wide.
pub(crate) fn grid(
    ui: &mut Ui,
    count: usize,
    least_width: f32,
    mut item: impl FnMut(&mut Ui, usize),
) {
    let most = (((ui.available_width() + GAP) / (least_width + GAP)) as usize).max(1);
    let mut next = 0;
    for rows_left in (1..=count.div_ceil(most)).rev() {
        let across = (count - next).div_ceil(rows_left);
        let width = (ui.available_width() - GAP * (across - 1) as f32) / across as f32;
        let spacing = ui.spacing().item_spacing;
        ui.horizontal_top(|ui| {
            ui.spacing_mut().item_spacing.x = GAP;
            for index in next..next + across {
                ui.allocate_ui_with_layout(
                    egui::vec2(width, 0.0),
                    Layout::top_down(Align::Min),
                    |ui| {
                        ui.set_width(width);
                        ui.spacing_mut().item_spacing = spacing;
                        ui.push_id(index, |ui| item(ui, index));
                    },
                );
            }
        });
        gap(ui);
        next += across;
    }
}

/// The space between two cards.
pub(crate) fn gap(ui: &mut Ui) {
    ui.add_space(GAP - ui.spacing().item_spacing.y);
}
