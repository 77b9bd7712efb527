//! A spec's parameters, and the configurations that they span.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::Spec;
use crate::base::{files, units};
use crate::report::{Params, Value};
use crate::workloads::custom::expression::{self, Location};

/// The most configurations of one run, and the most that constraints may be tried on.
const MAX_CONFIGURATIONS: usize = 100_000;
const MAX_COMBINATIONS: f64 = 2e6;

pub(crate) struct Parameter {
    pub name: String,
    /// Whether its values are different problems, rather than rivals at one.
    pub is_size: bool,
    pub place: Location,
    values: Vec<Value>,
    quick_values: Option<Vec<Value>>,
    /// The real value behind each one that had an absolute path, which results must not hold.
    redacted: IndexMap<Value, Value>,
}

impl Parameter {
    pub(super) fn new(
        name: &str,
        is_size: bool,
        place: Location,
        mut values: Vec<Value>,
        mut quick_values: Option<Vec<Value>>,
    ) -> Self {
        let mut redacted = IndexMap::new();
        for value in values.iter_mut().chain(quick_values.iter_mut().flatten()) {
            let text = value.to_string();
            let short = files::redact_paths(&text);
            if short != text {
                let numbered = (2..).map(|number| format!("{short} {number}"));
                let mut names = std::iter::once(short.to_string()).chain(numbered).map(Value::Text);
                let is_free = |name: &Value| redacted.get(name).is_none_or(|real| real == value);
                let name = names.find(is_free).expect("the numbers do not end");
                redacted.insert(name.clone(), std::mem::replace(value, name));
            }
        }
        Self { name: name.to_owned(), is_size, place, values, quick_values, redacted }
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Value> {
        self.values.iter().chain(self.quick_values.iter().flatten())
    }
}

impl Spec {
    pub(crate) fn sizes(&self) -> Vec<String> {
        self.axes.iter().filter(|axis| axis.is_size).map(|axis| axis.name.clone()).collect()
    }

    /// The values that a case's parameters stand for. The kernel's name is not among them, and one
    /// that the case lacks has its first value.
    pub(crate) fn resolve(&self, params: &Params) -> Params {
        let real = |axis: &Parameter| {
            let value = params.get(&axis.name).unwrap_or(&axis.values[0]);
            (axis.name.clone(), axis.redacted.get(value).unwrap_or(value).clone())
        };
        self.axes.iter().map(real).collect()
    }

    /// Every combination that meets the constraints and is `wanted`, the last axis changing fastest.
    pub(crate) fn configurations(
        &self,
        quick: bool,
        wanted: impl Fn(&Params) -> Result<bool>,
    ) -> Result<Vec<Params>> {
        let values: Vec<_> = (self.axes.iter())
            .map(|axis| axis.quick_values.as_ref().filter(|_| quick).unwrap_or(&axis.values))
            .collect();
        let combinations: f64 = values.iter().map(|values| values.len() as f64).product();
        let name = &self.file_name;
        ensure!(
            combinations <= MAX_COMBINATIONS,
            "{name} has {} combinations of values, past the limit of {}",
            units::count(combinations as i64),
            units::count(MAX_COMBINATIONS as i64)
        );
        let mut kept = Vec::new();
        'combinations: for index in 0..combinations as usize {
            let mut stride = combinations as usize;
            let pick = |(axis, values): (&Parameter, &&Vec<Value>)| {
                stride /= values.len();
                (axis.name.clone(), values[index / stride % values.len()].clone())
            };
            let params: Params = self.axes.iter().zip(&values).map(pick).collect();
            let scope = expression::scope(&self.resolve(&params));
            for constraint in &self.constraints {
                if !constraint.holds(&scope)? {
                    continue 'combinations;
                }
            }
            if wanted(&params)? {
                ensure!(
                    kept.len() < MAX_CONFIGURATIONS,
                    "{name} has more than {} configurations; narrow it with constraints or --where",
                    units::count(MAX_CONFIGURATIONS)
                );
                kept.push(params);
            }
        }
        Ok(kept)
    }
}
