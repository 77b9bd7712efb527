//! The kNN workload.

use kernelscope::base::outcome::Cancel;
use kernelscope::input::{Array, npy};
use kernelscope::report::{Case, CaseKey, Status};
use kernelscope::workloads::knn::{Neighbours, Problem, verify};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::{Sandbox, assert_all_ok, run};

const VARIANTS: [&str; 4] = ["cpu", "gpu-matrix", "gpu", "gpu-f32"];

fn run_all_variants(n: usize, d: usize, k: usize, data: &str) {
    let [n, d, k] = [n, d, k].map(|size| size.to_string());
    let options = [
        ("batch-sizes", &*n),
        ("d", &d),
        ("k", &k),
        ("data", data),
        ("variant", &VARIANTS.join(",")),
    ];
    let report = run("knn", &options);
    assert_all_ok(&report);
    for case in &report.cases {
        assert_eq!(case.metric("recall"), Some(1.0), "{}", case.key);
        assert!(case.metric("pairwise_seconds").is_some(), "{}", case.key);
    }
}

proptest! {
    #![proptest_config(Config { cases: 8, rng_seed: RngSeed::Fixed(2), max_shrink_iters: 0, failure_persistence: None, ..Config::default() })]

    #[test]
    fn odd_sizes_are_exact(n in 2..700_usize, d in 1..70_usize, k in 1..40_usize) {
        run_all_variants(n, d, k, "uniform");
    }
}

#[test]
fn awkward_data_is_exact() {
    for data in ["clustered", "duplicates", "sorted", "scaled"] {
        run_all_variants(601, 24, 15, data);
    }
}

/// From 64 (k + 1) rows, the first thresholds come from tile maxima. Long rows make several bands.
#[test]
fn sizes_with_initial_thresholds_are_exact() {
    for data in ["uniform", "clustered", "duplicates", "scaled"] {
        run_all_variants(1100, 24, 15, data);
    }
    run_all_variants(700, 400, 3, "sorted");
    run_all_variants(128, 1, 1, "uniform");
    run_all_variants(4500, 9, 68, "uniform");
}

/// Elsewhere `gpu` falls back to the f32 filter, so only this test is sure to run the f16 one.
#[test]
#[ignore = "needs a real GPU with tensor cores"]
fn real_gpu_tensor_cores_filter_exactly() {
    crate::support::require_tensor_cores();
    for data in ["uniform", "clustered", "duplicates", "sorted", "scaled"] {
        run_all_variants(1100, 24, 15, data);
    }
    run_all_variants(700, 400, 3, "sorted");
}

#[test]
fn the_extremes_of_k_and_d_are_exact() {
    run_all_variants(400, 24, 256, "duplicates");
    run_all_variants(2, 1, 1, "uniform");
    run_all_variants(150, 1, 15, "uniform");
    run_all_variants(40, 1537, 1, "uniform");
}

#[test]
fn sweeps_follow_the_options_and_cut_k() {
    let sizes = |options: &[(&str, &str)]| -> Vec<_> {
        let report = run("knn", &[options, &[("variant", "cpu")]].concat());
        let row =
            |case: &Case| (case.key.size("n").unwrap(), case.key.size("k").unwrap(), case.status);
        report.cases.iter().map(row).collect()
    };
    let (ok, skipped) = (Status::Ok, Status::Skipped);
    assert_eq!(
        sizes(&[("batch-min", "5"), ("batch-max", "33")]),
        [(5, 4, ok), (10, 9, ok), (20, 15, ok), (33, 15, ok)]
    );
    assert_eq!(
        sizes(&[("batch-max", "8"), ("batch-step", "4")]),
        [(1, 0, skipped), (5, 4, ok), (8, 7, ok)]
    );
}

#[test]
fn ties_zero_rows_and_extreme_scales_give_the_known_answer() {
    let sandbox = Sandbox::new();
    let rows: [[f64; 2]; 5] = [[1.0, 0.0], [0.0, 0.0], [1e200, 0.0], [0.0, 1e-200], [-3.0, 0.0]];
    npy::write(&sandbox.path("rows.npy"), &[5, 2], rows.into_iter().flatten()).unwrap();
    for variant in VARIANTS {
        let outputs = "--neighbors i.npy --distances d.npy";
        sandbox.expect(
            0,
            &format!(
                "run knn --input rows.npy --k 3 --quick --runs 1 --variant {variant} {outputs}"
            ),
        );
        let read = |name| Array::read(&sandbox.path(name), None).unwrap();
        assert_eq!(read("i.npy").shape, [5, 3]);
        let indices =
            [2, 1, 3, 0, 2, 3, 0, 1, 3, 0, 1, 2, 1, 3, 0].map(|index: u8| f32::from(index));
        assert_eq!(read("i.npy").into_f32_signals(1).unwrap(), indices, "{variant}");
        let distances =
            [0, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 2].map(|distance: u8| f64::from(distance));
        for (actual, expected) in
            read("d.npy").into_f32_signals(1).unwrap().into_iter().zip(distances)
        {
            assert!(
                (f64::from(actual) - expected).abs() < 1e-6,
                "{variant}: {actual} for {expected}"
            );
        }
    }
}

