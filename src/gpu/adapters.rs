//! Finding an adapter, and deciding once what it can do.

use anyhow::{Context, Result, bail};
use wgpu::{CooperativeScalarType, DeviceType, Features};

const NO_ADAPTER: &str = "no GPU adapter was found; install a Vulkan, Metal or DirectX 12 driver \
                          (on Debian, mesa-vulkan-drivers includes a software one)";

pub(crate) fn instance_descriptor() -> wgpu::InstanceDescriptor {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.backends = wgpu::Backends::PRIMARY;
    // Validating indirect calls adds a dispatch of wgpu's own to the time of each.
    descriptor.flags = wgpu::InstanceFlags::empty();
    descriptor.with_env()
}

/// Every adapter on this machine, best first.
pub(crate) fn adapters() -> Vec<wgpu::Adapter> {
    let instance = wgpu::Instance::new(instance_descriptor());
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
    adapters.sort_by_key(preference);
    adapters
}

fn preference(adapter: &wgpu::Adapter) -> u8 {
    match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    }
}

pub(crate) fn adapter_label(adapter: &wgpu::Adapter) -> String {
    let info = adapter.get_info();
    label(&info.name, &format!("{:?}", info.backend))
}

fn label(name: &str, backend: &str) -> String {
    format!("{name} ({backend})")
}

/// The best adapter whose name or backend contains `wanted`, in any letter case.
pub(crate) fn choose_adapter(
    adapters: &[wgpu::Adapter],
    wanted: Option<&str>,
) -> Result<wgpu::Adapter> {
    if adapters.is_empty() {
        bail!(NO_ADAPTER);
    }
    let wanted = wanted.unwrap_or_default();
    let matching = adapters
        .iter()
        .filter(|adapter| adapter_label(adapter).to_lowercase().contains(&wanted.to_lowercase()));
    matching.min_by_key(|adapter| preference(adapter)).cloned().with_context(|| {
        let labels: Vec<_> = adapters.iter().map(adapter_label).collect();
        format!("no adapter matches \"{wanted}\"; this machine has {}", labels.join(", "))
    })
}

/// Every feature that a compute shader, or a resource that one binds, can use.
fn requested_features(adapter: &wgpu::Adapter) -> Features {
    let optional = Features::TIMESTAMP_QUERY
        | Features::SUBGROUP
        | Features::SUBGROUP_BARRIER
        | Features::SHADER_F16
        | Features::SHADER_F64
        | Features::SHADER_I16
        | Features::SHADER_INT64
        | Features::SHADER_FLOAT32_ATOMIC
        | Features::SHADER_INT64_ATOMIC_MIN_MAX
        | Features::SHADER_INT64_ATOMIC_ALL_OPS
        | Features::MEMORY_DECORATION_COHERENT
        | Features::MEMORY_DECORATION_VOLATILE
        | Features::EXPERIMENTAL_COOPERATIVE_MATRIX
        | Features::PASSTHROUGH_SHADERS
        | Features::TEXTURE_ATOMIC
        | Features::TEXTURE_INT64_ATOMIC
        | Features::TEXTURE_FORMAT_16BIT_NORM
        | Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES
        | Features::FLOAT32_FILTERABLE
        | Features::BGRA8UNORM_STORAGE
        | Features::ADDRESS_MODE_CLAMP_TO_BORDER;
    Features::IMMEDIATES | (adapter.features() & optional)
}

/// The one device request of the window and the command line: all that the adapter offers.
pub(crate) fn device_descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
    wgpu::DeviceDescriptor {
        label: Some("kernelscope"),
        required_features: requested_features(adapter),
        required_limits: adapter.limits(),
        // SAFETY: this admits only cooperative matrices, whose loads and stores are not bounds
        // checked. The built-in kernels pad their buffers to whole tiles, and users' shaders run
        // in a child process.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..Default::default()
    }
}

/// What a device can do. Plain data, so that choices made from it can be tested with no GPU.
#[derive(Clone, Debug)]
pub struct Capabilities {
    pub name: String,
    pub backend: String,
    pub driver: String,
    /// Whether the adapter is really the CPU.
    pub software: bool,
    pub limits: wgpu::Limits,
    pub subgroups: bool,
    /// The least and greatest subgroup size.
    pub subgroup_sizes: (u32, u32),
    pub f16: bool,
    pub f64: bool,
    /// 16x16x16 cooperative matrices of f16 with f32 accumulators, in subgroups of exactly 32.
    pub tensor_cores: bool,
    pub(crate) matrix_shapes: Vec<wgpu::CooperativeMatrixProperties>,
    pub(crate) shader_features: wgpu::naga::valid::Capabilities,
    /// Whether SPIR-V can go to the driver as it is.
    pub(crate) takes_spirv: bool,
}

impl Capabilities {
    pub(crate) fn of(adapter: &wgpu::Adapter) -> Self {
        let (info, features) = (adapter.get_info(), requested_features(adapter));
        let subgroup_sizes = (info.subgroup_min_size, info.subgroup_max_size);
        let has_shape = adapter.cooperative_matrix_properties().iter().any(|shape| {
            (shape.m_size, shape.n_size, shape.k_size) == (16, 16, 16)
                && shape.ab_type == CooperativeScalarType::F16
                && shape.cr_type == CooperativeScalarType::F32
        });
        let needed = Features::EXPERIMENTAL_COOPERATIVE_MATRIX
            | Features::SHADER_F16
            | Features::SUBGROUP
            | Features::SUBGROUP_BARRIER;
        Self {
            backend: format!("{:?}", info.backend),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            software: info.device_type == DeviceType::Cpu,
            limits: adapter.limits(),
            subgroups: features.contains(Features::SUBGROUP),
            subgroup_sizes,
            f16: features.contains(Features::SHADER_F16),
            f64: features.contains(Features::SHADER_F64),
            tensor_cores: has_shape && features.contains(needed) && subgroup_sizes == (32, 32),
            matrix_shapes: adapter.cooperative_matrix_properties(),
            shader_features: wgpu_naga_bridge::features_to_naga_capabilities(
                features,
                adapter.get_downlevel_capabilities().flags,
            ),
            takes_spirv: info.backend == wgpu::Backend::Vulkan
                && features.contains(Features::PASSTHROUGH_SHADERS),
            name: info.name,
        }
    }

    /// What [`choose_adapter`] finds this adapter by.
    pub(crate) fn label(&self) -> String {
        label(&self.name, &self.backend)
    }

    /// The optional features that it has, in words.
    pub(crate) fn features(&self) -> impl Iterator<Item = &'static str> + use<> {
        let offered = [
            (self.subgroups, "subgroups"),
            (self.f16, "f16"),
            (self.f64, "f64"),
            (self.tensor_cores, "cooperative matrices"),
        ];
        offered.into_iter().filter_map(|(has, name)| has.then_some(name))
    }

    /// The largest buffer that can be bound whole.
    pub(crate) fn max_buffer_bytes(&self) -> u64 {
        // Kernels index bytes and elements with 32 bits.
        let limit = self.limits.max_storage_buffer_binding_size.min(self.limits.max_buffer_size);
        limit.min(u32::MAX.into()) & !15
    }
}
