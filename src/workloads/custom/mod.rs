//! Sweeps a user's own shader, in a child process. `docs/custom-kernels.md` describes it.

mod check;
mod child;
mod command;
mod data;
mod device;
mod difference;
mod draft;
pub mod edits;
pub(crate) mod examples;
mod expression;
mod figures;
mod findings;
mod fingerprint;
mod hazards;
mod kernel_set;
mod limits;
mod list;
mod lru;
mod order;
mod picture;
mod program;
mod project;
mod protocol;
mod serve;
mod session;
mod setup;
mod shaders;
mod source;
mod spec;
mod standings;
mod summary;
mod sweep;
mod tolerance;
mod trial;
mod usage;
mod verify;

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
pub(crate) use check::check;
pub use child::CHILD_PROGRAM;
pub(crate) use child::{drop_spare, keep_spare};
pub(crate) use draft::spec_for;
pub(crate) use hazards::{EXCERPT_CONTEXT, EXCERPTS, Excerpts};
pub(crate) use project::is_project;
pub(crate) use serve::serve;
pub(crate) use source::EXTENSIONS;
pub(crate) use standings::fastest;

use crate::analysis::Presenter;
use crate::analysis::figure::Figure;
use crate::engine::{Request, Session, Workload};
use crate::report::OptionDefault::{Absent, Described};
use crate::report::{
    Better, CaseKey, Declaration, Declared, Metric, OptionKind, Report, Roles, Selection, Side,
    Variant, WorkloadOption,
};
use crate::shader::Shader;

pub(crate) const ID: &str = "custom";
/// That of a spec with only one implementation.
const VARIANT: &str = "gpu";
/// The detail that has the name of each of a case's passes.
const PASSES: &str = "passes";

/// What the simulator takes, unless the adapter has no such subgroups.
const USUAL_SUBGROUP_SIZE: u32 = 32;

/// The stage that a pass is timed as, and so its metric: `pass_1_seconds` for the first.
fn pass_stage(index: usize) -> &'static str {
    static STAGES: LazyLock<Vec<String>> =
        LazyLock::new(|| (1..=spec::MAX_PASSES).map(|number| format!("pass_{number}")).collect());
    &STAGES[index]
}

pub(crate) struct Custom;

static DECLARATION: Declaration = Declaration {
    id: ID,
    title: "Your kernel",
    summary: "Sweeps, verifies and times shaders of your own, as a short TOML spec describes them.",
    options: &[
        WorkloadOption::new(
            "spec",
            "Spec",
            OptionKind::Input(&["toml"]),
            Absent,
            "The TOML file that names the shader, its parameters and its bindings, or a folder of such files",
        )
        .prominent(),
        WorkloadOption::new(
            "where",
            "Only where",
            OptionKind::Value("EXPRESSION"),
            Described("every configuration"),
            "Runs only the configurations that meet this, such as \"TILE >= 16\"",
        )
        .prominent(),
        WorkloadOption::new(
            "budget",
            "Time budget, s",
            OptionKind::Value("SECONDS"),
            Described("none"),
            "Searches for the fastest configuration for this long, instead of running all",
        )
        .prominent(),
        WorkloadOption::new("no-check", "No hazard check", OptionKind::Switch, Absent, "Skips the search for races and out-of-bounds accesses"),
        WorkloadOption::new(
            "check-budget",
            "Check budget",
            OptionKind::Value("MILLIONS|all"),
            Described("automatic"),
            "The millions of operations that the hazard check may simulate for each configuration",
        ),
    ],
    variants: &[Variant { name: VARIANT, side: Side::Gpu, about: "The spec's kernel, unless the spec names its own variants" }],
    metrics: &[
        // Its size depends on the data's, so Compare judges the fingerprints' relative errors.
        Metric::new("largest_error", "largest error", "", Better::Lower),
        Metric::new("mismatched", "mismatches allowed", "%", Better::Lower),
        Metric::new("unchecked_seconds", "without runtime checks", "s", Better::Lower),
        Metric::new("written", "output written", "%", Better::Higher).of_accuracy(),
    ],
    // Each spec has its own parameters, and its cases say which of them are sizes.
    roles: Roles { main_gpu: Some(VARIANT), ..Roles::NONE },
    in_suite: false, has_users_kernels: true,
};

impl Declared for Custom {
    fn declaration(&self) -> &'static Declaration {
        &DECLARATION
    }
}

impl Workload for Custom {
    fn open(&self, request: &Request<'_>) -> Result<Box<dyn Session>> {
        Ok(Box::new(session::CustomSession::open(request)?))
    }

    fn shaders(&self) -> Result<Vec<Shader>> {
        Ok(Vec::new())
    }

    fn hash_input(&self, path: &Path) -> Result<String> {
        project::hash(path)
    }
}

impl Presenter for Custom {
    fn figures(&self, cases: &Selection<'_>) -> Vec<Figure> {
        figures::of(cases)
    }

    fn findings(&self, cases: &Selection<'_>) -> Vec<String> {
        findings::of(cases)
    }
}

/// Runs the request's only case, and writes its inputs, output and expected values into `folder`.
/// `earlier` is the result that the case is from, if it is from one.
pub(crate) fn export(
    request: &Request<'_>,
    earlier: Option<&Report>,
    folder: &Path,
) -> Result<CaseKey> {
    session::CustomSession::open(request)?.export(earlier, folder)
}