#[test]
fn subnormal_rows_keep_their_direction() {
    let sandbox = Sandbox::new();
    let rows: [f32; 8] = [1e-42, 0.0, 0.0, 1.0, 3e38, 1e38, 1e-44, 3e-44];
    npy::write(&sandbox.path("rows.npy"), &[4, 2], rows).unwrap();
    assert_all_ok(&run("knn", &[("input", sandbox.path("rows.npy").to_str().unwrap())]));
}

#[test]
fn the_verifier_rejects_each_kind_of_mistake() {
    let points = [1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0];
    let problem = Problem { points: &points, d: 2, k: 1 };
    let verdict = |first: (u32, f32)| {
        let answer =
            Neighbours { indices: vec![first.0, 0, 0, 0], distances: vec![first.1, 0.0, 0.0, 1.0] };
        verify(&problem, &answer, 0, &Cancel::default()).unwrap().wrong().map(String::from)
    };
    assert_eq!(verdict((1, 0.0)), None);
    for (mistake, cause) in [
        ((0, 0.0), "distinct other rows"),
        ((9, 0.0), "distinct other rows"),
        ((1, f32::NAN), "NaN"),
        ((1, 1e-4), "distance 0 to row 1"),
        ((3, 1.0), "expected row 1"),
        ((2, 0.0), "expected row 1"),
    ] {
        assert!(verdict(mistake).unwrap().contains(cause), "{mistake:?}");
    }
}

const CLOSE_D: usize = 96;
const CLOSE_ROWS: usize = 420;

/// Rows of `value(row, column, noise)`, where the noise lies in [-1, 1).
fn rows_of(value: impl Fn(usize, usize, f32) -> f32) -> Vec<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
    let at = |i| value(i / CLOSE_D, i % CLOSE_D, random.random_range(-1.0..1.0));
    (0..CLOSE_ROWS * CLOSE_D).map(at).collect()
}

/// By Lagrange's identity, which shares nothing with the workload's formulas and cannot cancel.
fn true_distance(a: &[f32], b: &[f32]) -> f64 {
    let product = |x: f32, y: f32| f64::from(x) * f64::from(y);
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&x, &y)| product(x, y)).sum::<f64>();
    let minors =
        (0..a.len()).flat_map(|i| (0..i).map(move |j| product(a[i], b[j]) - product(a[j], b[i])));
    let lengths = (dot(a, a) * dot(b, b)).sqrt();
    match dot(a, b) / lengths {
        _ if lengths == 0.0 => 1.0,
        cosine if cosine < 0.5 => 1.0 - cosine,
        cosine => minors.map(|minor| (minor / lengths).powi(2)).sum::<f64>() / (1.0 + cosine),
    }
}

#[test]
fn rows_whose_cosines_are_all_near_one_are_exact() {
    let centre =
        |cluster: usize, column: usize| ((cluster * CLOSE_D + column) as f32).powi(2).sin();
    let kinds = [
        ("offset 0.01", rows_of(|_, _, noise| 1.0 + 0.01 * noise)),
        ("offset 0.0001", rows_of(|_, _, noise| 1.0 + 1e-4 * noise)),
        ("one column", rows_of(|_, column, noise| noise + if column == 3 { 1e4 } else { 0.0 })),
        ("clusters", rows_of(|row, column, noise| centre(row % 7, column) + 1e-3 * noise)),
        ("last bits", rows_of(|row, column, noise| centre(row % 7, column) * (1.0 + 3e-7 * noise))),
        ("duplicates", rows_of(|row, column, _| 1.0 + 0.01 * centre(row % 40, column))),
        (
            "norms",
            rows_of(|row, _, noise| match row % 70 {
                0 => 0.0,
                1 => noise,
                power => (1.0 + 1e-3 * noise) * 10_f32.powi(power as i32 - 35),
            }),
        ),
    ];
    let sandbox = Sandbox::new();
    for (kind, points) in kinds {
        npy::write(&sandbox.path("rows.npy"), &[CLOSE_ROWS, CLOSE_D], points.iter().copied())
            .unwrap();
        let rows: Vec<_> = points.chunks(CLOSE_D).collect();
        let truth = |row: usize| {
            let others = (0..CLOSE_ROWS).filter(|&other| other != row);
            let mut all: Vec<_> =
                others.map(|other| (true_distance(rows[row], rows[other]), other)).collect();
            all.sort_by(|a, b| a.partial_cmp(b).unwrap());
            (row, all)
        };
        let truths: Vec<_> = (0..CLOSE_ROWS).step_by(35).map(|row| truth(row + row % 3)).collect();
        for variant in VARIANTS {
            let options = "--quick --runs 1 --rounds 1 --neighbors i.npy --distances d.npy";
            sandbox.expect(0, &format!("run knn --input rows.npy --variant {variant} {options}"));
            let [indices, distances] = ["i.npy", "d.npy"].map(|name| {
                Array::read(&sandbox.path(name), None).unwrap().into_f32_signals(1).unwrap()
            });
            for (row, nearest) in &truths {
                for (at, &(distance, index)) in (row * 15..).zip(&nearest[..15]) {
                    assert_eq!(indices[at] as usize, index, "{kind}, {variant}, row {row}");
                    let error = (f64::from(distances[at]) - distance).abs();
                    assert!(
                        error <= 2e-6 * distance,
                        "{kind}, {variant}: {} for {distance}",
                        distances[at]
                    );
                }
            }
        }
    }
}

