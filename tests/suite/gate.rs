//! The exit statuses that CI relies on.

use kernelscope::report::{Case, Check, Clock, Reference, Report, Status, file};
use serde_json::Value;

use crate::compare::{case, key, report};
use crate::support::Sandbox;

/// Every result has this case, unchanged, beside the one under test.
fn with_control(other: Option<Case>) -> Report {
    report(std::iter::once(case(0, &[&[1.0, 1.0]])).chain(other))
}

fn of_status(status: Status) -> Option<Case> {
    Some(if status == Status::Ok {
        case(1, &[&[1.0, 1.0]])
    } else {
        Case::not_ok(key(1), status, "why")
    })
}

/// The exit status without `--allow-missing` and with it, and the reasons without.
fn gate(baseline: &Report, candidate: &Report) -> ([i32; 2], String) {
    let sandbox = Sandbox::new();
    file::save(baseline, &sandbox.path("a")).unwrap();
    file::save(candidate, &sandbox.path("b")).unwrap();
    let [strict, lenient] = ["", "--allow-missing"].map(|flag| {
        sandbox.command(&format!("compare a b --format json {flag}")).output().unwrap()
    });
    let found: Value = serde_json::from_slice(&strict.stdout).unwrap();
    let statuses = [strict, lenient].map(|output| output.status.code().unwrap());
    assert_eq!(found["outcome"], ["pass", "fail", "inconclusive"][statuses[0] as usize]);
    (statuses, found["reasons"][0].as_str().unwrap_or_default().to_owned())
}

#[test]
fn every_change_of_status_has_its_exit_status() {
    use Status::{Failed, Ok, Skipped, Wrong};
    let states = [Some(Ok), Some(Wrong), Some(Failed), Some(Skipped), None];
    for (before, after) in states.into_iter().flat_map(|before| states.map(|after| (before, after)))
    {
        let (statuses, reason) = match (before, after) {
            (_, Some(Wrong)) => ([1, 1], "1 case wrong"),
            (Some(Failed), Some(Failed)) => ([0, 0], ""),
            (_, Some(Failed)) => ([1, 1], "1 case newly failed"),
            (Some(Ok), Some(Skipped)) => ([1, 1], "1 case no longer running"),
            (Some(Ok), None) => ([1, 0], "1 case missing"),
            _ => ([0, 0], ""),
        };
        let [a, b] = [before, after].map(|status| with_control(status.and_then(of_status)));
        assert_eq!(gate(&a, &b), (statuses, reason.to_owned()), "{before:?} to {after:?}");
    }
}

#[test]
fn weaker_verification_fails_and_stronger_passes() {
    let check = |reference, unchecked: &[&str]| {
        let unchecked = unchecked.iter().map(|&name| name.to_owned()).collect();
        Some(Check { reference, unchecked, ..Check::default() })
    };
    let weakest_first = [
        None,
        check(Reference::Itself(String::new()), &[]),
        check(Reference::Independent, &["z"]),
        check(Reference::Independent, &[]),
    ];
    let results = weakest_first.map(|check| {
        let mut report = with_control(None);
        report.cases[0].check = check;
        report
    });
    for pair in results.windows(2) {
        assert_eq!(gate(&pair[1], &pair[0]), ([1, 1], "1 case no longer verified".to_owned()));
        assert_eq!(gate(&pair[0], &pair[1]).0, [0, 0]);
    }
}

#[test]
fn an_unfinished_candidate_fails_whatever_it_holds() {
    let whole = with_control(None);
    let unfinished = Report { complete: false, ..whole.clone() };
    assert_eq!(gate(&whole, &unfinished), ([1, 1], "the candidate did not finish".to_owned()));
    assert_eq!(gate(&unfinished, &whole).0, [0, 0]);
    let mut died_at_once = Report::default();
    died_at_once.header.planned = vec![key(0)];
    assert_eq!(gate(&whole, &died_at_once).0, [1, 1]);
}

#[test]
fn judging_nothing_or_measuring_nothing_is_an_error() {
    for status in [Status::Failed, Status::Skipped] {
        let untimed = report(of_status(status));
        assert_eq!(gate(&untimed, &untimed).0, [2, 2]);
        assert_eq!(gate(&untimed, &report(of_status(Status::Ok))).0, [2, 2]);
    }
    let [device, wall] = [Clock::Device, Clock::Wall].map(|clock| {
        let mut report = with_control(None);
        report.cases[0].clock = Some(clock);
        report
    });
    assert_eq!(gate(&device, &wall).0, [2, 2]);

    let sandbox = Sandbox::new();
    sandbox.expect_refusal("run knn --variant cpu --batch-sizes 1 --out a", "nothing was measured");
    assert_eq!(sandbox.cases("a")[0]["status"], "skipped");
}
