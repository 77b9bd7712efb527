//! Users' own kernels: specs, verification, the child process, search and the edit loop.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use kernelscope::import;
use kernelscope::input::npy;
use kernelscope::report::{Case, Status};

use crate::support::{Owned, Sandbox, assert_all_ok};

pub const DOUBLE: &str = "\
const THREADS = 64u;
@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) {
        output[id.x] = 2 * input[id.x];
    }
}
";

pub const DOUBLE_SPEC: &str = r#"shader = "kernel.wgsl"
threads = "n"
bytes = "8 * n"
[sizes]
n = 101
[parameters]
THREADS = [32, 16]
[bindings.input]
shape = "n"
fill = "index"
[bindings.output]
expected = "expected-{{ n }}.npy"
"#;

pub const RUN: &str = "run custom --spec kernel.toml --quick --runs 3 --out result";

pub fn doubling() -> Sandbox {
    let sandbox = with_kernel(DOUBLE, DOUBLE_SPEC);
    let doubled = (0..101).map(|index| 2.0 * f64::from(index));
    npy::write(&sandbox.path("expected-101.npy"), &[101], doubled).unwrap();
    sandbox
}

pub fn with_kernel(shader: &str, spec: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.wgsl", shader);
    sandbox.write("kernel.toml", spec);
    sandbox
}

#[track_caller]
pub fn cases_of(sandbox: &Sandbox, status: i32, line: &str) -> Vec<Case> {
    sandbox.expect(status, line);
    import::open(&sandbox.path("result")).unwrap().cases
}

/// Why the first case that is not `ok` is not.
#[track_caller]
pub fn expect_reason(cases: &[Case], reason: &str) {
    let found = cases.iter().find_map(|case| case.reason.as_deref());
    assert!(
        found.is_some_and(|found| found.contains(reason)),
        "expected \"{reason}\" in {found:?}"
    );
}

/// The result's cases, which must all match an independent reference.
#[track_caller]
pub fn correct_cases(sandbox: &Sandbox, line: &str) -> Vec<Case> {
    let cases = cases_of(sandbox, 0, line);
    assert!(!cases.is_empty() && cases.iter().all(Case::is_correct), "{cases:?}");
    cases
}

/// Replaces some text that must be in a file.
#[track_caller]
pub fn edit(sandbox: &Sandbox, name: &str, old: &str, new: &str) {
    assert!(sandbox.read(name).contains(old), "{name} has no {old}");
    sandbox.write(name, sandbox.read(name).replace(old, new));
}

pub fn statuses(cases: &[Case]) -> Vec<Status> {
    cases.iter().map(|case| case.status).collect()
}

#[test]
fn the_examples_verify_and_plot() {
    let sandbox = Sandbox::new();
    let (specs, _) = sandbox.expect(0, "shader examples ex");
    assert_eq!(specs.lines().count(), 6);
    for spec in specs.lines() {
        sandbox.expect(0, &format!("run custom --spec {spec} --quick --out result"));
        let report = import::open(&sandbox.path("result")).unwrap();
        assert_all_ok(&report);
        assert!(report.cases.len() >= 4, "{spec}");
        assert!(report.cases.iter().all(|case| case.metric("host_seconds").is_some()));
        let figure = if spec.contains("histogram") { "implementations" } else { "heatmap" };
        sandbox.expect(0, &format!("plot result --figure {figure} --out figure.svg"));
    }
    sandbox.expect(0, "plot result --figure contents-of-output --out output.png");
    sandbox.write("ex/stencil.wgsl", "edited");
    sandbox.expect(0, "shader examples ex");
    assert_eq!(sandbox.read("ex/stencil.wgsl"), "edited");
}

#[test]
fn a_wrong_or_unwritten_number_is_named() {
    let sandbox = doubling();
    let cases = cases_of(&sandbox, 0, RUN);
    assert_eq!(cases[0].key.to_string(), "custom kernel=kernel n=101 THREADS=32 gpu");
    assert_eq!((cases[0].work.bytes, cases[0].check.as_ref().unwrap().checked), (808.0, 101));
    assert_ne!(cases[0].kernel_hash, cases[1].kernel_hash);
    for (right, wrong, reason) in [
        (
            "2 * input",
            "select(2.0, 2.001, THREADS == 16 && id.x == 77) * input",
            "output[77]: expected 154, got 154.077",
        ),
        (
            "arrayLength(&output)",
            "arrayLength(&output) - u32(THREADS == 16)",
            "output[100]: expected 200, got nothing written",
        ),
    ] {
        sandbox.write("kernel.wgsl", DOUBLE.replace(right, wrong));
        let cases = cases_of(&sandbox, 1, &format!("{RUN} --embed"));
        assert_eq!(statuses(&cases), [Status::Ok, Status::Wrong]);
        assert!(cases[1].reason.as_ref().unwrap().starts_with(reason), "{:?}", cases[1].reason);
        assert_eq!((cases[1].seconds(), cases[1].thumbnails.len()), (None, 2));
    }
    sandbox.write("kernel.wgsl", DOUBLE.replace("2 * input", "2.001 * input"));
    sandbox.write("kernel.toml", format!("{DOUBLE_SPEC}rtol = 1e-3"));
    sandbox.expect(0, RUN);
}

