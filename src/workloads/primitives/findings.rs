//! The headline numbers of an adapter, in words.

use indexmap::IndexMap;

use super::Op;
use super::figures::{is_swept, of_op, shape_name};
use super::matmul::{Method, TILE_PARAMETERS, Tile};
use crate::analysis::ceiling::{Arithmetic, Ceilings};
use crate::analysis::figure::ranking::{Ranking, tied_text};
use crate::base::units::quantity;
use crate::report::{Case, Selection};

pub(crate) fn of(cases: &Selection<'_>) -> Vec<String> {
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
    clauses.extend(matmul_rates(&matmuls));
    clauses.extend(best_tile(&matmuls));
    let latency = of_op(cases, Op::Dispatch).iter().filter_map(Case::seconds).reduce(f64::min);
    clauses.extend(latency.map(|seconds| format!("a dispatch takes {}", quantity(seconds, "s"))));
    clauses
}

/// Each method's best rate, with its shape, since the methods need not peak at the same one.
fn matmul_rates(matmuls: &Selection<'_>) -> Option<String> {
    let best = |method: Method| {
        let cases = matmuls.variant(method.variant()).filter(|case| !is_swept(case));
        let best = Ranking::of(cases.cases, &matmuls.report.metric("flop_rate")).best()?;
        Some((
            shape_name(best.case)?,
            format!("{} {}", method.variant(), quantity(best.value, "FLOP/s")),
        ))
    };
    let methods = [Method::Tuned, Method::F16x3, Method::F16, Method::Cpu];
    let mut by_shape = IndexMap::<_, Vec<_>>::new();
    for (shape, rate) in methods.into_iter().filter_map(best) {
        by_shape.entry(shape).or_default().push(rate);
    }
    let groups = by_shape.iter().map(|(shape, rates)| format!("{} at {shape}", rates.join(", ")));
    let groups: Vec<_> = groups.collect();
    (!groups.is_empty()).then(|| format!("matmul reaches {}", groups.join(" and ")))
}

/// The winner of the last problem that was swept, beside the automatic choice for that problem.
fn best_tile(matmuls: &Selection<'_>) -> Option<String> {
    let problem = |case: &Case| {
        let mut key = case.key.clone();
        key.params.retain(|name, _| !TILE_PARAMETERS.contains(&name.as_str()));
        key
    };
    let last = problem(matmuls.filter(is_swept).iter().last()?);
    let alternatives = matmuls.filter(|case| problem(case) == last);
    let ranking =
        Ranking::of(alternatives.filter(is_swept).cases, &matmuls.report.metric("seconds"));
    let best = ranking.best()?;
    let Tile { m, n, k, part_m, part_n } =
        Tile::of_key(&best.case.key, Method::of_variant(&last.variant)?).ok()??;
    let automatic = alternatives.iter().find(|case| !is_swept(case)).and_then(Case::seconds);
    let share = automatic.map(|seconds| match best.value / seconds {
        1.0.. => ", but the automatic choice is no slower".to_owned(),
        share => format!(", and the automatic choice has {} of its speed", quantity(share, "%")),
    });
    Some(format!(
        "for {} at {} the best tile{} is {m}×{n}×{k} in parts of {part_m}×{part_n}{}{}",
        last.variant,
        shape_name(best.case)?,
        if matmuls.has_pending() { " so far" } else { "" },
        tied_text(ranking.ties().count()),
        share.unwrap_or_default()
    ))
}
