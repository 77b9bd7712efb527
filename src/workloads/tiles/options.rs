//! From a job's options to its cases.

use anyhow::{Result, ensure};
use indexmap::IndexSet;

use super::DECLARATION;
use super::geometry::{Strategy, Tier};
use super::image::Images;
use super::problem::{Mode, Problem, Sides};
use crate::engine::Request;
use crate::report::{CaseKey, Side};

/// Each is an input's shape and the output's side.
const STANDARD: [([usize; 4], usize); 4] = [
    ([1, 2048, 2048, 3], 4096),
    ([4, 512, 512, 16], 1024),
    ([1, 2048, 2048, 3], 1024),
    ([8, 2048, 1024, 2], 512),
];

/// Every case, a problem's together, since they share its buffers.
pub(crate) fn cases(request: &Request<'_>, file: Option<&Images>) -> Result<Vec<CaseKey>> {
    let job = request.job;
    let mut cases = IndexSet::new();
    let mut all_problems = Vec::new();
    let variants = request.variants(&["gpu", "cpu"]);
    for variant in &variants {
        let side = super::side_of(variant)?;
        let entries = entries(request, side)?;
        ensure!(
            !entries.is_empty() || variants.len() > 1,
            "the CPU has neither staging nor minimize_latency; use --variant gpu"
        );
        for problem in problems(request, side, file)?.into_iter().filter(|_| !entries.is_empty()) {
            cases.extend(entries.iter().map(|entry| entry.key(problem.key(variant))));
            all_problems.push(problem);
        }
    }
    if let (Some(path), [first, ..]) = (job.output("output"), &all_problems[..]) {
        ensure!(
            all_problems.iter().all(|problem| problem == first),
            "--output needs one problem: give one mode, and --input or one --shape with one --size"
        );
        Images::check_savable(first, file, path)?;
    }
    Ok(cases.into_iter().collect())
}

fn entries(request: &Request<'_>, side: Side) -> Result<Vec<Strategy>> {
    let Some(mut named) = request.job.list::<Strategy>("strategy")? else {
        return Ok(request.options(&DECLARATION).get::<Tier>("tier")?.entries(side));
    };
    named.retain(|strategy| strategy.runs_on(side));
    Ok(named)
}

fn problems(request: &Request<'_>, side: Side, file: Option<&Images>) -> Result<Vec<Problem>> {
    let (job, options) = (request.job, request.options(&DECLARATION));
    let modes = match options.get::<String>("mode")?.as_str() {
        "all" => Mode::ALL.to_vec(),
        name => vec![name.parse()?],
    };
    let align_corners = options.get("align-corners")?;
    let (shapes, sizes) = (job.list::<Sides<4>>("shape")?, job.list::<Sides<2>>("size")?);
    ensure!(file.is_none() || shapes.is_none(), "give --input or --shape, not both");
    let own = file.map(|file| vec![Sides(file.shape.sides())]).or(shapes);

    let mut problems = Vec::new();
    for mode in modes {
        let mut pairs = match &own {
            Some(shapes) => {
                let doubled = |Sides(shape): &Sides<4>| {
                    (*shape, [shape[1], shape[2]].map(|side| side.saturating_mul(2)))
                };
                shapes.iter().map(doubled).collect()
            }
            None => standard(request, side, mode),
        };
        if let Some(sizes) = &sizes {
            let (shapes, count) = (pairs.len(), pairs.len().max(sizes.len()));
            ensure!(
                shapes == sizes.len() || shapes == 1 || sizes.len() == 1,
                "--size has {} values for {shapes} shapes; give one, or one for each",
                sizes.len()
            );
            pairs = (0..count).map(|i| (pairs[i % shapes].0, sizes[i % sizes.len()].0)).collect();
        }
        for (shape, size) in pairs {
            problems.push(Problem::new(shape, size, mode, align_corners)?);
        }
    }
    Ok(problems)
}

fn standard(request: &Request<'_>, side: Side, mode: Mode) -> Vec<([usize; 4], [usize; 2])> {
    let smaller = match (side, request.lacks_real_gpu(), request.quick) {
        (Side::Gpu, false, false) => 1,
        (Side::Gpu, false, true) => 2,
        (Side::Cpu, _, false) => 4,
        (Side::Gpu, true, false) => 8,
        (_, _, true) => 16,
    };
    let scaled = |&([images, height, width, channels], side): &([usize; 4], usize)| {
        let (mut from, mut to) = ([height / smaller, width / smaller], [side / smaller; 2]);
        // A gradient has the shape of the forward pass's output.
        if mode == Mode::NearestBackward {
            std::mem::swap(&mut from, &mut to);
        }
        ([images, from[0], from[1], channels], to)
    };
    STANDARD[..if request.quick { 1 } else { STANDARD.len() }].iter().map(scaled).collect()
}
