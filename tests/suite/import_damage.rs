//! Results as people really save them, and results that are cut short or damaged.

use kernelscope::analysis::{figure, table};
use kernelscope::app::PRESENTERS;
use kernelscope::import;
use kernelscope::report::{Report, file};
use proptest::prelude::*;

use crate::import::{SAMPLE, fixture, open, outline, try_open, write_criterion};
use crate::inputs::{damaged, gzip, seeded};
use crate::support::Sandbox;

const FIXTURES: [&str; 10] = [
    "gbench.json",
    "nvbench.json",
    "tuner_cache.json",
    "t4.json",
    "rlx_fft.json",
    "rlx_umap.csv",
    "pytest.json",
    "hyperfine.json",
    "action.json",
    "action_data.js",
];

#[test]
fn every_way_of_saving_a_result_gives_the_same_cases() {
    for name in FIXTURES {
        let text = fixture(name);
        let wide = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let mut forms: Vec<Vec<u8>> = vec![gzip(text.as_bytes()), wide];
        let mut texts = vec![
            format!("\u{feff}{text}"),
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace('\n', "\n\n \n"),
            format!("Run of 4 March\n\n{text}"),
        ];
        if let Some((header, rows)) = text.split_once('\n').filter(|_| name.ends_with(".csv")) {
            texts.extend([
                rows.to_owned(),
                text.replace(',', "\t"),
                text.replace(',', ";").replace('.', ","),
                text.to_uppercase(),
                text.replace(',', ", ").replace('\n', ",\n") + ",,,\n",
                format!(
                    "label,{header}\n{}",
                    rows.lines().map(|row| format!("x,{row}\n")).collect::<String>()
                ),
                text.replace(
                    "16,15,64,cpu,0.25,0.5,0.75,ok",
                    r#""16.0","15","6.4e1","cpu","0.25","0.5","0.75","ok""#,
                ),
            ]);
        } else {
            texts.push(text.replace('\n', ""));
        }
        forms.extend(texts.into_iter().map(Vec::from));
        let clean = open(&text);
        for form in forms {
            let report = open(&form);
            let shown = String::from_utf8_lossy(&form);
            assert_eq!(
                (outline(&report), &report.notes),
                (outline(&clean), &clean.notes),
                "{shown}"
            );
        }
    }
}

#[test]
fn a_file_cut_anywhere_gives_its_complete_cases_and_says_so() {
    for name in [
        "nvbench.json",
        "tuner_cache.json",
        "t4.json",
        "rlx_fft.json",
        "pytest.json",
        "hyperfine.json",
        "action.json",
    ] {
        let (text, mut most) = (fixture(name), 0);
        let whole = outline(&open(&text));
        for end in 1..text.trim_end().len() {
            match try_open(&text[..end]) {
                Ok(report) => {
                    assert!(report.cases.len() >= most && !report.complete, "{name} at {end}");
                    most = report.cases.len();
                    assert_eq!(outline(&report), whole[..most], "{name} at {end}");
                    assert!(report.notes.concat().contains("cut short"), "{name} at {end}");
                }
                Err(error) => assert_eq!(most, 0, "{name} at {end}: {error}"),
            }
        }
        assert_eq!(most, whole.len());
    }
    let csv = fixture("rlx_umap.csv");
    let torn = open(&csv[..csv.len() - 6]);
    assert_eq!((torn.cases.len(), torn.notes.concat().contains("line 6")), (4, true));
    let zipped = gzip(fixture("tuner_cache.json").as_bytes());
    let torn = open(&zipped[..zipped.len() - 20]);
    assert!(!torn.cases.is_empty() && torn.notes.concat().contains("gzip data is cut short"));
}

