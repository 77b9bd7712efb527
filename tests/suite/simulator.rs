//! What the simulator finds in small kernels, and what it must not.

use kernelscope::base::outcome::Cancel;
use kernelscope::gpu::list::{DispatchList, Extent, GpuCommand, Grid, ResourceRole, SectionId};
use kernelscope::report::{Coverage, HazardKind, Severity};
use kernelscope::shader::Shader;
use kernelscope::sim::Simulator;

const HEAD: &str = "enable f16; enable wgpu_cooperative_matrix;
    @group(0) @binding(0) var<storage> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    @group(0) @binding(2) var<storage, read_write> spare: array<f32>;
    @group(0) @binding(3) var<storage, read_write> flags: array<atomic<u32>>;
    struct Point { at: vec3f, near: array<u32, 3>, mass: f32 }
    var<workgroup> tile: array<f32, 64>;
    var<workgroup> grid: array<array<f32, 8>, 8>;
    var<workgroup> halves: array<f16, 64>;
    var<workgroup> vectors: array<vec4f, 16>;
    var<workgroup> points: array<Point, 64>;
    var<private> own: array<f32, 4>;
    fn pick(from_: ptr<function, array<f32, 4>>, at: u32) -> f32 { return from_[at]; }";

struct Outcome {
    /// Each as "severity kind: message", with the text of its line.
    findings: Vec<(String, String)>,
    coverage: Coverage,
    y: Vec<f32>,
}

/// Each body is a pass of `groups` workgroups of 64 threads. `x` counts up, and `spare` is scratch.
fn simulate_within(budget: u64, groups: u32, bodies: &[&str]) -> Outcome {
    let (mut list, count) = (DispatchList::default(), 64 * groups as usize);
    let extent = Extent::Buffer { bytes: 4 * count as u64 };
    let ids @ [x, y, spare, flags] =
        ["x", "y", "spare", "flags"].map(|name| list.resource(name, ResourceRole::Scratch, extent));
    let source = |body: &&str| {
        format!(
            "{HEAD}
            @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) t: u32) {{
            let i = id.x; let g = i / 64;\n{body}\n}}"
        )
    };
    let sources = Vec::from_iter(bodies.iter().map(source));
    for source in &sources {
        let pass = list.pass(Shader::new("test", source.clone()), &ids);
        list.push(GpuCommand::dispatch(pass, [], Grid::new(groups, 1, 1)));
    }
    let mut simulator = Simulator::new(&list, 32, &Cancel::default());
    simulator.write(x, Vec::from_iter((0..count).flat_map(|at| (at as f32).to_le_bytes())));
    simulator.write(flags, Vec::new());
    simulator.set_scratch(spare);
    simulator.run(SectionId::MAIN, &[], budget, None).unwrap();
    let findings = simulator.findings().map(|(pass, found)| {
        let source = &sources[pass.index()];
        let line =
            source.lines().nth(found.span.location(source).line_number as usize - 1).unwrap();
        let [severity, kind]: [&str; 2] =
            [Severity::into(found.severity), HazardKind::into(found.kind)];
        (format!("{severity} {kind}: {}", found.message), line.to_owned())
    });
    Outcome {
        findings: findings.collect(),
        coverage: simulator.coverage(),
        y: bytemuck::pod_collect_to_vec(simulator.read(y)),
    }
}

fn simulate(bodies: &[&str]) -> Outcome {
    simulate_within(1 << 32, 4, bodies)
}

impl Outcome {
    /// It is the only finding, and is on the line with `//!` if there is one.
    #[track_caller]
    fn expect(&self, start: &str, part: &str) {
        let is_it = matches!(&self.findings[..], [(text, _)] if text.starts_with(start) && text.contains(part));
        assert!(is_it, "expected {start}: {part}, found {:#?}", self.findings);
    }
}

#[track_caller]
fn expect_each(start: &str, cases: &[(&str, &str)]) {
    for (body, part) in cases {
        let outcome = simulate(&[body]);
        outcome.expect(start, part);
        assert!(
            !body.contains("//!") || outcome.findings[0].1.contains("//!"),
            "{:?}",
            outcome.findings
        );
    }
}

