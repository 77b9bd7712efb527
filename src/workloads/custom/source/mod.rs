//! A user's shader, in any dialect, with one configuration's values in it.

pub(super) mod constants;
mod directives;
mod files;
mod glsl;
mod glslang_lines;
mod macros;
pub(super) mod naga_oil;
mod template;
pub(super) mod text;
mod wesl;
mod wesl_blocks;
mod wgsl;

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
pub(crate) use files::{SourceFiles, Text, missing_name, search, walk};
use text::{without_comments, words};
use wgpu::naga;

use super::expression::Location;
use super::protocol::parsing;
use crate::input::line_at;
use crate::report::Params;
use crate::shader::Reflection;
use crate::shader::spirv::Spirv;

/// The extensions of the shaders that a spec can name.
pub(crate) const EXTENSIONS: [&str; 5] = ["wgsl", "wesl", "comp", "glsl", "spv"];

/// A line of a file that a user wrote.
#[derive(Clone)]
pub(crate) struct SourceLine {
    pub text: Arc<Text>,
    /// From 1.
    pub number: usize,
}

impl SourceLine {
    fn new(text: &Arc<Text>, number: usize) -> Self {
        Self { text: Arc::clone(text), number }
    }

    fn error(&self, message: impl std::fmt::Display) -> anyhow::Error {
        Location::on_line(&self.text, self.number).error(message)
    }
}

/// Finds where a span of a module was written.
type Locate = Box<dyn Fn(naga::Span) -> Option<SourceLine>>;

/// Undoes what a linker did to the names that specs and findings use.
fn restore_names(module: &mut naga::Module, unmangle: &dyn Fn(&str) -> String) {
    let globals = module.global_variables.iter_mut().map(|(_, global)| &mut global.name);
    for name in globals.chain(module.constants.iter_mut().map(|(_, constant)| &mut constant.name)) {
        *name = name.as_deref().map(unmangle);
    }
}

/// A shader that is known to be valid.
pub(crate) struct UserShader {
    pub name: String,
    /// The text that was compiled, or one that stands for it in a hash.
    pub source: String,
    pub reflection: Arc<Reflection>,
    pub locate: Locate,
    /// The parameters that it uses without declaring them.
    undeclared: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// Perhaps a template, and perhaps with `#` directives.
    Wgsl,
    NagaOil,
    Wesl,
    Glsl,
    Spirv,
}

/// A shader's file, and those that it may include with any parameters.
#[derive(Clone)]
pub(crate) struct ShaderSource {
    pub dialect: Dialect,
    /// Its own comes first.
    pub texts: Vec<Arc<Text>>,
    files: SourceFiles,
    /// The file that a `preprocess` command made it from.
    original: Option<Arc<Text>>,
}

impl ShaderSource {
    pub(crate) fn of(root: Arc<Text>, files: &SourceFiles) -> Result<Self> {
        parsing(&root.name.clone(), || {
            let dialect = match crate::base::files::extension(&root.path).as_str() {
                "spv" => Dialect::Spirv,
                _ if text::regex!(r"(?m)^\s*#\s*version\s+\d")
                    .is_match(&without_comments(&root.content, false)) =>
                {
                    Dialect::Glsl
                }
                "comp" | "glsl" => Dialect::Glsl,
                _ if naga_oil::is_dialect(&root, files) => Dialect::NagaOil,
                _ if wesl::is_dialect(&root) => Dialect::Wesl,
                _ => Dialect::Wgsl,
            };
            let mut texts = vec![Arc::clone(&root)];
            match dialect {
                Dialect::NagaOil => texts.extend(naga_oil::modules(&root, files).into_values()),
                Dialect::Wesl => texts.extend(wesl::modules(&root, files)),
                Dialect::Wgsl | Dialect::Glsl => add_includes(&mut texts, files),
                Dialect::Spirv => {}
            }
            Ok(Self { dialect, texts, files: files.clone(), original: None })
        })
    }

    /// What a command printed, from the file `original` if the spec names one.
    pub(crate) fn printed(
        bytes: &[u8],
        original: Option<Arc<Text>>,
        files: &SourceFiles,
    ) -> Result<Self> {
        let is_spirv = bytes.starts_with(&rspirv::spirv::MAGIC_NUMBER.to_le_bytes());
        let content =
            if is_spirv { BASE64_STANDARD.encode(bytes) } else { Text::normalised(bytes)? };
        let path =
            original.as_ref().map_or(files.folder.join("preprocess"), |text| text.path.clone());
        let path = path.with_extension(if is_spirv { "spv" } else { "printed" });
        let name = original.as_ref().map(|text| format!("{}, preprocessed", text.name));
        let name = name.unwrap_or_else(|| "the preprocessed shader".to_owned());
        Ok(Self { original, ..Self::of(Text { name, path, content }.into(), files)? })
    }

