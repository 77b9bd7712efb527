//! Textures and samplers on the device.

use std::cell::OnceCell;
use std::ops::Range;

use anyhow::Result;
use wgpu::TextureUsages;

use super::Gpu;
use super::list::{Sampler, Texture};
use super::submitter::Submitter;
use crate::skip;

pub(super) struct DeviceTexture {
    pub view: wgpu::TextureView,
    extent: Texture,
    /// What a reset copies back: the first contents, or poison.
    backup: OnceCell<wgpu::Texture>,
}

impl DeviceTexture {
    pub(super) fn new(gpu: &Gpu, extent: Texture) -> Result<Self> {
        let descriptor =
            wgpu::TextureViewDescriptor { dimension: Some(extent.dimension), ..Default::default() };
        let texture = gpu.texture(extent)?;
        let view = gpu.scoped(|| texture.create_view(&descriptor))?;
        Ok(Self { view, extent, backup: OnceCell::new() })
    }

    pub(super) fn back_up(&self, submitter: &mut Submitter<'_>) -> Result<()> {
        let backup = submitter.gpu.texture(self.extent)?;
        copy(self.view.texture(), self.backup.get_or_init(|| backup), submitter);
        Ok(())
    }

    pub(super) fn restore(&self, submitter: &mut Submitter<'_>) {
        self.backup.get().inspect(|backup| copy(backup, self.view.texture(), submitter));
    }

    pub(super) fn poison(&self, submitter: &mut Submitter<'_>) -> Result<()> {
        if self.backup.get().is_some() {
            self.restore(submitter);
            return Ok(());
        }
        let poison = vec![self.extent.poison; self.extent.bytes() as usize];
        submitter.upload_texture(self.view.texture(), &poison)?;
        self.back_up(submitter)
    }
}

fn copy(from: &wgpu::Texture, to: &wgpu::Texture, submitter: &mut Submitter<'_>) {
    submitter.encoder().copy_texture_to_texture(
        from.as_image_copy(),
        to.as_image_copy(),
        to.size(),
    );
}

impl Gpu {
    /// A zeroed texture; `skipped` if the adapter cannot make it.
    fn texture(&self, extent: Texture) -> Result<wgpu::Texture> {
        use wgpu::TextureDimension::{D1, D2, D3};
        let Texture { size: [width, height, depth], format, is_storage, .. } = extent;
        let (dimension, limits) =
            (extent.dimension.compatible_texture_dimension(), &self.capabilities.limits);
        let (side, layers) = match dimension {
            D1 => (limits.max_texture_dimension_1d, 1),
            D2 => (limits.max_texture_dimension_2d, limits.max_texture_array_layers),
            D3 => (limits.max_texture_dimension_3d, limits.max_texture_dimension_3d),
        };
        for (needed, limit) in [(width.max(height), side), (depth, layers)] {
            if needed > limit {
                skip!("needs a texture with a side of {needed}; this adapter's limit is {limit}");
            }
        }
        let allowed = self.adapter.get_texture_format_features(format).allowed_usages;
        let storage = TextureUsages::STORAGE_BINDING | TextureUsages::STORAGE_ATOMIC;
        if !self.device.features().contains(format.required_features())
            || is_storage && !allowed.intersects(storage)
        {
            let kind = if is_storage { "storage textures" } else { "textures" };
            skip!("needs {kind} of the format {format:?}, which this adapter lacks");
        }
        let mut usage =
            TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_SRC | TextureUsages::COPY_DST;
        // A driver may lay out a texture for sampling better if no shader can write it.
        usage.set(allowed & storage, is_storage);
        let descriptor = wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers: depth },
            mip_level_count: 1,
            sample_count: 1,
            dimension,
            format,
            usage,
            view_formats: &[],
        };
        self.scoped(|| self.device.create_texture(&descriptor))
    }

    pub(super) fn sampler(&self, sampler: Sampler) -> Result<wgpu::Sampler> {
        let Sampler { filter, address, compare } = sampler;
        let has_border = address == wgpu::AddressMode::ClampToBorder;
        let descriptor = wgpu::SamplerDescriptor {
            address_mode_u: address,
            address_mode_v: address,
            address_mode_w: address,
            mag_filter: filter,
            min_filter: filter,
            compare,
            border_color: has_border.then_some(wgpu::SamplerBorderColor::TransparentBlack),
            ..Default::default()
        };
        self.scoped(|| self.device.create_sampler(&descriptor))
    }
}

/// A part of a texture that one transfer moves: some whole layers, or some rows of one.
pub(super) struct Region<'t> {
    pub copy: wgpu::TexelCopyTextureInfo<'t>,
    pub size: wgpu::Extent3d,
    pub row_bytes: usize,
    /// Its place in the host's bytes.
    pub range: Range<usize>,
}

impl<'t> Region<'t> {
    pub(super) fn all_of(texture: &'t wgpu::Texture, max_bytes: usize) -> Vec<Self> {
        let wgpu::Extent3d { width, height, depth_or_array_layers: depth } = texture.size();
        let row_bytes = (width * texture.format().block_copy_size(None).unwrap_or(1)) as usize;
        let pitch = row_bytes.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize);
        let rows = (max_bytes / pitch).max(1) as u32;
        let layers = (rows / height).max(1);
        let mut regions = Vec::new();
        for z in (0..depth).step_by(layers as usize) {
            for y in (0..height).step_by(rows as usize) {
                let (rows, layers) = (rows.min(height - y), layers.min(depth - z));
                let (start, origin) =
                    ((z * height + y) as usize * row_bytes, wgpu::Origin3d { x: 0, y, z });
                regions.push(Self {
                    copy: wgpu::TexelCopyTextureInfo { origin, ..texture.as_image_copy() },
                    size: wgpu::Extent3d { width, height: rows, depth_or_array_layers: layers },
                    row_bytes,
                    range: start..start + (rows * layers) as usize * row_bytes,
                });
            }
        }
        regions
    }

    pub(super) fn layout(pitch: usize, size: wgpu::Extent3d) -> wgpu::TexelCopyBufferLayout {
        let (bytes_per_row, rows_per_image) = (Some(pitch as u32), Some(size.height));
        wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row, rows_per_image }
    }
}
