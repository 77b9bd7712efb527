//! Other tools' results: what each format holds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernelscope::analysis::compare::{Comparison, DEFAULT_THRESHOLD, Verdict};
use kernelscope::analysis::figure;
use kernelscope::app::PRESENTERS;
use kernelscope::import;
use kernelscope::report::{Better, Report, Status};

use crate::inputs::gzip;
use crate::support::Sandbox;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(name: &str) -> String {
    std::fs::read_to_string(in_project("tests/fixtures").join(name)).unwrap().replace('\r', "")
}

/// Opens the content under a name that says nothing about it.
pub fn try_open(content: impl AsRef<[u8]>) -> Result<Report, String> {
    import::open(&Sandbox::new().write("résultat (2)", content))
        .map_err(|error| format!("{error:#}"))
}

pub fn open(content: impl AsRef<[u8]>) -> Report {
    try_open(content).unwrap()
}

/// Each case's name with its time, or else its status.
pub fn outline(report: &Report) -> Vec<String> {
    let outcome = |case: &kernelscope::report::Case| match case.seconds() {
        Some(seconds) => format!("{}: {:e}", case.key, seconds as f32),
        None => format!("{}: {}", case.key, case.status.name()),
    };
    report.cases.iter().map(outcome).collect()
}

#[test]
fn google_benchmark_repetitions_are_samples_and_aggregates_stand_in_for_them() {
    let report = open(fixture("gbench.json"));
    assert_eq!(
        outline(&report),
        [
            "gbench arg1=64 threads=2 Sort: 3e-6",
            "gbench arg1=8 Copy: 4e-3",
            "gbench Broken: failed",
            "gbench Empty: failed",
            "gbench Later: skipped"
        ]
    );
    let [sort, copy, broken, ..] = &report.cases[..] else { panic!() };
    assert_eq!((sort.samples().count(), sort.metric("swaps")), (3, Some(20.0)));
    assert!((copy.reported.unwrap().relative_stdev.unwrap() - 0.1).abs() < 1e-12);
    assert_eq!(broken.reason.as_deref(), Some("out of \"memory\""));
    let facts = format!("{:?}", report.header.environment.facts());
    assert!(facts.contains("8 CPUs at 3000 MHz") && !facts.contains("private-host"), "{facts}");
    assert!(report.complete && report.notes.is_empty() && report.header.started.is_some());
    assert!(report.select_all().outcomes_text().contains("2 not verified by kernelscope"));
}

#[test]
fn nvbench_keeps_its_noise_its_units_and_the_samples_beside_it() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("out.json", fixture("nvbench.json"));
    let report = import::open(&path).unwrap();
    assert_eq!(
        outline(&report),
        [
            "nvbench T=F32 Size=64 copy: 3.75e-1",
            "nvbench T=I8 Size=64 copy: skipped",
            "nvbench idle: 3e-6"
        ]
    );
    let reported = report.cases[0].reported.unwrap();
    assert_eq!((reported.relative_stdev, reported.count), (Some(0.02), Some(2)));
    assert_eq!(report.cases[0].metric("bandwidth"), Some(8e10));
    assert_eq!(report.header.environment.adapter.as_deref(), Some("Example GPU"));
    assert!(report.notes[0].contains("raw samples"));

    std::fs::create_dir(sandbox.path("out.json-bin")).unwrap();
    sandbox.write("out.json-bin/0.bin", [0.25_f32, 0.5].map(f32::to_le_bytes).concat());
    let report = import::open(&path).unwrap();
    assert_eq!(report.cases[0].samples().collect::<Vec<_>>(), [0.25, 0.5]);
    assert!(report.notes.is_empty());

    sandbox.write("out.json-bin/0.bin", [0.5_f32, 1.0].map(f32::to_le_bytes).concat());
    let report = import::open(&path).unwrap();
    assert!(report.cases[0].rounds().is_empty() && report.notes[0].contains("another run"));
}

