//! One line of judgement for each workload of a suite.

use crate::analysis::ceiling::{Ceilings, Limit, Share};
use crate::analysis::figure::ColourRole;
use crate::analysis::table::{Cell, Column, Row, Table};
use crate::analysis::{Presenters, crossover};
use crate::base::units;
use crate::report::{Case, Declaration, Report, Roles, Selection, Status};

pub struct Score {
    pub workload: &'static str,
    pub title: &'static str,
    pub verdict: String,
    pub(crate) colour_role: ColourRole,
    /// The rate of the main GPU variant's case that comes closest to its ceiling, and that case's parameters.
    pub best_rate: Option<String>,
    pub best_case: String,
    pub share: Option<Share>,
    /// Which side wins, or why none can be said to.
    pub crossover: String,
    /// The job that `crossover` is about, and what was timed.
    pub crossover_basis: String,
}

pub fn of(presenters: Presenters<'_>, report: &Report) -> Vec<Score> {
    let (present, pending, ceilings) = (report.workloads(), report.pending(), Ceilings::of(report));
    let score = |declaration: &'static Declaration| {
        let cases = report.select(declaration.id);
        let (verdict, colour_role) =
            verdict(&cases, pending.iter().any(|key| key.workload == declaration.id));
        let roles = &declaration.roles;
        let on_gpu =
            cases.filter(|case| roles.main_gpu == Some(&case.key.variant) && case.work.bytes > 0.0);
        let shares = on_gpu.iter().filter_map(|case| Some((case, ceilings.share(case)?)));
        let best = shares.max_by(|a, b| a.1.fraction.total_cmp(&b.1.fraction));
        let (crossover, crossover_basis) = cpu_or_gpu(roles, &cases);
        Score {
            workload: declaration.id,
            title: declaration.title,
            verdict,
            colour_role,
            best_rate: best.and_then(|(case, share)| rate(report, case, share)),
            best_case: best.map(|(case, _)| parameters(case)).unwrap_or_default(),
            share: best.map(|(_, share)| share),
            crossover,
            crossover_basis,
        }
    };
    let declarations = presenters.iter().map(|presenter| presenter.declaration());
    declarations.filter(|declaration| present.contains(declaration.id)).map(score).collect()
}

fn parameters(case: &Case) -> String {
    let settings = case.key.params.iter().map(|(name, value)| format!("{name}={value}"));
    settings.collect::<Vec<_>>().join(" ")
}

/// The rate of whatever bounds the case.
fn rate(report: &Report, case: &Case, share: Share) -> Option<String> {
    let name = match share.limit {
        Limit::Arithmetic(_) => "flop_rate",
        Limit::Memory | Limit::Cache => "bandwidth",
    };
    Some(units::quantity(case.metric(name)?, &report.metric(name).unit))
}

/// Who wins, and at what. Where a workload does several things, that is the first that the CPU did.
fn cpu_or_gpu(roles: &Roles, cases: &Selection<'_>) -> (String, String) {
    if cases.report.header.environment.software {
        return ("software adapter, not a GPU".to_owned(), String::new());
    }
    let compare = |first: &Case| {
        let job = roles.job(&first.key);
        let has_same_names = |case: &Case| case.key.params.keys().eq(first.key.params.keys());
        let alike = cases.filter(|case| roles.job(&case.key) == job && has_same_names(case));
        Some((crossover::summary(roles, &alike)?, roles.basis(&first.key)?.describe(job)))
    };
    let first = cases.iter().find(|case| roles.cpu_baseline == Some(&case.key.variant));
    first
        .and_then(compare)
        .unwrap_or_else(|| ("no like pair of CPU and GPU times".to_owned(), String::new()))
}

fn verdict(cases: &Selection<'_>, waiting: bool) -> (String, ColourRole) {
    match [Status::Wrong, Status::Failed, Status::Ok].map(|status| cases.count(status)) {
        [0, 0, 0] => (if waiting { "waiting" } else { "skipped" }.to_owned(), ColourRole::Muted),
        [0, 0, _] if cases.iter().any(|case| case.is_ok() && !case.is_correct()) => {
            (cases.outcomes_text(), ColourRole::Muted)
        }
        [0, 0, ok] if waiting => (format!("{ok} correct so far"), ColourRole::Series(0)),
        [0, 0, ok] => (format!("all {ok} correct"), ColourRole::Good),
        [0, failed, _] => (format!("{failed} failed"), ColourRole::Bad),
        [wrong, ..] => (format!("{wrong} wrong"), ColourRole::Bad),
    }
}

impl Score {
    pub(crate) fn share_text(&self) -> String {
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
            &score.best_case,
            &score.crossover,
            &score.crossover_basis,
        ];
        Row { id, cells: texts.map(|text| Cell::Text(text.to_owned())).into() }
    };
    let columns =
        ["scorecard", "verdict", "rate", "best share", "of the case", "CPU or GPU", "timed"]
            .map(Column::plain)
            .into();
    Table { columns, rows: scores.iter().enumerate().map(row).collect() }
}
