//! Which side wins the search, in a few clauses.

use crate::analysis::crossover::{self, HOST_TO_HOST};
use crate::base::units;
use crate::report::Selection;

pub fn all(cases: &Selection<'_>) -> Vec<String> {
    let pairs = crossover::on_real_gpu(cases, HOST_TO_HOST);
    let Some(largest) = pairs.last().filter(|_| crossover::differ_only_in_n(cases)) else {
        return Vec::new();
    };
    let n = units::count(largest.case.key.size("n").unwrap_or_default());
    match crossover::winning_sizes(cases, HOST_TO_HOST).and(crossover::summary(cases, HOST_TO_HOST))
    {
        Some(sizes) => {
            vec![sizes, format!("{} at {n}, host to host", units::quantity(largest.ratio, "x"))]
        }
        None => vec![format!("{} at n = {n}, host to host", largest.verdict())],
    }
}
