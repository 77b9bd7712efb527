//! Which side wins the search, in a few clauses.

use super::ROLES;
use crate::analysis::crossover;
use crate::base::units;
use crate::report::Selection;

pub(crate) fn all(cases: &Selection<'_>) -> Vec<String> {
    let pairs = crossover::on_real_gpu(&ROLES, cases);
    let Some(largest) = pairs.last().filter(|_| crossover::differ_only_in_size(&ROLES, cases))
    else {
        return Vec::new();
    };
    let n = units::count(largest.case.key.size("n").unwrap_or_default());
    match crossover::winning_sizes(&ROLES, cases).and(crossover::summary(&ROLES, cases)) {
        Some(sizes) => {
            vec![sizes, format!("{} at {n}, host to host", units::quantity(largest.ratio, "x"))]
        }
        None => vec![format!("{} at n = {n}, host to host", largest.verdict())],
    }
}
