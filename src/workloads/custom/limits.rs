//! Limits on a user's text that can be checked from within, and so reported with a line. The
//! parent's limits on time and memory stand behind them.

use std::io::Write;

use anyhow::Result;

/// Parsers recurse once for each level, and [`STACK_BYTES`] holds this many.
const MAX_NESTING: usize = 10_000;
pub(crate) const STACK_BYTES: usize = 256 << 20;
/// The steps that one template or expression may take.
pub(crate) const MAX_TEMPLATE_STEPS: u64 = 20_000_000;
pub(crate) const MAX_RENDERED_BYTES: usize = 16 << 20;
pub(crate) const MAX_INCLUDES: usize = 4000;

pub(crate) const TOO_DEEP: &str = "this expression has more than 10,000 terms or levels";

/// The first byte at which `code`, which has no comments, nests past the limit. Each operator of a
/// chain such as a + b + c is one level deeper than the next.
pub(crate) fn first_too_deep(code: &str) -> Option<usize> {
    // The depth at which each open bracket's contents start.
    let (mut depth, mut brackets) = (0, Vec::new());
    let mut previous = ' ';
    code.char_indices().find_map(|(at, character)| {
        let is_word_operator = || {
            let rest = &code[at + 1..];
            ["and ", "or ", "not ", "else "].iter().any(|word| rest.starts_with(word))
        };
        match character {
            '(' | '[' | '{' => {
                depth += 1;
                brackets.push(depth);
            }
            ')' | ']' => depth = brackets.pop().map_or(0, |start| start - 1),
            '}' | ',' | ';' => {
                brackets.pop_if(|_| character == '}');
                depth = brackets.last().copied().unwrap_or(0);
            }
            '+' | '*' | '/' | '%' | '&' | '|' | '^' | '<' | '>' if previous == character => {}
            '+' | '-' | '*' | '/' | '%' | '&' | '|' | '^' | '~' | '!' | '<' | '>' => depth += 1,
            ' ' if is_word_operator() => depth += 1,
            _ => {}
        }
        previous = character;
        (depth > MAX_NESTING).then_some(at)
    })
}

/// Collects a template's output, up to the limit.
#[derive(Default)]
pub(crate) struct Rendered(Vec<u8>);

impl Rendered {
    pub(crate) const TOO_LONG: &str = "the template renders to more than the limit of 16 MiB";

    pub(crate) fn into_string(self) -> Result<String> {
        Ok(String::from_utf8(self.0)?)
    }
}

impl Write for Rendered {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        match self.0.len() + bytes.len() <= MAX_RENDERED_BYTES {
            true => self.0.write(bytes),
            false => Err(std::io::ErrorKind::FileTooLarge.into()),
        }
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::first_too_deep;

    #[test]
    fn only_depth_counts_and_not_length() {
        for shallow in [
            "x[i + 1] + ".repeat(9000),
            "-1.0, ".repeat(50_000),
            "a += b * c; ".repeat(50_000),
            "if a < b { c(); } ".repeat(50_000),
        ] {
            assert_eq!(first_too_deep(&shallow), None, "{}", &shallow[..20]);
        }
        for deep in ["1 + ", "(", "-", "n and ", "{ "] {
            assert!(first_too_deep(&deep.repeat(10_001)).is_some(), "{deep}");
        }
    }
}
