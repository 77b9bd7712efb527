//! A first spec for a bare shader, guessed from its constants and bindings.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::child::Process;
use super::layout::{BufferLayout, Field};
use super::protocol::{SetupRequest, parsing};
use super::source::{self, UserShader};
use super::spec::{Spec, Text};
use crate::base::files;
use crate::base::outcome::Cancel;
use crate::report::{Params, Value};
use crate::shader::Variable;

/// The value of a parameter that the shader gives none.
const GUESS: i64 = 16;

/// The spec beside `shader` that names it, which is drafted now unless it exists. Also tells
/// whether it is new.
pub(crate) fn spec_for(shader: &Path) -> Result<(PathBuf, bool)> {
    let beside = shader.with_extension("toml");
    let request = SetupRequest::Draft { shader: shader.to_owned() };
    let Some(draft) = Process::start()?.ask::<Option<String>>(&request, &Cancel::default())? else {
        return Ok((beside, false));
    };
    let path = files::unused(&beside);
    files::replace(&path, draft.as_bytes())?;
    Ok((path, true))
}

/// The child's part of [`spec_for`].
pub(super) fn draft_if_needed(shader: &Path) -> Result<Option<String>> {
    let beside = shader.with_extension("toml");
    let spec = parsing(&files::name(&beside), || Spec::read(&beside));
    if spec.is_ok_and(|spec| files::same_file(&spec.kernel.shader, shader)) {
        return Ok(None);
    }
    parsing(&files::name(shader), || draft(&Text::read(shader)?).map(Some))
}

/// The template's variables, the overrides, and the constants that size the workgroup.
fn parameters(text: &Text) -> Result<Params> {
    let free = source::template_variables(text)?;
    let mut params: Params = free.into_iter().map(|name| (name, GUESS.into())).collect();
    let sizes =
        text.content.split("@workgroup_size").skip(1).filter_map(|rest| rest.split(')').next());
    let words: Vec<_> = sizes.flat_map(source::words).collect();
    for found in source::declarations(&text.content) {
        let value = found.value.map_or(Some(GUESS.into()), |text| Some(source::literal(text)?.0));
        let is_tunable = found.is_override || words.contains(&found.name);
        params.extend(value.filter(|_| is_tunable).map(|value| (found.name.to_owned(), value)));
    }
    Ok(params)
}

fn draft(text: &Text) -> Result<String> {
    let params = parameters(text)?;
    let reflection = UserShader::build(text, &params)?.reflection;
    let entry = reflection.entry_points.iter().min_by_key(|entry| entry.name != "main");
    let entry = entry.with_context(|| format!("{} has no compute entry point", text.name))?;
    let dimensions = 1 + entry.workgroup_size.iter().rposition(|side| *side > 1).unwrap_or(0);
    let side =
        ["n", "side", "extent"].into_iter().find(|name| !params.contains_key(*name)).unwrap_or("n");
    let sides = format!("[{}]", vec![format!("\"{side}\""); dimensions].join(", "));
    let quoted = |text: &str| toml::Value::from(text).to_string();

    let mut spec = String::from("# A draft: the sizes and contents are guesses, so check each.\n");
    writeln!(spec, "shader = {}\nentry = {}", quoted(&text.name), quoted(&entry.name))?;
    writeln!(spec, "threads = {sides}\n# For rates and the roofline:")?;
    writeln!(spec, "# flops = \"2 * {side}\"\n# bytes = \"8 * {side}\"")?;
    // Any adapter takes 65,535 workgroups along an axis, and the sweep may halve their size.
    let extent = [262_144, 512, 64][dimensions - 1].min(16_384 * entry.workgroup_size[0].max(1));
    writeln!(spec, "\n[sizes]\n{side} = {extent}\n\n[parameters]")?;
    let used = UserShader::parameters_used(text, &params);
    for (name, value) in params.iter().filter(|(name, _)| used.contains(*name)) {
        let values = match *value {
            Value::Int(int @ 2..=1024) => format!("{}, {int}, {}", int / 2, int * 2),
            Value::Bool(_) => "false, true".to_owned(),
            Value::Float(float) => format!("{float:?}"),
            _ => value.to_string(),
        };
        writeln!(spec, "{name} = [{values}]")?;
    }
    let mut variables: Vec<_> =
        reflection.accesses(entry).filter(|(_, access)| access.is_used()).collect();
    variables.sort_by_key(|(variable, _)| variable.handle);
    for (Variable { name, ty, .. }, access) in variables {
        let layout = BufferLayout::of(reflection.module(), *ty)
            .with_context(|| format!("{}: {name}", text.name))?;
        let is_bare = name.is_ascii();
        writeln!(spec, "\n[bindings.{}]", if is_bare { name.clone() } else { quoted(name) })?;
        let is_written = access.writes();
        if layout.element.is_empty() && !is_written {
            spec += "values = [\n";
            for Field { path, number, .. } in &layout.head {
                let value =
                    if number.is_float() { "1.0".to_owned() } else { format!("\"{side}\"") };
                writeln!(spec, "    {value}, # {name}{path}: {}", number.name())?;
            }
            spec += "]\n";
            continue;
        }
        match (layout.fixed_count(), layout.element.len()) {
            (Some(_), _) => {}
            (None, 1) => writeln!(spec, "shape = {sides}")?,
            (None, numbers) => {
                writeln!(spec, "shape = {}, {numbers}]", sides.trim_end_matches(']'))?
            }
        }
        if access.reads() {
            let is_sum = is_written && (layout.element.is_empty() || access.is_atomic());
            spec += if is_sum { "fill = 0\n" } else { "fill = \"random\"\n" };
        }
    }
    spec += "\n# Results are unverified until an output has expected = \"FILE.npy\", or this is filled in:\n";
    Ok(spec + "# [reference]\n# shader = \"reference.wgsl\"\n")
}