    pub(crate) fn build(&self, params: &Params) -> Result<UserShader> {
        let root = &self.texts[0];
        parsing(&root.name, || {
            let (reflection, source, locate) = match self.dialect {
                Dialect::Wgsl => return self.build_wgsl(params),
                Dialect::Wesl => {
                    let linked = Rc::new(wesl::link(root, &self.files, params)?);
                    let (kept, unmangle) =
                        (Rc::clone(&linked), &|text: &str| linked.unmangled(text));
                    let origin = Box::new(move |line, column| kept.origin(line, column));
                    return wgsl::parse(
                        root,
                        wgsl::Code { text: &linked.code, origin, unmangle },
                        params,
                    );
                }
                Dialect::NagaOil => {
                    let (module, source, locate) = naga_oil::compose(root, &self.files, params)?;
                    (
                        Reflection::of(module).map_err(|error| anyhow!(error.into_inner())),
                        source,
                        locate,
                    )
                }
                Dialect::Glsl | Dialect::Spirv => {
                    let (spirv, texts) = self.spirv_with_texts(params)?;
                    let (spirv, this) =
                        (spirv.specialised(params).context(root.name.clone())?, self.clone());
                    let (reflection, hash) = (spirv.reflect(), spirv.hash());
                    let lines = std::cell::LazyCell::new(move || spirv.lines());
                    let locate = move |span| {
                        lines
                            .as_ref()?
                            .of(span)
                            .map(|(file, line)| this.place_in(&texts, file, *line))
                    };
                    (reflection, hash, Box::new(locate) as Locate)
                }
            };
            let reflection = reflection.context(root.name.clone())?.into();
            Ok(UserShader {
                name: root.name.clone(),
                source,
                reflection,
                locate,
                undeclared: Vec::new(),
            })
        })
    }

    /// The error of a build, if it is about a file that is missing or damaged.
    pub(crate) fn unreadable_part(&self, params: &Params) -> Option<anyhow::Error> {
        let error = self.build(params).err()?;
        (self.dialect == Dialect::Spirv || missing_name(&error).is_some()).then_some(error)
    }

    /// Before its specialisation constants are set.
    pub(crate) fn spirv(&self, params: &Params) -> Result<Spirv> {
        Ok(self.spirv_with_texts(params)?.0)
    }

    /// With the files that it was compiled from, if that was done here.
    fn spirv_with_texts(&self, params: &Params) -> Result<(Spirv, Vec<Arc<Text>>)> {
        let root = &self.texts[0];
        match self.dialect {
            Dialect::Glsl => {
                glsl::compile(&self.texts, &self.files, params, &|line| self.place(line))
            }
            _ => Ok((
                Spirv::parse(&BASE64_STANDARD.decode(&root.content)?).context(root.name.clone())?,
                Vec::new(),
            )),
        }
    }

    /// A line that SPIR-V names. The text of a file that was compiled elsewhere is not known.
    fn place_in(&self, texts: &[Arc<Text>], file: &str, line: usize) -> SourceLine {
        if texts.is_empty() {
            let name = file.rsplit(['/', '\\']).next().unwrap_or(file).to_owned();
            return SourceLine::new(
                &Text { name, path: file.into(), content: String::new() }.into(),
                line,
            );
        }
        let included = file
            .parse()
            .ok()
            .filter(|number| *number > 0)
            .and_then(|number: usize| texts.get(number));
        included.map_or_else(|| self.place(line), |text| SourceLine::new(text, line))
    }

    /// A line of the shader's own text, in the file that the user wrote if it can be found there.
    fn place(&self, line: usize) -> SourceLine {
        let root = &self.texts[0];
        let traced = self.original.as_ref().and_then(|original| {
            let wanted = root.content.lines().nth(line.checked_sub(1)?)?;
            let middle = text::offset_in(&root.content, wanted) + wanted.len() / 2;
            let at = text::trace(&root.content, middle, &original.content)?;
            Some(SourceLine::new(original, line_at(&original.content, at)))
        });
        traced.unwrap_or_else(|| SourceLine::new(root, line))
    }

