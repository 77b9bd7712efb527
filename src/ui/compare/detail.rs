//! Why one row got its verdict.

use std::path::PathBuf;
use std::sync::Arc;

use eframe::egui::{self, Ui};
use indexmap::IndexSet;
use parking_lot::Mutex;

use crate::analysis::compare::history::History;
use crate::analysis::compare::{CaseComparison, Comparison};
use crate::analysis::figure::{ColourRole, samples};
use crate::app::saved_runs;
use crate::base::units;
use crate::report::Case;
use crate::ui::derived::Derived;
use crate::ui::figures::Drawable;
use crate::ui::inspector::{faults, section};
use crate::ui::state::Version;
use crate::ui::widgets::{self, badge, caption, quiet_button, strong};
use crate::ui::{AppHandle, dialogs};

/// The folder, the case's name, and the two results.
type HistoryKey = (PathBuf, String, [Version; 2]);

#[derive(Default)]
pub(crate) struct Detail {
    charts: Derived<([Version; 2], usize), Vec<Drawable>>,
    /// Set from the dialog's thread.
    chosen_folder: Arc<Mutex<Option<PathBuf>>>,
    history: Derived<HistoryKey, Result<Option<Drawable>, String>>,
}

impl Detail {
    /// Returns whether it stays open. `folder` is where the history is looked for at first.
    pub(crate) fn show(
        &mut self,
        ui: &mut Ui,
        comparison: &Comparison,
        selected: ([Version; 2], usize),
        folder: Option<PathBuf>,
        handle: &AppHandle,
    ) -> bool {
        let Some(row) = comparison.rows.get(selected.1) else { return false };
        let mut stays = !ui.input(|input| input.key_pressed(egui::Key::Escape));
        widgets::title_row(ui, "Case", |ui| {
            stays &= !quiet_button(ui, "Close").accessible_name("Close the inspector").clicked()
        });
        let (name, cases) = (comparison.key(row).to_string(), comparison.cases(row));
        let charts = self.charts.get(handle, selected, || {
            let cases = cases.map(Option::<&Case>::cloned);
            move || {
                let named = std::iter::zip(
                    [("baseline", ColourRole::Muted), ("candidate", ColourRole::Series(0))],
                    &cases,
                );
                let named: Vec<_> = named
                    .filter_map(|((name, colour_role), case)| {
                        Some((name, case.as_ref()?, colour_role))
                    })
                    .collect();
                samples::figures(&named).into_iter().map(Drawable::from).collect()
            }
        });
        let chosen = self.chosen_folder.lock().clone();
        egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.add(egui::Label::new(&name).wrap());
            verdict(ui, row);
            cases[1].into_iter().for_each(|case| faults(ui, case));
            for drawable in charts.iter().flat_map(|(_, charts)| charts) {
                section(ui, &drawable.figure.title);
                drawable.chart(ui, 160.0, None);
            }
            section(ui, "Metrics");
            metrics(ui, comparison, cases);

            section(ui, "History");
            let target = Arc::clone(&self.chosen_folder);
            if ui.button("Choose a folder of results…").clicked() {
                dialogs::pick_folder(handle, move |path| drop(target.lock().replace(path)));
            }
            let Some(folder) = chosen.or(folder) else { return };
            caption(ui, folder.display().to_string());
            let history =
                self.history.get(handle, (folder.clone(), name.clone(), selected.0), || {
                    move || {
                        Ok(History::read(&folder, &name, saved_runs::title)
                            .map_err(|error| format!("{error:#}"))?
                            .figure()
                            .map(Drawable::from))
                    }
                });
            match history {
                Some((_, Ok(Some(drawable)))) => drop(drawable.chart(ui, 170.0, None)),
                Some((_, Err(why))) => drop(caption(ui, why)),
                Some((_, Ok(None))) | None => {}
            }
        });
        stays
    }
}

fn verdict(ui: &mut Ui, row: &CaseComparison) {
    ui.horizontal(|ui| {
        row.change.map(|change| ui.label(strong(units::quantity(change.ratio, "x"), 22.0)));
        badge(ui, row.verdict.name(), row.verdict.colour_role());
    });
    if let Some(change) = row.change {
        let [low, high] = change.interval.map(|ratio| units::quantity(ratio, "x"));
        let detectable = units::quantity(change.detectable, "%");
        caption(
            ui,
            format!("Between {low} and {high}. A change of {detectable} would be detected."),
        );
    }
    row.notes.iter().for_each(|note| drop(caption(ui, note)));
}

fn metrics(ui: &mut Ui, comparison: &Comparison, cases: [Option<&Case>; 2]) {
    let mut names = IndexSet::from(["seconds".to_owned()]);
    names.extend(cases.iter().flatten().flat_map(|case| case.metrics().into_keys()));
    let line = |name: &String| {
        let metric = comparison.reports[usize::from(cases[1].is_some())].metric(name);
        let [before, after] = cases.map(|case| {
            case.and_then(|case| case.metric(name))
                .map_or("–".to_owned(), |value| units::quantity(value, &metric.unit))
        });
        (metric.label, format!("{before} → {after}"))
    };
    widgets::facts(ui, names.iter().map(line));
}
