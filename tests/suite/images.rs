//! Verdicts on images and on folders of them.

use std::io::Cursor;

use exr::prelude::{Image, SpecificChannels, WritableImage};
use image::{DynamicImage, ImageFormat, Rgb, Rgb32FImage, RgbImage, Rgba, RgbaImage};
use kernelscope::analysis::compare::Verdict::{self, Added, Changed, Same, Wrong};
use kernelscope::analysis::compare::images::{ImageComparison, holds_images};
use serde_json::{Value, json};

use crate::support::Sandbox;

#[test]
fn images_differ_by_a_pixel_by_alpha_or_by_size() {
    let sandbox = Sandbox::new();
    let plain = RgbaImage::from_pixel(4, 3, Rgba([10, 20, 30, 255]));
    let altered = |pixel| {
        let mut image = plain.clone();
        image.put_pixel(1, 1, Rgba(pixel));
        image
    };
    let save = |name: &str, image: &RgbaImage| {
        std::fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
        image.save(sandbox.path(name)).unwrap();
    };
    ["same", "red", "alpha", "size", "gone"]
        .iter()
        .for_each(|name| save(&format!("a/{name}.png"), &plain));
    save("b/same.png", &plain);
    save("b/red.png", &altered([12, 20, 30, 255]));
    save("b/alpha.png", &altered([10, 20, 30, 0]));
    save("b/size.png", &RgbaImage::from_pixel(5, 3, plain[(0, 0)]));
    save("b/deep/new.png", &plain);
    let found: Value =
        serde_json::from_str(&sandbox.expect(1, "compare a b --format json --html page.html").0)
            .unwrap();
    assert_eq!(
        found["counts"],
        json!({"wrong": 0, "changed": 3, "missing": 1, "added": 1, "same": 1})
    );
    assert_eq!(
        (&found["rows"][0]["name"], &found["rows"][0]["changed_pixels"]),
        (&json!("size.png"), &json!(3.0))
    );
    sandbox.expect(0, "compare a/same.png b/same.png");
    sandbox.expect(1, "compare a/red.png b/red.png --tolerance 1");
    sandbox.expect(0, "compare a/red.png b/red.png --tolerance 2");

    save("a/red.new.png", &altered([99, 20, 30, 255]));
    assert!(sandbox.expect(1, "compare a a").0.lines().any(|line| line == "1 changed"));
    sandbox.write("cut.png", &std::fs::read(sandbox.path("a/red.png")).unwrap()[..40]);
    sandbox.expect_refusal("compare a/red.png cut.png", "cut.png");
}

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn grey(level: u8, format: ImageFormat) -> Vec<u8> {
    encoded(RgbImage::from_pixel(8, 8, Rgb([level; 3])), format)
}

fn put(sandbox: &Sandbox, name: &str, bytes: &[u8]) {
    std::fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
    sandbox.write(name, bytes);
}

/// Each row's verdict, name and note.
fn outline(sandbox: &Sandbox, [a, b]: [&str; 2]) -> Vec<(Verdict, String, String)> {
    let comparison = ImageComparison::new(&sandbox.path(a), &sandbox.path(b), 0).unwrap();
    comparison.figures().unwrap();
    let json: Value =
        serde_json::from_str(&comparison.document(String::new()).to_json().unwrap()).unwrap();
    let note = |index: usize| json["rows"][index]["note"].as_str().unwrap_or_default().to_owned();
    comparison
        .rows
        .iter()
        .enumerate()
        .map(|(at, row)| (row.verdict, row.name.clone(), note(at)))
        .collect()
}

/// The verdict and the note on two files of this name.
fn judge(name: &str, before: &[u8], after: &[u8]) -> (Verdict, String) {
    let sandbox = Sandbox::new();
    put(&sandbox, &format!("a/{name}"), before);
    put(&sandbox, &format!("b/{name}"), after);
    let [(verdict, _, note)] = outline(&sandbox, ["a", "b"]).try_into().unwrap();
    (verdict, note)
}

