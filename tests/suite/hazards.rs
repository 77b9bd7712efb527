//! The hazard check of users' kernels: in a run, on its own, in the window, and in each dialect.

use std::collections::BTreeMap;

use kernelscope::input::Array;
use kernelscope::report::{Coverage, HazardKind, Status};
use kernelscope::workloads::custom::edits::filter_for;
use serde_json::Value;

use crate::custom::{
    DOUBLE, RUN, cases_of, correct_cases, doubling, edit, expect_reason, statuses, with_kernel,
};
use crate::support::{Sandbox, shared_samples};

/// Each finding of `shader check` as "severity kind file:line", with no adapter to be found.
#[track_caller]
fn check(sandbox: &Sandbox, status: i32, arguments: &str) -> Vec<String> {
    let mut command = sandbox.command(&format!("shader check {arguments} --format json"));
    let output =
        command.env("VK_DRIVER_FILES", "/none").env("VK_ICD_FILENAMES", "/none").output().unwrap();
    let findings: Vec<Value> =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(output.status.code(), Some(status), "{findings:#?}");
    let text = |it: &Value| {
        format!("{} {} {}:{}", it["severity"], it["kind"], it["file"], it["line"]).replace('"', "")
    };
    findings.iter().map(text).collect()
}

/// Its output is right on any adapter, but with 32 threads it overruns its tile.
pub fn overrunning() -> Sandbox {
    let sandbox = doubling();
    let shader = DOUBLE.replace("    if id.x <", "    tile[id.x % THREADS] = 1;\n    if id.x <");
    sandbox.write("kernel.wgsl", shader + "var<workgroup> tile: array<f32, 16>;");
    sandbox
}

#[test]
fn an_error_makes_a_matching_case_wrong_unless_the_check_is_off() {
    let sandbox = overrunning();
    let cases = cases_of(&sandbox, 1, RUN);
    assert_eq!(statuses(&cases), [Status::Wrong, Status::Ok]);
    expect_reason(
        &cases,
        "out-of-bounds at kernel.wgsl:7: thread 16 of workgroup 0 writes tile[16], but tile has 16 elements",
    );
    assert_eq!((cases[0].hazards()[0].count, cases[0].seconds()), (64, None));
    assert_eq!(cases[1].hazards.as_ref().unwrap().coverage, Coverage { checked: 7, total: 7 });
    let (shown, _) = sandbox.expect(0, "show result");
    assert!(
        shown.contains("hazard check: 1 error in all 11 workgroups")
            && shown.contains("Guard the write"),
        "{shown}"
    );
    assert!(
        !sandbox.read("result").contains("id.x % THREADS"),
        "the source stays out of the result"
    );
    assert_eq!(sandbox.cases("result")[0]["hazards"]["findings"][0]["kind"], "out-of-bounds");

    assert!(
        correct_cases(&sandbox, &format!("{RUN} --no-check"))
            .iter()
            .all(|case| case.hazards.is_none())
    );
    sandbox.expect(0, "rerun result --out again");
    sandbox.expect_refusal(&format!("{RUN} --check-budget 0"), "a positive number");
}

#[test]
fn shader_check_needs_no_adapter_and_lists_a_broken_spec_with_the_rest() {
    let sandbox = overrunning();
    assert_eq!(check(&sandbox, 1, "kernel.toml"), ["error out-of-bounds kernel.wgsl:7"]);
    assert_eq!(check(&sandbox, 0, "kernel.toml --where 'THREADS == 16'"), [""; 0]);
    sandbox.write("other.toml", sandbox.read("kernel.toml").replace("kernel.wgsl", "other.wgsl"));
    sandbox.write("other.wgsl", DOUBLE.replace("2 *", "2 * *"));
    assert_eq!(check(&sandbox, 1, ". --where 'THREADS == 16'"), ["error invalid other.wgsl:8"]);
    let (text, _) = sandbox.expect(1, "shader check kernel.toml");
    assert!(
        text.contains("7 | tile[id.x % THREADS] = 1;")
            && text.contains("2 configurations: 1 error in all 11 workgroups"),
        "{text}"
    );
    sandbox.expect_refusal("shader check absent.toml", "absent.toml");
}