#[test]
fn an_index_is_checked_in_every_space_and_at_every_level() {
    expect_each(
        "error out-of-bounds",
        &[
            (
                "let a = 1.0;\ny[i + 1] = a; //!",
                "thread 63 of workgroup 3 writes y[256], but y has 256 elements",
            ),
            (
                "y[i] = x[i32(i) - 1];",
                "thread 0 of workgroup 0 reads x[-1], but x has 256 elements; the value reaches y",
            ),
            ("if t == 5 { grid[2][t + 3] = 1; }", "grid[2][8], but grid[2] has 8 elements"),
            ("if t == 8 { grid[t][t - 8] = 1; }", "grid[8][0], but grid has 8 elements"),
            ("points[t].near[t % 4] = 1;", "points[3].near[3], but points[3].near has 3 elements"),
            ("own[t / 15] = 1; y[i] = own[0];", "own[4], but own has 4"),
            ("var a = array(1f, 2, 3, 4); y[i] = pick(&a, t / 15);", "reads a[4], but a has 4"),
            ("let v = vec3(x[i]); y[i] = v[t % 4];", "reads v[3], but v has 3"),
            ("atomicAdd(&flags[i + 1], 1);", "writes flags[256]"),
            ("y[i] = 0; if x[i + 1] > 500 { y[i] = 1; }", "reads x[256]"),
            ("y[i] = min(x[i + 1], -5);", "reads x[256]"),
            ("y[i] = f32(x[i + 1] == x[i]);", "reads x[256]"),
            ("tile[t] = x[i + 1]; workgroupBarrier(); y[i] = tile[63 - t];", "reads x[256]"),
        ],
    );
}

#[test]
fn a_read_that_is_discarded_is_no_error() {
    expect_each(
        "warning out-of-bounds",
        &[
            ("y[i] = select(0, x[i + 1], i < 255);", "not seen to reach an output"),
            ("y[i] = x[i + 1] * f32(i < 255);", "x[256]"),
            ("var r = 0f; if x[i + 1] > 0 { r = 1; } if i < 255 { y[i] = r; }", "x[256]"),
            ("tile[t] = x[i + 1]; workgroupBarrier(); y[i] = tile[t / 2];", "x[256]"),
        ],
    );
}

#[test]
fn an_undefined_value_is_followed_through_scratch_memory() {
    let (outside, partial) = ("spare[i] = x[i + 1];", "if t > 0 { spare[i] = 1; }");
    simulate(&[outside, "y[i] = spare[i];"])
        .expect("error out-of-bounds", "reaches y in a later pass");
    simulate(&[outside, "y[i] = spare[i / 2];"]).expect("warning out-of-bounds", "x[256]");
    simulate(&[partial, "y[i] = spare[i];"])
        .expect("error unwritten-read", "reads spare[0], which nothing has written");
    assert_eq!(simulate(&[partial, "y[i] = select(spare[i], 0, t == 0);"]).findings, []);
    simulate(&["y[i] += x[i];"]).expect("error unwritten-read", "y[0]");
    simulate(&["tile[t] += x[i]; y[i] = tile[t];"])
        .expect("warning zeroed-memory", "tile[0] before any thread");
}

#[test]
fn races_follow_the_memory_model() {
    expect_each(
        "error race",
        &[
            (
                "tile[t] = x[i];\ny[i] = tile[63 - t]; //!",
                "thread 0 of workgroup 0 reads tile[63], which thread 63 writes",
            ),
            (
                "tile[t] = 1; workgroupBarrier(); y[i] = tile[0]; if t == 0 { tile[0] = 2; }",
                "writes tile[0], which thread 1 reads",
            ),
            ("tile[t] = x[i]; storageBarrier(); y[i] = tile[63 - t];", "tile[63]"),
            ("spare[i] = x[i]; workgroupBarrier(); y[i] = spare[i ^ 1];", "spare[1]"),
            ("y[i / 2] = x[i];", "thread 1 of workgroup 0 writes y[0], which thread 0 writes"),
            ("y[t] = x[i];", "of workgroup 1 writes y[0], which thread 0 of workgroup 0 writes"),
            (
                "spare[i] = x[i]; storageBarrier(); if g == 2 { y[i] = spare[t]; }",
                "workgroup 2 reads spare[0]",
            ),
            ("vectors[t / 4][t % 4] = x[i];", "may rewrite the whole vector"),
            ("points[t / 2].near[1] = t;", "points[0].near[1]"),
            ("tile[t] = x[i]; subgroupBarrier(); y[i] = tile[63 - t];", "tile[63]"),
        ],
    );
    simulate(&["y[0] = 7;"]).expect("warning race", "both write the same value");
}

