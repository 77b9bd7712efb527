//! One line of judgement for each workload of a suite.

use crate::ceiling::{Ceilings, Limit, Share};
use crate::figure::Ink;
use crate::report::{Case, Report, Selection, Status};
use crate::table::{Cell, Column, Row, Table};
use crate::units;
use crate::workloads::{self, Declaration, crossover};

pub struct Score {
    pub workload: &'static str,
    pub title: &'static str,
    pub verdict: String,
    pub ink: Ink,
    pub best_rate: Option<String>,
    pub best_case: String,
    pub share: Option<Share>,
    pub crossover: String,
}

pub fn of(report: &Report) -> Vec<Score> {
    let (present, pending, ceilings) = (report.workloads(), report.pending(), Ceilings::of(report));
    let score = |declaration: &'static Declaration| {
        let cases = report.select(declaration.id);
        let (verdict, ink) =
            verdict(&cases, pending.iter().any(|key| key.workload == declaration.id));
        let best = |case: &&Case| ceilings.share(case).map_or(0.0, |share| share.fraction);
        let on_gpu = cases.variant("gpu").filter(|case| case.is_ok() && case.work.bytes > 0.0);
        let best = on_gpu.iter().max_by(|a, b| best(a).total_cmp(&best(b)));
        let share = best.and_then(|case| ceilings.share(case));
        Score {
            workload: declaration.id,
            title: declaration.title,
            verdict,
            ink,
            best_rate: best.and_then(|case| rate(report, case, share)),
            best_case: best.map(|case| case.key.to_string()).unwrap_or_default(),
            share,
            crossover: cpu_or_gpu(&main_job(&cases)).unwrap_or_default(),
        }
    };
    let declarations = workloads::ALL.iter().map(|workload| workload.declaration());
    declarations.filter(|declaration| present.contains(declaration.id)).map(score).collect()
}

/// Where a workload does several things, the first that it does on both the CPU and the GPU.
fn main_job<'a>(cases: &Selection<'a>) -> Selection<'a> {
    let kind = |case: &Case| ["op", "step"].map(|name| case.key.params.get(name).cloned());
    let first = cases.variant("cpu").iter().next().map(kind);
    cases.filter(|case| first.as_ref().is_none_or(|first| *first == kind(case)))
}

/// The rate of whatever bounds the case.
fn rate(report: &Report, case: &Case, share: Option<Share>) -> Option<String> {
    let name = match share.map(|share| share.limit) {
        Some(Limit::Arithmetic(_)) => "flop_rate",
        Some(Limit::Memory | Limit::Cache) => "bandwidth",
        None => "item_rate",
    };
    Some(units::quantity(case.metric(name)?, &report.metric(name).unit))
}

fn cpu_or_gpu(cases: &Selection<'_>) -> Option<String> {
    if crossover::speed_ups(cases, "gpu", "n", crossover::host_to_host).len() > 1 {
        let from = crossover::of(cases, "n")
            .map(|n| format!("GPU wins from n = {}", units::quantity(n, "")));
        return from.or(Some("CPU wins at these sizes".to_owned()));
    }
    // With no sweep of sizes, the two sides' best rates say which wins.
    let best = |variant| {
        let rate = |case: &Case| Some(case.work.items.max(1.0) / crossover::host_to_host(case)?);
        cases.variant(variant).iter().filter_map(rate).reduce(f64::max)
    };
    let ratio = best("gpu")? / best("cpu")?;
    let (side, ratio) = if ratio > 1.0 { ("GPU", ratio) } else { ("CPU", 1.0 / ratio) };
    Some(format!("{side} wins by {}", units::quantity(ratio, "x")))
}

fn verdict(cases: &Selection<'_>, waiting: bool) -> (String, Ink) {
    match [Status::Wrong, Status::Failed, Status::Ok].map(|status| cases.count(status)) {
        [0, 0, 0] => (if waiting { "waiting" } else { "skipped" }.to_owned(), Ink::Muted),
        [0, 0, ok] if waiting => (format!("{ok} correct so far"), Ink::Series(0)),
        [0, 0, ok] => (format!("all {ok} correct"), Ink::Good),
        [0, failed, _] => (format!("{failed} failed"), Ink::Bad),
        [wrong, ..] => (format!("{wrong} wrong"), Ink::Bad),
    }
}

impl Score {
    pub fn share_text(&self) -> String {
        self.share.map(|share| share.to_string()).unwrap_or_default()
    }
}

pub fn table(scores: &[Score]) -> Table {
    let row = |(id, score): (usize, &Score)| {
        let texts = [
            score.title,
            &score.verdict,
            score.best_rate.as_deref().unwrap_or_default(),
            &score.share_text(),
            &score.crossover,
        ];
        Row { id, cells: texts.map(|text| Cell::Text(text.to_owned())).into() }
    };
    let columns =
        ["scorecard", "verdict", "best rate", "share", "CPU or GPU"].map(Column::plain).into();
    Table { columns, rows: scores.iter().enumerate().map(row).collect() }
}
