//! The one place where commands change the state.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use eframe::egui;

use super::command::OpenMode;
use super::state::{Notice, OpenResult, ResultId};
use super::{AppHandle, Command, Page, State, dialogs};
use crate::analysis::figure::ColourRole;
use crate::app::{self, Home, Run};
use crate::base::files;
use crate::base::outcome::Cancel;
use crate::report::{OptionKind, Report, file};

const NOTICES_KEPT: usize = 3;
/// Extensions that results and inputs share, so that only the content can tell.
const AMBIGUOUS: [&str; 5] = ["csv", "tsv", "txt", "json", "gz"];

impl State {
    pub(super) fn apply(&mut self, command: Command, handle: &AppHandle) -> Result<()> {
        match command {
            Command::Go(page) => (self.page, self.selected) = (page, None),
            Command::Open(path) => self.open(std::path::absolute(path)?, handle),
            Command::UseInput { workload, option, path } => {
                let value = path.to_str().context("this path is not valid Unicode")?.to_owned();
                let declaration = app::declaration(workload).context("unknown workload")?;
                self.settings.forms.entry(workload.to_owned()).or_default().take_input(
                    declaration,
                    option,
                    value,
                );
                self.page = Page::Panel(workload.to_owned());
                // A user's own shader runs only when they say so.
                if declaration.in_suite && self.run.is_none() {
                    self.apply(Command::RunForm(workload), handle)?;
                }
            }
            Command::Add { title, path, report, mode } => {
                self.add_opened(title, path, *report, mode, handle)
            }
            Command::OpenExamples => handle.spawn(|handle| {
                crate::app::recorded::all().try_for_each(|example| {
                    let (title, report) = example?;
                    let (title, report) = (title.to_owned(), Box::new(report));
                    handle.send(Command::Add { title, path: None, report, mode: OpenMode::Listed });
                    Ok(())
                })
            }),
            Command::Reloaded(id, report) => {
                if let Some(result) = self.result_mut(id).filter(|result| result.follower.is_some())
                {
                    result.replace_report(*report);
                }
            }
            Command::Show(id) => self.show(id),
            Command::Close(id) => self.close(id)?,
            Command::Pin(id) => self.pin(id),
            Command::Follow(id, on) => self.follow(id, on, handle),
            Command::Select(case) => self.selected = case,
            Command::SaveAs(id) => self.save_as(id, handle)?,

            Command::SetForm(workload, form) => {
                drop(self.settings.forms.insert(workload.to_owned(), form))
            }
            Command::SetOption { workload, option, value } => {
                self.settings
                    .forms
                    .entry(workload.to_owned())
                    .or_default()
                    .values
                    .insert(option.to_owned(), value);
            }
            Command::RunForm(workload) => {
                let declaration = app::declaration(workload).context("unknown workload")?;
                let spec = self
                    .settings
                    .forms
                    .entry(workload.to_owned())
                    .or_default()
                    .spec(declaration)?;
                self.apply(Command::Run(spec), handle)?;
            }
            Command::Run(spec) => {
                let jobs = spec.jobs.clone();
                self.start(handle, |home| Run::new(home, spec, None))?;
                self.started = jobs;
            }
            Command::Rerun(id) => {
                let report = self.result(id).context("that result is closed")?.report.clone();
                self.start(handle, move |home| Run::rerun(home, &report, None))?;
            }
            Command::Extend(path, cases) => self.start(handle, move |home| {
                let mut run = Run::resume(home, home.open(&path)?, &path)?;
                run.plan.extended.extend(cases);
                Ok(run)
            })?,
            Command::Resume(path) => self.apply(Command::Extend(path, Vec::new()), handle)?,
            Command::WriteAnswer { of, workload, option, path } => {
                let source = self.result(of).and_then(|result| result.path.clone());
                let source = source.context("that result has no file")?;
                self.start(handle, move |home| {
                    let mut run = Run::resume(home, home.open(&source)?, &source)?;
                    let job = run.plan.spec.jobs.iter_mut().find(|job| job.workload == workload);
                    let job = job.context("that result has no such workload")?;
                    job.outputs.insert(option.to_owned(), path);
                    Ok(run)
                })?;
            }
            Command::Export { of, case, folder } => self.export(of, case, folder, handle)?,
            Command::Ask(question) => self.question = Some(question),
            Command::Answer(is_allowed) => self.answer(is_allowed),
            Command::Cancel => self.run.iter().for_each(|run| run.cancel.request()),
            Command::RunEvent(out, event) => self.observe(&out, event),
            Command::RunEnded(outcome) => {
                (self.run, self.question) = (None, None);
                Self::list_saved_runs(handle, false);
                outcome?;
            }

            Command::SavedRuns(runs) => self.saved_runs = runs,
            Command::SetDark(dark) => {
                self.settings.dark = Some(dark);
                handle.ctx.set_theme(egui::Theme::from_dark_mode(dark));
            }
            Command::SwitchAdapter(name) => {
                ensure!(self.run.is_none(), "finish or cancel the run before changing adapter");
                self.settings.adapter = Some(name);
                self.settings.save(&handle.home)?;
                let paths = self.results.iter().filter_map(|result| result.path.as_ref());
                std::process::Command::new(std::env::current_exe()?).args(paths).spawn()?;
                handle.ctx.send_viewport_cmd(egui::ViewportCommand::Close);
            }
            Command::Notify(notice) => self.notify(*notice),
            Command::Dismiss(index) => drop(self.take_notice(index)),
            Command::Accept(index) => {
                if let Some((_, command)) = self.take_notice(index).and_then(|notice| notice.action)
                {
                    self.apply(command, handle)?;
                }
            }
        }
        Ok(())
    }

