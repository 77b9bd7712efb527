//! Every built-in kernel in the simulator: it has no hazard, and gives what the adapter gives.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use kernelscope::app;
use kernelscope::base::outcome::{Cancel, Skip};
use kernelscope::engine::{self, CommandPolicy, Exec, Request};
use kernelscope::gpu::list::{DispatchList, Extent, GpuCommand, Grid, ResourceRole, SectionId};
use kernelscope::gpu::{Gpu, LoadedList};
use kernelscope::report::HazardKind;
use kernelscope::sim::Simulator;

use crate::support::{gpu, job};

/// These hold rounding errors, or are laid out by where the work was sliced. The workload's verifier
/// judges what follows from them.
const INCOMPARABLE: [&str; 3] = ["unit_error", "mask", "tile_max"];
/// These are filled in the order that atomics ran.
const UNORDERED: [&str; 2] = ["candidates", "survivors"];
/// Enough for all of any case here, apart from the peak arithmetic of a real GPU.
const BUDGET: u64 = 2_000_000_000;

/// The first word that differs by more than rounding, as f32s or as pairs of f16s.
fn first_difference(adapter: &[u32], simulated: &[u32]) -> Option<usize> {
    type View = fn(u32) -> [f32; 2];
    let floats: View = |word| [f32::from_bits(word), 0.0];
    let halves: View =
        |word| [word, word >> 16].map(|half| half::f16::from_bits(half as u16).to_f32());
    let views = [(floats, 1e-4), (halves, 2e-3)];
    let first_in = |(view, share): (View, f32)| {
        let finite = adapter.iter().flat_map(|word| view(*word)).filter(|value| value.is_finite());
        let largest = finite.fold(0.0, |largest, value| value.abs().max(largest));
        // Integers look like tiny floats, and must be equal.
        let is_close = |(a, b): (f32, f32)| largest > 1e-4 && (a - b).abs() <= share * largest;
        adapter
            .iter()
            .zip(simulated)
            .position(|(a, b)| a != b && !view(*a).into_iter().zip(view(*b)).all(is_close))
    };
    views.map(first_in).into_iter().collect::<Option<Vec<_>>>()?.into_iter().max()
}

/// Runs a section both ways, and leaves the simulator's results for the workload to go on with.
fn run_both(
    exec: &mut Exec<'_>,
    loaded: &LoadedList,
    section: SectionId,
    arguments: &[u32],
) -> anyhow::Result<()> {
    let list = loaded.list();
    let mut simulator =
        Simulator::new(list, gpu().capabilities.subgroup_sizes.0.max(4), &Cancel::default());
    for (id, resource) in list.resources() {
        let bytes: Vec<u8> = exec.read(loaded, id, resource.extent.bytes() as usize)?;
        let is_reset = matches!(resource.role, ResourceRole::Output | ResourceRole::Intermediate);
        if !is_reset || bytes.iter().any(|byte| *byte != u8::MAX) {
            simulator.write(id, bytes);
        }
        if resource.role != ResourceRole::Output && resource.role != ResourceRole::InPlace {
            simulator.set_scratch(id);
        }
    }
    simulator.run(section, arguments, BUDGET, None)?;
    for (pass, finding) in simulator.findings() {
        let shader = list.passes()[pass.index()].shader.clone();
        let (name, source) = (shader.name.clone(), shader.into_source());
        let line = |span: wgpu::naga::Span| {
            source.lines().nth(span.location(&source).line_number as usize - 1)
        };
        let lines = Vec::from_iter(
            [Some(finding.span), finding.other_span].into_iter().flatten().filter_map(line),
        );
        // The host picks a cooperative-matrix kernel only for subgroups of 32.
        let is_pinned = finding.kind == HazardKind::SubgroupSize && source.contains("coop");
        assert!(is_pinned, "{name}: {finding:?} {lines:#?}");
    }
    exec.run_section(loaded, section, arguments)?;
    if simulator.coverage().checked < simulator.coverage().total {
        assert!(simulator.coverage().checked > 1 && list.passes()[0].shader.name.contains("peak"));
        return Ok(());
    }
    for (id, resource) in
        list.resources().filter(|(_, resource)| resource.role != ResourceRole::Input)
    {
        let adapter: Vec<u32> = exec.read(loaded, id, resource.extent.bytes() as usize / 4)?;
        let mut simulated: Vec<u32> = bytemuck::pod_collect_to_vec(simulator.read(id));
        (0..simulated.len())
            .filter(|at| !simulator.is_written(id, 4 * at))
            .for_each(|at| simulated[at] = u32::MAX);
        let mut pair = [adapter, simulated.clone()];
        if UNORDERED.contains(&resource.name.as_str()) {
            pair.iter_mut().for_each(|words| words.sort_unstable());
        }
        let at = match resource.extent {
            _ if INCOMPARABLE.contains(&resource.name.as_str()) => None,
            Extent::Texture(_) => {
                let [adapter, simulated] =
                    pair.each_ref().map(|words| bytemuck::cast_slice::<_, u8>(words));
                adapter
                    .iter()
                    .zip(simulated)
                    .position(|(a, b)| a.abs_diff(*b) > 1)
                    .map(|byte| byte / 4)
            }
            _ => first_difference(&pair[0], &pair[1]),
        };
        assert_eq!(at.map(|at| (at, pair[0][at], pair[1][at])), None, "{}", resource.name);
        exec.upload(loaded, id, &simulated)?;
    }
    Ok(())
}

