//! The app's own speed: frames and Cancel during a run, the edit loop, and very large results.
//! Prints one JSON object. Frames are the real window's, rendered offscreen on the shared device.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use egui_kittest::Harness;
use kernelscope::analysis::compare::{Comparison, DEFAULT_THRESHOLD};
use kernelscope::base::stats::quantile;
use kernelscope::gpu::Gate;
use kernelscope::import;
use kernelscope::report::{Case, CaseKey, Job, Report, Round, RunSpec, file};
use kernelscope::ui::{self, App, Command};
use kernelscope::workloads::generate;

const FRAME: Duration = Duration::from_micros(16_667);
const CASES: usize = 100_000;

struct Window {
    harness: Harness<'static, App>,
    gate: Arc<Gate>,
}

impl Window {
    fn open(home: &Path) -> Self {
        let gate = Arc::new(Gate::default());
        let builder =
            Harness::builder().with_size([1280.0, 800.0]).wgpu_setup(ui::wgpu_setup(None, None));
        let harness = builder.build_eframe(|creation| {
            App::new(creation, kernelscope::app::Home::at(home.to_owned()), Arc::clone(&gate))
                .expect("the app starts")
        });
        Self { harness, gate }
    }

    /// Draws one frame, and waits as a 60 Hz display would. Returns the seconds that all took.
    fn frame(&mut self) -> f64 {
        let start = Instant::now();
        let guard = self.gate.enter_frame();
        self.harness.step();
        self.harness.render().expect("the frame renders");
        drop(guard);
        std::thread::sleep(FRAME.saturating_sub(start.elapsed()));
        start.elapsed().as_secs_f64()
    }

    fn is_running(&self) -> bool {
        self.harness.state().state.run.is_some()
    }

    fn send(&mut self, command: Command) {
        self.harness.state().handle.send(command);
        self.frame();
    }

