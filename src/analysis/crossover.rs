//! Which of the CPU and the GPU wins, from pairs of cases that differ only in their variant.

use std::collections::{BTreeMap, HashMap};

use crate::analysis::figure::noise;
use crate::base::units;
use crate::report::{Case, CaseKey, Report, Selection, Side, Value};

/// The time with upload and read-back, which is the fair match for the CPU's.
pub const HOST_TO_HOST: &str = "host_seconds";
/// A smaller lead is no win, however steady the samples: the next run may reverse it.
const MIN_LEAD: f64 = 0.05;

/// A case beside the `cpu` case with the same parameters. Both are `ok`.
#[derive(Clone, Copy)]
pub struct SpeedUp<'a> {
    /// The case's index in its report.
    pub id: usize,
    pub case: &'a Case,
    /// The CPU's time over the case's.
    pub ratio: f64,
    noise: f64,
}

impl SpeedUp<'_> {
    /// Nobody wins within the noise.
    pub fn winner(&self) -> Option<Side> {
        let side = if self.ratio > 1.0 { Side::Gpu } else { Side::Cpu };
        (self.lead() - 1.0 > self.noise.max(MIN_LEAD)).then_some(side)
    }

    /// The slower side's time over the faster's.
    pub fn lead(&self) -> f64 {
        self.ratio.max(self.ratio.recip())
    }

    pub fn verdict(&self) -> String {
        match self.winner() {
            Some(side) => format!("{} wins by {}", name(side), units::quantity(self.lead(), "x")),
            None => "CPU and GPU are within noise".to_owned(),
        }
    }
}

pub fn name(side: Side) -> &'static str {
    if side == Side::Gpu { "GPU" } else { "CPU" }
}

/// Whether the report's GPU variants are known to have been timed on a GPU.
pub fn has_real_gpu(report: &Report) -> bool {
    report.header.imported_from.is_none() && !report.header.environment.software
}

/// Each case of `variant` that has the time `metric` and a `cpu` twin, in order of n.
pub fn speed_ups<'a>(cases: &Selection<'a>, variant: &str, metric: &str) -> Vec<SpeedUp<'a>> {
    let by_key: HashMap<_, _> = cases.variant("cpu").iter().map(|case| (&case.key, case)).collect();
    let speed_up = |&(id, case): &(usize, &'a Case)| {
        let twin = by_key.get(&CaseKey { variant: "cpu".to_owned(), ..case.key.clone() })?;
        let ratio = twin.seconds()? / case.metric(metric).filter(|_| case.is_ok())?;
        let noise = noise::measured_or_assumed(case, metric)
            .hypot(noise::measured_or_assumed(twin, "seconds"));
        (ratio.is_finite() && ratio > 0.0).then_some(SpeedUp { id, case, ratio, noise })
    };
    let mut all: Vec<_> = cases.variant(variant).cases.iter().filter_map(speed_up).collect();
    all.sort_by_key(|speed_up| speed_up.case.key.params.get("n"));
    all
}

/// The pairs from which to say who wins: none, unless `gpu` ran on a GPU.
pub fn on_real_gpu<'a>(cases: &Selection<'a>, metric: &str) -> Vec<SpeedUp<'a>> {
    if has_real_gpu(cases.report) { speed_ups(cases, "gpu", metric) } else { Vec::new() }
}

/// Whether the cases are one problem at several n. A parameter may follow n, as a square matrix's
/// other sides do, or be cut to n - 1.
pub fn differ_only_in_n(cases: &Selection<'_>) -> bool {
    let mut fixed = HashMap::<&String, &Value>::new();
    let count = cases.iter().next().map(|case| case.key.params.len());
    cases.iter().all(|case| {
        let Some(n) = case.key.number("n") else { return false };
        let follows_n = |value: &Value| value.as_f64().is_some_and(|it| it == n || it == n - 1.0);
        let mut own = case.key.params.iter().filter(|(_, value)| !follows_n(value));
        Some(case.key.params.len()) == count
            && own.all(|(name, value)| *fixed.entry(name).or_insert(value) == value)
    })
}

/// The first and last n of the unbroken run of sizes that the GPU wins, if that run has several
/// sizes and ends at the largest that both sides ran.
pub fn winning_sizes(cases: &Selection<'_>, metric: &str) -> Option<[usize; 2]> {
    let size = |case: &Case| case.key.size("n").ok();
    let mut winners: BTreeMap<_, _> = cases.iter().filter_map(size).map(|n| (n, None)).collect();
    let pairs = on_real_gpu(cases, metric);
    winners.extend(pairs.iter().filter_map(|pair| Some((size(pair.case)?, pair.winner()))));
    let last = size(pairs.last().filter(|_| differ_only_in_n(cases))?.case)?;
    let won = winners.range(..=last).rev().take_while(|(_, winner)| **winner == Some(Side::Gpu));
    won.last().map(|(&first, _)| [first, last]).filter(|[first, last]| first < last)
}

/// Who wins, in a few words, if any problem ran on both sides.
pub fn summary(cases: &Selection<'_>, metric: &str) -> Option<String> {
    if let Some([first, last]) = winning_sizes(cases, metric).map(|ends| ends.map(units::count)) {
        return Some(format!("GPU wins at n = {first}–{last}"));
    }
    let pairs = on_real_gpu(cases, metric);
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
