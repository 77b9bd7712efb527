//! Pixel-by-pixel comparison of two PNG files, or two folders of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use image::{DynamicImage, ImageBuffer, Rgba, RgbaImage};
use rayon::prelude::*;

use super::{Counts, Document, Failure, Outcome, Verdict};
use crate::figure::{Body, Figure};
use crate::files;
use crate::report::Thumbnail;
use crate::table::{Cell, Column, Row, Table};

/// The most pixels in one image, and in the two side by side at their largest width and height.
const MAX_PIXELS: u64 = 1 << 27;
const MAX_DEPTH: usize = 16;
const MOST_ILLUSTRATED: usize = 20;
/// What egui_kittest adds to the name of a snapshot that failed.
const FAILED_SNAPSHOT: &str = ".new.png";
const HIGHLIGHT: Rgba<u8> = Rgba([255, 0, 160, 255]);

/// Sixteen bits a channel, so that no difference in a file is rounded away.
pub type Pixels = ImageBuffer<Rgba<u16>, Vec<u16>>;

/// Two images, the baseline first.
pub struct Pair(pub [Pixels; 2]);

impl Pair {
    pub fn new(images: [DynamicImage; 2]) -> Result<Self> {
        let pair = Self(images.map(DynamicImage::into_rgba16));
        let [width, height] = pair.size().map(u64::from);
        ensure!(
            width * height <= MAX_PIXELS,
            "{width} x {height} pixels are past the limit of {MAX_PIXELS}"
        );
        Ok(pair)
    }

    pub fn read([baseline, candidate]: [&Path; 2]) -> Result<Self> {
        let read = |path: &Path| {
            let decode =
                || anyhow::Ok(image::ImageReader::open(path)?.with_guessed_format()?.decode()?);
            decode().with_context(|| format!("cannot read {}", path.display()))
        };
        Self::new([read(baseline)?, read(candidate)?])
    }

    /// Large enough for both.
    pub fn size(&self) -> [u32; 2] {
        let [a, b] = &self.0;
        [a.width().max(b.width()), a.height().max(b.height())]
    }

    pub fn pixels(&self, x: u32, y: u32) -> [Option<&Rgba<u16>>; 2] {
        [0, 1].map(|side| self.0[side].get_pixel_checked(x, y))
    }

    /// Whether any channel, alpha too, differs by more than `tolerance` of 255. A pixel that only
    /// one image has is always changed.
    fn is_changed(&self, x: u32, y: u32, tolerance: u8) -> bool {
        match self.pixels(x, y) {
            [Some(a), Some(b)] => {
                a.0.iter().zip(b.0).any(|(a, b)| a.abs_diff(b) > u16::from(tolerance) * 257)
            }
            [a, b] => a.is_some() != b.is_some(),
        }
    }

    pub fn changed_pixels(&self, tolerance: u8) -> usize {
        let [width, height] = self.size();
        (0..height)
            .into_par_iter()
            .map(|y| (0..width).filter(|&x| self.is_changed(x, y, tolerance)).count())
            .sum()
    }

    /// The candidate in faint grey, with the changed pixels lit.
    pub fn difference(&self, tolerance: u8) -> RgbaImage {
        let [width, height] = self.size();
        RgbaImage::from_fn(width, height, |x, y| match self.pixels(x, y)[1] {
            _ if self.is_changed(x, y, tolerance) => HIGHLIGHT,
            Some(pixel) => {
                let grey = (u32::from(image::Pixel::to_luma(pixel).0[0]) / 257 / 3 + 20) as u8;
                Rgba([grey, grey, grey, 255])
            }
            None => Rgba([0; 4]),
        })
    }
}

pub struct ImageRow {
    pub name: String,
    pub paths: [Option<PathBuf>; 2],
    pub verdict: Verdict,
    changed: Option<usize>,
    note: Option<String>,
}

impl ImageRow {
    pub fn pair(&self) -> Option<Result<Pair>> {
        Some(Pair::read([self.paths[0].as_deref()?, self.paths[1].as_deref()?]))
    }
}

pub struct ImageComparison {
    /// Worst first.
    pub rows: Vec<ImageRow>,
    pub allow_missing: bool,
    tolerance: u8,
}

/// The PNG files under `folder`, by their paths within it.
fn pngs_in(folder: &Path) -> BTreeMap<String, PathBuf> {
    let files = walkdir::WalkDir::new(folder)
        .max_depth(MAX_DEPTH)
        .into_iter()
        .flatten()
        .map(walkdir::DirEntry::into_path);
    let named = |path: PathBuf| {
        Some((path.strip_prefix(folder).ok()?.to_string_lossy().into_owned(), path))
    };
    files
        .filter(|path| files::extension(path) == "png" && path.is_file())
        .filter_map(named)
        .collect()
}