#[test]
fn tiny_values_get_no_free_pass() {
    let spec = DOUBLE_SPEC.replace("\"index\"", "1e-12").replace("expected-{{ n }}", "tiny");
    let sandbox = with_kernel(&DOUBLE.replace("2 * input", "3 * input"), &spec);
    npy::write(&sandbox.path("tiny.npy"), &[101], [2e-12f32; 101]).unwrap();
    assert_eq!(statuses(&cases_of(&sandbox, 1, RUN)), [Status::Wrong; 2]);
}

#[test]
fn structs_groups_and_immediates_are_filled_by_field() {
    let shader = "
        struct Settings { flag: u32, offset: vec3f, turn: mat2x2f }
        struct Point { place: vec3f, id: i32, weight: f32 }
        alias Scalar = u32;
        var<immediate> extra: f32;
        @group(2) @binding(7) var<uniform> settings: Settings;
        @group(1) @binding(3) var<storage, read> points: array<Point>;
        @group(0) @binding(9) var<storage, read_write> output: array<Scalar, 5>;
        @group(0) @binding(0) var<storage, read> unused: array<f32>;
        @compute @workgroup_size(1) fn only() {
            output = array<Scalar, 5>(settings.offset.z, settings.turn[1].x, f32(points[1].id), points[1].weight, extra * GAIN);
        }";
    let spec = r#"shader = "kernel.wgsl"
        workgroups = 1
        parameters = { Scalar = "f32", GAIN = 0.5 }
        [bindings]
        settings = { values = [1, 2, 3, "8 * GAIN", 5, 6, 7, 8] }
        points = { shape = [2, 5], fill = "index" }
        extra = { values = 3 }
        output = { expected = "expected.csv" }"#;
    let sandbox = with_kernel(shader, spec);
    sandbox.write("expected.csv", "4,7,8,9,1.5\n");
    assert_eq!(cases_of(&sandbox, 0, RUN)[0].check.as_ref().unwrap().checked, 5);
}

#[test]
fn in_place_buffers_are_restored_between_samples() {
    // A second run on the same data would take thousands of times as long, and be wrong.
    let shader = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
            var value = data[id.x];
            for (var turn = data[id.x]; turn > 0; turn--) { value = value * value + turn; }
            data[id.x] = 50000 + value % 2;
        }";
    let spec =
        "shader = 'kernel.wgsl'\nthreads = 4096\n[bindings.data]\nfill = 0\nexpected = 'once.npy'";
    let sandbox = with_kernel(shader, spec);
    npy::write(&sandbox.path("once.npy"), &[4096], [50_000u32; 4096]).unwrap();
    let cases = cases_of(&sandbox, 0, &format!("{RUN} --warmup 3"));
    assert!(
        cases[0].check.is_some() && cases[0].rounds().iter().all(|round| round.batch.is_none())
    );
}

