//! The tile sweep: every mode on both sides, its image reader and its findings.

use std::io::Cursor;
use std::sync::LazyLock;

use image::{DynamicImage, ImageFormat};
use kernelscope::analysis::figure::heatmap::{CellState, Rank};
use kernelscope::analysis::figure::{self, Body};
use kernelscope::app::PRESENTERS;
use kernelscope::base::outcome::{Cancel, Skip};
use kernelscope::engine::{Exec, Request, Verification, Workload};
use kernelscope::gpu::Gpu;
use kernelscope::input::{Array, npy};
use kernelscope::report::{Case, Report, Round, Side, Status};
use kernelscope::workloads::tiles::{Goal, Images, Mode, Problem, Strategy, Tier, Tiles};
use proptest::prelude::{Strategy as _, *};
use proptest::test_runner::{Config, RngSeed};

use crate::support::{Sandbox, assert_all_ok, job, run};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}

/// Resizes one row through the engine, and returns the answer file's values.
fn resized(row: &[f32], width: usize, options: &[(&str, &str)]) -> Vec<f32> {
    let sandbox = Sandbox::new();
    let [input, output] = ["in.npy", "out.npy"].map(|name| sandbox.path(name));
    npy::write(&input, &[1, 1, row.len(), 1], row.iter().copied()).unwrap();
    let size = format!("1x{width}");
    let files = [("input", input.to_str().unwrap()), ("output", output.to_str().unwrap())];
    let problem =
        [("size", size.as_str()), ("strategy", "maximize_throughput"), ("variant", "cpu")];
    assert_all_ok(&run("tiles", &[&files[..], &problem, options].concat()));
    let array = Array::read(&output, None).unwrap();
    assert_eq!(array.shape, [1, 1, width, 1]);
    array.into_f32_signals(1).unwrap()
}

#[test]
fn each_mode_gives_the_values_worked_out_by_hand() {
    let lanczos = [0.607_927_f32, -0.135_095, 0.024_317];
    let kept = 2.0 * lanczos[0] + lanczos[1];
    let cases: [(&str, &str, &[f32], &[f32]); 8] = [
        ("nearest", "true", &[1.0, 2.0, 3.0], &[1.0, 1.0, 2.0, 2.0, 3.0]),
        ("nearest-exact", "true", &[1.0, 2.0, 3.0], &[1.0, 1.0, 2.0, 3.0, 3.0]),
        ("nearest-backward", "true", &[1.0, 2.0, 4.0, 8.0, 16.0], &[3.0, 12.0, 16.0]),
        ("nearest-backward", "true", &[1.0, 2.0], &[1.0, 0.0, 2.0, 0.0]),
        ("bilinear", "true", &[0.0, 3.0], &[0.0, 1.0, 2.0, 3.0]),
        ("bilinear", "false", &[0.0, 4.0], &[0.0, 1.0, 3.0, 4.0]),
        // Halfway, the cubic's weights are -3/32, 19/32, 19/32 and -3/32.
        ("bicubic", "true", &[0.0, 0.0, 32.0], &[0.0, -3.0, 0.0, 16.0, 32.0]),
        (
            "lanczos3",
            "true",
            &[0.0, 0.0, 1.0],
            &[0.0, lanczos[1] / kept, 0.0, lanczos[0] / kept, 1.0],
        ),
    ];
    for (mode, aligned, row, expected) in cases {
        let actual = resized(row, expected.len(), &[("mode", mode), ("align-corners", aligned)]);
        let agree = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
        assert!(agree, "{mode}: {actual:?} is not {expected:?}");
    }
}

#[test]
fn positions_stay_exact_along_a_long_row() {
    let ramp: Vec<_> = (0..70_001).map(|x| x as f32).collect();
    let actual = resized(&ramp, 100_003, &[("mode", "nearest"), ("variant", "gpu")]);
    assert!(actual.iter().enumerate().all(|(x, &value)| value == (x * 70_001 / 100_003) as f32));
}

/// The adapter as a real GPU with small buffers, so that the wide kernel runs, and in pieces.
fn cramped_gpu() -> &'static Gpu {
    static GPU: LazyLock<Gpu> = LazyLock::new(|| {
        let mut gpu = Gpu::open(None).unwrap();
        gpu.capabilities.software = false;
        gpu.capabilities.limits.max_storage_buffer_binding_size = 48 << 10;
        gpu
    });
    &GPU
}

/// Verifies one entry after `runs` runs, without the engine's probes and samples.
fn verify(
    problem: Problem,
    variant: &str,
    entry: Strategy,
    runs: u32,
) -> anyhow::Result<Verification> {
    let (gpu, cancel) = (cramped_gpu(), Cancel::default());
    let job = job("tiles", &[]);
    let request = Request {
        job: &job,
        seed: 1,
        quick: true,
        gpu: Some(&gpu.capabilities),
        cancel: &cancel,
        commands: &Default::default(),
    };
    let (mut session, mut exec) = (Tiles.open(&request)?, Exec::new(Some(gpu), &cancel)?);
    let mut trial = session.prepare(&entry.key(problem.key(variant)), &mut exec)?;
    trial.reset(&mut exec)?;
    let span = trial.spans()[0];
    (0..runs).try_for_each(|_| trial.run(span, &mut exec))?;
    trial.verify(&mut exec)
}

