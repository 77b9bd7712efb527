//! Every integration test, in one binary because linking each would take long.

mod custom;
mod engine;
mod fft;
mod heatmap;
mod import;
mod inputs;
mod knn;
mod primitives;
mod shaders;
mod simjoin;
mod support;
mod tiles;
