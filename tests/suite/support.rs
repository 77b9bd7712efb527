//! What the tests share: the adapter, and ways to run the engine and the program.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use kernelscope::app;
use kernelscope::base::outcome::Cancel;
use kernelscope::engine::{self, Plan};
use kernelscope::gpu::Gpu;
use kernelscope::report::{Job, Report, RunSpec};

/// The best adapter. With none, GPU tests fail; they are never skipped.
pub fn gpu() -> &'static Gpu {
    static GPU: LazyLock<Gpu> =
        LazyLock::new(|| Gpu::open(None).expect("the tests need an adapter"));
    &GPU
}

/// Fails a `real_gpu` test that would otherwise pass without running the kernels that it is for.
#[track_caller]
pub fn require_real_gpu() {
    assert!(!gpu().capabilities.software, "this test needs a real GPU");
}

#[track_caller]
pub fn require_tensor_cores() {
    assert!(gpu().capabilities.tensor_cores, "this test needs a GPU with tensor cores");
}

/// The samples that are not distributed with the project. Fails if they are absent.
#[track_caller]
pub fn shared_samples() -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/samples");
    assert!(folder.is_dir(), "this test needs {}", folder.display());
    folder
}

/// A job with options named as on the command line; `variant` is one of them.
pub fn job(workload: &str, options: &[(&str, &str)]) -> Job {
    let mut job = Job::new(workload);
    for &(name, value) in options {
        match name {
            "variant" => job.variants = value.split(',').map(String::from).collect(),
            _ => app::declaration(workload).unwrap().set(&mut job, name, value).unwrap(),
        }
    }
    job
}

/// The least measuring that still verifies: one warm-up and one sample.
pub fn brief_spec(job: Job) -> RunSpec {
    RunSpec { quick: true, warmup: Some(1), runs: Some(1), ..RunSpec::new(vec![job]) }
}

pub fn try_run(plan: Plan) -> anyhow::Result<Report> {
    engine::run(plan, Some(gpu()), &Cancel::default(), &mut |_| {})
}

pub fn run(workload: &str, options: &[(&str, &str)]) -> Report {
    try_run(Plan::new(kernelscope::app::WORKLOADS, brief_spec(job(workload, options)), None))
        .unwrap()
}

#[track_caller]
pub fn assert_all_ok(report: &Report) {
    assert!(!report.cases.is_empty());
    for case in &report.cases {
        assert!(
            case.is_ok() && case.check.is_some(),
            "{}: {:?} {:?}",
            case.key,
            case.status,
            case.reason
        );
    }
}

/// A scratch folder in which the real program runs, with its own data folder.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernelscope"));
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path());
        command.env("KERNELSCOPE_HOME", self.path("home"));
        command
    }

    /// Runs the program, checks its exit status, and returns its standard output and error.
    #[track_caller]
    pub fn expect(&self, status: i32, line: &str) -> (String, String) {
        let Output { status: actual, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(actual.code(), Some(status), "{line}\n{stdout}\n{stderr}");
        (stdout, stderr)
    }

    /// Expects exit status 2 and a message that contains `cause`.
    #[track_caller]
    pub fn expect_refusal(&self, line: &str, cause: &str) {
        let (_, message) = self.expect(2, line);
        assert!(message.contains(cause), "{line}: expected \"{cause}\" in {message}");
    }

    /// The cases of a result, as `show --format json` gives them.
    #[track_caller]
    pub fn cases(&self, file: &str) -> Vec<serde_json::Value> {
        serde_json::from_str(&self.expect(0, &format!("show {file} --format json")).0).unwrap()
    }
}

/// Polls until `done`, and fails after a wait that only a hang would reach.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(180);
    while !done() {
        assert!(std::time::Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

/// How many cases the result has so far; none if it cannot be read yet.
pub fn cases_in(path: &Path) -> usize {
    kernelscope::import::open(path).map_or(0, |report| report.cases.len())
}

/// So many rounds that a run is sure to be going when a test stops it.
pub const ENDLESS_ROUNDS: &str = "1000000000";

/// Lets a stopped run of [`ENDLESS_ROUNDS`] finish, with at least one round left for each case.
#[track_caller]
pub fn shorten_endless_run(path: &Path) {
    let cases = kernelscope::import::open(path).unwrap().cases;
    let done = cases.iter().map(|case| case.rounds().len()).max().unwrap();
    let (text, endless) =
        (std::fs::read_to_string(path).unwrap(), format!("\"rounds\":{ENDLESS_ROUNDS}"));
    assert!(text.contains(&endless));
    std::fs::write(path, text.replace(&endless, &format!("\"rounds\":{}", done + 1))).unwrap();
}

/// A child that ends with the test, however that ends.
pub struct Owned(pub std::process::Child);

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
