//! How wrong and how fast each FFT is, with exact or learned twiddles.

pub mod accuracy;
pub mod checkpoint;
mod cpu;
mod figures;
mod findings;
pub mod gpu;
pub(crate) mod network;
mod numbers;
mod session;
pub mod signal;
mod sweep;
mod time_column;
pub mod training;
mod trial;
pub mod wav;

use anyhow::Result;
pub(crate) use figures::deviation_map;
use gpu::{Budget, FftPlan, Twiddles};
use sweep::{Method, PIVOT_N};

use crate::analysis::Presenter;
use crate::analysis::figure::Figure;
use crate::engine::{Request, Session, Workload};
use crate::gpu::picture::{Shading, picture_shader};
use crate::report::OptionDefault::{self, Absent, Described, Name, ScaledName, ScaledSizes};
use crate::report::{
    AxisRole, Basis, Better, ByScale, Declaration, Declared, Metric, OptionKind, Roles, Selection,
    Side, Variant, WorkloadOption,
};
use crate::shader::Shader;

pub(crate) struct Fft;

pub(crate) const ID: &str = "fft";
const RELATIVE_ERROR: &str = "relative_error";
const MAX_ERROR: &str = "max_error";
const ROUND_TRIP_ERROR: &str = "round_trip_error";
const NETWORK_ERROR: &str = "network_error";
/// The detail that holds the relative error past which a row is wrong.
const ERROR_BOUND: &str = "error_bound";

const fn variant(method: Method, side: Side, about: &'static str) -> Variant {
    Variant { name: method.name(), side, about }
}

const fn error(name: &'static str, label: &'static str) -> Metric {
    Metric::new(name, label, "", Better::Lower).of_accuracy()
}

const LENGTHS: OptionDefault = ScaledSizes(
    ByScale {
        gpu: &[
            16,
            64,
            256,
            1000,
            1009,
            PIVOT_N,
            4096,
            1 << 14,
            44_100,
            1 << 16,
            1 << 18,
            1 << 20,
            1 << 22,
        ],
        gpu_quick: &[64, 1009, PIVOT_N, 4096, 1 << 16],
        software: &[16, 64, 256, 1000, 1009, PIVOT_N, 4096, 1 << 14, 1 << 16],
        software_quick: &[16, 256, 1009, PIVOT_N],
    },
    |_| "a sweep".to_owned(),
);
const POINTS: OptionDefault = ScaledSizes(
    ByScale {
        gpu: &[1 << 23],
        gpu_quick: &[1 << 21],
        software: &[1 << 17],
        software_quick: &[1 << 14],
    },
    |_| "suits the adapter".to_owned(),
);
const DIRECTION: OptionDefault = ScaledName(ByScale {
    gpu: "both",
    gpu_quick: "forward",
    software: "both",
    software_quick: "forward",
});

static DECLARATION: Declaration = Declaration {
    id: ID,
    title: "FFT accuracy",
    summary: "Times batches of FFTs and measures their error against f64, with exact or learned twiddles.",
    options: &[
        WorkloadOption::new(
            "n",
            "Length",
            OptionKind::Value("N[,N]"),
            LENGTHS,
            "Points in each transform, from 2 to 16777216; cuts a recording into frames",
        )
        .prominent(),
        WorkloadOption::new(
            "batch",
            "Batch",
            OptionKind::Value("N[,N]"),
            Described("fills --points"),
            "Rows transformed together; with --input, its leading rows",
        )
        .prominent(),
        WorkloadOption::new(
            "direction",
            "Direction",
            OptionKind::Choice(&["forward", "inverse", "both"]),
            DIRECTION,
            "The inverse is unnormalised. With --input, --output or --quick the default is forward",
        )
        .prominent(),
        WorkloadOption::new(
            "input",
            "Signal file",
            OptionKind::Input(&["npy", "npz", "csv", "wav"]),
            Absent,
            "Your own rows (.npy or CSV, batch x n, real or complex) or recording (.wav)",
        )
        .prominent(),
        WorkloadOption::new(
            "signal",
            "Signal",
            OptionKind::Value("NAME[,NAME]"),
            Name(signal::NOISE),
            "noise, impulse, tones, chirp, wide-range, or all",
        ),
        WorkloadOption::new(
            "samples",
            "Samples",
            OptionKind::Choice(&["complex", "real"]),
            Name("complex"),
            "Whether generated signals are complex or real",
        ),
        WorkloadOption::new(
            "points",
            "Points in all",
            OptionKind::Value("N"),
            POINTS,
            "Sets each length's batch so that the case holds about this many points",
        ),
        WorkloadOption::new(
            "weights",
            "Learned twiddles",
            OptionKind::Input(&["safetensors"]),
            Absent,
            "A checkpoint for the butterfly variants; it sets the length",
        ),
        WorkloadOption::new(
            "output",
            "Spectrum",
            OptionKind::Output(&["npy"]),
            Absent,
            "Write the verified spectrum, as batch x n complex64",
        ),
    ],
    variants: &[
        variant(Method::Cpu, Side::Cpu, "rustfft in f32, with the rows shared among the cores"),
        variant(Method::Gpu, Side::Gpu, "A Stockham FFT for any length, with twiddles from f64"),
        variant(Method::GpuSincos, Side::Gpu, "The same, with the shader's own sin and cos"),
        variant(Method::ButterflyCpu, Side::Cpu, "The radix-2 network, exact or with --weights"),
        variant(Method::ButterflyGpu, Side::Gpu, "That network on the GPU"),
    ],
    metrics: &[
        error(RELATIVE_ERROR, "relative error"),
        error(MAX_ERROR, "largest error"),
        error(ROUND_TRIP_ERROR, "round trip"),
        error(NETWORK_ERROR, "from f64 network"),
    ],
    roles: ROLES,
    in_suite: true,
    has_users_kernels: false,
};

const ROLES: Roles = Roles {
    axes: &[
        ("n", AxisRole::Size),
        ("batch", AxisRole::Size),
        ("direction", AxisRole::Problem),
        ("signal", AxisRole::Problem),
        ("samples", AxisRole::Problem),
        ("twiddles", AxisRole::Problem),
    ],
    main_gpu: Some(Method::Gpu.name()),
    cpu_baseline: Some(Method::Cpu.name()),
    bases: &[Basis::HOST_TO_HOST],
};

impl Declared for Fft {
    fn declaration(&self) -> &'static Declaration {
        &DECLARATION
    }
}

impl Workload for Fft {
    fn open(&self, request: &Request<'_>) -> Result<Box<dyn Session>> {
        Ok(Box::new(session::FftSession::open(request)?))
    }

    fn shaders(&self) -> Result<Vec<Shader>> {
        let error_map = trial::error_map_source(8, 8)?;
        let mut shaders = vec![picture_shader(&error_map, [8, 8], Shading::Colour)?];
        for (twiddles, real) in [(Twiddles::Tables, false), (Twiddles::Sincos, true)] {
            // Copied in and out, mixed radix, Rader, in pieces, Bluestein, and each over several passes.
            for n in [6, 360, 1009, 2048, 34, 8192, 4099] {
                shaders.extend(FftPlan::new(n, &Budget::PORTABLE).shaders(twiddles, real)?);
            }
            shaders.extend(gpu::butterfly::shaders(512, real)?);
        }
        Ok(shaders)
    }
}

impl Presenter for Fft {
    fn figures(&self, cases: &Selection<'_>) -> Vec<Figure> {
        figures::all(cases)
    }

    fn findings(&self, cases: &Selection<'_>) -> Vec<String> {
        findings::all(cases)
    }
}
