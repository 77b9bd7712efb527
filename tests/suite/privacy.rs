//! What a result and a page must not give away.

use kernelscope::input::npy;

use crate::custom::{DOUBLE, DOUBLE_SPEC, RUN, doubling};
use crate::support::Sandbox;

fn page(sandbox: &Sandbox, line: &str) -> String {
    sandbox.command(&format!("compare {line} --html page.html")).output().unwrap();
    let page = sandbox.read("page.html");
    std::fs::remove_file(sandbox.path("page.html")).unwrap();
    html_escape::decode_html_entities(&page).into_owned()
}

#[test]
fn pictures_and_spectra_of_a_user_s_data_travel_only_on_request() {
    let sandbox = doubling();
    let photo = image::RgbImage::from_fn(40, 30, |x, y| image::Rgb([x as u8, y as u8, 9]));
    photo.save(sandbox.path("photo.png")).unwrap();
    sandbox.write("rows.csv", "1,2\n3,4\n5,1\n");
    sandbox.write("signal.csv", "1\n2\n4\n-1\n0\n3\n1\n1\n");
    for (workload, figure, in_file, on_page) in [
        ("tiles --input photo.png", "output", "png_base64", "data:image"),
        ("knn --input rows.csv", "distance-matrix", "png_base64", "data:image"),
        ("fft --input signal.csv", "spectrum", "magnitudes", "exact spectrum"),
        ("custom --spec kernel.toml", "contents-of-output", "png_base64", "data:image"),
    ] {
        let run = format!("run {workload} --variant gpu --quick --runs 1");
        let can_plot = |name: &str| {
            let (list, _) = sandbox.expect(0, &format!("plot {name} --list"));
            list.lines().any(|line| line.split(' ').next() == Some(figure))
        };
        sandbox.expect(0, &format!("{run} --out plain"));
        sandbox.expect(0, &format!("{run} --out packed --embed"));
        sandbox.expect(0, "rerun packed --out again");
        let holds = |name| sandbox.read(name).contains(in_file);
        assert_eq!(["plain", "packed", "again"].map(holds), [false, true, false], "{workload}");
        assert!(!sandbox.read("plain").contains("png_base64"));
        let shows = |line| page(&sandbox, line).contains(on_page);
        assert_eq!(
            ["plain plain", "plain plain --embed", "packed packed"].map(shows),
            [false, true, true]
        );

        assert!(can_plot("plain"), "{workload}");
        sandbox.expect(0, "run --resume again --embed");
        std::fs::remove_dir_all(sandbox.path("home")).unwrap();
        assert_eq!(["plain", "packed", "again"].map(can_plot), [false, true, true], "{workload}");
    }
    sandbox.expect(0, "run knn --batch-sizes 8 --variant gpu --quick --out generated");
    assert!(sandbox.read("generated").contains("png_base64"));
}

#[test]
fn no_message_or_parameter_carries_an_absolute_path() {
    let sandbox = doubling();
    let folder = sandbox.path("").display().to_string();
    let assert_clean = |name: &str| {
        for text in [sandbox.read(name), page(&sandbox, &format!("{name} {name}"))] {
            assert!(
                !text.contains(folder.trim_end_matches('/')) && !text.contains("secret"),
                "{text}"
            );
        }
    };
    sandbox.write("kernel.toml", DOUBLE_SPEC.replace("n = 101", "n = [101, 102]"));
    sandbox.expect(1, RUN);
    assert!(sandbox.read("result").contains("cannot read …/expected-102.npy"));
    assert_clean("result");

    let paths = ["secret a", "secret b"].map(|name| {
        let path = sandbox.path(name).join("x.npy");
        npy::write(&path, &[101], (0..101).map(f64::from)).unwrap();
        path
    });
    let spec = DOUBLE_SPEC.replace("fill = \"index\"", "file = '{{ data }}'");
    sandbox.write("kernel.toml", spec.replace("n = 101", &format!("n = 101\ndata = {paths:?}")));
    sandbox.write("kernel.wgsl", DOUBLE);
    sandbox.expect(0, RUN);
    sandbox.expect(0, "rerun result --out again");
    assert_eq!(sandbox.cases("again").len(), 4);
    assert_clean("again");

    let row = |name: &str| {
        let name = format!("{folder}secret/{name}/x.bin");
        serde_json::json!({"name": "load", "run_name": "load", "error_occurred": true, "error_message": name})
    };
    sandbox.write(
        "theirs.json",
        serde_json::json!({"context": {}, "benchmarks": [row("a")]}).to_string(),
    );
    let report = kernelscope::import::open(&sandbox.path("theirs.json")).unwrap();
    kernelscope::report::file::save(&report, &sandbox.path("imported")).unwrap();
    assert_clean("imported");
}
