//! Batches of images: from files, generated, and back to files.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::{
    DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageFormat, ImageReader,
};
use rand::RngExt;
use rayon::prelude::*;

use super::problem::Shape;
use crate::input::{self, Array, npy};
use crate::workloads::generate;
use crate::{files, host, units};

/// A 16,384 by 16,384 picture.
const MAX_PIXELS: u64 = 1 << 28;

pub struct Images {
    pub shape: Shape,
    pub values: Vec<f32>,
    /// The least and the greatest value.
    pub range: [f32; 2],
    pub hash: String,
}

impl Images {
    pub fn new(shape: Shape, values: Vec<f32>) -> Self {
        let hash = || files::hash(bytemuck::cast_slice(&values));
        let (range, hash) = rayon::join(|| range_of(&values), hash);
        Self { shape, values, range, hash }
    }

    /// Rings that tighten outwards, under a little noise: resizing shows, and no two pixels agree.
    pub fn generate(shape: Shape, seed: u64) -> Self {
        let square = |at: usize, side: usize| (2.0 * at as f32 / side as f32 - 1.0).powi(2);
        let phases: Vec<_> = (0..shape.row())
            .map(|at| (at / shape.channels, (at % shape.channels) as f32))
            .map(|(x, channel)| (18.0 * square(x, shape.width) + 0.9 * channel).sin_cos())
            .collect();
        let mut values = vec![0.0; shape.values()];
        values.par_chunks_mut(shape.row()).enumerate().for_each(|(row, values)| {
            let phase =
                18.0 * square(row % shape.height, shape.height) + (row / shape.height) as f32;
            let ((sin, cos), mut random) = (phase.sin_cos(), generate::generator(seed, row as u64));
            for (value, (sin_x, cos_x)) in values.iter_mut().zip(&phases) {
                *value = 0.45 + 0.4 * (sin * cos_x + cos * sin_x) + 0.1 * random.random::<f32>();
            }
        });
        Self::new(shape, values)
    }

    /// Reads a PNG, a JPEG or a .npy file, by its content.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&input::read_bytes(path)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        match image::guess_format(bytes) {
            Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg)) => Self::decode(bytes, format),
            _ if bytes.starts_with(npy::MAGIC) => Self::of_array(npy::parse(bytes)?),
            Ok(format) => bail!("it is a {format:?} picture; save it as PNG or JPEG"),
            Err(_) => bail!("it is not a PNG, JPEG or .npy file"),
        }
    }

    fn of_array(array: Array) -> Result<Self> {
        ensure!(!array.complex, "it holds complex numbers, and an image is real");
        let shape = Shape::new(match array.shape[..] {
            [images, height, width, channels] => [images, height, width, channels],
            [height, width, channels] => [1, height, width, channels],
            [height, width] => [1, height, width, 1],
            _ => bail!("its shape is {:?}, not N x H x W x C, H x W x C or H x W", array.shape),
        })?;
        let values = array.into_f32()?;
        if let Some(index) = values.par_iter().position_first(|value| !value.is_finite()) {
            bail!("the value at {} is NaN or infinite", shape.place(index));
        }
        Ok(Self::new(shape, values))
    }

    /// The file's own channels, from 0 to 1, turned as a viewer would show them.
    fn decode(bytes: &[u8], format: ImageFormat) -> Result<Self> {
        const DAMAGED: &str = "the picture is truncated or damaged";
        ensure!(format != ImageFormat::Jpeg || jpeg_is_whole(bytes), DAMAGED);
        let reader = ImageReader::with_format(Cursor::new(bytes), format);
        let mut decoder = reader.into_decoder().context(DAMAGED)?;
        let (width, height) = decoder.dimensions();
        let pixels = u64::from(width) * u64::from(height);
        let most = units::count(MAX_PIXELS);
        ensure!(pixels <= MAX_PIXELS, "its {width} x {height} pixels are past the limit of {most}");
        // Neither format packs pixels this tightly, so the header must be lying.
        ensure!(pixels / 10_000 <= bytes.len() as u64, DAMAGED);
        let channels = usize::from(decoder.color_type().channel_count());
        host::require_memory(pixels as f64 * channels as f64 * 8.0)?;
        let orientation = decoder.orientation().context(DAMAGED)?;
        let mut picture = DynamicImage::from_decoder(decoder).context(DAMAGED)?;
        picture.apply_orientation(orientation);
        let shape = Shape::new([1, picture.height() as usize, picture.width() as usize, channels])?;
        let values = match picture.as_flat_samples_u16() {
            Some(deep) => {
                deep.samples.par_iter().map(|&level| f32::from(level) / 65535.0).collect()
            }
            None => picture.as_bytes().par_iter().map(|&level| f32::from(level) / 255.0).collect(),
        };
        Ok(Self::new(shape, values))
    }

    pub fn peak(&self) -> f64 {
        self.range[0].abs().max(self.range[1].abs()).into()
    }

    /// Fails now if these images, resized, could not be saved there.
    pub fn check_savable(shape: Shape, path: &Path) -> Result<()> {
        match files::extension(path).as_str() {
            "npy" => {}
            "png" => ensure!(
                shape.images == 1 && shape.channels <= 4,
                "a PNG holds one image of up to 4 channels, not {} of {}; write a .npy file",
                shape.images,
                shape.channels
            ),
            _ => bail!("--output {} must end in .npy or .png", path.display()),
        }
        Ok(())
    }

    /// Saves the result of resizing these images.
    pub fn save_resized(&self, shape: Shape, values: &[f32], path: &Path) -> Result<()> {
        use ExtendedColorType::{L8, La8, Rgb8, Rgba8};
        if files::extension(path) == "npy" {
            return npy::write(path, &shape.sides(), values.iter().copied());
        }
        let is_bytes = self.range[1] > 1.0 && self.values.iter().all(|value| value.fract() == 0.0);
        let gain = if is_bytes { 1.0 } else { 255.0 };
        let levels: Vec<_> = values.par_iter().map(|value| (value * gain).round() as u8).collect();
        let mut png = Vec::new();
        image::codecs::png::PngEncoder::new(&mut png).write_image(
            &levels,
            shape.width as u32,
            shape.height as u32,
            [L8, La8, Rgb8, Rgba8][shape.channels - 1],
        )?;
        files::replace(path, &png)
    }
}

fn range_of(values: &[f32]) -> [f32; 2] {
    const EMPTY: [f32; 2] = [f32::INFINITY, f32::NEG_INFINITY];
    let join = |a: [f32; 2], b: [f32; 2]| [a[0].min(b[0]), a[1].max(b[1])];
    let of_block = |block: &[f32]| block.iter().map(|&value| [value; 2]).fold(EMPTY, join);
    values.par_chunks(1 << 14).map(of_block).reduce(|| EMPTY, join)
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
