//! Kernels of several passes, and implementations side by side.

use kernelscope::analysis::figure;
use kernelscope::input::npy;
use kernelscope::report::{Case, CaseKey, Report, Round, Status};

use crate::custom::{
    DOUBLE, DOUBLE_SPEC, RUN, cases_of, correct_cases, doubling, edit, expect_reason, statuses,
    with_kernel,
};
use crate::support::Sandbox;

const STEPS: &str = "var<immediate> amount: u32;
    @group(0) @binding(0) var<storage> a: array<u32>;
    @group(0) @binding(1) var<storage, read_write> b: array<u32>;
    @group(0) @binding(2) var<storage, read_write> size: array<u32, 3>;
    @compute @workgroup_size(1) fn count() { size = array(GROUPS, 1u, 1u); }
    @compute @workgroup_size(4) fn add(@builtin(global_invocation_id) id: vec3u) { b[id.x] = 2 * a[id.x] + amount; }";

fn steps() -> Sandbox {
    let spec = "shader = 'kernel.wgsl'\nparameters.GROUPS = '2u'
        passes = [{ entry = 'count', workgroups = 1 }, { name = 'steps', entry = 'add', indirect = 'size', repeat = 3, swap = ['a', 'b'] }]
        [bindings]
        a = { shape = 8, fill = 'index', check = false }
        b = { expected = 'b.npy' }
        size = { check = false }
        amount = { values = '10 ** step' }";
    let sandbox = with_kernel(STEPS, spec);
    npy::write(&sandbox.path("b.npy"), &[8], (0..8u32).map(|a| 8 * a + 124)).unwrap();
    sandbox
}

#[test]
fn repeats_swap_their_buffers_and_each_pass_is_timed() {
    let sandbox = steps();
    let cases = correct_cases(&sandbox, RUN);
    assert!(
        ["pass_1_seconds", "pass_2_seconds"].iter().all(|name| cases[0].metric(name) > Some(0.0))
    );
    sandbox.expect(0, "plot result --figure passes --out passes.svg");
    assert!(["1. count", "2. steps"].iter().all(|name| sandbox.read("passes.svg").contains(name)));
    edit(&sandbox, "kernel.toml", "repeat = 3", "repeat = 2");
    expect_reason(&cases_of(&sandbox, 1, RUN), "b[0]: expected 124, got 1;");
}

#[test]
fn an_indirect_size_is_checked_before_it_is_used() {
    let sandbox = steps();
    edit(&sandbox, "kernel.toml", "'2u'", "['1u', '4000000000u']");
    let cases = cases_of(&sandbox, 1, RUN);
    assert_eq!(statuses(&cases), [Status::Wrong, Status::Failed]);
    expect_reason(&cases[1..], "size asks for [4000000000, 1, 1] workgroups");
    edit(&sandbox, "kernel.wgsl", "size = array(GROUPS, 1u, 1u)", "size[0] = GROUPS");
    expect_reason(&cases_of(&sandbox, 1, RUN), "not all of its three numbers were written");
}

#[test]
fn mistakes_in_passes_name_their_line() {
    for (old, new, message) in [
        ("{ entry = 'count', workgroups = 1 }, ", "", "bindings.size: the shader reads it"),
        ("['a', 'b']", "['a', 'c']", ":3: passes.swap: there is no binding c"),
        ("repeat = 3", "repeat = 5000", "a run may have 4,096 dispatches"),
        ("repeat = 3", "bind = { aa = 'b' }", ":3: passes.bind: kernel.wgsl has no variable aa"),
        ("indirect =", "threads = 1, indirect =", "one of threads, workgroups and indirect"),
        ("repeat =", "repeats =", ":3: unknown field `repeats`"),
    ] {
        let sandbox = steps();
        edit(&sandbox, "kernel.toml", old, new);
        sandbox.expect_refusal(RUN, message);
    }
}

