//! The pair table: the sample that a result keeps, or all pairs, found again from its corpus.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::join::Pair;
use super::pairs::{PairDetails, sort_by_score};
use super::{ID, Problem};
use crate::analysis::table::{Cell, Column, Row, Table};
use crate::base::outcome::Cancel;
use crate::report::{Case, Report};

/// The most pairs that the table holds; the pairs file has them all.
const MAX_LISTED_PAIRS: usize = 500_000;

pub struct PairListing {
    pub table: Arc<Table>,
    /// By the id of the table's row.
    pub pairs: Vec<Pair>,
    /// Absent for a result's own sample.
    problem: Option<Problem>,
}

impl PairListing {
    fn new(pairs: Vec<Pair>, problem: Option<Problem>) -> Self {
        let label = |row| match problem.as_ref().map(|problem| problem.corpus.label(row)) {
            None | Some("") => Cell::Empty,
            Some(text) => Cell::Text(text.to_owned()),
        };
        let rows = pairs.iter().enumerate().map(|(id, &Pair { rows: [i, j], score })| {
            let numbers = [i.into(), j.into(), score].map(Cell::Exact);
            Row { id, cells: numbers.into_iter().chain([label(i), label(j)]).collect() }
        });
        let columns = ["i", "j", "score", "label of i", "label of j"].map(Column::plain).into();
        let table = Table { columns, rows: rows.collect() }.without_empty_columns();
        Self { table: table.into(), pairs, problem }
    }

    pub fn of_sample(case: &Case) -> Self {
        Self::new(case.detail("pair_sample").unwrap_or_default(), None)
    }

    /// Joins the case's corpus again, on the CPU.
    pub fn of_all(report: &Report, case: &Case) -> Result<Self> {
        let spec = report.header.spec.as_ref().context("this result does not name its corpus")?;
        let job =
            spec.jobs.iter().find(|job| job.workload == ID).context("this result has no join")?;
        let problem = Problem::load(job, spec.seed, case.key.size("rows")?)?;
        ensure!(
            case.input_hash == Some(problem.corpus.hash()),
            "the corpus has changed since this result was recorded"
        );
        let threshold = case.key.number("threshold").context("the case has no threshold")?;
        let mut pairs = problem.exact_pairs(threshold, &Cancel::default())?;
        sort_by_score(&mut pairs);
        pairs.truncate(MAX_LISTED_PAIRS);
        pairs.shrink_to_fit();
        Ok(Self::new(pairs, Some(problem)))
    }

    pub(crate) fn is_sample(&self) -> bool {
        self.problem.is_none()
    }

    /// What a pair opens to, once the corpus is loaded.
    pub fn details(&self, pair: Pair) -> Option<PairDetails> {
        let Problem { corpus, unit, .. } = self.problem.as_ref()?;
        let is_known = pair.rows.iter().all(|&row| (row as usize) < corpus.rows());
        is_known.then(|| PairDetails::of(pair, corpus, unit))
    }
}
