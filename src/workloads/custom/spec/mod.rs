//! A kernel's spec: what to sweep, how to launch it, and what its buffers hold.

mod parse;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::expression::{self, Expression, Location};
use super::layout::Number;
use crate::base::{files, units};
use crate::input;
use crate::report::{Params, Reference, Value};

/// The most configurations of one run, and the most that constraints may be tried on.
const MAX_CONFIGURATIONS: usize = 100_000;
const MAX_COMBINATIONS: f64 = 2e6;
const MAX_TEXT_BYTES: u64 = 4 << 20;

/// A text file as it was at one moment, so that saving it during a run changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Text {
    pub name: String,
    pub content: String,
}

impl Text {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let read = || {
            let content = input::decode(&input::read_so_far(path, MAX_TEXT_BYTES)?.0).into_owned();
            input::ensure_text(&content)?;
            let content = input::lines(&content).flat_map(|line| [line, "\n"]).collect();
            anyhow::Ok(Self { name: files::name(path), content })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }
}

pub(crate) struct Spec {
    pub name: String,
    pub text: Text,
    pub folder: PathBuf,
    pub kernel: Launch,
    pub reference: Option<Launch>,
    /// The sizes, then the parameters to tune.
    pub axes: Vec<Parameter>,
    constraints: Vec<Expression>,
    pub flops: Option<Expression>,
    pub bytes: Option<Expression>,
    pub bindings: IndexMap<String, Binding>,
    pub timeout_seconds: f64,
}

pub(crate) struct Parameter {
    pub name: String,
    /// Whether its values are different problems, rather than rivals at one.
    pub is_size: bool,
    pub place: Location,
    values: Vec<Value>,
    quick_values: Option<Vec<Value>>,
    /// The real value behind each one that had an absolute path, which results must not hold.
    redacted: IndexMap<Value, Value>,
}

impl Parameter {
    fn new(
        name: &str,
        is_size: bool,
        place: Location,
        mut values: Vec<Value>,
        mut quick_values: Option<Vec<Value>>,
    ) -> Self {
        let mut redacted = IndexMap::new();
        for value in values.iter_mut().chain(quick_values.iter_mut().flatten()) {
            let Value::Text(text) = &*value else { continue };
            let short = files::redact_paths(text);
            if short != *text {
                let numbered = (2..).map(|number| format!("{short} {number}"));
                let mut names = std::iter::once(short.to_string()).chain(numbered).map(Value::Text);
                let is_free = |name: &Value| redacted.get(name).is_none_or(|real| real == value);
                let name = names.find(is_free).expect("the numbers do not end");
                redacted.insert(name.clone(), std::mem::replace(value, name));
            }
        }
        Self { name: name.to_owned(), is_size, place, values, quick_values, redacted }
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Value> {
        self.values.iter().chain(self.quick_values.iter().flatten())
    }
}

/// One entry point, and how much of it to dispatch.
pub(crate) struct Launch {
    pub shader: PathBuf,
    pub place: Location,
    /// Absent where the shader has only one.
    pub entry: Option<(String, Location)>,
    pub extent: Vec<Expression>,
    /// Whether `extent` counts threads rather than workgroups.
    pub in_threads: bool,
    /// Values that replace the configuration's own.
    pub fixed: Params,
}

pub(crate) struct Binding {
    pub place: Location,
    /// Overrides the shader's own type.
    pub number: Option<Number>,
    /// Empty where the type, the values or a file give it.
    pub shape: Vec<Expression>,
    /// Absent for a plain output.
    pub fill: Option<Fill>,
    pub expected: Option<DataFile>,
    pub check: bool,
    pub rtol: Option<Expression>,
    pub atol: Option<Expression>,
}

impl Binding {
    /// Whether it starts with one value throughout, as a counter or a sum does.
    pub(crate) fn is_constant(&self) -> bool {
        matches!(self.fill, Some(Fill::Constant(_)))
    }
}

pub(crate) enum Fill {
    /// Between the two ends, if they are given.
    Random(Vec<Expression>),
    Index,
    Constant(Expression),
    Values(Vec<Expression>),
    File(DataFile),
}

/// An array's file, whose name is a template of the parameters.
pub(crate) struct DataFile {
    name: String,
    pub place: Location,
}

impl DataFile {
    fn names(&self) -> Vec<String> {
        let template = expression::environment().template_from_str(&self.name);
        template
            .map(|template| expression::free_names(template.undeclared_variables(false)))
            .unwrap_or_default()
    }

    pub(crate) fn path(&self, spec: &Spec, scope: &minijinja::Value) -> Result<PathBuf> {
        let name = expression::environment().render_str(&self.name, scope.clone());
        Ok(spec.folder.join(name.map_err(|error| self.place.error(expression::cause(&error)))?))
    }
}

impl Spec {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        ensure!(
            files::extension(path) != "wgsl",
            "{0} is a shader, not a spec; draft one with: kernelscope shader draft {0}",
            path.display()
        );
        Self::parse(Text::read(path)?, files::folder_of(path)?)
    }

    pub(crate) fn launches(&self) -> impl Iterator<Item = &Launch> {
        std::iter::once(&self.kernel).chain(&self.reference)
    }

    /// The text of each launch's shader.
    pub(crate) fn read_shaders(&self) -> Result<Vec<Text>> {
        let read = |launch: &Launch| {
            Text::read(&launch.shader)
                .map_err(|error| launch.place.error(format_args!("{error:#}")))
        };
        self.launches().map(read).collect()
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.axes.iter().map(|axis| axis.name.as_str()).collect()
    }