    fn take_notice(&mut self, index: usize) -> Option<Notice> {
        (index < self.notices.len()).then(|| self.notices.remove(index))
    }

    pub(super) fn notify(&mut self, notice: Notice) {
        self.notices.retain(|earlier| {
            earlier.text != notice.text && earlier.colour_role != ColourRole::Good
        });
        self.notices.push(notice);
        self.notices.drain(..self.notices.len().saturating_sub(NOTICES_KEPT));
    }

    /// The input option that takes such a file: the present panel's, or else the first workload's.
    fn input_for(&self, path: &Path) -> Option<Command> {
        let extension = files::extension(path);
        let present = match &self.page {
            Page::Panel(workload) => app::declaration(workload),
            Page::Overview | Page::Compare => None,
        };
        present.into_iter().chain(app::declarations()).find_map(|declaration| {
            let takes = |kind| matches!(kind, OptionKind::Input(known) if known.contains(&extension.as_str()));
            let option = declaration.options.iter().find(|option| takes(option.kind))?.name;
            Some(Command::UseInput { workload: declaration.id, option, path: path.to_owned() })
        })
    }

    fn open(&self, path: PathBuf, handle: &AppHandle) {
        let as_input = self.input_for(&path).filter(|_| path.is_file());
        match as_input {
            Some(command) if !AMBIGUOUS.contains(&files::extension(&path).as_str()) => {
                handle.send(command)
            }
            _ => handle.spawn(move |handle| {
                let opened = Command::read(&path, &handle.home, OpenMode::Shown);
                handle.send(opened.or_else(|error| as_input.ok_or(error))?);
                Ok(())
            }),
        }
    }

