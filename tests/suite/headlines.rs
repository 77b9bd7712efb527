//! Sentences, ratios and pictures that the app composes: like with like, or nothing.

use kernelscope::analysis::ceiling::{Ceilings, Limit};
use kernelscope::analysis::figure::heatmap::Rank;
use kernelscope::analysis::figure::{self, Body, Chart, Figure};
use kernelscope::analysis::scorecard;
use kernelscope::app::{PRESENTERS, recorded};
use kernelscope::report::{Case, CaseKey, Report, Round, Status, Thumbnail, file};
use kernelscope::ui::Command;

use crate::support::Sandbox;
use crate::ui::Window;

/// The quick suite as an H200 ran it.
fn suite() -> Report {
    recorded::all().last().unwrap().unwrap().1
}

fn case_mut<'r>(report: &'r mut Report, name: &str) -> &'r mut Case {
    report.cases.iter_mut().find(|case| case.key.to_string() == name).unwrap()
}

fn with_wrong(name: &str) -> Report {
    let mut report = suite();
    case_mut(&mut report, name).status = Status::Wrong;
    report
}

fn findings(workload: &str, report: &Report) -> String {
    figure::findings(PRESENTERS, workload, &report.select(workload))
}

fn winner(workload: &str, report: &Report) -> [String; 2] {
    let score = scorecard::of(PRESENTERS, report)
        .into_iter()
        .find(|score| score.workload == workload)
        .unwrap();
    [score.crossover, score.crossover_basis]
}

/// A case whose samples are `seconds` times each of `spread`, with and without transfers.
fn sampled(key: CaseKey, seconds: f64, spread: &[f64]) -> Case {
    let samples: Vec<_> = spread.iter().map(|factor| seconds * factor).collect();
    let spans = [("host".to_owned(), samples.clone())].into_iter().collect();
    let mut case = Case::new(key);
    case.push_round(Round { samples, spans, batch: None });
    case
}

fn steady(key: CaseKey, seconds: f64) -> Case {
    sampled(key, seconds, &[0.999, 1.0, 1.001])
}

fn report_of(cases: impl IntoIterator<Item = Case>) -> Report {
    Report { cases: cases.into_iter().collect(), complete: true, ..Report::default() }
}

fn knn(variant: &str, n: usize, d: usize) -> CaseKey {
    CaseKey::new("knn", variant).with("n", n).with("d", d).with("k", 15)
}

fn join(variant: &str, threshold: f64) -> CaseKey {
    CaseKey::new("simjoin", variant).with("step", "join").with("threshold", threshold)
}

fn named(figures: Vec<Figure>, name: &str) -> Figure {
    figures.into_iter().find(|figure| figure.name == name).unwrap()
}

fn chart(figures: Vec<Figure>, name: &str) -> Chart {
    let Body::Chart(chart) = named(figures, name).body else { panic!("{name} is no chart") };
    chart
}

#[track_caller]
fn assert_says(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "no \"{phrase}\" in: {text}");
}

#[track_caller]
fn assert_omits(text: &str, phrase: &str) {
    assert!(!text.contains(phrase), "\"{phrase}\" in: {text}");
}

#[test]
fn the_scorecard_pairs_only_like_problems_and_says_what_was_timed() {
    let mut report = suite();
    for (workload, expected) in [
        ("tiles", ["no like pair of CPU and GPU times", ""]),
        ("knn", ["GPU wins at n = 128–16,384", "host to host"]),
        ("simjoin", ["CPU wins by 1.52×", "the join, host to host"]),
        ("primitives", ["GPU wins at n = 4,194,304–16,777,216", "copy, without transfers"]),
        ("fft", ["CPU wins 9 of 9 problems", "host to host"]),
    ] {
        assert_eq!(winner(workload, &report), expected);
    }
    assert_says(&scorecard::of(PRESENTERS, &report)[1].best_case, "step=verify");

    let on_gpu = report.select("tiles").iter().next().unwrap().clone();
    let counterpart = CaseKey { variant: "cpu".to_owned(), ..on_gpu.key.clone() };
    report.cases.push(steady(counterpart, on_gpu.metric("host_seconds").unwrap() / 3.0));
    assert_eq!(winner("tiles", &report), ["CPU wins by 3×", "the selector's picks, host to host"]);
}

#[test]
fn a_range_of_wins_spans_only_sizes_that_were_won() {
    let inside = with_wrong("knn n=1024 d=64 k=15 gpu");
    assert_says(&findings("knn", &inside), "GPU wins at n = 2,048–16,384;");
    let at_the_end = with_wrong("knn n=16384 d=64 k=15 gpu");
    assert_says(&findings("knn", &at_the_end), "GPU wins at n = 128–8,192;");

    let times = [(100, 1.0, 2.0), (200, 4.0, 2.0), (400, 1.0, 2.0)];
    let pair = |(n, cpu, gpu)| [steady(knn("cpu", n, 8), cpu), steady(knn("gpu", n, 8), gpu)];
    let mixed = report_of(times.into_iter().flat_map(pair));
    assert_eq!(winner("knn", &mixed)[0], "GPU wins 1 and CPU 2 of 3 problems");
}

