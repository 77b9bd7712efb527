//! Programs that a spec names. They run only in the child process, and only during a run.

mod arrays;
mod dependencies;

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
pub(crate) use arrays::{ArrayCommands, Arrays};
pub(crate) use dependencies::Dependencies;
use parking_lot::Mutex;
use process_wrap::std::{ChildWrapper, CommandWrap};

use super::expression::{self, Location};
use super::limits::MAX_RENDERED_BYTES;
use super::protocol::Response;
use crate::base::units;

const ERROR_LINES_KEPT: usize = 6;
const ERROR_BYTES_KEPT: u64 = 1500;
/// Of what a command prints, together.
const MAX_PRINTED_BYTES: u64 = 256 << 20;

/// The command that is running, with whatever it has started.
static RUNNING: Mutex<Option<Box<dyn ChildWrapper>>> = Mutex::new(None);

pub(crate) struct Command {
    /// Each is a template of the parameters.
    pub words: Vec<String>,
    pub place: Location,
    /// Files and folders that it reads without naming them.
    pub depends: Vec<PathBuf>,
    pub timeout_seconds: f64,
}

/// Ends the running command, before this process ends.
pub(crate) fn stop() {
    RUNNING.lock().take().map(|mut running| running.kill());
}

impl Command {
    /// As it would be typed in a shell.
    pub(crate) fn text(&self) -> String {
        let words = self.words.iter().map(String::as_str);
        shlex::try_join(words).unwrap_or_else(|_| format!("{:?}", self.words))
    }

    /// The parameters that its words use.
    pub(crate) fn names(&self) -> Vec<String> {
        self.words.iter().flat_map(|word| expression::template_names(word)).collect()
    }

    pub(crate) fn render(&self, scope: &minijinja::Value) -> Result<Vec<String>> {
        // Only a tag is rendered, since `{#` and `{%` are common in shell commands.
        let render = |word: &String| match word.contains("{{") {
            true => expression::render(word, scope, &self.place),
            false => Ok(word.clone()),
        };
        self.words.iter().map(render).collect()
    }

    /// Runs the rendered `words` and then `paths` in `folder`, and returns the start of its output.
    pub(crate) fn run(&self, words: &[String], paths: &[&Path], folder: &Path) -> Result<Vec<u8>> {
        Response::Running.send()?;
        let outcome = run(words, paths, folder, self.timeout_seconds);
        RUNNING.lock().take().filter(|_| outcome.is_err()).map(|mut running| running.kill());
        Response::Ran.send()?;
        outcome.map_err(|error| self.place.error(format_args!("{error:#}")))
    }
}

fn run(words: &[String], paths: &[&Path], folder: &Path, timeout_seconds: f64) -> Result<Vec<u8>> {
    let name = &words[0];
    // Systems differ in which folder a relative program is taken from.
    let program = if name.contains(['/', '\\']) { folder.join(name) } else { name.into() };
    // Files, unlike pipes, never fill up and are not held open by what the command leaves behind.
    let (mut output, mut errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut command = std::process::Command::new(program);
    command.args(&words[1..]).args(paths).current_dir(folder);
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::std::ProcessGroup::leader());
    #[cfg(windows)]
    command.wrap(process_wrap::std::JobObject);
    let start = Instant::now();
    RUNNING.lock().replace(command.spawn().with_context(|| format!("cannot start {name}"))?);
    let status = loop {
        if let Some(status) = RUNNING.lock().as_mut().context("cancelled")?.try_wait()? {
            break status;
        }
        ensure!(
            start.elapsed().as_secs_f64() <= timeout_seconds,
            "{name} did not end within its timeout of {}",
            units::quantity(timeout_seconds, "s")
        );
        let printed = output.metadata()?.len() + errors.metadata()?.len();
        let limit = units::quantity(MAX_PRINTED_BYTES as f64, "B");
        ensure!(printed <= MAX_PRINTED_BYTES, "{name} printed more than the limit of {limit}");
        std::thread::sleep(
            (start.elapsed() / 50).clamp(Duration::from_micros(500), Duration::from_millis(20)),
        );
    };
    let mut bytes = Vec::new();
    if !status.success() {
        errors.seek(std::io::SeekFrom::Start(
            errors.metadata()?.len().saturating_sub(ERROR_BYTES_KEPT),
        ))?;
        errors.read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let mut lines: Vec<_> = text.lines().rev().filter(|line| !line.trim().is_empty()).collect();
        lines.truncate(ERROR_LINES_KEPT);
        // The last line usually says why, and a table has room for only the first.
        let why = lines.first().map(|line| format!(": {}", line.trim())).unwrap_or_default();
        let before: String =
            lines.iter().skip(1).rev().map(|line| format!("\n      > {line}")).collect();
        anyhow::bail!("{name} failed ({status}){why}{before}");
    }
    output.rewind()?;
    output.take(MAX_RENDERED_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
