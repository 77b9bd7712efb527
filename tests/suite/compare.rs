//! Verdicts on made-up results whose truth is known.

use std::sync::Arc;

use kernelscope::analysis::compare::{Comparison, DEFAULT_THRESHOLD, Outcome, Verdict};
use kernelscope::base::random::generator;
use kernelscope::report::{
    Better, Case, CaseKey, Metric, Probes, Report, Reported, Round, Status, file,
};
use rand::RngExt;
use serde_json::{Value, json};

use crate::support::Sandbox;

pub fn key(n: usize) -> CaseKey {
    CaseKey::new("work", "gpu").with("n", n)
}

pub fn case(n: usize, rounds: &[&[f64]]) -> Case {
    let mut case = Case::new(key(n));
    rounds.iter().for_each(|samples| {
        case.push_round(Round { samples: samples.to_vec(), ..Round::default() })
    });
    case
}

/// Six rounds of ten samples, with normal noise of these sizes between and within rounds.
pub fn noisy(n: usize, seconds: f64, [between, within]: [f64; 2], seed: u64) -> Case {
    let mut random = generator(seed, n as u64);
    let mut normal = || (0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0;
    let mut case = Case::new(key(n));
    for _ in 0..6 {
        let level = seconds * (between * normal()).exp();
        case.push_round(Round {
            samples: (0..10).map(|_| level * (within * normal()).exp()).collect(),
            ..Round::default()
        });
    }
    case
}

pub fn report(cases: impl IntoIterator<Item = Case>) -> Report {
    Report { cases: cases.into_iter().collect(), complete: true, ..Report::default() }
}

pub fn compare(baseline: Report, candidate: Report) -> Comparison {
    Comparison::new(Arc::new(baseline), Arc::new(candidate), DEFAULT_THRESHOLD).unwrap()
}

fn verdict(baseline: Case, candidate: Case) -> Verdict {
    compare(report([baseline]), report([candidate])).rows[0].verdict
}

#[test]
fn a_change_needs_both_support_and_size() {
    let quiet = |seconds, seed| noisy(0, seconds, [0.002, 0.002], seed);
    assert_eq!(verdict(quiet(1.0, 1), quiet(1.05, 2)), Verdict::Slower);
    assert_eq!(verdict(quiet(1.0, 1), quiet(0.9, 2)), Verdict::Faster);
    assert_eq!(verdict(quiet(1.0, 1), quiet(1.015, 2)), Verdict::Same);
    assert_eq!(
        verdict(noisy(0, 1.0, [0.2, 0.01], 1), noisy(0, 1.05, [0.2, 0.01], 2)),
        Verdict::Unclear
    );
}

#[test]
fn noise_between_rounds_counts_however_tight_each_round_is() {
    let (low, high) = ([1.0; 50], [1.2; 50]);
    assert_eq!(
        verdict(case(0, &[&low, &low, &high]), case(0, &[&high, &high, &low])),
        Verdict::Unclear
    );
    let (before, after) = ([1.0, 1.01, 0.99, 1.0, 1.0], [1.1, 1.11, 1.09, 1.1, 1.1]);
    assert_eq!(verdict(case(0, &[&before]), case(0, &[&after])), Verdict::Slower);
}

#[test]
fn one_sample_proves_only_a_large_change_and_reported_noise_a_small_one() {
    assert_eq!(verdict(case(0, &[&[1.0]]), case(0, &[&[1.1]])), Verdict::Unclear);
    assert_eq!(verdict(case(0, &[&[1.0]]), case(0, &[&[3.0]])), Verdict::Slower);
    let reported = |seconds| {
        let mut case = Case::new(key(0));
        case.reported = Some(Reported { seconds, relative_stdev: Some(0.02), count: Some(100) });
        case
    };
    assert_eq!(verdict(reported(1.0), reported(1.1)), Verdict::Slower);
    assert_eq!(verdict(reported(1.0), reported(1.002)), Verdict::Same);
}

#[test]
fn many_noisy_cases_raise_no_alarm_and_hide_no_planted_slowdown() {
    let run = |seed, planted: f64| {
        report((0..2000).map(|n| noisy(n, if n == 7 { planted } else { 1.0 }, [0.05, 0.05], seed)))
    };
    let comparison = compare(run(1, 1.0), run(2, 1.6));
    let counts = comparison.counts().0;
    assert_eq!((counts[&Verdict::Slower], counts[&Verdict::Faster]), (1, 0));
    assert_eq!(*comparison.key(&comparison.rows[0]), key(7));
    assert!((0.1..0.5).contains(&comparison.detectable().unwrap()));
}

#[test]
fn statuses_and_accuracy_decide_before_time() {
    let ok = || case(0, &[&[1.0, 1.0]]);
    let not_ok = |status| Case::not_ok(key(0), status, "why");
    assert_eq!(verdict(ok(), not_ok(Status::Wrong)), Verdict::Wrong);
    assert_eq!(verdict(ok(), not_ok(Status::Failed)), Verdict::Wrong);
    assert_eq!(verdict(ok(), not_ok(Status::Skipped)), Verdict::Missing);
    assert_eq!(verdict(not_ok(Status::Failed), not_ok(Status::Failed)), Verdict::Same);

    let with = |error, recall| {
        let mut report = report([ok()]);
        report.cases[0].set_metric("error", error);
        report.cases[0].set_metric("recall", recall);
        let metrics = [("error", Better::Lower), ("recall", Better::Higher)];
        report.header.metrics =
            metrics.map(|(name, better)| Metric::new(name, name, "", better).of_accuracy()).into();
        report
    };
    for (after, expected) in [
        (with(3e-7, 1.0), Verdict::Same),
        (with(2e-6, 1.0), Verdict::Wrong),
        (with(2e-7, 0.98), Verdict::Wrong),
    ] {
        assert_eq!(compare(with(2e-7, 1.0), after).rows[0].verdict, expected);
    }
}

#[test]
fn probes_and_environments_are_reported() {
    let on = |driver: &str, bandwidth| {
        let mut report = report([case(0, &[&[1.0]])]);
        report.header.environment.driver = Some(driver.to_owned());
        report.probes = vec![Probes { bandwidth: Some(bandwidth), ..Probes::default() }];
        report
    };
    let remarks = compare(on("570", 120.0), on("580", 100.0)).remarks().join("\n");
    assert!(
        remarks.contains("GPU bandwidth is 20% slower") && remarks.contains("Driver: 570 → 580"),
        "{remarks}"
    );
    assert!(
        compare(on("570", 101.0), on("570", 100.0)).remarks().join("\n").contains("did not move")
    );
}

#[test]
fn the_command_matches_by_key_and_sets_its_status() {
    let sandbox = Sandbox::new();
    let save = |name: &str, cases: &[(usize, f64)]| {
        let cases =
            cases.iter().map(|&(n, seconds)| noisy(n, seconds, [0.002; 2], name.len() as u64));
        file::save(&report(cases), &sandbox.path(name)).unwrap();
    };
    save("a", &[(1, 1.0), (2, 2.0), (3, 3.0)]);
    save("bb", &[(4, 1.0), (2, 3.0), (1, 1.0)]);
    save("ccc", &[(9, 1.0)]);
    let found: Value =
        serde_json::from_str(&sandbox.expect(1, "compare a bb --format json").0).unwrap();
    assert_eq!(
        found["counts"],
        json!({"wrong": 0, "changed": 0, "slower": 1, "faster": 0, "same": 1, "unclear": 0, "missing": 1, "added": 1})
    );
    assert_eq!(
        (&found["rows"][0]["name"], &found["rows"][1]["ratio"]),
        (&json!("work n=2 gpu"), &Value::Null)
    );
    assert!((found["rows"][0]["ratio"].as_f64().unwrap() - 1.5).abs() < 0.01);
    assert!(
        sandbox
            .expect(0, "compare bb a --allow-missing")
            .0
            .ends_with("1 faster, 1 missing, 1 added, 1 same\n")
    );
    sandbox.expect(0, "compare a bb --threshold 60 --allow-missing");
    sandbox.expect_refusal("compare a ccc", "no case in common");
    assert_eq!(
        sandbox.expect(0, "history . --case 'work n=2 gpu' --out history.svg").0.lines().count(),
        3
    );
}

#[test]
fn the_machine_is_blamed_only_where_it_could_be_the_cause() {
    let run = |seconds, kernel: &str, bandwidth, cpu_seconds| {
        let mut report = report([noisy(0, seconds, [0.002; 2], 1)]);
        report.cases[0].ran_kernels = true;
        report.cases[0].kernel_hash = Some(kernel.to_owned());
        let (bandwidth, cpu_seconds) = (Some(bandwidth), Some(cpu_seconds));
        report.probes = vec![Probes { bandwidth, cpu_seconds, ..Probes::default() }];
        report
    };
    for (candidate, blamed, words) in [
        (run(1.2, "a", 80.0, 1.0), true, "may explain 1 of the 1 slower case"),
        (run(1.2, "b", 80.0, 1.0), false, "The kernel changed in 1 case that got slower"),
        (run(1.2, "a", 130.0, 1.0), false, "30% faster. That does not account for"),
        (run(9.0, "a", 80.0, 1.0), false, "does not account for"),
        (run(1.2, "a", 100.0, 2.0), false, "does not account for"),
    ] {
        let comparison = compare(run(1.0, "a", 100.0, 1.0), candidate);
        let remarks = comparison.remarks().join("\n");
        assert!(remarks.contains(words) && remarks.contains("may explain") == blamed, "{remarks}");
    }
    let mut elsewhere = run(1.2, "a", 80.0, 1.0);
    elsewhere.header.environment.adapter = Some("another GPU".to_owned());
    assert_eq!(compare(run(1.0, "a", 100.0, 1.0), elsewhere).machine, None);
}

/// One sample of each of 300 cases, with 2% noise.
fn lone_samples(seed: u64, factor: impl Fn(usize) -> f64) -> Report {
    let sample = |n| noisy(n, (1 + n) as f64 * factor(n), [0.0, 0.02], seed).samples().next();
    report((0..300).map(|n| case(n, &[&[sample(n).unwrap()]])))
}

#[test]
fn lone_samples_take_their_noise_from_the_other_cases() {
    for seed in 0..40 {
        let against = |factor: fn(usize) -> f64| {
            compare(lone_samples(seed, |_| 1.0), lone_samples(seed + 100, factor))
        };
        let rerun = against(|_| 1.0);
        let overall = rerun.overall.unwrap();
        assert_eq!(rerun.outcome(), Outcome::Pass);
        assert!(overall.ratio_low < 1.0 && 1.0 < overall.ratio_high);

        let one = against(|n| if n == 7 { 1.6 } else { 1.0 });
        assert_eq!((one.counts().0[&Verdict::Slower], one.key(&one.rows[0])), (1, &key(7)));
        assert_eq!(against(|n| 1.0 + (n % 2) as f64).counts().0[&Verdict::Slower], 150);

        let all = against(|_| 1.3);
        let overall = all.overall.unwrap();
        assert!(all.outcome().to_string().contains("the time overall"));
        assert!((overall.ratio - 1.3).abs() < 0.01 && overall.ratio_low > 1.15, "{overall:?}");
    }
}

#[test]
fn a_slowdown_that_no_single_case_proves_fails_overall() {
    let comparison = compare(lone_samples(1, |_| 1.0), lone_samples(2, |_| 1.14));
    assert_eq!(comparison.counts().0[&Verdict::Slower], 0);
    assert_eq!(comparison.outcome().to_string(), "Failed: 1.14× the time overall.");
}

#[test]
fn many_samples_of_one_run_do_not_measure_the_noise_between_runs() {
    let reported = |seconds| {
        let mut case = Case::new(key(0));
        case.reported = Some(Reported { seconds, relative_stdev: Some(0.1), count: Some(5000) });
        case
    };
    assert_eq!(verdict(reported(1.0), reported(1.05)), Verdict::Unclear);
    assert_eq!(verdict(reported(1.0), reported(1.5)), Verdict::Slower);
}

#[test]
fn rates_stand_beside_the_times() {
    let moving = |seconds: f64| {
        let mut case = case(0, &[&[seconds]]);
        case.work.bytes = 8e9;
        report([case])
    };
    let text = compare(moving(1.0), moving(4.0)).document(String::new()).to_text();
    assert!(text.contains("8 GB/s") && text.contains("2 GB/s"), "{text}");
}

#[test]
fn a_slowdown_is_still_named_where_something_worse_decides_the_verdict() {
    let mut baseline = report([noisy(0, 1.0, [0.002; 2], 1)]);
    baseline.cases[0].check = Some(Default::default());
    let comparison = compare(baseline, report([noisy(0, 2.0, [0.002; 2], 2)]));
    assert_eq!(comparison.rows[0].verdict, Verdict::Wrong);
    assert_eq!(comparison.rows[0].notes.last().unwrap(), "slower too");
}
