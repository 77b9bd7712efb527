//! Compiled pipelines, and their bindings.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};

use super::Gpu;
use crate::shader::{Checks, EntryPoint, Reflection, Shader, TextureClass, VariableKind};
use crate::skip;

#[derive(Clone)]
pub(crate) struct Kernel {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    binding_count: usize,
}

/// What a layout must know of a texture or a sampler.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Handle {
    Texture(wgpu::TextureFormat),
    Sampler(wgpu::FilterMode),
}

/// A kernel with its resources, ready to dispatch.
pub(super) struct Bound {
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
}

impl Bound {
    pub(crate) fn record(&self, pass: &mut wgpu::ComputePass<'_>, immediates: &[u8]) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        if !immediates.is_empty() {
            pass.set_immediates(0, immediates);
        }
    }
}

impl Kernel {
    /// Compiles afresh; [`Gpu::kernel`] adds the cache.
    pub(super) fn compile(gpu: &Gpu, shader: &Shader, handles: &[Handle]) -> Result<Self> {
        let (reflection, entry_point) = (shader.reflect()?, shader.entry_point());
        let entry = reflection.entry_point(entry_point);
        let entry =
            entry.with_context(|| format!("{} has no entry point {entry_point}", shader.name))?;
        check_limits(&gpu.capabilities.limits, entry)?;
        let immediate_size = entry.immediate_bytes;
        let entries = layout_entries(gpu, &reflection, handles)?;
        let module = create_module(gpu, shader, &reflection, entry)?;
        let (device, label) = (&gpu.device, Some(shader.name.as_str()));
        gpu.scoped(|| {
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
                entry_point: Some(entry_point),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: shader.checks() != Checks::None,
                },
                cache: None,
            });
            Self { pipeline, layout, binding_count: entries.len() }
        })
    }

    /// Binds resources in the order of the shader's bindings.
    pub(super) fn bind(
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
fn check_limits(limits: &wgpu::Limits, entry: &EntryPoint) -> Result<()> {
    let EntryPoint { workgroup_size: size, workgroup_bytes, .. } = *entry;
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

fn create_module(
    gpu: &Gpu,
    shader: &Shader,
    reflection: &Reflection,
    entry: &EntryPoint,
) -> Result<wgpu::ShaderModule> {
    let label = Some(shader.name.as_str());
    if let Some(words) = reflection.spirv().filter(|_| gpu.capabilities.takes_spirv) {
        let (name, workgroup_size) = (entry.name.as_str().into(), entry.workgroup_size.into());
        let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
            label,
            entry_points: vec![wgpu::PassthroughShaderEntryPoint { name, workgroup_size }].into(),
            spirv: Some(words.into()),
            ..Default::default()
        };
        // SAFETY: only users' shaders are SPIR-V, and they run in a child process that holds
        // nothing but their own data.
        return gpu.scoped(|| unsafe { gpu.device.create_shader_module_passthrough(descriptor) });
    }
    let source = wgpu::ShaderSource::Naga(Cow::Owned(reflection.module_in_one_group()?));
    let checks = match shader.checks() {
        Checks::All => wgpu::ShaderRuntimeChecks::checked(),
        Checks::OnlyZeroing | Checks::None => wgpu::ShaderRuntimeChecks::unchecked(),
    };
    let descriptor = wgpu::ShaderModuleDescriptor { label, source };
    // SAFETY: only an unsafe method of `Shader` turns the checks off, and its caller says why.
    gpu.scoped(|| unsafe { gpu.device.create_shader_module_trusted(descriptor, checks) })
}

/// `handles` has each texture and sampler that is bound, in order.
fn layout_entries(
    gpu: &Gpu,
    reflection: &Reflection,
    handles: &[Handle],
) -> Result<Vec<wgpu::BindGroupLayoutEntry>> {
    use wgpu::{BindingType, BufferBindingType, SamplerBindingType, TextureSampleType};
    let buffer = |ty| BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
    let sample_type =
        |format: &wgpu::TextureFormat| format.sample_type(None, Some(gpu.device.features()));
    let unfilterable = Some(TextureSampleType::Float { filterable: false });
    let mut handles = handles.iter().copied();
    let mut entries = Vec::new();
    for (binding, variable) in (0..).zip(reflection.bindings()) {
        let name = &variable.name;
        let ty = match variable.kind {
            VariableKind::Uniform => buffer(BufferBindingType::Uniform),
            VariableKind::Storage { read_only } => buffer(BufferBindingType::Storage { read_only }),
            VariableKind::Texture { dimension: view_dimension, class } => {
                let Some(Handle::Texture(format)) = handles.next() else {
                    bail!("{name} is a texture")
                };
                let sampled = |sample_type| BindingType::Texture {
                    sample_type,
                    view_dimension,
                    multisampled: false,
                };
                match class {
                    TextureClass::Storage { access, .. } => {
                        BindingType::StorageTexture { access, format, view_dimension }
                    }
                    TextureClass::Sampled(TextureSampleType::Float { .. }) => {
                        let filterable = sample_type(&format) != unfilterable;
                        sampled(TextureSampleType::Float { filterable })
                    }
                    TextureClass::Sampled(other) => sampled(other),
                }
            }
            VariableKind::Sampler { compares } => BindingType::Sampler(
                match (compares, handles.next() == Some(Handle::Sampler(wgpu::FilterMode::Linear)))
                {
                    (true, _) => SamplerBindingType::Comparison,
                    (false, true) => SamplerBindingType::Filtering,
                    (false, false) => SamplerBindingType::NonFiltering,
                },
            ),
            VariableKind::Immediate | VariableKind::Opaque => bail!("{name} cannot be bound"),
        };
        let visibility = wgpu::ShaderStages::COMPUTE;
        entries.push(wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None });
    }
    Ok(entries)
}
