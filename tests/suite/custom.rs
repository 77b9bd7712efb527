//! The custom workload.
