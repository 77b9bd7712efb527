//! The similarity join: exactness, parity, its readers and its refusals.

use std::collections::BTreeMap;
use std::path::Path;

use kernelscope::analysis::figure;
use kernelscope::app::PRESENTERS;
use kernelscope::base::outcome::Cancel;
use kernelscope::engine::{Plan, Verification};
use kernelscope::report::{Case, Report};
use kernelscope::workloads::simjoin::reference::Reference;
use kernelscope::workloads::simjoin::{Corpus, Pair, PairListing, Problem, parity};
use proptest::prelude::*;

use crate::inputs::{damaged, gzip, seeded};
use crate::support::{Sandbox, assert_all_ok, brief_spec, job, run, try_run};

type Rows = Vec<Vec<(u32, f32)>>;

fn binary(rows: &Rows) -> Vec<u8> {
    let mut words = vec![rows.len() as u32, 0xdead_beef];
    for row in rows {
        words.push(row.len() as u32);
        words.extend(row.iter().flat_map(|&(dim, weight)| [dim, weight.to_bits()]));
    }
    b"1NIOJMIS".iter().copied().chain(words.into_iter().flat_map(u32::to_le_bytes)).collect()
}

fn parse_pairs(csv: &str) -> Vec<(u32, u32, f64)> {
    assert_eq!(csv.lines().next(), Some("i,j,score"));
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// Joins a file, checks that every case is `ok`, and returns the answer file's pairs.
fn join_file(path: &Path, options: &[(&str, &str)]) -> (Vec<(u32, u32, f64)>, Report) {
    let sandbox = Sandbox::new();
    let out = sandbox.path("pairs.csv");
    let files =
        [("input", path.to_str().unwrap()), ("pairs", out.to_str().unwrap()), ("step", "join")];
    let report = run("simjoin", &[&files, options].concat());
    assert_all_ok(&report);
    (parse_pairs(&sandbox.read("pairs.csv")), report)
}

fn join(
    name: &str,
    content: impl AsRef<[u8]>,
    options: &[(&str, &str)],
) -> (Vec<(u32, u32, f64)>, Report) {
    join_file(&Sandbox::new().write(name, content), options)
}

#[track_caller]
fn assert_same_pairs(actual: &[(u32, u32, f64)], expected: &[(u32, u32, f64)]) {
    let rows =
        |pairs: &[(u32, u32, f64)]| pairs.iter().map(|pair| (pair.0, pair.1)).collect::<Vec<_>>();
    assert_eq!(rows(actual), rows(expected));
    assert!(actual.iter().zip(expected).all(|(a, b)| (a.2 - b.2).abs() < 1e-12 && a.2 <= 1.0));
}

fn case<'r>(report: &'r Report, variant: &str) -> &'r Case {
    report.cases.iter().find(|case| case.key.variant == variant).unwrap()
}

#[test]
fn the_default_run_is_verified_and_has_every_figure() {
    let report = run("simjoin", &[("rows", "1501"), ("npairs", "10007"), ("threshold", "0.8,0.3")]);
    assert_all_ok(&report);
    assert_eq!(report.cases.len(), 2 * 3 + 4);
    assert!(case(&report, "gpu").metric("pairs").unwrap() > 20.0);
    assert!(case(&report, "gpu-upload").metric("cpu_difference").unwrap() < 1e-6);
    let names: Vec<_> = figure::of_report(PRESENTERS, &report, None)
        .into_iter()
        .map(|figure| figure.name)
        .collect();
    assert_eq!(
        names,
        ["time", "stages", "throughput", "funnel", "f32-error", "near-threshold", "parity"]
    );
    let findings = figure::findings(PRESENTERS, "simjoin", &report.select_all());
    assert!(findings.contains("identical pairs at every threshold"), "{findings}");
}

#[test]
fn the_gpu_generates_the_same_candidates_over_several_tiles_and_long_rows() {
    for (rows, length, threshold) in [("7301", "6", "0.5"), ("301", "400", "0.2")] {
        let options = [("rows", rows), ("row-length", length), ("threshold", threshold)];
        let on_gpu = [
            ("vocabulary", "20000"),
            ("candidates", "gpu"),
            ("step", "join"),
            ("variant", "cpu,gpu"),
        ];
        let report = run("simjoin", &[&options[..], &on_gpu].concat());
        assert_all_ok(&report);
        let [cpu, gpu] = ["cpu", "gpu"].map(|variant| case(&report, variant));
        assert_eq!(gpu.detail("probed_on_gpu"), Some(true));
        assert_eq!(cpu.metric("candidates"), gpu.metric("candidates"));
    }
}

