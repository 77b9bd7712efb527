//! Shaders that are MiniJinja templates.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use minijinja::ErrorKind;
use minijinja::value::Kwargs;

use super::text::{regex, without_comments};
use super::{SourceFiles, SourceLine, Text};
use crate::report::Params;
use crate::workloads::custom::expression::{self, Location};
use crate::workloads::custom::limits::{self, Rendered};

pub(super) fn is_template(code: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|tag| code.contains(tag))
}

/// The files that a template's tags name.
pub(super) fn included(text: &Text) -> impl Iterator<Item = &str> {
    let tag = regex!(r#"\{%[-+]?\s*(?:include|import|from|extends)\s+["']([^"']+)["']"#);
    tag.captures_iter(&text.content).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// The names that these templates use and none of them sets.
pub(super) fn variables(texts: &[Arc<Text>]) -> Vec<String> {
    let is_set = |name: &String| {
        let mut tags = texts
            .iter()
            .flat_map(|text| regex!(r"\{%[-+]?\s*set\s+(\w+)").captures_iter(&text.content));
        tags.any(|found| &found[1] == name)
    };
    let (root, included) = texts.split_at(1);
    let names =
        |text: &Arc<Text>| match limits::first_too_deep(&without_comments(&text.content, true)) {
            Some(_) => Vec::new(),
            None => expression::template_names(&text.content),
        };
    root.iter()
        .flat_map(names)
        .chain(included.iter().flat_map(names).filter(|name| !is_set(name)))
        .collect()
}

fn ensure_shallow(text: &Text) -> Result<()> {
    let at = limits::first_too_deep(&without_comments(&text.content, true));
    at.map_or(Ok(()), |at| Err(Location::at(text, at).error(limits::TOO_DEEP)))
}

pub(super) fn render(root: &Arc<Text>, files: &SourceFiles, params: &Params) -> Result<String> {
    ensure_shallow(root)?;
    let mut environment = expression::environment().clone();
    // Tera, which Rust projects render with, names this filter's arguments.
    environment.add_filter(
        "replace",
        |text: &str, from: Option<&str>, to: Option<&str>, named: Kwargs| {
            let argument = |given: Option<&str>, name| {
                given.map_or_else(|| named.get::<String>(name), |it| Ok(it.to_owned()))
            };
            Ok::<_, minijinja::Error>(text.replace(&argument(from, "from")?, &argument(to, "to")?))
        },
    );
    // A template is known by its path. Names are also looked for beside the first one, since other
    // engines take them from one folder.
    let (finder, loader, first) = (files.clone(), files.clone(), root.path.clone());
    environment.set_path_join_callback(move |name, parent| {
        let found = finder.find(name, Path::new(parent)).or_else(|_| finder.find(name, &first));
        found.map_or(name.into(), |text| text.path.to_string_lossy().into_owned().into())
    });
    environment.set_loader(move |name| {
        let path = Some(Path::new(name)).filter(|path| path.is_absolute());
        let Some(text) = path.and_then(|path| loader.read(path).ok()) else {
            return Ok(crate::shader::built_in_template(name));
        };
        ensure_shallow(&text)
            .map_err(|error| minijinja::Error::new(ErrorKind::SyntaxError, error.to_string()))?;
        Ok(Some(text.content.clone()))
    });
    let (name, mut rendered) = (root.path.to_string_lossy(), Rendered::default());
    let template = environment.template_from_named_str(&name, &root.content);
    let outcome = template.and_then(|template| {
        template.render_captured_to(expression::scope(params), &mut rendered).map(drop)
    });
    outcome.map_err(|error| locate(&error, root, files))?;
    // Division gives a float here and an integer in other engines, and `4.0u` is no literal.
    Ok(regex!(r"(\d)\.0([ui])\b").replace_all(&rendered.into_string()?, "$1$2").into_owned())
}

/// The innermost cause, in the file where it is.
fn locate(error: &minijinja::Error, root: &Arc<Text>, files: &SourceFiles) -> anyhow::Error {
    let causes = std::iter::successors(Some(error), |error| {
        std::error::Error::source(*error)?.downcast_ref()
    });
    let error = causes.last().unwrap_or(error);
    let text = error.name().and_then(|name| files.read(Path::new(name)).ok());
    let missing =
        regex!(r"non-existing template '([^']+)'").captures(error.detail().unwrap_or_default());
    let cause =
        missing.map_or_else(|| expression::cause(error), |name| super::files::not_found(&name[1]));
    match error.line() {
        Some(line) => Location::on_line(text.as_ref().unwrap_or(root), line).error(cause),
        None => anyhow!("{}: {cause}", root.name),
    }
}

/// The line that gave a rendered one: the nearest of those whose fixed text fits best.
pub(super) fn origin(templates: &[Arc<Text>], rendered: &str, line: usize) -> SourceLine {
    let wanted = rendered.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let fit = |candidate: &str| {
        let step = |(from, length), piece: &str| {
            Some((from + wanted[from..].find(piece)? + piece.len(), length + piece.len()))
        };
        let pieces = regex!(r"\{[{%#].*?[}%#]\}").split(candidate).map(str::trim);
        pieces.into_iter().try_fold((0, 0), step).map(|(_, length)| length)
    };
    let lines = templates.iter().enumerate().flat_map(|(file, text)| {
        text.content
            .lines()
            .zip(1..)
            .filter_map(move |(text, number)| Some((fit(text)?, file, number)))
    });
    let best = lines.max_by_key(|&(length, file, number)| {
        (length, std::cmp::Reverse((file, line.abs_diff(number))))
    });
    let (_, file, line) = best.unwrap_or((0, 0, line));
    SourceLine::new(&templates[file], line)
}