#[test]
fn a_kernel_that_would_hang_never_reaches_the_adapter() {
    let sandbox = doubling();
    edit(
        &sandbox,
        "kernel.wgsl",
        "    if id.x <",
        "    while id.x < arrayLength(&output) { output[id.x] = 0; }\n    if id.x <",
    );
    let cases = cases_of(&sandbox, 1, &format!("{RUN} --adapter llvmpipe"));
    expect_reason(&cases, "not run, since it could hang the GPU: endless-loop at kernel.wgsl:7");
    assert!(cases.iter().all(|case| case.status == Status::Wrong && case.check.is_none()));
    sandbox.expect_refusal(
        "shader export result --where 'THREADS == 16' --adapter llvmpipe --out arrays",
        "could hang",
    );
}

#[test]
fn a_sample_goes_on_from_the_adapter_s_buffers() {
    let shader = "@group(0) @binding(0) var<storage, read_write> places: array<u32>;
        @group(0) @binding(1) var<storage, read_write> marks: array<u32>;
        @compute @workgroup_size(64) fn list(@builtin(global_invocation_id) id: vec3u) { places[id.x] = id.x + SHIFT; }
        @compute @workgroup_size(64) fn mark(@builtin(global_invocation_id) id: vec3u) { marks[places[id.x]] = 1; }";
    let spec = "shader = 'kernel.wgsl'\nparameters.SHIFT = ['0u', '1u']
        passes = [{ entry = 'list', threads = 640_000 }, { entry = 'mark', threads = 640_000 }]
        bindings = { places.shape = 640_000, marks.shape = 640_000 }";
    let sandbox = with_kernel(shader, spec);
    let cases = cases_of(&sandbox, 1, &format!("{RUN} --check-budget 5"));
    assert!(cases[0].is_ok() && cases[0].hazards().is_empty());
    assert!((4..2000).contains(&cases[0].hazards.as_ref().unwrap().coverage.checked));
    assert!(
        cases[1].hazards()[0].message.contains("thread 63 of workgroup 9999 writes marks[640000]")
    );
    assert_eq!(
        check(&sandbox, 0, "kernel.toml --check-budget 5"),
        ["warning not-checked kernel.wgsl:null"; 2]
    );
    assert_eq!(
        check(&sandbox, 1, "kernel.toml --check-budget all"),
        ["error out-of-bounds kernel.wgsl:4"]
    );
}

#[test]
fn a_finding_is_traced_into_the_file_that_was_written() {
    let helper = "// Stores one.\n\nfn put(at: u32) {\n    output[at + 1] = 1;\n}\n@group(0) @binding(0) var<storage, read_write> output: array<u32>;";
    let main = "@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) t: u32) {\n    put(t);\n    var own = array(1, 2);\n    own[t] = 1;\n}";
    let glsl = "#version 450\n#include \"lib.glsl\"\nvoid main() {\n    put(gl_LocalInvocationIndex);\n    int own[2];\n    own[gl_LocalInvocationIndex] = 1;\n    spare(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);\n}";
    let glsl_helper = "layout(local_size_x = 4) in;\nlayout(binding = 0) buffer B { uint words[]; };\nvoid put(uint at) {\n    words[at + 1] = 1;\n}\nvoid spare(uint a, uint b, uint c, uint d, uint e, uint f, uint g, uint h, uint i, uint j, uint k) {}";
    for (name, shader, library, text) in [
        ("k.wgsl", format!("#include \"lib.wgsl\"\n\n{main}"), "lib.wgsl", helper.to_owned()),
        (
            "k.wgsl",
            format!("{{% include \"lib.wgsl\" %}}\n\n{main}"),
            "lib.wgsl",
            helper.to_owned(),
        ),
        (
            "k.wgsl",
            format!("#import lib::put\n\n{main}"),
            "lib.wgsl",
            helper.replace("// Stores one.", "#define_import_path lib"),
        ),
        ("k.wesl", format!("import package::lib::put;\n\n{main}"), "lib.wesl", helper.to_owned()),
        ("k.comp", glsl.to_owned(), "lib.glsl", glsl_helper.to_owned()),
    ] {
        let sandbox = Sandbox::new();
        let binding = if name == "k.comp" { "words" } else { "output" };
        sandbox.write(
            "k.toml",
            format!("shader = '{name}'\nworkgroups = 1\nbindings.{binding}.shape = 4"),
        );
        sandbox.write(name, &shader);
        sandbox.write(library, text);
        let expected =
            [format!("error out-of-bounds {library}:4"), format!("error out-of-bounds {name}:6")];
        assert_eq!(check(&sandbox, 1, "k.toml"), expected, "{shader}");
    }
}

