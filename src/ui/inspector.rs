//! Everything about the selected case.

use eframe::egui::{self, RichText, Ui};

use super::derived::Derived;
use super::figures::Drawable;
use super::state::{OpenResult, Version};
use super::widgets::{self, badge, caption, strong};
use super::{AppHandle, Command};
use crate::analysis::ceiling::Ceilings;
use crate::analysis::figure::{ColourRole, samples};
use crate::base::units;
use crate::report::{Case, Report};

#[derive(Default)]
pub(crate) struct Inspector {
    charts: Derived<(Version, usize), Vec<Drawable>>,
    method: Derived<(Version, usize), Vec<(&'static str, String)>>,
}

impl Inspector {
    pub(crate) fn show(
        &mut self,
        ui: &mut Ui,
        result: &OpenResult,
        index: usize,
        handle: &AppHandle,
    ) {
        let Some(case) = result.report.cases.get(index) else { return };
        widgets::title_row(ui, "Case", |ui| {
            if widgets::quiet_button(ui, "Close").accessible_name("Close the inspector").clicked() {
                handle.send(Command::Select(None));
            }
        });
        // What was built for the case selected before must not stand under this one's name.
        let is_current = |((id, _), of): &(Version, usize)| (*id, *of) == (result.id, index);
        let charts = self.charts.get(handle, (result.version(), index), || {
            let (case, colour_role) = (
                case.clone(),
                ColourRole::of_variant(
                    crate::app::declaration(&case.key.workload),
                    &result.report.select(&case.key.workload),
                    &case.key.variant,
                ),
            );
            move || {
                samples::figures(&[("", &case, colour_role)])
                    .into_iter()
                    .map(Drawable::from)
                    .collect()
            }
        });
        let method = self.method.get(handle, (result.version(), index), || {
            let report = std::sync::Arc::clone(&result.report);
            move || method(&report, &report.cases[index])
        });
        egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.add(egui::Label::new(case.key.to_string()).wrap());
            ui.horizontal(|ui| {
                case.seconds().map(|seconds| ui.label(strong(units::quantity(seconds, "s"), 22.0)));
                if case.is_ok() && !case.is_correct() {
                    badge(
                        ui,
                        if case.check.is_some() { "not fully verified" } else { "unverified" },
                        ColourRole::Warning,
                    );
                } else {
                    badge(ui, case.status.name(), case.colour_role());
                }
            });
            faults(ui, case);
            if case.is_ok() && case.check.is_some() && !case.is_correct() {
                caption(ui, case.claim());
            }
            for drawable in
                charts.iter().filter(|(key, _)| is_current(key)).flat_map(|(_, charts)| charts)
            {
                section(ui, &drawable.figure.title);
                drawable.chart(ui, 140.0, None);
            }
            let metrics = case.metrics();
            if !metrics.is_empty() {
                section(ui, "Metrics");
            }
            let described = metrics.iter().map(|(name, value)| (result.report.metric(name), value));
            widgets::facts(
                ui,
                described
                    .map(|(metric, value)| (metric.label, units::quantity(*value, &metric.unit))),
            );
            section(ui, "Method");
            widgets::facts(
                ui,
                method
                    .iter()
                    .filter(|(key, _)| is_current(key))
                    .flat_map(|(_, rows)| rows.iter().cloned()),
            );
        });
    }
}

pub(crate) fn section(ui: &mut Ui, title: &str) {
    ui.add_space(8.0);
    ui.label(strong(title, 13.0));
}

/// Why the case is not `ok`, its hazards, and the first elements that were wrong.
pub(crate) fn faults(ui: &mut Ui, case: &Case) {
    let is_listed =
        |reason: &&String| case.hazards().iter().any(|hazard| **reason == hazard.to_string());
    if let Some(reason) = case.reason.as_ref().filter(|reason| !is_listed(reason)) {
        ui.add(
            egui::Label::new(
                RichText::new(reason).color(super::theme::colour_of(ui, case.status.colour_role())),
            )
            .wrap(),
        );
    }
    for hazard in case.hazards() {
        ui.add_space(6.0);
        super::hazards::describe(ui, hazard);
    }
    let mismatches = case.check.as_ref().map_or(&[][..], |check| &check.mismatches);
    if !mismatches.is_empty() {
        section(ui, "First offending elements");
    }
    for mismatch in mismatches {
        caption(ui, &mismatch.at);
        widgets::facts(ui, [("expected", &mismatch.expected), ("actual", &mismatch.actual)]);
    }
}

fn method(report: &Report, case: &Case) -> Vec<(&'static str, String)> {
    let verified = match &case.check {
        Some(check) => {
            format!("{} of {} {}", units::count(check.checked), units::count(check.total), check.of)
        }
        None if report.header.imported_from.is_some() => "not by kernelscope".to_owned(),
        None => "no".to_owned(),
    };
    let summary = case.summary();
    let cache = report
        .fits_cache(case)
        .map_or("", |fits| if fits { ", fits the cache" } else { ", exceeds the cache" });
    let working_set = Some(case.work.working_set).filter(|bytes| *bytes > 0.0);
    let rows = [
        ("compared", Some(verified)),
        ("simulated", case.hazards.as_ref().map(|check| check.coverage.to_string())),
        ("clock", case.clock.map(|clock| clock.name().to_owned())),
        (
            "samples",
            summary.map(|times| {
                format!("{} in {}", times.count, units::counted(case.rounds().len(), "round"))
            }),
        ),
        (
            "runs a sample",
            case.rounds().first().and_then(|round| round.batch).map(|batch| batch.to_string()),
        ),
        (
            "median within",
            summary
                .filter(|t| t.count > 5)
                .and_then(|_| case.median_uncertainty())
                .map(|noise| format!("±{}", units::quantity(noise, "%"))),
        ),
        ("ceiling", Ceilings::of(report).share(case).map(|share| share.to_string())),
        ("working set", working_set.map(|bytes| units::quantity(bytes, "B") + cache)),
        ("kernel hash", case.kernel_hash.clone()),
        ("input hash", case.input_hash.clone()),
    ];
    rows.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}