#[test]
fn several_values_of_d_make_no_sweep_of_n() {
    let pair = |(n, d)| [steady(knn("cpu", n, d), 3.0), steady(knn("gpu", n, d), 1.0)];
    let report = report_of([(100, 8), (200, 8), (100, 512), (400, 512)].into_iter().flat_map(pair));
    assert_omits(&findings("knn", &report), "wins");
    assert_eq!(winner("knn", &report)[0], "GPU wins 4 of 4 problems");
    let figures = figure::of_report(PRESENTERS, &report, None);
    assert!(!figures.is_empty() && figures.iter().all(|figure| figure.name != "time"));
}

#[test]
fn nobody_wins_within_the_noise() {
    let verdict = |gpu: f64, spread: &[f64]| {
        let sides = [("cpu", 1.0), ("gpu", gpu)];
        findings(
            "knn",
            &report_of(sides.map(|(side, time)| sampled(knn(side, 99, 8), time, spread))),
        )
    };
    assert_says(&verdict(0.8, &[0.99, 1.0, 1.01]), "GPU wins by 1.25× at n = 99, host to host");
    for (gpu, spread) in [(0.8, &[0.7, 1.0, 1.3][..]), (0.8, &[1.0]), (0.98, &[1.0; 9])] {
        assert_says(&verdict(gpu, spread), "CPU and GPU are within noise at n = 99");
    }
}

#[test]
fn a_software_adapter_and_another_tool_say_nothing_of_a_gpu() {
    let (mut software, mut imported) = (suite(), suite());
    software.header.environment.software = true;
    imported.header.imported_from = Some("rlx-umap".to_owned());
    for workload in software.workloads() {
        let text = findings(workload, &software);
        assert_omits(&text.replace("not a GPU", ""), "GPU");
        assert_omits(&text, "the CPU's speed");
        assert_eq!(winner(workload, &software)[0], "software adapter, not a GPU");
    }
    assert_says(&findings("primitives", &software), "measured on a software adapter");
    assert!(chart(figure::of_report(PRESENTERS, &software, None), "knn-time").guides.is_empty());
    assert_omits(&findings("knn", &imported), "wins");

    imported.header.planned.clear();
    imported.cases.retain(|case| case.key.workload == "knn" && case.key.number("n") == Some(64.0));
    let spans = chart(figure::of_report(PRESENTERS, &imported, None), "variants").x.scale;
    assert_eq!(spans, figure::Scale::Categories(vec!["end to end".to_owned()]));
}

#[test]
fn a_wrong_case_voids_a_bound_and_is_counted_under_each_chart() {
    assert_says(&findings("fft", &suite()), "gpu error at most 1.69e-7");
    let report = with_wrong("fft n=64 batch=32768 direction=forward signal=noise gpu");
    assert_omits(&findings("fft", &report), "at most");
    assert_says(
        &named(figure::of_report(PRESENTERS, &report, None), "fft-error").caption,
        "of which 1 wrong",
    );
    let report = with_wrong("fft n=64 batch=32768 direction=forward signal=noise gpu-sincos");
    assert_omits(&findings("fft", &report), "sin and cos");
}

#[test]
fn the_join_speaks_only_of_thresholds_that_are_ok() {
    let case = |variant, threshold, seconds| {
        let mut case = steady(join(variant, threshold), seconds);
        case.set_metric("pairs", 7.0);
        case.set_metric("differing_share", 0.0);
        case
    };
    let at = |t| [case("cpu", t, 2.0), case("gpu", t, 1.0), case("gpu-f32", t, 1.0)];
    let mut report = report_of([0.9, 0.6, 0.3].into_iter().flat_map(at));
    let claims = ["from t = 0.3 to 0.9", "at every threshold", "f32 alone finds the same pairs"];
    claims.iter().for_each(|claim| assert_says(&findings("simjoin", &report), claim));

    let mut partial = report.clone();
    partial.header.planned = vec![join("gpu", 0.1), join("gpu-f32", 0.1)];
    claims[1..].iter().for_each(|claim| assert_omits(&findings("simjoin", &partial), claim));
    report.cases[4..6].iter_mut().for_each(|case| case.status = Status::Wrong);
    claims.iter().for_each(|claim| assert_omits(&findings("simjoin", &report), claim));
    assert_says(&findings("simjoin", &report), "GPU wins the join at t = 0.9, by 2×");
}

#[test]
fn matmul_rates_name_their_shapes() {
    let report = with_wrong("primitives op=matmul m=2048 n=2048 k=2048 cpu");
    let text = findings("primitives", &report);
    assert_says(&text, "gpu-f16 228 TFLOP/s at 2048³ and cpu ");
    assert_says(&text, "GFLOP/s at 1024³");
}

