//! Simulates one configuration, and traces the findings to the user's own lines. This runs in the
//! child process.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::USUAL_SUBGROUP_SIZE;
use super::device::Outputs;
use super::list::ProgramList;
use super::program::Slot;
use super::setup::{Caches, Setup};
use super::source::SourceLine;
use super::spec::Spec;
use crate::base::outcome::Cancel;
use crate::gpu::list::SectionId;
use crate::report::{Hazard, HazardCheck, Params, Severity};
use crate::sim::{Fetch, Simulator};

/// The detail that has a case's [`Excerpts`].
pub(crate) const EXCERPTS: &str = "hazard_excerpts";
/// The lines on either side of a finding.
pub(crate) const EXCERPT_CONTEXT: usize = 3;
/// Unrolled code can repeat one fault on very many lines.
const MAX_FINDINGS: usize = 64;

/// The lines around findings, by file and number.
pub(crate) type Excerpts = BTreeMap<String, BTreeMap<usize, String>>;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Checked {
    pub check: HazardCheck,
    pub excerpts: Excerpts,
    pub may_hang: bool,
    /// Empty unless every workgroup was simulated.
    #[serde(skip)]
    pub outputs: Outputs,
}

/// Whether the contents only carry data from one pass to another, or are declared as scratch space.
fn is_scratch(setup: &Setup, name: &str) -> bool {
    let Some(output) = setup.outputs.iter().find(|output| output.name == name) else { return true };
    let slot = Slot::Contents(name.to_owned());
    let last = setup.kernel.dispatches.iter().rfind(|dispatch| dispatch.slots.contains(&slot));
    output.expected.is_none()
        && last.is_some_and(|last| !last.written.iter().any(|written| written == name))
}

/// Sets a configuration up and checks it, with no adapter.
pub(super) fn check_without_gpu(
    spec: &Spec,
    params: &Params,
    caches: &mut Caches,
    budget: u64,
) -> Result<Checked> {
    let setup = Setup::of(spec, spec.resolve(params), None, caches)?;
    check(spec, &setup, USUAL_SUBGROUP_SIZE, budget, None)
}

pub(super) fn check(
    spec: &Spec,
    setup: &Setup,
    subgroup_size: u32,
    budget: u64,
    fetch: Option<&mut Fetch<'_>>,
) -> Result<Checked> {
    let ProgramList { list, resources, passes, .. } =
        ProgramList::new(setup, &setup.kernel, &setup.kernel.shaders)?;
    // The parent cancels by ending this process.
    let mut simulator = Simulator::new(&list, subgroup_size, &Cancel::default());
    for (name, &id) in &resources {
        if let Some(initial) = &setup.contents[name].initial {
            simulator.write(id, &initial.bytes[..]);
        }
        if is_scratch(setup, name) {
            simulator.set_scratch(id);
        }
    }
    simulator.run(SectionId::MAIN, &[], budget, fetch)?;
    let mut found = Vec::from_iter(simulator.findings());
    found.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.severity));
    let (mut folded, mut excerpts) = (IndexMap::<_, Hazard>::new(), Excerpts::new());
    for (pass, finding) in found.into_iter().take(MAX_FINDINGS) {
        let source = &setup.kernel.sources[passes[&pass]];
        let [own, other] =
            [Some(finding.span), finding.other_span].map(|span| span.and_then(&source.locate));
        own.iter().chain(&other).for_each(|line| add_excerpt(&mut excerpts, line));
        let mut hazard = Hazard {
            kind: finding.kind,
            severity: finding.severity,
            file: own.as_ref().map_or(&source.name, |line| &line.text.name).clone(),
            line: own.map(|line| line.number),
            other_file: other.as_ref().map(|line| line.text.name.clone()),
            other_line: other.map(|line| line.number),
            message: finding.message.clone(),
            cure: finding.cure.to_owned(),
            count: finding.count,
        };
        if spec.is_guessed
            && !spec.is_verified()
            && hazard.is_error()
            && finding.follows_inputs
            && !finding.may_hang()
        {
            hazard.severity = Severity::Warning;
            hazard.cure = "Correct the spec's guesses, then remove its line `guessed`.".to_owned();
        }
        folded
            .entry(hazard.identity())
            .and_modify(|known| known.count += finding.count)
            .or_insert(hazard);
    }
    let mut findings = Vec::from_iter(folded.into_values());
    findings.sort_by_key(|hazard| !hazard.is_error());
    let check = HazardCheck { coverage: simulator.coverage(), findings };
    let outputs = setup.outputs.iter().filter(|_| check.is_whole());
    let outputs =
        outputs.map(|it| (it.name.clone(), simulator.read(resources[&it.name]).to_vec())).collect();
    Ok(Checked { check, excerpts, may_hang: simulator.may_hang(), outputs })
}

fn add_excerpt(excerpts: &mut Excerpts, SourceLine { text, number }: &SourceLine) {
    const LONGEST: usize = 240;
    let near = (1..)
        .zip(text.content.lines())
        .filter(|(other, _)| number.abs_diff(*other) <= EXCERPT_CONTEXT);
    excerpts
        .entry(text.name.clone())
        .or_default()
        .extend(near.map(|(number, line)| (number, line.chars().take(LONGEST).collect())));
}
