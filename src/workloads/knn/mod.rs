//! Exact k nearest neighbours of every row by cosine distance.

mod cpu;
mod distance;
mod figures;
mod findings;
mod fused;
mod gpu;
mod matrix;
mod points;
mod problem;
mod session;
mod top_k;
mod verify;

use anyhow::Result;
use points::Distribution;
pub use problem::{Neighbours, Problem};
use strum::VariantNames;
pub use verify::verify;

use crate::analysis::Presenter;
use crate::analysis::figure::Figure;
use crate::engine::{Request, Session, Workload};
use crate::report::OptionDefault::{self, Absent, Described, Name, ScaledSizes, Size};
use crate::report::OptionKind::{Choice, Input, Output, Value};
use crate::report::{
    AxisRole, Basis, Better, ByScale, Declaration, Declared, Metric, Roles, Selection, Side,
    Variant, WorkloadOption as Opt,
};
use crate::shader::Shader;

pub(crate) struct Knn;

const ID: &str = "knn";
const CPU: &str = "cpu";
const MATRIX: &str = "gpu-matrix";
const FUSED: &str = "gpu";
const FUSED_F32: &str = "gpu-f32";

const LARGEST_N: OptionDefault = ScaledSizes(
    ByScale { gpu: &[65_536], gpu_quick: &[16_384], software: &[4096], software_quick: &[512] },
    |_| "by adapter".to_owned(),
);

static DECLARATION: Declaration = Declaration {
    id: ID,
    title: "kNN",
    summary: "The exact k nearest neighbours of every row by cosine distance, on the CPU and the GPU.",
    options: &[
        Opt::new("batch-max", "Largest n", Value("N"), LARGEST_N, "The last size of the sweep")
            .prominent(),
        Opt::new("d", "d", Value("N"), Size(64), "Dimensions of the generated rows").prominent(),
        Opt::new("k", "k", Value("N"), Size(15), "Neighbours of each row, up to 256; cut to n-1")
            .prominent(),
        Opt::new(
            "input",
            "Input",
            Input(&["npy", "npz", "safetensors", "csv", "tsv", "txt", "vec"]),
            Described("generated"),
            "An n x d matrix; a sweep takes its first rows",
        )
        .prominent(),
        Opt::new(
            "tensor",
            "Tensor",
            Value("NAME"),
            Described("the only one"),
            "Which tensor of a .safetensors or .npz file",
        ),
        Opt::new(
            "batch-sizes",
            "Sizes",
            Value("N[,N]"),
            Absent,
            "The sizes to run, in place of a range",
        ),
        Opt::new("batch-min", "Smallest n", Value("N"), Size(1), "The first size of the sweep"),
        Opt::new("batch-step", "Step", Value("N"), Described("doubling"), "Add this between sizes"),
        Opt::new(
            "data",
            "Data",
            Choice(Distribution::VARIANTS),
            Name(Distribution::Uniform.name()),
            "How the generated rows lie",
        ),
        Opt::new(
            "neighbors",
            "Neighbours",
            Output(&["npy"]),
            Absent,
            "Write the largest size's n x k indices",
        ),
        Opt::new(
            "distances",
            "Distances",
            Output(&["npy"]),
            Absent,
            "Write the largest size's n x k distances",
        ),
    ],
    variants: &[
        Variant {
            name: CPU,
            side: Side::Cpu,
            about: "Vector instructions on every core; each pair once",
        },
        Variant {
            name: MATRIX,
            side: Side::Gpu,
            about: "The baseline, which stores the n x n matrix",
        },
        Variant {
            name: FUSED,
            side: Side::Gpu,
            about: "Fused; filters on tensor cores where there are any",
        },
        Variant { name: FUSED_F32, side: Side::Gpu, about: "Fused, without tensor cores" },
    ],
    metrics: &[
        Metric::new("pairwise_seconds", "pairwise", "s", Better::Lower),
        Metric::new("recall", "recall", "%", Better::Higher).of_accuracy(),
        Metric::new("max_distance_error", "distance error", "", Better::Lower).of_accuracy(),
        Metric::new("max_relative_distance_error", "relative error", "", Better::Lower)
            .of_accuracy(),
    ],
    roles: ROLES,
    in_suite: true,
    has_users_kernels: false,
};

const ROLES: Roles = Roles {
    axes: &[
        ("n", AxisRole::Size),
        ("d", AxisRole::Size),
        ("k", AxisRole::Problem),
        ("data", AxisRole::Problem),
    ],
    main_gpu: Some(FUSED),
    cpu_baseline: Some(CPU),
    bases: &[Basis::HOST_TO_HOST],
};

impl Declared for Knn {
    fn declaration(&self) -> &'static Declaration {
        &DECLARATION
    }
}

impl Workload for Knn {
    fn open(&self, request: &Request<'_>) -> Result<Box<dyn Session>> {
        Ok(Box::new(session::KnnSession::open(request)?))
    }

    fn shaders(&self) -> Result<Vec<Shader>> {
        let mut shaders = Vec::new();
        for (d, k) in [(1, 1), (64, 15), (387, 256)] {
            shaders.extend(matrix::shaders(d)?);
            shaders.extend(fused::shaders(fused::Precision::F32, d, k)?);
            shaders.extend(fused::shaders(fused::Precision::F16, d, k)?);
        }
        Ok(shaders)
    }
}

impl Presenter for Knn {
    fn figures(&self, cases: &Selection<'_>) -> Vec<Figure> {
        figures::figures(cases)
    }

    fn findings(&self, cases: &Selection<'_>) -> Vec<String> {
        findings::all(cases)
    }
}
