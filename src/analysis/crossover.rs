//! Which of the CPU and the GPU wins, from pairs of cases that differ only in their variant.

use std::collections::{BTreeMap, HashMap};

use crate::analysis::noise::{Noise, Scope, Time};
use crate::base::units;
use crate::report::{AxisRole, Case, CaseKey, Report, Roles, Selection, Side, Value};

/// A smaller lead is no win, however steady the samples: the next run may reverse it.
const MIN_LEAD: f64 = 0.05;

/// A case beside the CPU baseline's case with the same parameters. Both are `ok`.
#[derive(Clone, Copy)]
pub(crate) struct SpeedUp<'a> {
    /// The case's index in its report.
    pub id: usize,
    pub case: &'a Case,
    /// The CPU's time over the case's.
    pub ratio: f64,
    noise: Noise,
}

impl SpeedUp<'_> {
    /// Nobody wins within the noise.
    pub(crate) fn winner(&self) -> Option<Side> {
        let side = if self.ratio > 1.0 { Side::Gpu } else { Side::Cpu };
        (self.lead() - 1.0 > MIN_LEAD && self.noise.is_significant(self.ratio)).then_some(side)
    }

    /// The slower side's time over the faster's.
    pub(crate) fn lead(&self) -> f64 {
        self.ratio.max(self.ratio.recip())
    }

    pub(crate) fn verdict(&self) -> String {
        match self.winner() {
            Some(side) => format!("{} wins by {}", name(side), units::quantity(self.lead(), "x")),
            None => "CPU and GPU are within noise".to_owned(),
        }
    }
}

pub(crate) fn name(side: Side) -> &'static str {
    if side == Side::Gpu { "GPU" } else { "CPU" }
}

/// Whether the report's GPU variants are known to have been timed on a GPU.
fn has_real_gpu(report: &Report) -> bool {
    report.header.imported_from.is_none() && !report.header.environment.software
}

/// Each case of `variant` that has the time `metric` and a counterpart in the CPU baseline, in
/// order of size.
pub(crate) fn speed_ups<'a>(
    roles: &Roles,
    cases: &Selection<'a>,
    variant: &str,
    metric: &str,
) -> Vec<SpeedUp<'a>> {
    let Some(cpu) = roles.cpu_baseline else { return Vec::new() };
    let by_key: HashMap<_, _> = cases.variant(cpu).iter().map(|case| (&case.key, case)).collect();
    let speed_up = |&(id, case): &(usize, &'a Case)| {
        let on_cpu = by_key.get(&CaseKey { variant: cpu.to_owned(), ..case.key.clone() })?;
        let ratio = on_cpu.seconds()? / case.metric(metric).filter(|_| case.is_ok())?;
        let noise = Noise::of_difference(
            Noise::of(case, Time::of_metric(metric), Scope::WithinRun),
            Noise::of(on_cpu, Time::Headline, Scope::WithinRun),
        );
        (ratio.is_finite() && ratio > 0.0).then_some(SpeedUp { id, case, ratio, noise })
    };
    let mut all: Vec<_> = cases.variant(variant).cases.iter().filter_map(speed_up).collect();
    let axis = roles.first_axis(AxisRole::Size);
    all.sort_by_key(|speed_up| axis.and_then(|axis| speed_up.case.key.params.get(axis)));
    all
}

/// The pairs from which to say who wins, on the declared basis: none, unless the main GPU variant
/// ran on a GPU. The cases are of one job.
pub(crate) fn on_real_gpu<'a>(roles: &Roles, cases: &Selection<'a>) -> Vec<SpeedUp<'a>> {
    let basis = cases.iter().next().and_then(|case| roles.basis(&case.key));
    match roles.main_gpu.zip(basis).filter(|_| has_real_gpu(cases.report)) {
        Some((gpu, basis)) => speed_ups(roles, cases, gpu, basis.metric),
        None => Vec::new(),
    }
}

