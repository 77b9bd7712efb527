//! The first image's input, output and error, drawn from the GPU's buffers.

use anyhow::Result;
use minijinja::context;

use super::gpu::Launcher;
use super::image::Images;
use super::problem::{Mode, Problem, Shape};
use crate::gpu::Shader;
use crate::gpu::picture::{Picture, Shading};

/// The `pixel` function of an image whose values lie in `range`, or with none, of its difference.
pub fn source(shape: Shape, range: Option<[f32; 2]>) -> Result<String> {
    // Values that are nearly colours already are left alone, so that a read-out gives them.
    let [black, white] =
        range.filter(|[low, high]| *low < -0.5 || *high > 1.5).unwrap_or([0.0, 1.0]);
    let [black, gain] = [black, (white - black).max(1e-30).recip()].map(|x| format!("{x:e}"));
    let Shape { width, channels, .. } = shape;
    let context = context! { width, channels, black, gain, difference => range.is_none() };
    Ok(Shader::render("tiles/picture.wgsl", context)?.source)
}

/// `stored` keeps thumbnails of the output and the difference in the result.
pub fn of(
    problem: &Problem,
    input: &Images,
    launcher: &Launcher<'_>,
    stored: bool,
) -> Result<Vec<Picture>> {
    let (piece, output) = (&launcher.resident.pieces[0], &launcher.outputs[0]);
    let Some(expected) = &piece.expected else { return Ok(Vec::new()) };
    let Problem { from, to, mode, .. } = *problem;
    let picture = |title: &str, shape: Shape, rows: usize, range, buffers: &[&wgpu::Buffer]| {
        anyhow::Ok(Picture {
            title: title.to_owned(),
            size: [shape.width as u32, shape.height.min(rows) as u32],
            source: source(shape, range)?,
            buffers: buffers.iter().copied().cloned().collect(),
            shading: Shading::Colour,
            stored,
        })
    };
    let summed = (from.height.div_ceil(to.height) * from.width.div_ceil(to.width)) as f32;
    let gain = if mode == Mode::NearestBackward { summed } else { 1.0 };
    let output_range = input.range.map(|end| (end * gain).clamp(f32::MIN, f32::MAX));
    // Rounding stays dark, and anything that an eye could see is bright.
    let peak = (input.peak() as f32).max(1e-20);
    let shading = Shading::Log { low: peak * 1e-8, high: peak * 1e-3 };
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
