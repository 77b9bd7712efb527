//! Everything that the views show.

use std::path::PathBuf;
use std::sync::Arc;

use eframe::egui_wgpu::RenderState;
use indexmap::IndexMap;

use super::Command;
use super::settings::Settings;
use crate::analysis::figure::ColourRole;
use crate::app::saved_runs::SavedRun;
use crate::base::outcome::Cancel;
use crate::engine::Progress;
use crate::gpu::Gpu;
use crate::gpu::picture::Picture;
use crate::report::{CaseKey, Job, Report, RunSpec};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Page {
    Overview,
    /// A workload by its id. One that is not built in gets the explorer.
    Panel(String),
    Compare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResultId(pub(super) u64);

/// Names one state of one result, and so keys whatever is derived from it.
pub(crate) type Version = (ResultId, u64);

pub struct OpenResult {
    pub id: ResultId,
    pub title: String,
    /// Absent for a bundled example.
    pub path: Option<PathBuf>,
    pub report: Arc<Report>,
    pub(super) revision: u64,
    /// The report's workloads, kept because listing them visits every case.
    pub workloads: Vec<String>,
    /// The latest live picture under each workload and title.
    pub pictures: IndexMap<(String, String), (CaseKey, Picture)>,
    /// Stops the thread that follows the growing file.
    pub(super) follower: Option<Cancel>,
}

impl OpenResult {
    pub(crate) fn version(&self) -> Version {
        (self.id, self.revision)
    }

    pub(crate) fn has(&self, workload: &str) -> bool {
        self.workloads.iter().any(|known| known == workload)
    }

    pub fn is_example(&self) -> bool {
        self.path.is_none()
    }

    pub(super) fn replace_report(&mut self, report: Report) {
        self.workloads = report.workloads().into_iter().map(String::from).collect();
        self.report = Arc::new(report);
        self.revision += 1;
    }

    pub(super) fn stop_following(&mut self) {
        self.follower.take().inspect(|follower| follower.request());
    }
}

pub struct ActiveRun {
    /// Known once the inputs have been read.
    pub result: Option<ResultId>,
    pub progress: Progress,
    pub cancel: Cancel,
}

pub struct Notice {
    pub text: String,
    pub(crate) colour_role: ColourRole,
    /// A button's label, and what it does.
    pub action: Option<(&'static str, Command)>,
}

pub struct State {
    pub gpu: Arc<Gpu>,
    pub render: RenderState,
    pub settings: Settings,
    pub page: Page,
    /// Present while a run waits for leave to start its commands.
    pub question: Option<super::consent::Question>,
    /// The examples, then the rest, each in the order they were opened.
    pub results: Vec<OpenResult>,
    /// The results that the user has looked at, latest last.
    pub(super) visited: Vec<ResultId>,
    pub baseline: Option<ResultId>,
    /// The case in the inspector.
    pub selected: Option<(ResultId, usize)>,
    pub run: Option<ActiveRun>,
    /// The jobs of the latest run, if it was a new one.
    pub started: Vec<Job>,
    pub notices: Vec<Notice>,
    pub saved_runs: Vec<SavedRun>,
    pub(super) next_id: u64,
}

impl State {
    pub(crate) fn result(&self, id: ResultId) -> Option<&OpenResult> {
        self.results.iter().find(|result| result.id == id)
    }

    pub(super) fn result_mut(&mut self, id: ResultId) -> Option<&mut OpenResult> {
        self.results.iter_mut().find(|result| result.id == id)
    }

    /// The results in the order they should be offered: latest visited first, examples last.
    pub(crate) fn by_preference(&self) -> impl Iterator<Item = &OpenResult> {
        let visited = self.visited.iter().rev().filter_map(|&id| self.result(id));
        visited.chain(self.results.iter().rev().filter(|result| !self.visited.contains(&result.id)))
    }

    /// The result that a workload's panel shows.
    pub fn shown(&self, workload: &str) -> Option<&OpenResult> {
        self.by_preference().find(|result| result.has(workload))
    }

    /// The result that the present page is about.
    pub fn current(&self) -> Option<&OpenResult> {
        match &self.page {
            Page::Panel(workload) => self.shown(workload),
            Page::Overview | Page::Compare => self.by_preference().next(),
        }
    }

    pub fn baseline(&self) -> Option<&OpenResult> {
        self.result(self.baseline?)
    }

    /// The open results, the files that they were measured on, and those that the forms name.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        let specs = self.results.iter().flat_map(|result| &result.report.header.spec);
        let results = self.results.iter().flat_map(|result| &result.path);
        let typed = self.settings.forms.values().flat_map(|form| form.values.values());
        let typed = typed.map(|value| PathBuf::from(value.trim()));
        results.chain(specs.flat_map(RunSpec::input_paths)).cloned().chain(typed)
    }

    pub(crate) fn is_running(&self, id: ResultId) -> bool {
        self.run.as_ref().is_some_and(|run| run.result == Some(id))
    }
}
