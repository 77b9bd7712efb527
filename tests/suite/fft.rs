//! The FFT workload: its kernels, verifier, files, training and figures.

use std::f64::consts::TAU;
use std::path::Path;

use kernelscope::analysis::figure::{self, Body};
use kernelscope::app::PRESENTERS;
use kernelscope::base::outcome::Cancel;
use kernelscope::base::random::generator;
use kernelscope::engine::{Exec, Plan as RunPlan, Verification};
use kernelscope::input::{Array, npy};
use kernelscope::report::{Case, CaseKey, Report, Round, Status};
use kernelscope::workloads::fft::accuracy::{Reference, rounding_bound};
use kernelscope::workloads::fft::checkpoint::Checkpoint;
use kernelscope::workloads::fft::gpu::{Budget, DeviceTransform, FftPlan, Twiddles};
use kernelscope::workloads::fft::signal::{GENERATED, Signal};
use kernelscope::workloads::fft::training::{self, Ending, Hyperparameters, Model};
use kernelscope::workloads::fft::wav;
use num_complex::{Complex32, Complex64};
use rand::RngExt;
use rustfft::FftDirection::{self, Forward, Inverse};
use rustfft::FftPlanner;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::support::{Sandbox, assert_all_ok, brief_spec, gpu, job, run, try_run};

/// So small that lengths of a few hundred take several passes, and cross memory part by part.
const CRAMPED: Budget = Budget {
    workgroup_bytes: 256,
    radix: 4,
    wide_radix: 4,
    largest_prime: 7,
    thread_points: 4,
    tile_points: 8,
    single_pass: 48,
    strided_pass: 12,
    strided_tile_points: 48,
    threads: 64,
};

fn true_fft(n: usize, direction: FftDirection) -> Reference {
    Reference::Fft(FftPlanner::new().plan_fft(n, direction))
}

#[track_caller]
fn assert_transforms(n: usize, batch: usize, real: bool, direction: FftDirection, budget: &Budget) {
    let cancel = Cancel::default();
    let exec = &mut Exec::new(Some(gpu()), &cancel).unwrap();
    let signal = Signal::generate("noise", n, batch, real, n as u64).unwrap();
    let chain = FftPlan::new(n, budget).chain(Twiddles::Tables, real).unwrap();
    let transform = DeviceTransform::new(&chain, signal.rows(), direction, exec).unwrap();
    let mut output = vec![Complex32::ZERO; n * batch];
    transform.reset(exec).unwrap();
    transform.run(exec).unwrap();
    transform.read(&mut output, exec).unwrap();
    let errors = true_fft(n, direction).compare(signal.rows(), &output, 1.0, &cancel).unwrap();
    assert!(errors.relative() < 5e-7, "n={n} batch={batch} {direction}: {}", errors.relative());
}

fn refusal(options: &[(&str, &str)]) -> String {
    format!(
        "{:#}",
        try_run(RunPlan::new(kernelscope::app::WORKLOADS, brief_spec(job("fft", options)), None))
            .unwrap_err()
    )
}

fn read_spectrum(path: &Path) -> (Vec<usize>, Vec<f32>) {
    let array = Array::read(path, None).unwrap();
    assert!(array.complex);
    (array.shape.clone(), array.into_f32_signals(1).unwrap())
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!((actual - expected).abs() <= tolerance, "{index}: {actual} is not {expected}");
    }
}

fn perturbed(n: usize, pair: bool) -> Checkpoint {
    let networks =
        Model::perturbed(&Hyperparameters { n, pair, ..Hyperparameters::DEFAULT }).networks;
    match &networks[..] {
        [encoder, decoder] => {
            Checkpoint::Pair { encoder: encoder.narrowed(), decoder: decoder.narrowed() }
        }
        _ => Checkpoint::Plain(networks[0].narrowed()),
    }
}

fn wav_bytes(channels: u16, bits: u16, samples: &[i32]) -> Vec<u8> {
    let sample_format = hound::SampleFormat::Int;
    let spec = hound::WavSpec { channels, sample_rate: 8000, bits_per_sample: bits, sample_format };
    let mut bytes = std::io::Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut bytes, spec).unwrap();
    samples.iter().for_each(|&sample| writer.write_sample(sample).unwrap());
    writer.finalize().unwrap();
    bytes.into_inner()
}