/// Whether the cases are one problem at several sizes. A parameter may follow the size, as a square
/// matrix's other sides do, or be cut to one less.
pub(crate) fn differ_only_in_size(roles: &Roles, cases: &Selection<'_>) -> bool {
    let axis = roles.first_axis(AxisRole::Size);
    let mut fixed = HashMap::<&String, &Value>::new();
    let count = cases.iter().next().map(|case| case.key.params.len());
    cases.iter().all(|case| {
        let Some(size) = axis.and_then(|axis| case.key.number(axis)) else { return false };
        let follows =
            |value: &Value| value.as_f64().is_some_and(|it| it == size || it == size - 1.0);
        let mut own = case.key.params.iter().filter(|(_, value)| !follows(value));
        Some(case.key.params.len()) == count
            && own.all(|(name, value)| *fixed.entry(name).or_insert(value) == value)
    })
}

/// The first and last of the unbroken run of sizes that the GPU wins, if that run has several
/// sizes and ends at the largest that both sides ran.
pub(crate) fn winning_sizes(roles: &Roles, cases: &Selection<'_>) -> Option<[usize; 2]> {
    let axis = roles.first_axis(AxisRole::Size).filter(|_| differ_only_in_size(roles, cases))?;
    let size = |case: &Case| case.key.size(axis).ok();
    let mut winners: BTreeMap<_, _> =
        cases.iter().filter_map(size).map(|size| (size, None)).collect();
    let pairs = on_real_gpu(roles, cases);
    winners.extend(pairs.iter().filter_map(|pair| Some((size(pair.case)?, pair.winner()))));
    let last = size(pairs.last()?.case)?;
    let won = winners.range(..=last).rev().take_while(|(_, winner)| **winner == Some(Side::Gpu));
    won.last().map(|(&first, _)| [first, last]).filter(|[first, last]| first < last)
}

/// Who wins, in a few words, if any problem ran on both sides.
pub(crate) fn summary(roles: &Roles, cases: &Selection<'_>) -> Option<String> {
    if let Some((axis, ends)) = roles.first_axis(AxisRole::Size).zip(winning_sizes(roles, cases)) {
        let [first, last] = ends.map(units::count);
        return Some(format!("GPU wins at {axis} = {first}–{last}"));
    }
    let pairs = on_real_gpu(roles, cases);
    let wins = |side| pairs.iter().filter(|pair| pair.winner() == Some(side)).count();
    Some(match (pairs.len(), wins(Side::Gpu), wins(Side::Cpu)) {
        (0, ..) => return None,
        (1, ..) => pairs[0].verdict(),
        (all, 0, 0) => format!("{all} problems are within noise"),
        (all, gpu, 0) => format!("GPU wins {gpu} of {all} problems"),
        (all, 0, cpu) => format!("CPU wins {cpu} of {all} problems"),
        (all, gpu, cpu) => format!("GPU wins {gpu} and CPU {cpu} of {all} problems"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Basis, Round};

    const ROLES: Roles = Roles {
        axes: &[("task", AxisRole::Job), ("width", AxisRole::Size)],
        main_gpu: Some("shader"),
        cpu_baseline: Some("scalar"),
        bases: &[Basis::HOST_TO_HOST.for_job("blur"), Basis::new("seconds", "without transfers")],
    };

    /// At each width the CPU takes 1 s, and the GPU's transfers treble its time.
    fn summary_of(task: &str, gpu_seconds: &[(usize, f64)]) -> Option<String> {
        let mut report = Report::default();
        for &(width, on_gpu) in gpu_seconds {
            for (variant, seconds) in [("scalar", 1.0), ("shader", on_gpu)] {
                let mut case =
                    Case::new(CaseKey::new("w", variant).with("task", task).with("width", width));
                let spans = [("host".to_owned(), vec![3.0 * seconds; 3])].into_iter().collect();
                case.push_round(Round { samples: vec![seconds; 3], spans, batch: None });
                report.cases.push(case);
            }
        }
        summary(&ROLES, &report.select_all())
    }

    #[test]
    fn each_job_is_compared_on_its_declared_basis() {
        assert_eq!(summary_of("blur", &[(8, 0.5)]).unwrap(), "CPU wins by 1.5×");
        assert_eq!(summary_of("sum", &[(8, 0.5)]).unwrap(), "GPU wins by 2×");
        assert_eq!(summary_of("sum", &[]), None);
    }

    #[test]
    fn the_range_of_wins_runs_unbroken_along_the_declared_size() {
        let times = [(64, 0.2), (4, 0.5), (8, 0.99), (16, 0.5)];
        assert_eq!(summary_of("sum", &times).unwrap(), "GPU wins at width = 16–64");
    }
}
