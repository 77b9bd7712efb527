//! naga_oil's dialect, whose modules name themselves with `#define_import_path`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use naga_oil::compose::{
    ComposableModuleDescriptor, Composer, ComposerError, NagaModuleDescriptor, ShaderDefValue,
    get_preprocessor_data,
};
use regex_lite::Captures;
use wgpu::naga::{self, Span};

use super::constants::{declare_missed, wgsl, with_values, without_subgroups_directive};
use super::files::{not_found, search};
use super::text::{regex, without_comments};
use super::{Locate, SourceFiles, SourceLine, Text, macros};
use crate::base::files;
use crate::report::{Params, Value};
use crate::workloads::custom::expression::Location;

/// The name that a module gives itself.
pub(crate) fn module_name(path: &Path) -> Option<String> {
    let text = Some(path).filter(|path| files::extension(path) == "wgsl").map(Text::read)?.ok()?;
    Some(
        regex!(r"(?m)^\s*#\s*define_import_path\s+([^\s;]+)").captures(&text.content)?[1]
            .to_owned(),
    )
}

fn find_module(name: &str, root: &Text, files: &SourceFiles) -> Option<Arc<Text>> {
    if let Some(path) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
        return files.find(path, &root.path).ok();
    }
    let index = || {
        let paths: Vec<PathBuf> = files.folders(&root.path).flat_map(search).collect();
        // The first of several wins.
        let named = paths.into_iter().rev().filter_map(|path| Some((module_name(&path)?, path)));
        named.collect::<IndexMap<_, _>>()
    };
    files.read(&files.module(name, index)?).ok()
}

