//! What a spec says of each buffer, texture and sampler.

use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexMap;
use toml::Spanned;

use super::parse::Reader;
use super::raw::{RawBinding, RawTable, RawText, RawValue, in_order};
use super::{STEP, Spec};
use crate::gpu::list::Sampler;
use crate::workloads::custom::data::Number;
use crate::workloads::custom::expression::{self, Expression, Location};

const MAX_VALUES: usize = 65_536;
const RANGE_ALONE: &str = "a range goes only with fill = \"random\"";

#[derive(Clone)]
pub(crate) struct Binding {
    pub place: Location,
    /// Overrides the shader's own type.
    pub number: Option<Number>,
    /// Empty where the type, the values or a file give it.
    pub shape: Vec<Expression>,
    /// Absent for a plain output, and for what a command fills.
    pub fill: Option<Fill>,
    pub expected: Option<DataFile>,
    pub check: bool,
    pub rtol: Option<Expression>,
    pub atol: Option<Expression>,
    pub order: OutputOrder,
    /// The share of its numbers that may differ.
    pub mismatches: Option<Expression>,
    pub format: Option<wgpu::TextureFormat>,
    /// Present if any of a sampler's keys is given.
    pub sampler: Option<Sampler>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutputOrder {
    Fixed,
    /// Its rows, or the elements of a flat array, come in any order.
    Free,
    FreeWithinRows,
}

#[derive(Clone)]
pub(crate) enum Fill {
    /// Between the two ends, if they are given.
    Random(Vec<Expression>),
    Index,
    Constant(Expression),
    Values(Vec<Expression>),
    File(DataFile),
}

/// An array's file, whose name is a template of the parameters.
#[derive(Clone)]
pub(crate) struct DataFile {
    name: String,
    pub place: Location,
}

impl DataFile {
    pub(super) fn names(&self) -> Vec<String> {
        expression::template_names(&self.name)
    }

    pub(crate) fn path(&self, spec: &Spec, scope: &minijinja::Value) -> Result<PathBuf> {
        let name = expression::render(&self.name, scope, &self.place)?;
        Ok(spec.files.folder.join(name.replace('\\', "/")))
    }
}

impl Binding {
    /// What a table with no keys gives.
    pub(crate) fn blank(place: Location) -> Self {
        Self {
            place,
            number: None,
            shape: Vec::new(),
            fill: None,
            expected: None,
            check: true,
            rtol: None,
            atol: None,
            order: OutputOrder::Fixed,
            mismatches: None,
            format: None,
            sampler: None,
        }
    }

    /// Whether it starts with one value throughout, as a counter or a sum does.
    pub(crate) fn is_constant(&self) -> bool {
        matches!(self.fill, Some(Fill::Constant(_)))
    }

    /// Scratch space that merely starts cleared is no part of the problem.
    pub(crate) fn is_part_of_problem(&self) -> bool {
        self.check || !self.is_constant()
    }

    pub(crate) fn changes_with_step(&self) -> bool {
        let uses_step = |value: &Expression| value.names().iter().any(|name| name == STEP);
        matches!(&self.fill, Some(Fill::Values(values)) if values.iter().any(uses_step))
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &DataFile> {
        let source = if let Some(Fill::File(file)) = &self.fill { Some(file) } else { None };
        source.into_iter().chain(&self.expected)
    }
}

impl Reader<'_> {
    /// The spec's bindings, with an implementation's `own` keys over them.
    pub(super) fn bindings(
        &self,
        shared: &RawTable<Spanned<RawBinding>>,
        prefix: &str,
        own: Option<&RawTable<Spanned<RawBinding>>>,
    ) -> Result<IndexMap<String, Binding>> {
        let mut tables = IndexMap::<_, Vec<_>>::new();
        for (prefix, table) in [("", shared)].into_iter().chain(own.map(|own| (prefix, own))) {
            for (name, raw) in in_order(table) {
                tables
                    .entry(name)
                    .or_default()
                    .insert(0, (format!("{prefix}bindings.{name}"), raw));
            }
        }
        tables.into_iter().map(|(name, all)| Ok((name.clone(), self.binding(&all)?))).collect()
    }

