//! What the cases show, in a few clauses.

use super::figures::{batch, length, length_sweep};
use super::sweep::Method;
use super::{NETWORK_ERROR, RELATIVE_ERROR, ROLES};
use crate::analysis::crossover::{self, SpeedUp};
use crate::base::{stats, units};
use crate::report::{Case, CaseKey, Selection, Status};

pub(crate) fn all(cases: &Selection<'_>) -> Vec<String> {
    let ok = &cases.filter(Case::is_ok);
    let clauses = [speed(ok), transfers(ok), error(cases), sincos(cases), learned(cases)];
    clauses.into_iter().flatten().collect()
}

/// The greatest of the `ok` cases' values, unless a wrong or failed case may hold a greater.
fn upper_bound(cases: &Selection<'_>, value: impl Fn(&Case) -> Option<f64>) -> Option<f64> {
    let is_whole = !cases.iter().any(|case| case.status.is_failure());
    Some(greatest(&cases.filter(|case| is_whole && case.is_ok()), value)?.0)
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
    let device = case.key.text("device").map(|name| format!(" on {name}")).unwrap_or_default();
    let (variant, n) = (&case.key.variant, units::count(length(case)));
    Some(format!("{variant} reaches {rate} at n = {n}{device}"))
}

fn transfers(cases: &Selection<'_>) -> Option<String> {
    let sweep = length_sweep(cases);
    let median = |pairs: Vec<SpeedUp<'_>>| {
        Some(units::quantity(stats::median(pairs.iter().map(|pair| pair.ratio))?, "x"))
    };
    let moved = median(crossover::on_real_gpu(&ROLES, &sweep))?;
    let resident = median(crossover::speed_ups(&ROLES, &sweep, Method::Gpu.name(), "seconds"))?;
    Some(format!("typically {resident} the CPU's speed, or {moved} with transfers"))
}

fn error(cases: &Selection<'_>) -> Option<String> {
    let has_run =
        |name: &&str| cases.variant(name).iter().any(|case| case.status != Status::Skipped);
    let variant = [Method::Gpu, Method::Cpu].map(Method::name).into_iter().find(has_run)?;
    let error = upper_bound(&cases.variant(variant), |case| case.metric(RELATIVE_ERROR))?;
    let so_far = if cases.has_pending() { " so far" } else { "" };
    Some(format!("{variant} error at most {}{so_far}", units::quantity(error, "")))
}

fn sincos(cases: &Selection<'_>) -> Option<String> {
    let tabled = cases.filter(Case::is_ok).variant(Method::Gpu.name());
    let tabled: std::collections::HashMap<_, _> = tabled.iter().map(|it| (&it.key, it)).collect();
    let factor = upper_bound(&cases.variant(Method::GpuSincos.name()), |case| {
        let counterpart =
            tabled.get(&CaseKey { variant: Method::Gpu.name().into(), ..case.key.clone() })?;
        Some(case.metric(RELATIVE_ERROR)? / counterpart.metric(RELATIVE_ERROR)?)
            .filter(|it| it.is_finite())
    })?;
    Some(format!(
        "the driver's sin and cos make the error up to {} as large",
        units::quantity(factor, "x")
    ))
}

fn learned(cases: &Selection<'_>) -> Option<String> {
    let is_learned = |case: &Case| case.metric(NETWORK_ERROR).is_some();
    let distance = upper_bound(&cases.filter(is_learned), |case| case.metric(RELATIVE_ERROR))?;
    Some(format!(
        "the learned network lies up to {} from the true FFT",
        units::quantity(distance, "")
    ))
}
