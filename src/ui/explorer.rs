//! Lets the user choose what to plot, for any workload.

use super::panels::Extra;

/// Shown on the panel of every workload that is not built in; other panels may embed it.
#[derive(Default)]
pub struct Explorer {}

impl Extra for Explorer {}
