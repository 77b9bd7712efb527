//! WESL's `@if(…) { declarations }`, which only versions of the library for a newer Rust can read.

use super::text::{blank, regex, without_comments};

/// The same lines, with each block's condition on every declaration in it.
pub(super) fn without_blocks(source: &str) -> String {
    let code = without_comments(source, true);
    let mut flat = String::new();
    match regex!(r"(?m)^@(if|elif|else)\b.*\{\s*$").is_match(&code) {
        true => flatten(&code, &[], &mut flat).map_or_else(|| source.to_owned(), |()| flat),
        false => source.to_owned(),
    }
}

/// The length of `code` up to the first of `ends` that leaves no bracket open.
fn length_to(code: &str, ends: &[char]) -> Option<usize> {
    let mut depth = 0;
    let end = code.char_indices().find(|(_, character)| {
        depth += i32::from("({".contains(*character)) - i32::from(")}".contains(*character));
        depth == 0 && ends.contains(character)
    });
    end.map(|(at, _)| at + 1)
}

/// Nothing if the code is malformed, which the library then reports.
fn flatten(mut code: &str, outer: &[String], flat: &mut String) -> Option<()> {
    // Those of the earlier branches of one chain.
    let mut earlier = Vec::new();
    while !code.trim().is_empty() {
        let (mut conditions, mut start) = (outer.to_vec(), code.len() - code.trim_start().len());
        let attribute = regex!(r"^@(if|elif|else)\b\s*").captures(&code[start..]);
        if attribute.as_ref().is_none_or(|found| &found[1] == "if") {
            earlier.clear();
        }
        if let Some(found) = attribute {
            conditions.extend(earlier.iter().map(|condition| format!("!{condition}")));
            start += found[0].len();
            if &found[1] != "else" {
                let own = &code[start..start + length_to(&code[start..], &[')'])?];
                earlier.push(own.replace('\n', " "));
                conditions.extend(earlier.last().cloned());
                start = code.len() - code[start + own.len()..].trim_start().len();
            }
        }
        *flat += &blank(&code[..start]);
        let is_import = code[start..].starts_with("import");
        let item = &code[start
            ..start + length_to(&code[start..], if is_import { &[';'] } else { &[';', '}'] })?];
        match item.strip_prefix('{') {
            Some(inside) => flatten(inside.strip_suffix('}')?, &conditions, flat)?,
            None if conditions.is_empty() || item == ";" => *flat += item,
            None => *flat += &format!("@if({}) {item}", conditions.join(" && ")),
        }
        code = &code[start + item.len()..];
    }
    *flat += &blank(code);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_go_onto_each_declaration_and_lines_stay() {
        let source = "import a::{b, c};\n@if(A || B) {\nconst x = 1;\n@if(C) fn f() { g(); }\n} @elif(D) {\nstruct S { m: u32 }\n}\n@else const x = 2;\nconst y = 3;\n";
        let flat = "import a::{b, c};\n\n@if((A || B)) const x = 1;\n@if((A || B) && (C)) fn f() { g(); }\n\n@if(!(A || B) && (D)) struct S { m: u32 }\n\n@if(!(A || B) && !(D)) const x = 2;\nconst y = 3;\n";
        assert_eq!(without_blocks(source), flat);
    }
}
