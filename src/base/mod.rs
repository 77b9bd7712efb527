//! What every layer may use: units, statistics, safe writes and cancelling.

pub mod colormap;
pub mod files;
pub mod host;
pub mod outcome;
pub mod random;
pub mod stats;
pub mod units;
