//! The result file: JSON Lines, a header and then one [`Record`] a line.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Case, Header, Record, Report, migrate};
use crate::base::files::{self, Staged};

pub(crate) const EXTENSION: &str = "kscope";
const VERSION: u64 = 2;
const FORMAT: &str = "kernelscope";
/// The names that [`Record`]'s variants have in a file.
const RECORD_KINDS: [&str; 4] = ["case", "round", "probes", "end"];

#[derive(Serialize, Deserialize)]
struct FirstLine<H> {
    format: String,
    version: u64,
    #[serde(flatten)]
    header: H,
}

/// Mirrors `Record::Case`, so that saving need not copy every case.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum BorrowedRecord<'a> {
    Case { id: usize, case: Cow<'a, Case> },
}

impl<'a> BorrowedRecord<'a> {
    /// Leaves out previews that belong in the store, unless the run is to embed them.
    fn of(id: usize, case: &'a Case, header: &Header) -> Self {
        let mut case = Cow::Borrowed(case);
        if case.previews_hash.is_some() && !header.spec.as_ref().is_some_and(|spec| spec.embed) {
            case.to_mut().take_previews();
        }
        Self::Case { id, case }
    }
}

/// Whether the line is a whole record of a kind that a later release added.
fn is_unknown_record(line: &str) -> bool {
    serde_json::from_str::<HashMap<String, IgnoredAny>>(line).is_ok_and(|record| {
        record.len() == 1 && RECORD_KINDS.iter().all(|kind| !record.contains_key(*kind))
    })
}

fn signature(text: &str) -> Option<FirstLine<()>> {
    let first = text.trim_start().lines().next()?;
    serde_json::from_str(first).ok().filter(|line: &FirstLine<()>| line.format == FORMAT)
}

/// Whether the text begins as a result file does.
pub(crate) fn recognises(text: &str) -> bool {
    signature(text).is_some()
}

/// Reads the text of the result file at `path`, which only anchors the inputs' relative paths.
pub(crate) fn parse(text: &str, path: &Path) -> Result<Report> {
    let version = signature(text).context("its first line is not a kernelscope header")?.version;
    ensure!(
        version <= VERSION,
        "it has format version {version}, and this kernelscope reads up to version {VERSION}; \
         a newer kernelscope will open it"
    );
    let lines: Vec<_> = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()).collect();
    let first: FirstLine<Header> = serde_json::from_str(lines[0].0).context("damaged header")?;
    let mut report = Report { header: first.header, ..Report::default() };
    let folder = files::folder_of(path)?;
    for input in report.header.spec.iter_mut().flat_map(|spec| spec.inputs_mut()) {
        input.path = folder.join(&input.path);
    }

    let records: Vec<_> = lines[1..]
        .par_iter()
        .map(|(line, number)| (serde_json::from_str::<Record>(line).ok(), line, *number))
        .filter(|(record, line, _)| record.is_some() || !is_unknown_record(line))
        .collect();
    // A damaged line leaves a gap in the ids, so they are mapped to positions.
    let mut positions = HashMap::with_capacity(records.len());
    let mut unread: Vec<usize> = Vec::new();
    for (record, _, number) in records {
        match record {
            Some(Record::Case { id, case }) => {
                let id = *positions.entry(id).or_insert(report.cases.len());
                report.apply(Record::Case { id, case });
            }
            Some(Record::Round { id, round }) => match positions.get(&id) {
                Some(&id) => report.apply(Record::Round { id, round }),
                None => unread.push(number),
            },
            Some(record) => report.apply(record),
            None => unread.push(number),
        }
    }
    if version == 1 {
        migrate::from_version_1(&mut report);
    }
    report.complete &= unread.is_empty();
    match unread[..] {
        [] => {}
        [line] => {
            report.notes.push(format!("line {line} is cut short or damaged, and was left out"))
        }
        [first, ..] => report.notes.push(format!(
            "{} lines, from line {first}, are cut short or damaged, and were left out",
            unread.len()
        )),
    }
    Ok(report)
}

fn write_line(out: &mut impl Write, line: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    Ok(out.write_all(b"\n")?)
}

fn write_whole(report: &Report, path: &Path, file: &File) -> Result<()> {
    let folder = files::folder_of(path)?;
    let mut header = report.header.clone();
    for input in header.spec.iter_mut().flat_map(|spec| spec.inputs_mut()) {
        input.path = files::shareable_path(&input.path, &folder);
    }
    let mut out = BufWriter::new(file);
    write_line(&mut out, &FirstLine { format: FORMAT.to_owned(), version: VERSION, header })?;
    for probes in &report.probes {
        write_line(&mut out, &Record::Probes(probes.clone()))?;
    }
    for (id, case) in report.cases.iter().enumerate() {
        write_line(&mut out, &BorrowedRecord::of(id, case, &report.header))?;
    }
    if report.complete {
        write_line(&mut out, &Record::End {})?;
    }
    Ok(out.flush()?)
}

/// Writes the whole report; an existing file is replaced only by a complete one.
pub fn save(report: &Report, path: &Path) -> Result<()> {
    files::replace_with(path, |file| write_whole(report, path, file))
}

/// Whether the file's last line is the end of a run, found without reading the rest.
pub(crate) fn has_ended(path: &Path) -> bool {
    let check = || {
        let mut end = Vec::new();
        write_line(&mut end, &Record::End {})?;
        let (mut file, mut tail) = (File::open(path)?, vec![0; end.len()]);
        file.seek(SeekFrom::End(-(end.len() as i64)))?;
        file.read_exact(&mut tail)?;
        anyhow::Ok(tail == end)
    };
    check().unwrap_or(false)
}

/// A result file that grows by a line as each record lands.
pub(crate) struct Journal {
    staged: Staged,
    path: PathBuf,
}

impl Journal {
    /// Starts the file with what `report` already holds. If another result is there, it stays
    /// until this one [supersedes](Report::supersedes) it.
    pub(crate) fn create(report: &Report, path: &Path, is_same_result: bool) -> Result<Self> {
        let create = || {
            let mut staged = Staged::new(path)?;
            write_whole(report, path, &staged.file)?;
            if is_same_result || !path.exists() { staged.commit() } else { staged.reserve() }?;
            anyhow::Ok(Self { staged, path: path.to_owned() })
        };
        create().with_context(|| format!("cannot write {}", path.display()))
    }

    /// `report` has had the record applied.
    pub(crate) fn append(&mut self, record: &Record, report: &Report) -> Result<()> {
        let mut append = || {
            let mut line = Vec::new();
            match record {
                Record::Case { id, case } => {
                    write_line(&mut line, &BorrowedRecord::of(*id, case, &report.header))
                }
                _ => write_line(&mut line, record),
            }?;
            self.staged.file.write_all(&line)?;
            // Committing syncs, because a kernel under test can take the whole machine down.
            let is_outcome = matches!(record, Record::Case { .. } | Record::End {});
            let commits = is_outcome && (self.staged.is_committed() || report.supersedes());
            if commits { self.staged.commit() } else { Ok(()) }
        };
        append().with_context(|| format!("cannot write {}", self.path.display()))
    }
}
