//! Text with one document on each line, weighted by TF-IDF over its words.

use anyhow::Result;
use indexmap::IndexSet;
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

use super::{Corpus, require_room};
use crate::input;

/// A line's start stands for it in the pair table.
const LABEL_CHARACTERS: usize = 160;
const BYTES_PER_WORD: usize = 6;

/// Some lines, with their words numbered among themselves.
#[derive(Default)]
struct TokenBlock {
    words: IndexSet<String>,
    /// Each line's label, and its words with their counts.
    lines: Vec<(String, Vec<(u32, u32)>)>,
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || is_combining_mark(character)
}

/// Gives the terms in a run of letters. That is the run itself, except in scripts written without
/// spaces, where Unicode finds a boundary after every character: there it is each pair of
/// neighbours, since single characters are shared by texts that have nothing in common.
fn for_each_term(run: &str, mut give: impl FnMut(&str)) {
    /// Thai is the first such script.
    const FIRST_UNSPACED: char = '\u{e00}';
    if run.is_ascii() || run.chars().all(|character| character < FIRST_UNSPACED) {
        return give(run);
    }
    let is_character = |segment: &str| !segment.is_ascii() && segment.graphemes(true).count() == 1;
    let segments: Vec<_> = run.split_word_bound_indices().collect();
    for chain in segments.chunk_by(|(_, a), (_, b)| is_character(a) && is_character(b)) {
        match chain {
            [(_, word)] => give(word),
            _ => {
                chain.windows(2).for_each(|pair| give(&run[pair[0].0..pair[1].0 + pair[1].1.len()]))
            }
        }
    }
}

fn tokenise(text: &str) -> TokenBlock {
    let (mut block, mut ids) = (TokenBlock::default(), Vec::new());
    for line in input::lines(text) {
        ids.clear();
        // macOS stores accents as characters of their own.
        let plain = if line.is_ascii() {
            line.to_ascii_lowercase()
        } else {
            line.to_lowercase().nfc().collect()
        };
        for run in plain.split(|c| !is_in_word(c)).filter(|run| !run.is_empty()) {
            for_each_term(run, |word| {
                let known = block.words.get_index_of(word);
                ids.push(known.unwrap_or_else(|| block.words.insert_full(word.to_owned()).0) as u32);
            });
        }
        ids.sort_unstable();
        let counts = ids.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32)).collect();
        block.lines.push((line.trim().chars().take(LABEL_CHARACTERS).collect(), counts));
    }
    block
}

pub(crate) fn parse(text: &str) -> Result<Corpus> {
    // Blank lines are empty rows, so that rows keep their line numbers; those at the end are none.
    let text = text.trim_end();
    require_room(input::line_at(text, text.len()), text.len() / BYTES_PER_WORD)?;
    let ranges = input::line_blocks(text, 0..text.len());
    let blocks: Vec<_> = ranges.into_par_iter().map(|range| tokenise(&text[range])).collect();
    let (mut corpus, mut words) = (Corpus::default(), IndexSet::new());
    for block in blocks {
        let dims: Vec<_> =
            block.words.into_iter().map(|word| words.insert_full(word).0 as u32).collect();
        for (label, counts) in block.lines {
            let mut row: Vec<_> = counts
                .into_iter()
                .map(|(id, count)| (dims[id as usize], f64::from(count)))
                .collect();
            row.sort_unstable_by_key(|&(dim, _)| dim);
            corpus.push_row(row)?;
            corpus.labels.push(label);
        }
    }
    let mut documents_with = vec![0.0; words.len()];
    corpus.dims.iter().for_each(|&dim| documents_with[dim as usize] += 1.0);
    // Smoothed, so that a word in every document still counts.
    let rows = corpus.rows() as f64;
    let idf: Vec<_> =
        documents_with.iter().map(|df| ((1.0 + rows) / (1.0 + df)).ln() + 1.0).collect();
    let entries = corpus.weights.par_iter_mut().zip(&corpus.dims);
    entries.for_each(|(weight, &dim)| *weight *= idf[dim as usize]);
    corpus.words = words.into_iter().collect();
    Ok(corpus)
}
