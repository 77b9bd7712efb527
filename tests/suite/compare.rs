//! Verdicts on made-up results whose truth is known.

use std::sync::Arc;

use image::{Rgba, RgbaImage};
use kernelscope::compare::{Comparison, DEFAULT_THRESHOLD, Verdict};
use kernelscope::report::{
    Better, Case, CaseKey, Metric, Probes, Report, Reported, Round, Status, file,
};
use kernelscope::workloads::generate::generator;
use rand::RngExt;
use serde_json::{Value, json};

use crate::support::Sandbox;

fn key(n: usize) -> CaseKey {
    CaseKey::new("work", "gpu").with("n", n)
}

fn case(n: usize, rounds: &[&[f64]]) -> Case {
    let mut case = Case::new(key(n));
    rounds.iter().for_each(|samples| {
        case.push_round(Round { samples: samples.to_vec(), ..Round::default() })
    });
    case
}

/// Six rounds of ten samples, with normal noise of these sizes between and within rounds.
fn noisy(n: usize, seconds: f64, [between, within]: [f64; 2], seed: u64) -> Case {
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

fn report(cases: impl IntoIterator<Item = Case>) -> Report {
    Report { cases: cases.into_iter().collect(), complete: true, ..Report::default() }
}

fn compare(baseline: Report, candidate: Report) -> Comparison {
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
        json!({"wrong": 0, "slower": 1, "faster": 0, "same": 1, "unclear": 0, "missing": 1, "added": 1})
    );
    assert_eq!(
        (&found["rows"][0]["name"], &found["rows"][1]["ratio"]),
        (&json!("work n=2 gpu"), &Value::Null)
    );
    assert!((found["rows"][0]["ratio"].as_f64().unwrap() - 1.5).abs() < 0.01);
    assert!(
        sandbox.expect(0, "compare bb a").0.ends_with("1 faster, 1 missing, 1 added, 1 same\n")
    );
    sandbox.expect(0, "compare a bb --threshold 60");
    sandbox.expect_refusal("compare a ccc", "no case in common");
    assert_eq!(
        sandbox.expect(0, "history . --case 'work n=2 gpu' --out history.svg").0.lines().count(),
        3
    );
}

#[test]
fn images_differ_by_a_pixel_by_alpha_or_by_size() {
    let sandbox = Sandbox::new();
    let plain = RgbaImage::from_pixel(4, 3, Rgba([10, 20, 30, 255]));
    let altered = |pixel| {
        let mut image = plain.clone();
        image.put_pixel(1, 1, Rgba(pixel));
        image
    };
    let save = |name: &str, image: &RgbaImage| {
        std::fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
        image.save(sandbox.path(name)).unwrap();
    };
    ["same", "red", "alpha", "size", "gone"]
        .iter()
        .for_each(|name| save(&format!("a/{name}.png"), &plain));
    save("b/same.png", &plain);
    save("b/red.png", &altered([12, 20, 30, 255]));
    save("b/alpha.png", &altered([10, 20, 30, 0]));
    save("b/size.png", &RgbaImage::from_pixel(5, 3, plain[(0, 0)]));
    save("b/deep/new.png", &plain);
    let found: Value =
        serde_json::from_str(&sandbox.expect(1, "compare a b --format json --html page.html").0)
            .unwrap();
    assert_eq!(found["counts"], json!({"changed": 3, "missing": 1, "added": 1, "same": 1}));
    assert_eq!(
        (&found["rows"][0]["name"], &found["rows"][0]["changed_pixels"]),
        (&json!("size.png"), &json!(3.0))
    );
    sandbox.expect(0, "compare a/same.png b/same.png");
    sandbox.expect(1, "compare a/red.png b/red.png --tolerance 1");
    sandbox.expect(0, "compare a/red.png b/red.png --tolerance 2");

    save("a/red.new.png", &altered([99, 20, 30, 255]));
    assert!(sandbox.expect(1, "compare a a").0.ends_with("\n1 changed\n"));
    sandbox.write("cut.png", &std::fs::read(sandbox.path("a/red.png")).unwrap()[..40]);
    sandbox.expect_refusal("compare a/red.png cut.png", "cut.png");
}
