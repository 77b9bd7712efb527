//! Lets the user choose what to plot, for any workload.

use std::sync::Arc;

use eframe::egui::{RichText, Ui};
use strum::VariantArray;

use super::derived::Derived;
use super::figures::{Drawable, Gallery};
use super::panels::{PanelExtension, PanelView};
use super::state::{OpenResult, Version};
use super::widgets;
use crate::analysis::figure::explorer::{CASE, Family, Kind, View};
use crate::analysis::figure::slice::Reduce;
use crate::app;

const NONE: &str = "none";
/// Longer lists are cut short; the command line reaches the rest.
const MAX_OFFERED: usize = 200;

/// Shown on the panel of every workload that is not built in; other panels may embed it.
#[derive(Default)]
pub(crate) struct Explorer {
    families: Derived<Version, Vec<Arc<Family>>>,
    /// The label of the family that the user picked, and their view of it. Until then, the
    /// suggestion follows the result as it grows.
    chosen: Option<(String, View)>,
    figures: Derived<(Version, Option<Version>, String, View), Vec<Drawable>>,
    gallery: Gallery,
}

impl PanelExtension for Explorer {
    fn draws_figures(&self) -> bool {
        true
    }

    fn results(&mut self, ui: &mut Ui, panel: &PanelView<'_>) {
        let Some(result) = panel.result else { return };
        let source = || (panel.workload.to_owned(), Arc::clone(&result.report));
        let families = self.families.get(panel.handle, result.version(), || {
            let (workload, report) = source();
            move || {
                Family::all_of(app::declaration(&workload), &report.select(&workload))
                    .into_iter()
                    .map(Arc::new)
                    .collect()
            }
        });
        let Some((_, families)) =
            families.filter(|((id, _), all)| *id == result.id && !all.is_empty())
        else {
            return;
        };
        let families = &families[..families.len().min(MAX_OFFERED)];
        let suggested = |index: usize| (index, families[index].suggestions().remove(0));
        let kept = self.chosen.as_ref().and_then(|(label, view)| {
            Some((families.iter().position(|family| family.label() == *label)?, view.clone()))
        });
        let before = kept.unwrap_or_else(|| suggested(0));
        let (mut index, mut view) = before.clone();
        widgets::card(ui, |ui| {
            ui.horizontal_wrapped(|ui| {
                let labels: Vec<_> = families.iter().map(|family| family.label()).collect();
                if labels.len() > 1
                    && let Some(picked) = field(ui, "Cases", &labels[index], &labels)
                {
                    (index, view) = suggested(picked);
                }
                axis_fields(ui, &families[index], &mut view);
            });
            other_fields(ui, &families[index], &mut view);
        });
        widgets::gap(ui);
        let family = &families[index];
        if (index, &view) != (before.0, &before.1) {
            self.chosen = Some((family.label(), view.clone()));
        }

        let key = (
            result.version(),
            panel.baseline.map(OpenResult::version),
            family.label(),
            view.clone(),
        );
        let figures = self.figures.get(panel.handle, key, || {
            let ((workload, report), family) = (source(), Arc::clone(family));
            let baseline = panel.baseline.map(|baseline| Arc::clone(&baseline.report));
            move || {
                let baseline = baseline.as_ref().map(|baseline| baseline.select(&workload));
                let figures = view.figures(&family, &report.select(&workload), baseline.as_ref());
                figures.into_iter().map(Drawable::from).collect()
            }
        });
        let Some((_, figures)) = figures.filter(|(((id, _), ..), _)| *id == result.id) else {
            return;
        };
        if figures.is_empty() {
            widgets::empty_state(
                ui,
                "Nothing to plot",
                "No ok case has these values and this metric.",
            );
            widgets::gap(ui);
        }
        let clicked =
            self.gallery.show(ui, figures, &[], panel.selected, panel.state, panel.handle);
        clicked.into_iter().for_each(|case| panel.select(case));
    }
}

/// A drop-down list under its name.
fn field(ui: &mut Ui, name: &str, shown: &str, options: &[impl AsRef<str>]) -> Option<usize> {
    // A row wraps only around items whose width it knows beforehand.
    let width = 44.0 + 7.0 * name.len().max(shown.len()).clamp(10, 40) as f32;
    let layout = eframe::egui::Layout::top_down(eframe::egui::Align::Min);
    let content = |ui: &mut Ui| {
        ui.spacing_mut().item_spacing.y = 2.0;
        ui.spacing_mut().combo_width = width - 4.0;
        ui.label(RichText::new(name).small().weak());
        widgets::choice(ui, name, shown, options)
    };
    ui.allocate_ui_with_layout(eframe::egui::vec2(width, 44.0), layout, content).inner
}

