//! The actions that compare: two results, two sets of images, and a kernel's last two versions.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::PRESENTERS;
use crate::analysis::compare::images::ImageComparison;
use crate::analysis::compare::{Comparison, DEFAULT_THRESHOLD, Document, Verdict};
use crate::analysis::figure::Figure;
use crate::base::files;
use crate::report::Report;

#[derive(Clone, Copy, PartialEq)]
pub struct CompareOptions {
    /// The share by which a time must change to matter.
    pub threshold: f64,
    /// The difference in a channel, of 255, that still counts as equal.
    pub tolerance: u8,
    pub allow_missing: bool,
}

impl Default for CompareOptions {
    fn default() -> Self {
        Self { threshold: DEFAULT_THRESHOLD, tolerance: 0, allow_missing: false }
    }
}

fn title([baseline, candidate]: [String; 2]) -> String {
    format!("{candidate} against the baseline {baseline}")
}

/// Each pair has the baseline first.
pub(crate) fn results(
    names: [String; 2],
    reports: [Arc<Report>; 2],
    options: CompareOptions,
) -> Result<(Comparison, Document)> {
    let [baseline, candidate] = reports;
    let mut comparison = Comparison::new(baseline, candidate, options.threshold)?;
    comparison.allow_missing = options.allow_missing;
    let document = comparison.document(title(names));
    Ok((comparison, document))
}

pub fn images(paths: [&Path; 2], options: CompareOptions) -> Result<(ImageComparison, Document)> {
    let mut comparison = ImageComparison::new(paths[0], paths[1], options.tolerance)?;
    comparison.allow_missing = options.allow_missing;
    let document = comparison.document(title(paths.map(files::name)));
    Ok((comparison, document))
}

/// For the edit loop, which leaves out the cases that were not run again.
pub(crate) fn versions(previous: Arc<Report>, latest: Arc<Report>) -> Result<Document> {
    let mut comparison = Comparison::new(previous, latest, DEFAULT_THRESHOLD)?;
    comparison.rows.retain(|row| row.verdict != Verdict::Missing || row.cases[1].is_some());
    Ok(comparison.document("Against the previous version".to_owned()))
}

/// `embed` includes pictures and spectra of the user's own data.
pub(crate) fn page_figures(comparison: &Comparison, embed: bool) -> Vec<Figure> {
    comparison.figures(PRESENTERS, embed)
}

pub(crate) fn save_page(document: &Document, figures: &[Figure], path: &Path) -> Result<()> {
    files::replace(path, document.to_html(figures)?.as_bytes())
}
