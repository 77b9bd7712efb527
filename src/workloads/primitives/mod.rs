//! What an adapter can really do: overheads, bandwidth, arithmetic and matmul.

mod cases;
mod figures;
mod findings;
mod launch;
mod matmul;
mod op;
mod overhead;
mod peak;
pub mod roofline;
mod session;
mod transfer;
mod vector;

use anyhow::Result;
use matmul::{Data, Method, Shape, TargetAdapter};
pub use op::Op;
use rayon::prelude::*;
use strum::VariantNames;
use vector::Scheme;

use crate::analysis::Presenter;
use crate::analysis::figure::Figure;
use crate::base::{files, units};
use crate::engine::{Request, Session, Span, Workload};
use crate::gpu::list::DispatchList;
use crate::report::OptionDefault::{self, Described, Name, ScaledSizes};
use crate::report::{
    AxisRole, Basis, Better, ByScale, Declaration, Declared, Metric, OptionKind, Roles, Selection,
    Side, Variant, WorkloadOption,
};
use crate::shader::Shader;

pub(crate) const ID: &str = "primitives";
const SINGLE_PASS: &str = "single-pass";
/// Recording, submitting and waiting, with the data already on the GPU.
const SUBMIT_TO_DONE: Span = Span::wall("wall").unbatched();
/// The largest relative error of one f32 operation.
const F32_ROUNDING: f64 = f32::EPSILON as f64 / 2.0;

pub struct Primitives;

const MATMUL_SIDES: OptionDefault = ScaledSizes(
    ByScale {
        gpu: &[512, 1024, 2048, 4096, 8192],
        gpu_quick: &[512, 1024, 2048],
        software: &[128, 256, 512, 1024, 4096, 8192],
        software_quick: &[64, 128],
    },
    |sides| format!("{} to {}", sides[0], sides[sides.len() - 1]),
);
/// The sides that replace those in a tile sweep.
const TILE_SWEEP_SIDE: ByScale<usize> =
    ByScale { gpu: 4096, gpu_quick: 1024, software: 128, software_quick: 128 };

const VECTOR_LENGTHS: OptionDefault = {
    // Closer steps where most GPUs' caches end.
    const FULL: &[usize] = &powers_of_two([10, 12, 14, 16, 18, 19, 20, 21, 22, 23, 24, 26]);
    ScaledSizes(
        ByScale {
            gpu: FULL,
            gpu_quick: &powers_of_two([10, 16, 20, 22, 24]),
            software: FULL,
            software_quick: &powers_of_two([10, 14, 18]),
        },
        |lengths| format!("{} to 2^{}", lengths[0], lengths[lengths.len() - 1].ilog2()),
    )
};

const BUFFER_BYTES: OptionDefault = {
    const FULL: &[usize] = &powers_of_two([12, 14, 16, 18, 20, 22, 24, 26, 28]);
    const QUICK: &[usize] = &powers_of_two([12, 16, 20]);
    ScaledSizes(
        ByScale { gpu: FULL, gpu_quick: QUICK, software: FULL, software_quick: QUICK },
        |sizes| [0, sizes.len() - 1].map(|at| units::quantity(sizes[at] as f64, "B")).join(" to "),
    )
};

const fn powers_of_two<const N: usize>(mut exponents: [usize; N]) -> [usize; N] {
    let mut at = 0;
    while at < N {
        exponents[at] = 1 << exponents[at];
        at += 1;
    }
    exponents
}