#[test]
fn a_tuner_cache_and_its_t4_twin_have_the_same_keys() {
    let [cache, t4] = ["tuner_cache.json", "t4.json"].map(|name| open(fixture(name)));
    let statuses =
        |report: &Report| report.cases.iter().map(|case| case.status.name()).collect::<Vec<_>>();
    assert_eq!(statuses(&cache), ["ok", "failed", "failed", "skipped", "ok"]);
    assert_eq!(statuses(&t4), ["ok", "failed", "wrong", "skipped", "ok"]);
    for (a, b) in cache.cases.iter().zip(&t4.cases) {
        assert_eq!((&a.key, a.seconds(), a.rounds()), (&b.key, b.seconds(), b.rounds()));
    }
    assert_eq!(outline(&cache)[0], "tuning block=16 tile=1: 2.5e-3");
    assert_eq!(cache.cases[0].metrics(), t4.cases[0].metrics());
    assert_eq!(cache.cases[0].metric("compile_seconds"), Some(0.9));
    let in_giga = cache.cases[0].metric("GFLOP/s").unwrap();
    assert_eq!(cache.cases[0].metric("flop_rate"), Some(in_giga * 1e9));
    assert_eq!(cache.metric("GFLOP/s").better, Better::Higher);
    assert_eq!(
        (t4.cases[4].metric("energy"), &*t4.metric("energy").label),
        (Some(7.0), "energy (J)")
    );

    let in_seconds = open(fixture("t4.json").replace("miliseconds", "seconds"));
    assert_eq!(in_seconds.cases[0].seconds(), Some(2.5));
    let unnamed = open(fixture("t4.json").replace("timeunit", "other"));
    assert!(unnamed.notes[0].contains("read as milliseconds"));
    let revisited = open(fixture("t4.json").replace("\"block\": 64", "\"block\": 16"));
    assert_eq!(revisited.cases[4].key.to_string(), "tuning tile=1 block=16 repeat=2");
}

#[test]
fn the_rlx_sweeps_open_in_our_own_panels() {
    let fft = open(fixture("rlx_fft.json"));
    assert_eq!(
        outline(&fft),
        [
            "fft n=64 batch=1 direction=forward device=cpu rustfft: 4e-6",
            "fft n=64 batch=8 direction=inverse device=metal rlx_op_fft: 5e-4",
            "fft n=256 batch=8 direction=forward device=metal butterfly_compiled: skipped"
        ]
    );
    assert_eq!(fft.cases[1].metric("max_error"), Some(9.5e-7));
    let umap = open(fixture("rlx_umap.csv"));
    assert_eq!(
        outline(&umap),
        [
            "knn n=1 d=64 k=0 cpu: skipped",
            "knn n=16 d=64 k=15 cpu: 7.5e-4",
            "knn n=16 d=64 k=15 wgpu: failed",
            "knn n=64 d=64 k=15 wgpu: failed",
            "knn n=64 d=64 k=15 cpu: 2.5e-3"
        ]
    );
    assert_eq!(umap.cases[1].metric("pairwise_seconds"), Some(0.25e-3));
    assert_eq!(umap.cases[2].reason.as_deref(), Some("err: shapes [16, 64] and \"x differ"));
    assert!(!figure::of_report(PRESENTERS, &umap, None).is_empty());
}

pub fn write_criterion(sandbox: &Sandbox, folder: &str, value: &str, sample: &[u8]) {
    std::fs::create_dir_all(sandbox.path(folder)).unwrap();
    let about = format!(
        r#"{{"value_str":"{value}","throughput":{{"Bytes":64}},"full_id":"hash/fast/{value}"}}"#
    );
    sandbox.write(&format!("{folder}/benchmark.json"), about);
    sandbox.write(&format!("{folder}/sample.json"), sample);
}

pub const SAMPLE: &[u8] = br#"{"iters":[1,2,4],"times":[10,60,80]}"#;

