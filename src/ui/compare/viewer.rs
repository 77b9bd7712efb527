//! Two images side by side, swiped, blinked or differenced, with one zoom.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use eframe::egui::{self, Align2, Color32, Rect, TextureHandle, Ui, vec2};

use crate::analysis::compare::images::{Pair, SIDES};
use crate::analysis::compare::{CaseComparison, Comparison};
use crate::base::units;
use crate::ui::derived::Derived;
use crate::ui::state::Version;
use crate::ui::widgets::{self, caption};
use crate::ui::zoom::{self, Placement, WHOLE, Zoom};
use crate::ui::{AppHandle, theme};

const HEIGHT: f32 = 340.0;
const BLINK: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Default, PartialEq)]
enum ViewMode {
    #[default]
    SideBySide,
    Swipe,
    Blink,
    Difference,
}

struct Loaded {
    pair: Arc<Pair>,
    textures: [TextureHandle; 2],
}

#[derive(Default)]
pub(crate) struct Viewer {
    mode: ViewMode,
    /// Where the swipe's divider is, from -0.5 to 0.5 of the view.
    divider: f32,
    tolerance: u8,
    zoom: Zoom,
    /// Which of a case's stored pictures is shown.
    stored: usize,
    loaded: Derived<String, Result<Loaded, String>>,
    difference: Derived<(String, u8), (usize, TextureHandle)>,
    /// The rows whose cases have pictures on both sides.
    illustrated: Derived<[Version; 2], Vec<(usize, usize)>>,
}

impl Viewer {
    /// Shows the pictures that both results stored, if there are any.
    pub(crate) fn show_stored(
        &mut self,
        ui: &mut Ui,
        comparison: &Arc<Comparison>,
        versions: [Version; 2],
        selected: Option<usize>,
        handle: &AppHandle,
    ) {
        let pictures = |comparison: &Comparison, row: &CaseComparison, index: usize| {
            let [before, after] = comparison.cases(row);
            let after = after?.thumbnails.get(index)?;
            Some([
                before?.thumbnails.iter().find(|picture| picture.title == after.title)?.clone(),
                after.clone(),
            ])
        };
        let listed = self.illustrated.get(handle, versions, || {
            let comparison = Arc::clone(comparison);
            move || {
                let counts = comparison
                    .rows
                    .iter()
                    .map(|row| comparison.cases(row)[1].map_or(0, |case| case.thumbnails.len()));
                let all = counts
                    .enumerate()
                    .flat_map(|(row, count)| (0..count).map(move |index| (row, index)));
                all.filter(|&(row, index)| {
                    pictures(&comparison, &comparison.rows[row], index).is_some()
                })
                .collect()
            }
        });
        let listed = listed.filter(|(of, _)| *of == versions).map_or(&[][..], |(_, listed)| listed);
        let of_selected: Vec<_> =
            listed.iter().copied().filter(|(row, _)| Some(*row) == selected).collect();
        // Under a selected case, a picture must be that case's own.
        let offered = if selected.is_none() { listed } else { &of_selected };
        // A new threshold reorders the rows, so each is checked again.
        let pair_of = |&(row, index): &(usize, usize)| {
            Some((&comparison.rows[row], pictures(comparison, &comparison.rows[row], index)?))
        };
        let offered: Vec<_> = offered.iter().take(40).filter_map(pair_of).collect();
        let names: Vec<_> = offered
            .iter()
            .map(|(row, pair)| format!("{}: {}", pair[1].title, comparison.key(row)))
            .collect();
        let Some(last) = names.len().checked_sub(1) else { return };
        let index = self.stored.min(last);
        if last > 0 {
            self.stored = widgets::choice(ui, "Picture", &names[index], &names).unwrap_or(index);
        }
        let [before, after] = offered[index].1.clone();
        let read = move || Pair::new([before.decode()?.into(), after.decode()?.into()]);
        self.show(ui, &names[index], format!("{versions:?} {}", names[index]), read, handle);
    }