#[test]
fn mistakes_in_the_spec_name_their_key_and_line() {
    let sandbox = doubling();
    for (right, wrong, message) in [
        ("threads =", "thread =", "kernel.toml:2: unknown field `thread`"),
        ("\"8 * n\"", "\"8 * m\"", "kernel.toml:3: bytes: m is not a parameter; they are"),
        ("\"8 * n\"", "\"8 * (n\"", "kernel.toml:3: bytes: "),
        (
            "threads = \"n\"",
            "threads = \"n / 2\"",
            ":2: threads: 50.5 is not whole; use ceil() or floor(), with n = 101",
        ),
        ("threads = \"n\"", "", ":1: threads: give the dispatch size"),
        ("[32, 16]", "[]", ":7: parameters.THREADS: give one or more"),
        ("shape = \"n\"", "shape = \"n +\"", ":9: bindings.input.shape: "),
        ("shape = \"n\"", "", ":8: bindings.input: give its shape"),
        ("fill = \"index\"", "", ":8: bindings.input: the shader reads it"),
        ("fill = \"index\"", "fill = 1e40", ":10: bindings.input.fill: "),
        ("bindings.input", "bindings.inptu", ":8: bindings.inptu: no shader has"),
        ("n = 101", "n = 102", ":12: bindings.output.expected: cannot read"),
        (
            "expected =",
            "shape = 7\nexpected =",
            ":13: bindings.output.expected: the file has 101 numbers, but its shape has 7",
        ),
        ("kernel.wgsl", "gone.wgsl", ":1: shader: cannot read"),
        (
            "bytes",
            "entry = 'other'\nbytes",
            ":3: entry: kernel.wgsl has no compute entry point other; it has main",
        ),
        ("bytes", "constraints = ['n > 1 && n < 3']\nbytes", "write `and` and `or` as words"),
        ("bytes", "constraints = ['THREADS > n']\nbytes", "no configuration of kernel.toml meets"),
    ] {
        sandbox.write("kernel.toml", DOUBLE_SPEC.replacen(right, wrong, 1));
        sandbox.expect_refusal(RUN, message);
        assert!(!sandbox.path("result").exists());
    }
    let values = format!("{:?}", Vec::from_iter(0..200));
    let huge = format!("A = {values}\nB = {values}\nC = {values}\nTHREADS");
    sandbox.write("kernel.toml", DOUBLE_SPEC.replace("THREADS", &huge));
    sandbox.expect_refusal(RUN, "past the limit of 2,000,000");
}

#[test]
fn files_saved_on_windows_give_the_same_cases_and_inputs_are_never_overwritten() {
    let sandbox = doubling();
    let clean = cases_of(&sandbox, 0, RUN);
    for name in ["kernel.toml", "kernel.wgsl"] {
        sandbox.write(name, format!("\u{feff}{}", sandbox.read(name).replace('\n', "\r\n")));
    }
    let hashes = |cases: Vec<Case>| Vec::from_iter(cases.into_iter().map(|case| case.kernel_hash));
    assert_eq!(hashes(cases_of(&sandbox, 0, RUN)), hashes(clean));
    for option in ["--out kernel.wgsl", "--csv expected-101.npy"] {
        sandbox.expect_refusal(&format!("run custom --spec kernel.toml {option}"), "would be lost");
    }
}

#[test]
fn a_compile_error_has_its_line_and_keeps_the_last_result() {
    let sandbox = doubling();
    sandbox.expect(0, RUN);
    let good = sandbox.read("result");
    let unrolled = "{% for i in range(5) %}\nconst c{{ i }} = 1;\n{% endfor %}\n";
    for (shader, place, quote) in [
        (
            DOUBLE.replace("2 * input", "2 * inptu"),
            "kernel.wgsl:8: no definition",
            "output[id.x] = 2 * inptu[id.x];",
        ),
        (
            DOUBLE.replace("2 * input[id.x]", "f32(id.x) + {{ GAIN }}"),
            "kernel.wgsl:8: ",
            "{{ GAIN }}",
        ),
        (
            unrolled.to_owned() + &DOUBLE.replace("2 * ", "{{ n }}u * "),
            "kernel.wgsl:11: ",
            "{{ n }}u * input",
        ),
        (
            DOUBLE.replace("const THREADS = 64u", "override GAIN: f32"),
            "kernel.wgsl:1: GAIN has no value",
            "override",
        ),
    ] {
        sandbox.write("kernel.wgsl", shader);
        let (_, message) = sandbox.expect(2, RUN);
        assert!(message.contains(place) && message.contains(quote), "{message}");
        assert_eq!(sandbox.read("result"), good);
    }
    sandbox.write("kernel.wgsl", format!("{DOUBLE}const_assert THREADS == 16;"));
    assert_eq!(statuses(&cases_of(&sandbox, 1, RUN)), [Status::Failed, Status::Ok]);
}

#[test]
fn limits_are_checked_before_a_pipeline_is_made() {
    let sandbox = doubling();
    let shader = DOUBLE.replace(
        "const THREADS = 64u;",
        "override THREADS: u32;\nvar<workgroup> pad: array<f32, PAD>;",
    );
    sandbox.write("kernel.wgsl", shader.replace("2 * input", "pad[0] + 2 * input"));
    sandbox.write("kernel.toml", DOUBLE_SPEC.replace("[32, 16]", "[8192, 16]\nPAD = [1, 1000000]"));
    let reasons: Vec<_> = cases_of(&sandbox, 0, RUN).into_iter().map(|case| case.reason).collect();
    assert!(reasons[0].as_ref().unwrap().contains("8192 threads in a workgroup"));
    assert_eq!(reasons[2], None);
    assert!(reasons[3].as_ref().unwrap().contains("4000000 bytes of workgroup memory"));
}