/// Every cut of the file, then seeded damage to a few of its first `reach` bytes.
fn damaged(bytes: &[u8], reach: usize) -> impl Iterator<Item = Vec<u8>> {
    let corrupt = move |seed| {
        let (mut random, mut bytes) = (generator(7, seed), bytes.to_vec());
        for _ in 0..random.random_range(1..4) {
            let choices = [0, 1, 0x7f, 0xff, b'9', random.random()];
            bytes[random.random_range(0..reach)] = choices[random.random_range(0..choices.len())];
        }
        bytes
    };
    (0..bytes.len()).map(|length| bytes[..length].to_vec()).chain((0..3000).map(corrupt))
}

#[test]
fn each_algorithm_is_right_in_one_pass_and_in_several() {
    // Copied, prime, mixed and split; Rader; Bluestein; two and three passes; Bluestein over passes.
    for n in [2, 7, 30, 48, 37, 22, 120, 1000, 59] {
        assert_transforms(n, 5, n % 3 == 0, if n % 4 == 0 { Inverse } else { Forward }, &CRAMPED);
    }
}

#[test]
fn seeded_odd_sizes_are_right() {
    let mut random = generator(5, 0);
    for _ in 0..4 {
        let (n, batch) = (random.random_range(1..300) * 2 + 1, random.random_range(1..40));
        let direction = if random.random() { Forward } else { Inverse };
        assert_transforms(n, batch, random.random(), direction, &Budget::of(&gpu().capabilities));
    }
}

#[test]
fn plans_for_any_length_stay_within_the_adapter() {
    let mut capabilities = gpu().capabilities.clone();
    capabilities.software = false;
    let mut random = generator(6, 0);
    for (bytes, threads) in [(16 << 10, 256), (32 << 10, 1024), (48 << 10, 1024)] {
        capabilities.limits.max_compute_workgroup_storage_size = bytes;
        capabilities.limits.max_compute_invocations_per_workgroup = threads;
        let seeded = [12, 16, 24].map(|bits| random.random_range(2..1 << bits));
        for n in [4096, 4099, 44_100, 1 << 22].into_iter().chain(seeded) {
            let plan = FftPlan::new(n, &Budget::of(&capabilities));
            for shader in plan.shaders(Twiddles::Tables, false).unwrap() {
                let reflection = shader.reflect().unwrap();
                let module = reflection.module();
                let mut globals = module.global_variables.iter().map(|(_, global)| global);
                let tile = globals.find(|global| global.name.as_deref() == Some("tile")).unwrap();
                assert!(module.types[tile.ty].inner.size(module.to_ctx()) <= bytes, "n={n}");
                assert!(module.entry_points[0].workgroup_size[0] <= threads, "n={n}");
            }
        }
    }
}

#[test]
#[ignore = "needs a real GPU"]
fn real_gpu_transforms_long_and_awkward_lengths() {
    crate::support::require_real_gpu();
    let budget = Budget::of(&gpu().capabilities);
    let lengths =
        [31, 1922, 3721, 4099, 10_007, 12_289, 16_384, 44_100, 999_983, 4_194_301, 1 << 24];
    for n in lengths {
        assert_transforms(n, 3, false, Forward, &budget);
    }
    assert_transforms(4096, 8192, false, Inverse, &budget);
}

#[test]
fn every_variant_is_right_on_every_signal_in_both_directions() {
    let options = [("n", "32"), ("batch", "3"), ("signal", "all"), ("direction", "both")];
    let report = run("fft", &options);
    assert_all_ok(&report);
    assert_eq!(report.cases.len(), 5 * GENERATED.len() * 2);
    for case in &report.cases {
        let limit = if case.key.variant == "gpu-sincos" { 2e-3 } else { 5e-7 };
        for metric in ["relative_error", "round_trip_error"] {
            assert!(case.metric(metric).unwrap() < limit, "{}: {metric}", case.key);
        }
        assert!(case.metric("max_error").is_some());
    }
    let names: Vec<_> =
        figure::of_report(PRESENTERS, &report, None).into_iter().map(|it| it.name).collect();
    for name in ["error", "time", "bandwidth", "speed-accuracy", "spectrum", "signals", "error-map"]
    {
        assert!(names.iter().any(|found| found == name), "{name} is not among {names:?}");
    }
}

