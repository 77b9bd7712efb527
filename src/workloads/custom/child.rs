//! The parent's hold on the child process: it sends requests, and ends a child that passes a limit.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::protocol::{
    Begin, Build, Response, SetupRequest, SimulationRequest, SweepRequest, Timed,
};
use crate::base::outcome::Cancel;
use crate::base::{host, units};
use crate::engine::Exec;
use crate::skip;

/// The program to start as the child, for one that embeds this library. By default, this one.
pub static CHILD_PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// A process that is ready for the next run, with the name of its adapter.
static SPARE: parking_lot::Mutex<Option<(String, Process)>> = parking_lot::Mutex::new(None);

/// A process that has only read specs. It holds nothing of them, so any reader may take it.
static IDLE: parking_lot::Mutex<Option<Process>> = parking_lot::Mutex::new(None);

/// Starts the next run's process now, since a driver takes longer to start than a kernel to measure.
pub(crate) fn keep_spare(adapter: &str) {
    let process = Process::with_adapter(adapter).ok();
    *SPARE.lock() = process.map(|process| (adapter.to_owned(), process));
}

pub(crate) fn drop_spare() {
    SPARE.lock().take();
    IDLE.lock().take();
}

/// How often Cancel and the limits are looked at, and the longest that frames wait for a kernel.
const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// For whatever is not the user's kernel running: starting, compiling and comparing.
const MIN_TIMEOUT_SECONDS: f64 = 120.0;
const STARTING: (&str, f64) = ("starting", MIN_TIMEOUT_SECONDS);
const MAX_PARSING_SECONDS: f64 = 30.0;
const MAX_PARSING_BYTES: u64 = 1 << 30;

/// A time limit that the simulator keeps even on a slow and busy core.
fn checking(seconds: f64, budget: u64) -> (&'static str, f64) {
    ("checking", seconds + 10.0 + budget as f64 / 1e7)
}

/// The child's work on a user's text.
struct Parsing {
    /// Innermost last.
    files: Vec<String>,
    start: Instant,
    /// What the child held when it was first looked at, such as buffers.
    base_bytes: Option<u64>,
}

impl Parsing {
    fn check_limits(&mut self, process_id: u32) -> Result<()> {
        let file = self.files.last().map_or("", String::as_str);
        ensure!(
            self.start.elapsed().as_secs_f64() <= MAX_PARSING_SECONDS,
            "{file}: reading it takes longer than the limit of {MAX_PARSING_SECONDS} s"
        );
        let bytes = host::memory_of(process_id).unwrap_or_default();
        ensure!(
            bytes.saturating_sub(*self.base_bytes.get_or_insert(bytes)) <= MAX_PARSING_BYTES,
            "{file}: reading it takes more memory than the limit of {}",
            units::quantity(MAX_PARSING_BYTES as f64, "B")
        );
        Ok(())
    }
}

pub(crate) struct Process {
    child: Option<std::process::Child>,
    responses: Receiver<Response>,
    parsing: Option<Parsing>,
    /// Whether it is waiting for a user's command.
    runs_command: bool,
}

impl Process {
    fn start() -> Result<Self> {
        let program = CHILD_PROGRAM.get().cloned().map_or_else(std::env::current_exe, Ok)?;
        let mut command = Command::new(program);
        command.args(["shader", "serve"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().context("cannot start the process that runs shaders")?;
        let lines = BufReader::new(child.stdout.take().context("no pipe")?).split(b'\n');
        let (sender, responses) = channel();
        std::thread::spawn(move || {
            let lines = lines.map_while(Result::ok);
            let mut responses = lines.filter_map(|line| serde_json::from_slice(&line).ok());
            responses.try_for_each(|response| sender.send(response))
        });
        Ok(Self { child: Some(child), responses, parsing: None, runs_command: false })
    }

    /// One that is idle, or else a new one.
    pub(crate) fn any() -> Result<Self> {
        let idle = IDLE.lock().take().and_then(|mut idle| idle.is_alive().then_some(idle));
        idle.map_or_else(Self::start, Ok)
    }

    /// Only for a process that has neither opened an adapter nor begun a run.
    pub(crate) fn leave_idle(self) {
        *IDLE.lock() = Some(self);
    }

    fn is_alive(&mut self) -> bool {
        self.child.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None)))
    }

    /// A process that is opening the adapter, whose answer [`Child`] waits for.
    pub(crate) fn with_adapter(adapter: &str) -> Result<Self> {
        if let Some((_, mut spare)) = SPARE.lock().take_if(|(name, _)| name == adapter)
            && spare.is_alive()
        {
            return Ok(spare);
        }
        let mut process = Self::start()?;
        process.send(&SetupRequest::OpenAdapter(adapter.to_owned()))?;
        Ok(process)
    }

    /// After an error the process is of no further use.
    pub(crate) fn ask<T: DeserializeOwned>(
        &mut self,
        request: &SetupRequest,
        cancel: &Cancel,
    ) -> Result<T> {
        value_of(self.exchange(Some(request), STARTING, cancel, None)?)
    }

    /// Only after the outer error is the process of no further use.
    pub(crate) fn simulate<T: DeserializeOwned>(
        &mut self,
        request: &SimulationRequest,
        cancel: &Cancel,
    ) -> Result<Result<T>> {
        self.exchange(Some(request), checking(MIN_TIMEOUT_SECONDS, request.budget), cancel, None)
            .map(value_of)
    }

    fn send(&mut self, request: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(request)? + "\n";
        // A child that has ended is noticed when it does not answer.
        self.child.as_mut().and_then(|child| child.stdin.as_mut()?.write_all(line.as_bytes()).ok());
        Ok(())
    }

    /// An error means that the process is of no further use.
    fn exchange(
        &mut self,
        request: Option<&impl Serialize>,
        (doing, seconds): (&str, f64),
        cancel: &Cancel,
        exec: Option<&mut Exec<'_>>,
    ) -> Result<Response> {
        let mut first_poll = || {
            request
                .map_or(Ok(()), |request| self.send(request))
                .map(|()| (Instant::now(), self.responses.recv_timeout(POLL_INTERVAL)))
        };
        let (mut start, mut response) = match exec {
            Some(exec) => exec.apart_from_frames(first_poll)??,
            None => first_poll()?,
        };
        let child = self.child.as_mut().context("no child")?;
        self.parsing = None;
        loop {
            match response {
                Ok(Response::Parsing(file)) => {
                    let begun =
                        Parsing { files: Vec::new(), start: Instant::now(), base_bytes: None };
                    self.parsing.get_or_insert(begun).files.push(file);
                }
                Ok(Response::Parsed) => {
                    self.parsing.take_if(|parsing| {
                        parsing.files.pop().is_none() || parsing.files.is_empty()
                    });
                }
                Ok(Response::Running) => self.runs_command = true,
                Ok(Response::Ran) => (self.runs_command, start) = (false, Instant::now()),
                Ok(Response::Broken(reason)) => bail!(reason),
                Ok(response) => return Ok(response),
                Err(RecvTimeoutError::Timeout) => {
                    self.parsing
                        .iter_mut()
                        .try_for_each(|parsing| parsing.check_limits(child.id()))?;
                    ensure!(
                        self.runs_command || start.elapsed().as_secs_f64() <= seconds,
                        "{doing} did not end within the timeout of {}",
                        units::quantity(seconds, "s")
                    );
                    cancel.check()?;
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let status = child.wait()?;
                    match self.parsing.as_ref().and_then(|parsing| parsing.files.last()) {
                        Some(file) => bail!(
                            "{file}: reading it took its process down ({status}); it may nest too deeply"
                        ),
                        None => bail!("{doing} took its process down ({status})"),
                    }
                }
            }
            response = self.responses.recv_timeout(POLL_INTERVAL);
        }
    }
}