#[test]
fn every_kind_of_image_gets_a_verdict() {
    for (name, format) in [("x.JPG", ImageFormat::Jpeg), ("x.webp", ImageFormat::WebP)] {
        let file = grey(40, format);
        assert_eq!(judge(name, &file, &grey(90, format)), (Changed, String::new()));
        assert_eq!(judge(name, &file, &[&file[..], b"\0\0"].concat()).0, Same);
    }
    for name in ["x.gif", "x.tiff", "x.svg"] {
        assert_eq!(judge(name, b"one", b"one").0, Same);
        assert!(
            matches!(judge(name, b"one", b"two"), (Changed, note) if note.contains("bytes differ"))
        );
    }
}

#[test]
fn an_exr_changes_above_white_by_a_nan_or_in_any_channel() {
    let exr = |value| encoded(Rgb32FImage::from_pixel(2, 2, Rgb([value; 3])), ImageFormat::OpenExr);
    for (before, after, verdict) in [
        (2.0, 3.0, Changed),
        (1e-7, 2e-7, Changed),
        (0.0, f32::NAN, Changed),
        (f32::INFINITY, f32::INFINITY, Same),
    ] {
        assert_eq!(judge("x.exr", &exr(before), &exr(after)).0, verdict, "{before} {after}");
    }
    let with_depth = |names: [&str; 3], depth: f32| {
        let [a, b, c] = names;
        let channels = SpecificChannels::build().with_channel(a).with_channel(b).with_channel(c);
        let pixels =
            channels.with_channel("Z").with_pixel_fn(|_| (1.0_f32, 1.0_f32, 1.0_f32, depth));
        let mut bytes = Cursor::new(Vec::new());
        Image::from_channels((2, 2), pixels).write().to_buffered(&mut bytes).unwrap();
        bytes.into_inner()
    };
    for names in [["B", "G", "R"], ["U", "V", "W"]] {
        let file = with_depth(names, 5.0);
        assert_eq!(judge("x.exr", &file, &file).0, Same);
        assert_eq!(
            judge("x.exr", &file, &with_depth(names, 6.0)),
            (Changed, "channel Z changed".into())
        );
    }
}

/// A PNG with a grey frame for each level.
fn png(levels: &[u8], describe: impl FnOnce(&mut png::Info<'_>), delay: u16) -> Vec<u8> {
    let (mut bytes, mut info) = (Vec::new(), png::Info::with_size(2, 2));
    describe(&mut info);
    let mut encoder = png::Encoder::with_info(&mut bytes, info).unwrap();
    if levels.len() > 1 {
        encoder.set_animated(levels.len() as u32, 0).unwrap();
        encoder.set_frame_delay(delay, 10).unwrap();
    }
    let mut writer = encoder.write_header().unwrap();
    levels.iter().for_each(|&level| writer.write_image_data(&[level; 4]).unwrap());
    writer.finish().unwrap();
    bytes
}

#[test]
fn an_animation_changes_in_any_frame_or_in_its_timing() {
    let animated = |levels: &[u8], delay| png(levels, |_| {}, delay);
    let baseline = animated(&[1, 2, 3], 1);
    for (candidate, reason) in [
        (animated(&[1, 2, 9], 1), "the animation differs from frame 3"),
        (animated(&[1, 2], 1), "the animation went from 3 frames to 2"),
        (animated(&[1, 2, 3], 5), "the animation's timing changed"),
        (animated(&[1], 1), "it is no longer animated"),
    ] {
        assert_eq!(judge("x.png", &baseline, &candidate), (Changed, reason.to_owned()));
    }
    assert_eq!(judge("x.png", &baseline, &[&baseline[..], b"\0"].concat()).0, Same);
}

#[test]
fn a_colour_profile_or_a_gamma_changes_the_same_pixels() {
    let gamma = |gamma| png(&[7], |info| info.source_gamma = Some(png::ScaledFloat::new(gamma)), 0);
    let profile = |place: usize| {
        let bytes: Vec<_> = (0..200).map(|at| u8::from(at == place)).collect();
        png(&[7], |info| info.icc_profile = Some(bytes.into()), 0)
    };
    let plain = png(&[7], |_| {}, 0);
    let srgb = png(&[7], |info| info.srgb = Some(png::SrgbRenderingIntent::Perceptual), 0);
    const IN_DATE: usize = 30;
    for (before, after, reason) in [
        (gamma(1.0), gamma(0.5), "gamma went from 1 to 0.5"),
        (plain.clone(), profile(150), "colour profile was added"),
        (profile(150), profile(151), "colour profile changed"),
        (profile(IN_DATE), profile(IN_DATE + 1), ""),
        (plain, srgb, ""),
    ] {
        let verdict = if reason.is_empty() { Same } else { Changed };
        assert_eq!(judge("x.png", &before, &after), (verdict, reason.to_owned()));
    }
}

#[test]
fn an_unreadable_file_fails_and_the_others_get_their_verdicts() {
    let sandbox = Sandbox::new();
    let [png, jpeg] = [ImageFormat::Png, ImageFormat::Jpeg].map(|format| grey(1, format));
    for name in ["a/fine.png", "b/fine.png", "b/pointer.png"] {
        put(&sandbox, name, &png);
    }
    put(&sandbox, "a/pointer.png", b"version https://git-lfs.github.com/spec/v1\n");
    put(&sandbox, "a/cut.jpg", &jpeg);
    put(&sandbox, "b/cut.jpg", &jpeg[..jpeg.len() - 3]);
    put(&sandbox, "b/new.png", b"<html>");
    let rows = outline(&sandbox, ["a", "b"]);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.0)), [Wrong, Wrong, Wrong, Same]);
    assert!(rows[0].2.starts_with("cannot read the candidate's cut.jpg"), "{rows:?}");
    assert!(rows[2].2.starts_with("cannot read the baseline's pointer.png: it is a Git LFS"));
    sandbox.expect(1, "compare a b");
}