    /// Adds the result, or updates the one that is open from the same file.
    pub(super) fn add(&mut self, title: String, path: Option<PathBuf>, report: Report) -> ResultId {
        let is_same =
            |result: &OpenResult| result.path == path && (path.is_some() || result.title == title);
        let known = self.results.iter().position(is_same);
        let index = known.unwrap_or_else(|| {
            self.next_id += 1;
            let index = match path {
                Some(_) => self.results.len(),
                None => self.results.partition_point(OpenResult::is_example),
            };
            self.results.insert(
                index,
                OpenResult {
                    id: ResultId(self.next_id),
                    title,
                    path,
                    report: Default::default(),
                    revision: 0,
                    workloads: Vec::new(),
                    pictures: Default::default(),
                    follower: None,
                },
            );
            index
        });
        let id = self.results[index].id;
        if !self.is_running(id) {
            self.results[index].replace_report(report);
        }
        id
    }

    fn add_opened(
        &mut self,
        title: String,
        path: Option<PathBuf>,
        report: Report,
        mode: OpenMode,
        handle: &AppHandle,
    ) {
        for note in &report.notes {
            self.notify(Notice {
                text: format!("{title}: {note}"),
                colour_role: ColourRole::Warning,
                action: None,
            });
        }
        let may_grow = path.is_some() && (!report.complete || !report.notes.is_empty());
        if let Some(path) = path.as_deref().filter(|_| mode == OpenMode::Shown) {
            self.settings.remember(path);
        }
        let id = self.add(title, path, report);
        self.follow(id, may_grow && !self.is_running(id), handle);
        match mode {
            OpenMode::Shown => self.show(id),
            OpenMode::Pinned => self.pin(Some(id)),
            OpenMode::Listed => {}
        }
    }

    pub(super) fn show(&mut self, id: ResultId) {
        let Some(result) = self.result(id) else { return };
        let stays = match &self.page {
            Page::Panel(workload) => result.has(workload),
            Page::Overview => result.workloads.len() > 1 && result.report.header.spec.is_some(),
            Page::Compare => true,
        };
        if let Some(first) = result.workloads.first().filter(|_| !stays) {
            self.page = Page::Panel(first.clone());
        }
        self.visited.retain(|visited| *visited != id);
        self.visited.push(id);
        self.selected = None;
    }

    fn close(&mut self, id: ResultId) -> Result<()> {
        ensure!(!self.is_running(id), "cancel the run before closing its result");
        self.result_mut(id).map(OpenResult::stop_following);
        self.results.retain(|result| result.id != id);
        self.visited.retain(|visited| *visited != id);
        if self.baseline == Some(id) {
            self.pin(None);
        }
        Ok(())
    }

    fn pin(&mut self, id: Option<ResultId>) {
        self.baseline = id;
        self.settings.baseline = self.baseline().and_then(|result| result.path.clone());
    }

    fn follow(&mut self, id: ResultId, on: bool, handle: &AppHandle) {
        let Some(result) = self.result_mut(id) else { return };
        result.stop_following();
        let Some(path) = result.path.clone().filter(|_| on) else { return };
        let (stop, handle) = (result.follower.insert(Cancel::default()).clone(), handle.clone());
        let mut watch = files::Watch::new(vec![path.clone()]);
        std::thread::spawn(move || {
            while watch.wait(Duration::from_millis(500), &stop) {
                // A writer can be caught where its file does not parse; it will write again.
                if let Ok(report) = handle.home.open(&path) {
                    handle.send(Command::Reloaded(id, Box::new(report)));
                }
            }
        });
    }

    fn save_as(&self, id: ResultId, handle: &AppHandle) -> Result<()> {
        let result = self.result(id).context("that result is closed")?;
        let (report, name) =
            (result.report.clone(), format!("{}.{}", result.title, file::EXTENSION));
        dialogs::save(handle, &name, move |path| file::save(&report, path));
        Ok(())
    }
}

impl Command {
    /// Reads a result, which may take a while.
    pub(super) fn read(path: &Path, home: &Home, mode: OpenMode) -> Result<Self> {
        let report = Box::new(home.open(path)?);
        Ok(Self::Add {
            title: crate::app::saved_runs::title(path),
            path: Some(files::follow_link(path)),
            report,
            mode,
        })
    }
}
