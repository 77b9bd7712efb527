//! What every layer may use: units, statistics, safe writes and cancelling.

pub(crate) mod colormap;
pub mod files;
pub(crate) mod host;
pub mod outcome;
pub mod random;
pub mod stats;
pub mod units;
