//! difflib-fast's binary corpus.

use anyhow::{Context, Result, ensure};

use super::{Corpus, require_room};
use crate::base::units;

pub(crate) const MAGIC: &[u8] = b"1NIOJMIS";
const HEADER_BYTES: usize = 16;

fn word(bytes: &[u8]) -> u32 {
    u32::from_le(bytemuck::pod_read_unaligned(&bytes[..4]))
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Corpus> {
    ensure!(
        bytes.starts_with(MAGIC) || MAGIC.starts_with(bytes),
        "it has the wrong magic number: a binary corpus begins with \"1NIOJMIS\""
    );
    let (header, mut rest) =
        bytes.split_at_checked(HEADER_BYTES).context("the file is truncated inside its header")?;
    let rows = word(&header[MAGIC.len()..]) as usize;
    ensure!(
        rows <= rest.len() / 4,
        "its row count of {} is larger than the file can hold; it is truncated or damaged",
        units::count(rows)
    );
    require_room(rows, (rest.len() - 4 * rows) / 8)?;
    let mut corpus = Corpus::default();
    for row in 0..rows {
        let (count, after) = rest
            .split_at_checked(4)
            .with_context(|| format!("the file is truncated at row {row} of {rows}"))?;
        let count = word(count) as usize;
        let entries;
        (entries, rest) = after.split_at_checked(count.saturating_mul(8)).with_context(|| {
            format!(
                "the file is truncated or damaged: row {row} of {rows} has a count of {} \
                 entries, larger than the rest of the file",
                units::count(count)
            )
        })?;
        let entry = |bytes: &[u8]| (word(bytes), f32::from_bits(word(&bytes[4..])).into());
        corpus.push_row(entries.chunks_exact(8).map(entry))?;
    }
    ensure!(rest.is_empty(), "{} bytes follow the {rows} rows that its header counts", rest.len());
    Ok(corpus)
}
