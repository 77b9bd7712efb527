//! The custom panel.

use super::Extra;

#[derive(Default)]
pub struct Panel {}

impl Extra for Panel {}
