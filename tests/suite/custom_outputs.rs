//! Outputs that are not plain arrays of finite numbers in a fixed order, and exporting them.

use kernelscope::input::{Array, npy};

use crate::custom::{
    DOUBLE, DOUBLE_SPEC, RUN, cases_of, correct_cases, doubling, edit, expect_reason, with_kernel,
};
use crate::custom_commands::python;

#[test]
fn an_unordered_output_keeps_its_elements_whole() {
    let shader = "@group(0) @binding(0) var<storage, read_write> pairs: array<vec2u>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) t: u32) { pairs[(t + SHIFT) % 8] = vec2u(t, 10 * t); }";
    let spec = "shader = 'kernel.wgsl'\nworkgroups = 1\nparameters.SHIFT = [3]
        bindings.pairs = { shape = 16, expected = 'pairs.npy', unordered = true }";
    let sandbox = with_kernel(shader, spec);
    npy::write(&sandbox.path("pairs.npy"), &[16], (0..8u32).flat_map(|t| [t, 10 * t])).unwrap();
    correct_cases(&sandbox, RUN);
    std::fs::copy(sandbox.path("result"), sandbox.path("before")).unwrap();
    edit(&sandbox, "kernel.wgsl", "t + SHIFT", "7 - t + SHIFT");
    correct_cases(&sandbox, RUN);
    let compared = sandbox.command("compare before result --format json").output().unwrap().stdout;
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&compared).unwrap()["counts"]["changed"],
        0
    );
    for (wrong, reason) in [
        ("vec2u(t, 10 * (t ^ 1))", "8 of 16 differ"),
        ("vec2u(1, 10) * max(t, 1)", "once sorted: expected 0, got 1; 2 of 16"),
    ] {
        sandbox.write("kernel.wgsl", shader.replace("vec2u(t, 10 * t)", wrong));
        expect_reason(&cases_of(&sandbox, 1, RUN), reason);
    }
    // Within rows of two pairs, only a swap of neighbours is free.
    sandbox.write("kernel.toml", spec.replace("16", "[4, 4]").replace("true", "'within-rows'"));
    sandbox.write("kernel.wgsl", shader.replace("(t + SHIFT) % 8", "t ^ (SHIFT - 2)"));
    correct_cases(&sandbox, RUN);
    sandbox.write("kernel.wgsl", shader.replace("(t + SHIFT) % 8", "t ^ SHIFT"));
    expect_reason(&cases_of(&sandbox, 1, RUN), "16 of 16 differ");
}

#[test]
fn a_budget_allows_so_many_mismatches_and_no_gaps() {
    let sandbox = doubling();
    sandbox.write("kernel.toml", format!("{DOUBLE_SPEC}mismatches = 0.02"));
    let spoil = |count: u32| {
        sandbox.write(
            "kernel.wgsl",
            DOUBLE.replace("2 * input", &format!("f32(id.x < {count}) + 2 * input")),
        )
    };
    spoil(2);
    assert_eq!(correct_cases(&sandbox, RUN)[0].metric("mismatched"), Some(2.0 / 101.0));
    spoil(3);
    expect_reason(&cases_of(&sandbox, 1, RUN), "3 of 101 differ, and 2 may");
    sandbox.write("kernel.wgsl", DOUBLE.replace("(&output)", "(&output) - 1"));
    expect_reason(&cases_of(&sandbox, 1, RUN), "excuses no number that is NaN or unwritten");
    edit(&sandbox, "kernel.toml", "0.02", "2");
    sandbox.expect_refusal(RUN, "mismatches is a share");
}

#[test]
fn an_infinity_matches_only_itself() {
    let spec = "shader = 'kernel.wgsl'\nthreads = 3\nbindings.input.values = [1, -inf, 'inf']\nbindings.output.expected = 'y.npy'";
    let sandbox = with_kernel(DOUBLE, spec);
    let expect = |last: f32| {
        npy::write(&sandbox.path("y.npy"), &[3], [2.0, f32::NEG_INFINITY, last]).unwrap()
    };
    expect(f32::INFINITY);
    correct_cases(&sandbox, RUN);
    for other in [f32::NEG_INFINITY, f32::MAX] {
        expect(other);
        expect_reason(&cases_of(&sandbox, 1, RUN), "got inf; 1 of 3 differ");
    }
    expect(f32::NAN);
    sandbox.expect_refusal(RUN, "element 2 (counting from 0) is NaN");
    edit(&sandbox, "kernel.toml", "'inf'", "'1 / 0'");
    sandbox.expect_refusal(RUN, "bindings.input.values: ");
}

#[test]
fn structured_arrays_go_by_their_fields_names_in_and_out() {
    let shader = "struct Particle { place: vec3f, id: u32, mass: f32 }
        @group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) at: vec3u) {
            particles[at.x].place *= particles[at.x].mass;
            particles[at.x].id += 1;
        }";
    let spec = "shader = 'kernel.wgsl'\nthreads = 5\ninputs.command = ['python3', 'make.py']\nreference.command = ['python3', 'ref.py']";
    let sandbox = with_kernel(shader, spec);
    let make = "p = np.zeros(5, [('mass', '>f8'), ('padding', 'u1', 3), ('id', '<u4'), ('place', '<f4', 3)])
p['mass'], p['id'], p['place'] = 2, 4_000_000_000, np.arange(15).reshape(5, 3)\nsave('particles', p)";
    sandbox.write("make.py", python(make));
    let reference = "p = load('particles')\nassert p.shape == (5,) and p['id'][0] == 4_000_000_000 and p['place'][4, 2] == 14
p['place'] *= 2\np['id'] += 1\nsave('particles', p)";
    sandbox.write("ref.py", python(reference));
    assert_eq!(correct_cases(&sandbox, RUN)[0].check.as_ref().unwrap().checked, 25);
    sandbox.write("make.py", python(&make.replace("'mass'", "'weight'")));
    sandbox.expect_refusal(RUN, "the shader's mass has 1 numbers, and the file's has 0");
}

#[test]
fn a_wrong_case_s_arrays_are_exported_as_it_was_measured() {
    let sandbox = doubling();
    edit(&sandbox, "kernel.toml", "\"index\"", "'random'");
    sandbox.expect(1, &format!("{RUN} --seed 7"));
    sandbox.expect_refusal("shader export result --out arrays", "there are 2 cases; choose one");
    assert!(!sandbox.path("arrays").exists());
    sandbox.expect(0, "shader export result --where 'THREADS == 16' --out arrays");
    sandbox.expect(0, "shader export kernel.toml --seed 7 --where 'THREADS == 16' --out again");
    let read =
        |name: &str| Array::read(&sandbox.path(name), None).unwrap().into_f32_signals(101).unwrap();
    assert_eq!(read("arrays/input/input.npy"), read("again/input/input.npy"));
    assert_eq!(
        read("arrays/output/output.npy"),
        Vec::from_iter(read("arrays/input/input.npy").iter().map(|x| 2.0 * x))
    );
    assert_eq!(read("arrays/expected/output.npy"), read("expected-101.npy"));
    assert_eq!(sandbox.read("arrays/input/parameters.json"), r#"{"n":101,"THREADS":16}"#);
    sandbox.expect_refusal(
        "shader export result --where 'THREADS == 16' --out arrays",
        "exists already",
    );
    edit(&sandbox, "kernel.wgsl", "2 *", "3 *");
    sandbox.expect_refusal("shader export result --where 'THREADS == 16' --out new", "has changed");
}
