//! Saves a figure as a PNG or SVG file.

use std::path::Path;

use anyhow::{Context, Result, bail};
use resvg::{tiny_skia, usvg};

use super::palette::Palette;
use super::text::FONT;
use super::{Figure, svg};
use crate::base::files;

const PNG_SCALE: f32 = 2.0;

/// Writes the format that the path's extension names.
pub(crate) fn save(figure: &Figure, palette: &Palette, path: &Path) -> Result<()> {
    let svg = svg::render(figure, palette);
    match files::extension(path).as_str() {
        "svg" => files::replace(path, svg.as_bytes()),
        "png" => {
            let mut png = std::io::Cursor::new(Vec::new());
            rasterise(&svg, PNG_SCALE)?.write_to(&mut png, image::ImageFormat::Png)?;
            files::replace(path, png.get_ref())
        }
        _ => bail!("{} must end in .png or .svg", path.display()),
    }
}

/// Draws an SVG document at `scale` pixels to the point.
pub(crate) fn rasterise(svg: &str, scale: f32) -> Result<image::RgbaImage> {
    let fonts = usvg::FontdbResolver::new(|| {
        let mut fonts = usvg::fontdb::Database::new();
        fonts.load_font_data(FONT.to_vec());
        fonts
    });
    let mut resolvers = usvg::Resolvers { font: &fonts, ..Default::default() };
    // A stored picture is only ever data; a path in its place must not be followed.
    resolvers.image_href.resolve_string = Box::new(|_, _, _| None);
    let tree = usvg::Tree::from_str(svg, &usvg::Options::default(), &resolvers)?;
    let [width, height] =
        [tree.size().width(), tree.size().height()].map(|side| (side * scale) as u32);
    let mut pixels = tiny_skia::Pixmap::new(width, height).context("the figure has no area")?;
    resvg::render(&tree, tiny_skia::Transform::from_scale(scale, scale), &mut pixels.as_mut());
    // The page is opaque, so premultiplied colours are plain ones.
    image::RgbaImage::from_raw(width, height, pixels.take()).context("the figure has no area")
}
