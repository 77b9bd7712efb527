//! A workload's parameter strip, made from its declaration.

use std::collections::BTreeMap;

use anyhow::Result;
use eframe::egui::{self, RichText, Ui};
use serde::{Deserialize, Serialize};

use super::widgets::{self, primary_button, quiet_button, text_field};
use super::{AppHandle, Command, State, dialogs};
use crate::app::command_line;
use crate::report::OptionDefault::{Described, Size};
use crate::report::{DEFAULT_SEED, Declaration, Job, OptionKind, RunSpec, WorkloadOption};

/// The options that every workload has.
const COMMON: [WorkloadOption; 4] = [
    WorkloadOption::new(
        "seed",
        "Seed",
        OptionKind::Value("N"),
        Size(DEFAULT_SEED as usize),
        "The seed of all generated data",
    ),
    WorkloadOption::new(
        "runs",
        "Samples",
        OptionKind::Value("N"),
        Described("until tight"),
        "A fixed number of samples for each case",
    ),
    WorkloadOption::new(
        "rounds",
        "Rounds",
        OptionKind::Value("N"),
        Described("automatic"),
        "Passes over the cases, each with fresh buffers",
    ),
    WorkloadOption::new(
        "warmup",
        "Warm-up",
        OptionKind::Value("N"),
        Described("automatic"),
        "Untimed runs before each round",
    ),
];

/// What the user has typed. An empty value means the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Form {
    pub values: BTreeMap<String, String>,
    pub variants: Vec<String>,
    pub quick: bool,
    pub cold_cache: bool,
    pub embed: bool,
    pub expanded: bool,
}

