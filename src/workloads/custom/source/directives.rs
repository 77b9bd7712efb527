//! WGSL with the C preprocessor's directives, and with `#import NAME` as an include.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use glsl_lang_pp::processor::ProcessorState;
use glsl_lang_pp::processor::event::{Error, Event};
use glsl_lang_pp::processor::fs::{FileSystem, Processor};
use glsl_lang_pp::processor::nodes::ExtensionBehavior;

use super::macros::{self, Macros};
use super::text::{regex, without_comments};
use super::{SourceFiles, SourceLine, Text};
use crate::input::line_at;
use crate::report::Params;
use crate::workloads::custom::limits::{MAX_INCLUDES, MAX_RENDERED_BYTES};

pub(super) fn has_directives(code: &str) -> bool {
    code.contains('#') && regex!(r"(?m)^[ \t]*#[ \t]*[a-z]").is_match(&without_comments(code, true))
}

pub(super) struct Expanded {
    pub code: String,
    /// For each line of the code, its file among those that were given, and its line there.
    pub origins: Vec<(usize, usize)>,
}

/// The files as the library sees them. Each goes by its number, since the library searches no
/// folders for a name in quotes.
struct Numbered(Vec<Cow<'static, str>>);

impl FileSystem for &Numbered {
    type Error = io::Error;

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }

    fn exists(&self, _: &Path) -> bool {
        true
    }

    fn read(&self, path: &Path) -> io::Result<Cow<'_, str>> {
        let text = number(path).and_then(|number| self.0.get(number));
        text.map(|text| Cow::from(&**text))
            .ok_or_else(|| io::Error::other("name the file in quotes"))
    }
}

fn number(path: &Path) -> Option<usize> {
    path.to_str()?.parse().ok()
}

/// `texts` has the shader, then all that it may include. `locate` finds a line of one of them.
pub(super) fn expand(
    texts: &[Arc<Text>],
    files: &SourceFiles,
    params: &Params,
    locate: &dyn Fn(usize, usize) -> SourceLine,
) -> Result<Expanded> {
    let macros = Macros::new(params, texts, false);
    // File 2k is text k. File 2k + 1 includes it once, and the last file begins the whole.
    let mut numbered = Vec::new();
    for (index, text) in texts.iter().enumerate() {
        let code = macros.apply(&without_comments(&text.content, true));
        let lines = code.lines().map(|line| numbered_include(line, text, texts, files) + "\n");
        let guard = format!("KERNELSCOPE_INCLUDED_{index}");
        let once =
            format!("#ifndef {guard}\n#define {guard}\n#include \"{}\"\n#endif\n", 2 * index);
        numbered.extend([lines.collect::<String>().into(), once.into()]);
    }
    numbered.push(format!("{}#include \"1\"\n", macros.definitions()).into());
    let (start, numbered) = ((numbered.len() - 1).to_string(), Numbered(numbered));
    let line_starts: Vec<Vec<_>> = (numbered.0.iter())
        .map(|text| text.match_indices('\n').map(|(at, _)| at).collect())
        .collect();
    let state = ProcessorState::builder().extension(
        glsl_lang_pp::ext_name!("GL_GOOGLE_include_directive"),
        ExtensionBehavior::Enable,
    );
    let mut processor = Processor::new_with_fs(&numbered);
    let (mut expanded, mut entered) =
        (Expanded { code: String::new(), origins: Vec::new() }, HashMap::new());
    let (mut includes, mut latest) = (0, (0, 1));
    for event in processor.parse(Path::new(&start))?.process(state.finish()) {
        let place = |file: Option<&usize>, at: usize| match file {
            Some(&file) if file % 2 == 0 && file < 2 * texts.len() => {
                (file / 2, 1 + line_starts[file].partition_point(|end| *end < at))
            }
            _ => latest,
        };
        let failure = |error: &Error| {
            let file = error.current_file().and_then(|id| entered.get(&id));
            let (file, line) = place(file, error.pos().start().into());
            locate(file, line).error(error.inner().to_string().trim_start_matches("'#error' : "))
        };
        match event.map_err(|error| locate(latest.0, latest.1).error(error.inner()))? {
            Event::Error { error, masked: false } => return Err(failure(&error)),
            Event::Directive { directive, masked: false } => {
                directive.errors().first().map_or(Ok(()), |error| Err(failure(error)))?;
                let range = directive.text_range();
                latest = place(entered.get(&range.source_id()), range.start().offset.into());
            }
            Event::EnterFile { file_id, path, .. } => {
                entered.extend(number(&path).map(|number| (file_id, number)));
                includes += 1;
                ensure!(
                    includes <= MAX_INCLUDES,
                    locate(latest.0, latest.1).error("these files include each other without end")
                );
            }
            Event::Token { token, masked: false } => {
                expanded.code += token.text();
                if token.text().ends_with('\n') {
                    let range = token.text_range();
                    latest = place(entered.get(&range.source_id()), range.start().offset.into());
                    expanded.origins.push(latest);
                }
                ensure!(
                    expanded.code.len() <= MAX_RENDERED_BYTES,
                    locate(latest.0, latest.1)
                        .error("the shader expands to more than the limit of 16 MiB")
                );
            }
            _ => {}
        }
    }
    for text in texts.iter().enumerate() {
        ensure_closed(text, locate)?;
    }
    Ok(expanded)
}

/// The line, with any file that it includes as a number. A missing one matters only if the line is
/// reached.
fn numbered_include(line: &str, from: &Text, texts: &[Arc<Text>], files: &SourceFiles) -> String {
    let Some((name, is_import)) = macros::included(line) else { return line.to_owned() };
    let found = files.find(&name, &from.path);
    match found.map(|found| (texts.iter().position(|text| text.path == found.path), found)) {
        Ok((Some(index), found)) => {
            let once = is_import || regex!(r"(?m)^\s*#\s*pragma\s+once").is_match(&found.content);
            format!("#include \"{}\"", 2 * index + usize::from(once))
        }
        Ok((None, _)) => format!("#error cannot include {name}"),
        Err(error) => format!("#error {error:#}"),
    }
}

/// The library lets a file end inside a condition, which would silently drop the rest of it.
fn ensure_closed(
    (file, text): (usize, &Arc<Text>),
    locate: &dyn Fn(usize, usize) -> SourceLine,
) -> Result<()> {
    let (code, mut open) = (without_comments(&text.content, true), Vec::new());
    for found in regex!(r"(?m)^[ \t]*#[ \t]*(if|endif)").captures_iter(&code) {
        match &found[1] {
            "if" => open.extend(found.get(1).map(|word| word.start())),
            _ => drop(open.pop()),
        }
    }
    open.pop()
        .map_or(Ok(()), |at| Err(locate(file, line_at(&code, at)).error("this has no #endif")))
}
