//! The app: drains commands, and lays the window out.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use anyhow::{Context, Result};
use eframe::egui::{self, Key, Modifiers};

use super::command::OpenMode;
use super::compare::ComparePage;
use super::overview::Overview;
use super::panel::Panels;
use super::settings::Settings;
use super::theme::{self, colour, palette};
use super::{AppHandle, Command, Page, State, dialogs, inspector, notices, side_bar, top_bar};
use crate::app::Home;
use crate::gpu::{Gate, Gpu};

/// Frames take turns with the kernels, so a run repaints no more often than progress needs.
const RUNNING_REPAINT: Duration = Duration::from_millis(125);
/// A software adapter draws each frame on the cores that are being measured.
const SOFTWARE_REPAINT: Duration = Duration::from_millis(500);

pub struct App {
    pub state: State,
    pub handle: AppHandle,
    commands: Receiver<Command>,
    saved_settings: Settings,
    overview: Overview,
    panels: Panels,
    compare: ComparePage,
    inspector: inspector::Inspector,
}

impl App {
    /// The caller holds `gate` around each frame.
    pub fn new(
        creation: &eframe::CreationContext<'_>,
        home: Home,
        gate: Arc<Gate>,
    ) -> Result<Self> {
        let render = creation.wgpu_render_state.clone().context("the window has no GPU device")?;
        let gpu = Gpu::share(&render.adapter, render.device.clone(), render.queue.clone(), gate);
        let (sender, commands) = channel();
        let handle = AppHandle::new(sender, creation.egui_ctx.clone(), home);
        let settings = Settings::load(&handle.home);
        theme::install(&handle.ctx);
        if let Some(dark) = settings.dark {
            handle.ctx.set_theme(egui::Theme::from_dark_mode(dark));
        }
        if let Some(path) = settings.baseline.clone() {
            handle.spawn(move |handle| {
                let read = Command::read(&path, &handle.home, OpenMode::Pinned);
                handle.send(read.context("the pinned baseline")?);
                Ok(())
            });
        }
        let state = State {
            gpu: Arc::new(gpu),
            render,
            settings: settings.clone(),
            page: Page::Overview,
            question: None,
            results: Vec::new(),
            visited: Vec::new(),
            baseline: None,
            selected: None,
            run: None,
            started: Vec::new(),
            notices: Vec::new(),
            saved_runs: Vec::new(),
            next_id: 0,
        };
        State::list_saved_runs(&handle, true);
        Ok(Self {
            state,
            handle,
            commands,
            saved_settings: settings,
            overview: Overview::default(),
            panels: Panels::default(),
            compare: ComparePage::default(),
            inspector: Default::default(),
        })
    }

    fn drain(&mut self) {
        while let Ok(command) = self.commands.try_recv() {
            let Self { state, handle, panels, compare, .. } = self;
            if matches!(&command, Command::Open(path) if panels.claim(path, state, handle) || compare.claim(path, state, handle))
            {
                continue;
            }
            if let Err(error) = self.state.apply(command, &self.handle) {
                self.handle.send(Command::fail(&error));
            }
            // A whole short run can arrive between two frames.
            self.panels.tick(&self.state, &self.handle);
        }
        self.panels.tick(&self.state, &self.handle);
        *self.handle.inputs.lock() = self.state.inputs().chain(self.panels.inputs()).collect();
    }

    fn save_settings(&mut self) {
        if self.saved_settings != self.state.settings {
            self.saved_settings = self.state.settings.clone();
            if let Err(error) = self.saved_settings.save(&self.handle.home) {
                log::warn!("{error:#}");
            }
        }
    }

