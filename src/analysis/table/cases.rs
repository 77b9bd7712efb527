//! Cases as a table, and as the JSON that scripts read.

use indexmap::IndexSet;
use rayon::prelude::*;
use serde::Serialize;

use super::{Cell, Column, Row, Table};
use crate::analysis::ceiling::Ceilings;
use crate::analysis::figure::ColourRole;
use crate::report::{
    Case, Check, Clock, Hazard, HazardCheck, OVERHEAD_METRICS, Params, Reference, Selection,
    Status, Value,
};

impl Status {
    pub(crate) fn colour_role(self) -> ColourRole {
        match self {
            Self::Ok => ColourRole::Good,
            Self::Wrong | Self::Failed => ColourRole::Bad,
            Self::Skipped => ColourRole::Muted,
        }
    }
}

impl Case {
    /// Green is kept for a case that is known to be correct.
    pub(crate) fn colour_role(&self) -> ColourRole {
        if self.is_ok() && !self.is_correct() {
            ColourRole::Muted
        } else if self.is_ok() && !self.hazards().is_empty() {
            ColourRole::Warning
        } else {
            self.status.colour_role()
        }
    }
}

fn param_cell(value: Option<&Value>) -> Cell {
    value.map_or(Cell::Empty, |value| {
        value.as_f64().map_or_else(|| Cell::Text(value.to_string()), Cell::Exact)
    })
}

fn text_cell(text: Option<&str>) -> Cell {
    text.filter(|text| !text.is_empty()).map_or(Cell::Empty, |text| Cell::Text(text.to_owned()))
}

/// A row for each case, with a column for every parameter and metric that any of them has.
pub fn of_cases(cases: &Selection<'_>) -> Table {
    let ceilings = Ceilings::of(cases.report);
    let report = cases.report;
    let metrics: Vec<_> = cases.cases.par_iter().map(|(_, case)| case.metrics()).collect();
    let params: IndexSet<_> = cases.iter().flat_map(|case| case.key.params.keys()).collect();
    let mut names: IndexSet<_> = metrics.iter().flat_map(|metrics| metrics.keys()).collect();
    names.retain(|name| !OVERHEAD_METRICS.contains(&name.as_str()));

    let mut columns = vec![Column::plain("workload")];
    columns.extend(params.iter().map(|name| Column::plain(name)));
    columns.extend([
        Column::plain("variant"),
        Column::plain("status"),
        Column::new("seconds", "time", "s"),
        Column::new("spread", "± spread", "%"),
    ]);
    columns.extend(
        names
            .iter()
            .map(|name| report.metric(name))
            .map(|m| Column::new(&m.name, &m.label, &m.unit)),
    );
    columns.extend([Column::new("ceiling_share", "of ceiling", "%"), Column::plain("ceiling")]);
    columns.extend(["clock", "cache", "note"].map(Column::plain));

    let row = |(&(id, case), metrics): (&(usize, &Case), &indexmap::IndexMap<String, f64>)| {
        let mut cells = vec![Cell::Text(case.key.workload.clone())];
        cells.extend(params.iter().map(|name| param_cell(case.key.params.get(*name))));
        cells.extend([
            text_cell(Some(&case.key.variant)),
            Cell::Badge(case.status.name(), case.colour_role()),
            case.seconds().into(),
            case.summary().filter(|times| times.count > 1).map(|times| times.spread()).into(),
        ]);
        cells.extend(names.iter().map(|name| Cell::from(metrics.get(*name).copied())));
        let claim = (case.is_ok() && !case.is_correct()).then(|| case.claim());
        let claim = Some(
            Vec::from_iter(claim.into_iter().chain(case.hazards().first().map(Hazard::heading)))
                .join("; "),
        );
        let share = ceilings.share(case);
        cells.extend([
            share.map(|share| share.fraction).into(),
            text_cell(share.map(|share| share.limit.name())),
            text_cell(case.clock.map(Clock::name)),
            text_cell(report.fits_cache(case).map(|fits| if fits { "fits" } else { "exceeds" })),
            text_cell(case.reason.as_deref().or(claim.as_deref())),
        ]);
        Row { id, cells }
    };
    let rows = cases.cases.par_iter().zip(&metrics).map(row).collect();
    Table { columns, rows }.without_empty_columns()
}

#[derive(Serialize)]
struct CaseJson<'a> {
    workload: &'a str,
    name: String,
    params: &'a Params,
    variant: &'a str,
    status: Status,
    seconds: Option<f64>,
    metrics: indexmap::IndexMap<String, f64>,
    reason: Option<&'a str>,
    clock: Option<Clock>,
    samples: usize,
    verified: bool,
    check: Option<&'a Check>,
    hazards: Option<&'a HazardCheck>,
    fits_cache: Option<bool>,
    ceiling_share: Option<f64>,
    ceiling: Option<&'static str>,
}

/// A version 1 result does not say what its reference was, and keeps the answer that it had.
fn is_verifying(check: &Check) -> bool {
    check.unchecked.is_empty() && !matches!(check.reference, Reference::Itself(_))
}

/// An array with one object on a line for each case.
pub(crate) fn cases_json(cases: &Selection<'_>) -> serde_json::Result<String> {
    let ceilings = Ceilings::of(cases.report);
    let line = |&(_, case): &(usize, &Case)| {
        let share = ceilings.share(case);
        serde_json::to_string(&CaseJson {
            workload: &case.key.workload,
            name: case.key.to_string(),
            params: &case.key.params,
            variant: &case.key.variant,
            status: case.status,
            seconds: case.seconds(),
            metrics: case.metrics(),
            reason: case.reason.as_deref(),
            clock: case.clock,
            samples: case.samples().count(),
            verified: case.check.as_ref().is_some_and(is_verifying),
            check: case.check.as_ref(),
            hazards: case.hazards.as_deref(),
            fits_cache: cases.report.fits_cache(case),
            ceiling_share: share.map(|share| share.fraction),
            ceiling: share.map(|share| share.limit.name()),
        })
    };
    let lines: Vec<_> = cases.cases.par_iter().map(line).collect::<Result<_, _>>()?;
    Ok(format!("[\n{}\n]\n", lines.join(",\n")))
}