    /// `tables` has the innermost first, each with its key.
    fn binding(&self, tables: &[(String, &Spanned<RawBinding>)]) -> Result<Binding> {
        /// The innermost value of a key, with the key's whole name.
        macro_rules! get {
            ($key:ident) => {
                tables.iter().find_map(|(table, raw)| {
                    Some((format!("{table}.{}", stringify!($key)), raw.get_ref().$key.as_ref()?))
                })
            };
        }
        let number = |found: Option<(String, &RawValue)>| {
            found.map_or(Ok(None), |(key, item)| self.optional(&key, Some(item)))
        };
        let order =
            match get!(unordered).map(|(key, item)| (item.get_ref(), self.place(&key, item))) {
                None | Some((toml::Value::Boolean(false), _)) => OutputOrder::Fixed,
                Some((toml::Value::Boolean(true), _)) => OutputOrder::Free,
                Some((other, _)) if other.as_str() == Some("within-rows") => {
                    OutputOrder::FreeWithinRows
                }
                Some((_, place)) => return Err(place.error("give true, false or \"within-rows\"")),
            };
        let format = get!(format).map(|(key, name)| {
            let format = serde_json::from_value(name.get_ref().to_lowercase().into());
            let wanted = "give one of WebGPU's texture formats, such as \"rgba8unorm\"";
            format.map_err(|_| self.place(&key, name).error(wanted))
        });
        let address = get!(address).map(|(key, name)| self.address(&key, name)).transpose()?;
        let (filter, compare) = (get!(filter).map(|(_, it)| *it), get!(compare).map(|(_, it)| *it));
        let sampler =
            (filter.is_some() || address.is_some() || compare.is_some()).then(|| Sampler {
                filter: filter.unwrap_or_default(),
                address: address.unwrap_or_default(),
                compare,
            });
        let mut fills = tables.iter().map(|(key, raw)| self.fill(key, raw, get!(range)));
        let fill = fills.find_map(Result::transpose).transpose()?;
        if let Some((key, range)) = get!(range).filter(|_| fill.is_none()) {
            return Err(self.place(&key, range).error(RANGE_ALONE));
        }
        let shape = get!(shape).map(|(key, shape)| self.list(&key, shape, 1..=8, &[]));
        Ok(Binding {
            place: self.place(&tables[0].0, tables[0].1),
            number: get!(number).map(|(_, number)| *number),
            shape: shape.transpose()?.unwrap_or_default(),
            fill,
            expected: get!(expected).map(|(key, name)| self.data_file(&key, name)),
            check: get!(check).is_none_or(|(_, check)| *check),
            rtol: number(get!(rtol))?,
            atol: number(get!(atol))?,
            order,
            mismatches: number(get!(mismatches))?,
            format: format.transpose()?,
            sampler,
        })
    }

    fn data_file(&self, key: &str, name: &RawText) -> DataFile {
        DataFile { name: name.get_ref().clone(), place: self.place(key, name) }
    }

    fn address(&self, key: &str, name: &RawText) -> Result<wgpu::AddressMode> {
        Ok(match name.get_ref().as_str() {
            "clamp-to-edge" | "clamp" => wgpu::AddressMode::ClampToEdge,
            "repeat" => wgpu::AddressMode::Repeat,
            "mirror-repeat" | "mirror" => wgpu::AddressMode::MirrorRepeat,
            "clamp-to-border" => wgpu::AddressMode::ClampToBorder,
            _ => {
                let wanted = "give clamp-to-edge, repeat, mirror-repeat or clamp-to-border";
                return Err(self.place(key, name).error(wanted));
            }
        })
    }

    fn fill(
        &self,
        table: &str,
        spanned: &Spanned<RawBinding>,
        range: Option<(String, &RawValue)>,
    ) -> Result<Option<Fill>> {
        let (written, key) = (spanned.get_ref(), |key: &str| format!("{table}.{key}"));
        let fill = match (&written.fill, &written.values, &written.file) {
            (None, None, None) => return Ok(None),
            (Some(fill), None, None) => match fill.get_ref().as_str() {
                Some("random") => {
                    let range = range.map(|(key, range)| self.list(&key, range, 2..=2, &[]));
                    return Ok(Some(Fill::Random(range.transpose()?.unwrap_or_default())));
                }
                Some("index") => Fill::Index,
                _ => {
                    Fill::Constant(self.expression(fill.get_ref(), self.place(&key("fill"), fill))?)
                }
            },
            (None, Some(values), None) => {
                Fill::Values(self.list(&key("values"), values, 1..=MAX_VALUES, &[STEP])?)
            }
            (None, None, Some(name)) => Fill::File(self.data_file(&key("file"), name)),
            _ => {
                return Err(self
                    .place(table, spanned)
                    .error("give only one of fill, values and file"));
            }
        };
        match &written.range {
            Some(range) => Err(self.place(&key("range"), range).error(RANGE_ALONE)),
            None => Ok(Some(fill)),
        }
    }
}