#[test]
fn one_bad_row_costs_only_itself() {
    for (name, good, bad, line) in [
        (
            "gbench.json",
            r#""real_time": 0, "time_unit": "ns"},
    {"name": "Later""#,
            r#""real_time": "soon"},
    {"name": "Later""#,
            19,
        ),
        ("gbench.json", r#"{"name": "Empty","#, r#"{"name": "Empty" ]"#, 19),
        ("nvbench.json", r#""summaries": null,"#, r#""summaries": nul,"#, 0),
        ("tuner_cache.json", r#""CompilationFailedConfig""#, r#""Compil"#, 7),
        ("tuner_cache.json", r#""block": 32, "tile": 1,"#, "", 8),
        ("t4.json", r#""compile""#, r#""unheard of""#, 5),
        ("rlx_fft.json", r#""n_fft": 256"#, r#""n_fft": -1"#, 6),
        ("rlx_umap.csv", "16,15,64,cpu", "sixteen,15,64,cpu", 3),
    ] {
        let (whole, report) = (open(fixture(name)), open(fixture(name).replace(good, bad)));
        assert_eq!(report.cases.len(), whole.cases.len() - 1, "{bad}: {:?}", report.notes);
        assert!(whole.complete && !report.complete, "{bad}");
        assert!(outline(&report).iter().all(|case| outline(&whole).contains(case)), "{bad}");
        let expected = if line > 0 {
            format!("1 entry was left out (line {line}:")
        } else {
            "1 entry".to_owned()
        };
        assert!(report.notes.concat().contains(&expected), "{bad}: {:?}", report.notes);
    }
}

#[test]
fn what_is_no_result_is_refused_with_its_cause() {
    let deep = format!("{{\"benchmarks\": [{}", "[".repeat(100_000));
    for (content, cause) in [
        (&b""[..], "empty"),
        (b"1,2\n3,4\n", "not a result file"),
        (b"{\"hello\": 1}", "not a result file"),
        (b"\x89PNG\0\0\0\0", "not a result file"),
        (b"{\"results\": [{\"command\": \"ls\"}]}", "read as hyperfine"),
        (b"{\"results\": [{\"score\": 1}]}", "not a result file"),
        (b"{\"Benchmarks\": [{\"Method\": \"Sum\"}]}", "not a result file"),
        (b"[{\"benchmark\": \"Sum\"}]", "not a result file"),
        (b"window.BENCHMARK_DATA = {\"entries\": {\"S\": [{", "cut short"),
        (b"{\"context\": {\"date\": oops}}", "line 1: the JSON is damaged"),
        (b"n,k,d,backend,e2e_ms\n", "no column status"),
        (deep.as_bytes(), "nested past the limit of 200"),
        (&gzip(&vec![b' '; 1 << 20]).repeat(65), "inflates past the limit"),
    ] {
        let error = try_open(content).map(drop).expect_err(cause);
        assert!(error.contains(cause), "expected \"{cause}\" in {error}");
    }
    let sandbox = Sandbox::new();
    std::fs::File::create(sandbox.path("huge"))
        .unwrap()
        .set_len(import::MAX_RESULT_BYTES + 1)
        .unwrap();
    sandbox.expect_refusal("show huge", "past the limit of 2 GiB");
}

/// Every format, with a real run as our own.
fn result_files() -> Vec<Vec<u8>> {
    let sandbox = Sandbox::new();
    let options = [("rows", "40"), ("npairs", "10"), ("threshold", "1,0.5")];
    file::save(&crate::support::run("simjoin", &options), &sandbox.path("own")).unwrap();
    let texts = FIXTURES.map(fixture).into_iter().chain([sandbox.read("own")]);
    texts.map(Vec::from).chain([gzip(fixture("t4.json").as_bytes())]).collect()
}

fn assert_sound(report: &Report) {
    for case in &report.cases {
        assert!(
            case.seconds().is_none_or(|seconds| case.is_ok() && seconds.is_finite()),
            "{}",
            case.key
        );
    }
    table::of_cases(&report.select_all()).to_text();
    for workload in report.workloads() {
        figure::findings(PRESENTERS, workload, &report.select(workload));
    }
    figure::of_report(PRESENTERS, report, None);
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_damaged_result_is_refused_or_sound(
        file in proptest::sample::select(result_files()).prop_flat_map(damaged)
    ) {
        try_open(file).iter().for_each(assert_sound);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_damaged_criterion_case_costs_only_itself(sample in damaged(SAMPLE.to_vec())) {
        let sandbox = Sandbox::new();
        write_criterion(&sandbox, "1/new", "1", SAMPLE);
        write_criterion(&sandbox, "2/new", "2", &sample);
        let report = import::open(&sandbox.path("")).unwrap();
        prop_assert_eq!(report.cases.len() + report.notes.len(), 2);
        assert_sound(&report);
    }
}
