//! The product without a front end: the registry, saved runs, and the actions that the window and
//! the command line both call.

mod command_line;
pub mod compare;
mod export;
mod home;
mod pending_outputs;
pub mod recorded;
mod registry;
mod run;
pub(crate) mod saved_runs;
mod store;

pub(crate) use command_line::command_line;
pub(crate) use export::Export;
pub use home::Home;
pub use registry::declaration;
pub use registry::{PRESENTERS, WORKLOADS};
pub(crate) use registry::{SUITE, declarations, suite};
pub(crate) use run::{Ended, Run};
use store::Store;
