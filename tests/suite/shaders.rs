//! naga validates every shader, with no GPU.

use std::collections::BTreeSet;
use std::path::Path;

use kernelscope::app;
use kernelscope::engine;

#[test]
fn every_template_is_valid_wgsl() {
    let mut shaders = engine::shaders().unwrap();
    for workload in app::WORKLOADS {
        shaders.extend(workload.shaders().unwrap());
    }
    for shader in &shaders {
        let reflection = shader.reflect().unwrap_or_else(|error| panic!("{error}"));
        assert!(!reflection.entry_points.is_empty(), "{} has no entry point", shader.name);
    }

    let validated: BTreeSet<_> = shaders.iter().map(|shader| shader.name.as_str()).collect();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels");
    for folder in root.read_dir().unwrap() {
        for file in folder.unwrap().path().read_dir().unwrap() {
            let path = file.unwrap().path();
            let name = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
            let is_entry = std::fs::read_to_string(&path).unwrap().contains("@compute");
            assert!(!is_entry || validated.contains(name.as_str()), "no workload lists {name}");
        }
    }
}
