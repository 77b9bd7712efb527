//! The primitives panel's roofline of every open result.

use std::sync::Arc;

use eframe::egui::Ui;

use super::{PanelExtension, PanelView};
use crate::analysis::ceiling;
use crate::ui::derived::Derived;
use crate::ui::figures::{Drawable, Gallery};
use crate::ui::state::Version;
use crate::workloads::primitives::roofline;

#[derive(Default)]
pub(crate) struct Panel {
    roofline: Derived<Vec<Version>, Option<Drawable>>,
    gallery: Gallery,
}

impl PanelExtension for Panel {
    fn results(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        let Some(shown) = view.result else { return };
        let others = view.state.results.iter().filter(|other| {
            other.id != shown.id && ceiling::same_adapter(&other.report, &shown.report)
        });
        let results: Vec<_> = std::iter::once(shown).chain(others).collect();
        // The shown result's own roofline is among its figures.
        if results.len() == 1 {
            return;
        }
        let versions = results.iter().map(|result| result.version()).collect();
        let built = self.roofline.get(view.handle, versions, || {
            let reports: Vec<_> = results.iter().map(|result| Arc::clone(&result.report)).collect();
            move || {
                let mut figure =
                    roofline::of(&reports.iter().map(Arc::as_ref).collect::<Vec<_>>())?;
                figure.name = "roofline-all".to_owned();
                figure.title = format!(
                    "Roofline of the {} open results from {}",
                    reports.len(),
                    reports[0].header.environment.adapter.as_ref()?
                );
                Some(figure.into())
            }
        });
        if let Some((_, drawable)) = built.filter(|(versions, _)| versions[0].0 == shown.id) {
            let clicked = self.gallery.show(
                ui,
                drawable.as_slice(),
                &[],
                view.selected,
                view.state,
                view.handle,
            );
            clicked.into_iter().for_each(|case| view.select(case));
        }
    }
}
