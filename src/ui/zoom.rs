//! Zoom and pan over a picture, down to its pixels.

use eframe::egui::{self, Pos2, Rect, Response, Ui, Vec2, vec2};

pub(crate) const HINT: &str = "Ctrl+scroll to zoom, drag to pan, double-click to reset.";
/// The largest that a pixel is drawn, in points.
const LARGEST_PIXEL: f32 = 96.0;

/// Several views of one picture may share it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Zoom {
    /// The point of the picture in the middle of the view, from 0 to 1.
    centre: Vec2,
    /// 1 shows the whole picture.
    factor: f32,
}

impl Default for Zoom {
    fn default() -> Self {
        Self { centre: Vec2::splat(0.5), factor: 1.0 }
    }
}

/// Where a picture lies on the screen.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    /// The whole picture, most of which is outside the view when zoomed.
    pub rect: Rect,
    pub size: Vec2,
}

impl Placement {
    pub(crate) fn pixel_at(&self, position: Pos2) -> Option<[u32; 2]> {
        let at = (position - self.rect.min) / self.rect.size() * self.size;
        let inside = at.min_elem() >= 0.0 && at.x < self.size.x && at.y < self.size.y;
        inside.then_some([at.x as u32, at.y as u32])
    }
}

impl Zoom {
    /// A picture keeps its shape, unless that would make it a sliver.
    fn place(&self, view: Rect, size: Vec2) -> Placement {
        let fitted = size * (view.size() / size).min_elem();
        let fitted = if fitted.min_elem() < fitted.max_elem() / 4.0 { view.size() } else { fitted };
        let extent = fitted * self.factor;
        Placement { rect: Rect::from_min_size(view.center() - self.centre * extent, extent), size }
    }

    /// Allocates a view of `height`, and applies the user's gestures over it.
    pub(crate) fn view(
        &mut self,
        ui: &mut Ui,
        name: &str,
        [width, height]: [u32; 2],
        view_height: f32,
    ) -> (Response, Placement) {
        let size = vec2(width as f32, height as f32).max(Vec2::splat(1.0));
        let (view, response) = ui.allocate_exact_size(
            vec2(ui.available_width(), view_height),
            egui::Sense::click_and_drag(),
        );
        response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Image, true, name));
        let extent = self.place(view, size).rect.size();
        if let Some(pointer) = response.hover_pos() {
            let most = self.factor * LARGEST_PIXEL / (extent / size).min_elem();
            let factor = (self.factor * ui.input(egui::InputState::zoom_delta)).min(most).max(1.0);
            self.centre += (pointer - view.center()) / extent * (1.0 - self.factor / factor);
            self.factor = factor;
        }
        self.centre =
            (self.centre - response.drag_delta() / extent).clamp(Vec2::ZERO, Vec2::splat(1.0));
        if response.double_clicked() || self.factor == 1.0 {
            *self = Self::default();
        }
        (response, self.place(view, size))
    }
}

/// The whole of a texture.
pub(crate) const WHOLE: Rect = Rect::from_min_max(Pos2::ZERO, Pos2::new(1.0, 1.0));

/// Uploads an image so that its pixels stay sharp when enlarged.
pub(crate) fn texture(ctx: &egui::Context, image: &image::RgbaImage) -> egui::TextureHandle {
    let side = ctx.input(|input| input.max_texture_side) as u32;
    let shrunk = (image.width().max(image.height()) > side).then(|| {
        image::imageops::thumbnail(image, image.width().min(side), image.height().min(side))
    });
    let image = shrunk.as_ref().unwrap_or(image);
    let pixels = egui::ColorImage::from_rgba_unmultiplied(
        [image.width() as usize, image.height() as usize],
        image,
    );
    let options = egui::TextureOptions {
        magnification: egui::TextureFilter::Nearest,
        ..egui::TextureOptions::LINEAR
    };
    ctx.load_texture("picture", pixels, options)
}
