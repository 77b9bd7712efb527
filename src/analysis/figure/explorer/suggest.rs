//! The first views of a family, chosen for the user.

use std::cmp::Reverse;

use super::{CASE, Dimension, Family, Kind, View};
use crate::analysis::figure::heatmap::Layout;
use crate::analysis::figure::slice::VARIANT;
use crate::analysis::guess;

/// More values than this make poor panels or series.
const MAX_APART: usize = 12;
/// Cases that fill less of their parameters' grid than this are a list, not a sweep.
const MIN_FILLED: f64 = 0.25;

impl Family {
    /// The most informative first. There is always one.
    pub fn suggestions(&self) -> Vec<View> {
        let (tunables, apart) = self.roles();
        let list = || self.chart(CASE, &[]);
        match (&tunables[..], &apart[..]) {
            ([], []) => vec![list()],
            ([], [x, rest @ ..]) => vec![self.chart(&x.name, rest)],
            ([tunable], [size, rest @ ..]) if self.sizes.contains(&size.name) => {
                vec![self.chart(&size.name, &[&[*tunable], rest].concat())]
            }
            ([tunable], rest) => vec![self.chart(&tunable.name, rest)],
            ([x, y, ..], _)
                if self.count as f64 / ((x.values.len() * y.values.len()) as f64) < MIN_FILLED =>
            {
                vec![list()]
            }
            ([x, y, ..], _) => {
                let mut views = vec![self.view(Kind::Heatmap)];
                let lines = self.chart(&x.name, &[&[*y], &apart[..]].concat());
                views.extend((y.values.len() <= MAX_APART && apart.len() <= 1).then_some(lines));
                views.extend((apart.is_empty() && tunables.len() > 2).then(list));
                views
            }
        }
    }

    /// A first view of one kind.
    pub fn view(&self, kind: Kind) -> View {
        let (tunables, apart) = self.roles();
        let all = [&tunables[..], &apart].concat();
        if kind == Kind::Chart {
            let suggested = self.suggestions().into_iter().find(|view| view.kind == kind);
            return suggested.unwrap_or_else(|| self.chart(&all[0].name, &all[1..]));
        }
        let name = |index: usize| all.get(index).map_or(VARIANT, |dimension| &dimension.name);
        let mut layout = self.layout(name(0), name(1));
        let mut panels = 1;
        let rest = all.iter().skip(2);
        for problem in rest.clone().filter(|dimension| apart.contains(dimension)) {
            panels *= problem.values.len();
            layout = layout.problem_facet(&problem.name);
        }
        let fits =
            |tunable: &&&Dimension| !apart.contains(tunable) && panels * tunable.values.len() <= 6;
        if let Some(tunable) = rest.into_iter().find(fits) {
            layout = layout.facet(&tunable.name);
        }
        View { kind, layout }
    }

    /// Whether a parameter's values are different problems, rather than alternatives at one.
    pub(crate) fn sets_apart(&self, name: &str) -> bool {
        name == VARIANT
            || Some(name) == self.kernel
            || guess::is_device(name)
            || self.sizes.iter().any(|size| size == name)
    }

    /// The parameters to tune, those with most values first; and those that set problems apart,
    /// sizes first.
    fn roles(&self) -> (Vec<&Dimension>, Vec<&Dimension>) {
        let real =
            self.dimensions.iter().filter(|dimension| !self.aliases.contains(&dimension.name));
        let (mut apart, mut tunables): (Vec<_>, Vec<_>) =
            real.partition(|d| self.sets_apart(&d.name));
        tunables.sort_by_key(|tunable| Reverse(tunable.values.len()));
        apart.sort_by_key(|d| (!self.sizes.contains(&d.name), Reverse(d.values.len())));
        (tunables, apart)
    }

    fn layout(&self, x: &str, y: &str) -> Layout {
        Layout {
            aliases: self.aliases.clone(),
            sizes: self.possible_sizes.clone(),
            ..Layout::new(x, y).metric(&self.metrics[0].name)
        }
    }

    /// The first of `rest` becomes the series, and the others facets.
    fn chart(&self, x: &str, rest: &[&Dimension]) -> View {
        let layout = self.layout(x, rest.first().map_or("", |series| &series.name));
        let layout = rest.iter().skip(1).fold(layout, |layout, facet| layout.facet(&facet.name));
        View { kind: Kind::Chart, layout }
    }
}
