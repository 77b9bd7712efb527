//! `kernelscope compare`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{Format, Verdict, open, print};
use crate::compare::images::{self, ImageComparison};
use crate::compare::{Comparison, DEFAULT_THRESHOLD};
use crate::files;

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

pub fn execute(arguments: &Arguments) -> Result<Verdict> {
    let Arguments { baseline, candidate, html, .. } = arguments;
    let overwrites =
        |html: &PathBuf| [baseline, candidate].iter().any(|input| files::same_file(html, input));
    ensure!(!html.as_ref().is_some_and(overwrites), "--html names one of the files being compared");
    let title =
        format!("{} against the baseline {}", files::name(candidate), files::name(baseline));
    let (document, figures) = if images::holds_images(baseline) || images::holds_images(candidate) {
        let comparison = ImageComparison::new(baseline, candidate, arguments.tolerance)?;
        (comparison.document(title), html.as_ref().map(|_| comparison.figures()).transpose()?)
    } else {
        let (baseline, candidate) = rayon::join(|| open(baseline), || open(candidate));
        let comparison = Comparison::new(
            Arc::new(baseline?),
            Arc::new(candidate?),
            arguments.threshold / 100.0,
        )?;
        (comparison.document(title), html.as_ref().map(|_| comparison.figures()))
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
    Ok(if document.counts.has_regression() { Verdict::Finding } else { Verdict::Fine })
}
