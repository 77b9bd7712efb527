//! The window's look, from the palettes that exported figures use too.

use std::sync::Arc;

use eframe::egui::{
    self, Color32, CornerRadius, FontFamily, FontId, Stroke, TextStyle, Theme, vec2,
};

use crate::analysis::figure::ColourRole;
use crate::analysis::figure::palette::{DARK, LIGHT, Palette, Rgb};

pub(crate) const RADIUS: u8 = 6;
pub(crate) const GAP: f32 = 12.0;
const STRONG: &str = "strong";

pub(crate) fn palette(ui: &egui::Ui) -> &'static Palette {
    if ui.visuals().dark_mode { &DARK } else { &LIGHT }
}

pub(crate) fn colour([r, g, b]: Rgb) -> Color32 {
    Color32::from_rgb(r, g, b)
}

pub(crate) fn colour_of(ui: &egui::Ui, colour_role: ColourRole) -> Color32 {
    colour(palette(ui).colour(colour_role))
}

pub(crate) fn strong_font(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name(STRONG.into()))
}

pub(crate) fn install(ctx: &egui::Context) {
    let mut fonts = egui::FontDefinitions::default();
    let fallbacks = fonts.families[&FontFamily::Proportional].clone();
    for (family, name, bytes) in [
        (
            FontFamily::Proportional,
            "regular",
            &include_bytes!("../../assets/fonts/Inter-Regular.otf")[..],
        ),
        (
            FontFamily::Name(STRONG.into()),
            STRONG,
            include_bytes!("../../assets/fonts/Inter-SemiBold.otf"),
        ),
    ] {
        fonts.font_data.insert(name.to_owned(), Arc::new(egui::FontData::from_static(bytes)));
        fonts
            .families
            .insert(family, [name.to_owned()].into_iter().chain(fallbacks.clone()).collect());
    }
    ctx.set_fonts(fonts);
    for (theme, palette) in [(Theme::Dark, &DARK), (Theme::Light, &LIGHT)] {
        ctx.style_mut_of(theme, |style| restyle(style, palette));
    }
}

fn restyle(style: &mut egui::Style, palette: &Palette) {
    style.text_styles.extend([
        (TextStyle::Heading, strong_font(20.0)),
        (TextStyle::Body, FontId::proportional(13.0)),
        (TextStyle::Button, FontId::proportional(13.0)),
        (TextStyle::Small, FontId::proportional(11.5)),
        (TextStyle::Monospace, FontId::monospace(12.0)),
    ]);
    style.spacing.item_spacing = vec2(8.0, 6.0);
    style.spacing.button_padding = vec2(10.0, 4.0);
    style.spacing.interact_size.y = 24.0;
    style.spacing.scroll = egui::style::ScrollStyle::thin();

    let [surface, raised, outline, text, accent] =
        [palette.surface, palette.raised, palette.outline, palette.text, palette.accent]
            .map(colour);
    let visuals = &mut style.visuals;
    visuals.panel_fill = colour(palette.background);
    visuals.extreme_bg_color = colour(palette.background);
    visuals.window_fill = surface;
    visuals.window_stroke = Stroke::new(1.0, outline);
    visuals.faint_bg_color = raised.gamma_multiply(0.35);
    visuals.weak_text_color = Some(colour(palette.muted));
    visuals.hyperlink_color = accent;
    visuals.warn_fg_color = colour(palette.warning);
    visuals.error_fg_color = colour(palette.bad);
    visuals.selection.bg_fill = surface.lerp_to_gamma(accent, 0.25);
    visuals.selection.stroke = Stroke::new(1.0, text);
    let widgets = &mut visuals.widgets;
    for (widget, fill, border) in [
        (&mut widgets.noninteractive, surface, outline),
        (&mut widgets.inactive, raised, outline),
        (&mut widgets.hovered, outline, accent),
        (&mut widgets.active, outline, accent),
        (&mut widgets.open, raised, accent),
    ] {
        (widget.bg_fill, widget.weak_bg_fill) = (fill, fill);
        widget.bg_stroke = Stroke::new(1.0, border);
        widget.fg_stroke = Stroke::new(1.2, text);
        widget.corner_radius = CornerRadius::same(RADIUS - 1);
        widget.expansion = 0.0;
    }
}
