//! Pictures drawn straight from compute buffers, at any zoom, with no read-back.

use anyhow::{Context, Result};
use minijinja::context;

use super::{Bound, Commands, Gpu};
use crate::shader::Shader;

pub const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;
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
    pub fn of_errors(peak: f32) -> Self {
        let peak = peak.max(1e-20);
        Self::Log { low: peak * 1e-8, high: peak * 1e-3 }
    }
}

/// The `pixel` function of an f32 image whose values lie in `range`, or with none, of its
/// difference from a second buffer.
pub fn image_source(width: usize, channels: usize, range: Option<[f32; 2]>) -> Result<String> {
    // Values that are nearly colours already are left alone, so that a read-out gives them.
    let is_colour = |[low, high]: [f32; 2]| low >= -0.5 && (0.25..=1.5).contains(&high);
    let [black, white] = range.filter(|range| !is_colour(*range)).unwrap_or([0.0, 1.0]);
    let [black, gain] = [black, (white - black).max(1e-30).recip()].map(|x| format!("{x:e}"));
    let context = context! { width, channels, black, gain, difference => range.is_none() };
    Ok(Shader::render("shared/image.wgsl", context)?.source)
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
pub struct Viewport {
    /// The picture's coordinates at the canvas's top left corner.
    pub origin: [f32; 2],
    /// Picture pixels for each canvas pixel.
    pub step: [f32; 2],
}

/// A texture that one picture is drawn into.
pub struct Canvas {
    pub texture: wgpu::Texture,
    pub view: wgpu::TextureView,
    /// The value under the canvas's first pixel.
    first_value: wgpu::Buffer,
    bound: Bound,
}

impl Picture {
    pub fn shader(&self) -> Result<Shader> {
        picture_shader(&self.source, self.size, self.shading)
    }

    pub fn canvas(&self, gpu: &Gpu, [width, height]: [u32; 2]) -> Result<Canvas> {
        use wgpu::TextureUsages as Use;
        let texture = gpu.scoped(|| {
            gpu.device.create_texture(&wgpu::TextureDescriptor {
                label: Some(&self.title),
                size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
                mip_level_count: 1,
                sample_count: 1,
                dimension: wgpu::TextureDimension::D2,
                format: FORMAT,
                usage: Use::STORAGE_BINDING | Use::TEXTURE_BINDING | Use::COPY_SRC,
                view_formats: &[],
            })
        })?;
        let view = texture.create_view(&Default::default());
        let first_value = gpu.buffer(16)?;
        let buffers =
            self.buffers.iter().chain([&first_value]).map(wgpu::Buffer::as_entire_binding);
        let resources = buffers.chain([wgpu::BindingResource::TextureView(&view)]).collect();
        let bound = gpu.kernel(&self.shader()?)?.bind_resources(gpu, resources)?;
        Ok(Canvas { texture, view, first_value, bound })
    }

    /// A small copy on the host, to keep in a result.
    pub(crate) fn thumbnail(&self, commands: &mut Commands<'_>) -> Result<image::RgbaImage> {
        let [width, height] = self.size.map(|side| side.clamp(1, THUMBNAIL_SIDE));
        let step = [self.size[0] as f32 / width as f32, self.size[1] as f32 / height as f32];
        let canvas = self.canvas(commands.gpu, [width, height])?;
        canvas.record(commands.encoder(), Viewport { origin: [0.0; 2], step });
        let row_bytes = (4 * width).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let mut padded = vec![0; (row_bytes * height) as usize];
        let buffer = commands.gpu.buffer(padded.len() as u64)?;
        let layout =
            wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row_bytes), ..Default::default() };
        commands.encoder().copy_texture_to_buffer(
            canvas.texture.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
            canvas.texture.size(),
        );
        commands.read(&buffer, 0, &mut padded)?;
        let padded = image::RgbaImage::from_raw(row_bytes / 4, height, padded);
        Ok(image::imageops::crop_imm(&padded.context("short thumbnail")?, 0, 0, width, height)
            .to_image())
    }
}

/// The whole shader around a picture's `pixel` function.
pub fn picture_shader(source: &str, size: [u32; 2], shading: Shading) -> Result<Shader> {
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
    fn record(&self, encoder: &mut wgpu::CommandEncoder, viewport: Viewport) {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        self.bound.record(&mut pass, bytemuck::bytes_of(&viewport));
        pass.dispatch_workgroups(
            self.texture.width().div_ceil(8),
            self.texture.height().div_ceil(8),
            1,
        );
    }

    /// Draws now. For the window, which holds the gate already.
    pub fn draw(&self, gpu: &Gpu, viewport: Viewport) -> Result<()> {
        gpu.scoped(|| {
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            self.record(&mut encoder, viewport);
            gpu.queue.submit([encoder.finish()]);
        })
    }

    /// The value of one pixel, for a read-out. It draws over the canvas, so use a spare one.
    pub fn value_at(&self, gpu: &Gpu, pixel: [u32; 2]) -> Result<[f32; 4]> {
        self.draw(gpu, Viewport { origin: pixel.map(|at| at as f32), step: [1.0; 2] })?;
        let (sender, receiver) = std::sync::mpsc::channel();
        gpu.scoped(|| {
            let slice = self.first_value.slice(..);
            wgpu::util::DownloadBuffer::read_buffer(
                &gpu.device,
                &gpu.queue,
                &slice,
                move |bytes| {
                    sender.send(bytes.map(|bytes| bytemuck::pod_read_unaligned(&bytes))).ok();
                },
            );
        })?;
        gpu.wait(None)?;
        Ok(receiver.recv()??)
    }
}
