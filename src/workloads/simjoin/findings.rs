//! Is the GPU faster here, and does it give the same answer?

use super::{ROLES, by_threshold, verify_step};
use crate::analysis::crossover::{self, SpeedUp};
use crate::base::units;
use crate::report::{Case, CaseKey, Selection};

pub(crate) fn all(cases: &Selection<'_>) -> Vec<String> {
    let mut clauses = winners(&by_threshold(cases));
    clauses.extend([parity(cases), rounding(cases), verifying(cases)].into_iter().flatten());
    clauses
}

/// The variant's join at every threshold that the run set out to measure, if all are `ok`.
fn every_join<'a>(cases: &Selection<'a>, variant: &str) -> Option<Vec<&'a Case>> {
    let is_join = |key: &CaseKey| {
        key.workload == super::ID && key.variant == variant && key.params.contains_key("threshold")
    };
    let joins: Vec<_> = cases.iter().filter(|case| is_join(&case.key)).collect();
    let is_pending = cases.report.pending().into_iter().any(is_join);
    (!is_pending && joins.iter().all(|case| case.is_ok())).then_some(joins)
}

fn parity(cases: &Selection<'_>) -> Option<String> {
    every_join(cases, "cpu")?;
    Some(match every_join(cases, "gpu")?[..] {
        [] => return None,
        [only] => {
            format!("{} on both", units::counted(only.metric("pairs")? as i64, "identical pair"))
        }
        _ => "identical pairs at every threshold".to_owned(),
    })
}

fn rounding(cases: &Selection<'_>) -> Option<String> {
    let rounded = cases.variant("gpu-f32").filter(Case::is_ok);
    let shares = rounded
        .iter()
        .filter_map(|case| Some((case.metric("differing_share")?, case.key.number("threshold")?)));
    let (share, t) = shares.max_by(|a, b| a.0.total_cmp(&b.0))?;
    if share > 0.0 {
        Some(format!("f32 alone changes {} of the pairs at t = {t}", units::quantity(share, "%")))
    } else {
        every_join(cases, "gpu-f32").map(|_| "f32 alone finds the same pairs".to_owned())
    }
}

fn verifying(cases: &Selection<'_>) -> Option<String> {
    let cases = verify_step(cases);
    let ratio = |pairs: Vec<SpeedUp<'_>>| Some(units::quantity(pairs.first()?.ratio, "x"));
    let resident = ratio(crossover::on_real_gpu(&ROLES, &cases))?;
    let uploaded = ratio(crossover::speed_ups(&ROLES, &cases, "gpu-upload", "seconds"));
    let uploaded =
        uploaded.map(|ratio| format!(" ({ratio} with the pairs' upload)")).unwrap_or_default();
    Some(format!("GPU verifies at {resident} the speed of all cores without transfers{uploaded}"))
}

/// Who wins the join, and by how much, at which thresholds. A range spans no unmeasured one.
fn winners(joins: &[(f64, Selection<'_>)]) -> Vec<String> {
    let pairs: Vec<_> =
        joins.iter().map(|(t, cases)| (*t, crossover::on_real_gpu(&ROLES, cases).pop())).collect();
    let outcome = |(_, pair): &(f64, Option<SpeedUp<'_>>)| pair.map(|pair| pair.winner());
    let clause = |run: &[(f64, Option<SpeedUp<'_>>)]| {
        let (high, low) = (run[0].0, run[run.len() - 1].0);
        let lead =
            run.iter().filter_map(|(_, pair)| Some(pair.as_ref()?.lead())).fold(1.0, f64::max);
        let (place, by) = match run.len() {
            1 => (format!("at t = {low}"), "by"),
            _ => (format!("from t = {low} to {high}"), "by up to"),
        };
        Some(match outcome(&run[0])?.map(crossover::name) {
            Some(side) => {
                format!("{side} wins the join {place}, {by} {}", units::quantity(lead, "x"))
            }
            None => format!("CPU and GPU join within noise of each other {place}"),
        })
    };
    pairs.chunk_by(|a, b| outcome(a) == outcome(b)).filter_map(clause).collect()
}
