//! Did anything get slower or wrong between two results?

mod context;
pub mod history;
pub mod images;
mod noise;
mod present;
mod verdict;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
pub use present::Document;
use rayon::prelude::*;
pub use verdict::{Change, Verdict};

use self::noise::{FALSE_ALARM, Intervals, Noise};
use self::verdict::Judge;
use crate::report::{Case, CaseKey, Report};
use crate::{stats, units};

pub const DEFAULT_THRESHOLD: f64 = 0.03;

pub struct Row {
    /// The case's index in the baseline and in the candidate.
    pub cases: [Option<usize>; 2],
    pub verdict: Verdict,
    pub change: Option<Change>,
    /// The reason for the verdict, and what differs about the case.
    pub notes: Vec<String>,
}

pub struct Comparison {
    /// The baseline, then the candidate.
    pub reports: [Arc<Report>; 2],
    pub threshold: f64,
    /// Worst first.
    pub rows: Vec<Row>,
    pub differences: Vec<String>,
    /// Whether the machine moved, and that in words.
    pub machine: Option<(bool, String)>,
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

    pub fn has_regression(&self) -> bool {
        self.present().any(|(verdict, _)| verdict.is_regression())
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
    let mut noises: Vec<_> =
        report.cases.par_iter().map(|case| case.seconds().map(|_| Noise::of(case))).collect();
    let mut kinds: HashMap<_, Vec<_>> = HashMap::new();
    for (case, noise) in report.cases.iter().zip(&mut noises) {
        let has_samples = case.samples().nth(1).is_some();
        kinds.entry((&case.key.workload, case.clock, has_samples)).or_default().extend(noise);
    }
    kinds.values_mut().for_each(|kind| Noise::borrow_strength(kind));
    noises
}

impl Comparison {
    /// `threshold` is the share by which a time must change to matter.
    pub fn new(baseline: Arc<Report>, candidate: Arc<Report>, threshold: f64) -> Result<Self> {
        ensure!((0.0..=100.0).contains(&threshold), "the threshold must be between 0% and 10000%");
        let (candidate, copies) = crate::import::without_copies(&baseline, candidate)?;
        let (pairs, (before, after)) = rayon::join(
            || pair_up(&baseline, &candidate),
            || rayon::join(|| noises(&baseline), || noises(&candidate)),
        );
        let common = || pairs.iter().filter_map(|pair| pair[0].zip(pair[1]));
        ensure!(
            common().next().is_some(),
            "the two results have no case in common: the baseline has {}, and the candidate has {}",
            example(&baseline),
            example(&candidate)
        );
        let timed = common().filter(|&(a, b)| before[a].and(after[b]).is_some()).count();
        let judge = Judge {
            threshold,
            strict: Intervals::missing_with_chance(FALSE_ALARM / timed.max(1) as f64),
            plain: Intervals::missing_with_chance(2.0 * FALSE_ALARM),
        };
        let declared = baseline.header.metrics.iter().chain(&candidate.header.metrics);
        let accuracy: Vec<_> = declared.filter(|metric| metric.accuracy).collect();

        let judge_row = |cases: [Option<usize>; 2]| {
            let row = |verdict, notes| Row { cases, verdict, change: None, notes };
            let [Some(a), Some(b)] = cases else {
                let added = cases[1].and_then(|index| candidate.cases[index].reason.clone());
                return row(
                    if cases[0].is_some() { Verdict::Missing } else { Verdict::Added },
                    Vec::from_iter(added),
                );
            };
            let (old, new) = (&baseline.cases[a], &candidate.cases[b]);
            let mut row = row(Verdict::Unclear, what_differs(old, new));
            let ratio = new.seconds().zip(old.seconds()).map(|(new, old)| new / old);
            let ratio = ratio.filter(|ratio| ratio.is_normal() && *ratio > 0.0);
            let same_clock = old.clock.zip(new.clock).is_none_or(|(old, new)| old == new);
            if let Some((ratio, (before, after))) = ratio.zip(before[a].zip(after[b])) {
                let (verdict, change) = judge.time(ratio, Noise::of_difference(before, after));
                (row.verdict, row.change) =
                    (if same_clock { verdict } else { Verdict::Unclear }, Some(change));
            }
            let lost =
                || verdict::accuracy_lost(&accuracy, old, new).map(|note| (Verdict::Wrong, note));
            if let Some((verdict, note)) = verdict::of_statuses(old, new).or_else(lost) {
                row.verdict = verdict;
                row.notes.insert(0, note);
            }
            row
        };
        let mut rows: Vec<_> = pairs.par_iter().copied().map(judge_row).collect();
        let size =
            |row: &Row| row.change.map_or(0.0, |change| change.ratio.max(change.ratio.recip()));
        rows.par_sort_by(|a, b| a.verdict.cmp(&b.verdict).then(size(b).total_cmp(&size(a))));
        Ok(Self {
            differences: copies
                .into_iter()
                .chain(context::differences(&baseline, &candidate))
                .collect(),
            machine: context::machine(&baseline, &candidate),
            reports: [baseline, candidate],
            threshold,
            rows,
        })
    }

    pub fn counts(&self) -> Counts {
        use Verdict::{Added, Faster, Missing, Same, Slower, Unclear, Wrong};
        Counts::of(
            &[Wrong, Slower, Faster, Unclear, Missing, Added, Same],
            self.rows.iter().map(|row| row.verdict),
        )
    }

    /// The row's case in the baseline and in the candidate.
    pub fn cases(&self, row: &Row) -> [Option<&Case>; 2] {
        [0, 1].map(|side| row.cases[side].map(|index| &self.reports[side].cases[index]))
    }

    pub fn key(&self, row: &Row) -> &CaseKey {
        &self.cases(row).into_iter().flatten().next().expect("a row has a case on one side").key
    }

    pub fn unclear(&self) -> Vec<CaseKey> {
        self.rows
            .iter()
            .filter(|row| row.verdict == Verdict::Unclear)
            .map(|row| self.key(row).clone())
            .collect()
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
        let unfinished = std::iter::zip(["baseline", "candidate"], &self.reports)
            .filter(|(_, report)| report.can_resume())
            .map(|(side, _)| format!("The {side} is an unfinished run."));
        let machine = self.machine.iter().map(|(_, text)| text.clone());
        sensitivity
            .into_iter()
            .chain(unfinished)
            .chain(machine)
            .chain(self.differences.iter().cloned())
            .collect()
    }
}

fn example(report: &Report) -> String {
    report
        .cases
        .first()
        .map_or_else(|| "none".to_owned(), |case| format!("cases such as \"{}\"", case.key))
}

fn what_differs(old: &Case, new: &Case) -> Vec<String> {
    fn differ<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
        a.is_some() && b.is_some() && a != b
    }
    let changes = [
        (differ(&old.kernel_hash, &new.kernel_hash), "kernel changed"),
        (differ(&old.input_hash, &new.input_hash), "input changed"),
        (differ(&old.clock, &new.clock), "timed on different clocks"),
    ];
    changes.into_iter().filter(|(differs, _)| *differs).map(|(_, note)| note.to_owned()).collect()
}