static DECLARATION: Declaration = Declaration {
    id: ID,
    title: "Primitives",
    summary: "What this GPU can really do: latency, bandwidth, arithmetic and matmul.",
    options: &[
        WorkloadOption::new(
            "op",
            "Operations",
            OptionKind::Value("NAME[,NAME]"),
            Described("all"),
            "Any of compile, timer, dispatch, batch, fma, copy, vadd, saxpy, sum, scan, create, upload, readback, matmul",
        )
        .prominent(),
        WorkloadOption::new(
            "matmul",
            "Matmul shapes",
            OptionKind::Value("N|MxNxK[,...]"),
            MATMUL_SIDES,
            "Sides of square matmuls, or any M x N x K",
        )
        .prominent(),
        WorkloadOption::new("n", "Vector lengths", OptionKind::Value("N[,N]"), VECTOR_LENGTHS, "Elements in the vector operations"),
        WorkloadOption::new("bytes", "Buffer bytes", OptionKind::Value("N[,N]"), BUFFER_BYTES, "Bytes to create, upload and read back"),
        WorkloadOption::new(
            "data",
            "Matmul data",
            OptionKind::Choice(Data::VARIANTS),
            Name(Data::Uniform.name()),
            "Matmul inputs: uniform, badly scaled by row, column and element, or skewed along k",
        ),
        WorkloadOption::new(
            "tile-sweep",
            "Matmul tile sweep",
            OptionKind::Choice(&["light", "full"]),
            Described("none"),
            "Sweep the tile sizes of the tuned matmul",
        )
        .prominent(),
    ],
    variants: &[
        Variant { name: "gpu", side: Side::Gpu, about: "The best f32 kernel for each operation" },
        Variant { name: "cpu", side: Side::Cpu, about: "Vector operations and matmul on all cores" },
        Variant { name: Method::Baseline.variant(), side: Side::Gpu, about: "The plain 16x16 matmul tile, and the three-pass scan" },
        Variant { name: Method::F16.variant(), side: Side::Gpu, about: "Matmul of f16 inputs with f32 sums, on cooperative matrices" },
        Variant { name: Method::F16x3.variant(), side: Side::Gpu, about: "Matmul at f32 accuracy from three f16 products" },
        Variant { name: SINGLE_PASS, side: Side::Gpu, about: "The single-pass scan, even where gpu would not choose it" },
    ],
    metrics: &[
        Metric::new("wall_seconds", "submit to done", "s", Better::Lower),
        Metric::new("timer_resolution", "resolution", "s", Better::Neither),
        Metric::new("rms_error", "rms error", "", Better::Lower).of_accuracy(),
        Metric::new("max_error", "max error", "", Better::Lower).of_accuracy(),
    ],
    roles: ROLES,
    in_suite: true, has_users_kernels: false,
};

const ROLES: Roles = Roles {
    axes: &[
        ("op", AxisRole::Job),
        ("n", AxisRole::Size),
        ("batch", AxisRole::Size),
        ("m", AxisRole::Problem),
        ("k", AxisRole::Problem),
        ("bytes", AxisRole::Problem),
        ("data", AxisRole::Problem),
        ("kind", AxisRole::Problem),
        ("threads", AxisRole::Problem),
        (matmul::TILE_PARAMETERS[0], AxisRole::Tunable),
        (matmul::TILE_PARAMETERS[1], AxisRole::Tunable),
        (matmul::TILE_PARAMETERS[2], AxisRole::Tunable),
        (matmul::TILE_PARAMETERS[3], AxisRole::Tunable),
        (matmul::TILE_PARAMETERS[4], AxisRole::Tunable),
    ],
    main_gpu: Some("gpu"),
    cpu_baseline: Some("cpu"),
    bases: &[Basis::new("wall_seconds", "without transfers")],
};

impl Declared for Primitives {
    fn declaration(&self) -> &'static Declaration {
        &DECLARATION
    }
}

impl Workload for Primitives {
    fn open(&self, request: &Request<'_>) -> Result<Box<dyn Session>> {
        Ok(Box::new(session::PrimitivesSession::open(request)?))
    }

    fn shaders(&self) -> Result<Vec<Shader>> {
        let mut lists = Vec::new();
        for arithmetic in peak::MEASURED {
            lists.push(peak::Peak::new(arithmetic, true).dispatch_list()?);
        }
        for op in Op::ALL.into_iter().filter(|op| op.is_vector()) {
            for scheme in [false, true].map(|single_pass| Scheme { reads: 16, single_pass }) {
                lists.push(vector::dispatch_list(
                    vector::Problem { op, n: 1 << 20, batch: 1 },
                    scheme,
                )?);
            }
        }
        let target = TargetAdapter { software: false, workgroup_bytes: 48 << 10 };
        for method in Method::ALL.into_iter().filter(|method| *method != Method::Cpu) {
            for shape in [Shape::square(4096), Shape { m: 7, n: 33, k: 9999 }] {
                lists.push(matmul::dispatch_list(method, shape, None, target)?);
            }
        }
        let shaders = lists.into_iter().flat_map(DispatchList::into_shaders);
        Ok(shaders.chain([overhead::shader(256, 1)?]).collect())
    }
}

impl Presenter for Primitives {
    fn figures(&self, cases: &Selection<'_>) -> Vec<Figure> {
        figures::of(cases)
    }

    fn findings(&self, cases: &Selection<'_>) -> Vec<String> {
        findings::of(cases)
    }
}

fn poison(output: &mut [f32]) {
    output.par_chunks_mut(1 << 16).for_each(|block| block.fill(f32::NAN));
}

fn hash_inputs(inputs: [&[f32]; 2]) -> String {
    let [first, second] = inputs.map(|values| move || files::hash(bytemuck::cast_slice(values)));
    let (first, second) = rayon::join(first, second);
    files::hash((first + &second).as_bytes())
}
