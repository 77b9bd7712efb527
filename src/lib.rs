//! Times, verifies and compares GPU compute kernels. `docs/architecture.md` maps the modules.

#![warn(unreachable_pub)]
// These panic when the reader of a pipe has gone.
#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod analysis;
pub mod app;
pub mod base;
mod cli;
pub mod engine;
pub mod gpu;
pub mod import;
pub mod input;
pub mod report;
pub mod shader;
pub mod sim;
pub mod ui;
pub mod workloads;

/// The program: the command that its arguments name, or with none, the window.
pub fn main() -> std::process::ExitCode {
    cli::main(ui::launch)
}
