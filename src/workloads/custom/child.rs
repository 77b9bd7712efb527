//! The parent's hold on the child process: it gives orders, and ends a child that does not answer.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::protocol::{Answer, Briefing, Order};
use crate::engine::Exec;
use crate::outcome::Cancel;
use crate::{skip, units};

/// The program to start as the child, for one that embeds this library. By default, this one.
pub static CHILD_PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// How often Cancel is looked at, and the longest that the window's frames wait for a kernel.
const GLANCE: Duration = Duration::from_millis(25);
/// For whatever is not the user's kernel running: starting, compiling and comparing.
const LEAST_PATIENCE_SECONDS: f64 = 120.0;

struct Process {
    child: Option<std::process::Child>,
    answers: Receiver<Answer<Box<RawValue>>>,
}

impl Process {
    fn start() -> Result<Self> {
        let program = CHILD_PROGRAM.get().cloned().map_or_else(std::env::current_exe, Ok)?;
        let mut command = Command::new(program);
        command.args(["shader", "serve"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().context("cannot start the process that runs shaders")?;
        let lines = BufReader::new(child.stdout.take().context("no pipe")?).split(b'\n');
        let (sender, answers) = channel();
        std::thread::spawn(move || {
            let lines = lines.map_while(Result::ok);
            let mut answers = lines.filter_map(|line| serde_json::from_slice(&line).ok());
            answers.try_for_each(|answer| sender.send(answer))
        });
        Ok(Self { child: Some(child), answers })
    }

    fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        // A child that has ended is noticed when it does not answer.
        self.child.as_mut().and_then(|child| child.stdin.as_mut()?.write_all(line.as_bytes()).ok());
        Ok(())
    }

    /// An error means that the process is of no further use.
    fn exchange(
        &mut self,
        message: &impl Serialize,
        (doing, seconds): (&str, f64),
        cancel: &Cancel,
        exec: Option<&mut Exec<'_>>,
    ) -> Result<Answer<Box<RawValue>>> {
        let mut first_glance =
            || self.send(message).map(|()| (Instant::now(), self.answers.recv_timeout(GLANCE)));
        let (start, mut answer) = match exec {
            Some(exec) => exec.apart_from_frames(first_glance)??,
            None => first_glance()?,
        };
        while matches!(answer, Err(RecvTimeoutError::Timeout)) {
            cancel.check()?;
            if start.elapsed().as_secs_f64() > seconds {
                bail!(
                    "{doing} did not end within the timeout of {}",
                    units::quantity(seconds, "s")
                );
            }
            answer = self.answers.recv_timeout(GLANCE);
        }
        match answer {
            Ok(Answer::Broken(reason)) => Err(anyhow!(reason)),
            Ok(answer) => Ok(answer),
            Err(_) => {
                let status = self.child.as_mut().context("no child")?.wait()?;
                bail!("{doing} took its process down ({status})")
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().ok();
            // A driver can take seconds to let go, and Cancel must not wait for that.
            std::thread::spawn(move || child.wait());
        }
    }
}

/// A child process that is started again whenever it has had to be ended.
pub struct Child {
    briefing: Briefing,
    timeout_seconds: f64,
    cancel: Cancel,
    process: Option<Process>,
}

impl Child {
    pub fn new(briefing: Briefing, timeout_seconds: f64, cancel: &Cancel) -> Self {
        Self { briefing, timeout_seconds, cancel: cancel.clone(), process: None }
    }

    /// With `exec`, the window's frames stay off the GPU while a short order is carried out.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        order: &Order,
        exec: Option<&mut Exec<'_>>,
    ) -> Result<T> {
        self.cancel.check()?;
        let patience = self.timeout_seconds.max(LEAST_PATIENCE_SECONDS);
        let limit = match order {
            Order::Measure { .. } => ("the kernel", self.timeout_seconds),
            Order::RunReference => ("the reference", patience),
            Order::Check(_) | Order::Prepare { .. } => ("compiling", patience),
            Order::Reset | Order::Verify | Order::Picture { .. } => ("verifying", patience),
        };
        let mut process = match self.process.take() {
            Some(process) => process,
            None => {
                let mut process = Process::start()?;
                process.exchange(&self.briefing, ("starting", patience), &self.cancel, None)?;
                process
            }
        };
        let answer = process.exchange(order, limit, &self.cancel, exec)?;
        self.process = Some(process);
        match answer {
            Answer::Done(value) => Ok(serde_json::from_str(value.get())?),
            Answer::Skipped(reason) => skip!("{reason}"),
            Answer::Failed(reason) | Answer::Broken(reason) => Err(anyhow!(reason)),
        }
    }
}
