//! What every reader of text needs: decoding, lines, and places to name in messages.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Result, ensure};

/// UTF-8, or the encoding that a byte-order mark names.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Refuses binary data, whose start has NUL bytes in nearly every format.
pub(crate) fn ensure_text(text: &str) -> Result<()> {
    const NULS_IN_TEXT: usize = 2;
    ensure!(
        text.bytes().take(1024).filter(|byte| *byte == 0).count() <= NULS_IN_TEXT,
        "it is neither text (UTF-8, or UTF-16 with a byte-order mark) nor a known binary format"
    );
    Ok(())
}

/// The lines, whether they end in LF, CRLF or CR.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_terminator('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'))
}

/// The number, from 1, of the line that holds byte `at`.
pub(crate) fn line_at(text: &str, at: usize) -> usize {
    let bytes = text.as_bytes();
    let ends_line = |&index: &usize| {
        bytes[index] == b'\n' || bytes[index] == b'\r' && bytes.get(index + 1) != Some(&b'\n')
    };
    1 + (0..at.min(bytes.len())).filter(ends_line).count()
}

/// Cuts `range` after line ends, into pieces for threads to share.
pub(crate) fn line_blocks(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    const BLOCK_BYTES: usize = 1 << 19;
    let (mut blocks, mut start) = (Vec::new(), range.start);
    while start < range.end {
        let least = (start + BLOCK_BYTES).min(range.end);
        let further = text.as_bytes()[least..range.end].iter().position(|byte| *byte == b'\n');
        let end = further.map_or(range.end, |further| least + further + 1);
        blocks.push(start..end);
        start = end;
    }
    blocks
}

/// A file's text in quotes, short and harmless enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 40;
    let shown: String = text.chars().take(MAX_CHARS).collect();
    let more = if shown.len() < text.len() { "…" } else { "" };
    format!("\"{}{more}\"", shown.replace(char::is_control, " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_end_in_any_of_the_three_ways() {
        assert_eq!(lines("a\r\n\nb\rc\n").collect::<Vec<_>>(), ["a", "", "b", "c"]);
        assert_eq!(lines("a\rb\r").collect::<Vec<_>>(), ["a", "b"]);
    }

    #[test]
    fn line_numbers_count_crlf_once() {
        assert_eq!([0, 2, 3, 5, 99].map(|at| line_at("a\r\nb\rc\n", at)), [1, 1, 2, 3, 4]);
    }
}