/// On the software adapter, so that no real GPU is kept busy.
#[cfg(target_os = "linux")]
#[test]
fn a_hang_or_a_dead_process_fails_one_case_and_the_sweep_goes_on() {
    let shader = "@group(0) @binding(0) var<storage, read_write> output: array<f32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
            var value = f32(id.x);
            for (var turn = 0; turn < 60000; turn++) { value = sin(value); }
            output[id.x % 64] = value;
        }";
    let spec = |timeout| {
        format!(
            "shader = 'kernel.wgsl'\nworkgroups = ['G', 'G']\ntimeout = {timeout}\nparameters.G = [60000, 1]\nbindings.output.shape = 64"
        )
    };
    let (sandbox, run) = (with_kernel(shader, &spec(4)), format!("{RUN} --adapter llvmpipe"));
    let expect_first_failed = |reason: &str| {
        let cases = import::open(&sandbox.path("result")).unwrap().cases;
        assert_eq!(statuses(&cases), [Status::Failed, Status::Ok]);
        assert!(cases[0].reason.as_ref().unwrap().contains(reason), "{:?}", cases[0].reason);
    };
    sandbox.expect(1, &run);
    expect_first_failed("the kernel did not end within the timeout of 4");

    sandbox.write("kernel.toml", spec(600));
    std::fs::remove_file(sandbox.path("result")).unwrap();
    let mut parent =
        Owned(sandbox.command(&run).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    crate::support::wait_until("the sweep starts", || sandbox.path("result").exists());
    let mut kill = std::process::Command::new("pkill");
    assert!(kill.args(["-KILL", "-P", &parent.0.id().to_string()]).status().unwrap().success());
    assert_eq!(parent.0.wait().unwrap().code(), Some(1));
    expect_first_failed("took its process down");
}

#[test]
fn a_draft_runs_unverified_and_overwrites_nothing() {
    let sandbox = with_kernel(DOUBLE, "something else");
    sandbox.expect_refusal("run custom --spec kernel.wgsl", "kernelscope shader draft");
    sandbox.expect(0, "shader draft kernel.wgsl");
    assert_eq!(sandbox.read("kernel.toml"), "something else");
    let (table, _) = sandbox.expect(0, &RUN.replace("kernel.toml", "kernel-2.toml"));
    assert!(table.contains("3 unverified"), "{table}");
    for case in sandbox.cases("result") {
        assert_eq!((&case["verified"], &case["metrics"]["written"]), (&false.into(), &1.0.into()));
    }
    sandbox.expect(0, "shader examples ex");
    std::fs::copy(sandbox.path("ex/stencil-reference.wgsl"), sandbox.path("heat.wgsl")).unwrap();
    sandbox.expect(0, "shader draft heat.wgsl");
    assert!(sandbox.read("heat.toml").contains("\"n\", # settings.size[1]: u32"));
    sandbox.expect(0, &RUN.replace("kernel", "heat"));
}

#[test]
fn a_budget_leaves_cases_to_resume_but_not_with_another_shader() {
    let sandbox = doubling();
    // No case fits a nanosecond, and one always runs.
    assert_eq!(cases_of(&sandbox, 0, &format!("{RUN} --budget 1e-9")).len(), 1);
    assert!(sandbox.expect(0, "show result").0.contains("reached 1 of 2"));
    sandbox.write("kernel.wgsl", DOUBLE.replace("2 * ", "2.0 * "));
    sandbox.expect_refusal("run --resume result", "cannot mix two versions");
    sandbox.expect(0, "rerun result --out again");
    sandbox.write("kernel.wgsl", DOUBLE);
    assert_eq!(cases_of(&sandbox, 0, "run --resume result").len(), 2);
    let only = cases_of(&sandbox, 0, &format!("{RUN} --where 'THREADS < 32'"));
    assert_eq!((only.len(), only[0].key.size("THREADS").unwrap()), (1, 16));
}

#[test]
fn watching_runs_each_save_and_compares_it() {
    let sandbox = doubling();
    let (reader, writer) = std::io::pipe().unwrap();
    let mut command = sandbox.command("shader watch kernel.toml --quick");
    let _watcher =
        Owned(command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap());
    drop(command);
    let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
    let mut version =
        || lines.by_ref().take_while(|line| !line.starts_with("Waiting")).collect::<String>();
    assert!(version().contains("2 cases correct"));
    sandbox.write("kernel.wgsl", DOUBLE.replace("2 *", "2 **"));
    assert!(version().contains("kernel.wgsl:8"));
    sandbox.write("kernel.wgsl", DOUBLE.replace("2 *", "3.0 *"));
    assert!(version().contains("2 wrong"));
}

