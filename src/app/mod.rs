//! The product without a front end: the registry, saved runs, and the actions that the window and
//! the command line both call.

mod command_line;
pub mod recorded;
mod registry;
pub mod saved_runs;

pub use command_line::command_line;
pub use registry::{PRESENTERS, SUITE, WORKLOADS, declaration, declarations, suite};
