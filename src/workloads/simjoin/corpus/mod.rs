//! Sparse rows as a file or the generator gives them: unsorted, repeated and not normalised.

mod arrays;
mod binary;
mod documents;
mod market;
mod svmlight;
mod zipf;

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
pub(crate) use zipf::Zipf;

use crate::base::{files, host, units};
use crate::input;

pub(crate) const MAX_ROWS: usize = 50_000_000;
const MAX_ENTRIES: usize = 1 << 30;
/// The f32 error bound holds up to here.
const MAX_ROW_ENTRIES: usize = 1_000_000;
/// A whole row of such weights still adds up without overflow.
const MAX_WEIGHT: f64 = 1e300;
/// What a run holds for each entry and each row: the corpus, the join's copies and the reference.
const BYTES_PER_ENTRY: f64 = 100.0;
const BYTES_PER_ROW: f64 = 150.0;
/// Empty rows may take no room in a file, so only so many are believed.
const MAX_EMPTY_ROWS: usize = 1 << 20;

pub(crate) const FORMATS: &[&str] = &["binary", "mtx", "svmlight", "text"];

#[derive(Clone, Debug, PartialEq)]
pub struct Corpus {
    /// Where each row begins, and then where the last one ends.
    starts: Vec<u32>,
    pub dims: Vec<u32>,
    pub weights: Vec<f64>,
    /// One for each row, or none.
    pub labels: Vec<String>,
    /// The word behind each dimension, if the corpus was text.
    pub words: Vec<String>,
}

impl Default for Corpus {
    fn default() -> Self {
        Self { starts: vec![0], dims: vec![], weights: vec![], labels: vec![], words: vec![] }
    }
}

