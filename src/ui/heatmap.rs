//! Draws a heatmap.

use eframe::egui::Ui;

use crate::figure::heatmap::Heatmap;

/// Draws it as wide as there is room for and as tall as it needs. Returns the clicked case.
pub fn show(_ui: &mut Ui, _heatmap: &Heatmap, _selected: Option<usize>) -> Option<usize> {
    None
}
