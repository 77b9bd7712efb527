//! The join panel's parity badges, and its table of pairs.

use std::sync::Arc;

use eframe::egui::{self, RichText, Ui};

use super::{PanelExtension, PanelView};
use crate::analysis::figure::ColourRole;
use crate::base::units;
use crate::report::Selection;
use crate::ui::derived::Derived;
use crate::ui::state::{OpenResult, ResultId};
use crate::ui::table::TableView;
use crate::ui::{theme, widgets};
use crate::workloads::simjoin::pairs::PairDetails;
use crate::workloads::simjoin::parity::Badge;
use crate::workloads::simjoin::{Pair, PairListing, by_threshold};

/// A result, and the index of one of its cases.
type CaseId = (ResultId, usize);

#[derive(Default)]
pub(crate) struct Panel {
    threshold: Option<f64>,
    /// The case whose every pair the user asked for.
    loaded: Option<CaseId>,
    /// The pairs, and why they are only the sample if all were wanted.
    listing: Derived<(CaseId, bool), (PairListing, Option<String>)>,
    table: TableView,
    /// With its row in the table, unless that has been loaded since.
    opened: Option<(CaseId, Pair, Option<usize>)>,
}

impl PanelExtension for Panel {
    fn controls(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        let Some(result) = view.result else { return };
        let joins = by_threshold(
            &result.report.select(view.workload).filter(|case| case.key.variant != "cpu"),
        );
        if joins.is_empty() {
            return;
        }
        let row = |ui: &mut Ui, (threshold, cases): &(f64, Selection<'_>)| {
            ui.label(widgets::strong(format!("Parity at t = {threshold}"), 13.0));
            for case in cases.iter() {
                let Badge { verdict, colour_role, text } = Badge::of(case);
                widgets::badge(ui, &format!("{}: {verdict}", case.key.variant), colour_role);
                ui.weak(text);
            }
            ui.end_row();
        };
        let grid = egui::Grid::new("parity").spacing([theme::GAP, 4.0]);
        widgets::card(ui, |ui| {
            egui::ScrollArea::horizontal().id_salt("parity").show(ui, |ui| {
                grid.show(ui, |ui| joins.iter().for_each(|join| row(ui, join)));
            });
        });
        widgets::gap(ui);
    }

    fn results(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        let Some(result) = view.result else { return };
        let joins = joins_with_pairs(result, view.workload);
        let chosen = joins.iter().position(|join| Some(join.0) == self.threshold).unwrap_or(0);
        let Some(&(_, id, total)) = joins.get(chosen) else { return };
        let key = ((result.id, id), self.loaded == Some((result.id, id)));
        let built = self.listing.get(view.handle, key, || {
            let report = Arc::clone(&result.report);
            move || match key.1.then(|| PairListing::of_all(&report, &report.cases[id])) {
                Some(Ok(all)) => (all, None),
                other => {
                    let why = other.and_then(Result::err).map(|error| format!("{error:#}"));
                    (PairListing::of_sample(&report.cases[id]), why)
                }
            }
        });
        let Some((built_for, (listing, failure))) =
            built.filter(|(((of, _), _), _)| *of == result.id)
        else {
            return;
        };

        ui.horizontal_wrapped(|ui| {
            let names: Vec<_> = joins.iter().map(|join| format!("t = {}", join.0)).collect();
            if joins.len() > 1
                && let Some(picked) = widgets::choice(ui, "Threshold of the pairs", &names[chosen], &names)
            {
                self.threshold = Some(joins[picked].0);
            }
            let (shown, all) = (units::count(listing.pairs.len()), units::counted(total, "pair"));
            if *built_for != key {
                ui.weak("Finding the pairs…");
            } else if let Some(failure) = failure {
                ui.colored_label(theme::colour_of(ui, ColourRole::Bad), failure);
            } else if listing.pairs.len() == total && !listing.is_sample() {
                ui.weak(format!("All {all}. Click one to see what its rows share."));
            } else if listing.is_sample() {
                ui.weak(format!("The result keeps {shown} of its {all}, and none of the corpus's text. Click one to load both."));
                if ui.button("Load all pairs").on_hover_text("Joins the corpus again").clicked() {
                    self.loaded = Some(key.0);
                }
            } else {
                ui.weak(format!("The best {shown} of {all}; export the pairs file for every one."));
            }
        });
        if built_for.0 != key.0 {
            return;
        }
        let opened = self.opened.filter(|(of, ..)| *of == built_for.0);
        let selected = opened.and_then(|(.., row)| row);
        if let Some(row) = self.table.show(ui, "Pairs", &listing.table, selected, view.handle) {
            let kept_row = (!listing.is_sample()).then_some(row);
            self.opened =
                (selected != Some(row)).then_some((built_for.0, listing.pairs[row], kept_row));
            self.loaded = Some(built_for.0);
            ui.ctx().request_repaint();
        }
        widgets::gap(ui);
        if let Some(pair) = opened.and_then(|(_, pair, _)| listing.details(pair)) {
            widgets::card(ui, |ui| show_pair(ui, &pair));
            widgets::gap(ui);
        }
    }
}

