//! Gives WGSL's constants, overrides and aliases the values of parameters.

use regex_lite::{Captures, Regex};

use super::text::{blank, offset_in, regex, words};
use crate::report::{Params, Value};

const COMMENT: &str = r"//[^\n]*|/\*(?s:.*?)\*/";

/// A comment, or a declaration whose value a parameter can replace.
fn declaration() -> &'static Regex {
    const START: &str =
        r"(?:@id\s*\([^)]*\)\s*)?\b(?<keyword>const|override|alias)\s+(?<name>[^\s:=;]+)\s*";
    const REST: &str = r"(?::(?<type>[^=;]+))?(?:=(?<value>[^;]+))?;";
    regex!(format!("{COMMENT}|{START}{REST}"))
}

/// A `const`, `override` or `alias`.
pub(crate) struct Constant<'t> {
    pub is_override: bool,
    pub name: &'t str,
    pub value: Option<&'t str>,
}

pub(crate) fn declarations(source: &str) -> impl Iterator<Item = Constant<'_>> {
    declaration().captures_iter(source).filter_map(|found| {
        Some(Constant {
            is_override: found.name("keyword")?.as_str() == "override",
            name: found.name("name")?.as_str(),
            value: found.name("value").map(|value| value.as_str().trim()),
        })
    })
}

/// The place and the name of an override that has no value.
pub(super) fn first_unset(source: &str) -> Option<(usize, &str)> {
    let unset = declarations(source).find(|found| found.is_override && found.value.is_none())?;
    Some((offset_in(source, unset.name), unset.name))
}

/// The literal's value without its suffix, and the type that it has where the suffix or a point
/// gives one.
pub(crate) fn literal(text: &str) -> Option<(Value, Option<&'static str>)> {
    if let Ok(flag) = text.parse() {
        return Some((Value::Bool(flag), None));
    }
    let suffixes = [('u', "u32"), ('i', "i32"), ('f', "f32"), ('h', "f16")];
    let typed = suffixes.iter().find_map(|&(end, ty)| Some((text.strip_suffix(end)?, Some(ty))));
    let (digits, ty) = typed.unwrap_or((text, None));
    Some((Value::parse(digits), ty)).filter(|(value, _)| value.as_f64().is_some())
}

pub(super) fn wgsl(value: &Value) -> String {
    match value {
        Value::Float(float) => format!("{float:?}"),
        Value::List(items) => {
            format!("array({})", Vec::from_iter(items.iter().map(wgsl)).join(", "))
        }
        _ => value.to_string(),
    }
}

/// Gives each declared parameter its value, keeping its type and every line's number.
///
/// Overrides become constants here, and not in naga's `process_overrides`, which needs a module that
/// is valid already. A shader may use an override where WGSL wants a constant, such as the length of
/// a local array, and naga refuses that before any value is given.
pub(super) fn with_values(source: &str, params: &Params) -> String {
    let replace = |found: &Captures<'_>| {
        let part = |name| found.name(name).map(|part| part.as_str());
        let (Some(keyword), Some(name)) = (part("keyword"), part("name")) else {
            return found[0].to_owned();
        };
        let was = part("value").and_then(|value| literal(value.trim()));
        let value = match (params.get(name), &was) {
            (Some(Value::Int(int)), Some((Value::Float(_), _))) => format!("{int}.0"),
            (Some(value), _) => wgsl(value),
            (None, _) => match part("value").filter(|_| keyword == "override") {
                Some(default) => default.to_owned(),
                None => return found[0].to_owned(),
            },
        };
        let keyword = if keyword == "alias" { keyword } else { "const" };
        let ty = part("type").or(was.and_then(|(_, ty)| ty));
        let ty = ty.map(|ty| format!(": {ty}")).unwrap_or_default();
        let declaration = format!("{keyword} {name}{ty} = {value};");
        let lost_lines =
            found[0].matches('\n').count().saturating_sub(declaration.matches('\n').count());
        declaration + &"\n".repeat(lost_lines)
    };
    declaration().replace_all(source, replace).into_owned()
}

/// naga has subgroups without the directive that WGSL requires for them, and refuses the directive.
pub(super) fn without_subgroups_directive(source: &str) -> String {
    let enable = regex!(format!(r"{COMMENT}|\benable\s(?<names>[\w\s,]*\bsubgroups\b[\w\s,]*);"));
    let replace = |found: &Captures<'_>| {
        let Some(names) = found.name("names") else { return found[0].to_owned() };
        let others = words(names.as_str()).filter(|name| *name != "subgroups");
        others.map(|name| format!("enable {name};")).chain([blank(&found[0])]).collect()
    };
    enable.replace_all(source, replace).into_owned()
}

/// The declaration of a parameter that an error says is missing, which is then taken from `unused`.
///
/// A parameter is declared only once it is missed, since the shader may use the same name for
/// something else.
pub(super) fn declare_missed(message: &str, unused: &mut Params) -> Option<String> {
    let missed = regex!(r"no definition in scope for identifier: `(\w+)`").captures(message)?;
    let (name, value) = unused.swap_remove_entry(&missed[1])?;
    let is_type =
        regex!(r"^(bool|[fiu]\d\d|(vec\d|mat\dx\d)[fhiu]|\w+<.*>)$").is_match(&wgsl(&value));
    Some(format!("\n{} {name} = {};", if is_type { "alias" } else { "const" }, wgsl(&value)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shader::Shader;

    #[test]
    fn an_override_may_stand_where_wgsl_wants_a_constant() {
        let source = "override ITEMS: u32 = 4;
            @compute @workgroup_size(ITEMS) fn main() { var sums: array<f32, ITEMS>; }";
        assert!(Shader::new("as written", source.to_owned()).reflect().is_err());
        let params = Params::from_iter([("ITEMS".to_owned(), Value::Int(8))]);
        let reflection = Shader::new("rewritten", with_values(source, &params)).reflect().unwrap();
        assert_eq!(reflection.entry_points[0].workgroup_size, [8, 1, 1]);
    }
}
