//! The workloads that the product has. Lower layers are handed them, and name none.

use crate::analysis::Presenter;
use crate::engine::Workload;
use crate::report::{Declaration, Job};
use crate::workloads::{custom, fft, knn, primitives, simjoin, tiles};

macro_rules! register {
    ($($workload:expr),*) => {
        /// In the order of the side bar.
        pub static WORKLOADS: &[&dyn Workload] = &[$(&$workload),*];
        pub static PRESENTERS: &[&dyn Presenter] = &[$(&$workload),*];
    };
}

register!(
    knn::Knn,
    simjoin::Simjoin,
    primitives::Primitives,
    fft::Fft,
    tiles::Tiles,
    custom::Custom
);

/// The name under which the built-in workloads run together.
pub(crate) const SUITE: &str = "all";

pub(crate) fn declarations() -> impl Iterator<Item = &'static Declaration> {
    WORKLOADS.iter().map(|workload| workload.declaration())
}

pub fn declaration(id: &str) -> Option<&'static Declaration> {
    declarations().find(|declaration| declaration.id == id)
}

/// A job with default options for each workload of the suite.
pub(crate) fn suite() -> Vec<Job> {
    declarations()
        .filter(|declared| declared.in_suite)
        .map(|declared| Job::new(declared.id))
        .collect()
}
