//! Is the GPU faster here, and does it give the same answer?

use super::{by_threshold, verify_step};
use crate::report::Selection;
use crate::units;

fn metric(cases: &Selection<'_>, variant: &str, name: &str) -> Option<f64> {
    cases.variant(variant).iter().filter(|case| case.is_ok()).find_map(|case| case.metric(name))
}

/// How many times faster than `cpu` the variant is.
fn speed_up(cases: &Selection<'_>, variant: &str) -> Option<f64> {
    Some(metric(cases, "cpu", "seconds")? / metric(cases, variant, "seconds")?)
}

pub fn all(cases: &Selection<'_>) -> Vec<String> {
    let joins = by_threshold(cases);
    let mut clauses = winners(&joins);
    let gpu: Vec<_> =
        joins.iter().filter_map(|(t, cases)| Some((t, metric(cases, "gpu", "pairs")?))).collect();
    match gpu[..] {
        [(_, pairs)] if joins.len() == 1 => {
            clauses.push(format!("{} on both", units::counted(pairs as i64, "identical pair")));
        }
        [_, _, ..] if gpu.len() == joins.len() => {
            clauses.push("identical pairs at every threshold".to_owned());
        }
        _ => {}
    }
    let rounded = cases.variant("gpu-f32");
    let share = |case: &&crate::report::Case| case.metric("differing_share").unwrap_or_default();
    if let Some(worst) =
        rounded.iter().filter(|case| case.is_ok()).max_by(|a, b| share(a).total_cmp(&share(b)))
    {
        clauses.push(match worst.key.number("threshold").filter(|_| share(&worst) > 0.0) {
            Some(t) => format!(
                "f32 alone changes {} of the pairs at t = {t}",
                units::quantity(share(&worst), "%")
            ),
            None => "f32 alone finds the same pairs".to_owned(),
        });
    }
    let verify = verify_step(cases);
    if let Some(ratio) = speed_up(&verify, "gpu") {
        let uploaded = speed_up(&verify, "gpu-upload")
            .map(|ratio| format!(" ({} with the upload)", units::quantity(ratio, "x")));
        let ratio = units::quantity(ratio, "x");
        clauses.push(format!(
            "GPU verifies at {ratio} the speed of all cores{}",
            uploaded.unwrap_or_default()
        ));
    }
    clauses
}

/// Who wins the join, and by how much, at which thresholds.
fn winners(joins: &[(f64, Selection<'_>)]) -> Vec<String> {
    const LEVEL: f64 = 1.05;
    let ratios: Vec<_> =
        joins.iter().filter_map(|(t, cases)| Some((*t, speed_up(cases, "gpu")?))).collect();
    let outcome = |ratio: f64| match ratio {
        _ if ratio > LEVEL => "GPU wins the join",
        _ if ratio < 1.0 / LEVEL => "CPU wins the join",
        _ => "CPU and GPU join equally fast",
    };
    let clause = |run: &[(f64, f64)]| {
        let ((high, ratio), (low, _)) = (run[0], run[run.len() - 1]);
        let lead = run.iter().map(|&(_, ratio)| ratio.max(1.0 / ratio)).fold(1.0, f64::max);
        let (place, by) = match run.len() {
            1 => (format!("at t = {low}"), "by"),
            _ => (format!("from t = {low} to {high}"), "by up to"),
        };
        match lead > LEVEL {
            true => format!("{} {place}, {by} {}", outcome(ratio), units::quantity(lead, "x")),
            false => format!("{} {place}", outcome(ratio)),
        }
    };
    ratios.chunk_by(|a, b| outcome(a.1) == outcome(b.1)).map(clause).collect()
}
