//! Reads a spec's TOML into its implementations. Every mistake is reported with its key and line.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use toml::Spanned;

use super::passes::Level;
use super::raw::{RawSpec, RawTable, RawValue, RawVariant, in_order, items};
use super::{Command, Parameter, ReferenceSource, Spec};
use crate::base::files;
use crate::report::{Params, Value};
use crate::workloads::custom::VARIANT;
use crate::workloads::custom::expression::{Expression, Location, NoSuchParameter};
use crate::workloads::custom::source::{SourceFiles, Text};

const DEFAULT_TIMEOUT_SECONDS: f64 = 10.0;
/// By default a command may take as long as this many samples, and at least `MIN_COMMAND_SECONDS`.
const COMMAND_TIMEOUTS: f64 = 6.0;
const MIN_COMMAND_SECONDS: f64 = 5.0;

/// The kernel's name, and a hash of the spec that comments and layout do not change.
pub(crate) fn identify(text: &Text) -> (String, String) {
    let table = toml::from_str::<toml::Table>(&text.content).ok();
    let name = table.as_ref().and_then(|table| table.get("name")?.as_str()).map(str::trim);
    let name = match name.filter(|name| !name.is_empty()) {
        Some(name) => files::redact_paths(name).into_owned(),
        None => files::name(&text.path.with_extension("")),
    };
    let canonical = table.map_or_else(|| text.content.clone(), |table| table.to_string());
    (name, files::hash(canonical.as_bytes()))
}

impl Spec {
    /// One for each implementation. Their shaders are read through `files`.
    pub(crate) fn parse(text: &Text, files: &SourceFiles) -> Result<Vec<Self>> {
        let written: RawSpec = toml::from_str(&text.content).map_err(|error| {
            Location::at(text, error.span().unwrap_or_default().start).error(error.message())
        })?;
        let own = written.variants.values().map(|variant| &variant.get_ref().parameters);
        let tables = [&written.sizes, &written.parameters].into_iter().chain(own);
        let known: IndexSet<_> = tables.flat_map(RawTable::keys).map(String::as_str).collect();
        let (known, names) = (Vec::from_iter(known), Vec::new());
        let mut reader = Reader { text, files: files.clone(), known, names };
        if let Some(name) = &written.name {
            ensure!(
                !name.get_ref().trim().is_empty(),
                reader.place("name", name).error("it is empty")
            );
        }
        reader.files.include = reader.paths("include", &written.include)?;
        if written.variants.is_empty() {
            return Ok(vec![reader.implementation(&written, None)?]);
        }
        let variants = in_order(&written.variants);
        variants.map(|variant| reader.implementation(&written, Some(variant))).collect()
    }
}

