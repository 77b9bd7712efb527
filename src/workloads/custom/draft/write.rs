//! The text of a draft.

use std::fmt::Write;

use anyhow::{Context, Result, bail};
use wgpu::{TextureSampleType, TextureViewDimension};

use super::guess::Guess;
use crate::base::files;
use crate::report::Value;
use crate::shader::{Access, EntryPoint, TextureClass, Variable, VariableKind};
use crate::workloads::custom::data::{BufferLayout, Field, channels_of, sides_of};

/// A longer list of a struct's values would bury the rest.
const MAX_VALUES: usize = 128;
/// Roots and logarithms of these are numbers too.
const RANDOM_FLOATS: &str = "fill = \"random\"\nrange = [0.1, 1]\n";

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn key(name: &str) -> String {
    if name.is_ascii() { name.to_owned() } else { quoted(name) }
}

fn toml_of(value: &Value) -> String {
    match value {
        Value::Float(float) => format!("{float:?}"),
        Value::Text(text) => quoted(text),
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(toml_of)).join(", ")),
        _ => value.to_string(),
    }
}

fn dimensions(entry: &EntryPoint) -> usize {
    1 + entry.workgroup_size.iter().rposition(|side| *side > 1).unwrap_or(0)
}

/// `excuses_hazards` says that its guesses lead to hazards.
pub(super) fn spec(guess: &Guess, excuses_hazards: bool) -> Result<String> {
    let (reflection, entries) = (&guess.built.reflection, &guess.built.reflection.entry_points);
    let code = guess.source.code();
    let is_free = |name: &&str| {
        !guess.parameters.contains_key(*name) && !code.contains(&format!("const {name} "))
    };
    let side = ["n", "side", "extent"].into_iter().find(is_free).unwrap_or("draft_size");
    let sides = |count: usize| vec![quoted(side); count].join(", ");

    let mut spec = String::from("# A draft: the sizes and contents are guesses, so check each.\n");
    writeln!(spec, "shader = {}", quoted(&files::name(&guess.path)))?;
    if excuses_hazards {
        spec += "# These guesses give hazards, which are only warnings until this line goes or there is a reference.\nguessed = true\n";
    }
    let relative = |folder| {
        Some(quoted(
            &pathdiff::diff_paths(folder, guess.path.parent()?)?
                .to_string_lossy()
                .replace('\\', "/"),
        ))
    };
    if !guess.include.is_empty() {
        writeln!(
            spec,
            "include = [{}]",
            Vec::from_iter(guess.include.iter().filter_map(relative)).join(", ")
        )?;
    }
    let launch = |entry: &EntryPoint| {
        format!("entry = {}\nthreads = [{}]\n", quoted(&entry.name), sides(dimensions(entry)))
    };
    spec.extend(entries.iter().filter(|_| entries.len() == 1).map(launch));
    writeln!(
        spec,
        "# For rates and the roofline:\n# flops = \"2 * {side}\"\n# bytes = \"8 * {side}\""
    )?;

    let mut bindings = String::new();
    let most = entries.iter().map(dimensions).max().unwrap_or(1);
    let mut variables: Vec<_> = reflection.variables.iter().enumerate().collect();
    variables.sort_by_key(|(_, variable)| variable.handle);
    let mut named = std::collections::HashSet::new();
    for (index, variable) in variables {
        let uses =
            entries.iter().filter_map(|entry| Some(reflection.accesses(entry).nth(index)?.1));
        let uses: Vec<_> = uses.filter(|access| access.is_used()).collect();
        // A combined texture and sampler has one table.
        if !uses.is_empty() && named.insert(&variable.name) {
            let keys = binding(variable, &uses, reflection.module(), side, most);
            let keys = keys.with_context(|| format!("{}: {}", guess.built.name, variable.name))?;
            write!(bindings, "\n[bindings.{}]\n{keys}", key(&variable.name))?;
        }
    }
    // A size in a uniform may bound loops within loops, and a texture has it on every side.
    let is_repeated = bindings.contains("values = [") || bindings.contains(&sides(2));
    let size = [if is_repeated { 64 } else { 4096 }, 32, 8][most - 1];
    writeln!(spec, "\n[sizes]\n{side} = {size}\n\n[parameters]")?;
    for (name, values) in &guess.parameters {
        writeln!(spec, "{} = {}", key(name), toml_of(&Value::List(values.clone())))?;
    }
    if !guess.flags.is_empty() {
        spec += "# Conditions also test these, which are left undefined:\n";
        guess.flags.chunks(6).try_for_each(|flags| writeln!(spec, "#   {}", flags.join(", ")))?;
    }
    spec += &bindings;
    if entries.len() > 1 {
        spec += "\n# Each entry point runs alone. If they are steps of one job, make each table a [[passes]].";
        entries.iter().try_for_each(|entry| {
            write!(spec, "\n[variants.{}]\n{}", key(&entry.name), launch(entry))
        })?;
    }
    spec += "\n# Results are unverified until an output has expected = \"FILE.npy\", or this is filled in:\n";
    Ok(spec + "# [reference]\n# command = [\"python3\", \"reference.py\"]\n")
}

