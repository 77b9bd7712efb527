//! The primitives workload.