#[test]
fn glsl_has_its_own_barriers_and_no_zeroed_memory() {
    let kernel = |body: &str| {
        let sandbox = Sandbox::new();
        sandbox.write(
            "k.toml",
            "shader = 'k.comp'\nworkgroups = 1\nbindings.words = { shape = 64, fill = 'index' }",
        );
        let head = "#version 450\n#extension GL_KHR_shader_subgroup_basic : enable
            layout(local_size_x = 64) in; layout(binding = 0) buffer B { uint words[]; }; shared uint tile[64];";
        sandbox.write(
            "k.comp",
            format!("{head}\nvoid main() {{ uint t = gl_LocalInvocationIndex; {body} }}"),
        );
        sandbox
    };
    for (body, kind) in [
        ("tile[t] = t; barrier(); words[t] = tile[63 - t];", None),
        ("tile[t] = t; subgroupBarrier(); words[t] = tile[t ^ 1];", None),
        ("tile[t] = t; subgroupBarrier(); words[t] = tile[63 - t];", Some("race")),
        ("uint own = words[63 - t]; memoryBarrierBuffer(); barrier(); words[t] = own;", None),
        ("uint own = words[63 - t]; barrier(); words[t] = own;", Some("race")),
        ("words[t] = tile[t];", Some("zeroed-memory")),
        (
            "uint high, low; umulExtended(t, 0x80000000u, high, low); words[2 * high + (low >> 31)] = t;",
            None,
        ),
        ("if (subgroupElect()) words[gl_SubgroupID + (t % gl_SubgroupSize) * 99] += 0;", None),
    ] {
        let expected = Vec::from_iter(kind.map(|kind| format!("error {kind} k.comp:4")));
        let mut found = check(&kernel(body), kind.is_some().into(), "k.toml");
        found.retain(|finding| !finding.contains("subgroup-size"));
        assert_eq!(found, expected, "{body}");
    }
    let unreadable = kernel(
        "words[t] = uint(gl_SubgroupID); uint borrow; words[t] = usubBorrow(t, 9u, borrow);",
    );
    assert_eq!(check(&unreadable, 0, "k.toml"), ["warning not-checked k.comp:null"]);
    assert!(
        unreadable.expect(0, "shader check k.toml").0.ends_with("1 configuration: not checked\n")
    );
}

#[test]
fn a_draft_s_guesses_excuse_only_what_may_follow_from_them() {
    let drafted = |shader: String| {
        let sandbox = Sandbox::new();
        sandbox.write("kernel.wgsl", shader);
        sandbox.expect(0, "shader draft kernel.wgsl");
        sandbox
    };
    assert!(!drafted(DOUBLE.to_owned()).read("kernel.toml").contains("guessed = "));
    let strided = drafted(DOUBLE.replace("input[id.x]", "input[2 * id.x]"));
    assert_eq!(cases_of(&strided, 0, RUN)[0].hazards()[0].kind, HazardKind::OutOfBounds);
    edit(&strided, "kernel.toml", "guessed = true", "");
    strided.expect(1, RUN);
    drafted(overrunning().read("kernel.wgsl")).expect(1, "shader check kernel.toml");
}

