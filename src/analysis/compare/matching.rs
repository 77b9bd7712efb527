//! Which cases of two results are the same case.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

use crate::report::{Case, CaseKey, Report};

/// Each case's index in the baseline and in the candidate, unless the two have nothing in common.
pub(crate) fn by_key(baseline: &Report, candidate: &Report) -> Result<Vec<[Option<usize>; 2]>> {
    let pairs = pair_up(baseline, candidate);
    // A run that died before it reached the baseline's cases is still a run of them.
    let planned_alike = || {
        let planned: HashSet<_> = candidate.header.planned.iter().collect();
        baseline.cases.iter().any(|case| planned.contains(&case.key))
    };
    ensure!(
        pairs.iter().any(|pair| pair[0].and(pair[1]).is_some()) || planned_alike(),
        "the two results have no case in common: the baseline has {}, and the candidate has {}",
        example(baseline),
        example(candidate)
    );
    Ok(pairs)
}

/// Cases that share a key pair up in order.
fn pair_up(baseline: &Report, candidate: &Report) -> Vec<[Option<usize>; 2]> {
    let mut unmatched: HashMap<&CaseKey, Vec<usize>> =
        HashMap::with_capacity(candidate.cases.len());
    for (index, case) in candidate.cases.iter().enumerate().rev() {
        unmatched.entry(&case.key).or_default().push(index);
    }
    let partner = |(index, case): (usize, &Case)| {
        [Some(index), unmatched.get_mut(&case.key).and_then(Vec::pop)]
    };
    let mut pairs: Vec<_> = baseline.cases.iter().enumerate().map(partner).collect();
    let mut added: Vec<_> = unmatched.into_values().flatten().collect();
    added.sort_unstable();
    pairs.extend(added.into_iter().map(|index| [None, Some(index)]));
    pairs
}

fn example(report: &Report) -> String {
    report
        .cases
        .first()
        .map_or_else(|| "none".to_owned(), |case| format!("cases such as \"{}\"", case.key))
}
