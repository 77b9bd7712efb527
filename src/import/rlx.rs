//! The sweeps of rlx-umap and rlx-fft, which open in the kNN and FFT panels.

use anyhow::{Context, Result, bail, ensure};
use jiter::JsonValue;

use super::TITLE_LINES;
use super::builder::{self, ReportBuilder};
use super::json::{JsonExt, number_parameter};
use super::scan::ScannedJson;
use crate::input::delimited::{DecimalMarks, Separator, number};
use crate::input::{self, excerpt};
use crate::report::{Better, Case, CaseKey, Metric, Report, Status, Value};

const MILLISECOND: f64 = 1e-3;
/// rlx-umap's columns, in the order that it writes them.
const COLUMNS: [&str; 8] = ["n", "k", "d", "backend", "pairwise_ms", "knn_ms", "e2e_ms", "status"];
const OPTIONAL: [&str; 2] = ["pairwise_ms", "knn_ms"];

fn size(name: &str, number: Option<f64>) -> Result<Value> {
    match number.map(number_parameter) {
        Some(size @ Value::Int(0..)) => Ok(size),
        _ => bail!("its {name} is not a whole number"),
    }
}

pub(crate) fn read_fft(document: &ScannedJson<'_>) -> Result<Report> {
    let mut builder = ReportBuilder::of("rlx-fft", document);
    builder.describe("", &document.top.fields, &["weights"]);
    let error = Metric::new("max_error", "largest error", "", Better::Lower).of_accuracy();
    builder.report.header.metrics.push(error);
    let cases = builder.read_rows(&document.top.rows, read_fft_row);
    builder.finish(cases)
}

fn read_fft_row(row: &JsonValue<'_>) -> Result<Case> {
    let direction = row.required_text("direction")?.to_lowercase();
    ensure!(
        ["forward", "inverse"].contains(&direction.as_str()),
        "{} is not a direction",
        excerpt(&direction)
    );
    let key = CaseKey::new("fft", row.required_text("implementation")?)
        .with("n", size("n_fft", row.number("n_fft"))?)
        .with("batch", size("batch", row.number("batch"))?)
        .with("direction", direction)
        .with("device", row.required_text("device")?.to_lowercase());
    if row.fields().any(|field| field == ("ms", &JsonValue::Null)) {
        return Ok(Case::not_ok(key, Status::Skipped, "rlx-fft skipped it"));
    }
    let mut case = builder::reported(key, row.required_number("ms")? * MILLISECOND, None, None);
    row.number("max_err").inspect(|error| case.set_metric("max_error", *error));
    let weights = row.text("butterfly_weights");
    case.details.extend(weights.map(|weights| ("butterfly_weights".to_owned(), weights.into())));
    Ok(case)
}

/// Lines are split one at a time, since an error message is never quoted, and may hold a quote.
fn cells(line: &str, separator: Separator) -> Vec<String> {
    match separator {
        Separator::Byte(byte) if !line.contains('"') => {
            line.split(char::from(byte)).map(|cell| cell.trim().to_owned()).collect()
        }
        _ => separator
            .rows(line)
            .advance()
            .map(|row| row.cells().map(str::to_owned).collect())
            .unwrap_or_default(),
    }
}

/// Where each of [`COLUMNS`] is in a row.
struct ColumnIndices {
    of: [Option<usize>; COLUMNS.len()],
    /// Whether the status is last, so that it takes any further cells.
    open_ended: bool,
}

impl ColumnIndices {
    const AS_WRITTEN: Self = Self {
        of: [Some(0), Some(1), Some(2), Some(3), Some(4), Some(5), Some(6), Some(7)],
        open_ended: true,
    };

