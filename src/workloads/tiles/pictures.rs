//! The first image's input, output and error, drawn from the GPU's buffers.

use anyhow::Result;

use super::gpu::DeviceResize;
use super::image::Images;
use super::problem::{ImageShape, Mode, Problem};
use crate::gpu::picture::{Picture, Shading, image_source};

/// `stored` keeps thumbnails of the output and the difference in the result.
pub(crate) fn of(
    problem: &Problem,
    input: &Images,
    device: &DeviceResize<'_>,
    stored: bool,
) -> Result<Vec<Picture>> {
    let (piece, output) = (&device.resident.pieces[0], device.leading_output()?);
    let Some(expected) = &piece.expected else { return Ok(Vec::new()) };
    let Problem { from, to, mode, .. } = *problem;
    let picture =
        |title: &str, shape: ImageShape, rows: usize, range, buffers: &[&wgpu::Buffer]| {
            anyhow::Ok(Picture {
                title: title.to_owned(),
                size: [shape.width as u32, shape.height.min(rows) as u32],
                source: image_source(shape.width, shape.channels, range)?,
                buffers: buffers.iter().copied().cloned().collect(),
                shading: Shading::Colour,
                stored,
            })
        };
    let summed = (from.height.div_ceil(to.height) * from.width.div_ceil(to.width)) as f32;
    let gain = if mode == Mode::NearestBackward { summed } else { 1.0 };
    let output_range = input.range.map(|end| (end * gain).clamp(f32::MIN, f32::MAX));
    let shading = Shading::of_errors(input.peak() as f32);
    let (rows, source_rows) = (piece.rows.len(), piece.source_rows.len());
    Ok(vec![
        Picture {
            stored: false,
            ..picture("Input", from, source_rows, Some(input.range), &[&piece.input])?
        },
        picture("Output", to, rows, Some(output_range), &[output])?,
        Picture { shading, ..picture("Difference", to, rows, None, &[output, expected])? },
    ])
}