#[test]
fn a_criterion_folder_gives_its_latest_run_or_a_named_baseline() {
    let sandbox = Sandbox::new();
    write_criterion(&sandbox, "c/hash_fast/128/new", "128", SAMPLE);
    write_criterion(&sandbox, "c/hash_fast/128/base", "128", b"[[1],[999]]");
    write_criterion(&sandbox, "c/hash_fast/128/main", "128", &gzip(b"[[2],[100]]"));
    write_criterion(&sandbox, "c/hash_fast/32/new", "32", b"[[1,2],[4,8]]");
    write_criterion(&sandbox, "c/hash_fast/64/new", "64", br#"{"iters":[1,2"#);
    let open = |name: &str| import::open(&sandbox.path(name)).map_err(|error| format!("{error:#}"));
    let latest = open("c").unwrap();
    assert_eq!(
        outline(&latest),
        ["criterion value=32 hash/fast: 4e-9", "criterion value=128 hash/fast: 2e-8"]
    );
    assert_eq!(latest.cases[0].metric("bandwidth").map(f64::round), Some(16e9));
    assert!(
        latest.notes[1].contains("sample.json")
            && latest.notes[0].ends_with("main")
            && !latest.complete
    );
    assert_eq!(outline(&open("c@main").unwrap()), ["criterion value=128 hash/fast: 5e-8"]);
    assert_eq!(open("c/hash_fast/32/new/sample.json").unwrap().cases.len(), 1);
    assert!(open("c@base").unwrap_err().contains("copy of the latest"));
    assert!(import::open(&Sandbox::new().path("")).is_err());
}

fn gbench(rows: &[impl AsRef<str>]) -> String {
    let row = |row: &str| format!(r#"{{"time_unit": "s", {row}}}"#);
    let rows: Vec<_> = rows.iter().map(|it| row(it.as_ref())).collect();
    format!(r#"{{"context": {{}}, "benchmarks": [{}]}}"#, rows.join(",\n"))
}

#[test]
fn google_benchmarks_of_one_name_stay_apart() {
    let expected = ["gbench Sum: 2e0", "gbench repeat=2 Sum: 9e0"];
    let row =
        |(index, time): (&str, u32)| format!(r#""name": "Sum", {index}, "real_time": {time}"#);
    let [family, other] = [r#""family_index": 0"#, r#""family_index": 1"#];
    let [first, second] = [r#""repetition_index": 0"#, r#""repetition_index": 1"#];
    for indices in [[family, family, other, other], [first, second, first, second]] {
        let rows: Vec<_> = indices.into_iter().zip([1, 3, 8, 10]).map(row).collect();
        assert_eq!(outline(&open(gbench(&rows))), expected);
    }
}

#[test]
fn no_timed_row_of_google_benchmark_goes_unmentioned() {
    let report = open(gbench(&[
        r#""name": "Rolling_stddev", "real_time": 1"#,
        r#""name": "A", "real_time": 2, "x": -nan, "y": inf, "z": -inf, "label": "x\": nan,""#,
        r#""name": "B", "real_time": nan"#,
        r#""name": "C", "skipped": true"#,
        r#""name": "C", "error_occurred": true"#,
        r#""name": "D_max", "run_type": "aggregate", "real_time": 3"#,
    ]));
    assert_eq!(
        outline(&report),
        ["gbench Rolling_stddev: 1e0", "gbench A: 2e0", "gbench B: failed", "gbench C: failed"]
    );
    assert_eq!(report.cases[1].details["label"], "x\": nan,");
    assert!(report.complete && report.notes.concat().contains("no mean or median, such as \"D\""));
}

#[test]
fn rates_arrive_as_the_standard_metrics_and_nothing_else_does() {
    let report = open(gbench(&[
        r#""name": "A", "real_time": 1, "bytes_per_second": 8, "items_per_second": 2, "TFLOP/s": 3"#,
        r#""name": "B", "real_time": 1, "GiB/s": 1"#,
        r#""name": "C", "real_time": 1, "bandwidth": 900, "Gb/s": 1, "flops": 5"#,
    ]));
    let rates = |index: usize| {
        ["bandwidth", "item_rate", "flop_rate"].map(|name| report.cases[index].metric(name))
    };
    assert_eq!(rates(0), [Some(8.0), Some(2.0), Some(3e12)]);
    assert_eq!(rates(1), [Some(f64::from(1 << 30)), None, None]);
    assert_eq!((rates(2), report.cases[2].metric("bandwidth (custom)")), ([None; 3], Some(900.0)));
}

#[test]
fn text_after_the_json_leaves_a_result_whole_unless_it_may_hold_cases() {
    let text = fixture("gbench.json");
    let chatty = open(format!("{text}All done.\n"));
    assert!(chatty.complete && chatty.notes[0].contains("after the JSON"));
    assert!(!open(text.repeat(2)).complete);
}

#[test]
fn no_host_user_or_folder_is_imported() {
    let context = r#""host_name": "quince", "executable": "./bench", "built_on": "quince.lan",
        "user": "ada", "data": "/srv/ada/x.bin", "args": "--in=C:\\Users\\ada l\\x", "cuda": "12.4""#;
    let rows = [
        r#""name": "A", "error_occurred": true, "error_message": "/home/ada/k.cu:7: 3 GB/s""#,
        r#""name": "B", "real_time": 1, "label": "from D:\\ada l\\sets\\b.bin""#,
        r#""name": "C", "real_time": "/mnt/ada/t""#,
    ];
    let report = open(gbench(&rows).replace("{}", &format!("{{{context}}}")));
    assert_eq!(report.header.environment.facts(), [("cuda".to_owned(), "12.4".to_owned())]);
    assert_eq!(report.cases[0].reason.as_deref(), Some("…/k.cu:7: 3 GB/s"));
    assert_eq!(report.cases[1].details["label"], "from …/b.bin");
    for report in [
        report,
        open(fixture("pytest.json")),
        open(fixture("hyperfine.json")),
        open(fixture("action_data.js")),
    ] {
        let all = format!("{report:?}");
        assert!(!all.contains("ada ") && !all.contains("ada/") && !all.contains("quince"), "{all}");
    }
}

#[test]
fn nvbench_tells_a_crash_from_a_skip_and_reads_each_measurement_s_own_noise() {
    let text = fixture("nvbench.json");
    let crashed = open(text.replace("Too narrow.", "Unexpected error: misaligned address"));
    assert_eq!(crashed.cases[1].status, Status::Failed);
    let untimed = open(text.replace("nv/cold/time/gpu/mean", "nv/cold/walltime"));
    assert_eq!(untimed.select_all().count(Status::Failed), 2);
    let on_cpu = open(text.replace("nv/cold", "nv/cpu_only").replace("time/gpu", "time/cpu"));
    assert_eq!(on_cpu.cases[0].reported, open(&text).cases[0].reported);
    assert_eq!(on_cpu.cases[0].metric("bandwidth"), Some(8e10));
    let batch = open(text.replace("nv/cold/time/gpu/mean", "nv/batch/time/gpu/mean"));
    let reported = batch.cases[0].reported.unwrap();
    assert_eq!((reported.seconds, reported.relative_stdev, reported.count), (0.375, None, None));
}

#[test]
fn an_nvbench_device_is_a_parameter_only_among_several() {
    let text = fixture("nvbench.json").replace("80}]", r#"80}, {"id": 3, "name": "Other GPU"}]"#);
    let moved = open(text.replace(r#""device": 0"#, r#""device": 3"#));
    assert_eq!(outline(&moved), outline(&open(&text)));
    assert_eq!(moved.header.environment.adapter.as_deref(), Some("Other GPU"));
    let both = open(text.replacen(r#""device": 0"#, r#""device": 3"#, 1));
    let devices: Vec<_> = both.cases.iter().map(|case| case.key.number("device")).collect();
    assert_eq!(devices, [Some(3.0), Some(0.0), None]);
}

#[test]
fn nvbench_s_layout_of_2021_is_refused_whole() {
    let old = r#"{"benchmarks": [{"name": "b", "states": {
        "x": {"axis_values": null, "is_skipped": true},
        "y": {"axis_values": null, "summaries": {"Average GPU Time (Cold)": {}}}}}]}"#;
    assert!(try_open(old).map(drop).unwrap_err().contains("layout of 2021"));
}

#[test]
fn a_tuner_s_error_counts_in_whichever_field_it_stands() {
    let cache = r#"{"tune_params_keys": ["b"], "objective": "time", "cache": {
        "1": {"b": 1, "time": 2.0, "energy": "RuntimeFailedConfig"},
        "2": {"b": 2, "time": 2.0, "__error__": ""}}}"#;
    assert_eq!(outline(&open(cache)), ["tuning b=1: failed", "tuning b=2: failed"]);
}

#[test]
fn pytest_benchmark_and_hyperfine_are_read() {
    let pytest = open(fixture("pytest.json"));
    assert_eq!(
        outline(&pytest),
        [
            "pytest n=64 how=fast t.py::test_sort: 2e0",
            "pytest id=model0 t.py::test_fit: 5e-1",
            "pytest t.py::test_once: 4e0"
        ]
    );
    assert_eq!(pytest.cases[0].samples().collect::<Vec<_>>(), [1.0, 2.0, 6.0]);
    let noise = |index: usize| pytest.cases[index].reported.map(|it| (it.relative_stdev, it.count));
    assert_eq!([noise(1), noise(2)], [Some((Some(0.25), Some(9))), Some((None, Some(1)))]);
    assert_eq!(pytest.header.environment.cpu.as_deref(), Some("Example CPU"));

    let hyperfine = open(fixture("hyperfine.json"));
    assert_eq!(
        outline(&hyperfine),
        [
            "hyperfine jobs=4 ~/bin/pack -j{jobs}: 2e0",
            "hyperfine true: 1e-3",
            "hyperfine crash: failed"
        ]
    );
    assert_eq!(hyperfine.cases[2].reason.as_deref(), Some("the command was ended by a signal"));
}

#[test]
fn github_action_benchmark_gives_times_only_for_units_of_time() {
    let array = open(fixture("action.json"));
    assert_eq!(
        outline(&array),
        ["github-action parse: 2e-6", "github-action serve: 2.5e-1", "github-action size: ok"]
    );
    assert_eq!(array.cases[2].metric("KB"), Some(12.0));
    let history = open(fixture("action_data.js"));
    assert_eq!(outline(&history), ["github-action parse: 3e-6"]);
    assert!(history.complete && history.notes[0].contains("of its 2 runs, only"));
    let suite = r#""entries": {"Web": [{"benches": [{"name": "get", "value": 1, "unit": "s"}]}],"#;
    assert_eq!(
        outline(&open(fixture("action_data.js").replace(r#""entries": {"#, suite))),
        ["github-action suite=Web get: 1e0", "github-action suite=Rust parse: 3e-6"]
    );
}

#[test]
fn criterion_values_throughputs_and_units_are_kept() {
    let sandbox = Sandbox::new();
    let kinds = [
        ("1.1", r#""Bits":800"#),
        ("1.10", r#""ElementsAndBytes":{"elements":10,"bytes":40}"#),
        ("cycles", r#""Bytes":64"#),
        ("device", r#""Elements":1"#),
    ];
    for (value, kind) in kinds {
        write_criterion(&sandbox, &format!("{value}/new"), value, SAMPLE);
        let about = format!("{value}/new/benchmark.json");
        sandbox.write(&about, sandbox.read(&about).replace(r#""Bytes":64"#, kind));
    }
    let raw = |unit: &str| {
        format!(
            "sample_measured_value,unit,iteration_count\n10,{unit},1\n60,{unit},2\n80,{unit},4\n"
        )
    };
    sandbox.write("cycles/new/raw.csv", raw("cycles"));
    sandbox.write("device/new/raw.csv", raw("ms"));
    let report = import::open(&sandbox.path("")).unwrap();
    assert_eq!(
        outline(&report),
        [
            "1.1 hash/fast: 2e-8",
            "1.10 hash/fast: 2e-8",
            "cycles hash/fast: ok",
            "device hash/fast: 2e-2"
        ]
        .map(|case| format!("criterion value={case}"))
    );
    let rate = |index: usize, name| report.cases[index].metric(name).map(f64::round);
    assert_eq!(
        [rate(0, "bandwidth"), rate(1, "bandwidth"), rate(1, "item_rate")],
        [5e9, 2e9, 5e8].map(Some)
    );
    assert_eq!(Vec::from_iter(report.cases[2].metrics()), [("cycles".to_owned(), 20.0)]);

    sandbox.write("cycles/new/raw.csv", raw("cycles").replace("10", "11"));
    assert_eq!(
        import::open(&sandbox.path("cycles")).unwrap().cases[0].metric("cycles"),
        Some(20.0)
    );
    sandbox.write("device/new/raw.csv", raw("ms").replace("60", "70"));
    assert!(import::open(&sandbox.path("")).unwrap().notes[0].contains("from another run"));
}

#[test]
fn a_criterion_benchmark_that_did_not_run_again_is_missing() {
    let sandbox = Sandbox::new();
    for folder in ["c/1/main", "c/1/new", "c/2/main", "c/2/new"] {
        write_criterion(&sandbox, folder, &folder[2..3], SAMPLE);
    }
    let compare = |names: [&str; 2]| {
        let [a, b] = names.map(|name| Arc::new(import::open(&sandbox.path(name)).unwrap()));
        Comparison::new(a, b, DEFAULT_THRESHOLD)
    };
    assert!(compare(["c@main", "c"]).err().unwrap().to_string().contains("no benchmark ran again"));
    assert_eq!(compare(["c", "c"]).unwrap().counts().0[&Verdict::Missing], 0);

    write_criterion(&sandbox, "c/2/new", "2", b"[[2,4,8],[20,120,160]]");
    let comparison = compare(["c@main", "c"]).unwrap();
    let missing = comparison.rows.iter().filter(|row| row.verdict == Verdict::Missing);
    assert_eq!(Vec::from_iter(missing.map(|row| comparison.key(row).number("value"))), [Some(1.0)]);
    assert!(comparison.remarks().concat().contains("did not run again"));
    assert_eq!(import::open(&sandbox.path("c")).unwrap().cases.len(), 2);
}

#[test]
#[ignore = "needs ../shared/samples"]
fn the_shared_samples_give_their_right_answers() {
    let folder = crate::support::shared_samples();
    let answers = std::fs::read_to_string(folder.join("README.md")).unwrap();
    let open = |name: &str| import::open(&folder.join("results").join(name)).unwrap();
    let mut checked = 0;
    for line in answers.lines() {
        let ["", file, cases, not_ok, fastest, ""] =
            line.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let Ok(fastest) = fastest.parse::<f64>() else { continue };
        let report = open(file.split('`').nth(1).unwrap());
        let ok = report.select_all().count(Status::Ok);
        assert_eq!(
            [report.cases.len(), report.cases.len() - ok].map(|n| n.to_string()),
            [cases, not_ok],
            "{file}"
        );
        let least = report.cases.iter().filter_map(|case| case.seconds()).fold(f64::MAX, f64::min);
        assert!((least / fastest - 1.0).abs() < 1e-8, "{file}: {least}");
        assert_eq!(
            report.notes.is_empty(),
            !file.contains("unclosed"),
            "{file}: {:?}",
            report.notes
        );
        checked += 1;
    }
    assert_eq!(checked, 12);

    let times = |name: &str| -> std::collections::HashMap<_, _> {
        open(name).cases.into_iter().map(|case| (case.key.clone(), case.seconds())).collect()
    };
    let [a100, a4000] =
        ["A100", "A4000"].map(|card| times(&format!("kerneltuner/convolution_{card}.json.gz")));
    assert!(a100 == times("t4/convolution_A100_T4.json.gz"));
    let best = |times: &std::collections::HashMap<_, Option<f64>>| {
        let timed = times.iter().filter_map(|(key, time)| Some((Clone::clone(key), (*time)?)));
        timed.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
    };
    assert_eq!(format!("{:.2}", a4000[&best(&a100).0].unwrap() / best(&a4000).1), "1.66");
    let again = times("nvbench/v1_cmp.json");
    for (key, time) in times("nvbench/v1_ref.json") {
        assert!(time.zip(again[&key]).is_none_or(|(a, b)| (b / a - 1.0).abs() < 0.0024), "{key}");
    }
}