#[test]
fn a_first_snapshot_is_added() {
    let sandbox = Sandbox::new();
    for name in ["s/accepted.png", "s/deep/first.new.png"] {
        put(&sandbox, name, &grey(1, ImageFormat::Png));
    }
    assert!(
        matches!(&outline(&sandbox, ["s", "s"])[..], [(Added, name, _)] if name.ends_with("first.new.png"))
    );
}

#[cfg(unix)]
#[test]
fn no_part_of_a_folder_is_passed_over() {
    let sandbox = Sandbox::new();
    let link = |target: &str, name: &str| {
        std::os::unix::fs::symlink(sandbox.path(target), sandbox.path(name)).unwrap()
    };
    put(&sandbox, "a/linked/x.png", &grey(1, ImageFormat::Png));
    put(&sandbox, "elsewhere/x.png", &grey(2, ImageFormat::Png));
    put(&sandbox, &format!("b/{}x.png", "d/".repeat(70)), &grey(1, ImageFormat::Png));
    link("elsewhere", "b/linked");
    link("b", "b/loop");
    link("nowhere", "b/unmounted");
    let rows = outline(&sandbox, ["a", "b"]);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.0)), [Wrong, Wrong, Changed]);
    assert!(rows.iter().any(|row| row.2.contains("limit of 64 levels")), "{rows:?}");
    assert!(rows.iter().any(|row| row.1 == "unmounted"), "{rows:?}");
}

#[test]
fn a_damaged_criterion_folder_is_not_taken_for_its_plots() {
    let sandbox = Sandbox::new();
    put(&sandbox, "c/report/plot.png", &grey(1, ImageFormat::Png));
    assert!(holds_images(&sandbox.path("c")));
    put(&sandbox, "c/sum/new/benchmark.json", b"{");
    assert!(!holds_images(&sandbox.path("c")));
}

#[test]
fn a_deep_image_past_the_decoder_s_own_memory_limit_is_compared() {
    const SIDE: u32 = 8200;
    let sandbox = Sandbox::new();
    for (name, last) in [("a.png", 0), ("b.png", 1)] {
        let mut encoder =
            png::Encoder::new(std::fs::File::create(sandbox.path(name)).unwrap(), SIDE, SIDE);
        encoder.set_color(png::ColorType::Rgba);
        encoder.set_depth(png::BitDepth::Sixteen);
        encoder.set_compression(png::Compression::Fastest);
        let mut bytes = vec![0; 8 * (SIDE * SIDE) as usize];
        *bytes.last_mut().unwrap() = last;
        encoder.write_header().unwrap().write_image_data(&bytes).unwrap();
    }
    let found: Value =
        serde_json::from_str(&sandbox.expect(1, "compare a.png b.png --format json").0).unwrap();
    assert_eq!(found["rows"][0]["changed_pixels"], json!(1.0));
}
