//! `kernelscope history`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Exit, print};
use crate::analysis::compare::history::History;
use crate::analysis::figure::{export, palette};
use crate::app::saved_runs;
use crate::base::files::Guard;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A folder of results
    folder: PathBuf,
    /// The case's name, as `compare` prints it
    #[arg(long, value_name = "NAME")]
    case: String,
    /// Also plot it, as .png or .svg
    #[arg(long, value_name = "FIGURE")]
    out: Option<PathBuf>,
}

pub(crate) fn execute(arguments: &Arguments) -> Result<Exit> {
    let history = History::read(&arguments.folder, &arguments.case, saved_runs::title)?;
    arguments.out.as_ref().map(|out| Guard::new(history.files()).check(out)).transpose()?;
    print(&history.table().to_text())?;
    if let Some(out) = &arguments.out {
        export::save(
            &history.figure().context("the case is not ok in any result")?,
            &palette::LIGHT,
            out,
        )?;
    }
    Ok(Exit::Success)
}
