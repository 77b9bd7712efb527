//! The pair table: the sample that a result keeps, or all pairs, found again from its corpus.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::join::Pair;
use super::pairs::{PairDetails, sort_by_score};
use super::{ID, Problem};
use crate::outcome::Cancel;
use crate::report::{Case, Report};
use crate::table::{Cell, Column, Row, Table};

/// The most pairs that the table holds; the pairs file has them all.
const MOST_ROWS: usize = 500_000;
const MOST_DIMENSIONS: usize = 24;

enum Source {
    Sample(Vec<PairDetails>),
    All(Box<Problem>, Vec<Pair>),
}

pub struct Listing {
    pub table: Arc<Table>,
    source: Source,
}

impl Listing {
    pub fn of_sample(case: &Case) -> Self {
        let sample: Vec<PairDetails> = case.detail("pair_sample").unwrap_or_default();
        let rows = sample
            .iter()
            .map(|pair| (pair.rows, pair.score, pair.labels.each_ref().map(String::as_str)));
        Self { table: table(rows), source: Source::Sample(sample) }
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
        pairs.truncate(MOST_ROWS);
        pairs.shrink_to_fit();
        let rows = pairs
            .iter()
            .map(|pair| (pair.rows, pair.score, pair.rows.map(|row| problem.corpus.label(row))));
        Ok(Self { table: table(rows), source: Source::All(Box::new(problem), pairs) })
    }

    pub fn is_sample(&self) -> bool {
        matches!(self.source, Source::Sample(_))
    }

    /// What the table's row with this id opens to.
    pub fn details(&self, id: usize) -> Option<PairDetails> {
        match &self.source {
            Source::Sample(sample) => sample.get(id).cloned(),
            Source::All(problem, pairs) => Some(PairDetails::of(
                *pairs.get(id)?,
                &problem.corpus,
                &problem.unit,
                MOST_DIMENSIONS,
            )),
        }
    }
}

fn table<'a>(pairs: impl Iterator<Item = ([u32; 2], f64, [&'a str; 2])>) -> Arc<Table> {
    let label =
        |text: &str| if text.is_empty() { Cell::Empty } else { Cell::Text(text.to_owned()) };
    let rows = pairs.enumerate().map(|(id, ([i, j], score, [left, right]))| {
        let numbers = [i.into(), j.into(), score].map(Cell::Exact);
        Row { id, cells: numbers.into_iter().chain([label(left), label(right)]).collect() }
    });
    let columns = ["i", "j", "score", "label of i", "label of j"].map(Column::plain).into();
    Arc::new(Table { columns, rows: rows.collect() }.without_empty_columns())
}
