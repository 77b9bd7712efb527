//! What may be said of a user's kernel's output, and whether a change in it shows.

use kernelscope::input::npy;
use serde_json::Value;

use crate::custom::{RUN, cases_of, with_kernel};
use crate::support::Sandbox;

const SPEC: &str = "name = 'kernel'\nshader = 'kernel.wgsl'\nthreads = 'n'\nsizes.n = 1_000_000
bindings.x = { shape = 'n', fill = 'random' }\nbindings.y = { shape = 'n' }\n";

/// A kernel whose thread `i` does this.
fn shader(body: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read_write> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @group(0) @binding(2) var<storage, read_write> z: array<u32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let i = id.x;
            if i < n {{ {body} }}
        }}"
    )
}

/// The verdict and note of each of `edits` against `body`, with time left out of it.
fn verdicts(spec: &str, body: &str, edits: &[&str]) -> Vec<(String, String)> {
    let sandbox = with_kernel(&shader(body), spec);
    sandbox.write("reference.wgsl", shader("y[i] = 2 * x[i];"));
    sandbox.expect(0, RUN);
    let verdict = |edit: &&str| {
        sandbox.write("kernel.wgsl", shader(edit));
        sandbox.expect(0, "rerun result --out edited");
        let output =
            sandbox.command("compare result edited --threshold 10000 --format json").output();
        let output = output.unwrap();
        let row = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["rows"][0];
        let [verdict, note] = ["verdict", "note"].map(|key| row[key].as_str().unwrap().to_owned());
        let passes = ["same", "unclear"].contains(&verdict.as_str());
        assert_eq!(output.status.code(), Some(i32::from(!passes)), "{edit}");
        (if passes { "passes".to_owned() } else { verdict }, note)
    };
    edits.iter().map(verdict).collect()
}

#[track_caller]
fn assert_verdicts(spec: &str, body: &str, expected: &[(&str, &str)]) {
    let edits: Vec<_> = expected.iter().map(|(edit, _)| *edit).collect();
    for ((edit, wanted), (verdict, note)) in expected.iter().zip(verdicts(spec, body, &edits)) {
        assert_eq!(verdict, *wanted, "{edit}: {note}");
    }
}

#[test]
fn another_answer_is_changed_and_other_rounding_is_not() {
    assert_verdicts(
        SPEC,
        "y[i] = 2 * x[i];",
        &[
            ("y[i] = (x[i] + 0.3) * 2.000001 - 0.6;", "passes"),
            ("y[i] = 0 * x[i];", "changed"),
            ("y[i] = 0;", "changed"),
            ("", "changed"),
            ("y[i] = 2 * x[i] + select(0.0, 0.001, i == 777777);", "changed"),
            ("y[i] = (x[i] + 0.3) * 2.000001 - select(0.6, 0.59, i == 5);", "changed"),
            ("y[i] = 2 * x[select(i, i ^ 1, i < 2)];", "changed"),
            ("if i > 0 { y[i] = 2 * x[i]; }", "changed"),
            ("y[i] = 2 * x[i]; x[i] = 1;", "changed"),
        ],
    );
}

#[test]
fn sentinels_hide_no_change_and_integers_must_be_equal() {
    let spec = format!("{}bindings.z = {{ shape = 'n' }}", SPEC.replace("1_000_000", "4096"));
    assert_verdicts(
        &spec,
        "y[i] = select(x[i], 1e30, i > 99); z[i] = 4000000000 + i;",
        &[
            ("y[i] = select(x[i] * 1.000001, 1e30, i > 99); z[i] = i + 4000000000;", "passes"),
            ("y[i] = select(x[i] * 1.01, 1e30, i > 99); z[i] = 4000000000 + i;", "changed"),
            ("y[i] = select(x[i], 1e30, i > 99); z[i] = 4000000000 + max(i, 1);", "changed"),
        ],
    );
}

#[test]
fn an_error_that_grows_within_a_loose_tolerance_is_a_regression() {
    let spec = SPEC
        .replace("1_000_000", "4096")
        .replace("y = { shape = 'n'", "y = { shape = 'n', rtol = 0.05");
    let spec = format!("{spec}reference.shader = 'reference.wgsl'");
    let found =
        verdicts(&spec, "y[i] = 2 * x[i];", &["y[i] = 2.000002 * x[i];", "y[i] = 2.02 * x[i];"]);
    assert_eq!((&*found[0].0, &*found[1].0), ("passes", "wrong"));
    assert!(found[1].1.starts_with("the relative error of y went from 0 to 0.006"), "{found:?}");
}

#[test]
fn a_kernel_that_is_its_own_reference_is_not_called_correct() {
    let spec = format!("{}parameters.GAIN = [2, 3]\n", SPEC.replace("1_000_000", "64"));
    let sandbox = with_kernel(&shader("y[i] = GAIN * 0 * x[i];"), &spec);
    for (reference, claim) in [
        ("parameters.GAIN = 2", "2 checked only against the same kernel with GAIN = 2\n"),
        ("shader = './kernel.wgsl'", "2 checked only against the same kernel\n"),
    ] {
        sandbox.write("kernel.toml", format!("{spec}[reference]\n{reference}"));
        let (table, _) = sandbox.expect(0, RUN);
        assert!(table.contains(claim) && !table.contains("correct"), "{table}");
        assert_eq!(sandbox.cases("result")[0]["verified"], false);
    }
}

