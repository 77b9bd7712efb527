//! Readers for the data that workloads run on.

mod array;
pub mod delimited;
pub mod npy;
mod tensors;
mod text;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
pub use array::{Array, Values};
pub use text::{decode, ensure_text, excerpt, line_at, line_blocks, lines};

use crate::{host, units};

/// The largest file, and the most that a gzipped one may inflate to.
pub const MAX_FILE_BYTES: u64 = 16 << 30;
pub const MAX_INFLATED_BYTES: u64 = 1 << 30;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A file's bytes, inflated if it is gzipped. The caller adds the path to any error.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let size = |bytes: u64| units::quantity(bytes as f64, "B");
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "it is not a file");
    let length = metadata.len();
    ensure!(length > 0, "the file is empty");
    ensure!(
        length <= MAX_FILE_BYTES,
        "its {} are past the limit of {}",
        size(length),
        size(MAX_FILE_BYTES)
    );
    host::require_memory(2.0 * length as f64)?;
    let mut bytes = Vec::with_capacity(length as usize);
    File::open(path)?.read_to_end(&mut bytes)?;
    if !bytes.starts_with(&GZIP_MAGIC) {
        return Ok(bytes);
    }
    let mut inflated = Vec::new();
    let mut decoder = flate2::read::MultiGzDecoder::new(&bytes[..]).take(MAX_INFLATED_BYTES + 1);
    decoder.read_to_end(&mut inflated).context("its gzip data is truncated or damaged")?;
    ensure!(
        inflated.len() as u64 <= MAX_INFLATED_BYTES,
        "it inflates past the limit of {}",
        size(MAX_INFLATED_BYTES)
    );
    Ok(inflated)
}

pub fn read_text(path: &Path) -> Result<String> {
    Ok(decode(&read_bytes(path)?).into_owned())
}
