//! Cutting cases along their parameters, for the heatmap and the explorer's charts.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};

use crate::base::units;
use crate::report::{Better, Case, CaseKey, Metric, Status, Value};

/// The variant can stand wherever a parameter can, under this name.
pub(crate) const VARIANT: &str = "variant";

pub(crate) fn value_of<'k>(key: &'k CaseKey, name: &str) -> Option<Cow<'k, Value>> {
    let variant = || (name == VARIANT).then(|| Cow::Owned(key.variant.as_str().into()));
    key.params.get(name).map(Cow::Borrowed).or_else(variant)
}

/// The parameters that take more than one value among the keys, with the variant last.
pub(crate) fn varying<'k>(keys: impl Iterator<Item = &'k CaseKey>) -> Vec<String> {
    let mut seen = IndexMap::<&String, (&Value, bool)>::new();
    let (mut first_variant, mut variant_varies) = (None, false);
    for key in keys {
        for (place, (name, value)) in key.params.iter().enumerate() {
            // Keys mostly list their parameters alike, which saves hashing the name.
            let (first, varies) = match seen.get_index(place) {
                Some((known, _)) if *known == name => &mut seen[place],
                _ => seen.entry(name).or_insert((value, false)),
            };
            *varies = *varies || *first != value;
        }
        variant_varies |= *first_variant.get_or_insert(&key.variant) != &key.variant;
    }
    let names = seen.into_iter().filter(|(_, (_, varies))| *varies).map(|(name, _)| name.clone());
    let mut names: IndexSet<_> = names.collect();
    names.extend(variant_varies.then(|| VARIANT.to_owned()));
    names.into_iter().collect()
}

/// Text speaks for itself; a number needs its parameter's name.
pub(crate) fn setting_text(name: &str, value: &Value) -> String {
    match value {
        Value::Text(text) if !text.is_empty() => text.clone(),
        _ => format!("{name} = {value}"),
    }
}

/// Only an `ok` case has a value.
pub(crate) fn measured(case: &Case, metric: &Metric) -> Option<f64> {
    case.is_ok().then(|| case.metric(&metric.name)).flatten()
}

/// How several cases that share a cell or a point become one value.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, clap::ValueEnum, strum::VariantArray,
)]
pub enum Reduce {
    #[default]
    Best,
    Median,
    Worst,
}

impl Reduce {
    pub(crate) fn name(self, better: Better) -> &'static str {
        match (self, better) {
            (Self::Median, _) => "median",
            (Self::Best, Better::Neither) => "least",
            (Self::Worst, Better::Neither) => "greatest",
            (Self::Best, _) => "best",
            (Self::Worst, _) => "worst",
        }
    }

    /// The item that the rule picks. It is always a real one, so that a click can open it.
    pub(crate) fn pick<T: Copy>(self, items: &mut [(f64, T)], better: Better) -> Option<(f64, T)> {
        let last = items.len().checked_sub(1)?;
        let place = [0, last / 2, last][self as usize];
        let order = |a: &(f64, T), b: &(f64, T)| match better {
            Better::Higher => b.0.total_cmp(&a.0),
            Better::Lower | Better::Neither => a.0.total_cmp(&b.0),
        };
        Some(*items.select_nth_unstable_by(place, order).1)
    }
}

/// The values of one parameter in order: numbers rising, then names as they first appear.
pub(crate) struct Steps {
    pub values: Vec<Option<Value>>,
    /// For each key, its place in `values`.
    places: Vec<usize>,
    /// How many neighbouring values share a step.
    pub merged: usize,
}

impl Steps {
    pub(crate) fn of<'k>(keys: impl Iterator<Item = &'k CaseKey>, name: &str) -> Self {
        let mut seen = IndexSet::new();
        let mut places: Vec<_> = keys.map(|key| seen.insert_full(value_of(key, name)).0).collect();
        let number = |index: usize| seen[index].as_deref().filter(|value| value.as_f64().is_some());
        let mut order: Vec<_> = (0..seen.len()).collect();
        order.sort_by_key(|&index| (number(index).is_none(), number(index)));
        let mut sorted_place = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &index)| sorted_place[index] = place);
        places.iter_mut().for_each(|place| *place = sorted_place[*place]);
        let values = order.iter().map(|&index| seen[index].as_deref().cloned()).collect();
        Self { values, places, merged: 1 }
    }

    /// Merges neighbours until there are no more than `most` steps.
    pub(crate) fn at_most(self, most: usize) -> Self {
        Self { merged: self.values.len().div_ceil(most).max(1), ..self }
    }

    pub(crate) fn count(&self) -> usize {
        self.values.len().div_ceil(self.merged)
    }

    /// The step of the `index`-th key.
    pub(crate) fn step(&self, index: usize) -> usize {
        self.places[index] / self.merged
    }

    pub(crate) fn labels(&self) -> Vec<String> {
        let text = |value: &Option<Value>| value.as_ref().map_or("none".into(), Value::to_string);
        let label = |values: &[Option<Value>]| match values {
            [first, .., last] => format!("{}–{}", text(first), text(last)),
            _ => text(&values[0]),
        };
        self.values.chunks(self.merged).map(label).collect()
    }
}

/// How many cases ended each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StatusCounts {
    pub ok: usize,
    pub wrong: usize,
    pub failed: usize,
    pub skipped: usize,
    pub pending: usize,
}

impl StatusCounts {
    /// `None` stands for a case that has not run yet.
    pub(crate) fn of(statuses: impl IntoIterator<Item = Option<Status>>) -> Self {
        let mut tally = Self::default();
        for status in statuses {
            *match status {
                Some(Status::Ok) => &mut tally.ok,
                Some(Status::Wrong) => &mut tally.wrong,
                Some(Status::Failed) => &mut tally.failed,
                Some(Status::Skipped) => &mut tally.skipped,
                None => &mut tally.pending,
            } += 1;
        }
        tally
    }

    pub(crate) fn total(&self) -> usize {
        self.ok + self.failures() + self.skipped + self.pending
    }

    pub fn failures(&self) -> usize {
        self.wrong + self.failed
    }

    /// "40 cases, of which 3 failed, 1 skipped".
    pub(crate) fn text(&self) -> String {
        let Self { wrong, failed, skipped, pending, .. } = *self;
        let counts =
            [(wrong, "wrong"), (failed, "failed"), (skipped, "skipped"), (pending, "pending")];
        let parts = counts.iter().filter(|(count, _)| *count > 0);
        let parts: Vec<_> =
            parts.map(|(count, word)| format!("{} {word}", units::count(*count))).collect();
        let total = units::counted(self.total(), "case");
        if parts.is_empty() { total } else { format!("{total}, of which {}", parts.join(", ")) }
    }
}