#[test]
fn the_guide_s_shader_and_spec_give_a_heatmap() {
    let guide = include_str!("../../docs/custom-kernels.md");
    let block =
        |language: &str| guide.split("```").find_map(|part| part.strip_prefix(language)).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("scale.wgsl", block("wgsl"));
    sandbox.write("scale.toml", block("toml"));
    sandbox.write("scale.py", block("python").replace("\n   ", "\n"));
    sandbox.expect(0, "run custom --spec scale.toml --runs 1 --out result");
    assert!(import::open(&sandbox.path("result")).unwrap().cases.iter().all(Case::is_correct));
    sandbox.expect(0, "plot result --out heatmap.svg");
    assert!(sandbox.read("heatmap.svg").contains("Time by"));
}

#[test]
fn the_edit_loop_s_filter_picks_exactly_its_cases() {
    let sandbox = doubling();
    let more = "[32, 16]\nfast = [true, false]\ngain = [0.5, 2]\nstyle = ['a \"b\"']";
    sandbox
        .write("kernel.wgsl", format!("{DOUBLE}// {{{{ fast }}}} {{{{ gain }}}} {{{{ style }}}}"));
    sandbox.write("kernel.toml", DOUBLE_SPEC.replace("[32, 16]", more));
    let keys =
        |line: &str| Vec::from_iter(cases_of(&sandbox, 0, line).into_iter().map(|case| case.key));
    let all = keys(RUN);
    let wanted = [all[0].clone(), all[7].clone()];
    let filter = kernelscope::workloads::custom::edits::filter_for(&wanted);
    assert_eq!(keys(&format!("{RUN} --where {}", shlex::try_quote(&filter).unwrap())), wanted);
}

#[test]
fn a_parameter_that_nothing_uses_is_refused() {
    let sandbox = doubling();
    let fixed = DOUBLE.replace("size(THREADS)", "size(64)");
    let local = fixed
        .replace("const THREADS = 64u;", "")
        .replace("if id.x", "let THREADS = 1u;\nif THREADS * id.x");
    let constrained = DOUBLE_SPEC.replace("[sizes]", "constraints = ['THREADS < n']\n[sizes]");
    for (shader, spec, message) in [
        (
            DOUBLE,
            DOUBLE_SPEC.replace("THREADS", "THREDS"),
            ":7: parameters.THREDS: nothing in kernel.wgsl",
        ),
        (DOUBLE, DOUBLE_SPEC.replace("n = 101", "n = 101\nm = 7"), ":6: sizes.m: nothing in"),
        (&fixed, DOUBLE_SPEC.to_owned(), "parameters.THREADS: nothing in"),
        (&format!("{fixed}// THREADS"), DOUBLE_SPEC.to_owned(), "parameters.THREADS: nothing in"),
        (&local, DOUBLE_SPEC.to_owned(), "parameters.THREADS: nothing in"),
        (&fixed, constrained, "would all run the same kernel"),
    ] {
        sandbox.write("kernel.wgsl", shader);
        sandbox.write("kernel.toml", spec);
        sandbox.expect_refusal(RUN, message);
    }
    let tied = "constraints = ['(size == \"small\") == (THREADS == 16)']\n[sizes]";
    sandbox.write("kernel.wgsl", DOUBLE);
    let spec = DOUBLE_SPEC
        .replace("[sizes]", tied)
        .replace("[32, 16]", "[32, 16]\nsize = ['small', 'large']");
    sandbox.write("kernel.toml", spec);
    assert_eq!(cases_of(&sandbox, 0, RUN).len(), 2);
}

#[test]
fn a_draft_with_one_thread_a_workgroup_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.wgsl", DOUBLE.replace("size(THREADS)", "size(1)"));
    sandbox.expect(0, "shader draft kernel.wgsl");
    assert_eq!(statuses(&cases_of(&sandbox, 0, RUN)), [Status::Ok]);
}

#[test]
fn the_subgroups_directive_is_accepted() {
    let sandbox = doubling();
    let shader = DOUBLE.replace("2 * input", "subgroupMax(2.0) * input");
    sandbox.write("kernel.wgsl", format!("enable\nsubgroups;\n{shader}"));
    assert_eq!(statuses(&cases_of(&sandbox, 0, RUN)), [Status::Ok; 2]);
    sandbox.write("kernel.wgsl", format!("enable f16,\nsubgroups;\n{shader}const a = 1h + b;"));
    sandbox.expect_refusal(RUN, "kernel.wgsl:13: no definition");
}
