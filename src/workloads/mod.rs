//! The workloads, and the contract between them and the engine.

mod contract;
pub mod crossover;
pub mod custom;
mod declaration;
pub mod fft;
pub mod generate;
pub mod knn;
pub mod primitives;
pub mod simjoin;
pub mod tiles;
mod verification;

pub use contract::{Cost, Request, Session, Span, Trial, Workload};
pub use declaration::{Declaration, OptionKind, Side, Variant, WorkloadOption};
pub use verification::{Verification, sample_indices};

/// Every workload, in the order of the side bar.
pub static ALL: &[&dyn Workload] = &[
    &knn::Knn,
    &simjoin::Simjoin,
    &primitives::Primitives,
    &fft::Fft,
    &tiles::Tiles,
    &custom::Custom,
];

pub fn find(id: &str) -> Option<&'static dyn Workload> {
    ALL.iter().copied().find(|workload| workload.declaration().id == id)
}

/// The name under which the built-in workloads run together.
pub const SUITE: &str = "all";

/// A job with default options for each workload of the suite.
pub fn suite() -> Vec<crate::report::Job> {
    let declarations = ALL.iter().map(|workload| workload.declaration());
    declarations
        .filter(|declared| declared.in_suite)
        .map(|declared| crate::report::Job::new(declared.id))
        .collect()
}
