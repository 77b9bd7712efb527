//! svmlight and libsvm files: `target index:value … # comment` on each line.

use anyhow::{Context, Result};

use super::{Corpus, field, require_room, weight};
use crate::input;

/// The lines that hold a row, each with its comment and number.
fn rows(text: &str) -> impl Iterator<Item = (&str, &str, usize)> {
    input::lines(text).zip(1..).filter_map(|(line, number)| {
        let (data, comment) = line.split_once('#').unwrap_or((line, ""));
        (!data.trim().is_empty()).then(|| (data, comment.trim(), number))
    })
}

/// Whether most of the first words are entries. A damaged row is then an error, not a document.
pub(crate) fn recognises(text: &str) -> bool {
    const SAMPLE_WORDS: usize = 200;
    let is_entry = |word: &&str| {
        word.split_once(':')
            .is_some_and(|(index, _)| index == "qid" || index.parse::<u64>().is_ok())
    };
    let after_targets = rows(text).flat_map(|(data, ..)| data.split_whitespace().skip(1));
    let (entries, others): (Vec<_>, Vec<_>) = after_targets.take(SAMPLE_WORDS).partition(is_entry);
    entries.len() > others.len()
}

pub(crate) fn parse(text: &str) -> Result<Corpus> {
    require_room(0, text.bytes().filter(|byte| *byte == b':').count())?;
    let (mut corpus, mut entries) = (Corpus::default(), Vec::new());
    for (data, comment, number) in rows(text) {
        let mut words = data.split_whitespace().peekable();
        let target = words.next_if(|word| !word.contains(':')).unwrap_or_default();
        let read = || {
            for word in words.filter(|word| !word.starts_with("qid:")) {
                let mut halves = word.splitn(2, ':');
                entries.push((field(halves.next(), "feature index")?, weight(halves.next())?));
            }
            corpus.push_row(entries.drain(..))
        };
        read().with_context(|| format!("line {number}"))?;
        corpus.labels.push(if comment.is_empty() { target } else { comment }.to_owned());
    }
    Ok(corpus)
}