fn axis_fields(ui: &mut Ui, family: &Family, view: &mut View) {
    let names: Vec<_> = family.dimensions.iter().map(|dimension| dimension.name.as_str()).collect();
    let kinds = [Kind::Chart, Kind::Heatmap];
    let kind_names = ["chart", "heatmap"];
    if names.len() > 1
        && let Some(picked) = field(ui, "Figure", kind_names[view.kind as usize], &kind_names)
        && kinds[picked] != view.kind
    {
        let metric = view.layout.metric.clone();
        *view = family.view(kinds[picked]);
        view.layout.metric = metric;
    }
    let is_chart = view.kind == Kind::Chart;
    let with = |extension: &'static str| {
        names.iter().copied().chain(is_chart.then_some(extension)).collect::<Vec<_>>()
    };
    if let Some(picked) = field(ui, "X axis", &view.layout.x, &with(CASE)) {
        view.set_x(with(CASE)[picked]);
    }
    let (name, shown) = (if is_chart { "Series" } else { "Y axis" }, view.layout.y.as_str());
    if let Some(picked) = field(ui, name, if shown.is_empty() { NONE } else { shown }, &with(NONE))
    {
        view.set_y(names.get(picked).unwrap_or(&""));
    }

    // One list for each facet, and one more to add another.
    let mut facets = view.layout.facets.clone();
    for slot in 0..=facets.len() {
        let shown = facets.get(slot).map_or(NONE, String::as_str);
        let is_free = |name: &&str| {
            *name == shown
                || !facets.iter().chain([&view.layout.x, &view.layout.y]).any(|used| used == name)
        };
        let offered: Vec<_> = names.iter().copied().filter(is_free).chain([NONE]).collect();
        let label = if slot == 0 { "Panels".to_owned() } else { format!("Panels {}", slot + 1) };
        if let Some(picked) =
            (offered.len() > 1).then(|| field(ui, &label, shown, &offered)).flatten()
        {
            let replacement = (picked + 1 < offered.len()).then(|| offered[picked].to_owned());
            facets.splice(slot..facets.len().min(slot + 1), replacement);
            view.set_facets(family, &facets.iter().map(String::as_str).collect::<Vec<_>>());
            break;
        }
    }
    let labels: Vec<_> = family.metrics.iter().map(|metric| metric.label.as_ref()).collect();
    let shown = family.metric(&view.layout.metric).map_or(NONE, |metric| &metric.label);
    if let Some(picked) = field(ui, "Metric", shown, &labels) {
        view.layout.metric = family.metrics[picked].name.to_string();
    }
}

/// The parameters that are on no axis: each is fixed, or reduced by one rule.
fn other_fields(ui: &mut Ui, family: &Family, view: &mut View) {
    const ALL: &str = "all";
    let layout = &mut view.layout;
    let mut others: Vec<_> = family.dimensions.iter().collect();
    others.retain(|other| !layout.places(&other.name) && !layout.aliases.contains(&other.name));
    ui.horizontal_wrapped(|ui| {
        for other in &others {
            let fixed = layout.fixed.iter().find(|(name, _)| *name == other.name);
            let shown = fixed.map_or(ALL.to_owned(), |(_, value)| value.to_string());
            let values = other.values.iter().take(MAX_OFFERED).map(ToString::to_string);
            let offered: Vec<_> = std::iter::once(ALL.to_owned()).chain(values).collect();
            if let Some(picked) = field(ui, &other.name, &shown, &offered) {
                layout.fixed.retain(|(name, _)| *name != other.name);
                let value = picked.checked_sub(1).map(|index| other.values[index].clone());
                layout.fixed.extend(value.map(|value| (other.name.clone(), value)));
            }
        }
        if others.iter().any(|other| !layout.uses(&other.name)) && layout.x != CASE {
            let better = family.metric(&layout.metric).unwrap_or(&family.metrics[0]).better;
            let rules = Vec::from_iter(Reduce::VARIANTS.iter().map(|rule| rule.name(better)));
            let picked = field(ui, "Of all, show the", layout.reduce.name(better), &rules);
            layout.reduce = picked.map_or(layout.reduce, |index| Reduce::VARIANTS[index]);
        }
        let mut apart = layout.problem_facets > 0;
        if view.kind == Kind::Heatmap
            && !layout.facets.is_empty()
            && ui.checkbox(&mut apart, "Rank panels apart").changed()
        {
            layout.problem_facets = if apart { layout.facets.len() } else { 0 };
        }
    });
}

/// The explorer, for a panel that shows it in place of its own figures when asked to.
#[derive(Default)]
pub(crate) struct OptionalExplorer {
    explorer: Explorer,
    chosen: bool,
}

impl PanelExtension for OptionalExplorer {
    fn controls(&mut self, ui: &mut Ui, panel: &PanelView<'_>) {
        if panel.result.is_some() {
            ui.checkbox(&mut self.chosen, "Choose the axes and metric");
            ui.separator();
        }
    }

    fn draws_figures(&self) -> bool {
        self.chosen
    }

    fn results(&mut self, ui: &mut Ui, panel: &PanelView<'_>) {
        if self.chosen {
            self.explorer.results(ui, panel);
        }
    }
}
