//! Runs the engine on a thread of its own, and folds its events into the state.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::state::{ActiveRun, Notice, OpenResult, ResultId};
use super::{AppHandle, Command, State};
use crate::analysis::figure::ColourRole;
use crate::app::{Export, Home, Run, saved_runs};
use crate::base::files;
use crate::base::outcome::{Cancel, guarded};
use crate::engine::{CommandPolicy, Event, Progress};
use crate::gpu::Gpu;
use crate::report::CaseKey;
use crate::workloads::custom::edits::filter_for;

impl State {
    /// Starts the run that `prepare` makes, which may take a while too.
    pub(super) fn start(
        &mut self,
        handle: &AppHandle,
        prepare: impl FnOnce(&Home) -> Result<Run> + Send + 'static,
    ) -> Result<()> {
        self.occupy_gpu(handle, move |handle, gpu, cancel, ask| {
            let mut run = prepare(&handle.home)?;
            ask(&mut run.plan.commands);
            let out = Arc::<Path>::from(run.out());
            let watch =
                &mut |event| handle.send_quietly(Command::RunEvent(Arc::clone(&out), event));
            let ended = run.execute(Some(gpu), cancel, watch)?;
            ensure!(ended.report.notes.is_empty(), ended.report.notes.join("; "));
            ended.ensure_measured()
        })
    }

    pub(super) fn export(
        &mut self,
        of: ResultId,
        case: CaseKey,
        folder: PathBuf,
        handle: &AppHandle,
    ) -> Result<()> {
        let report = Arc::clone(&self.result(of).context("that result is closed")?.report);
        self.occupy_gpu(handle, move |handle, gpu, cancel, ask| {
            let mut export = Export::of_result(&handle.home, &report, Some(filter_for([&case])))?;
            ask(&mut export.commands);
            export.write(&folder, gpu, cancel)?;
            handle.send(Command::tell(format!("Saved {}", folder.display())));
            Ok(())
        })
    }

    /// Does `work` as the one run that may be going. Its last argument makes a policy ask in the
    /// window.
    fn occupy_gpu(
        &mut self,
        handle: &AppHandle,
        work: impl FnOnce(&AppHandle, &Gpu, &Cancel, Box<dyn FnOnce(&mut CommandPolicy)>) -> Result<()>
        + Send
        + 'static,
    ) -> Result<()> {
        ensure!(self.run.is_none(), "a run is already going; wait for it, or cancel it");
        let (gpu, cancel) = (Arc::clone(&self.gpu), Cancel::default());
        self.run =
            Some(ActiveRun { result: None, progress: Progress::default(), cancel: cancel.clone() });
        self.started.clear();
        self.notices
            .retain(|notice| notice.colour_role == ColourRole::Warning && notice.action.is_none());
        let ask = self.asker(handle, &cancel);
        handle.spawn(move |handle| {
            let outcome = guarded(|| work(handle, &gpu, &cancel, Box::new(ask)));
            handle.send(Command::RunEnded(
                outcome.or_else(|error| if cancel.is_requested() { Ok(()) } else { Err(error) }),
            ));
            Ok(())
        });
        Ok(())
    }

    pub(super) fn observe(&mut self, out: &Path, event: Event) {
        let Some(run) = &mut self.run else { return };
        let running = self.results.iter_mut().find(|result| Some(result.id) == run.result);
        match (event, running) {
            (Event::Progress(progress), _) => run.progress = progress,
            (Event::Saved(path), _) => self.notify(Notice {
                text: format!("Saved {}", path.display()),
                colour_role: ColourRole::Good,
                action: None,
            }),
            (Event::Started(report), _) => {
                let path = files::follow_link(out);
                let id = self.add(saved_runs::title(&path), Some(path), *report);
                self.result_mut(id).map(OpenResult::stop_following);
                self.run.iter_mut().for_each(|run| run.result = Some(id));
                self.show(id);
            }
            (Event::Record(record), Some(result)) => {
                Arc::make_mut(&mut result.report).apply(record);
                result.revision += 1;
            }
            (Event::Pictures(key, pictures), Some(_)) => {
                // Pictures hold their buffers, so only the latest run of a workload keeps any.
                for result in &mut self.results {
                    if Some(result.id) != run.result {
                        result.pictures.retain(|(workload, _), _| *workload != key.workload);
                        continue;
                    }
                    let slot = |picture: &crate::gpu::picture::Picture| {
                        (key.workload.clone(), picture.title.clone())
                    };
                    result.pictures.extend(
                        pictures
                            .iter()
                            .map(|picture| (slot(picture), (key.clone(), picture.clone()))),
                    );
                }
            }
            (Event::Record(_) | Event::Pictures(..), None) => {}
        }
    }

    /// Lists the data folder's runs. At the start, offers to resume the latest if it did not
    /// finish, and opens the examples if there is none.
    pub(super) fn list_saved_runs(handle: &AppHandle, is_start: bool) {
        handle.spawn(move |handle| {
            let runs = handle.home.saved_runs();
            if let Some(latest) = runs.first().filter(|latest| is_start && latest.can_resume) {
                handle.send(Command::Notify(Box::new(Notice {
                    text: format!("The last run, {}, did not finish.", latest.title),
                    colour_role: ColourRole::Warning,
                    action: Some(("Resume it", Command::Resume(latest.path.clone()))),
                })));
            }
            if is_start && runs.is_empty() {
                handle.send(Command::OpenExamples);
            }
            handle.send(Command::SavedRuns(runs));
            Ok(())
        });
    }
}