#[test]
fn right_kernels_have_no_finding() {
    for body in [
        "halves[t] = f16(t); workgroupBarrier(); y[i] = f32(halves[63 - t]);",
        "spare[i] = x[i]; storageBarrier(); y[i] = spare[i ^ 1];",
        "tile[t] = x[i]; subgroupBarrier(); y[i] = tile[t ^ 1];",
        "if t % 2 == 0 { points[t / 2].at = vec3(1); } else { points[t / 2].mass = 2; }",
        "if t == 3 { tile[0] = x[g]; } y[i] = workgroupUniformLoad(&tile[0]); tile[t] = 0;",
        "y[atomicAdd(&flags[0], 1)] = x[i];",
        "if g == 1 { return; } workgroupBarrier(); y[i] = 1;",
        "let p = &x[i + 9]; if i < 200 && *p > 0 { y[i] = *p; }",
        "var n = 0f; for (var k = 3000u; k < 4000; k--) { n += 1; } y[i] = n;",
        "var k = 0u; while k != 3000 { k += 6; } y[i] = f32(k);",
        "tile[t] = 0; while tile[t] < 1000 { tile[t] += 1; } y[i] = tile[t];",
        "if t == 0 && g > 0 { while atomicLoad(&flags[g - 1]) == 0 {} } if t == 0 { atomicStore(&flags[g], 1); }",
        "y[i] = subgroupShuffleXor(x[i], 1u);",
    ] {
        let outcome = simulate(&[body]);
        assert_eq!((outcome.findings, outcome.coverage.checked), (vec![], 4), "{body}");
    }
}

#[test]
fn barriers_must_be_reached_by_all_and_loops_must_end() {
    expect_each(
        "error barrier-divergence",
        &[
            (
                "if i >= 250 { return; }\nworkgroupBarrier(); //!",
                "only 58 of 64 threads reach this barrier: thread 0 of workgroup 3 does, and thread 58 does not",
            ),
            ("for (var k = t; k < 100; k += 64) { storageBarrier(); }", "only 36 of 64"),
        ],
    );
    expect_each(
        "error endless-loop",
        &[
            (
                "var k = 0u; var sum = 0f;\nwhile k < 9 { //!\nsum += x[k] + 1; if sum > 3 { sum += 2; } } y[i] = sum;",
                "repeat",
            ),
            ("for (var k = 1u; k < 0xf0000000; k *= 2) { y[i] = f32(k); }", "repeat"),
            ("for (var k = 9u; k >= 0; k--) { y[i] = 1; }", "wraps around"),
            (
                "for (var k = t; k != 100; k += 2) { y[i] = 1; }",
                "thread 1 of workgroup 0 never leaves",
            ),
            ("let n = u32(x[0]); for (var k = 0u; n - 1 >= k; k++) { y[i] = 1; }", "wraps around"),
        ],
    );
    simulate(&[
        "if t == 0 && g == 0 { while atomicLoad(&flags[1]) == 0 {} } atomicStore(&flags[g], 1);",
    ])
    .expect("warning endless-loop", "waits");
    let long = simulate_within(
        1 << 24,
        4,
        &["var s = 0f; for (var k = 0u; k < 4000000000; k++) { s += 1; } y[i] = s;"],
    );
    long.expect("warning not-checked", "the budget ran out");
    assert_eq!(long.coverage, Coverage { checked: 0, total: 4 });
}

