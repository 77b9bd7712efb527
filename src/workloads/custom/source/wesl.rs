//! WESL: imports, and `@if` on parameters.

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use wesl::syntax::PathOrigin;
use wesl::{CompileOptions, CompileResult, Feature, Features, ModulePath, ResolveError, SourceMap};

use super::constants::{wgsl, with_values};
use super::files::not_found;
use super::text::{regex, trace, without_comments};
use super::wesl_blocks::without_blocks;
use super::{SourceFiles, SourceLine, Text};
use crate::base::files;
use crate::report::{Params, Value};
use crate::workloads::custom::expression::Location;

pub(super) fn is_dialect(text: &Text) -> bool {
    let marks = regex!(r"(?m)^\s*import\s+[\w{]|@if\s*\(");
    files::extension(&text.path) == "wesl" || marks.is_match(&without_comments(&text.content, true))
}

fn prepared(text: &Text, params: &Params) -> String {
    with_values(&without_blocks(&text.content), params)
}

struct Modules<'a> {
    root: (ModulePath, &'a Arc<Text>),
    /// The folder that `package::` stands for.
    package: &'a Path,
    files: &'a SourceFiles,
    params: &'a Params,
    read: RefCell<IndexMap<ModulePath, Arc<Text>>>,
}

impl<'a> Modules<'a> {
    fn new(root: &'a Arc<Text>, files: &'a SourceFiles, params: &'a Params) -> Self {
        let package = package_folder(root, files);
        let inside = root.path.strip_prefix(package).unwrap_or(&root.path).with_extension("");
        let name = |part: &std::ffi::OsStr| part.to_string_lossy().into_owned();
        let path = ModulePath::new(PathOrigin::Absolute, inside.iter().map(name).collect());
        Self { root: (path, root), package, files, params, read: RefCell::default() }
    }

    fn find(&self, path: &ModulePath) -> Option<Result<Arc<Text>>> {
        if *path == self.root.0 {
            return Some(Ok(Arc::clone(self.root.1)));
        }
        let searched = [self.package].into_iter().chain(self.files.folders(&self.root.1.path));
        let folders: Vec<PathBuf> = match &path.origin {
            PathOrigin::Package(name) => {
                // A package that another one depends on is named after both.
                let name = name.rsplit('/').next().unwrap_or(name);
                let folders = searched.map(|folder| match folder.ends_with(name) {
                    true => folder.to_owned(),
                    false => folder.join(name),
                });
                folders
                    .flat_map(|folder| [folder.join("src"), folder.join("shaders"), folder])
                    .collect()
            }
            _ => searched.map(PathBuf::from).collect(),
        };
        let inside: PathBuf = path.components.iter().collect();
        let stems = folders.iter().flat_map(|folder| match path.components.is_empty() {
            true => vec![folder.join("package"), folder.join("lib"), folder.clone()],
            false => vec![folder.join(&inside)],
        });
        self.files
            .first_of(stems.flat_map(|stem| ["wesl", "wgsl"].map(|end| stem.with_extension(end))))
    }

    fn compile(&self, otherwise: Feature) -> Result<CompileResult, Box<wesl::Error>> {
        let flag = |(name, value): (&String, &Value)| {
            (name.clone(), Feature::from(![Value::Bool(false), Value::Int(0)].contains(value)))
        };
        let features =
            Features { default: otherwise, flags: self.params.iter().map(flag).collect() };
        // naga validates the whole, once the parameters that it misses are declared.
        let options = CompileOptions { features, validate: false, ..Default::default() };
        Ok(wesl::compile_sourcemap(&self.root.0, self, &wesl::HashMangler, &options)?)
    }
}

impl wesl::Resolver for Modules<'_> {
    fn resolve_source<'s>(&'s self, path: &ModulePath) -> Result<Cow<'s, str>, ResolveError> {
        let failure = |why: String| ResolveError::ModuleNotFound(path.clone(), why);
        match (self.find(path), &path.origin) {
            (Some(text), _) => {
                let text = text.map_err(|error| failure(format!("{error:#}")))?;
                let source = prepared(&text, self.params);
                self.read.borrow_mut().insert(path.clone(), text);
                Ok(source.into())
            }
            (None, PathOrigin::Package(name)) if name.ends_with("constants") => {
                let constants =
                    self.params.iter().filter(|(_, value)| !matches!(value, Value::Text(_)));
                Ok(constants
                    .map(|(name, value)| format!("const {name} = {};\n", wgsl(value)))
                    .collect())
            }
            (None, PathOrigin::Package(name)) => {
                let inside: String = path.components.iter().flat_map(|part| ["::", part]).collect();
                Err(failure(not_found(&format!(
                    "{}{inside}",
                    name.rsplit('/').next().unwrap_or(name)
                ))))
            }
            (None, _) => Err(failure(not_found(&path.to_string()))),
        }
    }
}

