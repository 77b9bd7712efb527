//! The spec's expressions and the places that its mistakes are reported at.

use std::fmt::{self, Display};
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use minijinja::value::{Rest, Serde};
use minijinja::{Environment, ErrorKind, Value};

use super::limits;
use super::source::Text;
use crate::base::units;
use crate::input::{line_at, lines};
use crate::report::Params;

/// As TOML writes it.
const INFINITY: &str = "inf";

/// The built-in kernels' template engine, with the arithmetic that sizes need.
pub(crate) fn environment() -> &'static Environment<'static> {
    static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
        let mut environment = crate::shader::templates().clone();
        environment.set_fuel(Some(limits::MAX_TEMPLATE_STEPS));
        environment.add_function("ceil", |x: f64| x.ceil() as i64);
        environment.add_function("floor", |x: f64| x.floor() as i64);
        environment.add_function("sqrt", f64::sqrt);
        environment.add_function("log2", f64::log2);
        environment.add_function("min", |all: Rest<Value>| all.iter().min().cloned());
        environment.add_function("max", |all: Rest<Value>| all.iter().max().cloned());
        environment
    });
    &ENVIRONMENT
}

/// The parameters as expressions and templates see them.
pub(crate) fn scope(params: &Params) -> Value {
    Serde(params).into()
}

/// The names in an expression or template that must be parameters.
pub(crate) fn free_names(used: impl IntoIterator<Item = String>) -> Vec<String> {
    let is_free = |name: &String| environment().globals().all(|(global, _)| global != name);
    let mut names: Vec<_> = used.into_iter().filter(is_free).collect();
    names.sort();
    names
}

/// The parameters that a template uses; none if it is not valid.
pub(crate) fn template_names(template: &str) -> Vec<String> {
    let template = environment().template_from_str(template);
    template.map(|template| free_names(template.undeclared_variables(false))).unwrap_or_default()
}

/// A short text with `{{ … }}` in it, such as a file's name.
pub(crate) fn render(template: &str, scope: &Value, place: &Location) -> Result<String> {
    environment().render_str(template, scope.clone()).map_err(|error| place.error(cause(&error)))
}

/// A template error without the engine's own idea of where it is.
pub(crate) fn cause(error: &minijinja::Error) -> String {
    match error.kind() {
        ErrorKind::OutOfFuel => {
            format!(
                "it takes more than the limit of {} steps",
                units::count(limits::MAX_TEMPLATE_STEPS)
            )
        }
        ErrorKind::WriteFailure => limits::Rendered::TOO_LONG.to_owned(),
        kind => error.detail().map_or_else(|| kind.to_string(), String::from),
    }
}

/// Where something was written, to blame it for an error.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    heading: String,
    quote: String,
}

impl Location {
    /// `line` counts from 1.
    pub(crate) fn on_line(text: &Text, line: usize) -> Self {
        const LONGEST: usize = 200;
        let source = lines(&text.content).nth(line.saturating_sub(1)).unwrap_or_default();
        let source: String = source.trim().chars().take(LONGEST).collect();
        Self { heading: format!("{}:{line}", text.name), quote: format!("\n{line:5} | {source}") }
    }

    pub(crate) fn at(text: &Text, byte: usize) -> Self {
        Self::on_line(text, line_at(&text.content, byte))
    }

    pub(crate) fn flag(name: &str) -> Self {
        Self { heading: format!("--{name}"), quote: String::new() }
    }

    pub(crate) fn of_key(self, key: &str) -> Self {
        Self { heading: format!("{}: {key}", self.heading), ..self }
    }

    pub(crate) fn error(&self, message: impl Display) -> anyhow::Error {
        anyhow!("{}: {message}{}", self.heading, self.quote)
    }
}

/// A number, or a formula of the parameters.
#[derive(Clone)]
pub(crate) struct Expression {
    compiled: std::sync::Arc<minijinja::Expression<'static, 'static>>,
    names: Vec<String>,
    pub place: Location,
}

impl Expression {
    pub(crate) fn compile(text: &str, parameters: &[&str], place: Location) -> Result<Self> {
        let expression = Self::with_any_names(text, place)?;
        let is_known = |name: &&String| *name == INFINITY || parameters.contains(&name.as_str());
        match expression.names.iter().find(|name| !is_known(name)) {
            Some(name) => Err(expression.place.error(NoSuchParameter(name, parameters))),
            None => Ok(expression),
        }
    }

    pub(crate) fn with_any_names(text: &str, place: Location) -> Result<Self> {
        ensure!(limits::first_too_deep(text).is_none(), place.error(limits::TOO_DEEP));
        let compiled =
            environment().compile_expression_owned(text.to_owned()).map_err(|error| {
                let uses_symbols = text.contains("&&") || text.contains("||");
                let hint = if uses_symbols { "; write `and` and `or` as words" } else { "" };
                place.error(format_args!("{}{hint}", cause(&error)))
            })?;
        let names = free_names(compiled.undeclared_variables(false));
        Ok(Self { compiled: compiled.into(), names, place })
    }

    /// The parameters that it uses.
    pub(crate) fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn value(&self, scope: &Value) -> Result<Value> {
        self.compiled
            .eval(scope.clone())
            .map_err(|error| self.evaluation_error(cause(&error), scope))
    }

    fn evaluation_error(&self, what: impl Display, scope: &Value) -> anyhow::Error {
        let names = self.names();
        let setting =
            |name: &String| format!("{name} = {}", scope.get_attr(name).unwrap_or_default());
        match names.iter().map(setting).collect::<Vec<_>>().join(", ") {
            settings if settings.is_empty() => self.place.error(what),
            settings => self.place.error(format_args!("{what}, with {settings}")),
        }
    }

    pub(crate) fn holds(&self, scope: &Value) -> Result<bool> {
        let value = self.value(scope)?;
        bool::try_from(value.clone()).map_err(|_| {
            self.evaluation_error(format_args!("{value} is neither true nor false"), scope)
        })
    }

    /// Infinite only where it says `inf`, and not by a division by zero.
    pub(crate) fn number(&self, scope: &Value) -> Result<f64> {
        let says_infinity = self.names.iter().any(|name| name == INFINITY);
        let value = match says_infinity {
            true => self.value(&minijinja::value::merge_maps([
                minijinja::context! { inf => f64::INFINITY },
                scope.clone(),
            ]))?,
            false => self.value(scope)?,
        };
        let number = bool::try_from(value.clone()).map(f64::from).or(f64::try_from(value.clone()));
        let finite =
            number.ok().filter(|number| number.is_finite() || says_infinity && !number.is_nan());
        finite.ok_or_else(|| {
            self.evaluation_error(format_args!("{value} is not a finite number"), scope)
        })
    }

    /// A whole number from 1.
    pub(crate) fn count(&self, scope: &Value) -> Result<u64> {
        self.whole(scope, 1)
    }

    pub(crate) fn whole(&self, scope: &Value, least: u32) -> Result<u64> {
        match self.number(scope)? {
            count if count >= least.into() && count.fract() == 0.0 => Ok(count as u64),
            count if count > 0.0 => Err(self.evaluation_error(
                format_args!("{count} is not whole; use ceil() or floor()"),
                scope,
            )),
            count => {
                Err(self.evaluation_error(format_args!("{count} is not a positive count"), scope))
            }
        }
    }
}

pub(crate) struct NoSuchParameter<'a>(pub &'a str, pub &'a [&'a str]);

impl Display for NoSuchParameter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(name, []) => write!(f, "{name} is not a parameter; the spec has none"),
            Self(name, all) => write!(f, "{name} is not a parameter; they are {}", all.join(", ")),
        }
    }
}
