//! The product without a front end: the registry, saved runs, and the actions that the window and
//! the command line both call.

mod command_line;
pub mod compare;
mod home;
mod pending_outputs;
pub mod recorded;
mod registry;
mod run;
pub mod saved_runs;
mod store;

pub use command_line::command_line;
pub use home::Home;
pub use registry::{PRESENTERS, SUITE, WORKLOADS, declaration, declarations, suite};
pub use run::{Ended, Run};
use store::Store;
