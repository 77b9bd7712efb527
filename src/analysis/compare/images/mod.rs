//! Comparison of two image files, or two folders of them.

mod changes;
mod listing;
mod pair;
mod source;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub(crate) use changes::SIDES;
pub(crate) use listing::failed_snapshot;
pub use listing::holds_images;
pub use pair::Pair;

use self::changes::Changes;
use self::listing::{Listing, Unlisted};
use super::{Document, Failure, Outcome, Verdict, VerdictCounts};
use crate::analysis::figure::{Body, Figure};
use crate::analysis::table::{Cell, Column, Row, Table};
use crate::base::files;
use crate::report::Thumbnail;

const MAX_ILLUSTRATED: usize = 20;

pub struct ImageRow {
    pub name: String,
    paths: [Option<PathBuf>; 2],
    pub verdict: Verdict,
    changed: Option<usize>,
    note: Option<String>,
}

impl ImageRow {
    fn new(
        name: &Path,
        paths: [Option<PathBuf>; 2],
        verdict: Verdict,
        note: Option<String>,
    ) -> Self {
        Self { name: name.to_string_lossy().into_owned(), paths, verdict, changed: None, note }
    }

    fn compare(name: &Path, paths: &[Option<PathBuf>; 2], tolerance: u8) -> Result<Self> {
        let row = |verdict, note| Self::new(name, paths.clone(), verdict, note);
        Ok(match paths {
            [Some(baseline), Some(candidate)] => {
                let changes = Changes::between([baseline, candidate], tolerance)?;
                let verdict = if changes.any() { Verdict::Changed } else { Verdict::Same };
                let note = (!changes.reasons.is_empty()).then(|| changes.reasons.join("; "));
                Self { changed: changes.pixels, ..row(verdict, note) }
            }
            [None, Some(added)] => {
                changes::check_added(added).map(|()| row(Verdict::Added, None))?
            }
            _ => row(Verdict::Missing, None),
        })
    }

    /// The two images; of an animation, the first frames that differ by more than `tolerance`.
    pub(crate) fn pair(&self, tolerance: u8) -> Result<Pair> {
        let [Some(baseline), Some(candidate)] = &self.paths else {
            anyhow::bail!(self.note.clone().unwrap_or("only one side has this image".to_owned()));
        };
        let changes = Changes::between([baseline, candidate], tolerance)?;
        changes.pair.context("only PNG, JPEG, WebP and EXR files are shown")
    }
}

pub struct ImageComparison {
    /// Worst first.
    pub rows: Vec<ImageRow>,
    pub allow_missing: bool,
    tolerance: u8,
}

impl ImageComparison {
    /// Naming one folder twice compares the failed snapshots in it, if it has any, with the
    /// accepted ones.
    pub fn new(baseline: &Path, candidate: &Path, tolerance: u8) -> Result<Self> {
        for path in [baseline, candidate] {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
        ensure!(
            baseline.is_dir() == candidate.is_dir(),
            "compare two images or two folders, not one of each"
        );
        if baseline.is_dir() {
            return Self::of_folders([baseline, candidate], tolerance);
        }
        let files = [baseline, candidate].map(Path::to_owned);
        let row = ImageRow::compare(files::name(candidate).as_ref(), &files.map(Some), tolerance)?;
        Ok(Self { rows: vec![row], allow_missing: false, tolerance })
    }

    fn of_folders(folders: [&Path; 2], tolerance: u8) -> Result<Self> {
        let is_one = files::follow_link(folders[0]) == files::follow_link(folders[1]);
        let (mut listing, mut rows) = (Listing::new(), Vec::new());
        for (side, folder) in folders.into_iter().enumerate() {
            for found in listing::images_in(folder) {
                match found {
                    Ok(name) => {
                        listing.entry(name.clone()).or_default()[side] = Some(folder.join(&name))
                    }
                    Err(_) if is_one && side == 0 => {}
                    Err(Unlisted { name, why }) => {
                        let note =
                            format!("cannot search this folder of the {}: {why}", SIDES[side]);
                        rows.push(ImageRow::new(&name, [None, None], Verdict::Wrong, Some(note)));
                    }
                }
            }
        }
        ensure!(
            !rows.is_empty() || listing.values().any(|pair| pair.iter().all(Option::is_some)),
            "the two folders have no image in common"
        );
        let failed = is_one.then(|| listing::failed_snapshots(&listing));
        for (name, paths) in failed.filter(|failed| !failed.is_empty()).unwrap_or(listing) {
            rows.push(ImageRow::compare(&name, &paths, tolerance).unwrap_or_else(|error| {
                ImageRow::new(&name, paths, Verdict::Wrong, Some(format!("{error:#}")))
            }));
        }
        rows.sort_by_key(|row| (row.verdict, std::cmp::Reverse(row.changed)));
        Ok(Self { rows, allow_missing: false, tolerance })
    }

    pub fn document(&self, title: String) -> Document {
        let line = |(id, row): (usize, &ImageRow)| {
            let cells = vec![
                Cell::Badge(row.verdict.name(), row.verdict.colour_role()),
                Cell::Text(row.name.clone()),
                row.changed.map(|count| count as f64).into(),
                row.note.clone().map_or(Cell::Empty, Cell::Text),
                // Images have no time, but scripts read every comparison's rows alike.
                Cell::Empty,
            ];
            Row { id, cells }
        };
        let columns = [
            ("verdict", "verdict"),
            ("name", "image"),
            ("changed_pixels", "changed pixels"),
            ("note", "note"),
            ("ratio", "ratio"),
        ];
        let kinds =
            [Verdict::Wrong, Verdict::Changed, Verdict::Missing, Verdict::Added, Verdict::Same];
        Document {
            title,
            outcome: Outcome::of(
                self.rows.iter().filter_map(|row| Failure::of(row.verdict)),
                "image",
                self.allow_missing,
                None,
            ),
            overall: None,
            counts: VerdictCounts::of(&kinds, self.rows.iter().map(|row| row.verdict)),
            remarks: Vec::from_iter(
                (self.tolerance > 0)
                    .then(|| format!("Channels within {} of 255 count as equal.", self.tolerance)),
            ),
            table: Table {
                columns: columns.map(|(name, label)| Column::new(name, label, "")).into(),
                rows: self.rows.iter().enumerate().map(line).collect(),
            },
        }
    }

    /// The difference pictures of the most changed images.
    pub fn figures(&self) -> Result<Vec<Figure>> {
        let is_changed = |row: &&ImageRow| row.verdict == Verdict::Changed && row.changed > Some(0);
        let figure = |row: &ImageRow| {
            let difference = row.pair(self.tolerance)?.difference(self.tolerance);
            let picture = Thumbnail::encode(&row.name, &difference)?;
            Ok(Figure::new(&row.name, &row.name, "Changed pixels are lit.", Body::Image(picture)))
        };
        self.rows.iter().filter(is_changed).take(MAX_ILLUSTRATED).map(figure).collect()
    }
}
