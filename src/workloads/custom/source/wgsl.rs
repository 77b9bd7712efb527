//! WGSL from text to a valid module, with errors traced back to the file that a user wrote.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use wgpu::naga::{self, Span};

use super::constants::{declare_missed, with_values, without_subgroups_directive};
use super::text::without_comments;
use super::{SourceLine, Text, UserShader};
use crate::report::Params;
use crate::shader::Reflection;
use crate::workloads::custom::limits;

/// Plain WGSL, and the way back from it.
pub(super) struct Code<'a> {
    pub text: &'a str,
    /// The place of a line from 1 and a byte in it.
    pub origin: Box<dyn Fn(usize, usize) -> Option<SourceLine>>,
    /// Restores the names that a linker changed.
    pub unmangle: &'a dyn Fn(&str) -> String,
}

pub(super) fn parse(root: &Text, code: Code<'_>, params: &Params) -> Result<UserShader> {
    let origin = move |source: &str, span: Span| {
        let at = span
            .to_range()
            .filter(|range| source.is_char_boundary(range.start))
            .map(|_| span.location(source))?;
        (code.origin)(at.line_number as usize, at.line_position as usize - 1)
    };
    let locate = |source: &str, span: Option<Span>, message: &str| {
        let place = span.and_then(|span| origin(source, span));
        let message = (code.unmangle)(message);
        place.map_or_else(|| anyhow!("{}: {message}", root.name), |place| place.error(&message))
    };
    let (mut source, mut unused) =
        (without_subgroups_directive(&with_values(code.text, params)), params.clone());
    if let Some(at) = limits::first_too_deep(&without_comments(&source, true)) {
        return Err(locate(&source, Some((at..at + 1).into()), limits::TOO_DEEP));
    }
    if let Some((at, name)) = super::constants::first_unset(&source) {
        let message = format!("{name} has no value; list it among the spec's parameters");
        return Err(locate(&source, Some((at..at + 1).into()), &message));
    }
    let mut module = loop {
        let error = match naga::front::wgsl::parse_str(&source) {
            Ok(module) => break module,
            Err(error) => error,
        };
        match declare_missed(error.message(), &mut unused) {
            Some(declaration) => source += &declaration,
            None => {
                let details: Vec<_> =
                    std::iter::once(error.message()).chain(error.notes()).collect();
                return Err(locate(
                    &source,
                    error.labels().next().map(|(span, _)| span),
                    &details.join("; "),
                ));
            }
        }
    };
    super::restore_names(&mut module, code.unmangle);
    let reflection = Reflection::of(module).map(Arc::new).map_err(|error| {
        let innermost = error.spans().last().map(|(span, _)| *span);
        locate(&source, innermost, &format!("{:#}", anyhow!(error.into_inner())))
    })?;
    let undeclared = params.keys().filter(|name| !unused.contains_key(*name)).cloned().collect();
    let parsed = source.clone();
    let locate = Box::new(move |span| origin(&parsed, span));
    Ok(UserShader { name: root.name.clone(), source, reflection, locate, undeclared })
}
