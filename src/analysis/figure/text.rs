//! Measures text in the bundled font, and makes it fit.

use std::sync::LazyLock;

use skrifa::charmap::Charmap;
use skrifa::instance::{LocationRef, Size};
use skrifa::metrics::GlyphMetrics;
use skrifa::{FontRef, MetadataProvider};

/// The font that the window uses and that PNG export draws with.
pub(crate) const FONT: &[u8] = include_bytes!("../../../assets/fonts/Inter-Regular.otf");
pub(crate) const FONT_NAME: &str = "Inter";
const ELLIPSIS: char = '…';

/// In ems, without kerning.
fn advance(character: char) -> f64 {
    static TABLES: LazyLock<(Charmap<'_>, GlyphMetrics<'_>, u16)> = LazyLock::new(|| {
        let font = FontRef::new(FONT).expect("the bundled font is valid");
        let (size, location) = (Size::unscaled(), LocationRef::default());
        (
            font.charmap(),
            font.glyph_metrics(size, location),
            font.metrics(size, location).units_per_em,
        )
    });
    let (charmap, metrics, units_per_em) = &*TABLES;
    let units = charmap.map(character).and_then(|glyph| metrics.advance_width(glyph));
    // Another font draws what this one lacks, and its ideographs are an em wide.
    units.map_or(1.0, |units| f64::from(units) / f64::from(*units_per_em))
}

pub(crate) fn text_width(text: &str, size: f64) -> f64 {
    size * text.chars().map(advance).sum::<f64>()
}

/// Cuts text that would be wider than `width`.
pub(crate) fn truncate(text: &str, size: f64, width: f64) -> String {
    if text_width(text, size) <= width {
        return text.to_owned();
    }
    let mut used = advance(ELLIPSIS);
    let fits = |character: &char| {
        used += advance(*character);
        size * used <= width
    };
    text.chars().take_while(fits).chain([ELLIPSIS]).collect()
}

/// Breaks text between words into a few lines no wider than `width`.
pub(crate) fn wrap(text: &str, size: f64, width: f64) -> Vec<String> {
    const MAX_LINES: usize = 5;
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        let is_last = lines.len() == MAX_LINES;
        match lines.last_mut() {
            Some(line)
                if is_last || text_width(line, size) + text_width(word, size) < width - size =>
            {
                line.extend([" ", word]);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines.iter().map(|line| truncate(line, size, width)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::figure::export::rasterise;

    #[test]
    fn a_width_is_that_of_the_drawn_text() {
        for text in ["WWWWMMMMWWWW", "illililliliillili", "block_size_x = 128, 22.7 µs"] {
            let page = format!(
                r#"<svg xmlns="http://www.w3.org/2000/svg" width="400" height="30"><text y="22" font-family="{FONT_NAME}" font-size="20">{text}</text></svg>"#
            );
            let image = rasterise(&page, 1.0).unwrap();
            let drawn = image.enumerate_pixels().filter(|(.., pixel)| pixel[3] > 0);
            let drawn = f64::from(drawn.map(|(x, ..)| x + 1).max().unwrap());
            let measured = text_width(text, 20.0);
            assert!((measured / drawn - 1.0).abs() < 0.04, "{text}: {measured} against {drawn}");
        }
    }

    #[test]
    fn text_is_cut_and_wrapped_only_where_it_must_be() {
        let text = "Wide WORDS, little ones and 漢字 in a caption";
        assert_eq!(truncate(text, 12.0, text_width(text, 12.0)), text);
        assert_eq!(truncate(text, 12.0, text_width("Wide WO…", 12.0) + 1.0), "Wide WO…");
        let lines = wrap(text, 12.0, 110.0);
        assert!(lines.iter().all(|line| text_width(line, 12.0) <= 110.0));
        assert_eq!(lines.join(" "), text);
    }
}
