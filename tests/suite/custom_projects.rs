//! A folder of specs as one run.

use kernelscope::report::Status;
use kernelscope::ui::Command;

use crate::custom::{DOUBLE, DOUBLE_SPEC, cases_of, correct_cases, doubling, edit, expect_reason};
use crate::support::{Sandbox, shared_samples};
use crate::ui::Window;

const RUN: &str = "run custom --spec project --quick --runs 2 --out result";

fn project() -> Sandbox {
    let sandbox = doubling();
    let spec = DOUBLE_SPEC.replace("expected-", "../../expected-").replace("[32, 16]", "32");
    for (folder, name) in [("a", "twin"), ("b", "twin"), ("c", "solo")] {
        sandbox.write(&format!("project/{folder}/{name}.toml"), &spec);
        sandbox.write(
            &format!("project/{folder}/kernel.wgsl"),
            format!("#include \"gain.wgsl\"\n{}", DOUBLE.replace("2 *", "GAIN *")),
        );
        sandbox.write(&format!("project/{folder}/gain.wgsl"), "const GAIN = 2.0;");
    }
    sandbox.write("project/Cargo.toml", "[features]\nshader = []\n[dependencies]\nthreads = '1'");
    sandbox.write("project/broken-elsewhere.toml", "not toml at all");
    sandbox.write("project/target/copy.toml", &spec);
    sandbox
}

#[test]
fn a_folder_is_one_result_and_a_broken_spec_fails_only_itself() {
    let sandbox = project();
    let names = Vec::from_iter(
        correct_cases(&sandbox, RUN).iter().map(|case| case.key.params["kernel"].to_string()),
    );
    assert_eq!(names, ["a/twin", "b/twin", "solo"]);
    sandbox.expect(0, "plot result --figure kernels --out kernels.svg");
    sandbox.expect(0, "rerun result --out again");
    assert_eq!(correct_cases(&sandbox, &format!("{RUN} --where 'kernel == \"b/twin\"'")).len(), 1);
    sandbox.expect_refusal("run custom --spec project --out project/c/gain.wgsl", "would be lost");

    edit(&sandbox, "project/a/gain.wgsl", "2.0", "two");
    edit(&sandbox, "project/c/solo.toml", "[sizes]", "[sizes");
    let cases = cases_of(&sandbox, 1, RUN);
    let of = |name: &str| {
        Vec::from_iter(
            cases.iter().filter(|case| case.key.params["kernel"].to_string() == name).cloned(),
        )
    };
    expect_reason(&of("a/twin"), "gain.wgsl:1: ");
    expect_reason(&of("solo"), "solo.toml:4: ");
    assert_eq!(of("b/twin")[0].status, Status::Ok);
    assert!(
        sandbox
            .expect(0, "show result")
            .0
            .contains("3 kernels, with wrong or failed cases in solo, a/twin")
    );
    sandbox.expect_refusal("run custom --spec home", "there is no spec below");
}

#[test]
fn a_dropped_folder_lists_its_kernels_and_a_saved_include_runs_them_again() {
    let sandbox = project();
    let mut window = Window::open(&sandbox);
    window.send(Command::Open(sandbox.path("project")));
    ["3 kernels in this folder", "a/twin", "solo"].into_iter().for_each(|text| window.expect(text));
    assert!(window.app().state.saved_runs.is_empty());
    window.click("Quick");
    window.click("Run");
    window.expect("all 3 cases correct");
    edit(&sandbox, "project/b/gain.wgsl", "2.0", "3.0");
    window.wait_for("with wrong or failed cases in b/twin");

    let result = window.app().state.current().unwrap();
    let (of, case) = (result.id, result.report.cases[1].key.clone());
    window.send(Command::Export { of, case, folder: sandbox.path("arrays") });
    assert!(sandbox.path("arrays/expected/output.npy").exists());
}

#[test]
#[ignore = "needs ../shared/samples"]
fn shared_samples_of_kernels_all_verify() {
    let (sandbox, samples) = (Sandbox::new(), shared_samples());
    let run = |path: &str| RUN.replace("project", &samples.join(path).to_string_lossy());
    let cases = cases_of(&sandbox, 0, &run("kernels"));
    let unverified = cases.iter().filter(|case| !case.is_ok() || case.check.is_none());
    assert_eq!(
        Vec::from_iter(unverified.map(|case| case.key.params["kernel"].to_string())),
        ["matmul"]
    );
    assert_eq!(cases.len(), 25);
    for row in ["faults/infinity", "faults/mixed-struct"] {
        correct_cases(&sandbox, &run(row));
    }
}
