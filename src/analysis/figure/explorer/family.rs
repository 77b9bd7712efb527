//! Cases that share their parameter names, and what there is to plot of them.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use crate::analysis::figure::slice::{Steps, VARIANT, value_of, varying};
use crate::analysis::guess;
use crate::report::{
    AxisRole, Case, CaseKey, Declaration, Metric, OVERHEAD_METRICS, Roles, Selection, Value,
};

/// How many cases are looked at to learn a family's metrics and shape.
const CASES_SAMPLED: usize = 512;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dimension {
    pub name: String,
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Family {
    /// The name of the variant, where there is only one and it has a name.
    pub variant: Option<String>,
    parameters: Vec<String>,
    /// The parameters that vary, and the variant if it does.
    pub(crate) dimensions: Vec<Dimension>,
    /// The headline first.
    pub metrics: Vec<Metric>,
    pub count: usize,
    /// The parameter that names a user's kernel.
    pub(super) kernel: Option<&'static str>,
    /// Parameters that only restate others, such as an id.
    pub(super) aliases: Vec<String>,
    /// Parameters that change how much work a case is, so that their values are no alternatives.
    pub(super) sizes: Vec<String>,
    /// Those, with the sizes that are fixed here but may differ in a baseline, and the numbered
    /// arguments of which an imported file says nothing.
    pub(super) possible_sizes: Vec<String>,
}

impl Family {
    /// The largest first. `declaration` is that of the cases' workload, if it has one.
    pub fn all_of(declaration: Option<&Declaration>, cases: &Selection<'_>) -> Vec<Self> {
        let mut groups = IndexMap::<Vec<&String>, Vec<&Case>>::new();
        let mut last = 0;
        for case in cases.iter() {
            let names = case.key.params.keys();
            let first_of_last = groups.get_index(last).map(|(_, cases)| cases[0]);
            if first_of_last.is_none_or(|first| !first.key.params.keys().eq(names.clone())) {
                let mut names: Vec<_> = names.collect();
                names.sort();
                let entry = groups.entry(names);
                last = entry.index();
                entry.or_default();
            }
            groups[last].push(case);
        }
        let groups: Vec<_> = groups.into_values().collect();
        let mut families: Vec<_> =
            groups.par_iter().map(|group| Self::of(declaration, cases, group)).collect();
        families.sort_by_key(|family| Reverse(family.count));
        families
    }

    fn of(declaration: Option<&Declaration>, all: &Selection<'_>, cases: &[&Case]) -> Self {
        let keys = || cases.iter().map(|case| &case.key);
        let dimension = |name: String| Dimension {
            values: Steps::of(keys(), &name).values.into_iter().flatten().collect(),
            name,
        };
        let dimensions: Vec<_> = varying(keys()).into_par_iter().map(dimension).collect();
        let ok: Vec<_> = cases.iter().copied().filter(|case| case.is_ok()).collect();
        let sample: Vec<_> = ok.iter().copied().step_by(1 + ok.len() / CASES_SAMPLED).collect();
        let mut names = IndexSet::new();
        if sample.is_empty() || sample.iter().any(|case| case.seconds().is_some()) {
            names.insert("seconds".to_owned());
        }
        names.extend(sample.iter().flat_map(|case| case.metrics().into_keys()));
        let mut metrics: Vec<_> = names.iter().map(|name| all.report.metric(name)).collect();
        metrics.sort_by_key(|metric| OVERHEAD_METRICS.contains(&metric.name.as_ref()));
        metrics.extend(metrics.is_empty().then(|| all.report.metric("seconds")));

        let first = &cases[0].key;
        let roles = declaration.map_or(&Roles::NONE, |declaration| &declaration.roles);
        let is_import = all.report.header.imported_from.is_some();
        // The only variant of a built-in workload goes without saying.
        let is_named = !first.variant.is_empty()
            && declaration.is_none()
            && dimensions.iter().all(|d| d.name != VARIANT);
        let named = |keep: &dyn Fn(&Dimension) -> bool| -> Vec<_> {
            dimensions.iter().filter(|dimension| keep(dimension)).map(|d| d.name.clone()).collect()
        };
        let sizes = match sample.first() {
            Some(case) if !case.sizes.is_empty() => case.sizes.clone(),
            _ => named(&|Dimension { name, .. }| {
                is_size_by_name(roles, name)
                    || is_import && guess::is_imported_size(name)
                    || roles.of_axis(name) != Some(AxisRole::Tunable)
                        && determines_work(name, &sample)
            }),
        };
        let kernel =
            declaration.filter(|it| it.has_users_kernels).and(first.kernel()).map(|(name, _)| name);
        let may_be_size = |name: &&String| {
            let is_fixed = dimensions.iter().all(|dimension| dimension.name != **name);
            sizes.contains(name)
                || is_fixed && is_size_by_name(roles, name)
                || guess::is_unnamed(name)
        };
        Self {
            variant: is_named.then(|| first.variant.clone()),
            parameters: first.params.keys().cloned().collect(),
            aliases: named(&|dimension| {
                Some(&*dimension.name) != kernel && is_alias(dimension, &dimensions, cases)
            }),
            kernel,
            possible_sizes: first.params.keys().filter(may_be_size).cloned().collect(),
            sizes,
            dimensions,
            metrics,
            count: cases.len(),
        }
    }

    pub(crate) fn has(&self, key: &CaseKey) -> bool {
        let is_known = |name: &String| self.parameters.contains(name);
        key.params.len() == self.parameters.len() && key.params.keys().all(is_known)
    }

    /// Whether its cases have this parameter, whether or not it varies.
    pub(crate) fn knows(&self, name: &str) -> bool {
        name == VARIANT || self.parameters.iter().any(|known| known == name)
    }

    /// A few words that tell it from the others.
    pub(crate) fn label(&self) -> String {
        match (&self.variant, self.parameters.join(", ")) {
            (Some(variant), parameters) if parameters.is_empty() => variant.clone(),
            (Some(variant), parameters) => format!("{variant} ({parameters})"),
            (None, parameters) if parameters.is_empty() => "no parameters".to_owned(),
            (None, parameters) => parameters,
        }
    }

    pub(crate) fn dimension(&self, name: &str) -> Option<&Dimension> {
        self.dimensions.iter().find(|dimension| dimension.name == name)
    }

    /// A metric by its name or label, in any letter case.
    pub(crate) fn metric(&self, wanted: &str) -> Result<&Metric> {
        let matches = |name: &str| name.eq_ignore_ascii_case(wanted);
        let named = self.metrics.iter().find(|metric| matches(&metric.name));
        named.or_else(|| self.metrics.iter().find(|metric| matches(&metric.label))).with_context(
            || {
                let names: Vec<_> =
                    self.metrics.iter().map(|metric| metric.name.as_ref()).collect();
                format!("there is no metric \"{wanted}\"; these cases have {}", names.join(", "))
            },
        )
    }
}

/// Whether it is a name that the other parameters already determine, with more values than any.
fn is_alias(dimension: &Dimension, all: &[Dimension], cases: &[&Case]) -> bool {
    let others = || all.iter().filter(|other| other.name != dimension.name);
    let is_text = dimension.values.iter().all(|value| matches!(value, Value::Text(_)));
    let is_finest = others().all(|other| other.values.len() < dimension.values.len());
    let mut seen = HashSet::new();
    is_text
        && is_finest
        && dimension.name != VARIANT
        && cases.iter().all(|case| {
            seen.insert(others().map(|other| value_of(&case.key, &other.name)).collect::<Vec<_>>())
        })
}

/// Whether the parameter is declared a size or, where no axis is declared, is named like one.
fn is_size_by_name(roles: &Roles, name: &str) -> bool {
    roles.of_axis(name) == Some(AxisRole::Size) || roles.axes.is_empty() && guess::is_size(name)
}

/// Whether the work that the cases record varies, and follows from this parameter alone.
fn determines_work(name: &str, sample: &[&Case]) -> bool {
    let work = |case: &Case| [case.work.flops, case.work.bytes, case.work.items];
    let mut by_value = IndexMap::new();
    let follows = sample
        .iter()
        .all(|case| *by_value.entry(value_of(&case.key, name)).or_insert(work(case)) == work(case));
    follows && by_value.values().any(|amounts| *amounts != by_value[0])
}