/// The keys of one table. `uses` has what each entry point does with it.
fn binding(
    variable: &Variable,
    uses: &[Access],
    module: &wgpu::naga::Module,
    side: &str,
    dimensions: usize,
) -> Result<String> {
    let (is_read, is_written) =
        (uses.iter().any(|it| it.reads()), uses.iter().any(|it| it.writes()));
    let sides = |count: usize| vec![quoted(side); count].join(", ");
    let random = |is_float: bool| match (is_read || !is_written, is_float) {
        (false, _) => "",
        (true, true) => RANDOM_FLOATS,
        (true, false) => "fill = \"random\"\n",
    };
    let layout = match variable.kind {
        VariableKind::Opaque => {
            bail!("it cannot be bound: it is not one buffer, sampler, or texture with one sample")
        }
        VariableKind::Sampler { compares: true } => return Ok("compare = \"less\"\n".to_owned()),
        VariableKind::Sampler { compares: false } => {
            return Ok("filter = \"nearest\"\naddress = \"clamp-to-edge\"\n".to_owned());
        }
        VariableKind::Texture { dimension, class } => {
            let (format, channels, ty) = match class {
                TextureClass::Storage { format: Some(format), .. } => {
                    ("", channels_of(format), format.sample_type(None, None).unwrap_or_default())
                }
                TextureClass::Sampled(ty @ TextureSampleType::Depth) => ("", 1, ty),
                TextureClass::Sampled(ty @ (TextureSampleType::Sint | TextureSampleType::Uint)) => {
                    ("", 4, ty)
                }
                _ => ("format = \"rgba8unorm\"\n", 4, TextureSampleType::default()),
            };
            let is_cube =
                matches!(dimension, TextureViewDimension::Cube | TextureViewDimension::CubeArray);
            let shape =
                if is_cube { format!("6, {}", sides(2)) } else { sides(sides_of(dimension)) };
            let is_float = !matches!(ty, TextureSampleType::Sint | TextureSampleType::Uint);
            return Ok(format!("shape = [{shape}, {channels}]\n{format}{}", random(is_float)));
        }
        _ => BufferLayout::of(module, variable.ty),
    };
    let Ok(layout) = layout else {
        let words = module.types[variable.ty].inner.size(module.to_ctx()).div_ceil(4);
        return Ok(format!("type = \"u32\"\nshape = {words}\nfill = 0\n"));
    };
    if layout.element.is_empty() && !is_written && layout.head.len() <= MAX_VALUES {
        let mut keys = "values = [\n".to_owned();
        for Field { path, number, .. } in &layout.head {
            let value = match path.to_lowercase() {
                path if number.is_float() => {
                    if path.contains("min") { "0.5" } else { "1.0" }.to_owned()
                }
                path if ["offset", "base", "pad"].iter().any(|word| path.contains(word)) => {
                    "0".to_owned()
                }
                _ => quoted(side),
            };
            writeln!(keys, "    {value}, # {}{path}: {}", variable.name, number.name())?;
        }
        return Ok(keys + "]\n");
    }
    let shape = match (layout.fixed_count(), layout.head.len(), layout.element.len()) {
        (Some(_), ..) => String::new(),
        (None, 0, 1) => format!("shape = [{}]\n", sides(dimensions)),
        (None, 0, numbers) => format!("shape = [{}, {numbers}]\n", sides(dimensions)),
        (None, head, numbers) => {
            format!("shape = \"{head} + {numbers} * {side} ** {dimensions}\"\n")
        }
    };
    let is_sum = is_read
        && is_written
        && (layout.element.is_empty() || uses.iter().any(|it| it.is_atomic()));
    let is_float = layout.head.iter().chain(&layout.element).all(|field| field.number.is_float());
    let is_mixed = !is_float && layout.coarsest_float().is_some() && is_read;
    Ok(shape
        + if is_sum {
            "fill = 0\n"
        } else if is_mixed {
            "fill = \"random\"\nrange = [1, 8]\n"
        } else {
            random(is_float)
        })
}
