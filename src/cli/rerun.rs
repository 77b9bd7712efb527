//! `kernelscope rerun`.

use std::path::PathBuf;

use anyhow::Result;

use super::run::{Common, measure};
use super::{Exit, open};
use crate::app::{Home, Run};

#[derive(clap::Args)]
pub(crate) struct Arguments {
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

pub(crate) fn execute(arguments: Arguments) -> Result<Exit> {
    let report = open(&arguments.file)?;
    let mut run = Run::rerun(&Home::locate(), &report, Some(arguments.out))?;
    run.plan.also_read.push(arguments.file);
    arguments.input.map(|input| run.plan.move_input(&input)).transpose()?;
    measure(run, &arguments.common)
}
