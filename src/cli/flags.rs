//! Flags made from the workloads' declarations, and a spec turned back into flags.

use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Command, FromArgMatches, Subcommand, value_parser};

use crate::report::{DEFAULT_SEED, Job, RunSpec};
use crate::workloads::{self, Declaration, OptionKind, SUITE, WorkloadOption};

/// `WORKLOAD [ITS OPTIONS]`.
pub struct WorkloadFlags {
    pub id: String,
    given: Vec<(&'static str, PathBuf)>,
}

impl WorkloadFlags {
    /// Sets the options that were given on a job of this workload.
    pub fn apply(&self, job: &mut Job) -> Result<()> {
        let Some(workload) = workloads::find(&self.id) else { return Ok(()) };
        self.given.iter().try_for_each(|(name, value)| workload.declaration().set(job, name, value))
    }
}

fn flag(option: &WorkloadOption) -> Arg {
    let placeholder = match option.kind {
        OptionKind::Value(placeholder) => placeholder.to_owned(),
        OptionKind::Choice(choices) => choices.join("|"),
        OptionKind::Input(_) => "FILE".to_owned(),
        OptionKind::Output(extensions) => format!("OUT.{}", extensions.join("|.")),
    };
    let help = match option.default {
        "" => option.help.to_owned(),
        default => format!("{} [default: {default}]", option.help),
    };
    let flag = Arg::new(option.name).long(option.name).value_name(placeholder).help(help);
    flag.allow_negative_numbers(true)
        .value_parser(value_parser!(PathBuf))
        .help_heading("Workload options")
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
        let workloads = workloads::ALL.iter().map(|workload| subcommand(workload.declaration()));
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
        name == SUITE || workloads::find(name).is_some()
    }
}

impl FromArgMatches for WorkloadFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (id, matches) =
            matches.subcommand().ok_or_else(|| clap::Error::new(ErrorKind::MissingSubcommand))?;
        let options =
            workloads::find(id).into_iter().flat_map(|workload| workload.declaration().options);
        let given = options
            .filter_map(|option| Some((option.name, matches.get_one(option.name).cloned()?)));
        Ok(Self { id: id.to_owned(), given: given.collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// The command that runs `spec`.
pub fn command_line(spec: &RunSpec) -> String {
    let mut words = vec!["kernelscope".to_owned(), "run".to_owned()];
    let mut flags: Vec<(&str, Option<String>)> = Vec::new();
    if let [job] = &spec.jobs[..] {
        words.push(job.workload.clone());
        let paths = job.inputs.iter().map(|(name, input)| (name, &input.path)).chain(&job.outputs);
        flags.extend(job.options.iter().map(|(name, value)| (name.as_str(), Some(value.clone()))));
        flags.extend(paths.map(|(name, path)| (name.as_str(), Some(path.display().to_string()))));
        flags.push(("variant", (!job.variants.is_empty()).then(|| job.variants.join(","))));
    } else {
        words.push(SUITE.to_owned());
    }
    flags.push(("seed", (spec.seed != DEFAULT_SEED).then(|| spec.seed.to_string())));
    let counts = [("warmup", spec.warmup), ("runs", spec.runs), ("rounds", spec.rounds)];
    flags.extend(counts.map(|(name, count)| (name, count.map(|count| count.to_string()))));
    for (name, value) in flags {
        if let Some(value) = value {
            let plain = value.chars().all(|c| c.is_ascii_alphanumeric() || ",.-_/".contains(c));
            let quoted = shlex::try_quote(&value).ok().filter(|_| !plain).map(String::from);
            words.extend([format!("--{name}"), quoted.unwrap_or(value)]);
        }
    }
    let switches =
        [("--quick", spec.quick), ("--cold-cache", spec.cold_cache), ("--embed", spec.embed)];
    words.extend(switches.iter().filter(|(_, on)| *on).map(|(name, _)| (*name).to_owned()));
    words.join(" ")
}