    fn read_input(&mut self, ctx: &egui::Context) {
        let (state, handle) = (&self.state, &self.handle);
        let pressed = |modifiers, key| ctx.input_mut(|input| input.consume_key(modifiers, key));
        let dropped = ctx.input(|input| input.raw.dropped_files.clone());
        handle.open_all(dropped.iter().map(|file| file.path().to_owned()).collect());
        if pressed(Modifiers::COMMAND, Key::Q) {
            ctx.send_viewport_cmd(egui::ViewportCommand::Close);
        }
        if pressed(Modifiers::COMMAND, Key::O) {
            dialogs::pick(handle, &[], Command::Open);
        }
        let digits = [
            Key::Num1,
            Key::Num2,
            Key::Num3,
            Key::Num4,
            Key::Num5,
            Key::Num6,
            Key::Num7,
            Key::Num8,
            Key::Num9,
        ];
        let page = side_bar::pages(state)
            .into_iter()
            .zip(digits)
            .find(|(_, key)| pressed(Modifiers::COMMAND, *key));
        let current = state.current().map(|result| result.id);
        let free_escape = !ctx.egui_wants_keyboard_input() && !egui::Popup::is_any_open(ctx);
        let commands = [
            page.map(|((page, _), _)| Command::Go(page)),
            current.filter(|_| pressed(Modifiers::COMMAND, Key::S)).map(Command::SaveAs),
            current.filter(|_| pressed(Modifiers::COMMAND, Key::W)).map(Command::Close),
            current
                .filter(|_| pressed(Modifiers::COMMAND, Key::B))
                .map(|id| Command::Pin(Some(id))),
            pressed(Modifiers::COMMAND, Key::R).then(|| run_command(&state.page)).flatten(),
            pressed(Modifiers::COMMAND, Key::Period).then_some(Command::Cancel),
            (free_escape && state.selected.is_some() && pressed(Modifiers::NONE, Key::Escape))
                .then_some(Command::Select(None)),
        ];
        commands.into_iter().flatten().for_each(|command| handle.send(command));
    }
}

/// What Run means on a page.
fn run_command(page: &Page) -> Option<Command> {
    match page {
        Page::Overview => Some(Command::Run(super::overview::quick_suite())),
        Page::Panel(id) => Some(Command::RunForm(crate::app::declaration(id)?.id)),
        Page::Compare => None,
    }
}

impl eframe::App for App {
    fn logic(&mut self, ctx: &egui::Context, _: &mut eframe::Frame) {
        self.drain();
        if self.state.gpu.lost().is_some() {
            ctx.send_viewport_cmd(egui::ViewportCommand::Close);
        }
        let interval =
            if self.state.gpu.capabilities.software { SOFTWARE_REPAINT } else { RUNNING_REPAINT };
        let interval = self.state.run.as_ref().map(|_| interval);
        self.handle.set_delay(interval.unwrap_or_default());
        interval.into_iter().for_each(|interval| ctx.request_repaint_after(interval));
    }

    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.read_input(ui.ctx());
        let Self { state, handle, .. } = self;
        let bar = |x, y| {
            egui::Frame::new()
                .fill(colour(palette(ui).surface))
                .inner_margin(egui::Margin::symmetric(x, y))
        };
        let (top, side, right) = (bar(12, 8), bar(8, 10), bar(12, 10));
        egui::Panel::top("top bar").frame(top).show(ui, |ui| top_bar::show(ui, state, handle));
        let side_bar = egui::Panel::left("side bar").frame(side).resizable(false).exact_size(190.0);
        side_bar.show(ui, |ui| side_bar::show(ui, state, handle));
        let inspector = egui::Panel::right("inspector")
            .frame(right)
            .default_size(310.0)
            .size_range(260.0..=520.0);
        if state.page == Page::Compare && self.compare.has_selection() {
            inspector.show(ui, |ui| self.compare.inspect(ui, state, handle));
        } else if let Some((result, case)) =
            state.selected.and_then(|(id, case)| Some((state.result(id)?, case)))
        {
            inspector.show(ui, |ui| self.inspector.show(ui, result, case, handle));
        }
        let background = egui::Frame::new().fill(colour(palette(ui).background));
        egui::CentralPanel::default_margins().frame(background).show(ui, |ui| {
            notices::show(ui, state, handle);
            super::consent::show(ui.ctx(), state, handle);
            let scroll = egui::ScrollArea::vertical()
                .id_salt(format!("{:?}", state.page))
                .auto_shrink(false);
            scroll.show(ui, |ui| {
                egui::Frame::new().inner_margin(16).show(ui, |ui| match &state.page {
                    Page::Overview => self.overview.show(ui, state, handle),
                    Page::Panel(workload) => self.panels.show(ui, workload, state, handle),
                    Page::Compare => self.compare.show(ui, state, handle),
                });
            });
        });
        // Typing changes the settings with every key, so saving waits until it ends.
        if !ui.ctx().egui_wants_keyboard_input() {
            self.save_settings();
        }
    }

    fn on_exit(&mut self) {
        self.state.run.iter().for_each(|run| run.cancel.request());
        let size = self.handle.ctx.content_rect().size() * self.handle.ctx.zoom_factor();
        self.state.settings.window_size = Some(size.into());
        self.save_settings();
    }
}
