//! What differs between two runs apart from their outcomes: the environment, settings, kernels and inputs.

use indexmap::IndexMap;

use crate::report::{Case, Report};

/// Each fact that differs, as "Driver: 570 → 580".
pub(crate) fn differences(baseline: &Report, candidate: &Report) -> Vec<String> {
    let facts = |report: &Report| {
        let mut facts: IndexMap<_, _> = report.header.environment.facts().into_iter().collect();
        if let Some(spec) = &report.header.spec {
            facts.insert("Seed".to_owned(), spec.seed.to_string());
            facts.insert(
                "Cache".to_owned(),
                if spec.cold_cache { "cold" } else { "warm" }.to_owned(),
            );
        }
        facts
    };
    let after = facts(candidate);
    let differing = |(label, before): (String, String)| {
        after
            .get(&label)
            .filter(|after| **after != before)
            .map(|after| format!("{label}: {before} → {after}"))
    };
    facts(baseline).into_iter().filter_map(differing).collect()
}

/// Whether both are known, and unequal.
pub(crate) fn differ<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
    a.is_some() && b.is_some() && a != b
}

/// What differs about one case, a note each.
pub(crate) fn what_differs((old, new): (&Case, &Case)) -> impl Iterator<Item = String> + use<> {
    // A kernel that stops reading an input has another input hash, though its spec gives the same.
    let input_changed = match old.fingerprints.as_ref().zip(new.fingerprints.as_ref()) {
        Some((old, new)) => old.inputs != new.inputs,
        None => differ(&old.input_hash, &new.input_hash),
    };
    let changes = [
        (differ(&old.kernel_hash, &new.kernel_hash), "kernel changed"),
        (input_changed, "input changed"),
        (differ(&old.clock, &new.clock), "timed on different clocks"),
    ];
    changes.into_iter().filter(|(differs, _)| *differs).map(|(_, note)| note.to_owned())
}
