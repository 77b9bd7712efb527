//! Parameter values, and the key that identifies a case.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// One parameter's value. Numbers compare by value, so `2` and `2.0` are the same parameter.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Int(i64),
    Float(f64),
    Bool(bool),
    Text(String),
    List(Vec<Value>),
}

impl Value {
    /// A number where the text is one, else the text.
    pub(crate) fn parse(text: &str) -> Self {
        match (text.parse(), text.parse::<f64>()) {
            (Ok(int), _) => Self::Int(int),
            (_, Ok(float)) if float.is_finite() => Self::Float(float),
            _ => Self::Text(text.to_owned()),
        }
    }

    pub(crate) fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(int) => Some(*int as f64),
            Self::Float(float) => Some(*float),
            _ => None,
        }
    }

    fn rank(&self) -> (u8, f64, i64, (&str, &[Value])) {
        match self {
            Self::Int(int) => (0, *int as f64, *int, ("", &[])),
            Self::Float(float) => (0, float + 0.0, *float as i64, ("", &[])),
            Self::Bool(flag) => (1, 0.0, i64::from(*flag), ("", &[])),
            Self::Text(text) => (2, 0.0, 0, (text, &[])),
            Self::List(items) => (3, 0.0, 0, ("", items)),
        }
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        let (a, b) = (self.rank(), other.rank());
        a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then_with(|| (a.2, a.3).cmp(&(b.2, b.3)))
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let (kind, float, int, text) = self.rank();
        (kind, float.to_bits(), int, text).hash(state);
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(int) => int.fmt(f),
            Self::Float(float) => float.fmt(f),
            Self::Bool(flag) => flag.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::List(items) => {
                write!(f, "[{}]", Vec::from_iter(items.iter().map(Self::to_string)).join(","))
            }
        }
    }
}

macro_rules! value_from {
    ($($source:ty => |$x:ident| $value:expr),* $(,)?) => {
        $(impl From<$source> for Value {
            fn from($x: $source) -> Self {
                $value
            }
        })*
    };
}

value_from! {
    i64 => |x| Self::Int(x),
    i32 => |x| Self::Int(x.into()),
    u32 => |x| Self::Int(x.into()),
    u64 => |x| Self::Int(x as i64),
    usize => |x| Self::Int(x as i64),
    f64 => |x| Self::Float(x),
    bool => |x| Self::Bool(x),
    &str => |x| Self::Text(x.to_owned()),
    String => |x| Self::Text(x),
}

pub(crate) type Params = IndexMap<String, Value>;

/// The second, which no spec can declare, is for a spec that has a parameter of the first name.
const KERNEL_PARAMETERS: [&str; 2] = ["kernel", "kernel name"];

/// What identifies a case across runs. The order of the parameters does not matter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CaseKey {
    pub workload: String,
    pub params: Params,
    pub variant: String,
}

impl CaseKey {
    pub fn new(workload: &str, variant: &str) -> Self {
        Self { workload: workload.to_owned(), params: Params::new(), variant: variant.to_owned() }
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.params.insert(name.to_owned(), value.into());
        self
    }

    /// Puts the name of a user's kernel first among the parameters.
    pub(crate) fn name_kernel(&mut self, name: &str) {
        let parameter = KERNEL_PARAMETERS[usize::from(self.params.contains_key("kernel"))];
        self.params.shift_insert(0, parameter.to_owned(), name.into());
    }

    /// The parameter that [`CaseKey::name_kernel`] added.
    pub(crate) fn kernel(&self) -> Option<(&'static str, &Value)> {
        KERNEL_PARAMETERS.into_iter().rev().find_map(|name| Some((name, self.params.get(name)?)))
    }

    /// The parameters other than the one that [`CaseKey::name_kernel`] added.
    pub(crate) fn settings(&self) -> impl Iterator<Item = (&String, &Value)> {
        let name = self.kernel().map(|(name, _)| name);
        self.params.iter().filter(move |(parameter, _)| Some(parameter.as_str()) != name)
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.params.get(name)?.as_f64()
    }

    /// A parameter that is a size or a count. Keys also come from files, so it may be absent.
    pub fn size(&self, name: &str) -> Result<usize> {
        match self.params.get(name) {
            Some(Value::Int(int)) => usize::try_from(*int).ok(),
            _ => None,
        }
        .with_context(|| format!("the case \"{self}\" has no whole-number parameter {name}"))
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        match self.params.get(name) {
            Some(Value::Text(text)) => Some(text.as_str()),
            _ => None,
        }
        .with_context(|| format!("the case \"{self}\" has no text parameter {name}"))
    }
}

impl Hash for CaseKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let hash_entry = |entry| {
            let mut hasher = std::hash::DefaultHasher::new();
            Hash::hash(&entry, &mut hasher);
            hasher.finish()
        };
        let params = self.params.iter().map(hash_entry).fold(0, u64::wrapping_add);
        (&self.workload, params, &self.variant).hash(state);
    }
}

/// The case's name, such as `knn n=4096 d=64 k=15 gpu`.
impl fmt::Display for CaseKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.workload)?;
        for (name, value) in &self.params {
            write!(f, " {name}={value}")?;
        }
        if self.variant.is_empty() { Ok(()) } else { write!(f, " {}", self.variant) }
    }
}
