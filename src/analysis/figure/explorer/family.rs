//! Cases that share their parameter names, and what there is to plot of them.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use crate::analysis::figure::slice::{Steps, VARIANT, value_of, varying};
use crate::report::{Case, CaseKey, Metric, OVERHEAD_METRICS, Selection, Value};

/// How many cases are looked at to learn a family's metrics and shape.
const CASES_SAMPLED: usize = 512;
const USUAL_SIZES: &[&str] =
    &["n", "size", "elements", "length", "count", "batch", "problem", "problem_size", "shape"];
/// Other tools often record no work, so more names are taken to set their problems apart.
const IMPORTED_SIZES: &[&str] = &["m", "k", "d", "bytes", "t", "type", "dtype", "precision"];

#[derive(Clone, Debug, PartialEq)]
pub struct Dimension {
    pub name: String,
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Family {
    /// The name of the variant, where there is only one and it has a name.
    pub variant: Option<String>,
    parameters: Vec<String>,
    /// The parameters that vary, and the variant if it does.
    pub dimensions: Vec<Dimension>,
    /// The headline first.
    pub metrics: Vec<Metric>,
    pub count: usize,
    /// Parameters that only restate others, such as an id.
    pub(super) aliases: Vec<String>,
    /// Parameters that change how much work a case is, so that their values are no rivals.
    pub(super) sizes: Vec<String>,
}

impl Family {
    /// The largest first.
    pub fn all_of(cases: &Selection<'_>) -> Vec<Self> {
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
        let mut families: Vec<_> = groups.par_iter().map(|group| Self::of(cases, group)).collect();
        families.sort_by_key(|family| Reverse(family.count));
        families
    }

    fn of(all: &Selection<'_>, cases: &[&Case]) -> Self {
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

        let declared = sample.first().and_then(|case| case.detail::<Vec<String>>(super::SIZES));
        let declared = declared.filter(|sizes| !sizes.is_empty());
        let first = &cases[0].key;
        let is_import = all.report.header.imported_from.is_some();
        // The only variant of a built-in workload goes without saying.
        let is_named = !first.variant.is_empty()
            && crate::app::declaration(&first.workload).is_none()
            && dimensions.iter().all(|d| d.name != VARIANT);
        let named = |keep: &dyn Fn(&Dimension) -> bool| {
            dimensions.iter().filter(|dimension| keep(dimension)).map(|d| d.name.clone()).collect()
        };
        Self {
            variant: is_named.then(|| first.variant.clone()),
            parameters: first.params.keys().cloned().collect(),
            aliases: named(&|dimension| is_alias(dimension, &dimensions, cases)),
            sizes: declared.unwrap_or_else(|| {
                named(&|dimension| {
                    is_import && has_name(&dimension.name, IMPORTED_SIZES)
                        || is_size(dimension, &sample)
                })
            }),
            dimensions,
            metrics,
            count: cases.len(),
        }
    }

    /// Its sizes, with those that are fixed here but may differ in a baseline, and the numbered
    /// arguments of which an imported file says nothing.
    pub(super) fn all_sizes(&self) -> Vec<String> {
        let is_size = |name: &&String| {
            self.sizes.contains(name)
                || self.dimension(name).is_none() && has_name(name, USUAL_SIZES)
                || name.strip_prefix("arg").is_some_and(|place| place.parse::<u8>().is_ok())
        };
        self.parameters.iter().filter(is_size).cloned().collect()
    }

    pub fn has(&self, key: &CaseKey) -> bool {
        let is_known = |name: &String| self.parameters.contains(name);
        key.params.len() == self.parameters.len() && key.params.keys().all(is_known)
    }

    /// Whether its cases have this parameter, whether or not it varies.
    pub fn knows(&self, name: &str) -> bool {
        name == VARIANT || self.parameters.iter().any(|known| known == name)
    }

    /// A few words that tell it from the others.
    pub fn label(&self) -> String {
        match (&self.variant, self.parameters.join(", ")) {
            (Some(variant), parameters) if parameters.is_empty() => variant.clone(),
            (Some(variant), parameters) => format!("{variant} ({parameters})"),
            (None, parameters) if parameters.is_empty() => "no parameters".to_owned(),
            (None, parameters) => parameters,
        }
    }

    pub fn dimension(&self, name: &str) -> Option<&Dimension> {
        self.dimensions.iter().find(|dimension| dimension.name == name)
    }

    /// A metric by its name or label, in any letter case.
    pub fn metric(&self, wanted: &str) -> Result<&Metric> {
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

fn has_name(parameter: &str, names: &[&str]) -> bool {
    names.iter().any(|name| parameter.eq_ignore_ascii_case(name))
}

/// Whether its name is a usual one for a size, or the work that cases record follows from it.
fn is_size(dimension: &Dimension, sample: &[&Case]) -> bool {
    let work = |case: &Case| [case.work.flops, case.work.bytes, case.work.items];
    let mut by_value = IndexMap::new();
    let follows = sample.iter().all(|case| {
        *by_value.entry(value_of(&case.key, &dimension.name)).or_insert(work(case)) == work(case)
    });
    let differs = by_value.values().any(|amounts| *amounts != by_value[0]);
    has_name(&dimension.name, USUAL_SIZES) || follows && differs
}
