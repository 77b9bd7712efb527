//! The similarity join: every pair of sparse rows whose cosine reaches a threshold.

mod corpus;
mod device;
mod dots;
mod figures;
mod findings;
mod index;
mod join;
mod join_trial;
mod listing;
pub(crate) mod pairs;
pub mod parity;
mod problem;
pub mod reference;
mod rows;
mod session;

use anyhow::Result;
pub use corpus::Corpus;
pub use join::Pair;
pub use listing::PairListing;
pub use problem::Problem;

use crate::analysis::Presenter;
use crate::analysis::figure::Figure;
use crate::base::units;
use crate::engine::{Request, Session, Workload};
use crate::report::OptionDefault::{self, Described, Real, ScaledSizes, Size};
use crate::report::OptionKind::{Choice, Input, Output, Value};
use crate::report::{
    AxisRole, Basis, Better, ByScale, Declaration, Declared, Metric, Roles, Selection, Side,
    Variant, WorkloadOption as Flag,
};
use crate::shader::Shader;

const ID: &str = "simjoin";
/// The values of the parameter `step`.
const JOIN: &str = "join";
const VERIFY: &str = "verify";

pub(crate) struct Simjoin;

const ROWS: OptionDefault = ScaledSizes(
    ByScale { gpu: &[200_000], gpu_quick: &[20_000], software: &[50_000], software_quick: &[4000] },
    |rows| format!("{} on a GPU", units::count(rows[0])),
);
const RANDOM_PAIRS: OptionDefault = ScaledSizes(
    ByScale {
        gpu: &[20_000_000],
        gpu_quick: &[1_000_000],
        software: &[1_000_000],
        software_quick: &[100_000],
    },
    |pairs| format!("{} million on a GPU", pairs[0] as f64 / 1e6),
);

static DECLARATION: Declaration = Declaration {
    id: ID,
    title: "Similarity join",
    summary: "Finds every pair of sparse rows whose cosine reaches a threshold, and proves that \
              the GPU gives the CPU's answer.",
    options: &[
        Flag::new(
            "input",
            "Corpus",
            Input(&["bin", "gz", "mtx", "npz", "svm", "svmlight", "libsvm", "txt"]),
            Described("generated"),
            "A binary corpus, a Matrix Market or svmlight file, or text with a document on each line",
        )
        .prominent(),
        Flag::new("threshold", "Thresholds", Value("T[,T]"), Real(0.8), "The least cosine that matches, in (0, 1]")
            .prominent(),
        Flag::new("npairs", "Random pairs", Value("P"), RANDOM_PAIRS, "Pairs for the verify step"),
        Flag::new("step", "Only", Choice(&[JOIN, VERIFY]), Described("both"), "Run only the whole join, or only the verify step"),
        Flag::new("labels", "Labels", Input(&["txt"]), Described("none"), "A label for each row, one on each line"),
        Flag::new("pairs", "Pairs file", Output(&["csv"]), Described("none"), "Write the pairs at the lowest threshold as i,j,score"),
        Flag::new("input-format", "Corpus format", Choice(corpus::FORMATS), Described("recognised"), "How to read the input"),
        Flag::new(
            "candidates",
            "Candidates on",
            Choice(&["cpu", "gpu"]),
            Described("the faster"),
            "Where the GPU variants generate their candidates",
        ),
        Flag::new("rows", "Rows", Value("N"), ROWS, "Rows of the generated corpus").prominent(),
        Flag::new("row-length", "Row length", Value("N"), Size(12), "Words drawn for a generated row, on average"),
        Flag::new("vocabulary", "Vocabulary", Value("N"), Described("twice the rows"), "Dimensions of the generated corpus"),
    ],
    variants: &[
        Variant { name: "cpu", side: Side::Cpu, about: "On every core; the join is exact" },
        Variant {
            name: "gpu",
            side: Side::Gpu,
            about: "The join filters in f32 with a proven margin, and rescores in f64",
        },
        Variant { name: "gpu-f32", side: Side::Gpu, about: "The join in f32 throughout" },
        Variant { name: "cpu-serial", side: Side::Cpu, about: "The verify step on one core" },
        Variant { name: "gpu-upload", side: Side::Gpu, about: "The verify step with the upload of its pairs" },
    ],
    metrics: &[
        Metric::new("pairs", "pairs", "", Better::Neither),
        Metric::new("candidates", "candidate pairs", "", Better::Lower),
        Metric::new("pairs_dropped", "dropped", "", Better::Lower),
        Metric::new("pairs_added", "added", "", Better::Lower),
        Metric::new("differing_share", "differing", "%", Better::Lower).of_accuracy(),
        Metric::new("score_gap", "score gap", "", Better::Lower).of_accuracy(),
        Metric::new("dot_error", "error", "", Better::Lower).of_accuracy(),
        Metric::new("cpu_difference", "from CPU", "", Better::Neither),
    ],
    roles: ROLES,
    in_suite: true, has_users_kernels: false,
};

const ROLES: Roles = Roles {
    axes: &[
        ("step", AxisRole::Job),
        ("rows", AxisRole::Size),
        ("npairs", AxisRole::Size),
        ("threshold", AxisRole::Problem),
    ],
    main_gpu: Some("gpu"),
    cpu_baseline: Some("cpu"),
    bases: &[
        Basis::new("seconds", "host to host").for_job(JOIN).of("the join"),
        Basis::new("seconds", "without transfers").for_job(VERIFY).of("the verify step"),
    ],
};

impl Declared for Simjoin {
    fn declaration(&self) -> &'static Declaration {
        &DECLARATION
    }
}

impl Workload for Simjoin {
    fn open(&self, request: &Request<'_>) -> Result<Box<dyn Session>> {
        Ok(Box::new(session::SimjoinSession::open(request)?))
    }

    fn shaders(&self) -> Result<Vec<Shader>> {
        Ok(vec![
            device::dots_shader(false)?,
            device::dots_shader(true)?,
            device::candidates_shader()?,
        ])
    }
}

impl Presenter for Simjoin {
    fn figures(&self, cases: &Selection<'_>) -> Vec<Figure> {
        figures::all(cases)
    }

    fn findings(&self, cases: &Selection<'_>) -> Vec<String> {
        findings::all(cases)
    }
}

/// The cases of the whole join at each threshold, highest first.
pub(crate) fn by_threshold<'a>(cases: &Selection<'a>) -> Vec<(f64, Selection<'a>)> {
    let mut thresholds: Vec<_> =
        cases.iter().filter_map(|case| case.key.number("threshold")).collect();
    thresholds.sort_by(|a, b| b.total_cmp(a));
    thresholds.dedup();
    let at = |t| (t, cases.filter(|case| case.key.number("threshold") == Some(t)));
    thresholds.into_iter().map(at).collect()
}

/// The cases of the verify step.
fn verify_step<'a>(cases: &Selection<'a>) -> Selection<'a> {
    cases.filter(|case| case.key.params.contains_key("npairs"))
}
