//! Did anything get slower or wrong between two results?

mod context;
mod correctness;
mod gate;
pub mod history;
pub mod images;
mod present;
mod probes;
mod verdict;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
pub use gate::{Failure, Outcome};
use indexmap::IndexMap;
pub use present::Document;
use rayon::prelude::*;
use strum::VariantArray;
pub use verdict::{Change, Verdict};

use self::correctness::Finding;
use self::probes::Slowdown;
use self::verdict::Judge;
use crate::analysis::noise::{ALPHA, Intervals, Noise, Scope, Time};
use crate::base::{stats, units};
use crate::report::{Case, CaseKey, Report, Status};

pub const DEFAULT_THRESHOLD: f64 = 0.03;

pub struct Row {
    /// The case's index in the baseline and in the candidate.
    pub cases: [Option<usize>; 2],
    pub verdict: Verdict,
    /// Why it fails the comparison, if it does.
    pub failure: Option<Failure>,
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
    pub rows: Vec<Row>,
    /// The geometric mean of the ratios, where there are several.
    pub overall: Option<Overall>,
    /// What the probes show, and whether that may explain a slowdown.
    pub machine: Option<(bool, String)>,
    /// Which cases were taken out of the candidate as copies of the baseline's, in words.
    not_run_again: Option<String>,
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Overall {
    pub ratio: f64,
    /// The ends of its 95% interval.
    pub ratio_low: f64,
    pub ratio_high: f64,
    pub cases: usize,
}

/// How many rows have each verdict.
pub struct Counts(pub IndexMap<Verdict, usize>);

impl Counts {
    fn of(kinds: &[Verdict], verdicts: impl Iterator<Item = Verdict>) -> Self {
        let mut counts: IndexMap<_, _> = kinds.iter().map(|&kind| (kind, 0)).collect();
        verdicts.for_each(|verdict| counts[&verdict] += 1);
        Self(counts)
    }

    pub fn present(&self) -> impl Iterator<Item = (Verdict, usize)> {
        self.0.iter().map(|(&verdict, &count)| (verdict, count)).filter(|(_, count)| *count > 0)
    }

