//! What a workload supplies to show its own results.

use super::figure::Figure;
use crate::report::{Declared, Selection};

pub trait Presenter: Declared {
    /// The figures for these cases, most telling first. The cases may be few, imported or not `ok`.
    fn figures(&self, cases: &Selection<'_>) -> Vec<Figure>;

    /// What the cases show, as short clauses such as "GPU wins from n = 512".
    fn findings(&self, cases: &Selection<'_>) -> Vec<String>;
}