#[test]
fn every_format_gives_the_same_pairs() {
    // Row 1 repeats a dimension, row 2 is empty, and row 4 points against row 0.
    let rows = vec![
        vec![(1, 3.0), (2, 4.0)],
        vec![(2, 5.0), (1, 6.0), (2, 3.0)],
        vec![],
        vec![(2, 1.0)],
        vec![(1, -3.0), (2, -4.0)],
    ];
    let market = "%%MatrixMarket matrix coordinate real general\r\n% note\r\n5 2 8\r\n\
                  2 2 5\r\n1 1 3\r\n1 2 4\r\n2 1 6\r\n2 2 3\r\n\r\n4 2 1e-250\r\n5 1 -3e250\r\n5 2 -4e250\r\n";
    let dense =
        "%%matrixmarket MATRIX array integer general\n5 2\n3\n6\n0\n0\n-3\n4\n8\n0\n1\n-4\n";
    let svmlight =
        "\u{feff}# note\n1 1:3 2:4 # first\n-1 qid:7 2:5 1:6 2:3\n0\n\n1 2:1\n1\t1:-3 2:-4";
    let files = [binary(&rows), gzip(&binary(&rows)), market.into(), dense.into(), svmlight.into()];
    for file in files {
        let (pairs, _) = join("corpus", file, &[("variant", "cpu")]);
        assert_same_pairs(&pairs, &[(0, 1, 1.0), (0, 3, 0.8), (1, 3, 0.8)]);
    }
    let symmetric = "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n3 1\n3 2\n";
    assert_same_pairs(&join("a.mtx", symmetric, &[("variant", "cpu")]).0, &[(0, 1, 1.0)]);
}

#[test]
fn documents_are_weighted_by_tf_idf_and_explained_by_their_words() {
    let text = "The cat, the hat.\r\n\r\nthe CAT\r\nA dog\r\n";
    let sandbox = Sandbox::new();
    let (pairs, report) =
        join_file(&sandbox.write("notes.txt", text), &[("threshold", "0.5"), ("variant", "cpu")]);
    let [twice, once] = [3.0_f64, 2.0].map(|df| (5.0 / df).ln() + 1.0);
    let expected = 3.0 * twice / (5.0 * twice * twice + once * once).sqrt() / 2_f64.sqrt();
    assert_same_pairs(&pairs, &[(0, 2, expected)]);
    let pair = PairListing::of_sample(&report.cases[0]).pairs[0];
    let shown = PairListing::of_all(&report, &report.cases[0]).unwrap().details(pair).unwrap();
    assert_eq!(shown.labels, ["The cat, the hat.", "the CAT"]);
    assert_eq!(shown.shared.iter().map(|dim| &dim.name).collect::<Vec<_>>(), ["the", "cat"]);
}

#[test]
fn identical_rows_match_at_one_and_f32_reports_those_it_drops() {
    let row =
        |n: u32| (0..23).map(|k| (100 * n + k, ((n * 31 + k * k) % 17) as f32 + 0.1)).collect();
    let rows: Rows = (0..200).map(|n| row(n / 2)).collect();
    let (pairs, report) = join("twins.bin", binary(&rows), &[("threshold", "1")]);
    assert_same_pairs(&pairs, &(0..100).map(|n| (2 * n, 2 * n + 1, 1.0)).collect::<Vec<_>>());
    let [dropped, found] =
        ["pairs_dropped", "pairs"].map(|name| case(&report, "gpu-f32").metric(name).unwrap());
    assert!(dropped > 0.0);
    assert_eq!(dropped + found, 100.0);
}

#[test]
fn the_verifiers_catch_a_lost_pair_an_extra_one_and_a_wrong_score() {
    let problem = Problem::load(&job("simjoin", &[]), 1, 400).unwrap();
    let cancel = Cancel::default();
    let exact = problem.exact_pairs(0.7, &cancel).unwrap();
    let verdicts = |pairs: &[Pair]| {
        let audit = Reference::of(&problem.corpus).audit(pairs, 0.7, 1, &cancel).unwrap();
        let [mut identical, mut rounded] = [(); 2].map(|()| Verification::new(1, 1, "rows"));
        parity::check_identical(&exact, pairs, &mut identical);
        parity::check_rounded(&exact, pairs, &problem.unit, 0.7, &mut rounded);
        [audit.verification(), identical, rounded].map(|verdict| verdict.wrong().is_some())
    };
    let rescored = |score: f64| [&[Pair { score, ..exact[0] }], &exact[1..]].concat();
    assert_eq!(verdicts(&exact), [false; 3]);
    assert_eq!(verdicts(&exact[1..]), [true; 3]);
    assert_eq!(verdicts(&[&exact[..1], &exact].concat()), [true; 3]);
    assert_eq!(
        verdicts(&[&exact[..], &[Pair { rows: [398, 399], score: 0.9 }]].concat()),
        [true; 3]
    );
    assert_eq!(verdicts(&rescored(exact[0].score - 1e-4)), [true; 3]);
    assert_eq!(verdicts(&rescored(f64::NAN)), [true; 3]);
    assert_eq!(verdicts(&rescored(exact[0].score.next_down())), [false, true, false]);
}

