//! What differs around the cases: the environment, and the speed of the machine itself.

use indexmap::IndexMap;

use crate::report::{Probes, Report};
use crate::stats::Summary;
use crate::units;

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

/// Whether the whole machine moved, from the probes of both runs.
pub fn machine(baseline: &Report, candidate: &Report) -> Option<(bool, String)> {
    type Speed = fn(&Probes) -> Option<f64>;
    // Each with the change that it shows from run to run on a quiet machine.
    let probes: [(&str, Speed, f64); 4] = [
        ("GPU arithmetic", |probes| probes.flop_rate, 0.04),
        ("GPU bandwidth", |probes| probes.bandwidth, 0.04),
        ("dispatch", |probes| probes.latency_seconds.map(f64::recip), 0.4),
        ("the CPU", |probes| probes.cpu_seconds.map(f64::recip), 0.15),
    ];
    let (mut compared, mut moved) = (false, Vec::new());
    for (name, speed, usual) in probes {
        let of = |report: &Report| Summary::of(report.probes.iter().filter_map(speed));
        let Some((before, after)) = of(baseline).zip(of(candidate)) else { continue };
        compared = true;
        let ratio = after.median / before.median;
        let apart = after.high < before.low || after.low > before.high;
        if apart && ratio.ln().abs() > usual {
            let (by, way) = if ratio < 1.0 { (1.0 / ratio, "slower") } else { (ratio, "faster") };
            let by = if by < 2.0 {
                format!("{:.0}%", (by - 1.0) * 100.0)
            } else {
                units::quantity(by, "x")
            };
            moved.push(format!("{name} is {by} {way}"));
        }
    }
    compared.then(|| match moved.is_empty() {
        true => (
            false,
            "The probes of both runs agree, so the machine as a whole did not move.".to_owned(),
        ),
        false => (true, format!("The machine itself moved: {}.", moved.join(", "))),
    })
}