    /// Steps until all background work is done and drawn.
    fn settle(&mut self) {
        let mut calm = 0;
        while calm < 3 {
            self.harness.step();
            calm = if self.harness.state().handle.is_busy() { 0 } else { calm + 1 };
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// The program's own, since it decides how fast results open.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn percentile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    quantile(&values, share)
}

/// Kernels that would hold the GPU for most of a second if they were not sliced.
fn long_kernels(software: bool) -> RunSpec {
    let options = [("batch-sizes", if software { "8192" } else { "262144" }), ("d", "128")];
    let options = options.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let job =
        Job { options, variants: vec!["gpu".to_owned(), "gpu-f32".to_owned()], ..Job::new("knn") };
    RunSpec { rounds: Some(1), ..RunSpec::new(vec![job]) }
}

fn during_runs(window: &mut Window) -> (f64, f64) {
    let spec = long_kernels(window.harness.state().state.gpu.capabilities.software);
    window.send(Command::Run(spec.clone()));
    let intervals: Vec<_> =
        std::iter::from_fn(|| window.is_running().then(|| window.frame())).collect();
    let cancel_after = |frames| {
        window.send(Command::Run(spec.clone()));
        (0..frames).for_each(|_| _ = window.frame());
        let start = Instant::now();
        window.send(Command::Cancel);
        while window.is_running() {
            window.frame();
        }
        start.elapsed().as_secs_f64()
    };
    let slowest_cancel = [5, 20, 35, 50, 70, 100].map(cancel_after).into_iter().fold(0.0, f64::max);
    (percentile(intervals, 0.99), slowest_cancel)
}

/// The median time from saving a shader until its verdict is drawn, for one configuration.
fn save_to_verdict(window: &mut Window, folder: &Path) -> Result<f64> {
    let mut shader = include_str!("../assets/examples/transpose.wgsl").to_owned();
    for (name, content) in [
        ("transpose.wgsl", shader.as_str()),
        ("transpose.toml", include_str!("../assets/examples/transpose.toml")),
        ("transpose-reference.wgsl", include_str!("../assets/examples/transpose-reference.wgsl")),
    ] {
        std::fs::write(folder.join(name), content)?;
    }
    window.send(Command::Open(folder.join("transpose.toml")));
    window.settle();
    let value = "TILE == 32 and ROWS == 8 and PAD == 1".to_owned();
    window.send(Command::SetOption { workload: "custom", option: "where", value });
    window.send(Command::RunForm("custom"));
    window.settle();
    let mut times = Vec::new();
    for version in 0..7 {
        // An author takes longer than this between saves.
        (0..90).for_each(|_| _ = window.frame());
        shader += &format!("const VERSION_{version} = 0;\n");
        let shown =
            |window: &Window| window.harness.state().state.current().map(|result| result.id);
        let (start, before) = (Instant::now(), shown(window));
        log::trace!("saving");
        std::fs::write(folder.join("transpose.wgsl"), &shader)?;
        while shown(window) == before || window.is_running() {
            anyhow::ensure!(start.elapsed().as_secs() < 60, "a save started no run");
            window.frame();
        }
        window.frame();
        log::trace!("the verdict is drawn");
        times.push(start.elapsed().as_secs_f64());
    }
    Ok(percentile(times, 0.5))
}

/// A sweep of three parameters, each case with six rounds of five samples.
fn large_result(seed: u64) -> Report {
    let noise = generate::uniform(CASES * 30, seed);
    let case = |(index, noise): (usize, &[f32])| {
        let key = CaseKey::new("sweep", "gpu")
            .with("x", index % 50)
            .with("y", index / 50 % 50)
            .with("z", index / 2500);
        let (mut case, seconds) = (Case::new(key), 1e6 + (index % 997) as f64 * 1e3);
        for round in noise.chunks(5) {
            let samples = round
                .iter()
                .map(|&noise| (seconds * (1.0 + 0.01 * f64::from(noise))).round() / 1e9);
            case.push_round(Round { samples: samples.collect(), ..Round::default() });
        }
        case.set_metric("error", 1e-7);
        case
    };
    Report {
        cases: noise.chunks(30).enumerate().map(case).collect(),
        complete: true,
        ..Report::default()
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let value = work();
    (start.elapsed().as_secs_f64(), value)
}

fn main() -> Result<()> {
    // Users' shaders run in this program again.
    if std::env::args().nth(1).is_some_and(|command| command == "shader") {
        kernelscope::main();
        return Ok(());
    }
    // RUST_LOG=kernelscope=trace,app_speed=trace shows where the time goes.
    let start = Instant::now();
    let mut logger = env_logger::builder();
    logger
        .format(move |out, record| {
            writeln!(out, "{:9.1?} {}", start.elapsed().as_secs_f64() * 1e3, record.args())
        })
        .init();
    let folder = tempfile::tempdir()?;
    let mut window = Window::open(folder.path());
    window.settle();
    let (frame_interval, cancel) = during_runs(&mut window);
    let verdict = save_to_verdict(&mut window, folder.path())?;

    let paths = ["before", "after"].map(|name| folder.path().join(name));
    paths.iter().zip(1..).try_for_each(|(path, seed)| file::save(&large_result(seed), path))?;
    window.harness.state().handle.send(Command::Open(paths[0].clone()));
    let (open, ()) = timed(|| window.settle());
    let cases =
        window.harness.state().state.current().context("nothing opened")?.report.cases.len();
    anyhow::ensure!(cases == CASES, "the large result did not open");
    let frames = (0..100).map(|_| timed(|| window.harness.step()).0).collect();
    let idle_repaints = u8::from(window.harness.ctx.has_requested_repaint());
    let (compare, document) = timed(|| {
        let (before, after) = rayon::join(|| import::open(&paths[0]), || import::open(&paths[1]));
        anyhow::Ok(
            Comparison::new(before?.into(), after?.into(), DEFAULT_THRESHOLD)?
                .document(String::new()),
        )
    });
    document?;
    let frame_cpu = percentile(frames, 0.5);
    println!(
        "{}",
        serde_json::json!({
            "frame_interval": frame_interval,
            "cancel": cancel,
            "save_to_verdict": verdict,
            "open": open,
            "compare": compare,
            "frame_cpu": frame_cpu,
            "idle_repaints": idle_repaints,
        })
    );
    Ok(())
}
