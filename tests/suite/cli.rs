//! The commands, and the result file, as scripts use them.

use kernelscope::base::units::quantity;
use kernelscope::report::{Case, CaseKey, Report, Round, file};
use serde_json::json;

use crate::support::Sandbox;

const SMALL: &str = "run knn --batch-sizes 1,8,40 --d 4 --quick --runs 3";

#[test]
fn run_show_and_plot_work_together() {
    let sandbox = Sandbox::new();
    let (table, _) = sandbox.expect(0, &format!("{SMALL} --out 'é result' --csv cases.csv"));
    assert!(table.contains("6 correct, 3 skipped"), "{table}");
    let cases = sandbox.cases("'é result'");
    assert_eq!((&cases[0]["status"], &cases[0]["seconds"]), (&json!("skipped"), &json!(null)));
    let last = &cases[8];
    assert_eq!(
        (&last["name"], &last["params"]),
        (&json!("knn n=40 d=4 k=15 gpu"), &json!({"n": 40, "d": 4, "k": 15}))
    );
    assert_eq!((&last["metrics"]["recall"], &last["samples"]), (&json!(1.0), &json!(3)));
    assert_eq!(sandbox.expect(0, "show 'é result' --format csv").0, sandbox.read("cases.csv"));
    assert!(
        sandbox.expect(0, "show 'é result' --format markdown").0.starts_with("| workload | n |")
    );

    sandbox.expect(0, "plot 'é result' --out time.svg");
    assert!(sandbox.read("time.svg").contains("Time against n"));
    sandbox.expect(0, "plot 'é result' --figure distance-matrix --out matrix.png");
    assert!(image::open(sandbox.path("matrix.png")).unwrap().width() > 900);
    sandbox.expect_refusal("plot 'é result' --figure none --out x.png", "speedup");
}

#[test]
fn a_result_names_no_absolute_path_and_moves_with_its_input() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("here")).unwrap();
    let input = sandbox.write("here/rows.csv", "1,2\n3,4\n5,1\n");
    sandbox.expect(
        0,
        &format!("run knn --variant cpu --quick --input {} --out here/first", input.display()),
    );
    assert!(!sandbox.read("here/first").contains(sandbox.path("").to_str().unwrap()));

    std::fs::rename(sandbox.path("here"), sandbox.path("there")).unwrap();
    sandbox.expect(0, "rerun there/first --out second");
    assert_eq!(sandbox.cases("second")[0]["name"], "knn n=3 d=2 k=2 cpu");
    std::fs::rename(sandbox.path("there/rows.csv"), sandbox.path("moved.csv")).unwrap();
    sandbox.expect_refusal("rerun there/first --out third", "is gone");
    sandbox.expect(0, "rerun there/first --out third --input moved.csv");
    sandbox.write("moved.csv", "1,2\n3,4\n5,2\n");
    sandbox.expect_refusal("rerun there/first --out fourth --input moved.csv", "has changed");
    sandbox.expect_refusal("rerun there/first --out there/first", "would be lost");
}

#[test]
fn resume_takes_the_original_options_and_no_others() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, &format!("{SMALL} --variant cpu --out result"));
    let whole = sandbox.read("result");
    let cut = whole.find("\"n\":40,\"d\":4,\"k\":15},\"variant\":\"cpu\"},\"status").unwrap();
    sandbox.write("result", &whole[..cut]);
    let (_, message) = sandbox.expect(0, "show result");
    assert!(message.contains("cut short") && message.contains("2 of 3"), "{message}");

    sandbox.expect_refusal("run knn --k 3 --resume result", "differ");
    sandbox.expect(0, &format!("{SMALL} --variant cpu --resume result"));
    let samples: Vec<_> =
        sandbox.cases("result").iter().map(|case| case["samples"].clone()).collect();
    assert_eq!(samples, [0, 3, 3]);
    assert_eq!(sandbox.expect(0, "show result").1, "");
}

#[test]
fn unreadable_results_name_their_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "");
    sandbox.write("future", "{\"format\":\"kernelscope\",\"version\":3,\"planned\":7}\n");
    sandbox.expect_refusal("show absent", "absent");
    sandbox.expect_refusal("show empty", "empty");
    sandbox.expect_refusal("show future", "version 3");
    sandbox.expect_refusal("run", "name a workload");
}

#[cfg(target_os = "linux")]
#[test]
fn cpu_work_needs_no_adapter() {
    let sandbox = Sandbox::new();
    let without = |line: &str| {
        let output = sandbox
            .command(line)
            .env("VK_DRIVER_FILES", "absent")
            .env("VK_ICD_FILENAMES", "absent")
            .output()
            .unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap().contains("no GPU adapter"))
    };
    for line in
        [&format!("{SMALL} --variant cpu --out a"), "show a", "plot a --out a.png", "compare a a"]
    {
        assert_eq!(without(line), (Some(0), false), "{line}");
    }
    assert_eq!(without(SMALL), (Some(2), true));
    assert_eq!(without("adapters"), (Some(2), true));
    assert!(sandbox.expect(0, "adapters").0.contains("default"));
    sandbox.expect_refusal(&format!("{SMALL} --adapter abacus"), "no adapter matches");
}

#[test]
fn names_from_files_stay_text_in_every_output() {
    let sandbox = Sandbox::new();
    let mut report = Report { complete: true, ..Report::default() };
    for n in [1, 2] {
        let mut case =
            Case::new(CaseKey::new("=cmd()", "<script>a|b</script>\u{1b}\u{9b}").with("n", n));
        case.push_round(Round { samples: vec![1.0, 1.1], ..Round::default() });
        report.cases.push(case);
    }
    file::save(&report, &sandbox.path("named")).unwrap();
    for line in ["show named --format csv", "compare named named --format csv"] {
        let (csv, _) = sandbox.expect(0, line);
        assert!(csv.contains("'=cmd()") && !csv.contains(",=") && !csv.contains("\n="), "{csv}");
        assert!(csv.contains("</script>\\u001b\\u009b"), "{csv}");
    }
    for line in ["show named --format markdown", "compare named named --format markdown"] {
        assert!(sandbox.expect(0, line).0.contains("&lt;script&gt;a\\|b"));
    }
    assert!(!sandbox.expect(0, "compare named named --html page.html").0.contains('\u{1b}'));
    assert_eq!(sandbox.cases("named")[0]["variant"], report.cases[0].key.variant);
    assert!(!sandbox.expect(0, "show named --format json").0.contains(['\u{1b}', '\u{9b}']));
    let page = sandbox.read("page.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && page.contains("<svg"));
}

#[test]
fn quantities_read_well() {
    for (value, unit, text) in [
        (0.000_213_4, "s", "213 µs"),
        (0.999_7, "s", "1 s"),
        (1.5e12, "FLOP/s", "1.5 TFLOP/s"),
        (3_145_728.0, "B", "3 MiB"),
        (65_536.0, "", "65,536"),
        (1.3e-7, "", "1.3e-7"),
        (0.031, "%", "3.1%"),
        (41.26, "x", "41.3×"),
    ] {
        assert_eq!(quantity(value, unit), text);
    }
}