/// Each implementation below `folder` has no error, and its last case has the same outputs in the
/// simulator as on the adapter. Returns the number of outputs.
fn assert_simulates_alike(sandbox: &Sandbox, folder: &str) -> usize {
    let cases =
        cases_of(sandbox, 0, &format!("{} --check-budget all", RUN.replace("kernel.toml", folder)));
    let last = BTreeMap::from_iter(
        cases.iter().map(|it| ((it.key.params["kernel"].to_string(), &it.key.variant), &it.key)),
    );
    let mut count = 0;
    for (key, at) in last.into_values().zip(0..) {
        let filter = filter_for([key]);
        sandbox.expect(
            0,
            &format!(
                "shader export result --out {at} --where {}",
                shlex::try_quote(&filter).unwrap()
            ),
        );
        for file in sandbox
            .path(format!("{at}/output"))
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
        {
            let [mut adapter, mut simulated] = ["output", "simulated"].map(|side| {
                let path = sandbox.path(format!("{at}/{side}")).join(&file);
                Array::read(&path, None).unwrap().values.into_f64()
            });
            if key.params["kernel"].to_string() == "compact" {
                [&mut adapter, &mut simulated]
                    .into_iter()
                    .for_each(|values| values.sort_by(f64::total_cmp));
            }
            let largest = adapter.iter().fold(0.0, |largest, value| value.abs().max(largest));
            // An adapter's filter and its store may each round a colour by one step.
            let is_colour = ["blur", "halve"].contains(&&*key.params["kernel"].to_string());
            let tolerance = if is_colour {
                2.01 / 255.0
            } else if adapter.iter().all(|it| it.fract() == 0.0) {
                0.0
            } else {
                1e-5 * largest
            };
            let differing = adapter
                .iter()
                .zip(&simulated)
                .find(|(a, b)| (*a - *b).abs().total_cmp(&tolerance).is_gt());
            assert_eq!((differing, adapter.len()), (None, simulated.len()), "{key}: {file:?}");
            count += 1;
        }
    }
    count
}

#[test]
fn the_bundled_examples_simulate_as_they_run() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "shader examples examples");
    assert!(assert_simulates_alike(&sandbox, "examples") >= 7);
    assert_eq!(check(&sandbox, 0, "examples --quick"), [""; 0]);
}

#[test]
#[ignore = "needs ../shared/samples"]
fn shared_samples_of_kernels_simulate_as_they_run() {
    // A result keeps no path to a folder that is so far from it.
    let (sandbox, samples) = (Sandbox::new(), shared_samples());
    for file in walkdir::WalkDir::new(samples.join("kernels"))
        .into_iter()
        .map(Result::unwrap)
        .filter(|it| it.path().is_file())
    {
        let name = file.path().strip_prefix(&samples).unwrap().to_string_lossy();
        sandbox.write(&name, std::fs::read(file.path()).unwrap());
    }
    assert!(assert_simulates_alike(&sandbox, "kernels") >= 9);
}

#[test]
#[ignore = "needs ../shared/samples"]
fn shared_samples_of_hazards_are_found_on_their_lines() {
    let (sandbox, folder) = (Sandbox::new(), shared_samples().join("hazards"));
    let specs = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "toml");
    for spec in specs {
        let source = std::fs::read_to_string(spec.with_extension("wgsl")).unwrap();
        let fault = (1..)
            .zip(source.lines())
            .find_map(|(number, line)| Some((number, line.split_once("fault: ")?.1)));
        let is_error = fault.is_some_and(|(_, kind)| kind != "subgroup-size");
        let (json, _) = sandbox
            .expect(is_error.into(), &format!("shader check {} --format json", spec.display()));
        let findings: Vec<Value> = serde_json::from_str(&json).unwrap();
        let is_it = |it: &Value| {
            fault.is_some_and(|(line, kind)| {
                it["kind"] == kind && (it["line"] == line || it["other_line"] == line)
            })
        };
        assert_eq!(findings.iter().any(is_it), fault.is_some(), "{}", spec.display());
        if fault.is_none() || is_error {
            let cases = cases_of(
                &sandbox,
                is_error.into(),
                &RUN.replace("kernel.toml", &spec.to_string_lossy()),
            );
            assert!(cases[0].hazards().iter().all(|hazard| hazard.kind != HazardKind::NotChecked));
        }
    }
}
