//! The primitives workload, its verifiers, and the ceilings that come from it.

use kernelscope::analysis::ceiling::{Arithmetic, Ceilings, Limit};
use kernelscope::analysis::figure::{self, Body};
use kernelscope::app::PRESENTERS;
use kernelscope::base::random::generator;
use kernelscope::report::{Case, CaseKey, Ceiling, Probes, Report, Round, Status, Work};
use kernelscope::workloads::primitives::{Op, roofline};
use rand::RngExt;

use crate::support::{Sandbox, assert_all_ok, gpu, require_real_gpu, require_tensor_cores, run};

#[test]
fn a_quick_run_measures_and_draws_everything() {
    let report = run("primitives", &[]);
    for case in &report.cases {
        assert!(case.check.is_some() && case.is_ok() || case.status == Status::Skipped, "{case:?}");
    }
    for op in Op::ALL {
        let measured = |case: &Case| case.is_ok() && case.key.to_string().contains(op.name());
        assert!(report.cases.iter().any(measured), "{op:?}");
    }
    let figures: Vec<_> = figure::of_report(PRESENTERS, &report, None)
        .into_iter()
        .map(|figure| figure.name)
        .collect();
    for name in
        ["bandwidth", "matmul", "roofline", "latency", "batching", "transfers", "matmul-error"]
    {
        assert!(figures.iter().any(|figure| figure == name), "{name} is not in {figures:?}");
    }
    let timer = report.cases.iter().find(|case| Op::of(case) == Some(Op::Timer)).unwrap();
    assert!(timer.metric("timer_resolution").unwrap() <= timer.seconds().unwrap());
}

#[test]
fn vectors_of_odd_lengths_are_right_and_counted_honestly() {
    let mut random = generator(3, 0);
    let lengths =
        [1, 4097, 16385, random.random_range(2..1000), random.random_range(70_000..99_000)];
    for n in lengths {
        let ops = if n < 5000 { "copy,vadd,saxpy,sum,scan" } else { "sum,scan" };
        let report = run("primitives", &[("n", &n.to_string()), ("op", ops)]);
        assert_all_ok(&report);
        for case in &report.cases {
            let elements = f64::from(n) * case.key.number("batch").unwrap_or(1.0);
            let each = (case.work.flops / elements, case.work.bytes / elements);
            match Op::of(case).unwrap() {
                Op::Vadd => assert_eq!(each, (1.0, 12.0)),
                Op::Saxpy => assert_eq!(each, (2.0, 12.0)),
                Op::Copy => assert_eq!(each, (0.0, 8.0)),
                _ => {}
            }
        }
    }
}

#[test]
fn the_single_pass_scan_carries_across_runs_of_blocks() {
    let sandbox = Sandbox::new();
    let n = if gpu().capabilities.software { 2_200_003 } else { 9_000_001 };
    let line = format!(
        "run primitives --op scan --n {n} --variant single-pass,baseline --runs 1 --warmup 1 --out r"
    );
    // llvmpipe cuts long loops short, so a workgroup must not have to wait for another thread.
    assert!(sandbox.command(&line).env("LP_NUM_THREADS", "1").output().unwrap().status.success());
    let statuses: Vec<_> = sandbox.cases("r").iter().map(|case| case["status"].clone()).collect();
    assert_eq!(statuses, ["ok", "ok"]);
}

const LARGE_SHAPES: &str = "1x4096x4096,4099x7x1025,1023x777x1531,2048,2561x3001x40";

fn odd_thin_and_deep_shapes() -> String {
    let mut random = generator(5, 0);
    let mut seeded = || [(); 3].map(|()| random.random_range(1..150).to_string()).join("x");
    format!("1,2x3x70001,131x1x9,{},{}", seeded(), seeded())
}

#[track_caller]
fn assert_multiplies(shapes: &str, variants: &str) {
    assert_all_ok(&run("primitives", &[("matmul", shapes), ("variant", variants)]));
}

#[track_caller]
fn assert_f32_accuracy_on_scaled_inputs(variants: &str) {
    let options = [("matmul", "40x36x300"), ("data", "scaled"), ("variant", variants)];
    let report = run("primitives", &options);
    assert_all_ok(&report);
    assert!(report.cases.iter().all(|case| case.metric("rms_error").unwrap() < 3e-7));
}

#[test]
fn matmuls_of_odd_thin_and_deep_shapes_are_right() {
    assert_multiplies(&odd_thin_and_deep_shapes(), "gpu,cpu,baseline");
}

#[test]
fn badly_scaled_inputs_keep_f32_accuracy() {
    assert_f32_accuracy_on_scaled_inputs("gpu,cpu");
}

#[test]
#[ignore = "needs a real GPU"]
fn real_gpu_multiplies_large_shapes() {
    require_real_gpu();
    assert_multiplies(LARGE_SHAPES, "gpu,cpu,baseline");
}

#[test]
#[ignore = "needs a real GPU with tensor cores"]
fn real_gpu_tensor_cores_multiply_every_shape_and_keep_f32_accuracy() {
    require_tensor_cores();
    assert_multiplies(
        &format!("{},{LARGE_SHAPES}", odd_thin_and_deep_shapes()),
        "gpu-f16,gpu-f16x3",
    );
    assert_f32_accuracy_on_scaled_inputs("gpu-f16x3");
}

#[test]
#[ignore = "needs a real GPU with f16, f64 and tensor cores"]
fn real_gpu_measures_the_peak_of_every_arithmetic() {
    let report = run("primitives", &[("op", "fma")]);
    assert_all_ok(&report);
    let kinds: Vec<_> = report.cases.iter().map(|case| case.key.text("kind").unwrap()).collect();
    assert_eq!(kinds, ["f32", "f16", "f64", "tensor"]);
}