/// Whether the path is a PNG file, or a folder of them. Criterion's folders hold plots too.
pub fn holds_images(path: &Path) -> bool {
    match path.is_dir() {
        true => !pngs_in(path).is_empty() && crate::import::open(path).is_err(),
        false => files::extension(path) == "png",
    }
}

/// The accepted snapshot and the failed one, if `path` is the latter.
pub fn failed_snapshot(path: &Path) -> Option<[PathBuf; 2]> {
    let accepted =
        path.with_file_name(format!("{}.png", files::name(path).strip_suffix(FAILED_SNAPSHOT)?));
    Some([accepted, path.to_owned()])
}

impl ImageComparison {
    /// Naming one folder twice compares the failed snapshots in it, if it has any, with the
    /// accepted ones.
    pub fn new(baseline: &Path, candidate: &Path, tolerance: u8) -> Result<Self> {
        ensure!(
            baseline.is_dir() == candidate.is_dir(),
            "compare two PNG files or two folders, not one of each"
        );
        let mut paths: BTreeMap<String, [Option<PathBuf>; 2]> = BTreeMap::new();
        if !baseline.is_dir() {
            paths.insert(
                files::name(candidate),
                [baseline, candidate].map(|path| Some(path.to_owned())),
            );
        } else if files::follow_link(baseline) == files::follow_link(candidate) {
            let failed = pngs_in(baseline)
                .into_iter()
                .filter_map(|(name, path)| Some((name, failed_snapshot(&path)?)));
            paths.extend(
                failed.map(|(name, pair)| (name, pair.map(|path| path.exists().then_some(path)))),
            );
        }
        if paths.is_empty() {
            for (side, folder) in [baseline, candidate].into_iter().enumerate() {
                pngs_in(folder)
                    .into_iter()
                    .for_each(|(name, path)| paths.entry(name).or_default()[side] = Some(path));
            }
        }
        ensure!(
            paths.values().any(|pair| pair.iter().all(Option::is_some)),
            "the two folders have no PNG file in common"
        );

        let judge = |(name, paths): (String, [Option<PathBuf>; 2])| {
            let verdict = if paths[0].is_some() { Verdict::Missing } else { Verdict::Added };
            let row = ImageRow { name, paths, verdict, changed: None, note: None };
            let Some(pair) = row.pair().transpose()? else { return Ok(row) };
            let (changed, [before, after]) =
                (pair.changed_pixels(tolerance), [0, 1].map(|side| pair.0[side].dimensions()));
            let note = (before != after).then(|| {
                format!("size went from {}x{} to {}x{}", before.0, before.1, after.0, after.1)
            });
            Ok(ImageRow {
                verdict: if changed > 0 { Verdict::Changed } else { Verdict::Same },
                changed: Some(changed),
                note,
                ..row
            })
        };
        let mut rows: Vec<_> = paths.into_iter().map(judge).collect::<Result<_>>()?;
        rows.sort_by_key(|row| (row.verdict, std::cmp::Reverse(row.changed)));
        Ok(Self { rows, allow_missing: false, tolerance })
    }

    pub fn document(&self, title: String) -> Document {
        let line = |(id, row): (usize, &ImageRow)| {
            let cells = vec![
                Cell::Badge(row.verdict.name(), row.verdict.ink()),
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
        let kinds = [Verdict::Changed, Verdict::Missing, Verdict::Added, Verdict::Same];
        Document {
            title,
            outcome: Outcome::of(
                self.rows.iter().filter_map(|row| Failure::of(row.verdict)),
                "image",
                self.allow_missing,
                None,
            ),
            overall: None,
            counts: Counts::of(&kinds, self.rows.iter().map(|row| row.verdict)),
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
        let changed =
            self.rows.iter().filter(|row| row.verdict == Verdict::Changed).take(MOST_ILLUSTRATED);
        let figure = |(row, pair): (&ImageRow, Result<Pair>)| {
            let picture = Thumbnail::encode(&row.name, &pair?.difference(self.tolerance))?;
            Ok(Figure::new(&row.name, &row.name, "Changed pixels are lit.", Body::Image(picture)))
        };
        changed.filter_map(|row| Some((row, row.pair()?))).map(figure).collect()
    }
}
