//! Sweeps the launch geometry of an image resize. `docs/tiles.md` describes it.

mod cpu;
mod figures;
mod geometry;
mod gpu;
mod image;
mod kernel;
mod options;
mod pictures;
mod problem;
mod rankings;
mod reference;
mod selector;
mod session;
mod taps;
mod trial;

pub use self::image::Images;
use anyhow::Result;
pub use geometry::{Goal, Strategy, Tier};
pub use problem::{Mode, Problem};
pub use reference::Reference;

use crate::analysis::Presenter;
use crate::analysis::figure::Figure;
use crate::engine::{Request, Session, Workload};
use crate::gpu::picture::{Shading, image_source, picture_shader};
use crate::report::OptionDefault::{Absent, Bool, Described, Name};
use crate::report::{
    AxisRole, Basis, Better, Declaration, Declared, Metric, OptionKind, Roles, Selection, Side,
    Variant, WorkloadOption,
};
use crate::shader::Shader;

const ID: &str = "tiles";

pub struct Tiles;

static DECLARATION: Declaration = Declaration {
    id: ID,
    title: "Tile sweep",
    summary: "Sweeps the launch geometry of an image resize, and finds where the good region is.",
    options: &[
        WorkloadOption::new(
            "tier",
            "Tier",
            OptionKind::Choice(Tier::NAMES),
            Name(Tier::Light.name()),
            "How many launch geometries to sweep: 22, 66 or 312 entries on a GPU",
        )
        .prominent(),
        WorkloadOption::new(
            "mode",
            "Mode",
            OptionKind::Choice(&Mode::CHOICES),
            Name(Mode::Bilinear.name()),
            "The filter; nearest-backward sums a gradient back to --size",
        )
        .prominent(),
        WorkloadOption::new(
            "input",
            "Image",
            OptionKind::Input(&["png", "jpg", "jpeg", "npy", "npz"]),
            Described("generated"),
            "A PNG, a JPEG, or an N x H x W x C .npy file",
        )
        .prominent(),
        WorkloadOption::new(
            "size",
            "Output size",
            OptionKind::Value("HxW[,HxW]"),
            Described("twice the input"),
            "The output's height and width",
        )
        .prominent(),
        WorkloadOption::new(
            "shape",
            "Input shape",
            OptionKind::Value("NxHxWxC[,..]"),
            Described("four standard ones"),
            "The shapes of generated inputs",
        ),
        WorkloadOption::new(
            "strategy",
            "Strategy",
            OptionKind::Value("ID[,ID]"),
            Described("the tier"),
            "Only these entries, such as in_place_p4_r2_c1, smem_p4_r2_c1 or maximize_throughput",
        ),
        WorkloadOption::new(
            "align-corners",
            "Align corners",
            OptionKind::Choice(&["true", "false"]),
            Bool(true),
            "Whether the corner pixels' centres coincide; the nearest modes ignore it",
        ),
        WorkloadOption::new(
            "output",
            "Output",
            OptionKind::Output(&["npy", "png"]),
            Absent,
            "Write the verified output",
        ),
    ],
    variants: &[
        Variant { name: "gpu", side: Side::Gpu, about: "the geometries on the GPU" },
        Variant {
            name: "cpu",
            side: Side::Cpu,
            about: "the geometries on the CPU; planes are threads",
        },
    ],
    metrics: &[Metric::new("max_error", "max error", "", Better::Lower).of_accuracy()],
    roles: ROLES,
    in_suite: true,
    has_users_kernels: false,
};

fn side_of(variant: &str) -> Result<Side> {
    Ok(DECLARATION.variant(variant)?.side)
}

const ROLES: Roles = Roles {
    axes: &[
        ("problem", AxisRole::Size),
        ("mode", AxisRole::Problem),
        ("align_corners", AxisRole::Problem),
        ("strategy", AxisRole::Tunable),
        ("staging", AxisRole::Tunable),
        ("planes", AxisRole::Tunable),
        ("rows", AxisRole::Tunable),
        ("cols", AxisRole::Tunable),
    ],
    main_gpu: Some("gpu"),
    cpu_baseline: Some("cpu"),
    bases: &[Basis::HOST_TO_HOST.of("the selector's picks")],
};

impl Declared for Tiles {
    fn declaration(&self) -> &'static Declaration {
        &DECLARATION
    }
}

impl Workload for Tiles {
    fn open(&self, request: &Request<'_>) -> Result<Box<dyn Session>> {
        Ok(Box::new(session::TilesSession::open(request)?))
    }

    fn shaders(&self) -> Result<Vec<Shader>> {
        let mut shaders = vec![gpu::difference_shader()?];
        for (mode, channels) in Mode::ALL.into_iter().zip([1, 2, 3, 4, 6, 1]) {
            for (size, staged_bytes) in [([90, 70], 0), ([30, 5], 4096)] {
                let problem = Problem::new([2, 40, 50, channels], size, mode, true)?;
                let lanes = kernel::Lanes::of(&problem, (32, 32), false);
                shaders.push(kernel::shader(
                    &taps::ResizePlan::new(problem),
                    lanes,
                    4,
                    staged_bytes,
                )?);
                let source = image_source(
                    problem.to.width,
                    channels,
                    (staged_bytes == 0).then_some([-3.0, 2.0]),
                )?;
                shaders.push(picture_shader(&source, [1, 1], Shading::Colour)?);
            }
        }
        Ok(shaders)
    }
}

impl Presenter for Tiles {
    fn figures(&self, cases: &Selection<'_>) -> Vec<Figure> {
        figures::figures(cases)
    }

    fn findings(&self, cases: &Selection<'_>) -> Vec<String> {
        figures::findings(cases)
    }
}