#[test]
fn the_tile_sweep_carries_its_tiles_as_parameters() {
    let planned = |options: &[(&str, &str)]| {
        let job = crate::support::job("primitives", options);
        let (gpu, cancel) = (Some(&gpu().capabilities), &Default::default());
        let request = kernelscope::engine::Request {
            job: &job,
            seed: 1,
            quick: true,
            gpu,
            cancel,
            commands: &Default::default(),
        };
        kernelscope::engine::Workload::open(
            &kernelscope::workloads::primitives::Primitives,
            &request,
        )
        .unwrap()
        .cases()
    };
    let options = [("tile-sweep", "light"), ("matmul", "70x50x33")];
    let (light, full) = (planned(&options), planned(&[("tile-sweep", "full"), options[1]]));
    assert!(light.len() > 10 && light.iter().all(|key| full.contains(key)));

    // Compiling them all would take a software adapter too long.
    let mut earlier = Report::default();
    earlier.header.spec =
        Some(crate::support::brief_spec(crate::support::job("primitives", &options)));
    earlier.header.planned = light.iter().skip(1).step_by(7).cloned().collect();
    let report = crate::support::try_run(
        kernelscope::engine::Plan::rerun(kernelscope::app::WORKLOADS, &earlier, None).unwrap(),
    )
    .unwrap();
    assert_all_ok(&report);
    assert!(report.cases.iter().all(|case| case.key.size("tile_m").is_ok()));
    assert!(
        figure::findings(PRESENTERS, "primitives", &report.select_all())
            .contains("the best tile is")
    );
    assert_eq!(figure::of_report(PRESENTERS, &report, None)[0].name, "tiles");
}

#[test]
fn a_size_that_the_adapter_cannot_hold_is_skipped() {
    let report = run("primitives", &[("bytes", "4294967296"), ("op", "upload")]);
    assert_eq!(report.cases[0].status, Status::Skipped);
    assert!(report.cases[0].reason.as_ref().unwrap().contains("4 GiB"));
}

#[test]
fn bad_options_are_refused_with_their_cause() {
    let sandbox = Sandbox::new();
    for (options, cause) in [
        ("--op fft", "the operations are"),
        ("--matmul 3x4", "MxNxK"),
        ("--matmul 0", "at least 1"),
        ("--matmul 99999x99999x1", "2^30"),
        ("--n 0", "at least 1"),
        ("--bytes 6", "multiples of 4"),
        ("--op sum --matmul 8", "--matmul applies to none"),
        ("--op upload --variant cpu", "no case"),
    ] {
        sandbox.expect_refusal(&format!("run primitives {options}"), cause);
    }
}

fn timed(key: CaseKey, seconds: f64, flops: f64, bytes: f64) -> Case {
    let mut case = Case::new(key);
    case.push_round(Round { samples: vec![seconds], ..Round::default() });
    case.work = Work { flops, bytes, working_set: bytes, items: 0.0 };
    case.ran_kernels = true;
    case
}

fn probed(adapter: &str, cases: Vec<Case>) -> Report {
    let probes = vec![Probes { bandwidth: Some(1e9), flop_rate: Some(1e10), ..Probes::default() }];
    let mut report = Report { cases, probes, ..Report::default() };
    report.header.environment.adapter = Some(adapter.to_owned());
    report
}

#[test]
fn ceilings_come_from_primitives_or_else_from_probes() {
    let measuring = |ceiling, seconds, flops, bytes| {
        let mut case = timed(CaseKey::new("primitives", "gpu"), seconds, flops, bytes);
        case.measures = Some(ceiling);
        case
    };
    let other = |seconds, flops, bytes| timed(CaseKey::new("fft", "gpu"), seconds, flops, bytes);
    let plain =
        probed("A", vec![other(4.0, 1e9, 1e9), other(2.0, 1e10, 1e3), other(1e-3, 1.0, 1e6)]);
    let measured = vec![
        measuring(Ceiling::Bandwidth, 0.5, 0.0, 1e9),
        measuring(Ceiling::Bandwidth, 1e-4, 0.0, 1e6),
        measuring(Ceiling::FlopRate, 1.0, 4e10, 0.0),
    ];
    let shares = |ceilings: Ceilings| -> Vec<_> {
        plain
            .cases
            .iter()
            .map(|case| ceilings.share(case).map(|share| (share.fraction, share.limit)).unwrap())
            .collect()
    };
    let f32_units = Limit::Arithmetic(Arithmetic::F32);
    let from_probes = [(0.25, Limit::Memory), (0.5, f32_units), (1.0, Limit::Memory)];
    assert_eq!(shares(Ceilings::of(&plain)), from_probes);
    let (same, another) = (probed("A", measured.clone()), probed("B", measured));
    assert_eq!(shares(Ceilings::of_all(&[&plain, &another])), from_probes);
    assert_eq!(
        shares(Ceilings::of_all(&[&plain, &same])),
        [(0.125, Limit::Memory), (0.125, f32_units), (0.1, Limit::Cache)]
    );

    let mut on_cpu = plain.cases[0].clone();
    on_cpu.ran_kernels = false;
    assert_eq!(Ceilings::of(&plain).share(&on_cpu), None);

    let Body::Chart(chart) =
        roofline::of(&[&same, &plain, &probed("B", plain.cases.clone())]).unwrap().body
    else {
        panic!()
    };
    assert_eq!(chart.series.iter().find(|series| series.name == "fft").unwrap().points.len(), 3);
}
