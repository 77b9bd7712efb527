//! Looking at shader text without parsing it.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp};

/// A regular expression that is compiled once.
macro_rules! regex {
    ($($pattern:tt)*) => {{
        static REGEX: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new(&$($pattern)*).expect("the pattern is valid")
        });
        &*REGEX
    }};
}
pub(crate) use regex;

/// Spaces take the comments' place, so that everything else stays where it was. Block comments nest
/// in WGSL, and not in GLSL.
pub(crate) fn without_comments(source: &str, nests: bool) -> String {
    let (mut bytes, mut at, mut depth, mut in_line) = (source.as_bytes().to_vec(), 0, 0, false);
    while at < bytes.len() {
        let length = match bytes[at..] {
            [b'\n', ..] => (in_line = false, 0).1,
            _ if in_line => 1,
            [b'/', b'/', ..] if depth == 0 => (in_line = true, 2).1,
            [b'/', b'*', ..] if depth == 0 || nests => (depth += 1, 2).1,
            [b'*', b'/', ..] if depth > 0 => (depth -= 1, 2).1,
            _ => usize::from(depth > 0),
        };
        bytes[at..at + length].fill(b' ');
        at += length.max(1);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The identifiers, keywords and numbers of some code.
pub(crate) fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

pub(super) fn offset_in(whole: &str, part: &str) -> usize {
    part.as_ptr() as usize - whole.as_ptr() as usize
}

/// As many line ends as `text` has.
pub(super) fn blank(text: &str) -> String {
    text.matches('\n').collect()
}

/// The byte of `source` that byte `at` of `output` came from, where a tool made one of the other
/// and kept most words. Nothing if no word of that line was kept.
pub(super) fn trace(output: &str, at: usize, source: &str) -> Option<usize> {
    let [made, written] = [output, source].map(|text| Vec::from_iter(words(text)));
    let deadline = Some(Instant::now() + Duration::from_secs(2));
    let line = crate::input::line_at(output, at);
    let kept = similar::capture_diff_slices_deadline(Algorithm::Myers, &written, &made, deadline);
    let pairs = kept.into_iter().flat_map(|op| match op {
        DiffOp::Equal { old_index, new_index, len } => {
            (old_index..old_index + len).zip(new_index..)
        }
        _ => (0..0).zip(0..),
    });
    let places =
        pairs.map(|(old, new)| (offset_in(output, made[new]), offset_in(source, written[old])));
    let (made, written) = places.min_by_key(|(made, _)| made.abs_diff(at))?;
    (crate::input::line_at(output, made) == line).then_some(written)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_go_and_lines_stay() {
        let source = "a /* é /* b */\nc */ d // e /*\nf";
        assert_eq!(Vec::from_iter(words(&without_comments(source, true))), ["a", "d", "f"]);
        assert_eq!(Vec::from_iter(words(&without_comments(source, false))), ["a", "c", "d", "f"]);
        assert_eq!(without_comments(source, true).find('f'), source.find('f'));
        assert_eq!(without_comments(source, true).lines().count(), 3);
    }

    #[test]
    fn a_place_is_traced_through_added_and_reflowed_lines() {
        let (source, output) = ("a b\nc $x d\ne", "new one\na\nb c 16 d e");
        assert_eq!(trace(output, output.find("16").unwrap(), source), source.find('c'));
        assert_eq!(trace(output, 0, source), None);
    }
}
