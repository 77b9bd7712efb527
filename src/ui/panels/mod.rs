//! What is particular to each workload's panel, beyond what its declaration and figures give.

mod custom;
mod fft;
mod knn;
mod primitives;
mod simjoin;
mod tiles;

use std::path::{Path, PathBuf};

use eframe::egui::Ui;

use super::state::OpenResult;
use super::{AppHandle, Command, State};

pub(crate) struct PanelView<'a> {
    pub state: &'a State,
    pub handle: &'a AppHandle,
    pub workload: &'a str,
    /// The result that the panel shows.
    pub result: Option<&'a OpenResult>,
    /// The pinned result, where it is overlaid.
    pub baseline: Option<&'a OpenResult>,
    /// The index in `result` of the case in the inspector.
    pub selected: Option<usize>,
}

impl PanelView<'_> {
    /// Opens a case of the shown result in the inspector.
    pub(crate) fn select(&self, case: usize) {
        self.handle.send(Command::Select(self.result.map(|result| (result.id, case))));
    }

    /// What the user has typed for one of the workload's options.
    pub(crate) fn option(&self, name: &str) -> Option<&str> {
        self.state.settings.forms.get(self.workload)?.value(name)
    }
}

/// Whatever an extension draws should end with `widgets::gap`.
pub(crate) trait PanelExtension {
    /// Drawn below the form.
    fn controls(&mut self, _ui: &mut Ui, _view: &PanelView<'_>) {}

    /// Drawn between the summary and the figures.
    fn findings(&mut self, _ui: &mut Ui, _view: &PanelView<'_>) {}

    /// Drawn between the figures and the table.
    fn results(&mut self, _ui: &mut Ui, _view: &PanelView<'_>) {}

    /// Whether [`PanelExtension::results`] takes the place of the workload's figures.
    fn draws_figures(&self) -> bool {
        false
    }

    /// Called whenever the state may have changed, even while the panel or the window is hidden.
    fn tick(&mut self, _state: &State, _remote: &AppHandle) {}

    /// Files that the form's inputs name in turn.
    fn inputs(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Takes a file that is being opened, before anything else may.
    fn claim(&mut self, _path: &Path, _state: &State, _remote: &AppHandle) -> bool {
        false
    }
}

pub(crate) fn extension_for(workload: &str) -> Box<dyn PanelExtension> {
    match workload {
        "knn" => Box::<knn::Panel>::default(),
        "simjoin" => Box::<simjoin::Panel>::default(),
        "primitives" => Box::<primitives::Panel>::default(),
        "fft" => Box::<fft::Panel>::default(),
        "tiles" => Box::<tiles::Panel>::default(),
        "custom" => Box::<custom::Panel>::default(),
        _ => Box::<super::explorer::Explorer>::default(),
    }
}
