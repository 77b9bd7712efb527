//! An output buffer as an image: sampled in the child process, and drawn in the parent.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::data::{Contents, channels_of};
use crate::engine::Exec;
use crate::gpu::picture::{Picture, Shading, image_source};

/// A larger image shows every second pixel, or third.
const MAX_SIDE: usize = 2048;
/// Fewer numbers than this are better read than seen.
const MIN_NUMBERS: usize = 16;

#[derive(Serialize, Deserialize)]
pub(crate) struct Image {
    name: String,
    size: [usize; 2],
    channels: usize,
    step: usize,
    range: [f32; 2],
    /// A file of f32 values, which would take far longer to send as text.
    actual: PathBuf,
    /// Present where it differs.
    expected: Option<PathBuf>,
}

impl Image {
    /// The last sides of the shape are width and channels; a flat buffer wraps into a square. The
    /// layers of a texture lie one below another.
    pub(crate) fn of(
        name: &str,
        contents: &Contents,
        actual: &[u8],
        expected: Option<&[u8]>,
        folder: &Path,
    ) -> Result<Option<Self>> {
        let count = contents.count;
        if count < MIN_NUMBERS {
            return Ok(None);
        }
        let (width, channels) = match contents.shape[..] {
            _ if let Some(texture) = contents.texture => {
                (texture.size[0] as usize, channels_of(texture.format))
            }
            [.., _, width, channels @ ..=4] => (width, channels),
            [.., _, width] => (width, 1),
            _ => (count.isqrt().next_power_of_two(), 1),
        };
        let height = count.div_ceil(width * channels);
        let step = width.max(height).div_ceil(MAX_SIDE);
        let size = [width.div_ceil(step), height.div_ceil(step)];
        let sample = |bytes: &[u8]| -> Vec<f32> {
            let value = |at: usize| {
                let (pixel, channel) = (at / channels, at % channels);
                let index = (pixel / size[0] * width + pixel % size[0]) * step * channels + channel;
                if index < count { contents.numbers(bytes).get(index).1 as f32 } else { 0.0 }
            };
            (0..size[0] * size[1] * channels).into_par_iter().map(value).collect()
        };
        let (actual, expected) = (sample(actual), expected.map(sample));
        let finite =
            expected.as_ref().unwrap_or(&actual).par_iter().filter(|value| value.is_finite());
        let widest =
            |[low, high]: [f32; 2], [least, most]: [f32; 2]| [low.min(least), high.max(most)];
        let range = finite.map(|value| [*value; 2]).reduce(|| [0.0; 2], widest);
        let save = |values: Vec<f32>| {
            let (mut file, path) = tempfile::NamedTempFile::new_in(folder)?.keep()?;
            file.write_all(bytemuck::cast_slice(&values))?;
            anyhow::Ok(path)
        };
        let (actual, expected) = (save(actual)?, expected.map(save).transpose()?);
        Ok(Some(Self { name: name.to_owned(), size, channels, step, range, actual, expected }))
    }

    pub(crate) fn pictures(&self, exec: &mut Exec<'_>) -> Result<Vec<Picture>> {
        let mut upload = |path: &PathBuf| exec.shared_buffer(&std::fs::read(path)?);
        let (actual, expected) =
            (upload(&self.actual)?, self.expected.as_ref().map(upload).transpose()?);
        let Self { name, size, channels, step, range, .. } = self;
        let thinned = if *step > 1 { format!(", one pixel in {step}") } else { String::new() };
        let picture = |title: &str, range, shading, buffers| {
            anyhow::Ok(Picture {
                title: format!("{title} {name}{thinned}"),
                size: size.map(|side| side as u32),
                source: image_source(size[0], *channels, range)?,
                buffers,
                shading,
                stored: true,
            })
        };
        let title = if expected.is_some() { "Wrong contents of" } else { "Contents of" };
        let output = picture(title, Some(*range), Shading::Colour, vec![actual.clone()]);
        let shading = Shading::of_errors(range[1].max(-range[0]));
        let error =
            expected.map(|expected| picture("Error in", None, shading, vec![actual, expected]));
        std::iter::once(output).chain(error).collect()
    }
}
