//! Picture files, decoded whole or refused.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::metadata::LoopCount;
use image::{AnimationDecoder, DynamicImage, Frames, ImageDecoder, ImageFormat, ImageReader};

use crate::base::{host, units};

pub(crate) const DAMAGED: &str = "the picture is truncated or damaged";

pub(crate) struct DecodedImage {
    /// Turned as a viewer would show it. Of an animation, what a viewer of stills would show.
    pub image: DynamicImage,
    pub icc_profile: Option<Vec<u8>>,
}

pub(crate) fn decode(bytes: &[u8], format: ImageFormat, max_pixels: u64) -> Result<DecodedImage> {
    ensure!(format != ImageFormat::Jpeg || jpeg_is_whole(bytes), DAMAGED);
    let reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut decoder = reader.into_decoder().context(DAMAGED)?;
    let (width, height) = decoder.dimensions();
    let pixels = check_size(width as usize, height as usize, max_pixels)?;
    // Neither format packs pixels this tightly, so the header must be lying.
    let is_bounded = matches!(format, ImageFormat::Png | ImageFormat::Jpeg);
    ensure!(!is_bounded || pixels / 10_000 <= bytes.len() as u64, DAMAGED);
    // Turning it takes a copy.
    host::require_memory(2.0 * decoder.total_bytes() as f64)?;
    let orientation = decoder.orientation().context(DAMAGED)?;
    let icc_profile = decoder.icc_profile().context(DAMAGED)?;
    let mut image = DynamicImage::from_decoder(decoder).context(DAMAGED)?;
    image.apply_orientation(orientation);
    Ok(DecodedImage { image, icc_profile })
}

/// The number of pixels, unless it is past the limit.
pub(crate) fn check_size(width: usize, height: usize, max_pixels: u64) -> Result<u64> {
    let (pixels, limit) = ((width as u64).saturating_mul(height as u64), units::count(max_pixels));
    ensure!(pixels <= max_pixels, "its {width} x {height} pixels are past the limit of {limit}");
    Ok(pixels)
}

pub(crate) struct Animation<'b> {
    pub frames: Frames<'b>,
    /// Absent if it plays for ever.
    pub plays: Option<u32>,
}

/// Nothing if the picture is a still.
pub(crate) fn animation(bytes: &[u8], format: ImageFormat) -> Result<Option<Animation<'_>>> {
    fn of<'b>(decoder: impl AnimationDecoder<'b>) -> Animation<'b> {
        let plays = match decoder.loop_count() {
            LoopCount::Finite(count) => Some(count.get()),
            LoopCount::Infinite => None,
        };
        Animation { plays, frames: decoder.into_frames() }
    }
    Ok(match format {
        ImageFormat::Png => {
            let decoder = PngDecoder::new(Cursor::new(bytes))?;
            decoder.is_apng()?.then(|| decoder.apng()).transpose()?.map(of)
        }
        ImageFormat::WebP => {
            Some(WebPDecoder::new(Cursor::new(bytes))?).filter(WebPDecoder::has_animation).map(of)
        }
        _ => None,
    })
}

/// Whether the scan reaches its end marker. The decoder would fill what is missing with grey.
fn jpeg_is_whole(bytes: &[u8]) -> bool {
    const SCAN: u8 = 0xda;
    let mut rest = &bytes[2..];
    // Segments are stepped over, since an embedded thumbnail has an end marker of its own.
    loop {
        rest = match rest {
            [0xff, SCAN, scan @ ..] => return scan.windows(2).any(|pair| pair == [0xff, 0xd9]),
            [0xff, 0x01..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            [_, padded @ ..] => padded,
            [] => return false,
        };
    }
}