fn value_of<T: DeserializeOwned>(response: Response) -> Result<T> {
    match response {
        Response::Done(value) => Ok(serde_json::from_str(value.get())?),
        Response::Skipped(reason) => skip!("{reason}"),
        Response::Failed(reason) | Response::Broken(reason) => Err(anyhow!(reason)),
        _ => bail!("the child gave no answer"),
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            // Only the child can end its command, which it does when its input closes.
            match self.runs_command {
                true => drop(child.stdin.take()),
                false => drop(child.kill()),
            }
            // A driver can take seconds to let go, and Cancel must not wait for that.
            std::thread::spawn(move || child.wait());
        }
    }
}

/// A child process with an adapter open, which is started again whenever it has had to be ended.
pub(crate) struct Child {
    adapter: String,
    begin: SetupRequest,
    /// For one sample of the kernel that is set up.
    pub timeout_seconds: f64,
    cancel: Cancel,
    process: Option<Process>,
}

impl Child {
    /// `process` is from [`Process::with_adapter`].
    pub(crate) fn new(
        process: Process,
        adapter: String,
        begin: Begin,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (begin, cancel) = (SetupRequest::Begin(begin), cancel.clone());
        let mut child = Self { adapter, begin, timeout_seconds: 0.0, cancel, process: None };
        child.process = Some(child.begin(process)?);
        Ok(child)
    }

    fn begin(&self, mut process: Process) -> Result<Process> {
        value_of::<()>(process.exchange(None::<&()>, STARTING, &self.cancel, None)?)?;
        process.ask::<()>(&self.begin, &self.cancel)?;
        Ok(process)
    }

    /// With `exec`, the window's frames stay off the GPU while a short request is carried out.
    pub(crate) fn ask<T: DeserializeOwned>(
        &mut self,
        request: &SweepRequest,
        exec: Option<&mut Exec<'_>>,
    ) -> Result<T> {
        use SweepRequest::{Check, Load, Measure, RunReference, SetUp};
        self.cancel.check()?;
        let long = self.timeout_seconds.max(MIN_TIMEOUT_SECONDS);
        let limit = match request {
            Measure { .. } => ("the kernel", self.timeout_seconds),
            Check(budget) => checking(self.timeout_seconds, *budget),
            RunReference => ("the reference", long),
            SetUp { .. } | Load(_) => ("compiling", long),
            _ => ("verifying", long),
        };
        let mut process = match self.process.take() {
            Some(process) => process,
            None => self.begin(Process::with_adapter(&self.adapter)?)?,
        };
        let start = Instant::now();
        let response = process.exchange(Some(request), limit, &self.cancel, exec)?;
        log::trace!("{} took {:.1?}", <&str>::from(request), start.elapsed());
        self.process = Some(process);
        value_of(response)
    }

    /// Runs a loaded build on freshly reset bindings.
    pub(crate) fn run_once(&mut self, build: Build) -> Result<()> {
        self.ask::<()>(&SweepRequest::Reset(build), None)?;
        let request = SweepRequest::Measure { build, timed: Timed::Whole, runs: 1 };
        self.ask::<serde::de::IgnoredAny>(&request, None).map(drop)
    }
}
