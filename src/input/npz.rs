//! NumPy's .npz archives, and the sparse matrices that SciPy keeps in them.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use zip::ZipArchive;

use super::{Array, Values, excerpt, formats, npy};
use crate::base::{host, units};

pub(crate) const MAGIC: &[u8] = b"PK\x03\x04";
const DAMAGED: &str = "the archive is truncated or damaged";

/// A matrix's stored entries, in any order. Those at one place add up.
pub(crate) struct Sparse {
    pub shape: [usize; 2],
    /// Row, column and value, counting from 0.
    pub entries: Vec<(u32, u32, f64)>,
}

pub(crate) enum NpzContents {
    Dense(Array),
    Sparse(Sparse),
}

struct Archive<'b> {
    zip: ZipArchive<Cursor<&'b [u8]>>,
    max_inflated_bytes: u64,
}

/// `name` picks one of several arrays.
pub(crate) fn parse(bytes: &[u8], name: Option<&str>) -> Result<NpzContents> {
    let zip = ZipArchive::new(Cursor::new(bytes)).context(DAMAGED)?;
    let files: Vec<_> = zip.file_names().flatten().map(String::from).collect();
    let names: Vec<_> = files.iter().filter_map(|file| file.strip_suffix(".npy")).collect();
    ensure!(!names.is_empty(), formats::describe_archive(&files));
    let length = bytes.len() as u64;
    let mut archive =
        Archive { zip, max_inflated_bytes: super::inflation_limit(length).max(length) };
    if name.is_none() && ["format", "shape", "data"].iter().all(|part| names.contains(part)) {
        return archive.sparse().map(NpzContents::Sparse);
    }
    let chosen = super::array::choose(&names, name, |index| names[index].to_owned())?;
    archive.array(names[chosen]).map(NpzContents::Dense)
}

impl Archive<'_> {
    fn bytes(&mut self, name: &str) -> Result<Vec<u8>> {
        let file = self.zip.by_name(&format!("{name}.npy")).context(DAMAGED)?;
        let size = file.size();
        ensure!(
            size <= self.max_inflated_bytes,
            "it inflates past the limit of {} for an archive of its size; save it uncompressed",
            units::quantity(self.max_inflated_bytes as f64, "B")
        );
        host::require_memory(size as f64)?;
        let mut bytes = Vec::with_capacity(size as usize);
        // One byte more reaches the end, where the checksum is tested.
        file.take(size + 1).read_to_end(&mut bytes).context(DAMAGED)?;
        ensure!(bytes.len() as u64 == size, DAMAGED);
        Ok(bytes)
    }

    fn array(&mut self, name: &str) -> Result<Array> {
        let array = self.bytes(name).and_then(|bytes| npy::parse(&bytes));
        array.with_context(|| format!("its array {}", excerpt(name)))
    }

    fn numbers(&mut self, name: &str) -> Result<Vec<f64>> {
        let array = self.array(name)?;
        ensure!(!array.complex, "it is a sparse matrix of complex numbers");
        Ok(array.values.into_f64())
    }

    fn indices(&mut self, name: &str) -> Result<Vec<u32>> {
        let index = |x: f64| Some(x as u32).filter(|index| f64::from(*index) == x);
        let indices: Option<_> = self.numbers(name)?.into_iter().map(index).collect();
        indices.with_context(|| format!("its {name} are not all whole numbers below 2³²"))
    }

    /// The row, or the column, of each of `count` entries, from where each one's entries begin.
    fn expanded(&mut self, lines: u32, count: usize) -> Result<Vec<u32>> {
        let starts = self.indices("indptr")?;
        let spans_all = starts.first() == Some(&0) && starts.last() == Some(&(count as u32));
        ensure!(
            starts.len() == lines as usize + 1 && starts.is_sorted() && spans_all,
            "its indptr does not fit its shape and its data"
        );
        let lengths = starts.windows(2).map(|pair| (pair[1] - pair[0]) as usize);
        Ok(lengths.zip(0..).flat_map(|(length, line)| std::iter::repeat_n(line, length)).collect())
    }

    fn sparse(&mut self) -> Result<Sparse> {
        let [height, width] = self.indices("shape")?[..] else {
            bail!("it is a sparse array that is not a matrix");
        };
        let (format, values) = (npy::parse_text(&self.bytes("format")?)?, self.numbers("data")?);
        let (rows, columns) = match format.as_str() {
            "csr" => (self.expanded(height, values.len())?, self.indices("indices")?),
            "csc" => (self.indices("indices")?, self.expanded(width, values.len())?),
            "coo" if self.zip.index_for_name("row.npy").is_some() => {
                (self.indices("row")?, self.indices("col")?)
            }
            "coo" => {
                let mut rows = self.indices("coords")?;
                let columns = rows.split_off(rows.len() / 2);
                (rows, columns)
            }
            _ => bail!("it is a sparse matrix of format {}; save its tocsr()", excerpt(&format)),
        };
        let fit = |indices: &[u32], side| {
            indices.len() == values.len() && indices.iter().all(|index| *index < side)
        };
        ensure!(
            fit(&rows, height) && fit(&columns, width),
            "its indices do not fit its shape and its data"
        );
        let entries = (0..values.len()).map(|at| (rows[at], columns[at], values[at])).collect();
        Ok(Sparse { shape: [height as usize, width as usize], entries })
    }
}

impl NpzContents {
    pub(crate) fn into_dense(self) -> Result<Array> {
        let Sparse { shape: [height, width], entries } = match self {
            Self::Dense(array) => return Ok(array),
            Self::Sparse(sparse) => sparse,
        };
        host::require_memory(12.0 * height as f64 * width as f64)
            .with_context(|| format!("its sparse {height} x {width} matrix is to be made dense"))?;
        let mut values = vec![0.0; height * width];
        for (row, column, value) in entries {
            values[row as usize * width + column as usize] += value;
        }
        Ok(Array { shape: vec![height, width], complex: false, values: Values::F64(values) })
    }
}
