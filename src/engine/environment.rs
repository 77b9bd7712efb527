//! What a result records of the machine.

use sysinfo::{CpuRefreshKind, System};

use crate::gpu::Capabilities;
use crate::report::Environment;

pub(crate) fn describe(gpu: Option<&Capabilities>) -> Environment {
    let cpu = System::new().ok().and_then(|mut system| {
        system.refresh_cpu_list(CpuRefreshKind::nothing());
        Some(system.cpus().first()?.brand().trim().to_owned())
    });
    Environment {
        adapter: gpu.map(|gpu| gpu.name.clone()),
        backend: gpu.map(|gpu| gpu.backend.clone()),
        driver: gpu.map(|gpu| gpu.driver.clone()),
        software: gpu.is_some_and(|gpu| gpu.software),
        cpu,
        threads: Some(rayon::current_num_threads()),
        os: System::long_os_version().ok().map(|os| format!("{os}, {}", std::env::consts::ARCH)),
        app_version: Some(env!("CARGO_PKG_VERSION").to_owned()),
        build_profile: Some(if cfg!(debug_assertions) { "debug" } else { "release" }.to_owned()),
        details: Default::default(),
    }
}
