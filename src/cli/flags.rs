//! Flags made from the workloads' declarations.

use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Command, FromArgMatches, Subcommand, value_parser};

use crate::app;
use crate::app::SUITE;
use crate::report::{Declaration, Job, OptionKind, WorkloadOption};

/// `WORKLOAD [ITS OPTIONS]`.
pub(crate) struct WorkloadFlags {
    pub id: String,
    given: Vec<(&'static str, PathBuf)>,
}

impl WorkloadFlags {
    /// Sets the options that were given on a job of this workload.
    pub(crate) fn apply(&self, job: &mut Job) -> Result<()> {
        let Some(declaration) = app::declaration(&self.id) else { return Ok(()) };
        self.given.iter().try_for_each(|(name, value)| declaration.set(job, name, value))
    }
}

fn flag(option: &WorkloadOption) -> Arg {
    let placeholder = match option.kind {
        OptionKind::Value(placeholder) => placeholder.to_owned(),
        OptionKind::Choice(choices) => choices.join("|"),
        OptionKind::Switch => String::new(),
        OptionKind::Input(_) => "FILE".to_owned(),
        OptionKind::Output(extensions) => format!("OUT.{}", extensions.join("|.")),
    };
    let help = match option.default.text().as_str() {
        "" => option.help.to_owned(),
        default => format!("{} [default: {default}]", option.help),
    };
    let flag = Arg::new(option.name).long(option.name).help(help);
    let flag = match option.kind {
        OptionKind::Switch => flag.num_args(0).default_missing_value("true"),
        _ => flag.value_name(placeholder).allow_negative_numbers(true),
    };
    flag.value_parser(value_parser!(PathBuf)).help_heading("Workload options")
}

fn subcommand(declaration: &Declaration) -> Command {
    let variants = declaration
        .variants
        .iter()
        .map(|variant| format!("\n  {:20}{}", variant.name, variant.about));
    Command::new(declaration.id)
        .about(declaration.summary)
        .after_help(format!("Variants:{}", variants.collect::<String>()))
        .args(declaration.options.iter().map(flag))
}

impl Subcommand for WorkloadFlags {
    fn augment_subcommands(command: Command) -> Command {
        let workloads = app::declarations().map(subcommand);
        command
            .subcommands(workloads)
            .subcommand(Command::new(SUITE).about("Every built-in workload with its defaults"))
            .subcommand_value_name("WORKLOAD")
            .subcommand_help_heading("Workloads")
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        name == SUITE || app::declaration(name).is_some()
    }
}

impl FromArgMatches for WorkloadFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (id, matches) =
            matches.subcommand().ok_or_else(|| clap::Error::new(ErrorKind::MissingSubcommand))?;
        let options = app::declaration(id).into_iter().flat_map(|declaration| declaration.options);
        let given = options
            .filter_map(|option| Some((option.name, matches.get_one(option.name).cloned()?)));
        Ok(Self { id: id.to_owned(), given: given.collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
