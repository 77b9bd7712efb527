//! The shared device, and everything that runs work on it.

mod adapters;
mod executor;
mod gate;
mod kernel;
pub mod list;
mod loaded;
pub(crate) mod number;
pub mod picture;
mod slicing;
mod submitter;
pub(crate) mod texel;
mod texture;
mod timer;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

pub(crate) use adapters::{
    Capabilities, adapter_label, adapters, choose_adapter, device_descriptor, instance_descriptor,
};
use anyhow::{Context, Result, bail};
pub(crate) use executor::{Executor, fill_shader};
pub(crate) use gate::FrameGuard;
pub use gate::Gate;
use kernel::{Handle, Kernel};
pub use loaded::{Imports, LoadedList};
use parking_lot::Mutex;

use crate::shader::Shader;

pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub capabilities: Capabilities,
    /// The length of the loop that wakes it, and the seconds that this took in an earlier run.
    pub(crate) full_speed: Mutex<Option<(u32, f64)>>,
    adapter: wgpu::Adapter,
    gate: Arc<Gate>,
    lost: Arc<OnceLock<String>>,
    timestamps_work: AtomicBool,
    kernels: Mutex<HashMap<String, Kernel>>,
}

impl Gpu {
    /// Opens a device with no window, on the named adapter or else the best one.
    pub fn open(adapter_name: Option<&str>) -> Result<Self> {
        let adapter = choose_adapter(&adapters(), adapter_name)?;
        let (device, queue) =
            pollster::block_on(adapter.request_device(&device_descriptor(&adapter)))
                .with_context(|| format!("cannot open {}", adapter.get_info().name))?;
        Ok(Self::share(&adapter, device, queue, Arc::default()))
    }

    /// Wraps a device made from [`device_descriptor`], such as the window's.
    pub(crate) fn share(
        adapter: &wgpu::Adapter,
        device: wgpu::Device,
        queue: wgpu::Queue,
        gate: Arc<Gate>,
    ) -> Self {
        let lost = Arc::new(OnceLock::new());
        let lost_by_callback = Arc::clone(&lost);
        device.set_device_lost_callback(move |reason, message| {
            lost_by_callback.get_or_init(|| format!("{reason:?} {message}").trim().to_owned());
        });
        device.on_uncaptured_error(Arc::new(|error| log::error!("GPU error: {error}")));
        let capabilities = Capabilities::of(adapter);
        // Lavapipe's timestamps race with its kernels, and now and then miss the whole of one.
        let has_timer = device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        Self {
            timestamps_work: (has_timer && !capabilities.software).into(),
            capabilities,
            full_speed: Mutex::default(),
            adapter: adapter.clone(),
            device,
            queue,
            gate,
            lost,
            kernels: Mutex::default(),
        }
    }

    /// Why the device stopped working, if it has.
    pub(crate) fn lost(&self) -> Option<&str> {
        self.lost.get().map(String::as_str)
    }

    pub fn timestamps_work(&self) -> bool {
        self.timestamps_work.load(Ordering::Relaxed)
    }

    /// Falls back to the wall clock from now on.
    pub(crate) fn distrust_timestamps(&self) {
        if self.timestamps_work.swap(false, Ordering::Relaxed) {
            log::warn!("this adapter's timestamps are unreliable; using the wall clock");
        }
    }

    /// Runs wgpu calls, and returns any error they raise instead of panicking.
    fn scoped<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        self.ensure_alive()?;
        let mut scopes =
            [Validation, Internal, OutOfMemory].map(|filter| self.device.push_error_scope(filter));
        let value = crate::base::outcome::guarded(|| Ok(calls()));
        scopes.reverse();
        let errors = scopes.map(|scope| pollster::block_on(scope.pop()));
        self.ensure_alive()?;
        match errors.into_iter().flatten().next() {
            Some(wgpu::Error::OutOfMemory { .. }) => crate::skip!("the GPU is out of memory"),
            Some(error) => {
                bail!("{}", error.to_string().split_whitespace().collect::<Vec<_>>().join(" "))
            }
            None => value,
        }
    }

    fn ensure_alive(&self) -> Result<()> {
        self.lost().map_or(Ok(()), |why| bail!("the GPU device was lost ({why})"))
    }

    /// Waits for a submission, or with `None` for all of them.
    fn wait(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        // A short timeout can trip an assertion in wgpu.
        let timeout = Some(std::time::Duration::from_secs(600));
        self.scoped(|| self.device.poll(wgpu::PollType::Wait { submission_index, timeout }))??;
        Ok(())
    }

    /// A zeroed buffer that kernels can bind and copy; `skipped` if the adapter cannot hold it.
    fn buffer(&self, bytes: u64) -> Result<wgpu::Buffer> {
        use wgpu::BufferUsages as Use;
        let limit = self.capabilities.max_buffer_bytes();
        if bytes > limit {
            let size = |bytes| crate::base::units::quantity(bytes as f64, "B");
            crate::skip!(
                "needs a buffer of {}; this adapter's limit is {}",
                size(bytes),
                size(limit)
            );
        }
        let usage = Use::STORAGE | Use::UNIFORM | Use::INDIRECT | Use::COPY_SRC | Use::COPY_DST;
        self.raw_buffer(bytes, usage)
    }

    fn raw_buffer(&self, bytes: u64, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let size = list::padded(bytes);
        let descriptor =
            wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.scoped(|| self.device.create_buffer(&descriptor))
    }

    /// The compiled shader, from the cache if it is there. Any thread may call this.
    pub(crate) fn kernel(&self, shader: &Shader) -> Result<Kernel> {
        self.kernel_for(shader, &[])
    }

    /// A pipeline's layout also depends on the textures and samplers that it binds.
    fn kernel_for(&self, shader: &Shader, handles: &[Handle]) -> Result<Kernel> {
        let key = format!("{} {handles:?}", shader.hash());
        if let Some(kernel) = self.kernels.lock().get(&key) {
            return Ok(kernel.clone());
        }
        let kernel = Kernel::compile(self, shader, handles)?;
        self.kernels.lock().insert(key, kernel.clone());
        Ok(kernel)
    }

    /// Empties the kernel cache, which would otherwise grow with every run.
    pub(crate) fn forget_kernels(&self) {
        self.kernels.lock().clear();
    }
}
