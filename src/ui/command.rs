//! What views and background threads ask of the app.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Sender;
use std::time::Duration;

use anyhow::Result;
use eframe::egui;
use parking_lot::Mutex;

use super::Page;
use super::consent::Question;
use super::form::Form;
use super::state::{Notice, ResultId};
use crate::analysis::compare::images;
use crate::analysis::figure::ColourRole;
use crate::app::Home;
use crate::app::saved_runs::SavedRun;
use crate::base::outcome::guarded;
use crate::engine::Event;
use crate::report::{CaseKey, Report, RunSpec};

pub enum Command {
    Go(Page),
    /// Opens a result, or takes a workload's input. Drops, dialogs and arguments all end here.
    Open(PathBuf),
    /// Puts a file into a workload's form, and runs it if the workload is built in.
    UseInput {
        workload: &'static str,
        option: &'static str,
        path: PathBuf,
    },
    /// Adds a report that has been read; one with no path is an example.
    Add {
        title: String,
        path: Option<PathBuf>,
        report: Box<Report>,
        mode: OpenMode,
    },
    /// Lists the recorded examples among the open results.
    OpenExamples,
    Reloaded(ResultId, Box<Report>),
    Show(ResultId),
    Close(ResultId),
    Pin(Option<ResultId>),
    Follow(ResultId, bool),
    Select(Option<(ResultId, usize)>),
    SaveAs(ResultId),

    SetForm(&'static str, Form),
    SetOption {
        workload: &'static str,
        option: &'static str,
        value: String,
    },
    /// Runs a workload as its form stands.
    RunForm(&'static str),
    Run(RunSpec),
    /// Measures the cases of a result afresh, as a new result.
    Rerun(ResultId),
    /// Adds rounds to some cases of the result in this file.
    Extend(PathBuf, Vec<CaseKey>),
    Resume(PathBuf),
    /// Writes one of a finished result's answer files.
    WriteAnswer {
        of: ResultId,
        workload: &'static str,
        option: &'static str,
        path: PathBuf,
    },
    /// Writes the arrays of a case of a user's kernel into a new folder.
    Export {
        of: ResultId,
        case: CaseKey,
        folder: PathBuf,
    },
    Ask(Question),
    /// Whether the commands that were asked about may run.
    Answer(bool),
    Cancel,
    /// With the run's result file.
    RunEvent(Arc<Path>, Event),
    RunEnded(Result<()>),

    SavedRuns(Vec<SavedRun>),
    SetDark(bool),
    /// Starts the program again on another adapter.
    SwitchAdapter(String),
    Notify(Box<Notice>),
    Dismiss(usize),
    /// Does what a notice offers.
    Accept(usize),
}

/// What happens to a result once it is added.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OpenMode {
    Shown,
    Pinned,
    Listed,
}

impl Command {
    pub(crate) fn tell(text: impl Into<String>) -> Self {
        Self::Notify(Box::new(Notice {
            text: text.into(),
            colour_role: ColourRole::Good,
            action: None,
        }))
    }

    pub(crate) fn fail(error: &anyhow::Error) -> Self {
        Self::Notify(Box::new(Notice {
            text: format!("{error:#}"),
            colour_role: ColourRole::Bad,
            action: None,
        }))
    }
}

/// Sends commands from anywhere, and runs work off the window's thread.
#[derive(Clone)]
pub struct AppHandle {
    sender: Sender<Command>,
    pub ctx: egui::Context,
    pub home: Home,
    /// How many background tasks are running.
    tasks: Arc<AtomicUsize>,
    /// How long a background result waits for a frame.
    delay: Arc<Mutex<Duration>>,
    /// The files that the window has open or would run on, which no export may replace.
    pub(super) inputs: Arc<Mutex<Vec<PathBuf>>>,
}

impl AppHandle {
    pub(super) fn new(sender: Sender<Command>, ctx: egui::Context, home: Home) -> Self {
        Self {
            sender,
            ctx,
            home,
            tasks: Arc::default(),
            delay: Arc::default(),
            inputs: Arc::default(),
        }
    }

    pub fn send(&self, command: Command) {
        self.send_quietly(command);
        self.ctx.request_repaint();
    }

    /// Opens files that came together. Two images are meant to be compared, not resized.
    pub(super) fn open_all(&self, paths: Vec<PathBuf>) {
        if paths.len() == 2 && paths.iter().all(|path| images::holds_images(path)) {
            self.send(Command::Go(Page::Compare));
        }
        paths.into_iter().for_each(|path| self.send(Command::Open(path)));
    }

    /// For a stream of commands that the next frame, whenever it comes, can pick up.
    pub(crate) fn send_quietly(&self, command: Command) {
        // The window has closed if nobody receives.
        self.sender.send(command).ok();
    }

    /// Runs `work` on a thread of its own, and shows its error if it has one.
    pub(crate) fn spawn(&self, work: impl FnOnce(&Self) -> Result<()> + Send + 'static) {
        let handle = self.clone();
        self.tasks.fetch_add(1, Ordering::SeqCst);
        std::thread::spawn(move || {
            match guarded(|| work(&handle)) {
                Ok(()) => handle.ctx.request_repaint_after(*handle.delay.lock()),
                Err(error) => handle.send(Command::fail(&error)),
            }
            handle.tasks.fetch_sub(1, Ordering::SeqCst);
        });
    }

    pub(super) fn set_delay(&self, delay: Duration) {
        *self.delay.lock() = delay;
    }

    /// Whether any background task is running.
    pub fn is_busy(&self) -> bool {
        self.tasks.load(Ordering::SeqCst) > 0
    }
}
