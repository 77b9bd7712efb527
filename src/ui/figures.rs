//! Figures and live pictures as cards.

use std::collections::HashMap;
use std::sync::Arc;

use eframe::egui::{self, Color32, Ui};

use super::picture::PictureView;
use super::theme::palette;
use super::widgets::{self, quiet_button};
use super::zoom::{self, WHOLE, Zoom};
use super::{AppHandle, State, chart, dialogs, heatmap};
use crate::analysis::figure::marks::Marks;
use crate::analysis::figure::{Body, Figure, export, pictures};
use crate::gpu::picture::Picture;
use crate::report::{Case, CaseKey, Status, Thumbnail};

const HEIGHT: f32 = 260.0;
const MIN_WIDTH: f32 = 370.0;
const CAPTION_HEIGHT: f32 = 30.0;

/// A figure with what is worth working out only once.
pub(crate) struct Drawable {
    pub figure: Figure,
    marks: Marks,
}

impl From<Figure> for Drawable {
    fn from(figure: Figure) -> Self {
        let marks =
            if let Body::Chart(chart) = &figure.body { chart.marks() } else { Marks::default() };
        Self { figure, marks }
    }
}

impl Drawable {
    /// A chart with no card around it. Returns the clicked case.
    pub(crate) fn chart(&self, ui: &mut Ui, height: f32, selected: Option<usize>) -> Option<usize> {
        let Body::Chart(chart) = &self.figure.body else { return None };
        ui.push_id(&self.figure.name, |ui| chart::show(ui, chart, &self.marks, height, selected))
            .inner
    }
}

#[derive(Clone, Copy)]
enum Card<'a> {
    Figure(&'a Drawable),
    /// A live picture, and the stored one that it stands in for.
    Live(&'a CaseKey, &'a Picture, Option<&'a Figure>),
    /// The place of the pictures, where the selected case has none.
    NoPicture(&'a CaseKey),
}

impl Card<'_> {
    fn title(&self) -> &str {
        match self {
            Self::Figure(drawable) => &drawable.figure.title,
            Self::Live(_, picture, _) => &picture.title,
            Self::NoPicture(_) => "Picture",
        }
    }
}

/// The selected case, and its stored pictures.
type Selected = (CaseKey, Vec<Drawable>);

/// The figures, then the pictures of one case: the selected one, or else a wrong one, or else the
/// latest.
fn items<'a>(
    figures: &'a [Drawable],
    live: &[&'a (CaseKey, Picture)],
    selected: Option<&'a Selected>,
) -> Vec<Card<'a>> {
    let (mut stored, charts): (Vec<_>, Vec<_>) =
        figures.iter().partition(|drawable| drawable.figure.picture_of.is_some());
    let mut items: Vec<_> = charts.into_iter().map(Card::Figure).collect();
    let featured = stored.first().and_then(|drawable| drawable.figure.picture_of.as_ref());
    let mut subject = match (featured, live.last()) {
        (Some((key, Status::Wrong)), _) | (Some((key, _)), None) | (_, Some((key, _))) => key,
        (None, None) => return items,
    };
    if let Some((key, own)) = selected {
        (subject, stored) = (key, own.iter().collect());
    }
    stored.retain(|drawable| drawable.figure.picture_of.iter().all(|(key, _)| key == subject));
    let mut drawn_live = Vec::new();
    for (key, picture) in live.iter().filter(|(key, _)| key == subject) {
        let counterpart = stored.iter().position(|drawable| drawable.figure.title == picture.title);
        drawn_live.push(Card::Live(key, picture, counterpart.map(|at| &stored.remove(at).figure)));
    }
    if stored.is_empty() && drawn_live.is_empty() {
        items.push(Card::NoPicture(subject));
    }
    items.into_iter().chain(stored.into_iter().map(Card::Figure)).chain(drawn_live).collect()
}

/// A grid of cards, with the state of their zooms.
#[derive(Default)]
pub(crate) struct Gallery {
    /// The title of the card that has the page's whole width.
    enlarged: Option<String>,
    /// Pictures of one size zoom together.
    zooms: HashMap<[u32; 2], Zoom>,
    live: HashMap<String, PictureView>,
    stored: HashMap<String, (Thumbnail, Option<egui::TextureHandle>)>,
    selected: Option<Arc<Selected>>,
}

impl Gallery {
    /// Shows this case's pictures in place of any other's.
    pub(crate) fn select(&mut self, case: Option<&Case>) {
        self.selected = case.map(|case| {
            let own = pictures::of_case(case).into_iter().map(Drawable::from).collect();
            Arc::new((case.key.clone(), own))
        });
    }

