//! CSV, TSV and other delimited text, as people save it.

mod cells;
mod layout;
mod matrix;
mod preamble;

pub(crate) use cells::{DecimalMarks, number};
use csv::StringRecord;
pub(crate) use layout::Headings;
pub(crate) use matrix::parse_matrix;

/// How many rows decide the separator and the columns' roles.
const SAMPLE_ROWS: usize = 200;
/// Fewer rows decide, once they are this long together.
const SAMPLE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Separator {
    Byte(u8),
    Whitespace,
}

impl Separator {
    /// The separator that a `sep=` line names, or else the one that most rows have. Commas come
    /// late, since they may be decimal marks.
    pub(crate) fn of(text: &str) -> Self {
        if let [b's', b'e', b'p', b'=', named, b'\r' | b'\n', ..] = text.as_bytes()
            && named.is_ascii()
        {
            return Self::Byte(*named);
        }
        let is_usual = |separator: &Self| {
            let rows = separator.sample(text);
            // Titles seldom have digits, and may outnumber the rows of a short table.
            let has_digit = |row: &&CsvRow| row.cells.as_slice().contains(|c: char| c.is_numeric());
            let rows = rows.iter().filter(has_digit);
            let (split, whole): (Vec<_>, Vec<_>) = rows.partition(|row| row.cells.len() > 1);
            !split.is_empty() && split.len() >= whole.len()
        };
        b"\t;,|".map(Self::Byte).into_iter().find(is_usual).unwrap_or(Self::Whitespace)
    }

    /// The rows that are not blank.
    pub(crate) fn rows(self, text: &str) -> RowReader<'_> {
        let csv = match self {
            Self::Whitespace => None,
            Self::Byte(byte) => Some(
                csv::ReaderBuilder::new()
                    .delimiter(byte)
                    .has_headers(false)
                    .flexible(true)
                    .from_reader(text.as_bytes()),
            ),
        };
        RowReader { text, csv, end: 0, row: CsvRow::default(), first_bare: None }
    }

    fn sample(self, text: &str) -> Vec<CsvRow> {
        const MIN_ROWS: usize = 8;
        let (mut rows, mut sample) = (self.rows(text), Vec::new());
        while let Some(row) = rows.advance() {
            if sample.len() == SAMPLE_ROWS || sample.len() >= MIN_ROWS && row.at > SAMPLE_BYTES {
                break;
            }
            sample.push(row.clone());
        }
        sample
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CsvRow {
    /// The offset of its first byte in the text.
    pub at: usize,
    cells: StringRecord,
}

impl CsvRow {
    /// The cells, without the space around them.
    pub(crate) fn cells(&self) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator {
        (0..self.cells.len()).map(|column| self.cell(column))
    }

    /// Empty past the row's end.
    pub(crate) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default().trim()
    }
}

/// Lends one row at a time, so that reading allocates nothing.
pub(crate) struct RowReader<'t> {
    text: &'t str,
    csv: Option<csv::Reader<&'t [u8]>>,
    end: usize,
    row: CsvRow,
    /// The offset of the first row that had only separators.
    first_bare: Option<usize>,
}

impl RowReader<'_> {
    pub(crate) fn advance(&mut self) -> Option<&CsvRow> {
        loop {
            let rest = self.text[self.end..].trim_start_matches(['\r', '\n']);
            if rest.is_empty() {
                return None;
            }
            self.row.at = self.text.len() - rest.len();
            if let Some(csv) = &mut self.csv {
                // Valid text in memory, with rows of any length, leaves nothing that could fail.
                csv.read_record(&mut self.row.cells).ok().filter(|&more| more)?;
                self.end = csv.position().byte() as usize;
            } else {
                let line = rest.split(['\r', '\n']).next()?;
                self.row.cells.clear();
                self.row.cells.extend(line.split_whitespace());
                self.end = self.row.at + line.len();
            }
            if self.row.cells().any(|cell| !cell.is_empty()) {
                return Some(&self.row);
            }
            if self.row.cells.len() > 1 {
                self.first_bare.get_or_insert(self.row.at);
            }
        }
    }
}
