//! `kernelscope compare`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Exit, Format, open, print};
use crate::analysis::compare::images::holds_images;
use crate::analysis::compare::{DEFAULT_THRESHOLD, Outcome};
use crate::app::compare::{self, CompareOptions};
use crate::base::files::{self, Guard};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The earlier result, PNG file or folder of PNG files
    baseline: PathBuf,
    /// The later one
    candidate: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also write a self-contained page with the figures
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Put pictures and spectra of your own data on that page
    #[arg(long, requires = "html")]
    embed: bool,
    /// Pass even if the candidate lacks cases or images that the baseline has
    #[arg(long)]
    allow_missing: bool,
    /// The least change in time that matters
    #[arg(long, value_name = "PERCENT", default_value_t = DEFAULT_THRESHOLD * 100.0, value_parser = percent)]
    threshold: f64,
    /// For images: the difference in a channel, of 255, that still counts as equal
    #[arg(long, value_name = "N", default_value_t = 0)]
    tolerance: u8,
}

fn percent(text: &str) -> Result<f64, std::num::ParseFloatError> {
    text.trim_end_matches('%').parse()
}

pub(crate) fn execute(arguments: &Arguments) -> Result<Exit> {
    let Arguments { ref baseline, ref candidate, ref html, embed, allow_missing, .. } = *arguments;
    if let Some(html) = html {
        // Anything in a folder may be read, except a page such as an earlier one of these.
        let within = |side| walkdir::WalkDir::new(side).follow_links(true).into_iter().flatten();
        let read = within(baseline).chain(within(candidate));
        let read = read.filter(|file| file.depth() == 0 || files::extension(file.path()) != "html");
        Guard::new(read.map(walkdir::DirEntry::into_path)).check(html)?;
    }
    let Arguments { threshold, tolerance, .. } = *arguments;
    let options = CompareOptions { threshold: threshold / 100.0, tolerance, allow_missing };
    let (document, figures) = if holds_images(baseline) || holds_images(candidate) {
        let (comparison, document) = compare::images([baseline, candidate], options)?;
        (document, html.as_ref().map(|_| comparison.figures()).transpose()?)
    } else {
        let names = [baseline, candidate].map(|path| files::name(path));
        let (baseline, candidate) = rayon::join(|| open(baseline), || open(candidate));
        let (comparison, document) =
            compare::results(names, [baseline?, candidate?].map(Arc::new), options)?;
        (document, html.as_ref().map(|_| compare::page_figures(&comparison, embed)))
    };
    if let Some((path, figures)) = html.as_ref().zip(figures) {
        compare::save_page(&document, &figures, path)?;
    }
    print(&match arguments.format {
        Format::Table => document.to_text(),
        Format::Csv => document.table.to_csv()?,
        Format::Json => document.to_json()?,
        Format::Markdown => document.to_markdown(),
    })?;
    match document.outcome {
        Outcome::Pass => Ok(Exit::Success),
        Outcome::Fail(_) => {
            if arguments.format == Format::Csv {
                message!("{}", document.outcome);
            }
            Ok(Exit::Finding)
        }
        Outcome::Inconclusive => bail!("nothing could be judged"),
    }
}