#[test]
fn implementations_have_their_own_tunables_and_verdicts() {
    let sandbox = doubling();
    let variants =
        "[variants.Plain]\n[variants.sloppy]\nshader = 'other.wgsl'\nparameters.GAIN = [2, 3]";
    sandbox.write("kernel.toml", format!("{DOUBLE_SPEC}{variants}"));
    sandbox
        .write("other.wgsl", DOUBLE.replace("2 *", "GAIN *").replace("size(THREADS)", "size(8)"));
    let names = |cases: &[Case]| {
        Vec::from_iter(
            cases
                .iter()
                .map(|case| case.key.to_string().replace("custom kernel=kernel n=101 ", "")),
        )
    };
    let cases = cases_of(&sandbox, 1, RUN);
    assert_eq!(
        names(&cases),
        ["THREADS=32 Plain", "THREADS=16 Plain", "GAIN=2 sloppy", "GAIN=3 sloppy"]
    );
    assert_eq!(statuses(&cases), [Status::Ok, Status::Ok, Status::Ok, Status::Wrong]);
    assert_eq!(cases[0].input_hash, cases[2].input_hash);
    assert_eq!(correct_cases(&sandbox, &format!("{RUN} --variant plain")).len(), 2);
    assert_eq!(
        names(&correct_cases(&sandbox, &format!("{RUN} --where 'GAIN + 1 == 3'"))),
        ["GAIN=2 sloppy"]
    );
    sandbox.expect_refusal(&format!("{RUN} --variant fast"), "there is Plain, sloppy");
    sandbox.expect_refusal(&format!("{RUN} --where 'GIAN == 2'"), "GIAN is not a parameter");
}

#[test]
fn a_crossover_is_between_the_best_cases_and_beyond_the_noise() {
    let finding = |large: [f64; 3]| {
        let mut report = Report { complete: true, ..Report::default() };
        for (n, times) in [(10, [1.0, 9.0, 2.0]), (1000, large)] {
            for ((variant, tile), seconds) in
                [("simple", 1), ("tiled", 1), ("tiled", 2)].into_iter().zip(times)
            {
                let mut case = Case::new(
                    CaseKey::new("custom", variant)
                        .with("kernel", "k")
                        .with("n", n)
                        .with("TILE", tile),
                );
                case.sizes = vec!["n".to_owned()];
                for spread in [0.99, 1.0, 1.01] {
                    case.push_round(Round {
                        samples: vec![seconds * spread; 5],
                        ..Round::default()
                    });
                }
                report.cases.push(case);
            }
        }
        figure::findings(kernelscope::app::PRESENTERS, "custom", &report.select_all())
    };
    let text = finding([40.0, 10.0, 80.0]);
    assert!(
        text.contains("tiled is fastest with n = 1000, TILE = 1: 10 s, 4× the speed of simple"),
        "{text}"
    );
    assert!(text.contains("tiled overtakes simple between n = 10 and 1,000"), "{text}");
    let text = finding([40.0, 39.9, 80.0]);
    assert!(text.contains("simple is within noise") && !text.contains("overtakes"), "{text}");
}

#[test]
fn the_build_without_checks_is_timed_only_on_request_and_only_when_right() {
    let sandbox = doubling();
    assert_eq!(correct_cases(&sandbox, RUN)[0].metric("unchecked_seconds"), None);
    sandbox.write("kernel.toml", format!("unchecked = true\n{DOUBLE_SPEC}"));
    sandbox.write("kernel.wgsl", DOUBLE.replace("2 *", "f32(THREADS / 16) *"));
    let cases = cases_of(&sandbox, 1, RUN);
    assert!(cases[0].metric("unchecked_seconds") > Some(0.0));
    assert!(cases[1].status == Status::Wrong && cases[1].rounds().is_empty());
    edit(&sandbox, "kernel.toml", "expected = \"expected-{{ n }}.npy\"", "shape = 'n'");
    sandbox.expect_refusal(RUN, ":1: unchecked: only a kernel that is right");
}

#[test]
fn transfers_are_timed_in_the_first_rounds_only() {
    let cases = correct_cases(&doubling(), &RUN.replace("--runs 3", "--rounds 3"));
    let timed = cases[0].rounds().iter().map(|round| round.spans.contains_key("host"));
    assert_eq!(Vec::from_iter(timed), [true, true, false]);
}
