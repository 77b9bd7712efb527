//! The result file: JSON Lines, a header and then one [`Record`] a line.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::{Case, Header, Record, Report};
use crate::files;

pub const EXTENSION: &str = "kscope";
pub const VERSION: u64 = 1;
const FORMAT: &str = "kernelscope";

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
    Case { id: usize, case: &'a Case },
}

fn signature(text: &str) -> Option<FirstLine<()>> {
    let first = text.trim_start().lines().next()?;
    serde_json::from_str(first).ok().filter(|line: &FirstLine<()>| line.format == FORMAT)
}

/// Whether the text begins as a result file does.
pub fn recognises(text: &str) -> bool {
    signature(text).is_some()
}

/// Reads the text of the result file at `path`, which only anchors the inputs' relative paths.
pub fn parse(text: &str, path: &Path) -> Result<Report> {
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
        .map(|(line, number)| (serde_json::from_str::<Record>(line).ok(), *number))
        .collect();
    // A damaged line leaves a gap in the ids, so they are mapped to positions.
    let mut positions = HashMap::with_capacity(records.len());
    let mut unread: Vec<usize> = Vec::new();
    for (record, number) in records {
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
        write_line(&mut out, &BorrowedRecord::Case { id, case })?;
    }
    if report.complete {
        write_line(&mut out, &Record::End {})?;
    }
    Ok(out.flush()?)
}

/// Writes the whole report; an existing file is replaced only by a complete one.
pub fn save(report: &Report, path: &Path) -> Result<()> {
    ensure_idle(path)?;
    files::replace_with(path, |file| write_whole(report, path, file))
}

/// Whether the file's last line is the end of a run, found without reading the rest.
pub fn has_ended(path: &Path) -> bool {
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

/// Whether a run, in any process, is appending to this file now.
pub fn is_being_written(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn ensure_idle(path: &Path) -> Result<()> {
    if path.is_file() && is_being_written(path) {
        bail!("{} is being written by another run", path.display());
    }
    Ok(())
}

/// A result file that grows by a line as each record lands.
pub struct Journal {
    file: File,
    path: PathBuf,
    /// Where the lines go until there is something worth replacing an existing file with.
    staged: Option<TempPath>,
}

impl Journal {
    /// Starts the file with what `report` already holds.
    pub fn create(report: &Report, path: &Path) -> Result<Self> {
        ensure_idle(path)?;
        let create = || {
            let (file, staged) = files::stage(path)?.into_parts();
            // Elsewhere a lock would also keep readers out.
            if cfg!(unix) {
                file.lock()?;
            }
            write_whole(report, path, &file)?;
            let mut journal = Self { file, path: path.to_owned(), staged: Some(staged) };
            if !path.exists() || !report.cases.is_empty() {
                journal.commit()?;
            }
            anyhow::Ok(journal)
        };
        create().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn append(&mut self, record: &Record) -> Result<()> {
        let mut append = || {
            let mut line = Vec::new();
            write_line(&mut line, record)?;
            self.file.write_all(&line)?;
            match record {
                Record::Case { .. } | Record::End {} => self.commit(),
                Record::Round { .. } | Record::Probes(_) => Ok(()),
            }
        };
        append().with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Syncs, because a kernel under test can take the whole machine down.
    fn commit(&mut self) -> Result<()> {
        self.file.sync_data()?;
        if let Some(staged) = self.staged.take() {
            staged.persist(files::follow_link(&self.path))?;
        }
        Ok(())
    }
}
