//! Draws a heatmap's scene, with a read-out under the pointer.

use std::sync::Arc;

use eframe::egui::epaint::TextShape;
use eframe::egui::{
    self, Align2, FontId, Mesh, Painter, Pos2, Rect, Sense, Stroke, StrokeKind, Ui,
};

use super::theme::{colour, palette};
use crate::analysis::figure::heatmap::{Heatmap, HeatmapCell, Scene, SceneShape};
use crate::analysis::figure::marks::Position;
use crate::analysis::figure::svg::Anchor;

/// Draws it as wide as there is room for and as tall as it needs. Returns the clicked case.
pub(crate) fn show(ui: &mut Ui, heatmap: &Heatmap, selected: Option<usize>) -> Option<usize> {
    let width = ui.available_width().floor();
    let scene = scene_for(ui, heatmap, width);
    let (rect, response) =
        ui.allocate_exact_size(egui::vec2(width, scene.height as f32), Sense::click());
    let name = format!("{} by {} and {}", heatmap.bar.label, heatmap.layout.x, heatmap.layout.y);
    response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Image, true, &name));
    if !ui.is_rect_visible(rect) {
        return None;
    }
    let painter = ui.painter_at(rect.expand(4.0));
    let place = |[x, y]: Position| rect.min + egui::vec2(x as f32, y as f32);
    paint(&painter, &scene, place);

    let outline = |panel: usize, cell: &HeatmapCell, rgb| {
        let [low, high] = scene.corners(panel, cell).map(place);
        let area = Rect::from_min_max(low, high);
        for (width, rgb) in [(3.5, palette(ui).surface), (2.0, rgb)] {
            painter.rect_stroke(area, 1, Stroke::new(width, colour(rgb)), StrokeKind::Outside);
        }
    };
    for (index, panel) in heatmap.panels.iter().enumerate().filter(|_| selected.is_some()) {
        let cell = panel.cells.iter().find(|cell| cell.case == selected);
        cell.inspect(|cell| outline(index, cell, palette(ui).accent));
    }
    let pointer = response.hover_pos().or(response.interact_pointer_pos())? - rect.min;
    let (panel, cell) = scene.cell_at(heatmap, [pointer.x.into(), pointer.y.into()])?;
    outline(panel, cell, palette(ui).text);
    if cell.case.is_some() {
        ui.ctx().set_cursor_icon(egui::CursorIcon::PointingHand);
    }
    let clicked = response.clicked();
    response.on_hover_text_at_pointer(heatmap.read_out(&heatmap.panels[panel], cell));
    cell.case.filter(|_| clicked)
}

/// The scene is lowered again only when the heatmap, the width or the theme changes.
fn scene_for(ui: &Ui, heatmap: &Heatmap, width: f32) -> Arc<Scene> {
    type Cached = ((u64, f32, bool), Arc<Scene>);
    let (id, key) = (ui.next_auto_id(), (heatmap.identity(), width, ui.visuals().dark_mode));
    if let Some((_, scene)) =
        ui.data(|data| data.get_temp::<Cached>(id)).filter(|kept| kept.0 == key)
    {
        return scene;
    }
    let scene = Arc::new(heatmap.scene(width.into(), palette(ui)));
    ui.data_mut(|data| data.insert_temp::<Cached>(id, (key, Arc::clone(&scene))));
    scene
}

fn paint(painter: &Painter, scene: &Scene, place: impl Fn(Position) -> Pos2) {
    let in_view = painter.clip_rect().expand(60.0).y_range();
    let is_seen = |at: &Position| in_view.contains(place(*at).y);
    let places = |positions: &[Position]| positions.iter().copied().map(&place).collect();
    // Runs of rectangles share one mesh, which is far cheaper than a shape for each.
    let mut mesh = Mesh::default();
    for shape in &scene.shapes {
        if !matches!(shape, SceneShape::Rectangle { .. }) && !mesh.is_empty() {
            painter.add(std::mem::take(&mut mesh));
        }
        match shape {
            SceneShape::Rectangle { low, high, colour: rgb } if is_seen(low) => {
                mesh.add_colored_rect(Rect::from_min_max(place(*low), place(*high)), colour(*rgb));
            }
            SceneShape::Polygon { corners, colour: rgb } if is_seen(&corners[0]) => {
                painter.add(egui::Shape::convex_polygon(
                    places(corners),
                    colour(*rgb),
                    Stroke::NONE,
                ));
            }
            SceneShape::Line { through, width, colour: rgb } if is_seen(&through[0]) => {
                painter.line(places(through), Stroke::new(*width as f32, colour(*rgb)));
            }
            SceneShape::Text { text, at, size, anchor, colour: rgb } if is_seen(at) => {
                let align = match anchor {
                    Anchor::Start => Align2::LEFT_CENTER,
                    Anchor::Middle => Align2::CENTER_CENTER,
                    Anchor::End => Align2::RIGHT_CENTER,
                };
                painter.text(
                    place(*at),
                    align,
                    text,
                    FontId::proportional(*size as f32),
                    colour(*rgb),
                );
            }
            SceneShape::UprightText { text, at, size, colour: rgb } => {
                let font = FontId::proportional(*size as f32);
                let galley = painter.layout_no_wrap(text.clone(), font, colour(*rgb));
                let corner = place(*at) + egui::vec2(-galley.size().y, galley.size().x) / 2.0;
                let text = TextShape::new(corner, galley, colour(*rgb));
                painter.add(text.with_angle(-std::f32::consts::FRAC_PI_2));
            }
            _ => {}
        }
    }
    painter.add(mesh);
}
