//! The simjoin workload.
