//! The layers of `docs/architecture.md`.

use std::path::Path;

use regex_lite::Regex;

/// Lowest first. A module may use those in earlier groups, and none in its own.
const LAYERS: [&[&str]; 11] = [
    &["base"],
    &["report"],
    &["input"],
    &["import"],
    &["shader"],
    &["gpu"],
    &["sim"],
    &["engine", "analysis"],
    &["workloads"],
    &["app"],
    &["ui", "cli"],
];

#[test]
fn a_module_uses_only_those_below_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let layer_of = |module: &str| LAYERS.iter().position(|layer| layer.contains(&module));
    let paths = Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap();
    let first_segments = Regex::new(r"(\w+)(?:::(?:\w+|\{[^}]*\}))*").unwrap();
    let mut uses = 0;
    for file in walkdir::WalkDir::new(&source).min_depth(2).into_iter().map(Result::unwrap) {
        let name = file.path().strip_prefix(&source).unwrap();
        let module = name.iter().next().unwrap().to_str().unwrap();
        if file.file_type().is_dir() || module == "bin" {
            continue;
        }
        let own = layer_of(module).unwrap_or_else(|| panic!("{module} is in no layer"));
        let text = std::fs::read_to_string(file.path()).unwrap();
        for path in paths.captures_iter(&text) {
            for used in first_segments.captures_iter(&path[1]) {
                let is_below = layer_of(&used[1]).is_none_or(|layer| layer < own);
                assert!(is_below || &used[1] == module, "{} uses {}", name.display(), &used[1]);
                uses += 1;
            }
        }
    }
    assert!(uses > 500);
    let loose = source.read_dir().unwrap().flatten().filter(|entry| entry.path().is_file());
    assert_eq!(loose.count(), 2, "only lib.rs and main.rs lie outside the layers");
}
