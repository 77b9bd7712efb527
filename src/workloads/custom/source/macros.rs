//! Parameters as macros, for WGSL with `#` directives and for GLSL.

use std::sync::Arc;

use regex_lite::Captures;

use super::Text;
use super::constants::{declarations, wgsl};
use super::text::{blank, regex, without_comments};
use crate::report::{Params, Value};

/// Added to a parameter's name in directives, where the code has the same name for something else.
const SUFFIX: &str = "_PARAMETER";

/// The file that a line includes, and whether only once.
pub(super) fn included(line: &str) -> Option<(String, bool)> {
    let directive =
        regex!(r#"^\s*#\s*(?:include\s*["<]([^">]+)[">]|import\s+([\w/.-]+)\s*;?\s*$)"#);
    let found = directive.captures(line)?;
    Some(match found.get(1) {
        Some(name) => (name.as_str().to_owned(), false),
        None => (format!("{}.wgsl", found[2].trim_end_matches(".wgsl")), true),
    })
}

pub(super) struct Macros<'p> {
    params: &'p Params,
    /// Those that are macros only in directives, so that `p.n` survives a size called `n`.
    hidden: Vec<&'p str>,
    is_glsl: bool,
}

impl<'p> Macros<'p> {
    /// `texts` are the shader and all that it may include.
    pub(super) fn new(params: &'p Params, texts: &[Arc<Text>], is_glsl: bool) -> Self {
        let code: String =
            texts.iter().map(|text| without_comments(&text.content, !is_glsl)).collect();
        let is_hidden = |(name, value): &(&String, &Value)| match value {
            // These reach WGSL as constants, with their own types.
            Value::Bool(_) | Value::List(_) if !is_glsl => true,
            Value::Text(_) => {
                !is_glsl
                    && lines_with(&code, name)
                        .any(|line| declarations(line).any(|found| found.name == *name))
            }
            _ => lines_with(&code, name).any(|line| declares(line, name, is_glsl)),
        };
        let hidden = params.iter().filter(is_hidden).map(|(name, _)| name.as_str()).collect();
        Self { params, hidden, is_glsl }
    }

    /// The `#define`s to put first.
    pub(super) fn definitions(&self) -> String {
        let define = |(name, value): (&String, &Value)| {
            let suffix = if self.hidden.contains(&name.as_str()) { SUFFIX } else { "" };
            let text = match value {
                Value::Bool(false) => return None,
                Value::Bool(true) => "1".to_owned(),
                Value::List(_) if self.is_glsl => {
                    wgsl(value).replace("array(", "{").replace(')', "}")
                }
                _ => wgsl(value).replace('\n', " "),
            };
            Some(format!("#define {name}{suffix} {text}\n"))
        };
        self.params.iter().filter_map(define).collect()
    }

    /// The same lines, in which the parameters win over the shader's own definitions.
    pub(super) fn apply(&self, source: &str) -> String {
        let directive = regex!(r"(?m)^[ \t]*#[ \t]*(\w+)[ \t]*(\w*\(?)(?:\\\n|[^\n])*");
        let rewrite = |found: &Captures<'_>| {
            let is_definition = match &found[1] {
                "define" | "undef" if self.params.contains_key(&found[2]) => {
                    return blank(&found[0]);
                }
                "define" => true,
                "if" | "elif" | "ifdef" | "ifndef" => false,
                _ => return found[0].to_owned(),
            };
            let rename = |word: &Captures<'_>| {
                let is_flag = matches!(self.params.get(&word[0]), Some(Value::Bool(true)));
                let is_renamed = self.hidden.contains(&&word[0]) && (is_flag || !is_definition);
                format!("{}{}", &word[0], if is_renamed { SUFFIX } else { "" })
            };
            regex!(r"\w+").replace_all(&found[0], rename).into_owned()
        };
        directive.replace_all(source, rewrite).into_owned()
    }
}

fn lines_with<'c>(code: &'c str, name: &'c str) -> impl Iterator<Item = &'c str> {
    code.lines().filter(move |line| line.contains(name))
}

/// Whether the line has `name` as a variable, a constant, a member or a function.
fn declares(line: &str, name: &str, is_glsl: bool) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    line.match_indices(name).any(|(at, _)| {
        let (before, after) = (&line[..at], &line[at + name.len()..]);
        if before.ends_with(is_word) || after.starts_with(is_word) {
            return false;
        }
        if before.ends_with('.') || line.trim_start().starts_with('#') {
            return before.ends_with('.')
                || before.trim_end().ends_with("define") && after.starts_with('(');
        }
        let (previous, next) =
            (before.trim_end().rsplit(|c| !is_word(c)).next(), after.trim_start());
        match previous.unwrap_or_default() {
            "return" | "else" | "case" => false,
            previous if is_glsl => {
                !previous.is_empty() && next.starts_with(['=', ';', ',', ')', '[', '('])
            }
            "const" | "override" | "alias" | "let" | "var" | "fn" | "struct" => true,
            _ => next.starts_with(':') && !line.trim_start().starts_with("case"),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_the_code_declares_is_told_from_one_that_it_only_uses() {
        for line in
            ["let n = 1;", "  n: u32,", "x = p.n;", "var<private> n: u32;", "#define n(x) x"]
        {
            assert!(declares(line, "n", false), "{line}");
        }
        for line in ["let nn = n;", "case 1, n: {", "array<f32, n>", "#if n > 2", "return n;"] {
            assert!(!declares(line, "n", false), "{line}");
        }
        for (line, is_declared) in [
            ("uint n;", true),
            ("const uint n = 4;", true),
            ("shared float x[n];", false),
            ("layout(local_size_x = n) in;", false),
        ] {
            assert_eq!(declares(line, "n", true), is_declared, "{line}");
        }
    }
}
