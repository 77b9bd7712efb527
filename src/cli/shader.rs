//! `kernelscope shader`.

use anyhow::{Result, bail};

use super::Verdict;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn execute(_: &Arguments) -> Result<Verdict> {
    bail!("this command is not built yet")
}