#[test]
fn every_buffer_that_the_kernel_can_write_is_accounted_for() {
    let spec = SPEC.replace("1_000_000", "64").replace("'random'", "'index'");
    let by_shader = format!("{spec}reference.shader = 'reference.wgsl'\n");
    let by_array = spec.replace("y = { shape = 'n'", "y = { expected = 'y.npy'");
    let sandbox = Sandbox::new();
    sandbox.write("reference.wgsl", shader("y[i] = 2 * x[i];"));
    npy::write(&sandbox.path("y.npy"), &[64], (0..64).map(|i| 2.0 * f64::from(i))).unwrap();
    for spec in [by_shader, by_array] {
        let run = |body: &str, spec: String, status| {
            sandbox.write("kernel.wgsl", shader(&format!("y[i] = 2 * x[i]; {body}")));
            sandbox.write("kernel.toml", spec);
            sandbox.expect(status, RUN).0
        };
        let spoils = "if i == 9 { x[i] = -1; }";
        assert!(run(spoils, spec.clone(), 1).contains("x[9]: expected 9, got -1; 1 of 64 differ"));
        let scratch = spec.replace("'index'", "'index', check = false");
        assert!(run(spoils, scratch, 0).contains("1 case, correct"));
        let table = run("z[i] = i;", format!("{spec}bindings.z.shape = 'n'"), 0);
        assert!(table.contains("1 verified except for z") && !table.contains("correct"), "{table}");
    }
}

#[test]
fn kernels_with_other_names_have_no_case_in_common() {
    let spec = SPEC.replace("1_000_000", "64");
    let sandbox = with_kernel(&shader("y[i] = x[i];"), &spec);
    sandbox.write("moved.toml", &spec);
    sandbox.write("other.toml", spec.replace("name = 'kernel'", ""));
    for name in ["kernel", "moved", "other"] {
        sandbox.expect(0, &format!("run custom --spec {name}.toml --quick --out {name}"));
    }
    assert_eq!(sandbox.cases("other")[0]["params"]["kernel"], "other");
    sandbox.expect(0, "compare kernel moved --threshold 10000");
    sandbox.expect_refusal("compare kernel other", "no case in common");
}

#[test]
fn outputs_of_other_inputs_are_not_compared_and_the_comparison_says_so() {
    let sandbox = with_kernel(&shader("y[i] = x[i];"), &SPEC.replace("1_000_000", "64"));
    sandbox.expect(0, RUN);
    sandbox.expect(0, &format!("{RUN}2 --seed 7"));
    let (text, _) = sandbox.expect(0, "compare result result2 --threshold 10000");
    assert!(
        text.contains("input changed") && text.contains("neither verified nor compared"),
        "{text}"
    );
}

#[test]
fn a_long_sum_is_correct_in_f32_and_the_tolerance_that_a_mismatch_names_passes() {
    const LENGTH: usize = 50_000;
    let sum = |step: &str| {
        let body =
            format!("var s = 0.0; for (var k = 0u; k < {LENGTH}; k++) {{ s = {step}; }} y[i] = s;");
        shader(&body)
    };
    let spec = "shader = 'kernel.wgsl'\nthreads = 'n'\nsizes.n = 40\nbindings.x.file = 'x.npy'
        [bindings.y]\nexpected = 'y.npy'\n";
    let step = format!("s + x[i * {LENGTH} + k]");
    let sandbox = with_kernel(&sum(&step), spec);
    let mut random = kernelscope::base::random::generator(1, 0);
    let x: Vec<f32> =
        (0..40 * LENGTH).map(|_| rand::RngExt::random_range(&mut random, -1.0..1.0)).collect();
    let sums = x.chunks(LENGTH).map(|row| row.iter().copied().map(f64::from).sum::<f64>());
    npy::write(&sandbox.path("y.npy"), &[40], sums).unwrap();
    npy::write(&sandbox.path("x.npy"), &[40, LENGTH], x).unwrap();
    assert!(cases_of(&sandbox, 0, RUN)[0].is_correct());

    // Rounds to f16 by hand, since a driver may drop a conversion there and back.
    sandbox.write(
        "kernel.wgsl",
        sum(&format!("bitcast<f32>((bitcast<u32>({step}) + 0x1000) & 0xffffe000)")),
    );
    let reason = cases_of(&sandbox, 1, RUN)[0].reason.clone().unwrap();
    let named = reason.split("it would take ").nth(1).unwrap().trim_end_matches(" to pass");
    sandbox.write("kernel.toml", format!("{spec}{named}"));
    sandbox.expect(0, RUN);
    let (key, value) = named.split_once(" = ").unwrap();
    sandbox.write("kernel.toml", format!("{spec}{key} = '0.8 * {value}'"));
    sandbox.expect(1, RUN);
}
