//! Did anything get slower or wrong between two results?

mod context;
mod correctness;
mod document;
mod gate;
pub(crate) mod history;
pub mod images;
mod matching;
mod present;
mod probes;
mod ratios;
mod remarks;
mod verdict;

use std::sync::Arc;

use anyhow::{Result, ensure};
pub(crate) use document::Document;
pub(crate) use gate::Failure;
pub use gate::Outcome;
pub(crate) use ratios::Overall;
use rayon::prelude::*;
use strum::VariantArray;
pub use verdict::Verdict;
pub(crate) use verdict::{Change, VerdictCounts};

use self::context::what_differs;
use self::correctness::Assessment;
use self::probes::Slowdown;
use self::verdict::ChangeTest;
use crate::analysis::noise::Noise;
use crate::base::stats;
use crate::report::{Case, CaseKey, Report};

pub const DEFAULT_THRESHOLD: f64 = 0.03;

pub struct CaseComparison {
    /// The case's index in the baseline and in the candidate.
    pub cases: [Option<usize>; 2],
    pub verdict: Verdict,
    /// Why it fails the comparison, if it does.
    pub(crate) failure: Option<Failure>,
    /// Present where both sides have a time on one clock.
    pub change: Option<Change>,
    /// The reason for the verdict, and what differs about the case.
    pub notes: Vec<String>,
}

pub struct Comparison {
    /// The baseline, then the candidate.
    pub reports: [Arc<Report>; 2],
    pub threshold: f64,
    /// Whether a case may be absent from the candidate.
    pub allow_missing: bool,
    /// Worst first.
    pub rows: Vec<CaseComparison>,
    /// The geometric mean of the ratios, where there are several.
    pub overall: Option<Overall>,
    /// What the probes show, and whether that may explain a slowdown.
    pub machine: Option<(bool, String)>,
    /// Which cases were taken out of the candidate as copies of the baseline's, in words.
    not_run_again: Option<String>,
}

impl Comparison {
    /// `threshold` is the share by which a time must change to matter.
    pub fn new(baseline: Arc<Report>, candidate: Arc<Report>, threshold: f64) -> Result<Self> {
        ensure!((0.0..=100.0).contains(&threshold), "the threshold must be between 0% and 10000%");
        let (candidate, not_run_again) = crate::import::without_copies(&baseline, candidate)?;
        let pairs = matching::by_key(&baseline, &candidate)?;
        let ratios = ratios::of([&baseline, &candidate], &pairs);
        let timed = ratios.iter().flatten().count();
        let test = ChangeTest::new(threshold, timed);
        let declared = baseline.header.metrics.iter().chain(&candidate.header.metrics);
        let accuracy: Vec<_> = declared.filter(|metric| metric.accuracy).collect();
        let is_imported = candidate.header.imported_from.is_some();

        let compare_case = |(&cases, ratio): (&[Option<usize>; 2], &Option<(f64, Noise)>)| {
            let (old, new) =
                (cases[0].map(|at| &baseline.cases[at]), cases[1].map(|at| &candidate.cases[at]));
            let mut assessments = match old.zip(new).filter(|(old, new)| old.is_ok() && new.is_ok())
            {
                Some((old, new)) => {
                    let mut assessments = correctness::of_outputs(&accuracy, old, new);
                    // Another tool's result was never ours to verify.
                    assessments
                        .extend(correctness::verification_lost(old, new).filter(|_| !is_imported));
                    assessments
                }
                None => vec![correctness::of_statuses(old, new)],
            };
            let time = ratio.map(|(ratio, noise)| test.classify(ratio, noise));
            let verdict = time.map_or(Verdict::Unclear, |(verdict, _)| verdict);
            let is_outranked = verdict == Verdict::Slower && !assessments.is_empty();
            let note = is_outranked.then(|| "slower too".to_owned());
            assessments.push(Assessment { verdict, failure: Failure::of(verdict), note });
            let Assessment { verdict, failure, .. } = assessments[0];
            let notes = assessments.into_iter().filter_map(|assessment| assessment.note);
            let notes = notes.chain(old.zip(new).into_iter().flat_map(what_differs)).collect();
            CaseComparison {
                cases,
                verdict,
                failure,
                change: time.map(|(_, change)| change),
                notes,
            }
        };
        let mut rows: Vec<_> = pairs.par_iter().zip(&ratios).map(compare_case).collect();
        let size = |row: &CaseComparison| {
            row.change.map_or(0.0, |change| change.ratio.max(change.ratio.recip()))
        };
        rows.par_sort_by(|a, b| a.verdict.cmp(&b.verdict).then(size(b).total_cmp(&size(a))));
        let mut comparison = Self {
            reports: [baseline, candidate],
            threshold,
            allow_missing: false,
            rows,
            overall: Overall::of(&ratios),
            machine: None,
            not_run_again,
        };
        let [baseline, candidate] = &comparison.reports;
        comparison.machine = probes::remark([baseline, candidate], &comparison.slowdowns());
        Ok(comparison)
    }

    /// Both sides of each row that has both.
    fn pairs(&self) -> impl ParallelIterator<Item = (&CaseComparison, &Case, &Case)> {
        self.rows.par_iter().filter_map(|row| {
            let [old, new] = self.cases(row);
            Some((row, old?, new?))
        })
    }

    fn slowdowns(&self) -> Vec<Slowdown<'_>> {
        let slower = self.pairs().filter(|(row, ..)| row.verdict == Verdict::Slower);
        let slowdown = |(row, old, case): (&CaseComparison, &Case, _)| {
            let is_edited = what_differs((old, case)).next().is_some();
            Some(Slowdown { case, ratio: row.change?.ratio, is_edited })
        };
        slower.filter_map(slowdown).collect()
    }

    pub fn counts(&self) -> VerdictCounts {
        VerdictCounts::of(Verdict::VARIANTS, self.rows.iter().map(|row| row.verdict))
    }

    /// The row's case in the baseline and in the candidate.
    pub(crate) fn cases(&self, row: &CaseComparison) -> [Option<&Case>; 2] {
        [0, 1].map(|side| row.cases[side].map(|index| &self.reports[side].cases[index]))
    }

    pub fn key(&self, row: &CaseComparison) -> &CaseKey {
        &self.cases(row).into_iter().flatten().next().expect("a row has a case on one side").key
    }

    /// The cases that more samples could settle.
    pub(crate) fn unclear(&self) -> impl Iterator<Item = &CaseKey> {
        self.rows
            .iter()
            .filter(|row| row.verdict == Verdict::Unclear && row.change.is_some())
            .map(|row| self.key(row))
    }

    /// The smallest change that these two runs could show, in the median case.
    pub fn detectable(&self) -> Option<f64> {
        stats::median(self.rows.iter().filter_map(|row| Some(row.change?.detectable)))
    }
}
