//! Figures for cases that no workload explains: imports, and users' own kernels.
//!
//! Cases with the same parameter names form a [`Family`]. A [`View`] says what to plot of one, and
//! each family suggests its own.

mod chart;
mod family;
mod suggest;

pub(crate) use chart::parameter_scale;
pub(crate) use family::Dimension;
pub use family::Family;

use super::heatmap::{Heatmap, Layout};
use super::slice::setting_text;
use super::{Figure, overlay};
use crate::report::{Better, Case, Declaration, Selection};

/// As a chart's `x`, this lists the best cases one by one.
pub(crate) const CASE: &str = "case";
/// Families past this many get no figure unless they are asked for.
const MAX_FAMILIES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    Chart,
    Heatmap,
}

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub kind: Kind,
    /// In a chart, `y` names the series, and is empty for just one.
    pub layout: Layout,
}

/// The suggested figures of each family, the largest family first.
pub(crate) fn figures(
    declaration: Option<&Declaration>,
    cases: &Selection<'_>,
    baseline: Option<&Selection<'_>>,
) -> Vec<Figure> {
    let families = Family::all_of(declaration, cases);
    let mut figures = Vec::new();
    for (index, family) in families.iter().enumerate().take(MAX_FAMILIES) {
        for view in family.suggestions() {
            figures.extend(view.figures(family, cases, baseline).into_iter().map(|mut figure| {
                if index > 0 {
                    figure.name = format!("{}-{}", figure.name, index + 1);
                }
                figure
            }));
        }
    }
    figures
}

impl View {
    /// One heatmap, or a chart for each facet. With a baseline, a heatmap's ratio comes first.
    pub fn figures(
        &self,
        family: &Family,
        cases: &Selection<'_>,
        baseline: Option<&Selection<'_>>,
    ) -> Vec<Figure> {
        let is_shown = |case: &Case| family.has(&case.key) && self.layout.keeps(&case.key);
        let cases = cases.filter(is_shown);
        let baseline = baseline.map(|baseline| baseline.filter(is_shown));
        let baseline = baseline.filter(|baseline| !baseline.cases.is_empty());
        if self.kind == Kind::Chart {
            return chart::figures(self, family, &cases, baseline.as_ref());
        }
        let heatmap = Heatmap::of_cases(&cases, &self.layout);
        let Layout { x, y, .. } = &self.layout;
        let title = self.title(family, &format!("{} by {x} and {y}", heatmap.metric.label));
        let caption = match heatmap.metric.better {
            Better::Neither => "Brighter is higher.",
            Better::Lower if [x, y].iter().any(|axis| self.layout.sizes.contains(axis)) => {
                "Brighter is lower."
            }
            _ => "Brighter is better.",
        };
        let figures = Figure::of_heatmap("heatmap", &title, caption, heatmap).into_iter().collect();
        match baseline {
            Some(baseline) => overlay::with_baseline(figures, &[], &cases, &baseline),
            None => figures,
        }
    }

    /// `subject` with the family's name and the fixed values.
    fn title(&self, family: &Family, subject: &str) -> String {
        let fixed = self.layout.fixed.iter().map(|(name, value)| setting_text(name, value));
        let context: Vec<_> = family.variant.iter().cloned().chain(fixed).collect();
        if !context.is_empty() {
            return format!("{}: {subject}", context.join(", "));
        }
        let mut letters = subject.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
    }
}

/// Each of these gives a parameter a place, and takes it from wherever else it was.
impl View {
    pub(crate) fn set_x(&mut self, name: &str) {
        let old = std::mem::replace(&mut self.layout.x, name.to_owned());
        self.swap_into(name, old, |layout| &mut layout.y);
    }

    pub(crate) fn set_y(&mut self, name: &str) {
        let old = std::mem::replace(&mut self.layout.y, name.to_owned());
        self.swap_into(name, old, |layout| &mut layout.x);
    }

    /// Facets that set problems apart are ranked apart. An axis that loses its parameter takes a
    /// free one.
    pub(crate) fn set_facets(&mut self, family: &Family, names: &[&str]) {
        let mut layout = Layout { facets: Vec::new(), problem_facets: 0, ..self.layout.clone() };
        for name in names {
            layout.fixed.retain(|(fixed, _)| fixed != name);
            layout = if family.sets_apart(name) {
                layout.problem_facet(name)
            } else {
                layout.facet(name)
            };
        }
        for axis in [0, 1] {
            let free = family.dimensions.iter().find(|dimension| !layout.uses(&dimension.name));
            let place = if axis == 0 { &mut layout.x } else { &mut layout.y };
            if names.contains(&place.as_str()) {
                *place = free.map_or([CASE, ""][axis], |free| &free.name).to_owned();
            }
        }
        self.layout = layout;
    }

    /// If `name` was on the other axis, that axis gets `old` in exchange.
    fn swap_into(&mut self, name: &str, old: String, other: fn(&mut Layout) -> &mut String) {
        let layout = &mut self.layout;
        if other(layout) == name {
            *other(layout) = old;
        }
        if layout.x.is_empty() {
            CASE.clone_into(&mut layout.x);
        }
        if layout.y == CASE && name != CASE {
            layout.y.clear();
        }
        if let Some(place) = layout.facets.iter().position(|facet| facet == name) {
            layout.facets.remove(place);
            layout.problem_facets -= usize::from(place < layout.problem_facets);
        }
        layout.fixed.retain(|(fixed, _)| fixed != name);
    }
}