fn odd_problems() -> impl proptest::strategy::Strategy<Value = Problem> {
    let side = || prop_oneof![1..4_usize, 4..70_usize];
    let channels = prop::sample::select(vec![1, 2, 3, 4, 5, 6, 8, 16]);
    let mode = prop::sample::select(Mode::ALL.to_vec());
    (1..4_usize, [side(), side(), side(), side()], channels, mode, any::<bool>()).prop_map(
        |(images, [h, w, to_h, to_w], channels, mode, aligned)| {
            Problem::new([images, h, w, channels], [to_h, to_w], mode, aligned).unwrap()
        },
    )
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_cpu_geometry_is_right_on_odd_problems(
        problem in odd_problems(),
        entry in prop::sample::select(Tier::Full.entries(Side::Cpu)),
    ) {
        let verification = verify(problem, "cpu", entry, 1).unwrap();
        prop_assert_eq!(verification.wrong(), None);
    }
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn every_gpu_geometry_is_right_on_odd_problems(
        problem in odd_problems(),
        entry in prop::sample::select(Tier::Full.entries(Side::Gpu)),
    ) {
        match verify(problem, "gpu", entry, 1) {
            Ok(verification) => prop_assert_eq!(verification.wrong(), None),
            Err(error) => prop_assert!(error.is::<Skip>(), "{error:#}"),
        }
    }
}

#[test]
fn a_batch_larger_than_one_buffer_is_split() {
    let problem = Problem::new([3, 60, 50, 3], [97, 83], Mode::Bicubic, false).unwrap();
    for id in ["in_place_p2_r8_c1", "smem_p4_r2_c2"] {
        assert_eq!(verify(problem, "gpu", id.parse().unwrap(), 1).unwrap().wrong(), None, "{id}");
    }
}

#[test]
fn an_output_that_was_not_written_is_wrong() {
    let problem = Problem::new([1, 5, 7, 3], [9, 4], Mode::Bilinear, true).unwrap();
    for variant in ["cpu", "gpu"] {
        let verification = verify(problem, variant, Strategy::Chosen(Goal::Throughput), 0).unwrap();
        let reason = verification.wrong().unwrap();
        assert!(
            reason.starts_with("image 0, row 0, column 0") && reason.ends_with("NaN"),
            "{reason}"
        );
    }
}

#[test]
fn an_entry_past_the_adapter_s_limits_is_skipped_with_the_reason() {
    let options = [("shape", "1x900x900x4"), ("size", "64x64"), ("strategy", "smem_p8_r8_c8")];
    let report = run("tiles", &options);
    let [case] = &report.cases[..] else { panic!("staging is not offered on the CPU") };
    assert_eq!((case.status, &case.kernel_hash), (Status::Skipped, &None));
    assert!(case.reason.as_ref().unwrap().contains("workgroup memory"));
}

#[test]
fn the_light_tier_resizes_a_picture_and_plots() {
    let sandbox = Sandbox::new();
    let picture =
        image::RgbImage::from_fn(9, 6, |x, y| image::Rgb([28 * x as u8, 50 * y as u8, 7]));
    picture.save(sandbox.path("in.png")).unwrap();
    let options = "--mode nearest --input in.png --size 12x18 --output out.png --quick --runs 1";
    sandbox.expect(0, &format!("run tiles {options} --out r"));
    let cases = sandbox.cases("r");
    let count =
        |variant| cases.iter().filter(|c| c["variant"] == variant && c["status"] == "ok").count();
    assert_eq!([count("gpu"), count("cpu")], [22, 40]);
    let doubled = image::RgbImage::from_fn(18, 12, |x, y| picture[(x / 2, y / 2)]);
    assert_eq!(image::open(sandbox.path("out.png")).unwrap().into_rgb8(), doubled);
    sandbox.expect(0, "plot r --out sweep.svg");
    assert!(sandbox.read("sweep.svg").contains("maximize_throughput"));
}

#[test]
fn bad_options_are_refused_with_their_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.png", "not a picture");
    for (options, cause) in [
        ("--size 0x4", "at least 1"),
        ("--size 64", "HxW"),
        ("--size 99999999x2", "past the limit"),
        ("--shape 4096x4096x4096x4", "past the limit"),
        ("--strategy in_place_p3_r1_c1", "powers of two"),
        ("--strategy fastest", "looks like"),
        ("--strategy smem_p1_r1_c1", "--variant gpu"),
        ("--output out.npy", "one problem"),
        ("--shape 2x4x4x3 --output out.png", "write a .npy"),
        ("--input notes.png", "not a PNG"),
    ] {
        sandbox.expect_refusal(&format!("run tiles --variant cpu {options}"), cause);
    }
}