#[test]
fn the_verifier_rejects_one_bad_bin() {
    let signal = Signal::generate("noise", 100, 300, false, 1).unwrap();
    let reference = true_fft(100, Forward);
    let exact = reference.of(signal.rows());
    let verdict = |change: f32| {
        let mut output: Vec<_> =
            exact.iter().map(|z| Complex32::new(z.re as f32, z.im as f32)).collect();
        output[29_907].im += change;
        let (bound, mut verification) = (rounding_bound(100), Verification::new(300, 300, "rows"));
        let errors = reference.compare(signal.rows(), &output, bound, &Cancel::default()).unwrap();
        errors.judge(bound, &mut verification);
        let mut case = Case::new(CaseKey::new("fft", "gpu"));
        verification.record(&mut case);
        case.check.unwrap().mismatches.pop().map(|mismatch| mismatch.at)
    };
    assert_eq!(verdict(0.0), None);
    for change in [1e-3, f32::NAN, f32::INFINITY] {
        assert_eq!(verdict(change).as_deref(), Some("row 299, bin 7"));
    }
}

#[test]
fn the_output_is_the_dft_by_its_definition() {
    let sandbox = Sandbox::new();
    let rows = [[1.0, 2.0, 0.0, -1.0, 0.5, 3.0], [0.0; 6]];
    npy::write(&sandbox.path("rows.npy"), &[2, 6], rows.concat()).unwrap();
    sandbox.write("rows.csv", "1,2,0,-1,0.5,3\n0,0,0,0,0,0\n");
    for (options, sign) in
        [("rows.npy --variant gpu", -1.0), ("rows.csv --variant cpu --direction inverse", 1.0)]
    {
        sandbox.expect(0, &format!("run fft --quick --runs 1 --output out.npy --input {options}"));
        let bin = |row: &[f64; 6], k: usize| -> Complex64 {
            (0..6).map(|j| row[j] * Complex64::cis(sign * TAU * (j * k) as f64 / 6.0)).sum()
        };
        let bins = rows.iter().flat_map(|row| (0..6).map(|k| bin(row, k)));
        let expected: Vec<_> = bins.flat_map(|z| [z.re as f32, z.im as f32]).collect();
        let (shape, actual) = read_spectrum(&sandbox.path("out.npy"));
        assert_eq!(shape, [2, 6]);
        assert_close(&actual, &expected, 1e-5);
    }
}

#[test]
fn a_recording_is_cut_into_frames_and_the_last_is_padded() {
    let sandbox = Sandbox::new();
    sandbox.write("stereo.wav", wav_bytes(2, 16, &[16_384, -8192].repeat(5)));
    sandbox.expect(0, "run fft --quick --variant cpu --input stereo.wav --n 4 --output out.npy");
    let (shape, values) = read_spectrum(&sandbox.path("out.npy"));
    assert_eq!(shape, [4, 4]);
    let sums: Vec<_> = values.iter().copied().step_by(8).collect();
    assert_eq!(sums, [2.0, 0.5, -1.0, -0.25]);
}

#[test]
fn options_that_cannot_work_are_refused_by_name() {
    let sandbox = Sandbox::new();
    let path = |path: std::path::PathBuf| path.to_str().unwrap().to_owned();
    let weights = path(sandbox.write("w.safetensors", perturbed(8, false).to_bytes().unwrap()));
    let rows = path(sandbox.write("rows.csv", "1,2,3,4\n5,6,7,8\n"));
    let loud = path(sandbox.write("loud.csv", "1e38,1e38,1e38,1e38\n"));
    let out = path(sandbox.path("out.npy"));
    for (options, cause) in [
        (&[("n", "1")][..], "--n must be at least 2"),
        (&[("n", "99999999")], "past the limit"),
        (&[("n", "1048576"), ("batch", "1000000")], "past the limit"),
        (&[("signal", "hum")], "not \"hum\""),
        (&[("output", &out)], "--output holds one spectrum"),
        (&[("weights", &weights), ("n", "16")], "--n 16 clashes with w.safetensors"),
        (&[("weights", &weights), ("variant", "gpu")], "applies to butterfly-cpu"),
        (&[("weights", &weights), ("input", &rows)], "4 points, and --weights asks for n = 8"),
        (&[("input", &rows), ("batch", "3")], "more than the input's 2 rows"),
        (&[("input", &loud)], "overflow f32"),
    ] {
        let message = refusal(options);
        assert!(message.contains(cause), "{options:?}: {message}");
    }
    let report = run("fft", &[("n", "12"), ("batch", "1"), ("variant", "butterfly-cpu")]);
    assert_eq!(report.cases[0].status, Status::Skipped);
}

