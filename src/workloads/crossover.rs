//! Where a workload's `gpu` variant overtakes its `cpu` one.

use std::collections::HashMap;

use crate::report::{Case, CaseKey, Selection};

/// The time with transfers where the case has them, which is the fair match for the CPU's.
pub fn host_to_host(case: &Case) -> Option<f64> {
    case.metric("host_seconds").or_else(|| case.seconds())
}

/// For each case of `variant` that has a `cpu` twin: its index, its value of the parameter `size`,
/// and the twin's time over its own. In order of size.
pub fn speed_ups(
    cases: &Selection<'_>,
    variant: &str,
    size: &str,
    time: impl Fn(&Case) -> Option<f64>,
) -> Vec<(usize, f64, f64)> {
    let by_key: HashMap<_, _> = cases.variant("cpu").iter().map(|case| (&case.key, case)).collect();
    let ratio = |&(id, case): &(usize, &Case)| {
        let twin = by_key.get(&CaseKey { variant: "cpu".to_owned(), ..case.key.clone() })?;
        Some((id, case.key.number(size)?, twin.seconds()? / time(case)?))
    };
    let mut ratios: Vec<_> = cases.variant(variant).cases.iter().filter_map(ratio).collect();
    ratios.sort_by(|a, b| a.1.total_cmp(&b.1));
    ratios
}

/// The least value of the parameter `size` from which the GPU always wins, host to host.
pub fn of(cases: &Selection<'_>, size: &str) -> Option<f64> {
    let ratios = speed_ups(cases, "gpu", size, host_to_host);
    ratios.iter().rev().take_while(|(.., ratio)| *ratio > 1.0).last().map(|(_, size, _)| *size)
}
