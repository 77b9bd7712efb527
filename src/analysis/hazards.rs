//! The simulator's findings over many cases, folded and put into words.

use indexmap::IndexMap;

use crate::base::units;
use crate::report::{CaseKey, Coverage, Hazard, HazardCheck, HazardKind, Selection, Severity};

/// One fault, and the cases that have it.
#[derive(Clone)]
pub(crate) struct Fault {
    /// As the first of those cases has it.
    pub hazard: Hazard,
    pub first: (usize, CaseKey),
    pub cases: usize,
}

#[derive(Clone, Default)]
pub(crate) struct HazardSummary {
    /// Errors come first.
    pub faults: Vec<Fault>,
    pub coverage: Coverage,
    /// The cases that were checked, and those of them in full.
    pub cases: usize,
    whole: usize,
}

impl HazardSummary {
    /// Each check comes with its case's index and key.
    pub(crate) fn of<'a>(
        checks: impl Iterator<Item = (usize, &'a CaseKey, &'a HazardCheck)>,
    ) -> Self {
        let (mut summary, mut faults) = (Self::default(), IndexMap::new());
        for (index, key, check) in checks {
            summary.cases += 1;
            summary.whole += usize::from(check.is_whole());
            summary.coverage.checked += check.coverage.checked;
            summary.coverage.total = summary.coverage.total.saturating_add(check.coverage.total);
            for hazard in &check.findings {
                // Two kernels of a project may have files of one name.
                let identity = (key.kernel().map(|(_, name)| name.to_string()), hazard.identity());
                faults
                    .entry(identity)
                    .or_insert_with(|| Fault {
                        hazard: hazard.clone(),
                        first: (index, key.clone()),
                        cases: 0,
                    })
                    .cases += 1;
            }
        }
        summary.faults = faults.into_values().collect();
        summary.faults.sort_by_key(|fault| std::cmp::Reverse(fault.hazard.severity));
        summary
    }

    pub(crate) fn of_cases(cases: &Selection<'_>) -> Self {
        Self::of(
            cases
                .cases
                .iter()
                .filter_map(|(index, case)| Some((*index, &case.key, case.hazards.as_deref()?))),
        )
    }

    /// Such as "1 error and 2 warnings in 12 of 4,096 workgroups".
    pub(crate) fn outcome(&self) -> String {
        let (unchecked, found): (Vec<_>, Vec<_>) = self
            .faults
            .iter()
            .map(|it| &it.hazard)
            .partition(|it| it.kind == HazardKind::NotChecked);
        let count = |severity| {
            let count = found.iter().filter(|it| it.severity == severity).count();
            (count > 0).then(|| units::counted(count, severity.into()))
        };
        let counts =
            Vec::from_iter([Severity::Error, Severity::Warning].into_iter().filter_map(count))
                .join(" and ");
        match (counts.as_str(), self.coverage.checked) {
            ("", 0) => return "not checked".to_owned(),
            (_, 0) => return counts,
            _ => {}
        }
        let counts = if counts.is_empty() { "nothing found" } else { &counts };
        let rest = match (unchecked.is_empty(), self.cases, self.whole) {
            (false, ..) => ", and some parts not checked".to_owned(),
            (_, cases, whole) if whole > 0 && whole < cases => {
                format!(", with {} in full", units::counted(whole, "case"))
            }
            _ => String::new(),
        };
        format!("{counts} in {}{rest}", self.coverage)
    }
}

impl Fault {
    /// Such as "In 3 cases, first in …, 64 times."
    pub(crate) fn occurrence(&self) -> String {
        let times = match self.hazard.count {
            1 => String::new(),
            count => format!(", {} times", units::count(count)),
        };
        match self.cases {
            1 => format!("In {}{times}.", self.first.1),
            cases => {
                format!("In {}, first in {}{times}.", units::counted(cases, "case"), self.first.1)
            }
        }
    }
}
