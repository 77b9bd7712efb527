//! Saves a figure as a PNG or SVG file.

use std::path::Path;

use anyhow::{Context, Result, bail};
use resvg::{tiny_skia, usvg};

use super::palette::Palette;
use super::{Figure, svg};
use crate::files;

const PNG_SCALE: f32 = 2.0;

/// Writes the format that the path's extension names.
pub fn save(figure: &Figure, palette: &Palette, path: &Path) -> Result<()> {
    let svg = svg::render(figure, palette);
    match files::extension(path).as_str() {
        "svg" => files::replace(path, svg.as_bytes()),
        "png" => files::replace(path, &rasterise(&svg)?),
        _ => bail!("{} must end in .png or .svg", path.display()),
    }
}

fn rasterise(svg: &str) -> Result<Vec<u8>> {
    let fonts = usvg::FontdbResolver::new(|| {
        let mut fonts = usvg::fontdb::Database::new();
        fonts.load_font_data(epaint_default_fonts::UBUNTU_LIGHT.to_vec());
        fonts.load_font_data(epaint_default_fonts::HACK_REGULAR.to_vec());
        fonts
    });
    let mut resolvers = usvg::Resolvers { font: &fonts, ..Default::default() };
    // A stored picture is only ever data; a path in its place must not be followed.
    resolvers.image_href.resolve_string = Box::new(|_, _, _| None);
    let tree = usvg::Tree::from_str(svg, &usvg::Options::default(), &resolvers)?;
    let [width, height] =
        [tree.size().width(), tree.size().height()].map(|side| (side * PNG_SCALE) as u32);
    let mut pixels = tiny_skia::Pixmap::new(width, height).context("the figure has no area")?;
    resvg::render(
        &tree,
        tiny_skia::Transform::from_scale(PNG_SCALE, PNG_SCALE),
        &mut pixels.as_mut(),
    );
    Ok(pixels.encode_png()?)
}
