//! What a run of users' kernels shows, in words.

use indexmap::IndexMap;

use super::standings::{Crossover, Problem, SizeSweep, kernels, settings};
use crate::analysis::hazards::HazardSummary;
use crate::base::units;
use crate::report::{Case, Selection};

const KERNELS_NAMED: usize = 6;

pub(super) fn of(cases: &Selection<'_>) -> Vec<String> {
    let kernels = kernels(cases);
    let mut findings = match kernels.len() {
        0 | 1 => {
            let problems = Problem::all_of(cases);
            let largest = problems.last().and_then(|largest| fastest(cases, largest));
            largest.into_iter().chain(crossovers(&problems)).collect()
        }
        _ => vec![project(&kernels)],
    };
    let planned = cases.report.header.planned.len();
    if cases.report.complete && cases.cases.len() < planned {
        let [tried, all] = [cases.cases.len(), planned].map(units::count);
        findings.push(format!("the time budget reached {tried} of {all} configurations"));
    }
    let hazards = HazardSummary::of_cases(cases);
    findings.extend((hazards.cases > 0).then(|| format!("hazard check: {}", hazards.outcome())));
    findings
}

fn project(kernels: &IndexMap<String, Selection<'_>>) -> String {
    let failing =
        kernels.iter().filter(|(_, cases)| cases.iter().any(|case| case.status.is_failure()));
    let mut names: Vec<_> = failing.map(|(name, _)| name.clone()).collect();
    let all = units::counted(kernels.len(), "kernel");
    if names.len() > KERNELS_NAMED {
        let more = names.split_off(KERNELS_NAMED).len();
        names.push(format!("{more} more"));
    }
    if names.is_empty() {
        all
    } else {
        format!("{all}, with wrong or failed cases in {}", names.join(", "))
    }
}

fn speed(case: &Case) -> String {
    let amounts = [("seconds", "s"), ("bandwidth", "B/s"), ("flop_rate", "FLOP/s")].into_iter();
    Vec::from_iter(
        amounts.filter_map(|(name, unit)| Some(units::quantity(case.metric(name)?, unit))),
    )
    .join(", ")
}

fn fastest(cases: &Selection<'_>, problem: &Problem<'_>) -> Option<String> {
    let ranking = &problem.ranking;
    let (best, worst) = (ranking.best()?, ranking.order.last()?);
    let (settings, speed) =
        (settings(best.case, cases.cases.iter().map(|(_, case)| *case)), speed(best.case));
    let so_far = if cases.has_pending() { " so far" } else { "" };
    if let [_, second, ..] = problem.bests()[..] {
        let (name, other) = (&best.case.key.variant, &second.case.key.variant);
        let with = if settings.is_empty() { settings } else { format!(" with {settings}") };
        let lead = units::quantity(ranking.factor(second.value), "x");
        return Some(match problem.winner() {
            Some(_) => format!(
                "{name} is fastest{so_far}{with}: {speed}, {lead} the speed of {other} at its best"
            ),
            None => format!("{name} takes {speed}{with}, and {other} is within noise of that"),
        });
    }
    let settings = match (cases.variants().len(), settings) {
        (1, settings) if settings.is_empty() => "It".to_owned(),
        (1, settings) => settings,
        (_, settings) => format!("{} {settings}", best.case.key.variant).trim_end().to_owned(),
    };
    if ranking.order.len() == 1 {
        return Some(format!("{settings} takes {speed}"));
    }
    if ranking.ties().any(|tied| tied.id == worst.id) {
        return Some(format!("{settings} takes {speed}, and the slowest is within noise of that"));
    }
    let (lead, ties) = (units::quantity(ranking.factor(worst.value), "x"), ranking.ties().count());
    let ties = if ties == 0 { String::new() } else { format!(", tied with {ties} more") };
    Some(format!("{settings} is fastest{so_far}{ties}: {speed}, {lead} the slowest's speed"))
}

fn crossovers(problems: &[Problem<'_>]) -> Option<String> {
    let sweep = SizeSweep::all_of(problems).pop()?;
    let last = sweep.crossovers().pop()?;
    let fixed: String =
        sweep.fixed.iter().map(|(name, value)| format!(", {name} = {value}")).collect();
    Some(format!("{}{fixed}", crossover(&last, sweep.axis)))
}

pub(super) fn crossover(found: &Crossover<'_>, axis: &str) -> String {
    let text =
        |size: f64| if size.fract() == 0.0 { units::count(size as i64) } else { size.to_string() };
    let [low, high] = found.between.map(text);
    format!("{} overtakes {} between {axis} = {low} and {high}", found.after, found.before)
}
