//! What differs around the cases: the environment and the settings.

use indexmap::IndexMap;

use crate::report::Report;

/// Each fact that differs, as "Driver: 570 → 580".
pub fn differences(baseline: &Report, candidate: &Report) -> Vec<String> {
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
