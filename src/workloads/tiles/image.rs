//! Batches of images: from files, generated, and back to files.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::{ExtendedColorType, ImageEncoder, ImageFormat};
use rand::RngExt;
use rayon::prelude::*;

use super::problem::{ImageShape, Mode, Problem};
use crate::base::random::generator;
use crate::base::{files, host, units};
use crate::input::{self, Array, npy, npz, picture};

/// A 16,384 by 16,384 picture.
const MAX_PIXELS: u64 = 1 << 28;

pub struct Images {
    pub shape: ImageShape,
    pub values: Vec<f32>,
    /// The least and the greatest value.
    pub range: [f32; 2],
    pub hash: String,
    /// Whether they came from a picture with 16 bits a channel.
    is_deep: bool,
}

impl Images {
    pub(crate) fn new(shape: ImageShape, values: Vec<f32>) -> Self {
        let hash = || files::hash(bytemuck::cast_slice(&values));
        let (range, hash) = rayon::join(|| range_of(&values), hash);
        Self { shape, values, range, hash, is_deep: false }
    }

    /// Rings that tighten outwards, under a little noise: resizing shows, and no two pixels agree.
    pub(crate) fn generate(shape: ImageShape, seed: u64) -> Self {
        let square = |at: usize, side: usize| (2.0 * at as f32 / side as f32 - 1.0).powi(2);
        let phases: Vec<_> = (0..shape.row())
            .map(|at| (at / shape.channels, (at % shape.channels) as f32))
            .map(|(x, channel)| (18.0 * square(x, shape.width) + 0.9 * channel).sin_cos())
            .collect();
        let mut values = vec![0.0; shape.values()];
        values.par_chunks_mut(shape.row()).enumerate().for_each(|(row, values)| {
            let phase =
                18.0 * square(row % shape.height, shape.height) + (row / shape.height) as f32;
            let ((sin, cos), mut random) = (phase.sin_cos(), generator(seed, row as u64));
            for (value, (sin_x, cos_x)) in values.iter_mut().zip(&phases) {
                *value = 0.45 + 0.4 * (sin * cos_x + cos * sin_x) + 0.1 * random.random::<f32>();
            }
        });
        Self::new(shape, values)
    }

    /// Reads a PNG, a JPEG, or a .npy or .npz file, by its content.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&input::read_bytes(path)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        input::refuse_foreign(bytes)?;
        match image::guess_format(bytes) {
            Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg)) => Self::decode(bytes, format),
            _ if bytes.starts_with(npy::MAGIC) => Self::of_array(npy::parse(bytes)?),
            _ if bytes.starts_with(npz::MAGIC) => {
                Self::of_array(npz::parse(bytes, None)?.into_dense()?)
            }
            Ok(format) => bail!("it is a {format:?} picture; save it as PNG or JPEG"),
            Err(_) => bail!("it is not a PNG, JPEG or .npy file"),
        }
    }

    fn of_array(array: Array) -> Result<Self> {
        ensure!(!array.complex, "it holds complex numbers, and an image is real");
        let shape = ImageShape::new(match array.shape[..] {
            [images, height, width, channels] => [images, height, width, channels],
            [height, width, channels] => [1, height, width, channels],
            [height, width] => [1, height, width, 1],
            _ => bail!("its shape is {:?}, not N x H x W x C, H x W x C or H x W", array.shape),
        })?;
        let values = array.into_f32_signals(shape.values() / shape.images)?;
        if let Some(index) = values.par_iter().position_first(|value| !value.is_finite()) {
            bail!("the value at {} is NaN or infinite", shape.place(index));
        }
        Ok(Self::new(shape, values))
    }

    /// The file's own channels, from 0 to 1, turned as a viewer would show them.
    fn decode(bytes: &[u8], format: ImageFormat) -> Result<Self> {
        let picture = picture::decode(bytes, format, MAX_PIXELS)?.image;
        let is_still = picture::animation(bytes, format).context(picture::DAMAGED)?.is_none();
        ensure!(is_still, "it is animated; save one frame, or all of them as N x H x W x C .npy");
        let channels = usize::from(picture.color().channel_count());
        let shape =
            ImageShape::new([1, picture.height() as usize, picture.width() as usize, channels])?;
        host::require_memory(4.0 * shape.values() as f64)?;
        let deep = picture.as_flat_samples_u16();
        let values = match &deep {
            Some(deep) => {
                deep.samples.par_iter().map(|&level| f32::from(level) / 65535.0).collect()
            }
            None => picture.as_bytes().par_iter().map(|&level| f32::from(level) / 255.0).collect(),
        };
        Ok(Self { is_deep: deep.is_some(), ..Self::new(shape, values) })
    }

    pub(crate) fn peak(&self) -> f64 {
        self.range[0].abs().max(self.range[1].abs()).into()
    }

    /// Fails now if the problem's output could not be saved there. `input` is absent if generated.
    pub(crate) fn check_savable(
        problem: &Problem,
        input: Option<&Self>,
        path: &Path,
    ) -> Result<()> {
        let ImageShape { images, channels, .. } = problem.to;
        match files::extension(path).as_str() {
            "npy" => return Ok(()),
            "png" => {}
            _ => bail!("--output {} must end in .npy or .png", path.display()),
        }
        ensure!(
            images == 1 && channels <= 4,
            "a PNG holds one image of up to 4 channels, not {images} of {channels}; write a .npy file"
        );
        ensure!(
            problem.mode != Mode::NearestBackward,
            "nearest-backward adds values up, past the range of a PNG; write a .npy file"
        );
        input.map_or(Ok(()), |input| input.png_gain().map(drop))
    }

    /// The factor from these values to the levels of a PNG.
    fn png_gain(&self) -> Result<f32> {
        let [low, high] = self.range;
        let is_whole = || self.values.par_iter().all(|value| value.fract() == 0.0);
        let gain = match high {
            _ if self.is_deep => Some(65535.0),
            _ if low < 0.0 => None,
            ..=1.0 => Some(255.0),
            ..=255.0 if is_whole() => Some(1.0),
            _ => None,
        };
        let keeps_contrast =
            |gain: &f32| low == high || (low * gain).round() < (high * gain).round();
        gain.filter(keeps_contrast).with_context(|| {
            let [low, high] = self.range.map(|end| units::quantity(end.into(), ""));
            format!(
                "the input runs from {low} to {high}, and a PNG shows 0 to 1 in 255 steps, or whole \
                 numbers up to 255; write a .npy file"
            )
        })
    }

    /// Saves the result of resizing these images.
    pub(crate) fn save_resized(
        &self,
        shape: ImageShape,
        values: &[f32],
        path: &Path,
    ) -> Result<()> {
        use ExtendedColorType::{L8, L16, La8, La16, Rgb8, Rgb16, Rgba8, Rgba16};
        if files::extension(path) == "npy" {
            return npy::write(path, &shape.sides(), values.iter().copied());
        }
        let gain = self.png_gain()?;
        let levels = values.par_iter().map(|value| (value * gain).round());
        let (levels, kinds): (Vec<_>, _) = match self.is_deep {
            true => (
                levels.flat_map_iter(|level| (level as u16).to_ne_bytes()).collect(),
                [L16, La16, Rgb16, Rgba16],
            ),
            false => (levels.map(|level| level as u8).collect(), [L8, La8, Rgb8, Rgba8]),
        };
        let mut png = Vec::new();
        image::codecs::png::PngEncoder::new(&mut png).write_image(
            &levels,
            shape.width as u32,
            shape.height as u32,
            kinds[shape.channels - 1],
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
