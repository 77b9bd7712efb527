//! A dispatch list: named resources, the passes that bind them, and commands. It is plain data,
//! built with no GPU.

mod command;
mod word;

pub(crate) use command::{EstimateId, MAX_GROUPS};
pub use command::{GpuCommand, Grid, Slicing};
pub(crate) use word::Scope;
pub use word::Word;

use crate::shader::Shader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResourceId(pub(super) usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PassId(pub(super) usize);

impl ResourceId {
    /// Its position in its list.
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

impl PassId {
    pub fn index(self) -> usize {
        self.0
    }
}

/// Commands that run together. The host may upload or read back between sections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SectionId(usize);

impl SectionId {
    /// The section that [`DispatchList::push`] adds to.
    pub const MAIN: Self = Self(0);
}

/// What a resource is for, which decides what a reset does to it. Every resource starts zeroed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceRole {
    /// The host fills it.
    Input,
    /// A result. A reset poisons it.
    Output,
    /// Every run writes it before reading it. A reset poisons it.
    Intermediate,
    /// Working memory that a reset leaves alone.
    Scratch,
    /// An input that a run overwrites. A reset restores it.
    InPlace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// A shader sees exactly this many bytes.
    Buffer {
        bytes: u64,
    },
    Texture(Texture),
    Sampler(Sampler),
}

impl Extent {
    /// As the host sees it.
    pub fn bytes(self) -> u64 {
        match self {
            Self::Buffer { bytes } => bytes,
            Self::Texture(texture) => texture.bytes(),
            Self::Sampler(_) => 0,
        }
    }
}

/// A texture of one mip level. The host sees its texels row after row, with no padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texture {
    /// Width, height, and depth or layers.
    pub size: [u32; 3],
    pub dimension: wgpu::TextureViewDimension,
    pub format: wgpu::TextureFormat,
    pub is_storage: bool,
    /// The byte that a reset fills it with.
    pub poison: u8,
}

impl Texture {
    pub(crate) fn bytes(&self) -> u64 {
        let texel = self.format.block_copy_size(None).unwrap_or_default();
        self.size.into_iter().map(u64::from).fold(texel.into(), u64::saturating_mul)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    pub filter: wgpu::FilterMode,
    pub address: wgpu::AddressMode,
    pub compare: Option<wgpu::CompareFunction>,
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub name: String,
    pub role: ResourceRole,
    pub extent: Extent,
}

/// A shader, with a resource for each of its bindings in order.
#[derive(Clone, Debug)]
pub struct Pass {
    pub shader: Shader,
    pub resources: Vec<ResourceId>,
}

#[derive(Clone, Debug)]
pub struct DispatchList {
    resources: Vec<Resource>,
    passes: Vec<Pass>,
    sections: Vec<Vec<GpuCommand>>,
    estimate_count: usize,
}

impl Default for DispatchList {
    fn default() -> Self {
        let sections = vec![Vec::new()];
        Self { resources: Vec::new(), passes: Vec::new(), sections, estimate_count: 0 }
    }
}

/// Whole vec4s, and at least one.
pub(super) fn padded(bytes: u64) -> u64 {
    bytes.max(1).saturating_add(15) & !15
}

impl DispatchList {
    pub fn resource(&mut self, name: &str, role: ResourceRole, extent: Extent) -> ResourceId {
        self.resources.push(Resource { name: name.to_owned(), role, extent });
        ResourceId(self.resources.len() - 1)
    }

    /// A buffer for `count` values, padded so that a kernel can bind it as an array of vec4s.
    pub fn buffer<T>(&mut self, name: &str, role: ResourceRole, count: usize) -> ResourceId {
        let bytes = padded((count as u64).saturating_mul(size_of::<T>() as u64));
        self.resource(name, role, Extent::Buffer { bytes })
    }

    pub fn input<T>(&mut self, name: &str, count: usize) -> ResourceId {
        self.buffer::<T>(name, ResourceRole::Input, count)
    }

    pub fn output<T>(&mut self, name: &str, count: usize) -> ResourceId {
        self.buffer::<T>(name, ResourceRole::Output, count)
    }

    pub(crate) fn intermediate<T>(&mut self, name: &str, count: usize) -> ResourceId {
        self.buffer::<T>(name, ResourceRole::Intermediate, count)
    }

    pub fn scratch<T>(&mut self, name: &str, count: usize) -> ResourceId {
        self.buffer::<T>(name, ResourceRole::Scratch, count)
    }

    pub fn pass(&mut self, shader: Shader, resources: &[ResourceId]) -> PassId {
        self.passes.push(Pass { shader, resources: resources.to_vec() });
        PassId(self.passes.len() - 1)
    }

    /// A new estimate of speed, for sliced commands whose units cost about the same.
    pub fn estimate(&mut self) -> EstimateId {
        self.estimate_count += 1;
        EstimateId(self.estimate_count - 1)
    }

    /// Adds a command to the main section.
    pub fn push(&mut self, command: GpuCommand) {
        self.sections[SectionId::MAIN.0].push(command);
    }

    pub(crate) fn section(&mut self, commands: Vec<GpuCommand>) -> SectionId {
        self.sections.push(commands);
        SectionId(self.sections.len() - 1)
    }

    pub fn resources(&self) -> impl Iterator<Item = (ResourceId, &Resource)> {
        self.resources.iter().enumerate().map(|(index, resource)| (ResourceId(index), resource))
    }

    /// In the order of declaration.
    pub(crate) fn with_role(&self, role: ResourceRole) -> impl Iterator<Item = ResourceId> {
        self.resources().filter(move |(_, resource)| resource.role == role).map(|(id, _)| id)
    }

    pub fn passes(&self) -> &[Pass] {
        &self.passes
    }

    pub(crate) fn commands(&self, section: SectionId) -> &[GpuCommand] {
        &self.sections[section.0]
    }

    pub(crate) fn into_shaders(self) -> Vec<Shader> {
        self.passes.into_iter().map(|pass| pass.shader).collect()
    }

    /// The size of all its buffers and textures on the device.
    pub(crate) fn buffer_bytes(&self) -> u64 {
        let bytes = |resource: &Resource| match resource.extent {
            Extent::Buffer { bytes } => padded(bytes),
            other => other.bytes(),
        };
        self.resources.iter().map(bytes).fold(0, u64::saturating_add)
    }

    pub(crate) fn extent(&self, id: ResourceId) -> Extent {
        self.resources[id.0].extent
    }

    pub(super) fn name(&self, id: ResourceId) -> &str {
        &self.resources[id.0].name
    }

    pub(super) fn estimate_count(&self) -> usize {
        self.estimate_count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_whole_vec4s_and_never_overflow() {
        let mut list = DispatchList::default();
        list.input::<f32>("five", 5);
        list.output::<f32>("none", 0);
        assert_eq!(list.buffer_bytes(), 32 + 16);
        list.scratch::<f64>("too many", usize::MAX);
        assert_eq!(list.buffer_bytes(), u64::MAX);
    }
}
