//! A metric over two parameters.

#[derive(Clone, Debug, PartialEq)]
pub struct Heatmap {}
