//! Asks before a spec's commands run for the first time.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use eframe::egui::{self, RichText};

use super::{AppHandle, Command, State, widgets};
use crate::base::outcome::Cancel;
use crate::engine::{CommandPolicy, UserCommand};

/// A run that waits for an answer.
pub struct Question {
    pub(super) commands: Vec<UserCommand>,
    pub(super) answer: Sender<bool>,
}

impl State {
    /// Makes a policy ask in the window. A refusal cancels the run.
    pub(super) fn asker(
        &self,
        handle: &AppHandle,
        cancel: &Cancel,
    ) -> impl FnOnce(&mut CommandPolicy) + use<> {
        let (allowed, handle, cancel) =
            (self.settings.allowed_commands.clone(), handle.clone(), cancel.clone());
        let ask = move |commands: &[UserCommand]| {
            let commands: Vec<_> =
                commands.iter().filter(|it| !allowed.contains(it)).cloned().collect();
            if commands.is_empty() {
                return Ok(());
            }
            let (answer, answers) = channel();
            handle.send(Command::Ask(Question { commands, answer }));
            loop {
                match answers.recv_timeout(Duration::from_millis(50)) {
                    Ok(true) => return Ok(()),
                    Err(RecvTimeoutError::Timeout) => {}
                    Ok(false) | Err(RecvTimeoutError::Disconnected) => cancel.request(),
                }
                cancel.check()?;
            }
        };
        |policy| policy.ask = Some(Arc::new(ask))
    }

    pub(super) fn answer(&mut self, is_allowed: bool) {
        if let Some(Question { commands, answer }) = self.question.take() {
            self.settings.allowed_commands.extend(commands.into_iter().filter(|_| is_allowed));
            answer.send(is_allowed).ok();
        }
    }
}

pub(super) fn show(ctx: &egui::Context, state: &State, handle: &AppHandle) {
    let Some(Question { commands, .. }) = &state.question else { return };
    let frame = egui::Frame::popup(&ctx.global_style()).inner_margin(16);
    let modal = egui::Modal::new(egui::Id::unique("consent")).frame(frame).show(ctx, |ui| {
        ui.set_width(560.0);
        let title = if commands.len() == 1 { "Run this command?" } else { "Run these commands?" };
        ui.label(widgets::strong(title, 16.0));
        ui.label("A spec's command can do whatever you can. You are asked once for each.");
        egui::ScrollArea::vertical().max_height(300.0).show(ui, |ui| {
            for command in commands {
                ui.add_space(6.0);
                ui.add(egui::Label::new(RichText::new(&command.line).monospace().strong()).wrap());
                ui.add(
                    egui::Label::new(
                        RichText::new(format!("in {}", command.folder.display())).weak(),
                    )
                    .wrap(),
                );
            }
        });
        ui.add_space(10.0);
        ui.horizontal(|ui| {
            if widgets::primary_button(ui, "Allow and run", true).clicked() {
                handle.send(Command::Answer(true));
            }
            if ui.button("Do not run").clicked() {
                handle.send(Command::Answer(false));
            }
        });
    });
    if modal.should_close() {
        handle.send(Command::Answer(false));
    }
}
