//! The spec's TOML. Every mistake is reported with its key and line.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use toml::Spanned;

use super::{Binding, DataFile, Fill, Launch, Parameter, Spec, Text};
use crate::base::files;
use crate::report::Value;
use crate::workloads::custom::expression::{Expression, Location, NoSuchParameter};
use crate::workloads::custom::layout::Number;

const DEFAULT_TIMEOUT_SECONDS: f64 = 10.0;

type RawValue = Spanned<toml::Value>;
type RawTable<T = RawValue> = IndexMap<String, T>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawSpec {
    name: Option<Spanned<String>>,
    shader: Spanned<String>,
    entry: Option<Spanned<String>>,
    threads: Option<RawValue>,
    workgroups: Option<RawValue>,
    flops: Option<RawValue>,
    bytes: Option<RawValue>,
    timeout: Option<Spanned<f64>>,
    #[serde(default)]
    constraints: Vec<RawValue>,
    #[serde(default)]
    sizes: RawTable,
    #[serde(default)]
    parameters: RawTable,
    #[serde(default)]
    quick: RawTable,
    bindings: RawTable<Spanned<RawBinding>>,
    reference: Option<Spanned<RawLaunch>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawLaunch {
    shader: Option<Spanned<String>>,
    entry: Option<Spanned<String>>,
    threads: Option<RawValue>,
    workgroups: Option<RawValue>,
    #[serde(default)]
    parameters: RawTable,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawBinding {
    #[serde(rename = "type")]
    number: Option<Number>,
    shape: Option<RawValue>,
    fill: Option<RawValue>,
    range: Option<RawValue>,
    values: Option<RawValue>,
    file: Option<Spanned<String>>,
    expected: Option<Spanned<String>>,
    check: Option<bool>,
    rtol: Option<RawValue>,
    atol: Option<RawValue>,
}

impl Spec {
    /// `folder` is where the files that it names are looked for.
    pub(crate) fn parse(text: Text, folder: PathBuf) -> Result<Self> {
        let written: RawSpec = toml::from_str(&text.content).map_err(|error| {
            let at = error.span().unwrap_or_default().start;
            Location::at(&text.name, &text.content, at).error(error.message())
        })?;
        let names = written.sizes.keys().chain(written.parameters.keys());
        let reader = Reader { text: &text, folder: &folder, names: names.map(|n| &**n).collect() };
        let axes = reader.axes(&written)?;
        let launch = RawLaunch {
            shader: Some(written.shader.clone()),
            entry: written.entry.clone(),
            threads: written.threads.clone(),
            workgroups: written.workgroups.clone(),
            parameters: RawTable::new(),
        };
        let kernel = reader.launch("", &Spanned::new(written.shader.span(), launch), None)?;
        let reference = written.reference.as_ref();
        let reference = reference.map(|own| reader.launch("reference.", own, Some(&kernel)));
        let bindings = in_order(&written.bindings)
            .map(|(name, binding)| Ok((name.clone(), reader.binding(name, binding)?)));
        let constraints = written.constraints.iter();
        let timeout_seconds = match &written.timeout {
            Some(timeout) if (0.01..=3600.0).contains(timeout.get_ref()) => *timeout.get_ref(),
            Some(timeout) => {
                return Err(reader
                    .place("timeout", timeout)
                    .error("give from 0.01 to 3600 seconds"));
            }
            None => DEFAULT_TIMEOUT_SECONDS,
        };
        let name = match &written.name {
            Some(name) if name.get_ref().trim().is_empty() => {
                return Err(reader.place("name", name).error("it is empty"));
            }
            Some(name) => files::redact_paths(name.get_ref().trim()).into_owned(),
            None => files::name(&Path::new(&text.name).with_extension("")),
        };
        Ok(Self {
            name,
            reference: reference.transpose()?,
            kernel,
            axes,
            constraints: constraints
                .map(|item| reader.expression(item.get_ref(), reader.place("constraints", item)))
                .collect::<Result<_>>()?,
            flops: reader.optional("flops", &written.flops)?,
            bytes: reader.optional("bytes", &written.bytes)?,
            bindings: bindings.collect::<Result<_>>()?,
            timeout_seconds,
            text,
            folder,
        })
    }
}

/// The entries as the file lists them; the library sorts them by name.
fn in_order<T>(table: &RawTable<Spanned<T>>) -> impl Iterator<Item = (&String, &Spanned<T>)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(_, item)| item.span().start);
    entries.into_iter()
}