    /// `key` changes whenever `read` would give other images.
    pub(crate) fn show(
        &mut self,
        ui: &mut Ui,
        title: &str,
        key: String,
        read: impl FnOnce() -> Result<Pair> + Send + 'static,
        handle: &AppHandle,
    ) {
        widgets::card(ui, |ui| {
            widgets::title_row(ui, title, |ui| {
                let modes = [
                    (ViewMode::Difference, "Difference"),
                    (ViewMode::Blink, "Blink"),
                    (ViewMode::Swipe, "Swipe"),
                    (ViewMode::SideBySide, "Side by side"),
                ];
                modes
                    .into_iter()
                    .for_each(|(mode, name)| drop(ui.selectable_value(&mut self.mode, mode, name)));
            });
            let ctx = ui.ctx().clone();
            let loaded = self.loaded.get(handle, key, || {
                move || {
                    let pair = read().map_err(|error| format!("{error:#}"))?;
                    let textures = [0, 1].map(|side| zoom::texture(&ctx, &pair.0[side].to_rgba8()));
                    Ok(Loaded { pair: Arc::new(pair), textures })
                }
            });
            let (key, loaded) = match loaded {
                Some((key, Ok(loaded))) => (key, loaded),
                Some((_, Err(why))) => return drop(ui.weak(why)),
                None => return,
            };
            let (pair, ctx, tolerance) =
                (Arc::clone(&loaded.pair), ui.ctx().clone(), self.tolerance);
            let build = move || {
                (pair.changed_pixels(tolerance), zoom::texture(&ctx, &pair.difference(tolerance)))
            };
            let difference = self
                .difference
                .get(handle, (key.clone(), tolerance), || build)
                .map(|(_, difference)| difference);

            let views = if self.mode == ViewMode::SideBySide { 2 } else { 1 };
            ui.columns(views, |columns| {
                for (side, ui) in columns.iter_mut().enumerate() {
                    let (response, placed) =
                        self.zoom.view(ui, SIDES[side], loaded.pair.size(), HEIGHT);
                    let view = response.rect;
                    ui.painter().rect_filled(view, 0, ui.visuals().extreme_bg_color);
                    match self.mode {
                        ViewMode::SideBySide => paint(ui, loaded, side, view, placed),
                        ViewMode::Blink => {
                            ui.ctx().request_repaint_after(BLINK);
                            paint(
                                ui,
                                loaded,
                                (ui.input(|input| input.time) / BLINK.as_secs_f64()) as usize % 2,
                                view,
                                placed,
                            );
                        }
                        ViewMode::Swipe => {
                            let (left, right) =
                                view.split_left_right_at_fraction(self.divider + 0.5);
                            paint(ui, loaded, 0, left, placed);
                            paint(ui, loaded, 1, right, placed);
                            ui.painter().vline(
                                left.right(),
                                view.y_range(),
                                egui::Stroke::new(2.0, ui.visuals().hyperlink_color),
                            );
                        }
                        ViewMode::Difference => {
                            difference.map(|(_, texture)| {
                                ui.painter_at(view).image(
                                    texture.id(),
                                    placed.rect,
                                    WHOLE,
                                    Color32::WHITE,
                                )
                            });
                        }
                    }
                    if let Some(pixel) =
                        response.hover_pos().and_then(|pointer| placed.pixel_at(pointer))
                    {
                        response.on_hover_text_at_pointer(read_out(&loaded.pair, pixel));
                    }
                }
            });
            ui.horizontal_wrapped(|ui| {
                if self.mode == ViewMode::Swipe {
                    ui.add(
                        egui::Slider::new(&mut self.divider, -0.5..=0.5)
                            .show_value(false)
                            .text("Divider"),
                    );
                }
                ui.add(egui::Slider::new(&mut self.tolerance, 0..=255).text("Threshold"));
                difference.map(|(count, _)| {
                    ui.label(widgets::strong(
                        format!("{} changed pixels", units::count(*count)),
                        13.0,
                    ))
                });
                caption(ui, zoom::HINT);
            });
        });
        widgets::gap(ui);
    }
}

/// Paints one side within `clip`, from the same corner as the other if their sizes differ.
fn paint(ui: &Ui, loaded: &Loaded, side: usize, clip: Rect, placed: Placement) {
    let (width, height) = image::GenericImageView::dimensions(&loaded.pair.0[side]);
    let rect = Rect::from_min_size(
        placed.rect.min,
        placed.rect.size() * vec2(width as f32, height as f32) / placed.size,
    );
    let painter = ui.painter_at(clip);
    painter.image(loaded.textures[side].id(), rect, WHOLE, Color32::WHITE);
    let text =
        painter.layout_no_wrap(SIDES[side].to_owned(), theme::strong_font(12.0), Color32::WHITE);
    let label = Align2::LEFT_TOP.anchor_size(clip.min + vec2(10.0, 8.0), text.size());
    painter.rect_filled(label.expand(4.0), 4, Color32::from_black_alpha(170));
    painter.galley(label.min, text, Color32::WHITE);
}

fn read_out(pair: &Pair, [x, y]: [u32; 2]) -> String {
    let line = |side: usize| {
        let pixel = pair.describe(side, x, y).unwrap_or_else(|| "outside the image".to_owned());
        format!("\n{}: {pixel}", SIDES[side])
    };
    format!("x {x}, y {y}{}{}", line(0), line(1))
}
