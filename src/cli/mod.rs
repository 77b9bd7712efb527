//! The command line. Results go to standard output, and everything else to standard error.

/// Like `eprintln!`, but a reader that has gone, such as `head`, does not end the command.
macro_rules! message {
    ($($message:tt)*) => {{
        use std::io::Write as _;
        let message = format!($($message)*);
        writeln!(std::io::stderr(), "{}", $crate::analysis::table::escape_controls(&message)).ok();
    }};
}

mod adapters;
mod check;
mod compare;
mod flags;
mod history;
mod plot;
mod rerun;
mod run;
mod shader;
mod show;
mod train;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};

use crate::analysis::table::{escape_controls, one_line};
use crate::app::Home;
use crate::report::Report;

/// Times, verifies and compares GPU compute kernels. With no command, opens the window.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Arguments {
    /// Results or inputs to open in the window
    files: Vec<PathBuf>,
    /// The window's adapter, by part of its name
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    #[command(subcommand)]
    command: Option<CliCommand>,
}

#[derive(Subcommand)]
enum CliCommand {
    /// List the GPU adapters and what each can do
    Adapters,
    /// Measure and verify a workload
    Run(run::Arguments),
    /// Measure the cases of a result again, with the same seeds and inputs
    Rerun(rerun::Arguments),
    /// Print a result
    Show(show::Arguments),
    /// Save a figure of a result as PNG or SVG
    Plot(plot::Arguments),
    /// Say what got slower or wrong between two results, or what changed between images
    Compare(compare::Arguments),
    /// Follow one case through a folder of results
    History(history::Arguments),
    /// Learn the twiddles of a butterfly network, and save them as a checkpoint
    Train(train::Arguments),
    /// Work with a shader of your own
    #[command(subcommand)]
    Shader(shader::Action),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Markdown,
}

/// How a command that did its job ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Success = 0,
    /// A wrong or failed case, or a regression.
    Finding = 1,
}

/// `open_window` takes the files to open and the adapter, and is called if no command is given.
pub(crate) fn main(open_window: fn(Vec<PathBuf>, Option<String>) -> Result<()>) -> ExitCode {
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // Mesa's layer for ordering adapters would print an error, and we order them ourselves.
        // SAFETY: no other thread has started yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    let arguments = Arguments::parse();
    let outcome = match arguments.command {
        None => open_window(arguments.files, arguments.adapter).map(|()| Exit::Success),
        Some(command) => {
            env_logger::Builder::from_env(
                env_logger::Env::new().default_filter_or("kernelscope=warn"),
            )
            .init();
            execute(command)
        }
    };
    match outcome {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            print_error(&error);
            ExitCode::from(2)
        }
    }
}

fn print_error(error: &anyhow::Error) {
    // A message may quote a file, and has line breaks where it quotes a shader.
    let lines: Vec<_> = format!("{error:#}").lines().map(one_line).collect();
    message!("error: {}", lines.join("\n"));
}

fn execute(command: CliCommand) -> Result<Exit> {
    match command {
        CliCommand::Adapters => adapters::execute(),
        CliCommand::Run(arguments) => run::execute(arguments),
        CliCommand::Rerun(arguments) => rerun::execute(arguments),
        CliCommand::Compare(arguments) => compare::execute(&arguments),
        CliCommand::History(arguments) => history::execute(&arguments),
        CliCommand::Show(arguments) => show::execute(&arguments),
        CliCommand::Plot(arguments) => plot::execute(&arguments),
        CliCommand::Train(arguments) => train::execute(&arguments),
        CliCommand::Shader(action) => shader::execute(action),
    }
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(escape_controls(text).as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Opens a result, and says what had to be left out of it.
fn open(path: &Path) -> Result<Report> {
    let report = Home::locate().open(path)?;
    for note in &report.notes {
        message!("note: {}: {}", path.display(), one_line(note));
    }
    Ok(report)
}
