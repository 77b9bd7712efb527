//! The five built-in workloads, and users' own kernels.

pub mod custom;
pub mod fft;
pub mod generate;
pub mod knn;
pub mod primitives;
pub mod simjoin;
pub mod tiles;
