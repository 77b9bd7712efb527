//! `kernelscope plot`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Verdict, open, print};
use crate::figure::{self, export, palette};
use crate::files;
use crate::table::one_line;

#[derive(clap::Args)]
pub struct Arguments {
    /// A result, ours or another tool's
    file: PathBuf,
    /// The picture to write, ending in .png or .svg
    #[arg(long, value_name = "FIGURE", required_unless_present_any = ["list", "all"])]
    out: Option<PathBuf>,
    /// Which figure [default: the first]
    #[arg(long, value_name = "NAME")]
    figure: Option<String>,
    /// List the result's figures
    #[arg(long)]
    list: bool,
    /// Write every figure into this folder as PNG
    #[arg(long, value_name = "FOLDER")]
    all: Option<PathBuf>,
    /// Use the dark theme
    #[arg(long)]
    dark: bool,
}

pub fn execute(arguments: &Arguments) -> Result<Verdict> {
    let figures = figure::of_report(&open(&arguments.file)?, None);
    ensure!(!figures.is_empty(), "{} has no ok case to plot", arguments.file.display());
    let palette = if arguments.dark { &palette::DARK } else { &palette::LIGHT };
    if arguments.list {
        let lines = figures
            .iter()
            .map(|figure| one_line(&format!("{:28}{}", figure.name, figure.title)) + "\n");
        print(&lines.collect::<String>())?;
    }
    if let Some(folder) = &arguments.all {
        for figure in &figures {
            // Names can come from the file, and must not lead out of the folder.
            let name = figure.name.replace(|c: char| !c.is_alphanumeric(), "-");
            export::save(figure, palette, &folder.join(name + ".png"))?;
        }
    }
    if let Some(out) = &arguments.out {
        ensure!(!files::same_file(out, &arguments.file), "--out names the result itself");
        let wanted = arguments.figure.as_ref().unwrap_or(&figures[0].name);
        let figure = figures.iter().find(|figure| figure.name.eq_ignore_ascii_case(wanted));
        let figure = figure.with_context(|| {
            let names: Vec<_> = figures.iter().map(|figure| figure.name.as_str()).collect();
            format!("there is no figure \"{wanted}\"; this result has {}", names.join(", "))
        })?;
        export::save(figure, palette, out)?;
    }
    Ok(Verdict::Fine)
}