impl Corpus {
    /// Reads a file in one of the [`FORMATS`], or else in the one that it appears to have.
    pub fn read(path: &Path, format: Option<&str>) -> Result<Self> {
        let read = || {
            let bytes = input::read_bytes(path)?;
            let corpus = Self::parse(&bytes, format.or(format_of_name(path)))?;
            ensure!(corpus.rows() > 0, "it has no rows");
            Ok(corpus)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    fn parse(bytes: &[u8], format: Option<&str>) -> Result<Self> {
        input::refuse_foreign(bytes)?;
        if arrays::recognises(bytes) {
            return arrays::parse(bytes);
        }
        if format == Some("binary") || bytes.starts_with(binary::MAGIC) {
            return binary::parse(bytes);
        }
        let text = input::decode(bytes);
        if input::ensure_text(&text).is_err() {
            return binary::parse(bytes);
        }
        match format {
            Some("text") => documents::parse(&text),
            _ if format == Some("mtx") || market::recognises(&text) => market::parse(&text),
            _ if format == Some("svmlight") || svmlight::recognises(&text) => {
                svmlight::parse(&text)
            }
            Some(_) => bail!(
                "a table is not a corpus; to read each line as a document, add --input-format text"
            ),
            None => documents::parse(&text),
        }
    }

    /// From a row, counting from 0, a dimension and a weight for each entry, in any order.
    fn of_entries(rows: usize, mut entries: Vec<(u32, u32, f64)>) -> Result<Self> {
        entries.par_sort_by_key(|&(row, ..)| row);
        let (mut corpus, mut entries) = (Self::default(), entries.into_iter().peekable());
        for row in 0..rows as u32 {
            let own = std::iter::from_fn(|| entries.next_if(|entry| entry.0 == row));
            corpus.push_row(own.map(|(_, dim, weight)| (dim, weight)))?;
        }
        Ok(corpus)
    }

    /// Takes the rows' labels from a file with one on each line.
    pub(crate) fn read_labels(&mut self, path: &Path) -> Result<()> {
        let text =
            input::read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut labels: Vec<_> = input::lines(&text).map(|line| line.trim().to_owned()).collect();
        while labels.len() > self.rows() && labels.pop_if(|label| label.is_empty()).is_some() {}
        ensure!(
            labels.len() == self.rows(),
            "{} has {} labels, one on each line, and the corpus has {} rows",
            path.display(),
            units::count(labels.len()),
            units::count(self.rows())
        );
        self.labels = labels;
        Ok(())
    }

    pub(crate) fn push_row(&mut self, entries: impl IntoIterator<Item = (u32, f64)>) -> Result<()> {
        let (row, start) = (self.rows(), self.dims.len());
        for (dim, weight) in entries {
            ensure!(
                weight.is_finite(),
                "row {row} (counting from 0) has the non-finite weight {weight}"
            );
            ensure!(
                weight.abs() <= MAX_WEIGHT,
                "row {row} (counting from 0) has the weight {weight:e}, past the limit of {MAX_WEIGHT:e}"
            );
            self.dims.push(dim);
            self.weights.push(weight);
        }
        ensure!(
            self.dims.len() - start <= MAX_ROW_ENTRIES,
            "row {row} (counting from 0) is past the limit of {} entries",
            units::count(MAX_ROW_ENTRIES)
        );
        check_limits(row + 1, self.dims.len())?;
        self.starts.push(self.dims.len() as u32);
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// Empty where there is none.
    pub(crate) fn label(&self, row: u32) -> &str {
        self.labels.get(row as usize).map_or("", String::as_str)
    }

    /// The number of pairs i < j.
    pub(crate) fn all_pairs(&self) -> f64 {
        self.rows() as f64 * (self.rows() as f64 - 1.0) / 2.0
    }

    /// Where these rows' entries lie.
    pub(crate) fn entries_of(&self, rows: Range<usize>) -> Range<usize> {
        self.starts[rows.start] as usize..self.starts[rows.end] as usize
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = (u32, f64)> {
        self.entries_of(row..row + 1).map(|at| (self.dims[at], self.weights[at]))
    }

    /// Runs of rows with about equally many entries, for threads to share.
    pub(crate) fn blocks(&self) -> Vec<Range<usize>> {
        const MIN_BLOCK_ENTRIES: usize = 4096;
        let entries = self.dims.len();
        let count = (entries / MIN_BLOCK_ENTRIES).clamp(1, 4 * rayon::current_num_threads());
        let edge = |block: usize| match block == count {
            true => self.rows(),
            false => self.starts.partition_point(|&at| (at as usize) < entries / count * block),
        };
        (0..count).map(|block| edge(block)..edge(block + 1)).collect()
    }

    /// Fails unless a whole run on this corpus fits the memory.
    pub(crate) fn require_memory(&self) -> Result<()> {
        require_room(self.rows(), self.dims.len())
    }

    pub(crate) fn hash(&self) -> String {
        let parts = [&self.starts, &self.dims].map(|part| files::hash(bytemuck::cast_slice(part)));
        files::hash((parts.concat() + &files::hash(bytemuck::cast_slice(&self.weights))).as_bytes())
    }
}

/// The format that an extension promises, so that a damaged file is not taken for documents.
fn format_of_name(path: &Path) -> Option<&'static str> {
    let unzipped =
        if files::extension(path) == "gz" { path.with_extension("") } else { path.into() };
    match files::extension(&unzipped).as_str() {
        "bin" | "simjoin" => Some("binary"),
        "mtx" => Some("mtx"),
        "svm" | "svmlight" | "libsvm" => Some("svmlight"),
        "csv" | "tsv" => Some("table"),
        _ => None,
    }
}

fn check_limits(rows: usize, entries: usize) -> Result<()> {
    for (count, limit, what) in [(rows, MAX_ROWS, "rows"), (entries, MAX_ENTRIES, "entries")] {
        ensure!(
            count <= limit,
            "{} {what} are past the limit of {}",
            units::count(count),
            units::count(limit)
        );
    }
    Ok(())
}

fn require_room(rows: usize, entries: usize) -> Result<()> {
    check_limits(rows, entries)?;
    host::require_memory(rows as f64 * BYTES_PER_ROW + entries as f64 * BYTES_PER_ENTRY)
}

/// One number of a text format.
fn field<T: std::str::FromStr>(text: Option<&str>, what: &str) -> Result<T> {
    let text = text.with_context(|| format!("the {what} is missing"))?;
    text.parse().ok().with_context(|| format!("{} is not a {what}", input::excerpt(text)))
}

fn weight(text: Option<&str>) -> Result<f64> {
    let weight: f64 = field(text, "weight")?;
    ensure!(weight.is_finite(), "the weight {weight} is non-finite");
    Ok(weight)
}
