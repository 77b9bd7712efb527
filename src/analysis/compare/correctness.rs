//! What two runs of a case show apart from its time: its status, verification and output.

use indexmap::IndexMap;

use super::{Failure, Verdict};
use crate::base::units;
use crate::report::{Better, Case, Evidence, Fingerprint, Fingerprints, Metric, Status};

/// A built-in workload's error must grow by this factor to count, since drivers round differently.
const ERROR_GROWTH: f64 = 2.0;
/// A user's kernel gets more room, since an edit may reorder its sums.
const OUTPUT_ERROR_GROWTH: f64 = 4.0;
/// A score such as recall must fall by this share to count.
const SCORE_FALL: f64 = 1e-3;

type OutputFingerprints = IndexMap<String, Fingerprint>;

/// Something that decides a case's verdict ahead of its time.
pub(crate) struct Assessment {
    pub verdict: Verdict,
    pub failure: Option<Failure>,
    pub note: Option<String>,
}

impl Assessment {
    fn failure(failure: Failure, note: String) -> Self {
        Self { verdict: failure.verdict(), failure: Some(failure), note: Some(note) }
    }
}

/// For a case that is not `ok` in both results.
pub(crate) fn of_statuses(baseline: Option<&Case>, candidate: Option<&Case>) -> Assessment {
    use Status::{Failed, Ok, Skipped, Wrong};
    let (before, after) = (baseline.map(|case| case.status), candidate.map(|case| case.status));
    let (verdict, failure) = match (before, after) {
        (_, Some(Wrong)) => (Verdict::Wrong, Some(Failure::Wrong)),
        (Some(Failed), Some(Failed)) | (Some(Skipped), Some(Skipped)) => (Verdict::Same, None),
        (_, Some(Failed)) => (Verdict::Wrong, Some(Failure::NewlyFailed)),
        (Some(Ok), Some(Skipped)) => (Verdict::Missing, Some(Failure::LostTime)),
        (Some(Ok), None) => (Verdict::Missing, Some(Failure::Absent)),
        (None, _) | (_, Some(Ok)) => (Verdict::Added, None),
        (Some(_), Some(Skipped) | None) => (Verdict::Missing, None),
    };
    let state = |when: &str, case: &Case| match &case.reason {
        Some(reason) => format!("{when} {}: {reason}", case.status.name()),
        None => format!("{when} {}", case.status.name()),
    };
    let note = match [baseline, candidate].map(|case| case.filter(|case| !case.is_ok())) {
        [Some(_), Some(case)] if before == after => Some(state("still", case)),
        [Some(old), Some(new)] => Some(state(&format!("was {}, now", old.status.name()), new)),
        [None, Some(case)] => Some(state(if before.is_some() { "now" } else { "new, and" }, case)),
        [Some(case), None] => Some(state("was", case)),
        [None, None] => None,
    };
    Assessment { verdict, failure, note }
}

/// For a case that is `ok` in both results. `accuracy` has the metrics that measure that.
pub(crate) fn of_outputs(
    accuracy: &[&Metric],
    baseline: &Case,
    candidate: &Case,
) -> Vec<Assessment> {
    let less_accurate = accuracy_lost(accuracy, baseline, candidate)
        .or_else(|| output_error_grown(baseline, candidate));
    let assessments = [
        (Failure::LessAccurate, less_accurate),
        (Failure::Changed, changed_outputs(baseline, candidate)),
    ];
    assessments
        .into_iter()
        .filter_map(|(failure, note)| Some(Assessment::failure(failure, note?)))
        .collect()
}

pub(crate) fn verification_lost(baseline: &Case, candidate: &Case) -> Option<Assessment> {
    (candidate.evidence() < baseline.evidence()).then(|| {
        let note =
            format!("no longer verified: was {}, now {}", baseline.claim(), candidate.claim());
        Assessment::failure(Failure::LostVerification, note)
    })
}

/// Whether nothing at all shows that the candidate still gives the baseline's answer.
pub(crate) fn is_output_unjudged(baseline: &Case, candidate: &Case) -> bool {
    candidate.fingerprints.is_some()
        && candidate.evidence() < Evidence::Correct
        && of_same_inputs(baseline, candidate).is_none()
}

fn of_same_inputs<'a>(baseline: &'a Case, candidate: &'a Case) -> Option<[&'a Fingerprints; 2]> {
    let (old, new) = (baseline.fingerprints.as_deref()?, candidate.fingerprints.as_deref()?);
    (old.inputs == new.inputs).then_some([old, new])
}

/// The first of the accuracy `metrics` that fell materially, in words.
fn accuracy_lost(metrics: &[&Metric], baseline: &Case, candidate: &Case) -> Option<String> {
    metrics.iter().find_map(|metric| {
        let (before, after) = (baseline.metric(&metric.name)?, candidate.metric(&metric.name)?);
        let fell = match metric.better {
            // Below f32's own rounding, an error is noise however it grows.
            Better::Lower => after > ERROR_GROWTH * before + f64::from(f32::EPSILON),
            Better::Higher => after < before - SCORE_FALL * before.abs(),
            Better::Neither => false,
        };
        let text = |value| units::quantity(value, &metric.unit);
        fell.then(|| format!("{} went from {} to {}", metric.label, text(before), text(after)))
    })
}

/// A loose tolerance lets an error grow a long way before the case is wrong.
fn output_error_grown(baseline: &Case, candidate: &Case) -> Option<String> {
    candidate.fingerprints.as_ref()?.outputs.iter().find_map(|(name, new)| {
        let old = baseline.fingerprints.as_ref()?.outputs.get(name)?;
        let (before, after) = old.error.zip(new.error)?;
        let [from, to] = [before, after].map(|error| units::quantity(error, ""));
        (after > OUTPUT_ERROR_GROWTH * before + old.rounding.min(new.rounding))
            .then(|| format!("the relative error of {name} went from {from} to {to}"))
    })
}

fn changed_outputs(baseline: &Case, candidate: &Case) -> Option<String> {
    let [old, new] = of_same_inputs(baseline, candidate)?.map(|all| &all.outputs);
    // An output that only has another name now is matched by its contents.
    let unmatched = |ours: &OutputFingerprints, theirs: &OutputFingerprints| {
        let is_matched = |fingerprint: &Fingerprint| {
            theirs
                .iter()
                .any(|(name, other)| !ours.contains_key(name) && !fingerprint.differs(other))
        };
        let alone =
            ours.iter().filter(|(name, own)| !theirs.contains_key(*name) && !is_matched(own));
        Vec::from_iter(alone.map(|(name, _)| name.clone()))
    };
    let moved = old.iter().filter(|(name, old)| new.get(*name).is_some_and(|new| old.differs(new)));
    let mut changes: Vec<_> = moved.map(|(name, _)| format!("output {name} changed")).collect();
    changes.extend(unmatched(old, new).iter().map(|name| format!("{name} is no longer written")));
    if !candidate.is_correct() {
        changes.extend(unmatched(new, old).iter().map(|name| format!("{name} is now written too")));
    }
    (!changes.is_empty()).then(|| changes.join("; "))
}