    pub(crate) fn sizes(&self) -> Vec<String> {
        self.axes.iter().filter(|axis| axis.is_size).map(|axis| axis.name.clone()).collect()
    }

    pub(crate) fn is_verified(&self) -> bool {
        self.reference.is_some() || self.bindings.values().any(|known| known.expected.is_some())
    }

    pub(crate) fn reference_kind(&self) -> Reference {
        fn entry(launch: &Launch) -> &str {
            launch.entry.as_ref().map_or("main", |(name, _)| name)
        }
        let is_kernel = |reference: &&Launch| {
            files::same_file(&reference.shader, &self.kernel.shader)
                && entry(reference) == entry(&self.kernel)
        };
        self.reference.as_ref().filter(is_kernel).map_or(Reference::Independent, |reference| {
            let settings = reference.fixed.iter().map(|(name, value)| format!("{name} = {value}"));
            Reference::Itself(
                files::redact_paths(&settings.collect::<Vec<_>>().join(" and ")).into(),
            )
        })
    }

    /// The parameters that shape the kernel's dispatch or data, and those that the spec only
    /// mentions elsewhere.
    pub(crate) fn names_in_use(&self) -> (HashSet<String>, HashSet<String>) {
        let (mut shaping, mut other) = (Vec::from_iter(&self.kernel.extent), Vec::new());
        let mut in_files = Vec::new();
        for binding in self.bindings.values() {
            shaping.extend(&binding.shape);
            match &binding.fill {
                Some(Fill::Random(all) | Fill::Values(all)) => shaping.extend(all),
                Some(Fill::Constant(value)) => shaping.push(value),
                Some(Fill::File(file)) => in_files.extend(file.names()),
                Some(Fill::Index) | None => {}
            }
            // An expected array gives an output its shape.
            in_files.extend(binding.expected.iter().flat_map(DataFile::names));
            other.extend(binding.rtol.iter().chain(&binding.atol));
        }
        other.extend(self.constraints.iter().chain(&self.flops).chain(&self.bytes));
        other.extend(self.reference.iter().flat_map(|launch| &launch.extent));
        let names =
            |all: Vec<&Expression>| Vec::from_iter(all.into_iter().flat_map(Expression::names));
        (names(shaping).into_iter().chain(in_files).collect(), HashSet::from_iter(names(other)))
    }

    /// The values that a case's parameters stand for. The kernel's name is not among them.
    pub(crate) fn resolve(&self, params: &Params) -> Params {
        let real = |axis: &Parameter| {
            let value = params.get(&axis.name)?;
            Some((axis.name.clone(), axis.redacted.get(value).unwrap_or(value).clone()))
        };
        self.axes.iter().filter_map(real).collect()
    }

    /// Every combination that meets the constraints and `filter`, the last axis changing fastest.
    pub(crate) fn configurations(&self, quick: bool, filter: Option<&str>) -> Result<Vec<Params>> {
        let compile = |text| Expression::compile(text, &self.names(), Location::flag("where"));
        let filter = filter.map(compile).transpose()?;
        let values: Vec<_> = (self.axes.iter())
            .map(|axis| axis.quick_values.as_ref().filter(|_| quick).unwrap_or(&axis.values))
            .collect();
        let combinations: f64 = values.iter().map(|values| values.len() as f64).product();
        let name = &self.text.name;
        ensure!(
            combinations <= MAX_COMBINATIONS,
            "{name} has {} combinations of values, past the limit of {}",
            units::count(combinations as i64),
            units::count(MAX_COMBINATIONS as i64)
        );
        let mut kept = Vec::new();
        'combinations: for index in 0..combinations as usize {
            let mut stride = combinations as usize;
            let pick = |(axis, values): (&Parameter, &&Vec<Value>)| {
                stride /= values.len();
                (axis.name.clone(), values[index / stride % values.len()].clone())
            };
            let params: Params = self.axes.iter().zip(&values).map(pick).collect();
            let scope = expression::scope(&self.resolve(&params));
            for constraint in &self.constraints {
                if !constraint.holds(&scope)? {
                    continue 'combinations;
                }
            }
            // The filter goes into the result, so it sees the values as the result shows them.
            if let Some(filter) = &filter
                && !filter.holds(&expression::scope(&params))?
            {
                continue;
            }
            ensure!(
                kept.len() < MAX_CONFIGURATIONS,
                "{name} has more than {} configurations; narrow it with constraints or --where",
                units::count(MAX_CONFIGURATIONS)
            );
            kept.push(params);
        }
        let also = if filter.is_some() { " and --where" } else { "" };
        ensure!(!kept.is_empty(), "no configuration of {name} meets its constraints{also}");
        Ok(kept)
    }

    /// The shaders and arrays that these configurations read.
    pub(crate) fn files(&self, configurations: &[Params]) -> Result<IndexSet<PathBuf>> {
        let mut paths: IndexSet<_> = self.launches().map(|launch| launch.shader.clone()).collect();
        for binding in self.bindings.values() {
            let source = if let Some(Fill::File(file)) = &binding.fill { Some(file) } else { None };
            for file in source.into_iter().chain(&binding.expected) {
                for params in configurations {
                    paths.insert(file.path(self, &expression::scope(&self.resolve(params)))?);
                }
            }
        }
        Ok(paths)
    }
}
