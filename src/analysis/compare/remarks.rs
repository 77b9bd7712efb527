//! The sentences that go with a comparison.

use rayon::prelude::*;

use super::context::{self, differ};
use super::{CaseComparison, Comparison, Overall, Verdict, correctness};
use crate::base::units;
use crate::report::{Case, Status};

impl Comparison {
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
        let cases_where = |holds: fn(&CaseComparison, &Case, &Case) -> bool| {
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