impl Form {
    pub(crate) fn value(&self, option: &str) -> Option<&str> {
        self.values.get(option).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Starts over with a new file, since sizes typed for other data would clash with it.
    pub(crate) fn take_input(&mut self, declaration: &Declaration, option: &str, path: String) {
        if declaration
            .options
            .iter()
            .find(|known| matches!(known.kind, OptionKind::Input(_)))
            .is_some_and(|first| first.name == option)
        {
            self.values.clear();
        }
        self.values.insert(option.to_owned(), path);
    }

    pub(crate) fn spec(&self, declaration: &Declaration) -> Result<RunSpec> {
        let mut job = Job { variants: self.variants.clone(), ..Job::new(declaration.id) };
        for option in declaration.options {
            self.value(option.name)
                .map(|value| declaration.set(&mut job, option.name, value))
                .transpose()?;
        }
        let typed = COMMON.iter().filter_map(|option| {
            Some((option.name.to_owned(), self.value(option.name)?.to_owned()))
        });
        let common = Job { options: typed.collect(), ..Job::default() };
        let defaults = RunSpec::new(vec![job]);
        Ok(RunSpec {
            seed: common.get("seed")?.unwrap_or(defaults.seed),
            quick: self.quick,
            warmup: common.get("warmup")?,
            runs: common.get("runs")?,
            rounds: common.get("rounds")?,
            cold_cache: self.cold_cache,
            embed: self.embed,
            ..defaults
        })
    }
}

pub(crate) fn show(
    ui: &mut Ui,
    declaration: &'static Declaration,
    state: &State,
    handle: &AppHandle,
) {
    let stored = state.settings.forms.get(declaration.id).cloned().unwrap_or_default();
    let mut form = stored.clone();
    let editable = || {
        declaration.options.iter().filter(|option| !matches!(option.kind, OptionKind::Output(_)))
    };
    let mut run = false;
    widgets::card(ui, |ui| {
        // A value that is set must never be out of sight.
        let visible = editable().chain(&COMMON).filter(|option| {
            option.prominent || stored.expanded || stored.values.contains_key(option.name)
        });
        ui.with_layout(egui::Layout::left_to_right(egui::Align::Min).with_main_wrap(true), |ui| {
            visible.for_each(|option| run |= field(ui, declaration, option, &mut form, handle));
        });
        if stored.expanded || !stored.variants.is_empty() || stored.cold_cache || stored.embed {
            ui.horizontal_wrapped(|ui| switches(ui, declaration, &mut form));
        }
        ui.add_space(2.0);
        ui.horizontal_wrapped(|ui| {
            run |= primary_button(ui, "Run", state.run.is_none()).on_hover_text("Ctrl+R").clicked();
            ui.checkbox(&mut form.quick, "Quick").on_hover_text("Small sizes and short sampling");
            form.expanded ^=
                quiet_button(ui, if form.expanded { "Fewer options" } else { "More options" })
                    .clicked();
            if quiet_button(ui, "Copy command line").clicked() {
                handle.send(form.spec(declaration).map_or_else(
                    |error| Command::fail(&error),
                    |spec| {
                        ui.ctx().copy_text(command_line(&spec));
                        Command::tell(format!("Copied: {}", command_line(&spec)))
                    },
                ));
            }
            let blank = Form { expanded: form.expanded, ..Form::default() };
            if form != blank && quiet_button(ui, "Reset").clicked() {
                form = blank;
            }
        });
    });
    if form != stored {
        handle.send(Command::SetForm(declaration.id, form));
    }
    if run {
        handle.send(Command::RunForm(declaration.id));
    }
}

fn switches(ui: &mut Ui, declaration: &Declaration, form: &mut Form) {
    // A spec names its own variants, which its filter picks from.
    if !declaration.has_users_kernels || !form.variants.is_empty() {
        ui.label(RichText::new("Only").weak())
            .on_hover_text("With none ticked, the usual variants run");
        for variant in declaration.variants {
            let mut chosen = form.variants.iter().any(|name| name == variant.name);
            if ui.checkbox(&mut chosen, variant.name).on_hover_text(variant.about).changed() {
                form.variants.retain(|name| name != variant.name);
                form.variants.extend(chosen.then(|| variant.name.to_owned()));
            }
        }
        ui.separator();
    }
    ui.checkbox(&mut form.cold_cache, "Cold cache")
        .on_hover_text("Evict the caches before every sample");
    if declaration.options.iter().any(|option| matches!(option.kind, OptionKind::Input(_))) {
        ui.checkbox(&mut form.embed, "Embed pictures").on_hover_text(
            "Keep pictures and spectra of your own data in the result file, for whoever gets it",
        );
    }
}

/// One labelled control. Returns whether Enter was pressed in it.
fn field(
    ui: &mut Ui,
    declaration: &Declaration,
    option: &'static WorkloadOption,
    form: &mut Form,
    handle: &AppHandle,
) -> bool {
    let default = option.default.text();
    let default = default.as_str();
    let longest = default.len().max(option.label.len()) as f32;
    let width = match option.kind {
        OptionKind::Input(_) => 250.0,
        OptionKind::Choice(choices) => {
            choices.iter().map(|choice| choice.len() as f32).fold(longest, f32::max) * 7.0 + 44.0
        }
        OptionKind::Value(placeholder) if placeholder.contains(',') => {
            (longest * 7.0 + 20.0).clamp(130.0, 220.0)
        }
        _ => (longest * 7.0 + 20.0).clamp(70.0, 220.0),
    };
    let before = form.values.get(option.name).cloned().unwrap_or_default();
    let mut value = before.clone();
    let cell = ui.allocate_ui_with_layout(
        egui::vec2(width, 44.0),
        egui::Layout::top_down(egui::Align::Min),
        |ui| {
            ui.set_width(width);
            ui.spacing_mut().item_spacing = egui::vec2(4.0, 2.0);
            let label = widgets::caption(ui, option.label)
                .on_hover_text(format!("{} (--{})", option.help, option.name));
            let mut text = |ui: &mut Ui, width: f32| {
                let field = text_field(&mut value, default, width).id_salt(option.name);
                let response = ui.add(field).labelled_by(label.id).on_hover_text(option.help);
                response.lost_focus() && ui.input(|input| input.key_pressed(egui::Key::Enter))
            };
            match option.kind {
                OptionKind::Choice(choices) => {
                    ui.spacing_mut().combo_width = width;
                    let unlisted = (!choices.contains(&default)).then_some(default);
                    let choices: Vec<_> =
                        unlisted.into_iter().chain(choices.iter().copied()).collect();
                    let shown = if before.is_empty() { default } else { &before };
                    if let Some(picked) = widgets::choice(ui, option.label, shown, &choices)
                        .map(|index| choices[index])
                    {
                        value = if picked == default { String::new() } else { picked.to_owned() };
                    }
                    false
                }
                OptionKind::Input(extensions) => {
                    ui.horizontal(|ui| {
                        let entered = text(ui, width - 82.0);
                        if ui
                            .button("Browse")
                            .accessible_name(format!("Browse for {}", option.label))
                            .clicked()
                        {
                            let (workload, option) = (declaration.id, option.name);
                            dialogs::pick(handle, extensions, move |path| Command::UseInput {
                                workload,
                                option,
                                path,
                            });
                        }
                        entered
                    })
                    .inner
                }
                OptionKind::Switch => {
                    let mut is_on = !before.is_empty();
                    if ui
                        .checkbox(&mut is_on, "")
                        .labelled_by(label.id)
                        .on_hover_text(option.help)
                        .changed()
                    {
                        value = if is_on { "true".to_owned() } else { String::new() };
                    }
                    false
                }
                OptionKind::Value(_) | OptionKind::Output(_) => text(ui, width),
            }
        },
    );
    if value != before {
        form.values.insert(option.name.to_owned(), value);
    }
    cell.inner
}
