//! What a workload supplies to show its own results.

use super::figure::Figure;
use crate::report::{Declared, Selection};

pub trait Presenter: Declared {
    /// The figures for these cases, most informative first. The cases may be few, imported or not `ok`.
    fn figures(&self, cases: &Selection<'_>) -> Vec<Figure>;

    /// What the cases show, as short clauses such as "GPU wins from n = 512".
    fn findings(&self, cases: &Selection<'_>) -> Vec<String>;
}

/// The workloads that the caller knows, in the order that they are listed.
pub(crate) type Presenters<'a> = &'a [&'a dyn Presenter];

pub(super) fn find<'a>(presenters: Presenters<'a>, workload: &str) -> Option<&'a dyn Presenter> {
    presenters.iter().copied().find(|presenter| presenter.declaration().id == workload)
}
