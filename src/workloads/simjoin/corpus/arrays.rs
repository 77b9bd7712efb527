//! NumPy's and SciPy's matrices. A matrix's rows are the corpus's rows.

use anyhow::{Result, bail, ensure};

use super::{Corpus, MAX_EMPTY_ROWS, require_room};
use crate::base::units;
use crate::input::npz::{self, NpzContents, Sparse};
use crate::input::{Array, npy};

pub(crate) fn recognises(bytes: &[u8]) -> bool {
    bytes.starts_with(npy::MAGIC) || bytes.starts_with(npz::MAGIC)
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Corpus> {
    if bytes.starts_with(npy::MAGIC) {
        return of_dense(npy::parse(bytes)?);
    }
    match npz::parse(bytes, None)? {
        NpzContents::Dense(array) => of_dense(array),
        NpzContents::Sparse(Sparse { shape: [rows, _], entries }) => {
            ensure!(
                rows <= entries.len() + bytes.len() + MAX_EMPTY_ROWS,
                "the count of {} rows is larger than the file; it is damaged",
                units::count(rows)
            );
            require_room(rows, entries.len())?;
            Corpus::of_entries(rows, entries)
        }
    }
}

fn of_dense(array: Array) -> Result<Corpus> {
    let (false, &[rows, width @ (1..)]) = (array.complex, &array.shape[..]) else {
        bail!("its array of shape {:?} is not a matrix of real numbers", array.shape);
    };
    let values = array.values.into_f64();
    require_room(rows, values.iter().filter(|value| **value != 0.0).count())?;
    let mut corpus = Corpus::default();
    for row in values.chunks(width) {
        corpus.push_row((0..).zip(row.iter().copied()).filter(|(_, weight)| *weight != 0.0))?;
    }
    Ok(corpus)
}
