//! `kernelscope show`.

use std::path::PathBuf;

use anyhow::Result;

use super::{Exit, Format, open, print};
use crate::analysis::figure;
use crate::analysis::hazards::HazardSummary;
use crate::analysis::table::{self, Table, markdown_text, one_line};
use crate::app::PRESENTERS;
use crate::report::Report;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A result, ours or another tool's
    file: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(crate) fn execute(arguments: &Arguments) -> Result<Exit> {
    let report = open(&arguments.file)?;
    if report.can_resume() {
        let (done, planned) = (report.cases.len(), report.header.planned.len());
        message!(
            "note: this run has not finished ({done} of {planned} cases); `run --resume` continues it"
        );
    }
    print(&render(&report, arguments.format)?)?;
    Ok(Exit::Success)
}

pub(crate) fn render(report: &Report, format: Format) -> Result<String> {
    Ok(match format {
        Format::Json => table::cases_json(&report.select_all())?,
        Format::Csv => table::of_cases(&report.select_all()).to_csv()?,
        Format::Table => sections(report, one_line, Table::to_text),
        Format::Markdown => sections(report, markdown_text, Table::to_markdown),
    })
}

/// Each workload's table and findings, then the machine.
fn sections(report: &Report, escape: fn(&str) -> String, tabulate: fn(&Table) -> String) -> String {
    let mut sections = Vec::new();
    for workload in report.workloads() {
        let cases = report.select(workload);
        if !cases.cases.is_empty() {
            sections.push(tabulate(&table::of_cases(&cases)));
        }
        let faults = HazardSummary::of_cases(&cases).faults;
        sections.extend(faults.iter().map(|fault| super::check::describe(fault, &[], escape)));
        sections.push(
            escape(&format!("{workload}: {}", figure::findings(PRESENTERS, workload, &cases)))
                + "\n",
        );
    }
    let scores = crate::analysis::scorecard::of(PRESENTERS, report);
    sections
        .extend((scores.len() > 1).then(|| tabulate(&crate::analysis::scorecard::table(&scores))));
    let machine = report.header.environment.summary();
    sections
        .extend((!machine.is_empty()).then(|| escape(&format!("Measured on {machine}")) + "\n"));
    sections.join("\n")
}
