//! Opens the window, with the gate held around every pass of its event loop.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use eframe::egui_wgpu::{WgpuSetup, WgpuSetupCreateNew};
use eframe::{EframeWinitApplication, UserEvent, egui};
use winit::application::ApplicationHandler;
use winit::event::{DeviceEvent, DeviceId, StartCause, WindowEvent};
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::WindowId;

use super::App;
use super::settings::Settings;
use crate::app::Home;
use crate::base::outcome::guarded;
use crate::gpu::{self, FrameGuard, Gate};

const MIN_SIZE: [f32; 2] = [800.0, 520.0];
const LOG_BYTES: u64 = 1 << 20;

/// The device that the window and the kernels share. `required` must match an adapter;
/// `preferred` is used if it does.
pub fn wgpu_setup(required: Option<String>, preferred: Option<String>) -> WgpuSetup {
    let choose = move |adapters: &[wgpu::Adapter], surface: Option<&wgpu::Surface<'_>>| {
        let can_present = |adapter: &&wgpu::Adapter| {
            surface.is_none_or(|surface| adapter.is_surface_supported(surface))
        };
        let usable: Vec<_> = adapters.iter().filter(can_present).cloned().collect();
        let remembered =
            gpu::choose_adapter(&usable, preferred.as_deref()).ok().filter(|_| required.is_none());
        remembered
            .map_or_else(|| gpu::choose_adapter(&usable, required.as_deref()), Ok)
            .map_err(|error| error.to_string())
    };
    WgpuSetup::CreateNew(WgpuSetupCreateNew {
        instance_descriptor: gpu::instance_descriptor(),
        native_adapter_selector: Some(Arc::new(choose)),
        device_descriptor: Arc::new(gpu::device_descriptor),
        ..WgpuSetupCreateNew::without_display_handle()
    })
}

/// Runs the window until it closes. A failure is also shown, for a user who has no terminal.
pub(crate) fn launch(files: Vec<PathBuf>, adapter: Option<String>) -> Result<()> {
    let home = Home::locate();
    let log = home.join("kernelscope.log")?;
    start_log(&log);
    let mut event_loop = EventLoop::<UserEvent>::with_user_event()
        .build()
        .context("there is no display to open a window on; `kernelscope --help` lists the commands that need none")
        .inspect_err(|error| log::error!("{error:#}"))?;
    guarded(|| run_window(&mut event_loop, files, adapter, home)).inspect_err(|error| {
        log::error!("{error:#}");
        let mut advice =
            format!("{error:#}.\nFinished cases are saved, and the log is {}", log.display());
        advice.get_mut(..1).map(str::make_ascii_uppercase);
        // A terminal shows the error anyway.
        if !std::io::stderr().is_terminal()
            && let Err(error) = super::failure::show(&mut event_loop, &advice)
        {
            log::error!("{error:#}");
        }
    })
}

/// Appends to the log in the data folder, or writes to standard error if that cannot be opened.
fn start_log(path: &Path) {
    let too_long = path.metadata().is_ok_and(|log| log.len() > LOG_BYTES);
    let open = || {
        std::fs::create_dir_all(path.with_file_name(""))?;
        if too_long {
            std::fs::remove_file(path)?;
        }
        std::fs::File::options().create(true).append(true).open(path)
    };
    let mut logger = env_logger::Builder::from_env(
        env_logger::Env::new().default_filter_or("warn,kernelscope=info"),
    );
    if let Ok(file) = open() {
        logger.target(env_logger::Target::Pipe(Box::new(file)));
    }
    logger.init();
    log::info!("kernelscope {} started at {}", env!("CARGO_PKG_VERSION"), jiff::Timestamp::now());
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        log::error!("{panic}");
        report(panic);
    }));
}

fn run_window(
    event_loop: &mut EventLoop<UserEvent>,
    files: Vec<PathBuf>,
    adapter: Option<String>,
    home: Home,
) -> Result<()> {
    use winit::platform::run_on_demand::EventLoopExtRunOnDemand;

    // eframe only logs why it could not start, so the usual causes are looked for first.
    gpu::choose_adapter(&gpu::adapters(), adapter.as_deref())?;
    let settings = Settings::load(&home);
    let size = settings
        .window_size
        .filter(|size| (0..2).all(|axis| (MIN_SIZE[axis]..8000.0).contains(&size[axis])));
    let viewport = egui::ViewportBuilder::default()
        .with_app_id("kernelscope")
        .with_icon(eframe::icon_data::from_png_bytes(include_bytes!("../../assets/icon.png"))?)
        .with_inner_size(size.unwrap_or([1280.0, 800.0]))
        .with_min_inner_size(MIN_SIZE);
    let mut options = eframe::NativeOptions { viewport, ..Default::default() };
    options.wgpu_options.wgpu_setup = wgpu_setup(adapter, settings.adapter);

    let (gate, started) = (Arc::new(Gate::default()), RefCell::new(None));
    let create = Box::new(|creation: &eframe::CreationContext<'_>| {
        let app = App::new(creation, home, Arc::clone(&gate))?;
        app.handle.open_all(files);
        started.replace(Some((app.handle.clone(), Arc::clone(&app.state.gpu))));
        Ok(Box::new(app) as Box<dyn eframe::App>)
    });
    let app = eframe::create_native("kernelscope", options, create, event_loop);
    let ended = guarded(|| {
        Ok(event_loop.run_app_on_demand(&mut Gated { app, gate: &gate, guard: None })?)
    });

    let Some((handle, gpu)) = started.take() else {
        ended?;
        bail!(
            "no adapter on this machine can draw on this display; update the GPU's driver, or use the command line"
        );
    };
    // A cancelled run ends within a slice. Leaving while it is inside the driver can crash.
    let deadline = Instant::now() + Duration::from_secs(2);
    while handle.is_busy() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    match gpu.lost() {
        Some(why) => {
            bail!("the GPU device was lost ({why}); start kernelscope again to resume the run")
        }
        None => ended,
    }
}

/// Holds the gate from the first callback of a pass until its last one ends.
struct Gated<'a> {
    app: EframeWinitApplication<'a>,
    gate: &'a Gate,
    guard: Option<FrameGuard<'a>>,
}

impl<'a> Gated<'a> {
    fn enter(&mut self) -> &mut EframeWinitApplication<'a> {
        self.guard.get_or_insert_with(|| self.gate.enter_frame());
        &mut self.app
    }
}

impl ApplicationHandler<UserEvent> for Gated<'_> {
    fn new_events(&mut self, event_loop: &ActiveEventLoop, cause: StartCause) {
        self.enter().new_events(event_loop, cause);
    }

    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.enter().resumed(event_loop);
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, event: UserEvent) {
        self.enter().user_event(event_loop, event);
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, window: WindowId, event: WindowEvent) {
        self.enter().window_event(event_loop, window, event);
        // Windows sends redraws outside the usual pass, with no `about_to_wait` to follow.
        if cfg!(windows) {
            self.guard = None;
        }
    }

    fn device_event(&mut self, event_loop: &ActiveEventLoop, device: DeviceId, event: DeviceEvent) {
        self.enter().device_event(event_loop, device, event);
    }

    fn suspended(&mut self, event_loop: &ActiveEventLoop) {
        self.enter().suspended(event_loop);
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        self.enter().about_to_wait(event_loop);
        self.guard = None;
    }

    fn exiting(&mut self, event_loop: &ActiveEventLoop) {
        self.enter().exiting(event_loop);
        self.guard = None;
    }
}
