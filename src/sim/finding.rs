//! What the simulator finds, and how it words that.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use wgpu::naga::Span;

use super::program::{Address, Program, Space};
use super::shadow::Stamp;
use crate::report::{HazardKind, Severity};

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: HazardKind,
    pub severity: Severity,
    /// In the shader's text. A race has two.
    pub span: Span,
    pub other_span: Option<Span>,
    pub message: String,
    pub cure: &'static str,
    /// How often it happened.
    pub count: u64,
    /// Whether other sizes or contents of the resources might cure it.
    pub follows_inputs: bool,
}

impl Finding {
    pub(super) fn new(
        kind: HazardKind,
        severity: Severity,
        span: Span,
        cure: &'static str,
    ) -> Self {
        Self {
            kind,
            severity,
            span,
            other_span: None,
            message: String::new(),
            cure,
            count: 1,
            follows_inputs: false,
        }
    }

    /// Whether a GPU might never finish the kernel.
    pub(crate) fn may_hang(&self) -> bool {
        self.severity == Severity::Error
            && matches!(self.kind, HazardKind::EndlessLoop | HazardKind::BarrierDivergence)
    }

    pub(super) fn not_checked(span: Span, why: impl Into<String>) -> Self {
        Self {
            message: why.into(),
            ..Self::new(HazardKind::NotChecked, Severity::Warning, span, "")
        }
    }
}

pub(super) fn start_of(span: Span) -> usize {
    span.to_range().map_or(usize::MAX, |range| range.start)
}

/// Repeats are folded into the first.
#[derive(Default)]
pub(super) struct Findings(IndexMap<(HazardKind, Severity, usize, usize), Finding, FxBuildHasher>);

impl Findings {
    /// Only a finding that is new gets its message.
    pub(super) fn add_with(&mut self, finding: Finding, message: impl FnOnce() -> String) {
        let (one, other) =
            (start_of(finding.span), start_of(finding.other_span.unwrap_or(finding.span)));
        let entry = self.0.entry((finding.kind, finding.severity, one.min(other), one.max(other)));
        entry
            .and_modify(|known| known.count += finding.count)
            .or_insert_with(|| Finding { message: message(), ..finding });
    }

    pub(super) fn add(&mut self, mut finding: Finding) {
        let message = std::mem::take(&mut finding.message);
        self.add_with(finding, || message);
    }

    pub(super) fn absorb(&mut self, other: Self) {
        other.0.into_values().for_each(|finding| self.add(finding));
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        self.0.values_mut()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.0.values()
    }
}

/// The coordinates of an index into a box.
pub(super) fn coordinates(index: u64, sides: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = sides.map(u64::from);
    [index % width, index / width % height, index / width / height].map(|it| it as u32)
}

/// As many coordinates as the box has axes.
pub(super) fn name_in(index: u64, sides: [u32; 3]) -> String {
    match (coordinates(index, sides), sides) {
        ([x, ..], [_, 1, 1]) => x.to_string(),
        ([x, y, _], [_, _, 1]) => format!("({x}, {y})"),
        ([x, y, z], _) => format!("({x}, {y}, {z})"),
    }
}

impl Address {
    /// The first `end` bytes of the path, with these indices.
    pub(super) fn spelt(&self, end: usize, value: impl Fn(usize) -> i64) -> String {
        let mut text = self.path[..end].to_owned();
        for (at, index) in
            self.indices.iter().enumerate().rev().filter(|(_, index)| index.position <= end)
        {
            text.insert_str(index.position, &value(at).to_string());
        }
        text
    }

    /// The path that leads to a byte.
    pub(super) fn spelt_at(&self, address: u32) -> String {
        let value = |at: usize| {
            let mut strides =
                Vec::from_iter(self.indices.iter().map(|index| index.stride).zip(0..));
            // Of two with one stride, the outer array has the whole of the inner as an element.
            strides.sort_by_key(|(stride, at)| {
                (std::cmp::Reverse(*stride), self.indices[*at].length == 1)
            });
            let outer = strides.iter().take_while(|(_, other)| *other != at);
            outer.fold(address.saturating_sub(self.offset), |rest, (stride, _)| rest % stride)
                / self.indices[at].stride
        };
        self.spelt(self.path.len(), |at| value(at).into())
    }
}

/// One of the two sides of a race.
#[derive(Clone, Copy)]
pub(super) struct Party {
    pub stamp: Stamp,
    pub writes: bool,
    pub group: u64,
}

/// Two accesses to one place, with nothing to order them.
pub(super) struct Race {
    pub memory: usize,
    pub address: u32,
    /// The one that ran later here comes first.
    pub parties: [Party; 2],
    /// Whether both wrote the same value.
    pub is_uniform: bool,
}

impl Race {
    /// `grid` is the workgroups of the dispatch. Atomics do not race with each other.
    pub(super) fn report(&self, program: &Program, grid: [u32; 3], findings: &mut Findings) {
        let [later, earlier] = self.parties;
        let sites = self.parties.map(|party| &program.sites[party.stamp.site()]);
        if sites.iter().all(|site| site.is_atomic) {
            return;
        }
        let (memory, is_across) = (&program.memories[self.memory], later.group != earlier.group);
        if is_across && program.has_storage_atomics() && (memory.is_coherent || program.has_fences)
        {
            let why = "workgroups hand data to each other through coherent memory or fences, whose ordering is not simulated";
            return findings.add_with(Finding::not_checked(sites[0].span, ""), || why.to_owned());
        }
        let is_vector = sites.iter().any(|site| site.is_whole_vector);
        let is_harmless = self.is_uniform && !is_vector;
        let cure = match (memory.space, program.is_spirv) {
            _ if is_harmless => "Let only one thread write it.",
            _ if is_vector => "Write the whole vector from one thread, or keep scalars.",
            _ if is_across => {
                "No barrier orders workgroups: give each its own elements, use atomics, or split the pass in two."
            }
            _ if later.writes && earlier.writes && later.stamp.site() == earlier.stamp.site() => {
                "Give each thread its own element, or use atomics."
            }
            (Space::Workgroup { .. }, false) => "Put workgroupBarrier() between the two accesses.",
            (Space::Texture(_), false) => "Put textureBarrier() between the two accesses.",
            (_, false) => {
                "Put storageBarrier() between the two accesses; workgroupBarrier() does not order storage."
            }
            (Space::Workgroup { .. }, true) => "Put barrier() between the two accesses.",
            (_, true) => "Put memoryBarrier() and then barrier() between the two accesses.",
        };
        let severity = if is_harmless { Severity::Warning } else { Severity::Error };
        let finding = Finding {
            other_span: Some(sites[1].span),
            follows_inputs: memory.resource().is_some(),
            ..Finding::new(HazardKind::Race, severity, sites[0].span, cure)
        };
        findings.add_with(finding, || {
            let [one, other] = self.parties.map(|party| name_in(party.stamp.lane() as u64, program.workgroup_size));
            let [group, other_group] = self.parties.map(|party| name_in(party.group, grid));
            let [does, other_does] = self.parties.map(|party| if party.writes { "writes" } else { "reads" });
            let place = sites[0].address.spelt_at(self.address);
            let (whose, order) = match is_across {
                true => (format!(" of workgroup {other_group}"), ""),
                false => (String::new(), " with no barrier between"),
            };
            let note = match (is_harmless, is_vector) {
                (true, _) => "; both write the same value",
                (_, true) => "; a write to one component may rewrite the whole vector",
                _ => "",
            };
            format!("thread {one} of workgroup {group} {does} {place}, which thread {other}{whose} {other_does}{order}{note}")
        });
    }
}
