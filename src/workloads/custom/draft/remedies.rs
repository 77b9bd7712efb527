//! Parameters that might make a shader compile, judged from its text and its error.

use indexmap::IndexSet;

use crate::base::files;
use crate::report::{Params, Value};
use crate::workloads::custom::source::text::{regex, words};
use crate::workloads::custom::source::{Dialect, ShaderSource};

/// The value of a number that the shader gives none.
const NUMBER: i64 = 16;

/// Parameters that might cure an error, the likeliest first, and whether each supplies a name that
/// the error misses.
pub(super) fn remedies(
    message: &str,
    source: &ShaderSource,
    params: &Params,
) -> Vec<(Params, bool)> {
    let code = source.code();
    let named = regex!(
        r"identifier: `(\w+)`|'(\w+)' : (?:undeclared|no matching overloaded)|: (\w+) has no value|shader def: '(\w+)'|constants` has no declaration `(\w+)`"
    );
    let named = named.captures(message).and_then(|found| found.iter().skip(1).flatten().next());
    // GLSL takes an unknown type for a mistake of syntax, so the macros on that line are suspects.
    let quoted = message.lines().skip(1).flat_map(words).filter(|word| {
        let names_block =
            regex!(r"\b(\w+)\s*\{").captures_iter(message).any(|found| found[1] == **word);
        is_macro_name(word) && !names_block && message.contains("syntax error")
    });
    let missed: IndexSet<_> = named
        .map(|name| name.as_str())
        .into_iter()
        .chain(quoted)
        .filter(|name| !params.contains_key(*name))
        .collect();
    let set = |flags: &[&str]| {
        flags.iter().map(|flag| (flag.to_string(), Value::Bool(true))).collect::<Params>()
    };
    let (open, mut remedies) = (flags(&code), Vec::new());
    // A file such as dequant_q4.comp is mostly built with a flag such as DATA_Q4.
    let stem = files::name(&source.texts[0].path.with_extension("")).to_uppercase();
    let endings =
        stem.match_indices('_').map(|(at, _)| &stem[at..]).filter(|ending| ending.len() > 3);
    let named_after =
        endings.filter_map(|ending| open.iter().find(|flag| flag.ends_with(ending))).next();
    remedies.extend(
        named_after.filter(|flag| !params.contains_key(*flag)).map(|flag| (set(&[flag]), false)),
    );
    for name in &missed {
        let mut ways = conditions_that_define(name, &code);
        ways.iter_mut()
            .for_each(|way| way.retain(|flag| open.contains(*flag) && !params.contains_key(*flag)));
        ways.retain(|way| !way.is_empty());
        ways.sort_by_key(|way| (!way.iter().any(|flag| flag.contains("F32")), way.len()));
        remedies.extend(ways.iter().take(4).map(|way| (set(way), true)));
        // A name in lower case is more likely a slip than a parameter, unless it is used as one.
        if is_macro_name(name) || message.contains("has no value") || is_used_as_size(name, &code) {
            remedies.push((
                [(name.to_string(), value_for(name, &code, source.dialect))].into(),
                ways.is_empty(),
            ));
        }
    }
    let other_guess = |(name, value): (&String, &Value)| {
        let others = [
            (NUMBER.into(), (4 * NUMBER).into()),
            ("float".into(), "uint".into()),
            ("f32".into(), "u32".into()),
        ];
        let (_, other): (Value, Value) = others.into_iter().find(|(first, _)| first == value)?;
        Some(([(name.clone(), other)].into(), false))
    };
    remedies.extend(params.iter().filter(|_| missed.is_empty()).filter_map(other_guess));
    let unset = open.iter().filter(|flag| missed.is_empty() && !params.contains_key(*flag));
    remedies.extend(unset.map(|flag| (set(&[flag]), false)));
    remedies
}

fn is_macro_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_uppercase()) && !word.contains(char::is_lowercase)
}

fn is_used_as_size(name: &str, code: &str) -> bool {
    let sizes = regex!(r"@workgroup_size\s*\([^)]*|array\s*<[^;=]*").find_iter(code);
    sizes.flat_map(|found| words(found.as_str())).any(|word| word == name)
        || words(code).filter(|word| *word == name).count() > 1
}

pub(super) fn value_for(name: &str, code: &str, dialect: Dialect) -> Value {
    let used_as = |pattern: &str| {
        regex_lite::Regex::new(&pattern.replace("NAME", name)).is_ok_and(|it| it.is_match(code))
    };
    if used_as(r"\{%[-+]?\s*(el)?if\s+(not\s+)?NAME\s*[-+]?%\}") {
        Value::Bool(true)
    } else if used_as(r"\{[{%][^}]*(\bNAME\s*(\[|\|\s*length)|\bin\s+NAME\b)") {
        let list = Value::List(vec![NUMBER.into(); 4]);
        if used_as(r"\bNAME\[[^\]]*\]\[|\bin\s+NAME\[") { Value::List(vec![list; 2]) } else { list }
    } else if name.to_lowercase().contains("type")
        || used_as(r"(array|vec\d)\s*<\s*(\{\{\s*)?NAME\b|\bNAME\s+\w+\s*[\[=;]")
    {
        if dialect == Dialect::Glsl { "float".into() } else { "f32".into() }
    } else if let Some(function) =
        words(code).find(|word| word.starts_with(&format!("{}_", name.to_lowercase())))
        && used_as(r"\bNAME\s*\(")
    {
        function.into()
    } else {
        NUMBER.into()
    }
}

/// The macros that conditions test and the shader never defines, in their order.
pub(super) fn flags(code: &str) -> IndexSet<String> {
    let defined: IndexSet<_> = regex!(r"(?m)^\s*#\s*define\s+(\w+)")
        .captures_iter(code)
        .map(|found| found[1].to_owned())
        .collect();
    let conditions =
        regex!(r"(?m)^\s*#\s*(?:else\s+)?(?:ifdef|ifndef|if|elif)\s(.*)|@(?:el)?if\s*\(([^)]*)")
            .captures_iter(code);
    let names = conditions.flat_map(|found| {
        words(found.iter().skip(1).flatten().next().map_or("", |text| text.as_str()))
    });
    let is_flag = |name: &&str| {
        *name != "defined"
            && !name.starts_with(|c: char| c.is_ascii_digit())
            && !defined.contains(*name)
    };
    names.filter(is_flag).map(String::from).collect()
}

/// For each place that defines `name`, the macros that the conditions around it want defined.
fn conditions_that_define<'c>(name: &str, code: &'c str) -> Vec<Vec<&'c str>> {
    let (mut open, mut ways) = (Vec::new(), Vec::new());
    let directive =
        regex!(r"^\s*#\s*(ifdef|ifndef|if|elif|else|endif)\b\s*(!?)(?:defined\W*)?(\w*)");
    for line in code.lines() {
        if let Some(found) = directive.captures(line) {
            if !found[1].starts_with("if") {
                open.pop();
            }
            let is_wanted = ["ifdef", "if", "elif"].contains(&&found[1]) && found[2].is_empty();
            open.extend(
                (&found[1] != "endif")
                    .then(|| found.get(3).filter(|_| is_wanted).map(|flag| flag.as_str())),
            );
        } else if line.contains(name) {
            let declaration = regex!(
                r"(?:#\s*define|\b(?:fn|const|alias|struct|override|var(?:<[^>]*>)?))\s+(\w+)"
            );
            if declaration.captures_iter(line).any(|found| &found[1] == name) {
                ways.push(open.iter().flatten().copied().collect());
            }
        }
    }
    ways
}
