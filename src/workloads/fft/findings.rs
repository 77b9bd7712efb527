//! What the cases show, in a few clauses.

use super::figures::{batch, length, length_sweep};
use super::sweep::Method;
use super::{NETWORK_ERROR, RELATIVE_ERROR};
use crate::report::{Case, CaseKey, Selection};
use crate::workloads::crossover;
use crate::{stats, units};

pub fn all(cases: &Selection<'_>) -> Vec<String> {
    let cases = &cases.filter(Case::is_ok);
    [speed(cases), transfers(cases), error(cases), sincos(cases), learned(cases)]
        .into_iter()
        .flatten()
        .collect()
}

fn greatest<'a>(
    cases: &Selection<'a>,
    value: impl Fn(&Case) -> Option<f64>,
) -> Option<(f64, &'a Case)> {
    cases.iter().filter_map(|case| Some((value(case)?, case))).max_by(|a, b| a.0.total_cmp(&b.0))
}

fn speed(cases: &Selection<'_>) -> Option<String> {
    let sweep = length_sweep(cases);
    let rate = |case: &Case| Some(length(case) as f64 * batch(case) as f64 / case.seconds()?);
    let ours = sweep.variant(Method::Gpu.name());
    let (rate, case) = greatest(&ours, rate).or_else(|| greatest(&sweep, rate))?;
    let rate = match case.metric("bandwidth") {
        Some(bandwidth) => units::quantity(bandwidth, "B/s"),
        None => units::quantity(rate, "points/s"),
    };
    Some(format!("{} reaches {rate} at n = {}", case.key.variant, units::count(length(case))))
}

fn transfers(cases: &Selection<'_>) -> Option<String> {
    let sweep = length_sweep(cases);
    let median = |time: fn(&Case) -> Option<f64>| {
        let ratios = crossover::speed_ups(&sweep, Method::Gpu.name(), "n", time);
        Some(units::quantity(stats::median(ratios.iter().map(|(.., ratio)| *ratio))?, "x"))
    };
    let (resident, moved) = (median(Case::seconds)?, median(crossover::host_to_host)?);
    Some(format!("typically {resident} the CPU's speed, or {moved} with transfers"))
}

fn error(cases: &Selection<'_>) -> Option<String> {
    [Method::Gpu, Method::Cpu].into_iter().find_map(|method| {
        let (error, _) = greatest(&cases.variant(method.name()), |it| it.metric(RELATIVE_ERROR))?;
        Some(format!("{} error at most {}", method.name(), units::quantity(error, "")))
    })
}

fn sincos(cases: &Selection<'_>) -> Option<String> {
    let tabled = length_sweep(cases).variant(Method::Gpu.name());
    let tabled: std::collections::HashMap<_, _> = tabled.iter().map(|it| (&it.key, it)).collect();
    let (factor, _) = greatest(&cases.variant(Method::GpuSincos.name()), |case| {
        let twin =
            tabled.get(&CaseKey { variant: Method::Gpu.name().into(), ..case.key.clone() })?;
        Some(case.metric(RELATIVE_ERROR)? / twin.metric(RELATIVE_ERROR)?)
            .filter(|it| it.is_finite())
    })?;
    Some(format!(
        "the driver's sin and cos make it up to {} as large",
        units::quantity(factor, "x")
    ))
}

fn learned(cases: &Selection<'_>) -> Option<String> {
    let distance = |case: &Case| case.metric(NETWORK_ERROR).and(case.metric(RELATIVE_ERROR));
    let (distance, _) = greatest(cases, distance)?;
    Some(format!("the learned network lies {} from the true FFT", units::quantity(distance, "")))
}
