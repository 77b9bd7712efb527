//! Makes text from files safe for a terminal, a spreadsheet or Markdown.

use std::borrow::Cow;

/// Text with nothing in it that a terminal would obey.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Text with the control characters that a terminal would obey written as JSON escapes.
pub(crate) fn escape_controls(text: &str) -> Cow<'_, str> {
    let is_obeyed = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    if !text.contains(is_obeyed) {
        return text.into();
    }
    let escape = |character: char| match is_obeyed(character) {
        true => format!("\\u{:04x}", u32::from(character)),
        false => character.to_string(),
    };
    text.chars().map(escape).collect()
}

/// Text that neither a spreadsheet nor a terminal will run.
pub(crate) fn csv_text(text: &str) -> String {
    let formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    format!("{}{}", if formula { "'" } else { "" }, escape_controls(text))
}

/// Text that Markdown shows as it is.
pub(crate) fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for character in one_line(text).chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '@' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_no_control_characters() {
        assert_eq!(one_line("a\x1b[2J\nb"), "a [2J b");
        assert_eq!(escape_controls("a\x1b\tb\n"), "a\\u001b\tb\n");
    }

    #[test]
    fn a_spreadsheet_gets_no_formula() {
        for formula in ["=1+1", " +1", "-x", "@SUM(A1)", "\tx"] {
            assert_eq!(csv_text(formula), format!("'{formula}"));
        }
        assert_eq!(csv_text("a=1"), "a=1");
    }

    #[test]
    fn markdown_gets_no_markup() {
        assert_eq!(markdown_text("<b>a|b_c\n@me & [x]"), r"&lt;b&gt;a\|b\_c \@me &amp; \[x\]");
    }
}
