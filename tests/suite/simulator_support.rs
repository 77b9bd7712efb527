//! Runs one kernel on the adapter and in the simulator.

use kernelscope::base::outcome::Cancel;
use kernelscope::base::random::generator;
use kernelscope::engine::Exec;
use kernelscope::gpu::list::{
    DispatchList, Extent, GpuCommand, Grid, ResourceId, ResourceRole, SectionId,
};
use kernelscope::shader::Shader;
use kernelscope::sim::Simulator;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use crate::support::gpu;

pub const THREADS: usize = 128;

/// What the adapter and the simulator leave in the last of the resources. Each has its first bytes.
pub fn run_both(source: &str, resources: &[(Extent, Vec<u8>)]) -> [Vec<u8>; 2] {
    let (mut list, cancel) = (DispatchList::default(), Cancel::default());
    let ids: Vec<ResourceId> = resources
        .iter()
        .map(|(extent, _)| list.resource("data", ResourceRole::Input, *extent))
        .collect();
    let pass = list.pass(Shader::new("generated", source.to_owned()), &ids);
    list.push(GpuCommand::dispatch(pass, [], Grid::new(THREADS as u32 / 64, 1, 1)));
    let mut exec = Exec::new(Some(gpu()), &cancel).unwrap();
    let loaded = exec.load(list).unwrap_or_else(|error| panic!("{error:#}\n{source}"));
    let mut simulator = Simulator::new(loaded.list(), gpu().capabilities.subgroup_sizes.0, &cancel);
    for (id, (_, bytes)) in ids.iter().zip(resources).filter(|(_, (_, bytes))| !bytes.is_empty()) {
        exec.initialise(&loaded, *id, bytes).unwrap();
        simulator.write(*id, &bytes[..]);
    }
    exec.run(&loaded).unwrap();
    simulator.run(SectionId::MAIN, &[], u64::MAX, None).unwrap();
    let findings = Vec::from_iter(simulator.findings().map(|(_, finding)| finding));
    assert!(
        findings.iter().all(|it| it.kind == kernelscope::report::HazardKind::SubgroupSize),
        "{findings:?}\n{source}"
    );
    let simulated = simulator.read(ids[ids.len() - 1]).to_vec();
    [exec.read(&loaded, ids[ids.len() - 1], simulated.len()).unwrap(), simulated]
}

pub fn buffer(bytes: Vec<u8>) -> (Extent, Vec<u8>) {
    (Extent::Buffer { bytes: bytes.len() as u64 }, bytes)
}

/// Four words for each thread: edge cases, small numbers and random bits.
pub fn words(seed: u64) -> (Extent, Vec<u8>) {
    let mut random = generator(seed, 1);
    let mut word = |_| match random.random_range(0..4) {
        0 => *[0, 1, 31, 32, u32::MAX, 1 << 31, (1 << 31) - 1].choose(&mut random).unwrap(),
        1 => random.random_range(-9..40i32) as u32,
        _ => random.next_u32(),
    };
    buffer((0..4 * THREADS).flat_map(|at| word(at).to_le_bytes()).collect())
}

pub fn kernel(declarations: &str, output: &str, body: &str) -> String {
    format!(
        "{declarations}
        @group(0) @binding(0) var<storage> input: array<vec4u>;
        @group(0) @binding(9) var<storage, read_write> output: array<{output}>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let i = id.x; let w = input[i]; let s = vec4i(w);
            let f = vec4f(w % 1999) / 1000 - 0.9995; let p = abs(f) + 0.1;
            // No adapter rounds this, or its products with small powers of two.
            let e = vec4f(w % 2047) * 0.0009765625 - 1;
            {body}
        }}"
    )
}
