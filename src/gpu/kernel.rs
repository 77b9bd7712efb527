//! Compiled pipelines, and their bindings.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use wgpu::naga::{self, AddressSpace, StorageAccess};

use super::Gpu;
use crate::shader::Shader;
use crate::skip;

/// The most workgroups that any adapter takes in one dimension.
const MAX_GROUPS: u64 = 65_535;

/// Folds a count of workgroups into two dimensions. A kernel recovers its place with
/// `group_index` from `shared/grid.wgsl`, and must ignore the few groups past the count.
pub fn fold(groups: u64) -> [u32; 3] {
    let rows = groups.div_ceil(MAX_GROUPS).max(1);
    [groups.div_ceil(rows) as u32, rows as u32, 1]
}

#[derive(Clone)]
pub struct Kernel {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    binding_count: usize,
}

/// A kernel with its buffers, ready to dispatch.
#[derive(Clone)]
pub struct Bound {
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
}

impl Bound {
    pub(super) fn record(&self, pass: &mut wgpu::ComputePass<'_>, immediates: &[u8]) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        if !immediates.is_empty() {
            pass.set_immediates(0, immediates);
        }
    }
}

impl Kernel {
    /// Compiles afresh; [`Gpu::kernel`] adds the cache.
    pub fn compile(gpu: &Gpu, shader: &Shader) -> Result<Self> {
        let (mut module, info) = shader.validate()?;
        let entry = module.entry_points.iter().position(|entry| entry.name == shader.entry_point);
        let entry = entry.with_context(|| {
            format!("{} has no entry point {}", shader.name, shader.entry_point)
        })?;
        let bytes_in = |space| -> u32 {
            let globals = module.global_variables.iter();
            globals
                .filter(|(handle, global)| {
                    global.space == space && !info.get_entry_point(entry)[*handle].is_empty()
                })
                .map(|(_, global)| module.types[global.ty].inner.size(module.to_ctx()))
                .fold(0, u32::saturating_add)
        };
        let size = module.entry_points[entry].workgroup_size;
        check_limits(&gpu.capabilities.limits, size, bytes_in(AddressSpace::WorkGroup))?;
        let immediate_size = bytes_in(AddressSpace::Immediate);
        let entries = layout_entries(&mut module);

        let (device, label) = (&gpu.device, Some(shader.name.as_str()));
        let checks = match shader.runtime_checks {
            true => wgpu::ShaderRuntimeChecks::checked(),
            false => wgpu::ShaderRuntimeChecks::unchecked(),
        };
        gpu.scoped(|| {
            let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
            // SAFETY: only built-in kernels turn the checks off. Their loops end, and their
            // indices stay inside buffers that the same code sized.
            let module = unsafe {
                device.create_shader_module_trusted(
                    wgpu::ShaderModuleDescriptor { label, source },
                    checks,
                )
            };
            let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label,
                entries: &entries,
            });
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                    label,
                    bind_group_layouts: &[Some(&layout)],
                    immediate_size,
                })),
                module: &module,
                entry_point: Some(&shader.entry_point),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: shader.runtime_checks,
                },
                cache: None,
            });
            Self { pipeline, layout, binding_count: entries.len() }
        })
    }

    /// Binds whole buffers, in the order of the shader's binding numbers.
    pub fn bind(&self, gpu: &Gpu, buffers: &[&wgpu::Buffer]) -> Result<Bound> {
        self.bind_resources(gpu, buffers.iter().map(|buffer| buffer.as_entire_binding()).collect())
    }

    /// Binds parts of buffers, or textures.
    pub fn bind_resources(
        &self,
        gpu: &Gpu,
        resources: Vec<wgpu::BindingResource<'_>>,
    ) -> Result<Bound> {
        let (given, wanted) = (resources.len(), self.binding_count);
        ensure!(given == wanted, "the kernel has {wanted} bindings, and was given {given}");
        let entries: Vec<_> = std::iter::zip(0.., resources)
            .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
            .collect();
        let descriptor =
            wgpu::BindGroupDescriptor { label: None, layout: &self.layout, entries: &entries };
        let group = gpu.scoped(|| gpu.device.create_bind_group(&descriptor))?;
        Ok(Bound { pipeline: self.pipeline.clone(), group })
    }
}

/// wgpu does not check workgroup memory, and a pipeline that the driver refuses loses the device.
fn check_limits(limits: &wgpu::Limits, size: [u32; 3], workgroup_bytes: u32) -> Result<()> {
    let threads = size.into_iter().fold(1, u32::saturating_mul);
    for (what, needed, limit) in [
        ("bytes of workgroup memory", workgroup_bytes, limits.max_compute_workgroup_storage_size),
        ("threads in a workgroup", threads, limits.max_compute_invocations_per_workgroup),
        ("threads along x", size[0], limits.max_compute_workgroup_size_x),
        ("threads along y", size[1], limits.max_compute_workgroup_size_y),
        ("threads along z", size[2], limits.max_compute_workgroup_size_z),
    ] {
        if needed > limit {
            skip!("needs {needed} {what}; this adapter's limit is {limit}");
        }
    }
    Ok(())
}

/// Every binding that the source declares, used or not, so that templates bind alike.
pub fn bindings(module: &naga::Module) -> Vec<naga::Handle<naga::GlobalVariable>> {
    let globals = module.global_variables.iter();
    let mut bound: Vec<_> =
        globals.filter_map(|(handle, global)| Some((global.binding?, handle))).collect();
    bound.sort();
    bound.into_iter().map(|(_, handle)| handle).collect()
}

/// Renumbers the bindings into one group with no gaps, and describes them.
fn layout_entries(module: &mut naga::Module) -> Vec<wgpu::BindGroupLayoutEntry> {
    let buffer =
        |ty| wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
    let mut entries = Vec::new();
    for (binding, handle) in (0..).zip(bindings(module)) {
        let global = &mut module.global_variables[handle];
        global.binding = Some(naga::ResourceBinding { group: 0, binding });
        let ty = match global.space {
            AddressSpace::Uniform => buffer(wgpu::BufferBindingType::Uniform),
            AddressSpace::Storage { access } => buffer(wgpu::BufferBindingType::Storage {
                read_only: !access.contains(StorageAccess::STORE),
            }),
            // The only textures are those that pictures are drawn into.
            _ => wgpu::BindingType::StorageTexture {
                access: wgpu::StorageTextureAccess::WriteOnly,
                format: super::picture::FORMAT,
                view_dimension: wgpu::TextureViewDimension::D2,
            },
        };
        let visibility = wgpu::ShaderStages::COMPUTE;
        entries.push(wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None });
    }
    entries
}