/// The adapter, taken for a real GPU even if it is not, so that the kernels are those that one gets.
fn as_real_gpu() -> &'static Gpu {
    static GPU: LazyLock<Gpu> = LazyLock::new(|| {
        let mut gpu = Gpu::open(None).unwrap();
        gpu.capabilities.software = false;
        gpu
    });
    &GPU
}

/// Simulates each case of each job, and returns the templates that those used.
fn simulate(gpu: &Gpu, workload: &str, jobs: &[&[(&str, &str)]]) -> BTreeSet<String> {
    let (cancel, commands, names) =
        (&Cancel::default(), &CommandPolicy::default(), RefCell::new(BTreeSet::new()));
    let mut exec = Exec::new(Some(gpu), cancel).unwrap();
    exec.interceptor = Some(Box::new(|exec, loaded, section, arguments| {
        names
            .borrow_mut()
            .extend(loaded.list().passes().iter().map(|pass| pass.shader.name.clone()));
        run_both(exec, loaded, section, arguments)
    }));
    let found = app::WORKLOADS.iter().find(|known| known.declaration().id == workload).unwrap();
    for options in jobs {
        let request = Request {
            job: &job(workload, options),
            seed: 1,
            quick: true,
            gpu: Some(&gpu.capabilities),
            cancel,
            commands,
        };
        let mut session = found.open(&request).unwrap();
        for key in session.cases() {
            let mut trial = match session.prepare(&key, &mut exec) {
                Err(error) if error.is::<Skip>() => continue,
                trial => trial.unwrap(),
            };
            trial.reset(&mut exec).unwrap();
            trial.run(trial.spans()[0], &mut exec).unwrap();
            assert_eq!(trial.verify(&mut exec).unwrap().wrong(), None, "{key}");
            for picture in trial.pictures().unwrap() {
                // It reaches past the picture's edges, and no pixel's centre is on a boundary.
                let step = picture.size.map(|side| side as f32 / 9.1234);
                let viewport = [-step[0], -step[1], step[0], step[1]].map(f32::to_bits);
                exec.run_section(
                    picture.canvas(gpu, [11, 12]).unwrap().list(),
                    SectionId::MAIN,
                    &viewport,
                )
                .unwrap();
            }
        }
    }
    drop(exec);
    names.into_inner()
}

/// Each template of the workload was among `used`, apart from those whose names have one of `others`.
#[track_caller]
fn assert_covers(workload: &str, used: &BTreeSet<String>, others: &[&str]) {
    let found = app::WORKLOADS.iter().find(|known| known.declaration().id == workload).unwrap();
    let all = BTreeSet::from_iter(found.shaders().unwrap().into_iter().map(|shader| shader.name));
    let missed =
        all.difference(used).filter(|name| !others.iter().any(|other| name.contains(other)));
    assert_eq!(Vec::from_iter(missed), Vec::<&String>::new());
}