#[test]
fn learned_twiddles_are_judged_against_the_same_network() {
    let sandbox = Sandbox::new();
    let weights = sandbox.write("w.safetensors", perturbed(32, true).to_bytes().unwrap());
    let variants = ("variant", "butterfly-cpu,butterfly-gpu");
    let report = run(
        "fft",
        &[("weights", weights.to_str().unwrap()), ("batch", "3"), ("direction", "both"), variants],
    );
    assert_all_ok(&report);
    for case in &report.cases {
        assert!(case.metric("network_error").unwrap() < 5e-7);
        assert!((0.05..0.3).contains(&case.metric("relative_error").unwrap()));
    }
    let figures = figure::of_report(PRESENTERS, &report, None);
    let map = figures.iter().find(|figure| figure.name == "twiddles").unwrap();
    assert!(matches!(&map.body, Body::Heatmap(map) if map.cells().count() == 5 * 16));
}

#[test]
#[ignore = "needs ../shared/samples"]
fn checkpoints_reproduce_the_vectors_of_the_shared_samples() {
    let folder = crate::support::shared_samples().join("fft");
    let sandbox = Sandbox::new();
    for name in ["twiddles", "encdec"] {
        let path = |extension| folder.join(format!("{name}_perturbed_n64.{extension}"));
        let vectors = std::fs::read(path("vectors.json")).unwrap();
        let vectors: serde_json::Value = serde_json::from_slice(&vectors).unwrap();
        let numbers = |key: &str| serde_json::from_value::<Vec<f32>>(vectors[key].clone()).unwrap();
        let [weights, input, output] =
            [path("safetensors"), sandbox.path("in.npy"), sandbox.path("out.npy")];
        for (direction, from, to) in [
            ("forward", "forward_input", "forward_output"),
            ("inverse", "inverse_input", "inverse_output"),
        ] {
            match numbers(from) {
                real if real.len() == 64 => npy::write(&input, &[1, 64], real),
                parts => npy::write::<Complex32>(&input, &[1, 64], bytemuck::cast_vec(parts)),
            }
            .unwrap();
            for variant in ["butterfly-cpu", "butterfly-gpu"] {
                let files = [("weights", &weights), ("input", &input), ("output", &output)];
                let files = files.map(|(name, path)| (name, path.to_str().unwrap()));
                let choices = [("variant", variant), ("direction", direction)];
                assert_all_ok(&run("fft", &[&files[..], &choices].concat()));
                assert_close(&read_spectrum(&output).1, &numbers(to), 1e-5);
            }
        }
    }
}

