//! A dispatch list with its resources made and its kernels compiled.

use std::cell::{Cell, OnceCell};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};

use super::kernel::{Bound, Handle, Kernel};
use super::list::{DispatchList, Extent, PassId, Resource, ResourceId, ResourceRole};
use super::slicing::SpeedEstimate;
use super::texture::DeviceTexture;
use super::{Gpu, fill_shader};
use crate::shader::Shader;

/// Buffers that exist already, which stand in for some of a list's resources.
#[derive(Default)]
pub struct Imports(Vec<(ResourceId, wgpu::Buffer)>);

impl Imports {
    /// Declares the whole of `buffer` as a resource of `list`.
    pub fn add(
        &mut self,
        list: &mut DispatchList,
        name: &str,
        role: ResourceRole,
        buffer: &wgpu::Buffer,
    ) -> ResourceId {
        let id = list.resource(name, role, Extent::Buffer { bytes: buffer.size() });
        self.set(id, buffer);
        id
    }

    pub(crate) fn set(&mut self, id: ResourceId, buffer: &wgpu::Buffer) {
        self.0.push((id, buffer.clone()));
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.0.iter().map(|(_, buffer)| buffer.size()).sum()
    }

    fn get(&self, id: ResourceId) -> Option<&wgpu::Buffer> {
        self.0.iter().find(|(imported, _)| *imported == id).map(|(_, buffer)| buffer)
    }
}

pub(crate) struct DeviceBuffer {
    pub buffer: wgpu::Buffer,
    /// The size that shaders see. `arrayLength` must not count the padding after it.
    visible_bytes: u64,
    /// What an in-place buffer is restored from. An imported one is its owner's to restore.
    pub backup: Option<wgpu::Buffer>,
    fill: OnceCell<Bound>,
}

impl DeviceBuffer {
    /// The kernel that fills it, which is bound when first needed.
    pub(crate) fn fill_kernel(&self, gpu: &Gpu) -> Result<&Bound> {
        if let Some(bound) = self.fill.get() {
            return Ok(bound);
        }
        let bound = gpu.kernel(fill_shader()?)?.bind(gpu, vec![self.buffer.as_entire_binding()])?;
        Ok(self.fill.get_or_init(|| bound))
    }
}

pub(super) enum Allocation {
    Buffer(DeviceBuffer),
    Texture(DeviceTexture),
    Sampler(wgpu::Sampler),
}

impl Allocation {
    fn new(gpu: &Gpu, resource: &Resource, imported: Option<&wgpu::Buffer>) -> Result<Self> {
        Ok(match resource.extent {
            Extent::Buffer { bytes } => {
                let needs_backup = resource.role == ResourceRole::InPlace && imported.is_none();
                Self::Buffer(DeviceBuffer {
                    buffer: imported.cloned().map_or_else(|| gpu.buffer(bytes), Ok)?,
                    visible_bytes: bytes,
                    backup: needs_backup.then(|| gpu.buffer(bytes)).transpose()?,
                    fill: OnceCell::new(),
                })
            }
            Extent::Texture(texture) => Self::Texture(DeviceTexture::new(gpu, texture)?),
            Extent::Sampler(sampler) => Self::Sampler(gpu.sampler(sampler)?),
        })
    }

    fn binding(&self) -> wgpu::BindingResource<'_> {
        match self {
            Self::Buffer(DeviceBuffer { buffer, visible_bytes, .. }) => {
                let size = NonZeroU64::new(*visible_bytes);
                wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset: 0, size })
            }
            Self::Texture(texture) => wgpu::BindingResource::TextureView(&texture.view),
            Self::Sampler(sampler) => wgpu::BindingResource::Sampler(sampler),
        }
    }
}

pub struct LoadedList {
    list: Arc<DispatchList>,
    allocations: Vec<Allocation>,
    pub(super) passes: Vec<Bound>,
    pub(super) estimates: Vec<Cell<SpeedEstimate>>,
    compile_seconds: f64,
}

impl LoadedList {
    /// Resources come first, so that a list that is too large is skipped before it is compiled.
    pub(crate) fn new(gpu: &Gpu, list: Arc<DispatchList>, imports: &Imports) -> Result<Self> {
        let allocate = |(id, resource)| Allocation::new(gpu, resource, imports.get(id));
        let allocations = list.resources().map(allocate).collect::<Result<Vec<_>>>()?;
        let (mut passes, mut compile_seconds) = (Vec::new(), 0.0);
        for pass in list.passes() {
            let start = Instant::now();
            let handle = |&id: &ResourceId| match list.extent(id) {
                Extent::Buffer { .. } => None,
                Extent::Texture(texture) => Some(Handle::Texture(texture.format)),
                Extent::Sampler(sampler) => Some(Handle::Sampler(sampler.filter)),
            };
            let handles: Vec<_> = pass.resources.iter().filter_map(handle).collect();
            let kernel = gpu.kernel_for(&pass.shader, &handles)?;
            compile_seconds += start.elapsed().as_secs_f64();
            passes.push(kernel.bind(gpu, bindings(&allocations, &pass.resources))?);
        }
        let estimates = vec![Cell::default(); list.estimate_count()];
        Ok(Self { list, allocations, passes, estimates, compile_seconds })
    }

    /// Gives a pass a kernel that is compiled now, whatever the cache holds.
    pub(crate) fn recompile(&mut self, gpu: &Gpu, pass: PassId, shader: &Shader) -> Result<()> {
        let resources = bindings(&self.allocations, &self.list.passes()[pass.0].resources);
        self.passes[pass.0] = Kernel::compile(gpu, shader, &[])?.bind(gpu, resources)?;
        Ok(())
    }

    pub fn list(&self) -> &DispatchList {
        &self.list
    }

    pub(crate) fn compile_seconds(&self) -> f64 {
        self.compile_seconds
    }

    /// For a picture to show, or another list to import.
    pub fn buffer(&self, id: ResourceId) -> Result<&wgpu::Buffer> {
        Ok(&self.device_buffer(id)?.buffer)
    }

    pub(super) fn allocation(&self, id: ResourceId) -> &Allocation {
        &self.allocations[id.0]
    }

    pub(super) fn device_buffer(&self, id: ResourceId) -> Result<&DeviceBuffer> {
        match &self.allocations[id.0] {
            Allocation::Buffer(buffer) => Ok(buffer),
            _ => bail!("{} is not a buffer", self.list.name(id)),
        }
    }

    pub(super) fn texture(&self, id: ResourceId) -> Result<&wgpu::TextureView> {
        match &self.allocations[id.0] {
            Allocation::Texture(texture) => Ok(&texture.view),
            _ => bail!("{} is not a texture", self.list.name(id)),
        }
    }
}

fn bindings<'a>(all: &'a [Allocation], ids: &[ResourceId]) -> Vec<wgpu::BindingResource<'a>> {
    ids.iter().map(|id| all[id.0].binding()).collect()
}