#[test]
fn the_verifier_rejects_neighbours_chosen_by_an_f32_cosine() {
    let points = rows_of(|_, _, noise| 1.0 + 1e-3 * noise);
    let problem = Problem { points: &points, d: CLOSE_D, k: 5 };
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f32>();
    let unit = |row: &[f32]| row.iter().map(|x| x / dot(row, row).sqrt()).collect::<Vec<_>>();
    let units: Vec<_> = points.chunks(CLOSE_D).map(unit).collect();
    // With accurate distances, only the search for missed neighbours can tell.
    let case = |rescored: bool| {
        let mut answer = Neighbours { indices: Vec::new(), distances: Vec::new() };
        for row in 0..CLOSE_ROWS {
            let estimate = |other: usize| ((1.0 - dot(&units[row], &units[other])).max(0.0), other);
            let mut list: Vec<_> =
                (0..CLOSE_ROWS).filter(|&other| other != row).map(estimate).collect();
            list.sort_by(|a, b| a.partial_cmp(b).unwrap());
            list.truncate(problem.k);
            for (distance, other) in list.iter_mut().filter(|_| rescored) {
                *distance = true_distance(problem.row(row), problem.row(*other)) as f32;
            }
            list.sort_by(|a, b| a.partial_cmp(b).unwrap());
            answer.distances.extend(list.iter().map(|(distance, _)| distance));
            answer.indices.extend(list.iter().map(|&(_, other)| other as u32));
        }
        let mut case = Case::new(CaseKey::new("knn", "cpu"));
        verify(&problem, &answer, 0, &Cancel::default()).unwrap().record(&mut case);
        assert_eq!(case.status, Status::Wrong);
        assert!(case.metric("recall").unwrap() < 0.3, "{:?}", case.metric("recall"));
        case
    };
    assert!(case(false).reason.unwrap().contains("expected distance"));
    let chosen_badly = case(true);
    assert!(chosen_badly.metric("max_relative_distance_error").unwrap() < 1e-7);
    assert!(chosen_badly.reason.unwrap().contains("expected row"));
}

#[test]
fn bad_options_and_inputs_name_their_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.csv", "");
    sandbox.write("ragged.csv", "1,2,3\n4,5,6\n7,8\n1,2,3\n");
    sandbox.write("fine.csv", "1,2\n3,4\n");
    npy::write(&sandbox.path("nan.npy"), &[2, 2], [1.0, 2.0, 3.0, f32::NAN]).unwrap();
    let whole = std::fs::read(sandbox.path("nan.npy")).unwrap();
    sandbox.write("cut.npy", &whole[..whole.len() - 3]);
    for (options, cause) in [
        ("--k 0", "--k must be at least 1"),
        ("--k 257", "limit of 256"),
        ("--d many", "--d"),
        ("--batch-sizes 16000000 --d 1000000", "memory"),
        ("--batch-min 9 --batch-max 3", "above"),
        ("--variant quantum", "no variant"),
        ("--input absent.npy", "absent.npy"),
        ("--input empty.csv", "empty"),
        ("--input ragged.csv", "line 3"),
        ("--input nan.npy", "row 1"),
        ("--input cut.npy", "truncated"),
        ("--input fine.csv --d 3", "clashes"),
        ("--input fine.csv --batch-sizes 3", "only 2 rows"),
        ("--input fine.csv --out fine.csv", "it is an input"),
    ] {
        sandbox.expect_refusal(&format!("run knn --variant cpu {options}"), cause);
    }
    assert_eq!(sandbox.read("fine.csv"), "1,2\n3,4\n");
}
