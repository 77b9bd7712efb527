//! Pictures drawn straight from compute buffers, at any zoom, with no read-back.

use anyhow::{Context, Result};
use minijinja::context;

use super::list::{
    DispatchList, Extent, GpuCommand, Grid, ResourceId, ResourceRole, SectionId, Texture, Word,
};
use super::{Executor, Gpu, Imports, LoadedList};
use crate::shader::Shader;

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;
/// The side of a workgroup in `shared/picture.wgsl`.
const GROUP_SIDE: u32 = 8;
const THUMBNAIL_SIDE: u32 = 160;

/// How a pixel's value becomes a colour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shading {
    /// The value is red, green, blue and alpha, from 0 to 1.
    Colour,
    /// The value's first component runs through the colour map between these bounds.
    Linear { low: f32, high: f32 },
    /// The same on a logarithmic scale.
    Log { low: f32, high: f32 },
}

impl Shading {
    /// For errors in values up to `peak`: rounding stays dark, and anything visible is bright.
    pub(crate) fn of_errors(peak: f32) -> Self {
        let peak = peak.max(1e-20);
        Self::Log { low: peak * 1e-8, high: peak * 1e-3 }
    }
}

/// The `pixel` function of an f32 image whose values lie in `range`, or with none, of its
/// difference from a second buffer.
pub(crate) fn image_source(
    width: usize,
    channels: usize,
    range: Option<[f32; 2]>,
) -> Result<String> {
    // Values that are nearly colours already are left alone, so that a read-out gives them.
    let is_colour = |[low, high]: [f32; 2]| low >= -0.5 && (0.25..=1.5).contains(&high);
    let [black, white] = range.filter(|range| !is_colour(*range)).unwrap_or([0.0, 1.0]);
    let [black, gain] = [black, (white - black).max(1e-30).recip()].map(|x| format!("{x:e}"));
    let context = context! { width, channels, black, gain, difference => range.is_none() };
    Ok(Shader::render("shared/image.wgsl", context)?.into_source())
}

/// An image that exists only as buffers and a WGSL function over them.
#[derive(Clone)]
pub struct Picture {
    pub title: String,
    pub size: [u32; 2],
    /// WGSL that declares `buffers` as bindings 0, 1, ... and `fn pixel(x: u32, y: u32) -> vec4f`.
    pub source: String,
    pub buffers: Vec<wgpu::Buffer>,
    pub shading: Shading,
    /// Whether the result file keeps a thumbnail.
    pub stored: bool,
}

/// The part of a picture to draw. Mirrored by `Viewport` in `shared/picture.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub(crate) struct Viewport {
    /// The picture's coordinates at the canvas's top left corner.
    pub origin: [f32; 2],
    /// Picture pixels for each canvas pixel.
    pub step: [f32; 2],
}

/// A texture that one picture is drawn into.
pub struct Canvas {
    pub view: wgpu::TextureView,
    /// Its arguments are the words of a [`Viewport`].
    list: LoadedList,
    texture: ResourceId,
    /// The value under the canvas's first pixel.
    first_value: ResourceId,
}

impl Picture {
    pub fn canvas(&self, gpu: &Gpu, size: [u32; 2]) -> Result<Canvas> {
        let (mut list, mut imports) = (DispatchList::default(), Imports::default());
        let import = |buffer| imports.add(&mut list, "values", ResourceRole::Input, buffer);
        let mut resources: Vec<_> = self.buffers.iter().map(import).collect();
        let first_value = list.output::<[f32; 4]>("first_value", 1);
        let extent = Extent::Texture(Texture {
            size: [size[0], size[1], 1],
            dimension: wgpu::TextureViewDimension::D2,
            format: FORMAT,
            is_storage: true,
            poison: 0,
        });
        let texture = list.resource(&self.title, ResourceRole::Output, extent);
        resources.extend([first_value, texture]);
        let pass = list.pass(picture_shader(&self.source, self.size, self.shading)?, &resources);
        let [across, down] = size.map(|side| side.div_ceil(GROUP_SIDE));
        let viewport = (0..size_of::<Viewport>() / 4).map(Word::Argument);
        list.push(GpuCommand::dispatch(pass, viewport, Grid::new(across, down, 1)));
        let list = LoadedList::new(gpu, list.into(), &imports)?;
        Ok(Canvas { view: list.texture(texture)?.clone(), list, texture, first_value })
    }

    /// A small copy on the host, to keep in a result.
    pub(crate) fn thumbnail(&self, executor: &mut Executor<'_>) -> Result<image::RgbaImage> {
        let [width, height] = self.size.map(|side| side.clamp(1, THUMBNAIL_SIDE));
        let step = [self.size[0] as f32 / width as f32, self.size[1] as f32 / height as f32];
        let canvas = self.canvas(executor.gpu(), [width, height])?;
        canvas.record(executor, Viewport { origin: [0.0; 2], step })?;
        let mut texels = vec![0; 4 * (width * height) as usize];
        executor.read(&canvas.list, canvas.texture, &mut texels)?;
        image::RgbaImage::from_raw(width, height, texels).context("short thumbnail")
    }
}

/// The whole shader around a picture's `pixel` function.
pub(crate) fn picture_shader(source: &str, size: [u32; 2], shading: Shading) -> Result<Shader> {
    let (kind, low, high) = match shading {
        Shading::Colour => ("colour", 0.0, 1.0),
        Shading::Linear { low, high } => ("linear", low, high),
        Shading::Log { low, high } => ("log", low.log2(), high.log2()),
    };
    let stops: Vec<_> = (0..=16)
        .map(|stop| crate::base::colormap::sequential(f64::from(stop) / 16.0))
        .map(|[r, g, b]| format!("vec3f({r}, {g}, {b})"))
        .collect();
    let [low, span] = [low, (high - low).max(f32::MIN_POSITIVE)].map(|bound| format!("{bound:e}"));
    let context = context! { source, width => size[0], height => size[1], kind, low, span, stops };
    Shader::render("shared/picture.wgsl", context)
}

impl Canvas {
    pub fn list(&self) -> &LoadedList {
        &self.list
    }

    pub(crate) fn size(&self) -> [u32; 2] {
        [self.view.texture().width(), self.view.texture().height()]
    }

    fn record(&self, executor: &mut Executor<'_>, viewport: Viewport) -> Result<()> {
        let arguments: [u32; 4] = bytemuck::cast(viewport);
        executor.run(&self.list, SectionId::MAIN, &arguments, &mut |_, _| Ok(()))
    }

    /// Draws now. For the window, which holds the gate already.
    pub(crate) fn draw(&self, gpu: &Gpu, viewport: Viewport) -> Result<()> {
        let mut executor = Executor::in_frame(gpu);
        self.record(&mut executor, viewport)?;
        executor.finish()
    }

    /// The value of one pixel, for a read-out. It draws over the canvas, so use a spare one.
    pub fn value_at(&self, gpu: &Gpu, pixel: [u32; 2]) -> Result<[f32; 4]> {
        let (mut executor, mut value) = (Executor::in_frame(gpu), [0.0; 4]);
        self.record(&mut executor, Viewport { origin: pixel.map(|at| at as f32), step: [1.0; 2] })?;
        executor.read(&self.list, self.first_value, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }
}
