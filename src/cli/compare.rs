//! `kernelscope compare`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Exit, Format, open, print};
use crate::analysis::compare::images::{self, ImageComparison};
use crate::analysis::compare::{Comparison, DEFAULT_THRESHOLD, Outcome};
use crate::app::PRESENTERS;
use crate::base::files::{self, Guard};

#[derive(clap::Args)]
pub struct Arguments {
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

pub fn execute(arguments: &Arguments) -> Result<Exit> {
    let Arguments { ref baseline, ref candidate, ref html, embed, allow_missing, .. } = *arguments;
    if let Some(html) = html {
        // Anything in a folder may be read, except a page such as an earlier one of these.
        let within = |side| walkdir::WalkDir::new(side).follow_links(true).into_iter().flatten();
        let read = within(baseline).chain(within(candidate));
        let read = read.filter(|file| file.depth() == 0 || files::extension(file.path()) != "html");
        Guard::new(read.map(walkdir::DirEntry::into_path)).check(html)?;
    }
    let title =
        format!("{} against the baseline {}", files::name(candidate), files::name(baseline));
    let (document, figures) = if images::holds_images(baseline) || images::holds_images(candidate) {
        let mut comparison = ImageComparison::new(baseline, candidate, arguments.tolerance)?;
        comparison.allow_missing = allow_missing;
        (comparison.document(title), html.as_ref().map(|_| comparison.figures()).transpose()?)
    } else {
        let (baseline, candidate) = rayon::join(|| open(baseline), || open(candidate));
        let mut comparison = Comparison::new(
            Arc::new(baseline?),
            Arc::new(candidate?),
            arguments.threshold / 100.0,
        )?;
        comparison.allow_missing = allow_missing;
        (comparison.document(title), html.as_ref().map(|_| comparison.figures(PRESENTERS, embed)))
    };
    if let Some((path, figures)) = html.as_ref().zip(figures) {
        files::replace(path, document.to_html(&figures)?.as_bytes())?;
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
