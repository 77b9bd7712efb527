//! `kernelscope shader check`.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::ProgressBar;
use serde::Serialize;

use super::run::cancel_on_interrupt;
use super::shader::run_spec;
use super::{Exit, print};
use crate::analysis::hazards::{Fault, HazardSummary};
use crate::analysis::table::one_line;
use crate::app::Home;
use crate::base::units;
use crate::engine::{CommandPolicy, Request};
use crate::report::{CaseKey, Coverage, Hazard, Params};
use crate::workloads::custom::{self, Excerpts};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A spec, or a folder of specs
    spec: PathBuf,
    /// Only the configurations that meet this
    #[arg(long = "where", value_name = "EXPRESSION")]
    filter: Option<String>,
    /// The spec's quick values
    #[arg(long)]
    quick: bool,
    /// The millions of operations to simulate for each configuration [default: 2000]
    #[arg(long, value_name = "MILLIONS|all")]
    check_budget: Option<String>,
    /// The seed of random data
    #[arg(long)]
    seed: Option<u64>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    #[value(alias = "table")]
    Text,
    Json,
}

#[derive(Serialize)]
struct FindingJson<'a> {
    case: String,
    params: &'a Params,
    #[serde(flatten)]
    hazard: &'a Hazard,
    coverage: Coverage,
}

pub(crate) fn execute(arguments: Arguments) -> Result<Exit> {
    let mut spec = run_spec(&arguments.spec, arguments.filter, arguments.quick)?;
    spec.jobs[0]
        .options
        .extend(arguments.check_budget.map(|budget| ("check-budget".to_owned(), budget)));
    let (cancel, commands, seed) = (
        &cancel_on_interrupt()?,
        &CommandPolicy { ask: None, cache: Home::locate().command_cache() },
        arguments.seed.unwrap_or(spec.seed),
    );
    let request =
        Request { job: &spec.jobs[0], seed, quick: spec.quick, gpu: None, cancel, commands };
    let (mut checks, mut excerpts, bar) =
        (Vec::<(CaseKey, _)>::new(), HashMap::new(), ProgressBar::no_length());
    let outcome = custom::check(&request, &mut |key, checked, count| {
        excerpts.extend((!checked.excerpts.is_empty()).then_some((checks.len(), checked.excerpts)));
        checks.push((key, checked.check));
        bar.set_length(count as u64);
        bar.inc(1);
    });
    bar.finish_and_clear();
    outcome?;
    let summary = HazardSummary::of(
        checks.iter().enumerate().map(|(index, (key, check))| (index, key, check)),
    );
    let outcome =
        format!("{}: {}", units::counted(checks.len(), "configuration"), summary.outcome());
    if arguments.format == Format::Json {
        let findings = checks.iter().flat_map(|(key, check)| {
            let json = |hazard| FindingJson {
                case: key.to_string(),
                params: &key.params,
                hazard,
                coverage: check.coverage,
            };
            check.findings.iter().map(json)
        });
        print(&(serde_json::to_string_pretty(&Vec::from_iter(findings))? + "\n"))?;
        message!("{outcome}");
    } else {
        for fault in &summary.faults {
            print(
                &(describe(fault, &quotes(&fault.hazard, excerpts.get(&fault.first.0)), one_line)
                    + "\n"),
            )?;
        }
        print(&(outcome + "\n"))?;
    }
    Ok(if summary.faults.iter().any(|fault| fault.hazard.is_error()) {
        Exit::Finding
    } else {
        Exit::Success
    })
}

fn quotes(hazard: &Hazard, excerpts: Option<&Excerpts>) -> Vec<String> {
    let quote = |(file, line): (&str, usize)| {
        Some(format!("{line:5} | {}", excerpts?.get(file)?.get(&line)?.trim()))
    };
    hazard.lines().filter_map(quote).collect()
}

/// A paragraph about a fault, with `quotes` of its lines.
pub(super) fn describe(fault: &Fault, quotes: &[String], escape: fn(&str) -> String) -> String {
    let (Hazard { severity, message, cure, .. }, occurrence) = (&fault.hazard, fault.occurrence());
    let heading = format!("{}: {}", <&str>::from(severity), fault.hazard.heading());
    let lines = message
        .lines()
        .chain(quotes.iter().map(String::as_str))
        .chain([cure.as_str(), &occurrence]);
    let lines = lines.filter(|line| !line.is_empty()).map(|line| format!("  {}\n", escape(line)));
    format!("{}\n{}", escape(&heading), lines.collect::<String>())
}