/// A bare `#import NAME` is also how vello includes `NAME.wgsl`.
pub(super) fn is_dialect(root: &Text, files: &SourceFiles) -> bool {
    let code = without_comments(&root.content, true);
    let marks = regex!(r#"(?m)^\s*#\s*(define_import_path|import\s[^\n]*(::|"|\sas\s))|#\{\w+\}"#);
    let imports = code.lines().filter_map(macros::included).filter(|(_, is_import)| *is_import);
    let is_module = |(file, _): (String, bool)| match files.find(&file, &root.path) {
        Ok(text) => text.content.contains("define_import_path"),
        Err(_) => find_module(file.trim_end_matches(".wgsl"), root, files).is_some(),
    };
    code.contains('#') && (marks.is_match(&code) || imports.into_iter().any(is_module))
}

/// By name, each after those that it imports.
pub(super) fn modules(root: &Text, files: &SourceFiles) -> IndexMap<String, Arc<Text>> {
    fn visit(
        text: &Text,
        root: &Text,
        files: &SourceFiles,
        open: &mut Vec<String>,
        done: &mut IndexMap<String, Arc<Text>>,
    ) {
        for name in get_preprocessor_data(&text.content).1.into_iter().map(|found| found.import) {
            let is_new = !open.contains(&name) && !done.contains_key(&name);
            if let Some(module) = find_module(&name, root, files).filter(|_| is_new) {
                open.push(name.clone());
                visit(&module, root, files, open, done);
                done.insert(name, module);
            }
        }
    }
    let mut done = IndexMap::new();
    visit(root, root, files, &mut Vec::new(), &mut done);
    done
}

/// What a shader is composed of. The shader itself is the last of its texts and of their sources.
struct Parts {
    names: Vec<String>,
    texts: Vec<Arc<Text>>,
    sources: Vec<String>,
    definitions: HashMap<String, ShaderDefValue>,
}

impl Parts {
    fn compose(&self, sources: &[String]) -> (Composer, Result<naga::Module, Box<ComposerError>>) {
        let mut composer = Composer::default().with_capabilities(naga::valid::Capabilities::all());
        let added =
            self.names.iter().zip(sources).enumerate().try_for_each(|(at, (name, source))| {
                let (file_path, as_name) = (&at.to_string(), Some(name.clone()));
                let descriptor =
                    ComposableModuleDescriptor { source, file_path, as_name, ..Default::default() };
                composer.add_composable_module(descriptor).map(drop).map_err(Box::new)
            });
        let (source, file_path) = (&sources[self.names.len()], &self.names.len().to_string());
        let descriptor = NagaModuleDescriptor {
            source,
            file_path,
            shader_defs: self.definitions.clone(),
            ..Default::default()
        };
        let module = added.and_then(|()| composer.make_naga_module(descriptor).map_err(Box::new));
        (composer, module)
    }

    /// A span's high bits count the modules from 1. The rest includes a header, whose length the
    /// library tells only in an error, so one is provoked.
    fn line_of(&self, span: Span) -> Option<SourceLine> {
        const POSITION_BITS: usize = 21;
        let (start, mut sources) = (span.to_range()?.start, self.sources.clone());
        let file = (start >> POSITION_BITS).checked_sub(1).unwrap_or(self.names.len());
        *sources.get_mut(file)? += "\n?";
        let (composer, error) = self.compose(&sources);
        let place = error.err()?.source;
        let position = (start % (1 << POSITION_BITS)).checked_sub(place.offset())?;
        let before =
            place.source(&composer).bytes().take(position).filter(|byte| *byte == b'\n').count();
        Some(SourceLine::new(&self.texts[file], before + 1))
    }
}

/// The module, a text that stands for all that went into it, and the way back from it.
pub(super) fn compose(
    root: &Arc<Text>,
    files: &SourceFiles,
    params: &Params,
) -> Result<(naga::Module, String, Locate)> {
    let define = |(name, value): (&String, &Value)| {
        let value = match *value {
            Value::Bool(true) => ShaderDefValue::Bool(true),
            Value::Int(int) if int < 0 => ShaderDefValue::Int(int.try_into().ok()?),
            Value::Int(int) => ShaderDefValue::UInt(int.try_into().ok()?),
            _ => return None,
        };
        Some((name.clone(), value))
    };
    let (names, mut texts): (Vec<_>, Vec<_>) = modules(root, files).into_iter().unzip();
    texts.push(Arc::clone(root));
    let sources = texts.iter().map(|text| prepared(text, params)).collect();
    let mut unused = vec![params.clone(); texts.len()];
    let mut parts =
        Parts { names, texts, sources, definitions: params.iter().filter_map(define).collect() };
    loop {
        let (composer, error) = match parts.compose(&parts.sources) {
            (_, Ok(mut module)) => {
                super::restore_names(&mut module, &|name| {
                    name.split("X_naga_oil").next().unwrap_or(name).to_owned()
                });
                let code = parts.sources.concat();
                let used = Vec::from_iter(params.iter().filter(|(name, _)| code.contains(*name)));
                return Ok((
                    module,
                    format!("{used:?}\n{code}"),
                    Box::new(move |span| parts.line_of(span)),
                ));
            }
            (composer, Err(error)) => (composer, error),
        };
        // Only the library's own report undoes what it adds to spans and names.
        let report = error.emit_to_string(&composer);
        let report = regex!(r"\x1b\[[\d;]*m").replace_all(&report, "");
        let file = error.source.path(&composer).parse().unwrap_or(parts.names.len());
        if let Some(declaration) = declare_missed(&report, &mut unused[file]) {
            parts.sources[file] += &declaration;
            continue;
        }
        let pieces = report.lines().filter_map(|line| {
            line.strip_prefix("error: ").or(line.trim_start().strip_prefix("= "))
        });
        let message = match regex!(r"required import '(.*)' not found").captures(&report) {
            Some(name) => not_found(name[1].trim_matches('"')),
            None => Vec::from_iter(indexmap::IndexSet::<_>::from_iter(pieces)).join(": "),
        };
        let places = regex!(r"(?m)^\s*(\d+) │").captures_iter(&report);
        return Err(match places.last().and_then(|line| line[1].parse().ok()) {
            Some(line) => Location::on_line(&parts.texts[file], line).error(message),
            None => anyhow!("{}: {}", parts.texts[file].name, report.trim()),
        });
    }
}

/// naga_oil's own definitions are only flags and integers.
fn prepared(text: &Text, params: &Params) -> String {
    let substitute = |found: &Captures<'_>| match params.get(&found[1]) {
        Some(value @ (Value::Float(_) | Value::Text(_) | Value::List(_))) => wgsl(value),
        _ => found[0].to_owned(),
    };
    let code = regex!(r"#\{(\w+)\}").replace_all(&text.content, substitute);
    let own = |found: &Captures<'_>| {
        if params.contains_key(&found[1]) { String::new() } else { found[0].to_owned() }
    };
    let code = regex!(r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+).*").replace_all(&code, own);
    without_subgroups_directive(&with_values(&code, params))
}