#[test]
fn a_dependence_on_the_subgroup_size_is_a_warning() {
    expect_each(
        "warning subgroup-size",
        &[
            (
                "let s = subgroupAdd(x[i]); //!\nif t % 32 == 0 { y[i / 32] = s; }",
                "32 is not that with 4, 8, 16, 64",
            ),
            (
                "own[t / subgroupAdd(1u)] = 1;",
                "with 4, 8: with 8, thread 32 of workgroup 0 writes own[4]",
            ),
        ],
    );
}

#[test]
fn a_sample_has_the_ends_and_says_what_it_left_out() {
    let outcome = simulate_within(1 << 22, 50_000, &["y[i + 1] = x[i];"]);
    outcome.expect("error out-of-bounds", "workgroup 49999");
    assert!((20..5000).contains(&outcome.coverage.checked) && outcome.coverage.total == 50_000);
    let sampled = |second| simulate_within(1 << 22, 50_000, &["spare[i] = x[i];", second]);
    sampled("y[u32(spare[i])] = 1;").expect("warning not-checked", "depends on spare");
    sampled("y[i / 2] = spare[i];").expect("error race", "y[0]");
    assert_eq!(sampled("y[i] = select(0, spare[i], spare[i] > 3);").findings, []);
}

#[test]
fn cooperative_matrices_multiply_and_are_checked() {
    let product = |first: &str| {
        format!(
            "{{
                let a = coopLoadT<coop_mat8x8<f32, A>>(&x[{first}], 8);
                let b = coopLoad<coop_mat8x8<f32, B>>(&x[64], 8);
                coopStoreT(coopMultiplyAdd(a, b, coop_mat8x8<f32, C>()) * 2.0, &y[0], 8);
            }}"
        )
    };
    let expected = (0..64).map(|at| {
        2.0 * (0..8).map(|k| ((at / 8 * 8 + k) * (64 + at % 8 * 8 + k)) as f32).sum::<f32>()
    });
    assert_eq!(simulate(&[&product("0")]).y[..64], Vec::from_iter(expected));
    let findings = simulate(&[&product("200")]).findings;
    assert!(
        findings
            .iter()
            .any(|(text, _)| text.starts_with("error out-of-bounds") && text.contains("x[256]")),
        "{findings:?}"
    );
}

#[test]
fn shadow_memory_is_bounded_with_no_budget() {
    let mut list = DispatchList::default();
    let source = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(256) fn main(@builtin(local_invocation_index) t: u32) {
            for (var at = 8 * t; at < arrayLength(&y); at += 8 * 256) { y[at] = 1; }
        }";
    let y = list.output::<u32>("y", 1 << 28);
    let pass = list.pass(Shader::new("sparse", source.to_owned()), &[y]);
    list.push(GpuCommand::dispatch(pass, [], Grid::new(1, 1, 1)));
    let mut simulator = Simulator::new(&list, 32, &Cancel::default());
    simulator.run(SectionId::MAIN, &[], u64::MAX, None).unwrap();
    assert_eq!(
        Vec::from_iter(simulator.findings().map(|(_, it)| it.kind)),
        [HazardKind::NotChecked]
    );
    assert_eq!(simulator.coverage(), Coverage { checked: 0, total: 1 });
}

#[test]
fn cancel_ends_a_check_with_no_budget() {
    let (mut list, cancel) = (DispatchList::default(), Cancel::default());
    let source =
        "@compute @workgroup_size(1) fn main() { for (var k = 0u; k < 4000000000; k++) {} }";
    let pass = list.pass(Shader::new("long", source.to_owned()), &[]);
    list.push(GpuCommand::dispatch(pass, [], Grid::new(60_000, 1, 1)));
    let mut simulator = Simulator::new(&list, 32, &cancel);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            cancel.request();
        });
        assert_eq!(
            simulator.run(SectionId::MAIN, &[], u64::MAX, None).unwrap_err().to_string(),
            "cancelled"
        );
    });
}
