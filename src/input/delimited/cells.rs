//! What one cell holds.

use anyhow::{Result, bail};

use crate::input::{excerpt, line_at};

/// The cell's number, with either decimal mark. It may be NaN or infinite.
pub(crate) fn number(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| {
        let plain = cell.replacen(',', ".", 1).replace('−', "-").to_ascii_lowercase();
        match plain.as_str() {
            "true" => Some(1.0),
            "false" => Some(0.0),
            _ => plain.parse().ok(),
        }
    })
}

/// Whether the cell is what a program or a spreadsheet writes for a missing number.
pub(crate) fn is_missing(cell: &str) -> bool {
    const WORDS: [&str; 12] =
        ["na", "n/a", "n.a.", "#n/a", "<na>", "nd", "n.d.", "null", "none", "-", ".", "?"];
    let is_formula_error = cell.starts_with('#') && cell.ends_with(['!', '?']);
    is_formula_error || WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether the cell is a name, as against a number however badly written: `$5`, `1,234.5`, `3 kg`.
pub(crate) fn is_words(cell: &str) -> bool {
    const MAX_UNIT_CHARS: usize = 4;
    if cell.is_empty() || is_missing(cell) || number(cell).is_some() {
        return false;
    }
    let unsigned = cell.trim_start_matches(|c: char| "+-−([$€£¥~<>≤≥= .".contains(c));
    let unit = unsigned.trim_start_matches(|c: char| c.is_numeric() || ".,' \u{a0}".contains(c));
    !unsigned.starts_with(char::is_numeric)
        || unit.chars().count() > MAX_UNIT_CHARS
        || unit.contains(char::is_numeric)
}

/// The decimal marks that a file's numbers use, each with the offset of its first row.
#[derive(Clone, Debug, Default)]
pub(crate) struct DecimalMarks {
    point: Option<usize>,
    comma: Option<(usize, String)>,
    /// Whether some comma cannot be setting thousands apart.
    comma_is_decimal: bool,
}

impl DecimalMarks {
    /// Notes a cell that [`number`] accepted.
    pub(crate) fn see(&mut self, cell: &str, at: usize) {
        match cell.bytes().position(|byte| matches!(byte, b'.' | b',')) {
            Some(mark) if cell.as_bytes()[mark] == b',' => {
                self.comma.get_or_insert_with(|| (at, cell.to_owned()));
                let whole = cell[..mark].trim_start_matches(['+', '-', '−']);
                let groups = (1..=3).contains(&whole.len()) && cell.len() - mark == 4;
                self.comma_is_decimal |= !groups || whole.starts_with('0');
            }
            Some(_) => drop(self.point.get_or_insert(at)),
            None => {}
        }
    }

    /// Adds what was seen later in the file.
    pub(crate) fn extend(&mut self, later: Self) {
        self.point = self.point.or(later.point);
        self.comma = self.comma.take().or(later.comma);
        self.comma_is_decimal |= later.comma_is_decimal;
    }

    /// Fails if a comma may be setting thousands apart.
    pub(crate) fn check(&self, text: &str, separator: super::Separator) -> Result<()> {
        let Some((at, cell)) = &self.comma else { return Ok(()) };
        let (line, cell) = (line_at(text, *at), excerpt(cell));
        if let Some(point) = self.point {
            let other = line_at(text, point);
            bail!(
                "line {line} has a comma in the number {cell}, and line {other} has a decimal \
                 point; use one decimal mark, and no thousands separators"
            );
        }
        // Spreadsheets choose semicolons exactly where the comma is the decimal mark.
        if !self.comma_is_decimal && separator != super::Separator::Byte(b';') {
            bail!(
                "line {line}: the comma in {cell} may mark decimals or thousands; save the file \
                 with decimal points and no thousands separators"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_either_decimal_mark_and_nothing_else() {
        assert_eq!(["1.5", "1,5", "−2e3", "TRUE"].map(number), [1.5, 1.5, -2000.0, 1.0].map(Some));
        assert_eq!(["", "1,234.5", "1,2,3", "3 kg"].map(number), [None; 4]);
    }

    #[test]
    fn a_badly_written_or_missing_number_is_not_a_label() {
        assert_eq!(["$5", "1,234.5", "3 kg", "NA", "#DIV/0!"].map(is_words), [false; 5]);
        assert_eq!(["width", "3 little pigs", "2031-05-01"].map(is_words), [true; 3]);
    }
}
