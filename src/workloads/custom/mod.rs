//! Sweeps a user's own shader, in a child process. `docs/custom-kernels.md` describes it.

mod child;
mod contents;
mod device;
mod draft;
pub mod edits;
pub(crate) mod examples;
mod expression;
mod fingerprint;
mod layout;
mod limits;
mod picture;
mod protocol;
mod serve;
mod session;
mod setup;
mod source;
mod spec;
mod summary;
mod tolerance;
mod verify;

use anyhow::Result;
pub use child::CHILD_PROGRAM;
pub(crate) use draft::spec_for;
use indexmap::IndexMap;
pub(crate) use serve::serve;

use super::primitives::roofline;
use crate::analysis::Presenter;
use crate::analysis::figure::explorer::{self, Family};
use crate::analysis::figure::ranking::Ranking;
use crate::analysis::figure::{Figure, slice};
use crate::base::units;
use crate::engine::{Request, Session, Workload};
use crate::report::OptionDefault::{Absent, Described};
use crate::report::{
    Better, CaseKey, Declaration, Declared, Metric, OptionKind, Roles, Selection, Side, Variant,
    WorkloadOption,
};
use crate::shader::Shader;

pub(crate) const ID: &str = "custom";
const VARIANT: &str = "gpu";

pub(crate) struct Custom;

static DECLARATION: Declaration = Declaration {
    id: ID,
    title: "Your kernel",
    summary: "Sweeps, verifies and times a WGSL file of your own, as a short TOML spec describes it.",
    options: &[
        WorkloadOption::new(
            "spec",
            "Spec",
            OptionKind::Input(&["toml"]),
            Absent,
            "The TOML file that names the shader, its parameters and its buffers",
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
    ],
    variants: &[Variant { name: VARIANT, side: Side::Gpu, about: "The spec's kernel" }],
    metrics: &[
        // Its size depends on the data's, so Compare judges the fingerprints' relative errors.
        Metric::new("largest_error", "largest error", "", Better::Lower),
        Metric::new("written", "output written", "%", Better::Higher).of_accuracy(),
    ],
    // Each spec has its own parameters, and its cases say which of them are sizes.
    roles: Roles { main_gpu: Some(VARIANT), ..Roles::NONE },
    in_suite: false,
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
}

impl Presenter for Custom {
    fn figures(&self, cases: &Selection<'_>) -> Vec<Figure> {
        let mut figures = explorer::figures(Some(&DECLARATION), cases, None);
        figures.extend(roofline::of(&[cases.report]));
        figures
    }

    fn findings(&self, cases: &Selection<'_>) -> Vec<String> {
        let mut findings = Vec::from_iter(fastest(cases));
        let planned = cases.report.header.planned.len();
        if cases.report.complete && cases.cases.len() < planned {
            let [tried, all] = [cases.cases.len(), planned].map(units::count);
            findings.push(format!("the time budget reached {tried} of {all} configurations"));
        }
        findings
    }
}

/// The timed cases of the last problem that has any, which is usually the largest.
pub(crate) fn ranking<'a>(cases: &Selection<'a>) -> Option<Ranking<'a>> {
    let family = Family::all_of(Some(&DECLARATION), cases).into_iter().next()?;
    let mut problems = IndexMap::<Vec<_>, Vec<_>>::new();
    for &(id, case) in &cases.cases {
        let sizes = case.key.params.iter().filter(|(name, _)| family.sets_apart(name));
        problems.entry(sizes.collect()).or_default().push((id, case));
    }
    let time = cases.report.metric("seconds");
    let mut rankings = problems.into_values().map(|rivals| Ranking::of(rivals, &time));
    rankings.rfind(|ranking| !ranking.order.is_empty())
}

fn fastest(cases: &Selection<'_>) -> Option<String> {
    let ranking = ranking(cases)?;
    let (best, worst) = (ranking.best()?, ranking.order.last()?);
    let varying = slice::varying(cases.iter().map(|case| &case.key));
    let CaseKey { params, .. } = &best.case.key;
    let setting = |name: &String| Some(format!("{name} = {}", params.get(name)?));
    let settings: Vec<_> = varying.iter().filter_map(setting).collect();
    let rates = [("bandwidth", "B/s"), ("flop_rate", "FLOP/s")].into_iter();
    let rates =
        rates.filter_map(|(name, unit)| Some(units::quantity(best.case.metric(name)?, unit)));
    let speed: Vec<_> = std::iter::once(units::quantity(best.value, "s")).chain(rates).collect();
    let speed = speed.join(", ");
    if ranking.order.len() == 1 {
        let subject = if settings.is_empty() { "It".to_owned() } else { settings.join(", ") };
        return Some(format!("{subject} takes {speed}"));
    }
    let (settings, ties) = (settings.join(", "), ranking.ties().count());
    if ranking.ties().any(|tied| tied.id == worst.id) {
        return Some(format!("{settings} takes {speed}, and the slowest is within noise of that"));
    }
    let lead = units::quantity(ranking.factor(worst.value), "x");
    let ties = if ties == 0 { String::new() } else { format!(", tied with {ties} more") };
    let so_far = if cases.has_pending() { " so far" } else { "" };
    Some(format!("{settings} is fastest{so_far}{ties}: {speed}, {lead} the slowest's speed"))
}