#[test]
fn the_pairs_are_the_same_on_any_number_of_threads() {
    let problem = Problem::load(&job("simjoin", &[]), 7, 5000).unwrap();
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| problem.exact_pairs(0.4, &Cancel::default()).unwrap())
    };
    assert_eq!(on(1), on(7));
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    let refusal = |options: &[(&str, &str)]| {
        let plan =
            Plan::new(kernelscope::app::WORKLOADS, brief_spec(job("simjoin", options)), None);
        format!("{:#}", try_run(plan).expect_err(&format!("{options:?}")))
    };
    let good = binary(&vec![vec![(1, 1.0)], vec![(1, 2.0)]]);
    let patched =
        |at: usize, word: u32| [&good[..at], &word.to_le_bytes(), &good[at + 4..]].concat();
    let market =
        |body: &str| format!("%%MatrixMarket matrix coordinate real general\n{body}").into_bytes();
    for (name, content, cause) in [
        ("a.dat", patched(0, 0x4141_4141), "wrong magic number"),
        ("a.bin", b"hello there, corpus".to_vec(), "wrong magic number"),
        ("a.bin", good[..12].to_vec(), "truncated"),
        ("a.bin", good[..good.len() - 1].to_vec(), "truncated"),
        ("a.bin", patched(8, u32::MAX), "larger than the file"),
        ("a.bin", patched(8, 1), "bytes follow"),
        ("a.bin", patched(16, u32::MAX), "larger than the rest of the file"),
        ("a.bin", patched(36, f32::NAN.to_bits()), "row 1 (counting from 0) has the non-finite"),
        ("a.bin", binary(&vec![]), "no rows"),
        ("a.bin", binary(&vec![vec![(1, 1.0), (2, 1.0)]; 20_000]), "estimated 200,000,000 pairs"),
        ("a.mtx", market("4000000000 2 1\n1 1 1\n"), "larger than the file"),
        ("a.mtx", market("2 2 2\n1 1 1\n"), "has 1 of its 2 entries"),
        ("a.mtx", market("2 2 1\n0 1 1\n"), "line 3: (0, 1) is outside"),
        ("a.mtx", market("2 2 1\n1 1 inf\n"), "line 3: the weight inf is non-finite"),
        ("a.txt", b"1 1:2 3:4\n1 2:x\n".to_vec(), "line 2: \"x\" is not a weight"),
        ("a.csv", b"1,2\n3,4\n".to_vec(), "--input-format text"),
    ] {
        let message = refusal(&[("input", sandbox.write(name, content).to_str().unwrap())]);
        assert!(message.contains(cause), "expected \"{cause}\" in {message}");
    }
    for threshold in ["0", "-0.5", "1.01", "NaN", "0.8,2"] {
        assert!(refusal(&[("threshold", threshold)]).contains("above 0 and at most 1"));
    }
    let labels = sandbox.write("labels.txt", "a\nb\n\n");
    assert!(
        refusal(&[("rows", "4"), ("labels", labels.to_str().unwrap())]).contains("has 3 labels")
    );
}

#[test]
#[ignore = "needs ../shared/samples"]
fn the_shared_samples_give_their_known_pairs() {
    let folder = crate::support::shared_samples().join("simjoin");
    let big = Problem::load(
        &job("simjoin", &[("input", folder.join("big.simjoin.bin.gz").to_str().unwrap())]),
        0,
        0,
    );
    for (threshold, in_big) in [(0.8, 200_188), (0.5, 320_233)] {
        let known = std::fs::read_to_string(folder.join(format!("small.pairs.t{threshold}.csv")));
        let (pairs, _) =
            join_file(&folder.join("small.simjoin.bin"), &[("threshold", &threshold.to_string())]);
        assert_same_pairs(&pairs, &parse_pairs(&known.unwrap()));
        let pairs = big.as_ref().unwrap().exact_pairs(threshold, &Cancel::default());
        assert_eq!(pairs.unwrap().len(), in_big);
    }
}

