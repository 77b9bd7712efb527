//! A user's shader with one configuration's values in it, and errors traced back to their file.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use regex_lite::{Captures, Regex};
use wgpu::naga::{self, Span};

use super::expression::{self, Location};
use super::limits::{self, Rendered};
use super::protocol::parsing;
use super::spec::Text;
use crate::gpu;
use crate::report::{Params, Value};
use crate::shader::{Reflection, Shader};

/// A shader that is known to be valid.
pub(crate) struct UserShader {
    pub shader: Shader,
    pub reflection: Arc<Reflection>,
    /// The parameters that it uses without declaring them.
    undeclared: Vec<String>,
}

const COMMENT: &str = r"//[^\n]*|/\*(?s:.*?)\*/";

/// A comment, or a declaration whose value a parameter can replace.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    let start =
        r"(?:@id\s*\([^)]*\)\s*)?\b(?<keyword>const|override|alias)\s+(?<name>[^\s:=;]+)\s*";
    let rest = r"(?::(?<type>[^=;]+))?(?:=(?<value>[^;]+))?;";
    Regex::new(&format!("{COMMENT}|{start}{rest}")).expect("the pattern is valid")
});

/// A `const`, `override` or `alias`.
pub(crate) struct Constant<'t> {
    pub is_override: bool,
    pub name: &'t str,
    pub value: Option<&'t str>,
}

pub(crate) fn declarations(source: &str) -> impl Iterator<Item = Constant<'_>> {
    DECLARATION.captures_iter(source).filter_map(|found| {
        Some(Constant {
            is_override: found.name("keyword")?.as_str() == "override",
            name: found.name("name")?.as_str(),
            value: found.name("value").map(|value| value.as_str().trim()),
        })
    })
}

/// Spaces take the comments' place, so that everything else stays where it was.
fn without_comments(source: &str) -> String {
    static COMMENTS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(COMMENT).expect("the pattern is valid"));
    COMMENTS.replace_all(source, |comment: &Captures<'_>| " ".repeat(comment[0].len())).into_owned()
}

/// The identifiers, keywords and numbers of some code.
pub(crate) fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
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

fn wgsl(value: &Value) -> String {
    match value {
        Value::Float(float) => format!("{float:?}"),
        _ => value.to_string(),
    }
}

/// Gives each declared parameter its value, keeping its type and every line's number.
///
/// Overrides become constants here, and not in naga's `process_overrides`, which needs a module that
/// is valid already. A shader may use an override where WGSL wants a constant, such as the length of
/// a local array, and naga refuses that before any value is given.
fn with_values(source: &str, params: &Params) -> String {
    let replace = |found: &Captures<'_>| {
        let part = |name| found.name(name).map(|part| part.as_str());
        let (Some(keyword), Some(name)) = (part("keyword"), part("name")) else {
            return found[0].to_owned();
        };
        let was = part("value").and_then(|value| literal(value.trim()));
        let value = match (params.get(name), &was) {
            (Some(Value::Int(int)), Some((Value::Float(_), _))) => format!("{int}.0"),
            (Some(value), _) => wgsl(value),
            (None, _) if keyword != "override" => return found[0].to_owned(),
            // With no value the declaration is an error, which then points at this line.
            (None, _) => part("value").unwrap_or_default().to_owned(),
        };
        let keyword = if keyword == "alias" { keyword } else { "const" };
        let ty = part("type").or(was.and_then(|(_, ty)| ty));
        let ty = ty.map(|ty| format!(": {ty}")).unwrap_or_default();
        let declaration = format!("{keyword} {name}{ty} = {value};");
        let lost_lines =
            found[0].matches('\n').count().saturating_sub(declaration.matches('\n').count());
        declaration + &"\n".repeat(lost_lines)
    };
    DECLARATION.replace_all(source, replace).into_owned()
}

/// naga has subgroups without the directive that WGSL requires for them, and refuses the directive.
fn without_subgroups_directive(source: &str) -> String {
    static ENABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"{COMMENT}|\benable\s(?<names>[\w\s,]*\bsubgroups\b[\w\s,]*);"))
            .expect("the pattern is valid")
    });
    let replace = |found: &Captures<'_>| {
        let Some(names) = found.name("names") else { return found[0].to_owned() };
        let others = words(names.as_str()).filter(|name| *name != "subgroups");
        let lines = found[0].matches('\n').map(String::from);
        others.map(|name| format!("enable {name};")).chain(lines).collect()
    };
    ENABLE.replace_all(source, replace).into_owned()
}

fn template_error(text: &Text, error: &minijinja::Error) -> anyhow::Error {
    match error.line() {
        Some(line) => {
            Location::on_line(&text.name, &text.content, line).error(expression::cause(error))
        }
        None => anyhow!("{}: {}", text.name, expression::cause(error)),
    }
}

fn template(text: &Text) -> Result<minijinja::Template<'_, '_>> {
    if let Some(at) = limits::first_too_deep(&without_comments(&text.content)) {
        return Err(Location::at(&text.name, &text.content, at).error(limits::TOO_DEEP));
    }
    let template = expression::environment().template_from_named_str(&text.name, &text.content);
    template.map_err(|error| template_error(text, &error))
}

/// The names that the shader's template tags use.
pub(crate) fn template_variables(text: &Text) -> Result<Vec<String>> {
    Ok(expression::free_names(template(text)?.undeclared_variables(false)))
}

