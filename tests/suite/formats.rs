//! Results that earlier releases wrote, which must open whole, run again and compare.

use std::path::Path;

use kernelscope::app::{self, recorded};
use kernelscope::import;
use kernelscope::report::{Arithmetic, Case, Ceiling, Side};
use serde_json::Value;

use crate::support::Sandbox;

const RESULTS: [&str; 4] = ["knn", "fft", "box", "blur"];

fn version_1() -> Sandbox {
    let sandbox = Sandbox::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/version-1");
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), sandbox.path(entry.file_name())).unwrap();
    }
    sandbox
}

/// Whether `whole` has all that `part` has. A list may have grown at its end.
fn contains(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(name, value)| contains(&whole[name], value)),
        Value::Array(items) => {
            items.iter().enumerate().all(|(at, item)| contains(&whole[at], item))
        }
        _ => whole == part,
    }
}

#[test]
fn version_1_opens_whole_and_stays_whole_when_written_again() {
    let sandbox = version_1();
    for name in RESULTS.map(|name| format!("{name}.kscope")) {
        let original = sandbox.read(&name);
        let report = import::open(&sandbox.path(&name)).unwrap();
        assert!(
            report.complete && report.notes.is_empty() && report.pending().is_empty(),
            "{name}"
        );
        kernelscope::report::file::save(&report, &sandbox.path("saved")).unwrap();
        let saved = import::open(&sandbox.path("saved")).unwrap();
        let mut samples = 0;
        for record in original.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let (case, round) = (&record["case"], &record["round"]["round"]);
            if let Some(id) = case["id"].as_u64() {
                let now = serde_json::to_value(&saved.cases[id as usize]).unwrap();
                assert!(contains(&now, &case["case"]), "{name}: {now}");
            }
            let rounds = case["case"]["rounds"].as_array().into_iter().flatten().chain([round]);
            samples += rounds.filter_map(|round| round["samples"].as_array()).flatten().count();
        }
        assert_eq!(saved.cases.iter().flat_map(|case| case.samples()).count(), samples);
        assert_eq!((saved.probes.len(), samples > 0), (2, true));
    }
}

#[test]
fn version_1_runs_again_and_compares() {
    let sandbox = version_1();
    for name in RESULTS {
        sandbox.expect(0, &format!("rerun {name}.kscope --out again"));
        let line = format!("compare {name}.kscope again --threshold 10000 --format json");
        let found: Value =
            serde_json::from_slice(&sandbox.command(&line).output().unwrap().stdout).unwrap();
        for verdict in ["wrong", "changed", "missing", "added"] {
            assert_eq!(found["counts"][verdict], 0, "{found}");
        }
    }
    for (name, case) in [
        ("box", "custom kernel=box taps=3 THREADS=8 gpu"),
        ("blur", "custom kernel name=blur kernel=3 THREADS=8 gpu"),
    ] {
        sandbox.expect(0, &format!("run custom --spec {name}.toml --runs 1 --out fresh"));
        for result in ["fresh", &format!("{name}.kscope")] {
            assert_eq!(sandbox.cases(result)[0]["name"], case);
            assert!(!sandbox.expect(0, &format!("show {result}")).0.contains("correct"));
        }
    }
}

#[test]
fn version_1_gets_the_roles_that_a_run_now_records() {
    let sandbox = Sandbox::new();
    let examples: Vec<_> = recorded::all().map(|example| example.unwrap().1).collect();
    let old = |name: &str| {
        let mut cases = examples.iter().flat_map(|report| &report.cases);
        cases.find(|case| case.key.to_string() == name)
    };
    let roles = |case: &Case| (case.ran_kernels, case.arithmetic, case.measures);
    for (name, expected) in [
        ("op=fma kind=f32 gpu", (true, Arithmetic::F32, Some(Ceiling::FlopRate))),
        ("op=fma kind=tensor gpu", (true, Arithmetic::Tensor, Some(Ceiling::FlopRate))),
        ("op=copy n=1024 gpu", (true, Arithmetic::F32, Some(Ceiling::Bandwidth))),
        ("op=copy n=1024 cpu", (false, Arithmetic::F32, None)),
        ("op=upload bytes=4096 gpu", (false, Arithmetic::F32, None)),
        ("op=matmul m=512 n=512 k=512 gpu-f16x3", (true, Arithmetic::TensorX3, None)),
    ] {
        assert_eq!(old(&format!("primitives {name}")).map(roles), Some(expected), "{name}");
    }

    let options = "--op fma,copy,scan,upload --n 1024 --bytes 4096 --runs 1 --rounds 1";
    sandbox.expect(0, &format!("run primitives --quick {options} --out fresh"));
    let fresh = import::open(&sandbox.path("fresh")).unwrap();
    assert!(fresh.cases.len() >= 7);
    for case in &fresh.cases {
        assert_eq!(old(&case.key.to_string()).map(roles), Some(roles(case)), "{}", case.key);
    }
}

#[test]
fn version_1_keeps_the_sizes_of_a_user_s_kernel() {
    let sandbox = version_1();
    sandbox.expect(0, "rerun box.kscope --out again");
    for result in ["box.kscope", "again"] {
        assert_eq!(import::open(&sandbox.path(result)).unwrap().cases[0].sizes, ["taps"]);
    }
}

#[test]
fn declared_roles_name_what_the_recorded_suite_has() {
    let suite = recorded::all().last().unwrap().unwrap().1;
    for case in &suite.cases {
        let declaration = app::declaration(&case.key.workload).unwrap();
        let roles = &declaration.roles;
        assert!(case.key.params.keys().all(|name| roles.of_axis(name).is_some()), "{}", case.key);
        assert!(roles.basis(&case.key).is_some(), "{}", case.key);
        let side = |name: Option<&str>| declaration.variant(name.unwrap()).unwrap().side;
        assert_eq!([roles.main_gpu, roles.cpu_baseline].map(side), [Side::Gpu, Side::Cpu]);
    }
}

#[test]
fn version_1_s_pictures_of_user_data_stay_off_a_page() {
    let sandbox = version_1();
    for (flag, shown) in [("", false), ("--embed", true)] {
        sandbox.expect(0, &format!("compare fft.kscope fft.kscope --html page.html {flag}"));
        let page = sandbox.read("page.html");
        assert_eq!([page.contains("data:image"), page.contains("exact spectrum")], [shown; 2]);
    }
}

#[test]
fn a_record_of_an_unknown_kind_is_skipped_and_a_damaged_one_is_not() {
    let sandbox = version_1();
    let whole = sandbox.read("knn.kscope");
    for (line, is_damage) in [("{\"later\":{\"id\":1}}", false), ("{\"round\":{\"id\":1}}", true)] {
        let path = sandbox.write("more", whole.replace("{\"end\"", &format!("{line}\n{{\"end\"")));
        let report = import::open(&path).unwrap();
        assert_eq!((report.complete, report.notes.is_empty()), (!is_damage, !is_damage));
    }
}

#[test]
fn a_saved_import_of_nvbench_still_matches_a_fresh_one() {
    let sandbox = Sandbox::new();
    let header = r#"{"format":"kernelscope","version":1,"imported_from":"nvbench"}"#;
    let key = r#"{"workload":"nvbench","params":{"N":8,"device":0},"variant":"copy"}"#;
    let case = format!(r#"{{"case":{{"id":0,"case":{{"key":{key},"status":"ok"}}}}}}"#);
    sandbox.write("saved", format!("{header}\n{case}\n"));
    assert_eq!(sandbox.cases("saved")[0]["name"], "nvbench N=8 copy");
}
