//! One line of judgement for each workload of a suite.

use crate::figure::Ink;
use crate::report::{Case, Report, Selection, Status};
use crate::table::{Cell, Column, Row, Table};
use crate::units;
use crate::workloads::{self, crossover};

pub struct Score {
    pub workload: &'static str,
    pub title: &'static str,
    pub verdict: String,
    pub ink: Ink,
    pub best_rate: Option<String>,
    pub best_case: String,
    pub share_of_ceiling: Option<f64>,
    pub crossover: String,
}

pub fn of(report: &Report) -> Vec<Score> {
    let present = report.workloads();
    let declarations = workloads::ALL.iter().map(|workload| workload.declaration());
    let score = |declaration: &'static workloads::Declaration| {
        let cases = report.select(declaration.id);
        let waiting = report.pending().iter().any(|key| key.workload == declaration.id);
        let (verdict, ink) = verdict(&cases, waiting);
        let on_gpu = cases.variant("gpu");
        let rate = |case: &Case| case.metric("flop_rate");
        let best = on_gpu
            .iter()
            .max_by(|a, b| rate(a).partial_cmp(&rate(b)).unwrap_or(std::cmp::Ordering::Equal));
        Score {
            workload: declaration.id,
            title: declaration.title,
            verdict,
            ink,
            best_rate: best.and_then(rate).map(|rate| units::quantity(rate, "FLOP/s")),
            best_case: best.map(|case| case.key.to_string()).unwrap_or_default(),
            share_of_ceiling: None,
            crossover: crossover::of(&cases, "n")
                .map(|n| format!("GPU wins from n = {n}"))
                .unwrap_or_default(),
        }
    };
    declarations.filter(|declaration| present.contains(declaration.id)).map(score).collect()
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
        self.share_of_ceiling
            .map(|share| format!("{} of the ceiling", units::quantity(share, "%")))
            .unwrap_or_default()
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
