//! Opens any result as a report, whatever wrote it.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::input;
use crate::report::{Report, file};

/// Reads a result, recognising its format from the content.
pub fn open(path: &Path) -> Result<Report> {
    let read = || {
        let text = input::read_text(path)?;
        ensure!(file::recognises(&text), "it is not a result file");
        file::parse(&text, path)
    };
    read().with_context(|| format!("cannot open {}", path.display()))
}