#[test]
fn a_faulty_checkpoint_names_its_tensor() {
    let pair = perturbed(8, true);
    let bytes = pair.to_bytes().unwrap();
    assert_eq!(Checkpoint::parse(&bytes).unwrap(), pair);
    let message = |dropped: &str, added: Option<(&str, &[u8])>| {
        let mut tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
        tensors.retain(|(name, _)| !name.contains(dropped));
        tensors.extend(added.map(|(name, data)| {
            (name.to_owned(), TensorView::new(Dtype::F32, vec![data.len() / 4], data).unwrap())
        }));
        Checkpoint::parse(&safetensors::serialize(tensors, None).unwrap()).unwrap_err().to_string()
    };
    let (name, nan) = ("decoder.twiddle.s1.b3.im", f32::NAN.to_le_bytes());
    for (message, cause) in [
        (message(name, None), "decoder.twiddle.s1.b3.im is missing"),
        (message(".s2.", None), "encoder.twiddle.s2.b0.re is missing"),
        (message("decoder", None), "decoder.twiddle.s0.b0.re is missing"),
        (message(name, Some((name, &nan))), "decoder.twiddle.s1.b3.im is NaN"),
        (message(name, Some((name, &[0; 8]))), "decoder.twiddle.s1.b3.im is F32 [2]"),
        (message(name, Some(("bias", &nan))), "\"bias\" is not named as a twiddle"),
        (message(name, Some(("encoder.twiddle.s63.b0.re", &nan))), "past the limit"),
    ] {
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn damaged_checkpoints_are_refused_or_whole() {
    let bytes = perturbed(4, false).to_bytes().unwrap();
    for file in damaged(&bytes, bytes.len()) {
        if let Ok(checkpoint) = Checkpoint::parse(&file) {
            assert_eq!((file.len(), checkpoint.n()), (bytes.len(), 4));
            assert!(checkpoint.network(Forward).twiddles().iter().all(|it| it.is_finite()));
        }
    }
}

#[test]
fn damaged_recordings_are_refused_or_no_larger_than_their_file() {
    for (channels, bits) in [(1, 8), (2, 16), (3, 24)] {
        let bytes = wav_bytes(channels, bits, &[-100, 0, 100].repeat(8));
        for file in damaged(&bytes, bytes.len().min(70)) {
            if let Ok(signal) = wav::parse(&file) {
                assert!(file.len() == bytes.len() && signal.values.len() <= file.len());
                assert!(signal.n > 0 && signal.values.iter().all(|value| value.is_finite()));
            }
        }
    }
}

#[test]
fn recordings_read_alike_however_they_were_saved() {
    let read = |bytes: &[u8]| wav::parse(bytes).unwrap().values;
    let plain = wav_bytes(1, 16, &[16_384, -32_768]);
    let with_odd_chunk = [&plain[..36], b"note\x03\0\0\0abc\0", &plain[36..]].concat();
    let streamed = [&plain[..40], &[0xff; 4], &plain[44..]].concat();
    let depths = [8, 24, 32].map(|bits| wav_bytes(1, bits, &[1 << (bits - 2), -1 << (bits - 1)]));
    for bytes in [plain, with_odd_chunk, streamed].iter().chain(&depths) {
        assert_eq!(read(bytes), [0.5, -1.0]);
    }
}

#[test]
fn the_gradient_matches_finite_differences() {
    let signals: Vec<_> = training::noise(3, 0).take(3 * 16).collect();
    for pair in [false, true] {
        let mut model =
            Model::perturbed(&Hyperparameters { n: 16, pair, ..Hyperparameters::DEFAULT });
        let (_, gradient) = model.evaluate(&signals);
        assert_eq!(gradient.len(), if pair { 64 } else { 32 });
        for (index, slope) in gradient.into_iter().enumerate() {
            for (step, slope) in [(Complex64::ONE, slope.re), (Complex64::I, slope.im)] {
                let mut loss_after = |change: f64| {
                    model.networks[index / 32].twiddles_mut()[index % 32] += step * change;
                    model.evaluate(&signals).0.loss()
                };
                let [above, below, _] = [1e-6, -2e-6, 1e-6].map(&mut loss_after);
                assert!(((above - below) / 2e-6 - slope).abs() < 1e-8, "twiddle {index}");
            }
        }
    }
}

#[test]
fn training_reaches_the_fft_and_its_checkpoint_runs() {
    let sandbox = Sandbox::new();
    for pair in ["", "--pair"] {
        let (said, _) =
            sandbox.expect(0, &format!("train --n 64 --noise 0.1 --out w.safetensors {pair}"));
        assert!(said.starts_with("Converged"), "{said}");
        let options = "--variant butterfly-cpu --direction both --batch 8 --quick --out r";
        sandbox.expect(0, &format!("run fft --weights w.safetensors {options}"));
        let cases = sandbox.cases("r");
        assert_eq!(cases.len(), 2);
        for case in cases {
            assert!(case["metrics"]["relative_error"].as_f64().unwrap() < 1e-4, "{case}");
        }
    }
}

#[test]
fn a_diverged_run_says_so_and_saves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("w.safetensors", "earlier");
    let (said, _) = sandbox.expect(1, "train --learning-rate 50 --out w.safetensors");
    assert!(said.starts_with("Diverged"), "{said}");
    assert_eq!(sandbox.read("w.safetensors"), "earlier");
    sandbox.expect_refusal("train --n 48 --out w.safetensors", "power of two");

    let worse = Hyperparameters { learning_rate: 0.5, steps: 1, ..Hyperparameters::DEFAULT };
    assert_eq!(
        training::train(&worse, &Cancel::default(), |_| {}).unwrap().ending,
        Ending::Diverged
    );
}

#[test]
fn figures_cope_with_foreign_variants_and_missing_metrics() {
    let mut report = Report::default();
    for (n, device) in [(64, "cpu"), (64, "metal"), (256, "cpu"), (256, "metal")] {
        let key =
            CaseKey::new("fft", "their_fft").with("n", n).with("batch", 4).with("device", device);
        let mut case = Case::new(key);
        case.push_round(Round { samples: vec![1e-6 * f64::from(n)], ..Round::default() });
        report.cases.push(case);
    }
    report.cases.push(Case::new(CaseKey::new("fft", "bare")));
    let figures = figure::of_report(PRESENTERS, &report, None);
    let time = figures.iter().find(|figure| figure.name == "time").unwrap();
    let Body::Chart(chart) = &time.body else { panic!("not a chart") };
    let names: Vec<_> = chart.series.iter().map(|series| series.name.as_str()).collect();
    assert_eq!(names, ["their_fft, cpu", "their_fft, metal"]);
    assert!(
        figure::findings(PRESENTERS, "fft", &report.select("fft"))
            .starts_with("their_fft reaches 4 M")
    );
}
