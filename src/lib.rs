//! Times, verifies and compares GPU compute kernels. `docs/architecture.md` maps the modules.

// These panic when the reader of a pipe has gone.
#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod ceiling;
pub mod cli;
pub mod compare;
pub mod engine;
pub mod figure;
pub mod files;
pub mod gpu;
pub mod host;
pub mod import;
pub mod input;
pub mod outcome;
pub mod recorded;
pub mod report;
pub mod samples;
pub mod saved_runs;
pub mod scorecard;
pub mod stats;
pub mod table;
pub mod ui;
pub mod units;
pub mod workloads;

/// A large result is millions of small allocations from many threads, which the system's allocator
/// makes queue for pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
