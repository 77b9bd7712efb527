//! `kernelscope rerun`.

use std::path::PathBuf;

use anyhow::Result;

use super::run::{Common, carry_out};
use super::{Verdict, open};
use crate::engine::Plan;

#[derive(clap::Args)]
pub struct Arguments {
    /// The result whose cases, seeds and inputs to use
    file: PathBuf,
    /// The new result
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Where the input is now, if it has moved
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

pub fn execute(arguments: Arguments) -> Result<Verdict> {
    let report = open(&arguments.file)?;
    let mut plan = Plan::rerun(&report, Some(arguments.out))?;
    plan.also_read.push(arguments.file);
    arguments.input.map(|input| plan.move_input(&input)).transpose()?;
    carry_out(plan, &arguments.common)
}
