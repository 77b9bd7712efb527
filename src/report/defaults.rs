//! Options' defaults as typed data, from which parsing, help and forms all take them.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Context, Result};

use super::{Declaration, Job};

/// What default sizes depend on. `Scale::default()` is a full run on a real GPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scale {
    pub quick: bool,
    /// A software adapter, or none.
    pub software: bool,
}

/// A value for each [`Scale`].
#[derive(Clone, Copy)]
pub(crate) struct ByScale<T> {
    pub gpu: T,
    pub gpu_quick: T,
    pub software: T,
    pub software_quick: T,
}

impl<T: Copy> ByScale<T> {
    pub(crate) fn at(&self, scale: Scale) -> T {
        match (scale.software, scale.quick) {
            (false, false) => self.gpu,
            (false, true) => self.gpu_quick,
            (true, false) => self.software,
            (true, true) => self.software_quick,
        }
    }
}

/// What an option is when it is not given.
#[derive(Clone, Copy)]
pub(crate) enum OptionDefault {
    /// No value, and nothing to say about that.
    Absent,
    /// No value. The words say what happens instead, such as "twice the input".
    Described(&'static str),
    Size(usize),
    Real(f64),
    Bool(bool),
    Name(&'static str),
    /// Help shows the name for a full run on a real GPU.
    ScaledName(ByScale<&'static str>),
    /// The function words the sizes of a full run on a real GPU for the help.
    ScaledSizes(ByScale<&'static [usize]>, fn(&[usize]) -> String),
}

impl OptionDefault {
    /// The value as a user would type it.
    fn value(self, scale: Scale) -> Option<String> {
        Some(match self {
            Self::Absent | Self::Described(_) => return None,
            Self::Size(size) => size.to_string(),
            Self::Real(number) => number.to_string(),
            Self::Bool(flag) => flag.to_string(),
            Self::Name(name) => name.to_owned(),
            Self::ScaledName(names) => names.at(scale).to_owned(),
            Self::ScaledSizes(sizes, _) => {
                sizes.at(scale).iter().map(usize::to_string).collect::<Vec<_>>().join(",")
            }
        })
    }

    /// What help and forms show; empty for [`OptionDefault::Absent`].
    pub(crate) fn text(self) -> String {
        match self {
            Self::Described(words) => words.to_owned(),
            Self::ScaledSizes(sizes, describe) => describe(sizes.gpu),
            _ => self.value(Scale::default()).unwrap_or_default(),
        }
    }
}

/// A job's options with the declared defaults filled in. A default passes the same parser and
/// range check as a typed value. To learn whether an option was given, ask the [`Job`].
pub(crate) struct Options(Job);

impl Options {
    pub(crate) fn new(declaration: &Declaration, job: &Job, scale: Scale) -> Self {
        let mut filled = job.clone();
        for option in declaration.options {
            if let Some(value) = option.default.value(scale) {
                filled.options.entry(option.name.to_owned()).or_insert(value);
            }
        }
        Self(filled)
    }

    pub(crate) fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        required(name, self.0.get(name)?)
    }

    pub(crate) fn list<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Vec<T>> {
        required(name, self.0.list(name)?)
    }

    pub(crate) fn size(&self, name: &str, range: RangeInclusive<usize>) -> Result<usize> {
        required(name, self.0.size(name, range)?)
    }

    pub(crate) fn sizes(&self, name: &str, range: RangeInclusive<usize>) -> Result<Vec<usize>> {
        required(name, self.0.sizes(name, range)?)
    }
}

fn required<T>(name: &str, value: Option<T>) -> Result<T> {
    value.with_context(|| format!("--{name} has no default, so it must be given"))
}

#[cfg(test)]
mod tests {
    use super::OptionDefault::{Absent, Described, Real, ScaledSizes};
    use super::*;

    #[test]
    fn help_words_the_full_sizes_while_the_value_follows_the_scale() {
        let sizes: ByScale<&[usize]> =
            ByScale { gpu: &[8, 16], gpu_quick: &[4], software: &[2], software_quick: &[1] };
        let default = ScaledSizes(sizes, |sizes| format!("from {}", sizes[0]));
        assert_eq!(default.text(), "from 8");
        let values = [(false, false), (true, false), (false, true), (true, true)]
            .map(|(quick, software)| default.value(Scale { quick, software }).unwrap());
        assert_eq!(values, ["8,16", "4", "2", "1"]);
    }

    #[test]
    fn a_description_is_shown_and_never_parsed() {
        assert_eq!([Absent, Described("all"), Real(0.8)].map(|it| it.text()), ["", "all", "0.8"]);
        assert_eq!(Described("all").value(Scale::default()), None);
    }
}