/// A lone value stands for a list of one.
fn items(item: &RawValue) -> &[toml::Value] {
    item.get_ref().as_array().map_or(std::slice::from_ref(item.get_ref()), Vec::as_slice)
}

struct Reader<'a> {
    text: &'a Text,
    folder: &'a Path,
    names: Vec<&'a str>,
}

impl Reader<'_> {
    fn place<T>(&self, key: &str, item: &Spanned<T>) -> Location {
        Location::at(&self.text.name, &self.text.content, item.span().start).of_key(key)
    }

    fn expression(&self, value: &toml::Value, place: Location) -> Result<Expression> {
        match value {
            toml::Value::String(text) => Expression::compile(text, &self.names, place),
            toml::Value::Integer(_) | toml::Value::Float(_) => {
                Expression::compile(&value.to_string(), &self.names, place)
            }
            _ => Err(place.error("give a number, or an expression in quotes")),
        }
    }

    fn optional(&self, key: &str, item: &Option<RawValue>) -> Result<Option<Expression>> {
        item.as_ref().map(|item| self.expression(item.get_ref(), self.place(key, item))).transpose()
    }

    fn list(
        &self,
        key: &str,
        item: &RawValue,
        lengths: std::ops::RangeInclusive<usize>,
    ) -> Result<Vec<Expression>> {
        let place = self.place(key, item);
        if !lengths.contains(&items(item).len()) {
            let (least, most) = lengths.into_inner();
            let wanted =
                if least == most { least.to_string() } else { format!("{least} to {most}") };
            return Err(place.error(format_args!("give {wanted} values")));
        }
        items(item).iter().map(|value| self.expression(value, place.clone())).collect()
    }

    /// A parameter's values, without repeats.
    fn values(&self, key: &str, item: &RawValue) -> Result<Vec<Value>> {
        let value = |value: &toml::Value| match value {
            toml::Value::Integer(int) => Some(Value::Int(*int)),
            toml::Value::Float(float) if float.is_finite() => Some(Value::Float(*float)),
            toml::Value::Boolean(flag) => Some(Value::Bool(*flag)),
            toml::Value::String(text) => Some(Value::Text(text.clone())),
            _ => None,
        };
        let values: Option<IndexSet<_>> = items(item).iter().map(value).collect();
        let values = values.filter(|values| !values.is_empty()).map(Vec::from_iter);
        values
            .ok_or_else(|| self.place(key, item).error("give one or more numbers, flags or texts"))
    }

    /// A table that gives other values to known parameters.
    fn replacements(&self, section: &str, table: &RawTable) -> Result<RawTable<Vec<Value>>> {
        let replacement = |(name, item): (&String, &RawValue)| {
            let key = format!("{section}.{name}");
            match self.names.contains(&name.as_str()) {
                true => Ok((name.clone(), self.values(&key, item)?)),
                false => Err(self.place(&key, item).error(NoSuchParameter(name, &self.names))),
            }
        };
        table.iter().map(replacement).collect()
    }

    fn axes(&self, written: &RawSpec) -> Result<Vec<Parameter>> {
        let mut quick = self.replacements("quick", &written.quick)?;
        let mut axes: Vec<Parameter> = Vec::new();
        for (section, table) in [("sizes", &written.sizes), ("parameters", &written.parameters)] {
            for (name, item) in in_order(table) {
                let key = format!("{section}.{name}");
                let is_word = name.starts_with(char::is_alphabetic)
                    && name.chars().all(|c| c.is_alphanumeric() || c == '_');
                let is_taken = ["variant", "case"].contains(&name.as_str())
                    || axes.iter().any(|axis| axis.name == *name);
                if !is_word || is_taken {
                    let why = if is_word { "is taken" } else { "is not a WGSL identifier" };
                    return Err(self.place(&key, item).error(format_args!("this name {why}")));
                }
                let (place, values) = (self.place(&key, item), self.values(&key, item)?);
                axes.push(Parameter::new(
                    name,
                    section == "sizes",
                    place,
                    values,
                    quick.swap_remove(name),
                ));
            }
        }
        Ok(axes)
    }

    /// A reference takes from the `kernel` whatever it leaves out.
    fn launch(
        &self,
        prefix: &str,
        spanned: &Spanned<RawLaunch>,
        kernel: Option<&Launch>,
    ) -> Result<Launch> {
        let (written, key) = (spanned.get_ref(), |key: &str| format!("{prefix}{key}"));
        let (extent, in_threads) = match (&written.threads, &written.workgroups, kernel) {
            (Some(threads), None, _) => (self.list(&key("threads"), threads, 1..=3)?, true),
            (None, Some(groups), _) => (self.list(&key("workgroups"), groups, 1..=3)?, false),
            (None, None, Some(kernel)) => (kernel.extent.clone(), kernel.in_threads),
            (_, groups, _) => {
                let at = groups.as_ref().map_or(spanned.span(), Spanned::span);
                let place = self.place(&key("threads"), &Spanned::new(at, ()));
                return Err(place.error("give the dispatch size as one of threads and workgroups"));
            }
        };
        let entry = written.entry.as_ref();
        let entry = entry.map(|entry| (entry.get_ref().clone(), self.place(&key("entry"), entry)));
        let fixed = self.replacements(&key("parameters"), &written.parameters)?;
        let place = self.place(&key("shader"), spanned);
        if fixed.values().any(|values| values.len() > 1) {
            return Err(place.error("each of the reference's parameters takes one value"));
        }
        let fixed = fixed.into_iter().map(|(name, mut values)| (name, values.remove(0))).collect();
        let (shader, place, entry) = match (&written.shader, kernel) {
            (Some(name), _) => {
                (self.folder.join(name.get_ref()), self.place(&key("shader"), name), entry)
            }
            (None, Some(kernel)) if entry.is_some() || !written.parameters.is_empty() => {
                (kernel.shader.clone(), place, entry.or(kernel.entry.clone()))
            }
            (None, _) => {
                return Err(
                    place.error("a reference needs a shader, an entry or parameters of its own")
                );
            }
        };
        Ok(Launch { shader, place, entry, extent, in_threads, fixed })
    }

    fn binding(&self, name: &str, spanned: &Spanned<RawBinding>) -> Result<Binding> {
        const MAX_VALUES: usize = 65_536;
        let (written, key) = (spanned.get_ref(), |key: &str| format!("bindings.{name}.{key}"));
        let place = self.place(&format!("bindings.{name}"), spanned);
        let file = |of: &str, name: &Spanned<String>| DataFile {
            name: name.get_ref().clone(),
            place: self.place(&key(of), name),
        };
        let range = written.range.as_ref().map(|range| self.list(&key("range"), range, 2..=2));
        let mut range = range.transpose()?;
        let fill = match (&written.fill, &written.values, &written.file) {
            (None, None, None) => None,
            (Some(fill), None, None) => Some(match fill.get_ref().as_str() {
                Some("random") => Fill::Random(range.take().unwrap_or_default()),
                Some("index") => Fill::Index,
                _ => {
                    Fill::Constant(self.expression(fill.get_ref(), self.place(&key("fill"), fill))?)
                }
            }),
            (None, Some(values), None) => {
                Some(Fill::Values(self.list(&key("values"), values, 1..=MAX_VALUES)?))
            }
            (None, None, Some(name)) => Some(Fill::File(file("file", name))),
            _ => return Err(place.error("give only one of fill, values and file")),
        };
        if let Some(range) = range {
            return Err(range[0].place.error("a range goes only with fill = \"random\""));
        }
        let shape = written.shape.as_ref().map(|shape| self.list(&key("shape"), shape, 1..=8));
        Ok(Binding {
            number: written.number,
            shape: shape.transpose()?.unwrap_or_default(),
            fill,
            expected: written.expected.as_ref().map(|name| file("expected", name)),
            check: written.check.unwrap_or(true),
            rtol: self.optional(&key("rtol"), &written.rtol)?,
            atol: self.optional(&key("atol"), &written.atol)?,
            place,
        })
    }
}
