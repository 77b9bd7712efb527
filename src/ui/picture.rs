//! Shows a live picture: a kernel draws the part in view from the compute buffers into a texture
//! that egui then samples, on the same device.

use anyhow::Result;
use eframe::egui::{self, Color32, Ui};
use eframe::egui_wgpu::RenderState;

use super::State;
use super::theme::colour;
use super::zoom::{WHOLE, Zoom};
use crate::analysis::figure::palette::sequential;
use crate::base::units;
use crate::gpu::picture::{Canvas, Picture, Shading, Viewport};

/// A canvas that egui knows as a texture.
struct Shared {
    canvas: Canvas,
    /// One pixel, for the read-out.
    probe: Canvas,
    texture: egui::TextureId,
    render: RenderState,
    /// What it shows: the picture's buffers, and the view of them.
    buffers: Vec<wgpu::Buffer>,
    drawn: Option<Viewport>,
    read_out: Option<([u32; 2], [f32; 4])>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.render.renderer.write().free_texture(&self.texture);
    }
}

impl Shared {
    fn new(picture: &Picture, size: [u32; 2], state: &State) -> Result<Self> {
        let (canvas, probe) =
            (picture.canvas(&state.gpu, size)?, picture.canvas(&state.gpu, [1, 1])?);
        let render = state.render.clone();
        let texture = render.renderer.write().register_native_texture(
            &render.device,
            &canvas.view,
            wgpu::FilterMode::Nearest,
        );
        Ok(Self {
            canvas,
            probe,
            texture,
            render,
            buffers: picture.buffers.clone(),
            drawn: None,
            read_out: None,
        })
    }
}

#[derive(Default)]
pub(crate) struct PictureView {
    shared: Option<Shared>,
}

impl PictureView {
    pub(crate) fn show(
        &mut self,
        ui: &mut Ui,
        picture: &Picture,
        zoom: &mut Zoom,
        height: f32,
        state: &State,
    ) -> Result<()> {
        const BAR_HEIGHT: f32 = 22.0;
        let (response, placed) = zoom.view(ui, &picture.title, picture.size, height - BAR_HEIGHT);
        colour_bar(ui, picture.shading);
        let view = response.rect.intersect(placed.rect);
        if !ui.is_rect_visible(view) || !view.is_positive() {
            return Ok(());
        }
        let pixels = (view.size() * ui.pixels_per_point()).round().max(egui::Vec2::splat(1.0));
        let size = [pixels.x as u32, pixels.y as u32];
        let fits =
            |shared: &Shared| shared.buffers == picture.buffers && shared.canvas.size() == size;
        let shared = match self.shared.take().filter(fits) {
            Some(shared) => shared,
            None => Shared::new(picture, size, state)?,
        };
        let shared = self.shared.insert(shared);
        let per_point = placed.size / placed.rect.size();
        let viewport = Viewport {
            origin: ((view.min - placed.rect.min) * per_point).into(),
            step: (per_point * view.size() / pixels).into(),
        };
        if shared.drawn.replace(viewport) != Some(viewport) {
            shared.canvas.draw(&state.gpu, viewport)?;
        }
        ui.painter().image(shared.texture, view, WHOLE, Color32::WHITE);

        if let Some(pixel) = response.hover_pos().and_then(|pointer| placed.pixel_at(pointer)) {
            let value = match shared.read_out {
                Some((known, value)) if known == pixel => value,
                _ => shared.probe.value_at(&state.gpu, pixel)?,
            };
            shared.read_out = Some((pixel, value));
            let channels =
                if picture.shading == Shading::Colour { &value[..3] } else { &value[..1] };
            let values: Vec<_> =
                channels.iter().map(|&value| units::quantity(value.into(), "")).collect();
            response.on_hover_text_at_pointer(format!(
                "row {}, column {}\n{}",
                pixel[1],
                pixel[0],
                values.join(", ")
            ));
        }
        Ok(())
    }
}

fn colour_bar(ui: &mut Ui, shading: Shading) {
    const STEPS: u8 = 48;
    let (rect, _) =
        ui.allocate_exact_size(egui::vec2(ui.available_width(), 16.0), egui::Sense::hover());
    let (Shading::Linear { low, high } | Shading::Log { low, high }) = shading else { return };
    let bar = egui::Rect::from_center_size(rect.center(), egui::vec2(3.0 * f32::from(STEPS), 8.0));
    for step in 0..STEPS {
        let cell = egui::Rect::from_min_size(
            bar.min + egui::vec2(3.0 * f32::from(step), 0.0),
            egui::vec2(3.0, 8.0),
        );
        ui.painter().rect_filled(
            cell,
            0,
            colour(sequential(f64::from(step) / f64::from(STEPS - 1))),
        );
    }
    let margin = egui::vec2(6.0, 0.0);
    for (value, at, anchor) in [
        (low, bar.left_center() - margin, egui::Align2::RIGHT_CENTER),
        (high, bar.right_center() + margin, egui::Align2::LEFT_CENTER),
    ] {
        let text = units::quantity(value.into(), "");
        ui.painter().text(
            at,
            anchor,
            text,
            egui::FontId::proportional(11.0),
            ui.visuals().weak_text_color(),
        );
    }
}
