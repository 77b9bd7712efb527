//! Two images, pixel by pixel.

use anyhow::Result;
use image::{ColorType, DynamicImage, GenericImageView, Rgba, RgbaImage};
use rayon::prelude::*;

use crate::base::host;
use crate::input::picture;

/// The most pixels in one image, and in the two side by side at their largest width and height.
pub(crate) const MAX_PIXELS: u64 = 1 << 27;
const HIGHLIGHT: Rgba<u8> = Rgba([255, 0, 160, 255]);
/// One of 255 levels, among the 65,535 in which pixels are compared so that none is rounded.
const STEP: f64 = 257.0;
const WHITE: f64 = 255.0 * STEP;

/// The baseline, then the candidate, both as RGBA of the greater of their depths.
pub struct Pair(pub [DynamicImage; 2]);

impl Pair {
    pub(crate) fn new(images: [DynamicImage; 2]) -> Result<Self> {
        let pair = Self(images);
        let [width, height] = pair.size().map(|side| side as usize);
        let pixels = picture::check_size(width, height, MAX_PIXELS)?;
        let depth = |color: ColorType| color.bytes_per_pixel() / color.channel_count();
        let depth = depth(pair.0[0].color()).max(depth(pair.0[1].color()));
        host::require_memory(2.0 * pixels as f64 * 4.0 * f64::from(depth))?;
        Ok(Self(pair.0.map(|image| match depth {
            1 => image.into_rgba8().into(),
            2 => image.into_rgba16().into(),
            _ => image.into_rgba32f().into(),
        })))
    }

    /// Large enough for both.
    pub(crate) fn size(&self) -> [u32; 2] {
        let [a, b] = &self.0;
        [a.width().max(b.width()), a.height().max(b.height())]
    }

    fn levels(&self, side: usize, x: u32, y: u32) -> Option<[f64; 4]> {
        Some(match &self.0[side] {
            DynamicImage::ImageRgba16(image) => image.get_pixel_checked(x, y)?.0.map(f64::from),
            DynamicImage::ImageRgba32F(image) => {
                image.get_pixel_checked(x, y)?.0.map(|value| f64::from(value) * WHITE)
            }
            image => image.as_rgba8()?.get_pixel_checked(x, y)?.0.map(|x| f64::from(x) * STEP),
        })
    }

    /// One side's pixel as text, at the pair's depth. Nothing outside that image.
    pub(crate) fn describe(&self, side: usize, x: u32, y: u32) -> Option<String> {
        Some(match &self.0[side] {
            DynamicImage::ImageRgba16(image) => format!("{:?}", image.get_pixel_checked(x, y)?.0),
            DynamicImage::ImageRgba32F(image) => format!("{:?}", image.get_pixel_checked(x, y)?.0),
            image => format!("{:?}", image.as_rgba8()?.get_pixel_checked(x, y)?.0),
        })
    }

    /// Whether any channel, alpha too, differs by more than `tolerance` of 255. A pixel that only
    /// one image has is always changed, and so is a NaN on one side.
    fn is_changed(&self, x: u32, y: u32, tolerance: u8) -> bool {
        let differ = |(a, b): (f64, f64)| {
            a.is_nan() != b.is_nan() || (a - b).abs() > f64::from(tolerance) * STEP
        };
        match [0, 1].map(|side| self.levels(side, x, y)) {
            [Some(a), Some(b)] => std::iter::zip(a, b).any(differ),
            [a, b] => a.is_some() != b.is_some(),
        }
    }

    fn row_bytes(&self, side: usize, y: u32) -> Option<&[u8]> {
        let image = &self.0[side];
        let pitch = image.width() as usize * usize::from(image.color().bytes_per_pixel());
        image.as_bytes().get(y as usize * pitch..)?.get(..pitch)
    }

    pub(crate) fn changed_pixels(&self, tolerance: u8) -> usize {
        let [width, height] = self.size();
        (0..height)
            .into_par_iter()
            .filter(|&y| self.row_bytes(0, y) != self.row_bytes(1, y))
            .map(|y| (0..width).filter(|&x| self.is_changed(x, y, tolerance)).count())
            .sum()
    }

    /// How the sizes differ, if they do.
    pub(super) fn resizing(&self) -> Option<String> {
        let [before, after] = [0, 1].map(|side| self.0[side].dimensions());
        (before != after)
            .then(|| format!("size went from {}x{} to {}x{}", before.0, before.1, after.0, after.1))
    }

    /// The candidate in faint grey, with the changed pixels lit.
    pub(crate) fn difference(&self, tolerance: u8) -> RgbaImage {
        let [width, height] = self.size();
        RgbaImage::from_fn(width, height, |x, y| match self.levels(1, x, y) {
            _ if self.is_changed(x, y, tolerance) => HIGHLIGHT,
            Some(levels) => {
                let pixel = Rgba(levels.map(|level| level as u16));
                let grey = (image::Pixel::to_luma(&pixel).0[0] / 257 / 3 + 20) as u8;
                Rgba([grey, grey, grey, 255])
            }
            None => Rgba([0; 4]),
        })
    }
}
