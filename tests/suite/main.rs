//! Every integration test, in one binary because linking each would take long.

mod cli;
mod compare;
mod custom;
mod custom_commands;
mod custom_outputs;
mod custom_passes;
mod custom_projects;
mod custom_sources;
mod custom_textures;
mod dispatch;
mod engine;
#[cfg(unix)]
mod faults;
mod fft;
mod formats;
mod gate;
mod hazards;
mod headlines;
mod heatmap;
mod images;
mod import;
mod import_damage;
mod inputs;
mod knn;
mod layers;
mod limits;
mod outputs;
mod primitives;
mod privacy;
mod shaders;
mod simjoin;
mod simulator;
mod simulator_built_ins;
mod simulator_functions;
mod simulator_generated;
mod simulator_support;
mod snapshots;
mod support;
mod tiles;
mod ui;
#[cfg(target_os = "linux")]
mod window;