    /// Nothing unless the cells are rlx-umap's header, in any case, spelling and order.
    fn of_header(cells: &[String]) -> Result<Option<Self>> {
        let plain = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let names: Vec<_> = cells.iter().map(|cell| plain(cell)).collect();
        let of = COLUMNS.map(|column| names.iter().position(|name| *name == plain(column)));
        if of.iter().flatten().count() <= COLUMNS.len() / 2 {
            return Ok(None);
        }
        for (column, place) in COLUMNS.iter().zip(of) {
            ensure!(
                place.is_some() || OPTIONAL.contains(column),
                "read as rlx-umap, it has no column {column}"
            );
        }
        Ok(Some(Self {
            of,
            open_ended: of[COLUMNS.len() - 1] == names.iter().rposition(|name| !name.is_empty()),
        }))
    }

    fn case(
        &self,
        cells: &[String],
        separator: Separator,
        mut see: impl FnMut(&str),
    ) -> Result<Case> {
        let [n, k, d, backend, pairwise, knn, total, status] = self
            .of
            .map(|place| place.and_then(|place| cells.get(place)).map_or("", String::as_str));
        ensure!(!status.is_empty(), "it has no status");
        ensure!(!backend.is_empty(), "it has no backend");
        let key = CaseKey::new("knn", &backend.to_lowercase())
            .with("n", size("n", number(n))?)
            .with("d", size("d", number(d))?)
            .with("k", size("k", number(k))?);
        let message = match (self.of[COLUMNS.len() - 1], separator) {
            (Some(place), Separator::Byte(byte)) if self.open_ended => {
                let mark = char::from(byte);
                cells[place..].join(&format!("{mark} ")).trim_end_matches([mark, ' ']).to_owned()
            }
            _ => status.to_owned(),
        };
        match status.to_lowercase().as_str() {
            "ok" => {}
            word if word.starts_with("skip") => {
                return Ok(Case::not_ok(key, Status::Skipped, message));
            }
            word if word.starts_with("panic") || word.starts_with("err") => {
                return Ok(Case::not_ok(key, Status::Failed, message));
            }
            _ => bail!("{} is not a status", excerpt(status)),
        }
        let mut seconds = |cell: &str| {
            let time = number(cell).with_context(|| format!("{} is not a time", excerpt(cell)))?;
            see(cell);
            anyhow::Ok(time * MILLISECOND)
        };
        let mut case = builder::reported(key, seconds(total)?, None, None);
        for (name, cell) in
            [("pairwise_seconds", pairwise), ("knn_seconds", knn), ("host_seconds", total)]
        {
            if case.is_ok() && !cell.is_empty() {
                case.set_metric(name, seconds(cell)?);
            }
        }
        Ok(case)
    }
}

/// Nothing unless the text is such a sweep.
pub(crate) fn read_umap(text: &str) -> Result<Option<Report>> {
    let separator = Separator::of(text);
    let (mut builder, mut marks) = (ReportBuilder::new("rlx-umap", text), DecimalMarks::default());
    let (mut places, mut cases) = (None, Vec::new());
    let mut above = Vec::new();
    for (line, number) in input::lines(text).zip(1..) {
        let (cells, at) = (cells(line, separator), line.as_ptr().addr() - text.as_ptr().addr());
        if cells.iter().all(String::is_empty) {
            continue;
        }
        let layout = places.as_ref().unwrap_or(&ColumnIndices::AS_WRITTEN);
        match layout.case(&cells, separator, |cell| marks.see(cell, at)) {
            Ok(case) => {
                // With no header, a damaged first row must not pass for a title.
                above.drain(..).for_each(|(at, error)| builder.skip_row(at, &error));
                places.get_or_insert(ColumnIndices::AS_WRITTEN);
                cases.push(case);
            }
            // A header may come again, where sweeps were appended to one file.
            Err(error) => match ColumnIndices::of_header(&cells)? {
                Some(header) => (places, above) = (Some(header), Vec::new()),
                None if places.is_some() => builder.skip_row(at, &error),
                None if number > TITLE_LINES => return Ok(None),
                None if cells.len() >= COLUMNS.len() - 1 => above.push((at, error)),
                None => {}
            },
        }
    }
    if places.is_none() {
        return Ok(None);
    }
    marks.check(text, separator)?;
    builder.declare("knn_seconds", "kNN", "s", Better::Lower);
    builder.finish(cases).map(Some)
}
