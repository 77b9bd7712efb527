//! The tiles workload.