    fn build_wgsl(&self, params: &Params) -> Result<UserShader> {
        let root = &self.texts[0];
        let is_template = self.original.is_none() && template::is_template(&root.content);
        let rendered = match is_template {
            true => template::render(root, &self.files, params)?,
            // The template engine drops it too, and a kernel's hash is of this text.
            false => root.content.strip_suffix('\n').unwrap_or(&root.content).to_owned(),
        };
        let (this, kept) = (self.clone(), rendered.clone());
        let in_root = move |line| match is_template {
            true => template::origin(&this.texts, &kept, line),
            false => this.place(line),
        };
        let unmangle = &|text: &str| text.to_owned();
        if !directives::has_directives(&rendered) {
            let origin = Box::new(move |line, _| Some(in_root(line)));
            return wgsl::parse(root, wgsl::Code { text: &rendered, origin, unmangle }, params);
        }
        let mut texts = vec![Arc::new(root.with_content(rendered))];
        add_includes(&mut texts, &self.files);
        let kept = texts.clone();
        let locate = move |file: usize, line| {
            if file == 0 { in_root(line) } else { SourceLine::new(&kept[file], line) }
        };
        let directives::Expanded { code, origins } =
            directives::expand(&texts, &self.files, params, &locate)?;
        let origin = Box::new(move |line: usize, _| {
            origins.get(line - 1).map(|&(file, line)| locate(file, line))
        });
        wgsl::parse(root, wgsl::Code { text: &code, origin, unmangle }, params)
    }

    /// All of its text, apart from comments. Of SPIR-V, the names in it.
    pub(crate) fn code(&self) -> String {
        if self.dialect == Dialect::Spirv {
            let spirv = self.spirv(&Params::new()).ok();
            let variables = spirv
                .iter()
                .filter_map(|spirv| spirv.reflect().ok())
                .flat_map(|found| found.variables);
            let names = variables
                .flat_map(|found| Vec::from_iter(found.names().map(|(name, _)| name.clone())));
            let constants = spirv.iter().flat_map(|spirv| spirv.constants().into_keys());
            return names.chain(constants).map(|name| name + "\n").collect();
        }
        self.texts
            .iter()
            .map(|text| without_comments(&text.content, self.dialect != Dialect::Glsl))
            .collect()
    }

    /// The names that its template tags use.
    pub(crate) fn template_variables(&self) -> Result<Vec<String>> {
        let root = &self.texts[0];
        let is_template = self.dialect == Dialect::Wgsl && template::is_template(&root.content);
        parsing(&root.name, || {
            Ok(if is_template { template::variables(&self.texts) } else { Vec::new() })
        })
    }

    /// Those of `params` that can reach the shader. In doubt, one counts as used.
    pub(crate) fn parameters_used(&self, params: &Params) -> Result<HashSet<String>> {
        let (variables, code) = (self.template_variables()?, self.code());
        let is_spirv = matches!(self.dialect, Dialect::Glsl | Dialect::Spirv);
        // With no branches, one build shows whether an undeclared name is a parameter or a local.
        let built = std::cell::LazyCell::new(|| {
            let is_plain =
                self.dialect == Dialect::Wgsl && !code.contains("{%") && !code.contains('#');
            is_plain.then(|| self.build(params).ok()).flatten()
        });
        let declared: Vec<_> = constants::declarations(&code).map(|found| found.name).collect();
        let is_used = |name: &&String| {
            let declarations = declared.iter().filter(|found| *found == name).count();
            let is_missed = || built.as_ref().is_none_or(|built| built.undeclared.contains(name));
            let mentions = words(&code).filter(|word| word == name).count();
            variables.contains(name)
                || is_spirv && name.starts_with("constant_")
                || mentions > declarations && (declarations > 0 || is_missed())
        };
        Ok(params.keys().filter(is_used).cloned().collect())
    }
}

/// Adds the files that these include, and those that they do, whatever the conditions around them.
fn add_includes(texts: &mut Vec<Arc<Text>>, files: &SourceFiles) {
    let mut next = 0;
    while let Some(text) = texts.get(next).cloned() {
        next += 1;
        let lines = text.content.lines().filter(|line| line.contains('#'));
        let directives = lines.filter_map(|line| macros::included(&without_comments(line, false)));
        let names =
            directives.map(|(name, _)| name).chain(template::included(&text).map(String::from));
        for name in names {
            let found =
                files.find(&name, &text.path).or_else(|_| files.find(&name, &texts[0].path));
            let is_new = |found: &Arc<Text>| texts.iter().all(|known| known.path != found.path);
            texts.extend(found.ok().filter(is_new));
        }
    }
}