fn brute_force(rows: &Rows, threshold: f64) -> Vec<(u32, u32, f64)> {
    let sums = |row: &Vec<(u32, f32)>| {
        let mut sums = BTreeMap::new();
        row.iter().for_each(|&(dim, weight)| *sums.entry(dim).or_insert(0.0) += f64::from(weight));
        sums
    };
    let rows: Vec<_> = rows.iter().map(sums).collect();
    let dot = |i: usize, j: usize| {
        rows[i].iter().map(|(dim, w)| w * rows[j].get(dim).unwrap_or(&0.0)).sum::<f64>()
    };
    let all = (0..rows.len()).flat_map(|i| (i + 1..rows.len()).map(move |j| (i, j)));
    let scored = all.map(|(i, j)| (i as u32, j as u32, dot(i, j) / (dot(i, i) * dot(j, j)).sqrt()));
    scored.filter(|pair| pair.2 >= threshold - 1e-12).collect()
}

/// Few dimensions and round weights, so that scores often land right on the threshold.
fn awkward_rows() -> impl Strategy<Value = Rows> {
    let weight =
        prop_oneof![(-2..5).prop_map(|n| n as f32), -1e3_f32..1e3, Just(1e-30), Just(3e38)];
    (1..40_u32, prop_oneof![Just(1), Just(100_000_007)]).prop_flat_map(move |(dims, spacing)| {
        let dim = (0..dims, 0..dims).prop_map(move |(a, b)| a.min(b) * spacing);
        proptest::collection::vec(proptest::collection::vec((dim, weight.clone()), 0..9), 1..90)
    })
}

fn corpus_files() -> Vec<Vec<u8>> {
    let rows = binary(&vec![vec![(1, 3.0), (2, 4.0)], vec![], vec![(2, 1.0), (7, 0.5)]]);
    let market = "%%MatrixMarket matrix coordinate real symmetric\n3 3 3\n1 1 3\n3 1 4\n3 2 1\n";
    let dense = "%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n";
    let texts = [market, dense, "1 1:3 2:4 # a\n0 qid:1 2:1 7:.5\n", "one two\ntwo thrée\n"];
    texts.map(Vec::from).into_iter().chain([gzip(&rows), rows]).collect()
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn every_variant_agrees_with_brute_force(
        rows in awkward_rows(),
        threshold in prop_oneof![Just(1.0), Just(0.5), Just(1e-6), 0.05..1.0],
        side in proptest::sample::select(&["cpu", "gpu"]),
    ) {
        let options = [("threshold", &*threshold.to_string()), ("candidates", side)];
        assert_same_pairs(&join("rows.bin", binary(&rows), &options).0, &brute_force(&rows, threshold));
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn the_prefix_filter_loses_no_pair(
        rows in awkward_rows(),
        threshold in prop_oneof![Just(1.0), Just(0.5), Just(0.8), 0.01..1.0],
    ) {
        let sandbox = Sandbox::new();
        let path = sandbox.write("rows.bin", binary(&rows));
        let problem = Problem::load(&job("simjoin", &[("input", path.to_str().unwrap())]), 0, 0).unwrap();
        let pairs = problem.exact_pairs(threshold, &Cancel::default()).unwrap();
        let pairs: Vec<_> = pairs.iter().map(|pair| (pair.rows[0], pair.rows[1], pair.score)).collect();
        assert_same_pairs(&pairs, &brute_force(&rows, threshold));
    }

    #[test]
    fn a_damaged_corpus_is_refused_or_whole(
        file in proptest::sample::select(corpus_files()).prop_flat_map(damaged)
    ) {
        if let Ok(corpus) = Corpus::read(&Sandbox::new().write("corpus", &file), None) {
            prop_assert!(corpus.dims.len() <= 2 * file.len());
            prop_assert!(corpus.weights.iter().all(|weight| weight.is_finite()));
        }
    }
}

#[test]
fn a_word_is_the_same_however_its_accents_are_stored() {
    let sandbox = Sandbox::new();
    sandbox.write("lines.txt", "Caf\u{e9} na\u{ef}ve\ncafe\u{301} nai\u{308}ve\ncafe naive\n");
    sandbox.expect(0, "run simjoin --input lines.txt --step join --variant cpu --threshold 1 --quick --pairs pairs.csv");
    let pairs = sandbox.read("pairs.csv");
    assert!(pairs.lines().count() == 2 && pairs.contains("\n0,1,"), "{pairs}");
}