    /// Returns the case that was clicked in any figure.
    pub(crate) fn show<'a>(
        &mut self,
        ui: &mut Ui,
        figures: &'a [Drawable],
        pictures: &[&'a (CaseKey, Picture)],
        selected: Option<usize>,
        state: &State,
        handle: &AppHandle,
    ) -> Option<usize> {
        let is_live = |title: &str| pictures.iter().any(|(_, picture)| picture.title == title);
        self.live.retain(|title, _| is_live(title));
        let chosen = self.selected.clone();
        let items = items(figures, pictures, chosen.as_deref());

        let enlarged = self.enlarged.clone();
        let is_wide = |item: &Card<'_>| {
            enlarged.as_deref() == Some(item.title())
                || matches!(
                    item,
                    Card::Figure(Drawable { figure: Figure { body: Body::Heatmap(_), .. }, .. })
                )
        };
        let mut clicked = None;
        for (index, row) in items.chunk_by(|a, b| !is_wide(a) && !is_wide(b)).enumerate() {
            ui.push_id(index, |ui| {
                widgets::grid(ui, row.len(), MIN_WIDTH, |ui, index| {
                    clicked = clicked.or(widgets::card(ui, |ui| {
                        self.card(ui, row[index], selected, state, handle)
                    }));
                });
            });
        }
        clicked
    }

    fn card(
        &mut self,
        ui: &mut Ui,
        item: Card<'_>,
        selected: Option<usize>,
        state: &State,
        handle: &AppHandle,
    ) -> Option<usize> {
        let title = item.title();
        let enlarged = self.enlarged.as_deref() == Some(title);
        let (figure, caption) = match item {
            Card::Figure(Drawable { figure, .. }) => (Some(figure), figure.caption.clone()),
            Card::Live(key, _, stored) => {
                (stored, format!("{key}, drawn from the GPU's buffers. {}", zoom::HINT))
            }
            Card::NoPicture(_) => {
                (None, "Close the inspector to see those of another case.".to_owned())
            }
        };
        widgets::title_row(ui, title, |ui| {
            ui.spacing_mut().item_spacing.x = 0.0;
            ui.spacing_mut().button_padding.x = 6.0;
            let verb = if enlarged { "Shrink" } else { "Enlarge" };
            if quiet_button(ui, verb).accessible_name(format!("{verb} {title}")).clicked() {
                self.enlarged = (!enlarged).then(|| title.to_owned());
            }
            figure.into_iter().for_each(|figure| export_buttons(ui, figure, handle));
        });
        let height =
            if enlarged { (ui.ctx().content_rect().height() - 220.0).max(HEIGHT) } else { HEIGHT };
        let mut clicked = None;
        match item {
            Card::Figure(drawable) => match &drawable.figure.body {
                Body::Chart(_) => clicked = drawable.chart(ui, height, selected),
                Body::Heatmap(map) => clicked = heatmap::show(ui, map, selected),
                Body::Image(thumbnail) => self.stored_picture(ui, thumbnail, height),
            },
            Card::NoPicture(key) => {
                ui.allocate_ui(egui::vec2(ui.available_width(), height), |ui| {
                    ui.set_min_height(height);
                    ui.weak(format!("No picture was kept of {key}."));
                });
            }
            Card::Live(_, picture, _) => {
                let (view, zoom) = (
                    self.live.entry(title.to_owned()).or_default(),
                    self.zooms.entry(picture.size).or_default(),
                );
                if let Err(error) = view.show(ui, picture, zoom, height, state) {
                    ui.colored_label(ui.visuals().error_fg_color, format!("{error:#}"));
                }
            }
        }
        // Cards side by side stay equally tall whether a caption takes one line or two.
        let used = widgets::caption(ui, caption).rect.height();
        ui.add_space((CAPTION_HEIGHT - used).max(0.0));
        clicked
    }

    fn stored_picture(&mut self, ui: &mut Ui, thumbnail: &Thumbnail, height: f32) {
        if self.stored.get(&thumbnail.title).is_none_or(|(known, _)| known != thumbnail) {
            let texture = thumbnail.decode().ok().map(|image| zoom::texture(ui.ctx(), &image));
            self.stored.insert(thumbnail.title.clone(), (thumbnail.clone(), texture));
        }
        let Some(texture) = &self.stored[&thumbnail.title].1 else {
            ui.weak("The stored picture is damaged.");
            return;
        };
        let size = texture.resolution().map(|side| side as u32);
        let (response, placed) =
            self.zooms.entry(size).or_default().view(ui, &thumbnail.title, size, height);
        ui.painter_at(response.rect).image(texture.id(), placed.rect, WHOLE, Color32::WHITE);
    }
}

fn export_buttons(ui: &mut Ui, figure: &Figure, handle: &AppHandle) {
    for format in ["SVG", "PNG"] {
        let button = quiet_button(ui, format).on_hover_text(format!("Save as {format}"));
        if button.accessible_name(format!("Save {} as {format}", figure.title)).clicked() {
            let (figure, palette) = (figure.clone(), palette(ui));
            let name = format!("{}.{}", figure.name, format.to_lowercase());
            dialogs::save(handle, &name, move |path| export::save(&figure, palette, path));
        }
    }
}
