//! `kernelscope rerun`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::run::{Common, carry_out};
use super::{Verdict, open};
use crate::engine::Plan;
use crate::files;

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
    ensure!(
        !files::same_file(&arguments.out, &arguments.file),
        "--out names the result being run again, which would be lost"
    );
    let report = open(&arguments.file)?;
    let mut plan = Plan::rerun(&report, Some(arguments.out))?;
    arguments.input.map(|input| plan.move_input(&input)).transpose()?;
    carry_out(plan, &arguments.common)
}
