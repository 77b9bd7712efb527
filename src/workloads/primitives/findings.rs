//! The headline numbers of an adapter, in words.

use super::Op;
use super::figures::{is_swept, of_op};
use super::matmul::{Method, Tile};
use crate::ceiling::{Arithmetic, Ceilings};
use crate::report::{Case, Selection};
use crate::units::quantity;

pub fn of(cases: &Selection<'_>) -> Vec<String> {
    let ceilings = Ceilings::of(cases.report);
    let mut clauses = Vec::new();
    if cases.iter().any(|case| Op::of(case).is_some_and(Op::is_vector)) {
        clauses
            .extend(ceilings.bandwidth().map(|rate| format!("memory {}", quantity(rate, "B/s"))));
    }
    if !of_op(cases, Op::Fma).cases.is_empty() {
        let peak = ceilings.flop_rate(Arithmetic::F32);
        clauses.extend(peak.map(|rate| format!("f32 peak {}", quantity(rate, "FLOP/s"))));
    }
    let matmuls = of_op(cases, Op::Matmul);
    let rates = [Method::Tuned, Method::F16x3, Method::F16, Method::Cpu].map(|method| {
        let (rate, _) = fastest(&matmuls.variant(method.variant()).filter(|case| !is_swept(case)))?;
        Some(format!("{} {}", method.variant(), quantity(rate, "FLOP/s")))
    });
    let rates: Vec<_> = rates.into_iter().flatten().collect();
    if !rates.is_empty() {
        clauses.push(format!("matmul reaches {}", rates.join(", ")));
    }
    clauses.extend(best_tile(&matmuls));
    let latency = of_op(cases, Op::Dispatch).iter().filter_map(Case::seconds).reduce(f64::min);
    clauses.extend(latency.map(|seconds| format!("a dispatch takes {}", quantity(seconds, "s"))));
    clauses
}

fn fastest<'a>(cases: &Selection<'a>) -> Option<(f64, &'a Case)> {
    cases
        .iter()
        .filter_map(|case| Some((case.metric("flop_rate")?, case)))
        .max_by(|a, b| a.0.total_cmp(&b.0))
}

/// The sweep's winner, beside the automatic choice for the same problem.
fn best_tile(matmuls: &Selection<'_>) -> Option<String> {
    let (rate, best) = fastest(&matmuls.filter(is_swept))?;
    let tile = Tile::of_key(&best.key, Method::of_variant(&best.key.variant)?).ok()??;
    let Tile { m, n, k, part_m, part_n } = tile;
    let automatic =
        matmuls.iter().find(|case| !is_swept(case) && tile.add_to(case.key.clone()) == best.key);
    let share = automatic.and_then(|case| case.metric("flop_rate")).map(|chosen| {
        format!(", and the automatic choice has {} of its speed", quantity(chosen / rate, "%"))
    });
    Some(format!(
        "the best tile is {m}×{n}×{k} in parts of {part_m}×{part_n}{}",
        share.unwrap_or_default()
    ))
}