impl UserShader {
    pub(crate) fn build(text: &Text, params: &Params) -> Result<Self> {
        parsing(&text.name, || Self::parse(text, params))
    }

    /// Those of `params` that can reach the shader. In doubt, one counts as used.
    pub(crate) fn parameters_used(text: &Text, params: &Params) -> HashSet<String> {
        let Ok(variables) = parsing(&text.name, || template_variables(text)) else {
            return params.keys().cloned().collect();
        };
        let code = without_comments(&text.content);
        // With no branches, one build shows whether an undeclared name is a parameter or a local.
        let built = std::cell::LazyCell::new(|| {
            (!code.contains("{%")).then(|| Self::build(text, params).ok()).flatten()
        });
        let is_used = |name: &&String| {
            let declared = declarations(&code).filter(|found| found.name == *name).count();
            let is_missed = || built.as_ref().is_none_or(|built| built.undeclared.contains(name));
            variables.contains(name)
                || words(&code).filter(|word| word == name).count() > declared
                    && (declared > 0 || is_missed())
        };
        params.keys().filter(is_used).cloned().collect()
    }

    fn parse(text: &Text, params: &Params) -> Result<Self> {
        let mut rendered = Rendered::default();
        let outcome = template(text)?.render_captured_to(expression::scope(params), &mut rendered);
        outcome.map_err(|error| template_error(text, &error))?;
        let rendered = rendered.into_string()?;
        let locate = |source: &str, span: Option<Span>, message: String| match span {
            Some(span) if span.is_defined() => {
                let line =
                    template_line(text, &rendered, span.location(source).line_number as usize);
                Location::on_line(&text.name, &text.content, line).error(message)
            }
            _ => anyhow!("{}: {message}", text.name),
        };
        let unset =
            |known: &Constant<'_>| known.value.is_none() && !params.contains_key(known.name);
        if let Some(Constant { name, .. }) =
            declarations(&rendered).find(|d| d.is_override && unset(d))
        {
            let at = name.as_ptr() as usize - rendered.as_ptr() as usize;
            let message = format!("{name} has no value; list it among the spec's parameters");
            return Err(locate(&rendered, Some((at..at + 1).into()), message));
        }

        let (mut source, mut unused) =
            (without_subgroups_directive(&with_values(&rendered, params)), params.clone());
        if let Some(at) = limits::first_too_deep(&without_comments(&source)) {
            return Err(locate(&source, Some((at..at + 1).into()), limits::TOO_DEEP.to_owned()));
        }
        let module = loop {
            let error = match naga::front::wgsl::parse_str(&source) {
                Ok(module) => break module,
                Err(error) => error,
            };
            // A parameter is declared only once it is missed, since the shader may use the same
            // name for something else.
            let span = error.labels().next().map(|(span, _)| span);
            let word = span.and_then(|span| source.get(span.to_range()?));
            let missed = word.filter(|_| error.message().starts_with("no definition in scope"));
            match missed.and_then(|name| unused.swap_remove_entry(name)) {
                Some((name, value)) => source += &format!("\nconst {name} = {};", wgsl(&value)),
                None => {
                    let details = std::iter::once(error.message()).chain(error.notes());
                    return Err(locate(&source, span, details.collect::<Vec<_>>().join("; ")));
                }
            }
        };
        let reflection = Reflection::of(module).map(Arc::new).map_err(|error| {
            let innermost = error.spans().last().map(|(span, _)| *span);
            locate(&source, innermost, format!("{:#}", anyhow!(error.into_inner())))
        })?;
        let undeclared =
            params.keys().filter(|name| !unused.contains_key(*name)).cloned().collect();
        let shader = Shader::reflected(&text.name, source, Arc::clone(&reflection));
        Ok(Self { shader, reflection, undeclared })
    }

    /// Skips a shader that uses an optional feature which the adapter lacks.
    pub(crate) fn ensure_runs_on(&self, gpu: &gpu::Capabilities) -> Result<()> {
        use naga::valid::Capabilities as Feature;
        for (has, feature, name) in [
            (gpu.tensor_cores, Feature::COOPERATIVE_MATRIX, "cooperative matrices"),
            (gpu.subgroups, Feature::SUBGROUP, "subgroups"),
            (gpu.f16, Feature::SHADER_FLOAT16, "f16"),
            (gpu.f64, Feature::FLOAT64, "f64"),
        ] {
            if !has && self.reflection.needs(feature) {
                crate::skip!("needs {name}, which this adapter lacks");
            }
        }
        Ok(())
    }
}

/// The template's line that gave a rendered one: the nearest of those whose fixed text fits best.
fn template_line(text: &Text, rendered: &str, line: usize) -> usize {
    static TAG: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{[{%#].*?[}%#]\}").expect("the pattern is valid"));
    let wanted = rendered.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let fit = |candidate: &str| {
        let step = |(from, length), piece: &str| {
            Some((from + wanted[from..].find(piece)? + piece.len(), length + piece.len()))
        };
        TAG.split(candidate).map(str::trim).try_fold((0, 0), step).map(|(_, length)| length)
    };
    let fits =
        text.content.lines().zip(1..).filter_map(|(text, number)| Some((fit(text)?, number)));
    let best =
        fits.max_by_key(|&(length, number)| (length, std::cmp::Reverse(line.abs_diff(number))));
    best.map_or(line, |(_, number)| number)
}

#[cfg(test)]
mod tests {
    use super::*;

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