/// Each threshold that found pairs, with its most exact case and their number.
fn joins_with_pairs(result: &OpenResult, workload: &str) -> Vec<(f64, usize, usize)> {
    let joins = by_threshold(&result.report.select(workload).filter(|case| case.is_ok()));
    let listed = joins.into_iter().filter_map(|(threshold, cases)| {
        let (id, case) =
            cases.cases.into_iter().min_by_key(|(_, case)| case.key.variant == "gpu-f32")?;
        Some((threshold, id, case.metric("pairs")? as usize))
    });
    listed.filter(|&(.., pairs)| pairs > 0).collect()
}

fn show_pair(ui: &mut Ui, pair: &PairDetails) {
    const BAR_WIDTH: f32 = 180.0;
    let [i, j] = pair.rows;
    widgets::title_row(ui, &format!("Rows {i} and {j}: cosine {:.6}", pair.score), |_| {});
    let about = |side: usize| {
        let size = format!("{} dimensions", units::count(pair.lengths[side]));
        let label = &pair.labels[side];
        (
            format!("Row {}", pair.rows[side]),
            if label.is_empty() { size } else { format!("{label}  ({size})") },
        )
    };
    widgets::facts(ui, [about(0), about(1)]);
    let (listed, shared) = (pair.shared.len(), units::count(pair.shared_count));
    let more = if listed < pair.shared_count {
        format!("; these {listed} add the most")
    } else {
        String::new()
    };
    widgets::caption(ui, format!("They share {shared}{more}."));
    let product = |[left, right]: [f32; 2]| left * right;
    let largest =
        pair.shared.iter().map(|dim| product(dim.weights).abs()).fold(f32::MIN_POSITIVE, f32::max);
    egui::Grid::new("shared dimensions").striped(true).spacing([24.0, 4.0]).show(ui, |ui| {
        for heading in [
            "dimension",
            &format!("weight in {i}"),
            &format!("weight in {j}"),
            "adds to the cosine",
            "",
        ] {
            ui.label(widgets::strong(heading, 12.0).weak());
        }
        ui.end_row();
        for dim in &pair.shared {
            let adds = product(dim.weights);
            ui.label(&dim.name);
            for number in [dim.weights[0], dim.weights[1], adds] {
                ui.label(RichText::new(format!("{number:.4}")).size(12.5));
            }
            let (mut bar, _) =
                ui.allocate_exact_size(egui::vec2(BAR_WIDTH, 8.0), egui::Sense::hover());
            bar.set_width(BAR_WIDTH * adds.abs() / largest);
            let colour_role = if adds < 0.0 { ColourRole::Warning } else { ColourRole::Series(2) };
            ui.painter().rect_filled(bar, 2.0, theme::colour_of(ui, colour_role));
            ui.end_row();
        }
    });
}