/// The nearest folder above the shader that the spec includes, or that its imports are found in.
fn package_folder<'t>(root: &'t Text, files: &SourceFiles) -> &'t Path {
    let code = without_comments(&root.content, true);
    let first = regex!(r"\bpackage::\{?\s*(\w+)").captures(&code);
    let holds_import = |folder: &&Path| {
        let stem = first.as_ref().map(|name| folder.join(&name[1]));
        stem.is_some_and(|stem| {
            ["", "wesl", "wgsl"].iter().any(|end| stem.with_extension(end).exists())
        })
    };
    let supers =
        regex!(r"(super::)+").find_iter(&code).map(|found| found.as_str().matches("super").count());
    let levels = supers.max().unwrap_or(1) - 1;
    let above = || root.folder().ancestors().skip(levels);
    let included = above().find(|folder| files.include.iter().any(|known| known == folder));
    above().find(holds_import).or(included).or(above().next()).unwrap_or(root.folder())
}

/// The shader's modules, whichever way its conditions go.
pub(super) fn modules(root: &Arc<Text>, files: &SourceFiles) -> Vec<Arc<Text>> {
    let params = Params::new();
    let modules = Modules::new(root, files, &params);
    for otherwise in [Feature::Disable, Feature::Enable] {
        modules.compile(otherwise).ok();
    }
    modules.read.into_inner().into_values().filter(|text| text.path != root.path).collect()
}

/// The shader as plain WGSL.
pub(super) struct Linked {
    pub code: String,
    result: CompileResult,
    root: Arc<Text>,
    read: IndexMap<ModulePath, Arc<Text>>,
}

pub(super) fn link(root: &Arc<Text>, files: &SourceFiles, params: &Params) -> Result<Linked> {
    let modules = Modules::new(root, files, params);
    let (result, read) = (modules.compile(Feature::Disable), modules.read.into_inner());
    let result = result.map_err(|error| {
        let diagnostic = wesl::Diagnostic::from(*error);
        let text = diagnostic.detail.module_path.as_ref().and_then(|path| read.get(path));
        let (message, name) = match &*diagnostic.error {
            wesl::Error::ResolveError(ResolveError::ModuleNotFound(path, why)) => {
                let package = if let PathOrigin::Package(name) = &path.origin {
                    name.rsplit('/').next()
                } else {
                    None
                };
                (
                    why.clone(),
                    path.components.last().map(String::as_str).or(package).map(String::from),
                )
            }
            other => (
                other.to_string(),
                regex!(r"`(\w+)`").captures(&other.to_string()).map(|name| name[1].to_owned()),
            ),
        };
        let message = regex!(r"^chars \d+\.\.\d+: ").replace(&message, "");
        let spanned = text.zip(diagnostic.detail.span).map(|(text, span)| {
            Location::on_line(text, crate::input::line_at(&prepared(text, params), span.start))
        });
        // An import has no span, so the first mention of what it names stands for it.
        let mention = |text: &Arc<Text>| {
            let code = without_comments(&text.content, true);
            let word = super::text::words(&code).find(|word| Some(*word) == name.as_deref())?;
            Some(Location::at(text, super::text::offset_in(&code, word)))
        };
        match spanned.or_else(|| text.into_iter().chain(read.values()).find_map(mention)) {
            Some(place) => place.error(message),
            None => anyhow!("{}: {message}", root.name),
        }
    })?;
    Ok(Linked { code: result.to_string(), result, root: Arc::clone(root), read })
}

impl Linked {
    /// The text with the names that its author gave.
    pub(super) fn unmangled(&self, text: &str) -> String {
        let original = |word: &regex_lite::Captures<'_>| {
            self.result.sourcemap.get_decl(&word[0]).map_or(&word[0], |(_, name)| name).to_owned()
        };
        regex!(r"\w+").replace_all(text, original).into_owned()
    }

    /// Where a byte of a line of the code was written. The library keeps only each declaration's
    /// place.
    pub(super) fn origin(&self, line: usize, column: usize) -> Option<SourceLine> {
        let start: usize = self.code.split_inclusive('\n').take(line - 1).map(str::len).sum();
        let mut from = 0;
        self.result.syntax.global_declarations.iter().find_map(|declaration| {
            let printed = declaration.to_string();
            from += self.code[from..].find(&printed)?;
            let at = (start + column).checked_sub(from).filter(|at| *at < printed.len())?;
            let name = wgsl_parse::SyntaxNode::ident(&**declaration).map(|name| name.to_string());
            let module =
                name.and_then(|name| self.read.get(self.result.sourcemap.get_decl(&name)?.0));
            let text = module.unwrap_or(&self.root);
            let source = self
                .result
                .sourcemap
                .get_source(self.read.iter().find(|(_, known)| known.path == text.path)?.0)?;
            let (span, code) = (declaration.span(), without_comments(source, true));
            let before = self.unmangled(printed.get(..at)?).len();
            let inside = trace(&self.unmangled(&printed), before, code.get(span.range())?);
            Some(SourceLine::new(
                text,
                crate::input::line_at(source, span.start + inside.unwrap_or(0)),
            ))
        })
    }
}
