//! Compiled pipelines, and their bindings.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use wgpu::naga::{ImageClass, ImageDimension, StorageAccess, StorageFormat};

use super::Gpu;
use crate::shader::{EntryPoint, Shader, Variable, VariableKind};
use crate::skip;

#[derive(Clone)]
pub(crate) struct Kernel {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    binding_count: usize,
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
    pub(super) fn compile(gpu: &Gpu, shader: &Shader) -> Result<Self> {
        let (reflection, entry_point) = (shader.reflect()?, shader.entry_point());
        let entry = reflection.entry_point(entry_point);
        let entry =
            entry.with_context(|| format!("{} has no entry point {entry_point}", shader.name))?;
        check_limits(&gpu.capabilities.limits, entry)?;
        let immediate_size = entry.immediate_bytes;
        let entries = (0..).zip(reflection.bindings()).map(layout_entry);
        let entries = entries.collect::<Result<Vec<_>>>()?;
        let module = Arc::unwrap_or_clone(reflection).into_single_group();

        let (device, label) = (&gpu.device, Some(shader.name.as_str()));
        let checks = match shader.has_runtime_checks() {
            true => wgpu::ShaderRuntimeChecks::checked(),
            false => wgpu::ShaderRuntimeChecks::unchecked(),
        };
        gpu.scoped(|| {
            let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
            // SAFETY: only `Shader::unchecked` turns the checks off, and its caller says why.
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
                entry_point: Some(entry_point),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: shader.has_runtime_checks(),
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

fn layout_entry((binding, variable): (u32, &Variable)) -> Result<wgpu::BindGroupLayoutEntry> {
    let buffer =
        |ty| wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
    let ty = match variable.kind {
        VariableKind::Uniform => buffer(wgpu::BufferBindingType::Uniform),
        VariableKind::Storage { read_only } => {
            buffer(wgpu::BufferBindingType::Storage { read_only })
        }
        VariableKind::Texture {
            dimension: ImageDimension::D2,
            class: ImageClass::Storage { format: StorageFormat::Rgba8Unorm, access },
        } if access == StorageAccess::STORE => wgpu::BindingType::StorageTexture {
            access: wgpu::StorageTextureAccess::WriteOnly,
            format: wgpu::TextureFormat::Rgba8Unorm,
            view_dimension: wgpu::TextureViewDimension::D2,
        },
        _ => bail!("{} is neither a buffer nor a write-only 2-D rgba8unorm texture", variable.name),
    };
    let visibility = wgpu::ShaderStages::COMPUTE;
    Ok(wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None })
}
