//! GLSL, which glslang compiles to SPIR-V.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use glslang::error::GlslangError;
use glslang::include::{IncludeHandler, IncludeResult, IncludeType};
use glslang::{Compiler, CompilerOptions, ShaderInput, ShaderSource, ShaderStage, Target};
use regex_lite::Captures;

use super::constants::wgsl;
use super::macros::Macros;
use super::text::{regex, without_comments};
use super::{SourceFiles, SourceLine, Text};
use crate::input::line_at;
use crate::report::Params;
use crate::shader::spirv::Spirv;

/// Each file goes by its number, as the shader itself goes by 0.
struct Includes<'a> {
    texts: Vec<Arc<Text>>,
    files: &'a SourceFiles,
    macros: Macros<'a>,
    params: &'a Params,
    failure: Option<anyhow::Error>,
}

impl Includes<'_> {
    /// A global constant takes a parameter's value, as one in WGSL does.
    fn prepared(&self, text: &Text) -> String {
        let constant =
            regex!(r"(?m)^(const[ \t]+(\w+)[ \t]+(\w+)[ \t]*=)(?:[^;,(\n]|\([^;\n]*\))*;");
        let replace = |found: &Captures<'_>| match self.params.get(&found[3]) {
            Some(value) => format!("{} {}({});", &found[1], &found[2], wgsl(value)),
            None => found[0].to_owned(),
        };
        self.macros.apply(&constant.replace_all(&text.content, replace)).replace('\0', " ")
    }
}

impl IncludeHandler for Includes<'_> {
    fn include(
        &mut self,
        _: IncludeType,
        name: &str,
        includer: &str,
        depth: usize,
    ) -> Option<IncludeResult> {
        const MAX_DEPTH: usize = 64;
        let from: &Path = &self.texts.get(includer.parse().unwrap_or(0usize))?.path;
        let found = match depth {
            ..=MAX_DEPTH => self.files.find(name, from),
            _ => Err(anyhow!("these files include each other without end")),
        };
        let text = found.map_err(|error| self.failure = Some(error)).ok()?;
        let number =
            self.texts.iter().position(|known| known.path == text.path).unwrap_or_else(|| {
                self.texts.push(Arc::clone(&text));
                self.texts.len() - 1
            });
        let mut data = self.prepared(&text);
        if let Some(once) = regex!(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+once.*").find(&data) {
            let (guard, rest) =
                (format!("KERNELSCOPE_INCLUDED_{number}"), data.replace(once.as_str(), ""));
            data = format!("#ifndef {guard}\n#define {guard}\n#line 1\n{rest}#endif\n");
        }
        Some(IncludeResult { name: number.to_string(), data })
    }
}

/// `texts` has the shader, then all that it may include. `locate` finds a line of the shader. The
/// module's lines name their files by position among the texts that come with it.
pub(super) fn compile(
    texts: &[Arc<Text>],
    files: &SourceFiles,
    params: &Params,
    locate: &dyn Fn(usize) -> SourceLine,
) -> Result<(Spirv, Vec<Arc<Text>>)> {
    let macros = Macros::new(params, texts, true);
    // glslc, which most projects build with, has includes without being asked.
    let preamble =
        format!("#extension GL_GOOGLE_include_directive : enable\n{}", macros.definitions());
    let mut includes = Includes { texts: texts.to_vec(), files, macros, params, failure: None };
    let source = ShaderSource::from(with_preamble(&includes.prepared(&texts[0]), &preamble));
    let (version, spirv_version) =
        (glslang::VulkanVersion::Vulkan1_1, glslang::SpirvVersion::SPIRV1_3);
    let options =
        CompilerOptions { target: Target::Vulkan { version, spirv_version }, ..Default::default() };
    let compiler = Compiler::acquire().context("glslang cannot start")?;
    let no_defines = None::<&[(&str, Option<&str>)]>;
    let words =
        ShaderInput::new(&source, ShaderStage::Compute, &options, no_defines, Some(&mut includes))
            .and_then(|input| {
                let shader = compiler.create_shader(input)?;
                let code = shader.get_preprocessed_code();
                // If that fails, it is in linking, and the crate's own way gives the reason.
                let words =
                    super::glslang_lines::compile(&code, compiler).or_else(|_| shader.compile())?;
                Ok((words, constant_names(&code)))
            });
    let log = match words {
        Ok((words, names)) => {
            return Ok((
                Spirv::parse(bytemuck::cast_slice(&words))?.with_constants_named(&names),
                includes.texts,
            ));
        }
        Err(GlslangError::ParseError(log) | GlslangError::LinkError(log)) => log.log,
        Err(other) => other.to_string(),
    };
    let Some(found) = regex!(r"ERROR: (\d+):(\d+): (?:'' : *)?(.*)").captures(&log) else {
        let first = log.lines().find_map(|line| line.strip_prefix("ERROR: "));
        return Err(anyhow!("{}: {}", texts[0].name, first.unwrap_or(&log).trim()));
    };
    let (file, line): (usize, _) = (found[1].parse()?, found[2].parse()?);
    let included = includes.texts.get(file).filter(|_| file > 0);
    let place = included.map_or_else(|| locate(line), |text| SourceLine::new(text, line));
    let failure = includes.failure.filter(|_| found[3].contains("#include"));
    Err(place
        .error(failure.map_or_else(|| found[3].trim().to_owned(), |error| format!("{error:#}"))))
}

/// Puts lines after `#version`, which must come first, and keeps the numbers of the others.
fn with_preamble(source: &str, preamble: &str) -> String {
    let code = without_comments(source, false);
    let version = regex!(r"(?m)^[ \t]*#[ \t]*version.*\n").find(&code);
    let end = version.map_or(0, |line| line.end());
    let first = if end == 0 { "#version 450\n" } else { &source[..end] };
    let (preamble, line) = (preamble.replace('\0', " "), line_at(source, end));
    // With no name, its lines after an include would be marked as the included file's.
    format!("{first}{preamble}#line {line} \"0\"\n{}", &source[end..])
}

/// The declared name of each specialisation constant, by its id. glslang may instead give it that of
/// another constant which is set to it.
fn constant_names(code: &str) -> HashMap<u32, String> {
    let declarations =
        regex!(r"constant_id\s*=\s*(\d+)\s*\)\s*const\s+\w+\s+(\w+)").captures_iter(code);
    declarations.filter_map(|found| Some((found[1].parse().ok()?, found[2].to_owned()))).collect()
}