fn encoded(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// A PNG, a JPEG and a .npy file.
fn files() -> &'static [Vec<u8>; 3] {
    static FILES: LazyLock<[Vec<u8>; 3]> = LazyLock::new(|| {
        let picture =
            || image::RgbImage::from_fn(24, 17, |x, y| image::Rgb([9 * x as u8, 13 * y as u8, 99]));
        let path = Sandbox::new();
        npy::write(&path.path("a.npy"), &[1, 17, 24, 3], picture().into_raw()).unwrap();
        let array = std::fs::read(path.path("a.npy")).unwrap();
        [encoded(picture(), ImageFormat::Png), encoded(picture(), ImageFormat::Jpeg), array]
    });
    &FILES
}

#[test]
fn pictures_keep_their_channels_depth_and_orientation() {
    assert!(
        files().iter().all(|file| Images::parse(file).unwrap().shape.sides() == [1, 17, 24, 3])
    );
    let deep = image::ImageBuffer::from_pixel(2, 1, image::LumaA([1_u16, 65535]));
    let deep = Images::parse(&encoded(deep, ImageFormat::Png)).unwrap();
    assert_eq!((deep.shape.sides(), &deep.values[..2]), ([1, 1, 2, 2], &[1.0 / 65535.0, 1.0][..]));

    // An Exif segment whose one entry says that the camera was turned a quarter.
    let exif =
        b"\xff\xe1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let turned = [&files()[1][..2], exif, &files()[1][2..], b"a trailer"].concat();
    assert_eq!(Images::parse(&turned).unwrap().shape.sides(), [1, 24, 17, 3]);
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_cut_file_is_refused_or_read_whole(format in 0..3_usize, at: prop::sample::Index) {
        let file = &files()[format];
        if let Ok(images) = Images::parse(&file[..at.index(file.len())]) {
            prop_assert_eq!(images.values, Images::parse(file).unwrap().values);
        }
    }

    #[test]
    fn a_corrupt_file_gives_an_error_or_a_sound_image(
        format in 0..3_usize,
        damage in prop::collection::vec((0..700_usize, any::<u8>()), 1..5),
    ) {
        let mut file = files()[format].clone();
        let length = file.len();
        damage.into_iter().for_each(|(at, byte)| file[at % length] = byte);
        if let Ok(images) = Images::parse(&file) {
            prop_assert_eq!(images.values.len(), images.shape.values());
            prop_assert!(images.values.iter().all(|value| value.is_finite()));
        }
    }
}

/// An extensive sweep of two problems with made-up times, in which the selector chose p4 r2.
fn made_up_sweep() -> Report {
    let mut report = Report::default();
    for (side, best) in [(64, "in_place_p16_r4_c1"), (32, "in_place_p2_r2_c1")] {
        let problem = Problem::new([1, 8, 8, 1], [side, side], Mode::Bilinear, true).unwrap();
        for entry in Tier::Extensive.entries(Side::Gpu) {
            let mut case = Case::new(entry.key(problem.key("gpu")));
            let seconds = match entry.to_string().as_str() {
                id if id == best => 1.0,
                "in_place_p8_r1_c1" => 1.2,
                "in_place_p4_r2_c1" | "maximize_throughput" => 1.5,
                "smem_p1_r1_c1" => {
                    case.status = Status::Wrong;
                    0.1
                }
                _ => 3.0,
            };
            case.push_round(Round { samples: vec![seconds; 3], ..Round::default() });
            if entry == Strategy::Chosen(Goal::Throughput) {
                case.details.insert("geometry".to_owned(), "in_place_p4_r2_c1".into());
            }
            report.cases.push(case);
        }
    }
    report
}

#[test]
fn the_sweep_names_the_best_the_selector_s_loss_and_the_tiers() {
    let report = made_up_sweep();
    let figures = figure::of_report(PRESENTERS, &report, None);
    let Body::Heatmap(heatmap) = &figures[0].body else { panic!("the sweep comes first") };
    let notes = heatmap.notes.join("\n");
    for expected in [
        "64x64: best in_place_p16_r4_c1 (1 s); T (in_place_p4_r2_c1) ranks 3 of 63 and loses 50%; the light tier loses 20%.",
        "32x32: best in_place_p2_r2_c1 (1 s); T (in_place_p4_r2_c1) ranks 3 of 63 and loses 50%; the light tier loses 0%.",
        "in_place_p8_r1_c1 is best across all problems (loses 20% on average",
    ] {
        assert!(notes.contains(expected), "{notes}");
    }
    let places = |keep: fn(&figure::heatmap::HeatmapCell) -> bool| -> Vec<_> {
        heatmap.cells().filter(|cell| keep(cell)).map(|cell| (cell.x, cell.y)).collect()
    };
    assert_eq!(places(|cell| cell.rank == Rank::Best), [(2, 4), (1, 1)]);
    assert_eq!(places(|cell| cell.letters == "T"), [(1, 2); 2]);
    assert_eq!(places(|cell| cell.state == CellState::Wrong), [(0, 0); 2]);
}