#[test]
fn a_best_geometry_names_its_ties_and_an_unfinished_sweep() {
    let mut report = suite();
    assert_says(&findings("tiles", &report), "is best at 22.7 µs, 1 tied");
    report.cases.pop();
    assert_says(&findings("tiles", &report), "is best so far at");
}

#[test]
fn a_cold_run_is_not_judged_against_the_cache() {
    let mut report = suite();
    report.cases.retain(|case| case.key.workload == "tiles");
    let limit = |report: &Report| Ceilings::of(report).share(&report.cases[0]).unwrap().limit;
    assert_eq!(limit(&report), Limit::Cache);
    report.header.spec.as_mut().unwrap().cold_cache = true;
    assert_eq!(limit(&report), Limit::Memory);
}

#[test]
fn a_baseline_of_another_problem_is_not_overlaid() {
    let sweep = |d| report_of([100, 200].map(|n| steady(knn("cpu", n, d), 1.0)));
    let is_overlaid = |d| {
        let chart = chart(figure::of_report(PRESENTERS, &sweep(8), Some(&sweep(d))), "time");
        chart.series.iter().any(|series| series.faded)
    };
    assert_eq!([8, 512].map(is_overlaid), [true, false]);

    let other = |n| {
        report_of(
            [1, 2].map(|tile| steady(CaseKey::new("w", "").with("tile", tile).with("n", n), 1.0)),
        )
    };
    let series =
        |n| chart(figure::of_report(PRESENTERS, &other(8), Some(&other(n))), "chart").series.len();
    assert_eq!([8, 512].map(series), [2, 1]);
}

#[test]
fn a_heatmap_ranks_no_time_across_sizes_and_admits_unknown_noise() {
    let heatmap = |second: &str| {
        let key = |i: i32| CaseKey::new("w", "").with("tile", i % 3).with(second, i / 3);
        let report = report_of((0..6).map(|i| sampled(key(i), 1.0 + f64::from(i) / 5.0, &[1.0])));
        let cases = report.select_all();
        let family = figure::explorer::Family::all_of(None, &cases).remove(0);
        let figures = family.view(figure::explorer::Kind::Heatmap).figures(&family, &cases, None);
        let Body::Heatmap(heatmap) = named(figures, "heatmap").body else { panic!("no heatmap") };
        heatmap
    };
    assert_says(
        &heatmap("unroll").notes[0],
        "1 other is within 25% of it, and its noise is unknown",
    );
    assert_eq!(heatmap("arg1").notes, [""; 0]);
    let across_sizes = heatmap("n");
    assert_eq!(across_sizes.notes, [""; 0]);
    assert!(across_sizes.cells().all(|cell| cell.rank == Rank::Behind && cell.detail.is_empty()));
}

/// Four cases: the second is wrong, and the last has no picture.
fn pictured() -> Report {
    let mut report = report_of((1..=4).map(|n| steady(knn("gpu", 100 * n, 8), 1.0)));
    for (case, shade) in report.cases.iter_mut().zip([0, 100, 200]) {
        let image = image::RgbaImage::from_pixel(4, 4, [shade, 0, 0, 255].into());
        case.thumbnails.push(Thumbnail::encode("Output", &image).unwrap());
    }
    report.cases[1].status = Status::Wrong;
    report
}

#[test]
fn the_featured_picture_is_the_wrong_case_s_own() {
    let mut report = pictured();
    let picture = named(figure::of_report(PRESENTERS, &report, None), "output");
    assert_eq!(picture.body, Body::Image(report.cases[1].thumbnails[0].clone()));
    assert_eq!(picture.caption, "Of knn n=200 d=8 k=15 gpu, which is wrong.");
    report.cases[1].thumbnails.clear();
    let caption = named(figure::of_report(PRESENTERS, &report, None), "output").caption;
    assert_eq!(caption, "Of knn n=300 d=8 k=15 gpu. No wrong case kept a picture.");
}

#[test]
fn a_selected_case_shows_its_own_picture_or_says_that_it_has_none() {
    use egui_kittest::kittest::Queryable;
    let sandbox = Sandbox::new();
    file::save(&pictured(), &sandbox.path("result")).unwrap();
    let mut window = Window::of_size(&sandbox, [1280.0, 1400.0]);
    window.send(Command::Open(sandbox.path("result")));
    window.expect("Of knn n=200 d=8 k=15 gpu, which is wrong.");
    let id = window.harness.state().state.shown("knn").unwrap().id;
    for (case, text) in [(0, "Of knn n=100 d=8 k=15 gpu."), (3, "No picture was kept of knn n=400")]
    {
        window.send(Command::Select(Some((id, case))));
        window.expect(text);
        window.expect("unverified");
        assert!(window.harness.query_by_label_contains("which is wrong").is_none());
    }
}