    /// Such as "1 wrong, 3 slower, 80 same".
    pub fn summary(&self) -> String {
        self.present()
            .map(|(verdict, count)| format!("{count} {}", verdict.name()))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// Pairs cases by their keys. Cases that share a key pair up in order.
fn pair_up(baseline: &Report, candidate: &Report) -> Vec<[Option<usize>; 2]> {
    let mut unmatched: HashMap<&CaseKey, Vec<usize>> =
        HashMap::with_capacity(candidate.cases.len());
    for (index, case) in candidate.cases.iter().enumerate().rev() {
        unmatched.entry(&case.key).or_default().push(index);
    }
    let partner = |(index, case): (usize, &Case)| {
        [Some(index), unmatched.get_mut(&case.key).and_then(Vec::pop)]
    };
    let mut pairs: Vec<_> = baseline.cases.iter().enumerate().map(partner).collect();
    let mut added: Vec<_> = unmatched.into_values().flatten().collect();
    added.sort_unstable();
    pairs.extend(added.into_iter().map(|index| [None, Some(index)]));
    pairs
}

/// The noise of each case that has a time.
fn noises(report: &Report) -> Vec<Option<Noise>> {
    let mut noises: Vec<_> = report
        .cases
        .par_iter()
        .map(|case| case.seconds().map(|_| Noise::of(case, Time::Headline, Scope::BetweenRuns)))
        .collect();
    let mut kinds: HashMap<_, Vec<_>> = HashMap::new();
    for (case, noise) in report.cases.iter().zip(&mut noises) {
        let has_samples = case.samples().nth(1).is_some();
        kinds.entry((&case.key.workload, case.clock, has_samples)).or_default().extend(noise);
    }
    kinds.values_mut().for_each(|kind| Noise::shrink_to_median(kind));
    noises
}

/// Each pair's ratio of times with its noise, where both times are on one clock.
fn ratios(reports: [&Report; 2], pairs: &[[Option<usize>; 2]]) -> Vec<Option<(f64, Noise)>> {
    let [baseline, candidate] = reports;
    let (before, after) = rayon::join(|| noises(baseline), || noises(candidate));
    let ratio = |pair: &[Option<usize>; 2]| {
        let (a, b) = pair[0].zip(pair[1])?;
        let (old, new) = (&baseline.cases[a], &candidate.cases[b]);
        let ratio = new.seconds()? / old.seconds()?;
        (ratio.is_normal() && ratio > 0.0 && !differ(&old.clock, &new.clock))
            .then_some((ratio, Noise::of_difference(before[a]?, after[b]?)))
    };
    let mut ratios: Vec<_> = pairs.par_iter().map(ratio).collect();
    let lone: Vec<_> = ratios.iter_mut().flatten().filter(|(_, noise)| noise.is_assumed).collect();
    let logs: Vec<_> = lone.iter().map(|(ratio, _)| ratio.ln()).collect();
    if let Some(measured) = Noise::across_cases(&logs) {
        lone.into_iter().for_each(|(_, noise)| *noise = measured);
    }
    ratios
}

impl Overall {
    fn of(ratios: &[Option<(f64, Noise)>]) -> Option<Self> {
        let (logs, noises): (Vec<_>, Vec<_>) =
            ratios.iter().flatten().map(|&(ratio, noise)| (ratio.ln(), noise)).unzip();
        let noise = (logs.len() > 1).then(|| Noise::of_mean(&noises))?;
        let ratio = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
        let [ratio_low, ratio_high] = Intervals::at_level(ALPHA).around(ratio, noise);
        Some(Self { ratio, ratio_low, ratio_high, cases: logs.len() })
    }
}

impl Comparison {
    /// `threshold` is the share by which a time must change to matter.
    pub fn new(baseline: Arc<Report>, candidate: Arc<Report>, threshold: f64) -> Result<Self> {
        ensure!((0.0..=100.0).contains(&threshold), "the threshold must be between 0% and 10000%");
        let (candidate, not_run_again) = crate::import::without_copies(&baseline, candidate)?;
        let pairs = pair_up(&baseline, &candidate);
        // A run that died before it reached the baseline's cases is still a run of them.
        let planned_alike = || {
            let planned: HashSet<_> = candidate.header.planned.iter().collect();
            baseline.cases.iter().any(|case| planned.contains(&case.key))
        };
        ensure!(
            pairs.iter().any(|pair| pair[0].and(pair[1]).is_some()) || planned_alike(),
            "the two results have no case in common: the baseline has {}, and the candidate has {}",
            example(&baseline),
            example(&candidate)
        );
        let ratios = ratios([&baseline, &candidate], &pairs);
        let timed = ratios.iter().flatten().count();
        let judge = Judge {
            threshold,
            strict: Intervals::at_level(ALPHA / timed.max(1) as f64),
            plain: Intervals::at_level(2.0 * ALPHA),
        };
        let declared = baseline.header.metrics.iter().chain(&candidate.header.metrics);
        let accuracy: Vec<_> = declared.filter(|metric| metric.accuracy).collect();
        let is_imported = candidate.header.imported_from.is_some();

        let judge_row = |(&cases, ratio): (&[Option<usize>; 2], &Option<(f64, Noise)>)| {
            let (old, new) =
                (cases[0].map(|at| &baseline.cases[at]), cases[1].map(|at| &candidate.cases[at]));
            let mut findings = match old.zip(new).filter(|(old, new)| old.is_ok() && new.is_ok()) {
                Some((old, new)) => {
                    let mut findings = correctness::of_outputs(&accuracy, old, new);
                    // Another tool's result was never ours to verify.
                    findings
                        .extend(correctness::verification_lost(old, new).filter(|_| !is_imported));
                    findings
                }
                None => vec![correctness::of_statuses(old, new)],
            };
            let time = ratio.map(|(ratio, noise)| judge.time(ratio, noise));
            let verdict = time.map_or(Verdict::Unclear, |(verdict, _)| verdict);
            findings.push(Finding { verdict, failure: Failure::of(verdict), note: None });
            let Finding { verdict, failure, .. } = findings[0];
            let notes = findings.into_iter().filter_map(|finding| finding.note);
            let notes = notes.chain(old.zip(new).into_iter().flat_map(what_differs)).collect();
            Row { cases, verdict, failure, change: time.map(|(_, change)| change), notes }
        };
        let mut rows: Vec<_> = pairs.par_iter().zip(&ratios).map(judge_row).collect();
        let size =
            |row: &Row| row.change.map_or(0.0, |change| change.ratio.max(change.ratio.recip()));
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

    pub fn outcome(&self) -> Outcome {
        let slower = self.overall.filter(|overall| overall.ratio_low > 1.0 + self.threshold);
        let slower = slower
            .map(|overall| format!("{} the time overall", units::quantity(overall.ratio, "x")));
        let unfinished = (!self.reports[1].complete).then(|| "the candidate did not finish".into());
        let failures = self.rows.iter().filter_map(|row| row.failure);
        match Outcome::of(
            failures,
            "case",
            self.allow_missing,
            slower.into_iter().chain(unfinished),
        ) {
            Outcome::Pass if self.rows.iter().all(|row| row.change.is_none()) => {
                Outcome::Inconclusive
            }
            outcome => outcome,
        }
    }

    /// Both sides of each row that has both.
    fn pairs(&self) -> impl Iterator<Item = (&Row, &Case, &Case)> {
        self.rows.iter().filter_map(|row| {
            let [old, new] = self.cases(row);
            Some((row, old?, new?))
        })
    }

    fn slowdowns(&self) -> Vec<Slowdown<'_>> {
        let slower = self.pairs().filter(|(row, ..)| row.verdict == Verdict::Slower);
        let slowdown = |(row, old, case): (&Row, &Case, _)| {
            let is_edited = what_differs((old, case)).next().is_some();
            Some(Slowdown { case, ratio: row.change?.ratio, is_edited })
        };
        slower.filter_map(slowdown).collect()
    }

    pub fn counts(&self) -> Counts {
        Counts::of(Verdict::VARIANTS, self.rows.iter().map(|row| row.verdict))
    }

    /// The row's case in the baseline and in the candidate.
    pub fn cases(&self, row: &Row) -> [Option<&Case>; 2] {
        [0, 1].map(|side| row.cases[side].map(|index| &self.reports[side].cases[index]))
    }

    pub fn key(&self, row: &Row) -> &CaseKey {
        &self.cases(row).into_iter().flatten().next().expect("a row has a case on one side").key
    }

    /// The cases that more samples could settle.
    pub fn unclear(&self) -> impl Iterator<Item = &CaseKey> {
        self.rows
            .iter()
            .filter(|row| row.verdict == Verdict::Unclear && row.change.is_some())
            .map(|row| self.key(row))
    }

    /// The smallest change that these two runs could show, in the median case.
    pub fn detectable(&self) -> Option<f64> {
        stats::median(self.rows.iter().filter_map(|row| Some(row.change?.detectable)))
    }

    /// What to know beside the counts, a sentence each.
    pub fn remarks(&self) -> Vec<String> {
        let sensitivity = self.detectable().map(|share| {
            let [share, threshold] = [share, self.threshold].map(|share| units::quantity(share, "%"));
            format!("The smallest change that these runs could detect is {share} in a typical case; the threshold is {threshold}.")
        });
        let overall = self.overall.map(|Overall { ratio, ratio_low, ratio_high, cases }| {
            let [ratio, low, high] = [ratio, ratio_low, ratio_high].map(|x| units::quantity(x, "x"));
            let cases = units::counted(cases, "case");
            format!("Overall the candidate takes {ratio} the time, as a geometric mean of {cases}; the 95% interval is {low} to {high}.")
        });
        let [baseline, candidate] = &self.reports;
        let unfinished =
            (!baseline.complete).then(|| "The baseline is an unfinished run.".to_owned());
        let cases_where = |holds: fn(&Row, &Case, &Case) -> bool| {
            let count = self.pairs().filter(|(row, old, new)| holds(row, old, new)).count();
            (count > 0).then(|| units::counted(count, "case"))
        };
        let edited = cases_where(|row, old, new| {
            row.verdict == Verdict::Slower && differ(&old.kernel_hash, &new.kernel_hash)
        });
        let unjudged =
            cases_where(|_, old, new| old.is_ok() && correctness::is_output_unjudged(old, new));
        let still_failed =
            cases_where(|_, old, new| [old.status, new.status] == [Status::Failed; 2]);
        let untimed =
            cases_where(|row, _, _| row.verdict == Verdict::Unclear && row.change.is_none());
        let remarks = [
            overall,
            edited.map(|cases| format!("The kernel changed in {cases} that got slower.")),
            unjudged.map(|cases| format!("The output of {cases} is neither verified nor compared: the baseline has no fingerprint of the same inputs.")),
            untimed.map(|cases| format!("{cases} had no two times on one clock, and went unjudged.")),
            still_failed.map(|cases| format!("{cases} failed in both results.")),
            self.not_run_again.clone(),
            sensitivity,
            unfinished,
            self.machine.as_ref().map(|(_, text)| text.clone()),
        ];
        remarks.into_iter().flatten().chain(context::differences(baseline, candidate)).collect()
    }
}

fn example(report: &Report) -> String {
    report
        .cases
        .first()
        .map_or_else(|| "none".to_owned(), |case| format!("cases such as \"{}\"", case.key))
}

fn differ<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
    a.is_some() && b.is_some() && a != b
}

fn what_differs((old, new): (&Case, &Case)) -> impl Iterator<Item = String> + use<> {
    // A kernel that stops reading an input has another input hash, though its spec gives the same.
    let input_changed = match old.fingerprints.as_ref().zip(new.fingerprints.as_ref()) {
        Some((old, new)) => old.inputs != new.inputs,
        None => differ(&old.input_hash, &new.input_hash),
    };
    let changes = [
        (differ(&old.kernel_hash, &new.kernel_hash), "kernel changed"),
        (input_changed, "input changed"),
        (differ(&old.clock, &new.clock), "timed on different clocks"),
    ];
    changes.into_iter().filter(|(differs, _)| *differs).map(|(_, note)| note.to_owned())
}