pub(super) struct Reader<'a> {
    text: &'a Text,
    pub files: SourceFiles,
    /// The parameters of any implementation, and those of the one that is being read.
    known: Vec<&'a str>,
    pub names: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    fn implementation(
        &mut self,
        written: &'a RawSpec,
        variant: Option<(&String, &'a Spanned<RawVariant>)>,
    ) -> Result<Spec> {
        let prefix = variant.map(|(name, _)| format!("variants.{name}.")).unwrap_or_default();
        let own = variant.map(|(_, variant)| variant.get_ref());
        let tables = [&written.sizes, &written.parameters].into_iter();
        let tables = tables.chain(own.map(|own| &own.parameters));
        self.names = Vec::from_iter(IndexSet::<_>::from_iter(
            tables.flat_map(RawTable::keys).map(String::as_str),
        ));
        if let Some((name, table)) = variant {
            let is_word = |c: char| c.is_alphanumeric() || "-_.+".contains(c);
            ensure!(
                !name.is_empty() && name.chars().all(is_word),
                self.place(&format!("variants.{name}"), table)
                    .error("use letters, digits, - and _")
            );
        }
        let axes = self.axes(written, &prefix, own)?;
        let timeout_seconds = self.seconds("timeout", &written.timeout, DEFAULT_TIMEOUT_SECONDS)?;
        let command_seconds = (COMMAND_TIMEOUTS * timeout_seconds).max(MIN_COMMAND_SECONDS);

        let start = written.launch().shader.as_ref().map_or(0, |shader| shader.span().start);
        let top = Level::new("", start, written.launch(), &written.passes);
        let inner = variant.map(|(_, table)| {
            Level::new(
                &prefix,
                table.span().start,
                table.get_ref().launch(),
                &table.get_ref().passes,
            )
        });
        let levels: Vec<_> = inner.iter().chain([&top]).collect();
        let passes = self.passes(&levels, &Params::new(), command_seconds)?;
        let reference = written.reference.as_ref().map(|table| {
            let raw = table.get_ref();
            let level = Level::new("reference.", table.span().start, raw.launch(), &raw.passes);
            let has_shader = level.names_code() || !raw.parameters.is_empty();
            let place = self.place("reference", table);
            match &raw.command {
                Some(_) if has_shader => Err(place.error("give a command or a shader, not both")),
                Some(words) => {
                    let seconds =
                        self.seconds("reference.timeout", &raw.timeout, command_seconds)?;
                    let command = self.command("reference.command", words, &raw.depends, seconds);
                    command.map(ReferenceSource::Command)
                }
                None if !has_shader => Err(place.error(
                    "a reference needs a command, or a shader, an entry or parameters of its own",
                )),
                None if raw.depends.is_some() || raw.timeout.is_some() => {
                    Err(place.error("depends and timeout go only with a command"))
                }
                None => {
                    let fixed = self.fixed("reference.parameters", &raw.parameters)?;
                    // The spec's own keys come first, so that its implementations share one.
                    let levels: Vec<_> = [&level, &top].into_iter().chain(&inner).collect();
                    self.passes(&levels, &fixed, command_seconds).map(ReferenceSource::Passes)
                }
            }
        });
        let inputs = written.inputs.as_ref().map(|raw| {
            let seconds = self.seconds("inputs.timeout", &raw.timeout, command_seconds)?;
            self.command("inputs.command", &raw.command, &raw.depends, seconds)
        });
        let constraints =
            written.constraints.iter().chain(own.iter().flat_map(|own| &own.constraints));
        let constraint =
            |item: &RawValue| self.expression(item.get_ref(), self.place("constraints", item));
        let spec = Spec {
            variant: variant.map_or(VARIANT, |(name, _)| name).to_owned(),
            file_name: self.text.name.clone(),
            files: self.files.clone(),
            passes,
            reference: reference.transpose()?,
            inputs: inputs.transpose()?,
            axes,
            constraints: constraints.map(constraint).collect::<Result<_>>()?,
            flops: self.optional(
                "flops",
                own.and_then(|own| own.flops.as_ref()).or(written.flops.as_ref()),
            )?,
            bytes: self.optional(
                "bytes",
                own.and_then(|own| own.bytes.as_ref()).or(written.bytes.as_ref()),
            )?,
            bindings: self.bindings(&written.bindings, &prefix, own.map(|own| &own.bindings))?,
            timeout_seconds,
            is_guessed: written.guessed,
            times_unchecked: written.unchecked.as_ref().is_some_and(|flag| *flag.get_ref()),
        };
        if let Some(flag) = written.unchecked.as_ref().filter(|_| spec.times_unchecked) {
            let why = "only a kernel that is right may run without checks, so give a reference or an expected array";
            ensure!(spec.is_verified(), self.place("unchecked", flag).error(why));
        }
        Ok(spec)
    }

    pub(super) fn place_at(&self, key: &str, byte: usize) -> Location {
        Location::at(self.text, byte).of_key(key)
    }

    pub(super) fn place<T>(&self, key: &str, item: &Spanned<T>) -> Location {
        self.place_at(key, item.span().start)
    }

    fn seconds(&self, key: &str, item: &Option<Spanned<f64>>, default: f64) -> Result<f64> {
        match item {
            Some(item) if (0.01..=3600.0).contains(item.get_ref()) => Ok(*item.get_ref()),
            Some(item) => Err(self.place(key, item).error("give from 0.01 to 3600 seconds")),
            None => Ok(default),
        }
    }

    /// A backslash separates folders too, as a spec written on Windows may have it.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        files::follow_link(&self.files.folder.join(Path::new(&name.replace('\\', "/"))))
    }

    fn paths(&self, key: &str, item: &Option<RawValue>) -> Result<Vec<PathBuf>> {
        let Some(item) = item else { return Ok(Vec::new()) };
        let place = self.place(key, item);
        let path = |name: &toml::Value| {
            let name = name.as_str().ok_or_else(|| place.error("give paths in quotes"))?;
            ensure!(self.path(name).exists(), place.error(format_args!("{name} does not exist")));
            Ok(self.path(name))
        };
        items(item).iter().map(path).collect()
    }

    pub(super) fn command(
        &self,
        key: &str,
        words: &Spanned<Vec<String>>,
        depends: &Option<RawValue>,
        timeout_seconds: f64,
    ) -> Result<Command> {
        let place = self.place(key, words);
        ensure!(!words.get_ref().is_empty(), place.error("give the program and its arguments"));
        let depends = self.paths("depends", depends)?;
        Ok(Command { words: words.get_ref().clone(), place, depends, timeout_seconds })
    }

    /// `names` are those that it may use.
    fn expression_of(value: &toml::Value, names: &[&str], place: Location) -> Result<Expression> {
        match value {
            toml::Value::String(text) => Expression::compile(text, names, place),
            toml::Value::Integer(_) | toml::Value::Float(_) => {
                Expression::compile(&value.to_string(), names, place)
            }
            _ => Err(place.error("give a number, or an expression in quotes")),
        }
    }

    pub(super) fn expression(&self, value: &toml::Value, place: Location) -> Result<Expression> {
        Self::expression_of(value, &self.names, place)
    }

    pub(super) fn optional(
        &self,
        key: &str,
        item: Option<&RawValue>,
    ) -> Result<Option<Expression>> {
        item.map(|item| self.expression(item.get_ref(), self.place(key, item))).transpose()
    }

    /// `also` are names that the expressions may use besides the parameters.
    pub(super) fn list(
        &self,
        key: &str,
        item: &RawValue,
        lengths: std::ops::RangeInclusive<usize>,
        also: &[&str],
    ) -> Result<Vec<Expression>> {
        let (place, names) = (self.place(key, item), [&self.names, also].concat());
        if !lengths.contains(&items(item).len()) {
            let (least, most) = lengths.into_inner();
            let wanted =
                if least == most { least.to_string() } else { format!("{least} to {most}") };
            return Err(place.error(format_args!("give {wanted} values")));
        }
        items(item).iter().map(|value| Self::expression_of(value, &names, place.clone())).collect()
    }

    /// A parameter's values, without repeats.
    fn values(&self, key: &str, item: &RawValue) -> Result<Vec<Value>> {
        let values: Option<IndexSet<_>> = items(item).iter().map(value_of).collect();
        let values = values.filter(|values| !values.is_empty()).map(Vec::from_iter);
        let wanted = "give one or more numbers, flags, texts or lists";
        values.ok_or_else(|| self.place(key, item).error(wanted))
    }

    /// A table that gives other values to known parameters.
    fn replacements(&self, section: &str, table: &RawTable) -> Result<RawTable<Vec<Value>>> {
        let replacement = |(name, item): (&String, &RawValue)| {
            let key = format!("{section}.{name}");
            match self.known.contains(&name.as_str()) {
                true => Ok((name.clone(), self.values(&key, item)?)),
                false => Err(self.place(&key, item).error(NoSuchParameter(name, &self.known))),
            }
        };
        table.iter().map(replacement).collect()
    }

    pub(super) fn fixed(&self, section: &str, table: &RawTable) -> Result<Params> {
        let only = |(name, values): (String, Vec<Value>)| match <[_; 1]>::try_from(values) {
            Ok([value]) => Ok((name, value)),
            Err(_) => {
                Err(self.place(section, &table[&name]).error("each parameter takes one value"))
            }
        };
        self.replacements(section, table)?.into_iter().map(only).collect()
    }

    fn axes(
        &self,
        written: &RawSpec,
        prefix: &str,
        own: Option<&RawVariant>,
    ) -> Result<Vec<Parameter>> {
        let mut quick = self.replacements("quick", &written.quick)?;
        let own = own.map(|own| (format!("{prefix}parameters"), &own.parameters));
        let shared = [("sizes", &written.sizes), ("parameters", &written.parameters)];
        let tables = shared.into_iter().map(|(section, table)| (section.to_owned(), table));
        let mut axes: Vec<Parameter> = Vec::new();
        for (section, table) in tables.chain(own) {
            for (name, item) in in_order(table) {
                let key = format!("{section}.{name}");
                let is_word = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
                    && name.chars().all(|c| c.is_alphanumeric() || c == '_');
                let is_taken = ["variant", "case"].contains(&name.as_str())
                    || axes.iter().any(|axis| axis.name == *name && axis.is_size);
                if !is_word || is_taken {
                    let why = if is_word { "is taken" } else { "is not a WGSL identifier" };
                    return Err(self.place(&key, item).error(format_args!("this name {why}")));
                }
                let (place, values) = (self.place(&key, item), self.values(&key, item)?);
                // The quick values of a shared parameter are not meant for one that replaces it.
                let quick = quick.swap_remove(name);
                axes.retain(|shared| shared.name != *name);
                axes.push(Parameter::new(name, section == "sizes", place, values, quick));
            }
        }
        Ok(axes)
    }
}

fn value_of(value: &toml::Value) -> Option<Value> {
    match value {
        toml::Value::Integer(int) => Some(Value::Int(*int)),
        toml::Value::Float(float) if float.is_finite() => Some(Value::Float(*float)),
        toml::Value::Boolean(flag) => Some(Value::Bool(*flag)),
        toml::Value::String(text) => Some(Value::Text(text.clone())),
        toml::Value::Array(items) => {
            items.iter().map(value_of).collect::<Option<_>>().map(Value::List)
        }
        _ => None,
    }
}