#[test]
fn probes_and_fills() {
    let (shaders, mut exec) =
        (engine::shaders().unwrap(), Exec::new(Some(gpu()), &Cancel::default()).unwrap());
    for (shader, entry, immediate) in [
        (0, "main", 7),
        (1, "empty", 1),
        (1, "copy", 511),
        (1, "reread", 255),
        (1, "arithmetic", 2),
    ] {
        let mut list = DispatchList::default();
        let ids = [list.input::<f32>("source", 2048), list.output::<f32>("destination", 2048)];
        let pass = list.pass(shaders[shader].clone().entry(entry), &ids[1 - shader..]);
        list.push(GpuCommand::dispatch(
            pass,
            [immediate.into()],
            Grid::new(if entry == "empty" { 1 } else { 2 }, 1, 1),
        ));
        let loaded = exec.load(list).unwrap();
        exec.initialise(&loaded, ids[0], &Vec::from_iter((0..2048).map(|at| at as f32 / 999.0)))
            .unwrap();
        exec.reset(&loaded).unwrap();
        run_both(&mut exec, &loaded, SectionId::MAIN, &[]).unwrap();
    }
}

#[test]
fn knn() {
    let sized = |n, d, k, data| {
        [("batch-sizes", n), ("d", d), ("k", k), ("data", data), ("variant", "gpu-matrix,gpu-f32")]
    };
    let jobs = [
        sized("3", "2", "1", "uniform"),
        sized("131", "70", "40", "duplicates"),
        sized("333", "9", "3", "clustered"),
    ];
    assert_covers(
        "knn",
        &simulate(as_real_gpu(), "knn", &jobs.each_ref().map(|job| &job[..])),
        &["f16"],
    );
}

#[test]
fn primitives() {
    let used = simulate(
        as_real_gpu(),
        "primitives",
        &[
            &[
                ("op", "copy,vadd,saxpy,sum,scan"),
                ("n", "1,1001,40003"),
                ("variant", "gpu,baseline,single-pass"),
            ],
            &[("op", "dispatch,batch"), ("variant", "gpu")],
            &[("matmul", "1,131x1x9,67x130x35,64,2x3x70001"), ("variant", "gpu,baseline")],
            &[("matmul", "33x70x19"), ("tile-sweep", "light"), ("variant", "gpu")],
        ],
    );
    let used = &used | &simulate(gpu(), "primitives", &[&[("op", "fma"), ("variant", "gpu")]]);
    assert_covers("primitives", &used, &["tensor", "pack", "scale"]);
}

#[test]
fn fft() {
    let used = simulate(
        as_real_gpu(),
        "fft",
        &[
            &[("n", "2,12,64,97,1000,1009,32768"), ("batch", "3"), ("variant", "gpu")],
            &[
                ("n", "30,256"),
                ("batch", "5"),
                ("direction", "inverse"),
                ("samples", "real"),
                ("variant", "gpu,gpu-sincos"),
            ],
            &[("n", "16,8192"), ("batch", "2"), ("variant", "butterfly-gpu")],
        ],
    );
    assert_covers("fft", &used, &[]);
}

#[test]
fn tiles() {
    let sized =
        |mode, size| [("mode", mode), ("shape", "2x13x9x3"), ("size", size), ("variant", "gpu")];
    let jobs =
        [sized("bilinear", "31x17"), sized("bicubic", "5x20"), sized("nearest-backward", "6x4")];
    assert_covers(
        "tiles",
        &simulate(as_real_gpu(), "tiles", &jobs.each_ref().map(|job| &job[..])),
        &[],
    );
}

#[test]
fn simjoin() {
    let job = |candidates| {
        [
            ("rows", "301"),
            ("npairs", "1003"),
            ("threshold", "0.3"),
            ("candidates", candidates),
            ("variant", "gpu,gpu-f32"),
        ]
    };
    assert_covers("simjoin", &simulate(as_real_gpu(), "simjoin", &[&job("cpu"), &job("gpu")]), &[]);
}

#[test]
#[ignore = "needs a real GPU with tensor cores"]
fn real_gpu_cooperative_matrices() {
    crate::support::require_tensor_cores();
    let used = simulate(
        as_real_gpu(),
        "knn",
        &[&[("batch-sizes", "131,333"), ("d", "70"), ("k", "3"), ("variant", "gpu")]],
    );
    assert!(used.contains("knn/filter_f16.wgsl"));
    let used = simulate(
        as_real_gpu(),
        "primitives",
        &[&[("matmul", "1,67x130x35,128,2x3x7001"), ("variant", "gpu-f16,gpu-f16x3")]],
    );
    assert!(used.contains("primitives/matmul_tensor.wgsl"));
}
