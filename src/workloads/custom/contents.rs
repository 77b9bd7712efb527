//! What one binding holds in one configuration.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use minijinja::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

use super::expression::{Expression, Location};
use super::layout::{BufferLayout, Number, Numbers};
use super::spec::{Binding, DataFile, Fill, Spec};
use crate::base::{files, host, units};
use crate::input::{Array, Values};
use crate::skip;

/// Keeps the latest few values, since neighbouring configurations mostly share their data.
pub(crate) struct LruCache<T>(IndexMap<String, Arc<T>>);

impl<T> Default for LruCache<T> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<T> LruCache<T> {
    pub(crate) fn get(&mut self, key: String, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let value = self.0.shift_remove(&key).map_or_else(|| make().map(Arc::new), Ok)?;
        self.0.insert(key, Arc::clone(&value));
        Ok(value)
    }

    pub(crate) fn keep(&mut self, latest: usize) {
        self.0.drain(..self.0.len().saturating_sub(latest));
    }
}

pub(crate) struct Bytes {
    pub bytes: Vec<u8>,
    pub hash: String,
}

pub(crate) struct Contents {
    pub layout: BufferLayout,
    pub shape: Vec<usize>,
    pub count: usize,
    pub byte_count: usize,
    /// Absent for a plain output.
    pub initial: Option<Arc<Bytes>>,
    pub expected: Option<Arc<Bytes>>,
}

impl Contents {
    pub(crate) fn numbers<'a>(&'a self, bytes: &'a [u8]) -> Numbers<'a> {
        Numbers { layout: &self.layout, bytes, count: self.count }
    }
}

/// A [`Fill`] with its expressions worked out.
#[derive(Debug)]
enum ResolvedFill {
    Random { seed: u64, range: Vec<f64> },
    Index,
    Repeat(Vec<f64>),
    File(PathBuf),
}

/// Makes contents, and remembers the latest.
pub(crate) struct InputCache {
    seed: u64,
    max_bytes: u64,
    arrays: LruCache<Array>,
    array_keys: LruCache<u128>,
    packed: LruCache<Bytes>,
}

impl InputCache {
    pub(crate) fn new(seed: u64, max_bytes: u64) -> Self {
        Self {
            seed,
            max_bytes,
            arrays: LruCache::default(),
            array_keys: LruCache::default(),
            packed: LruCache::default(),
        }
    }

    /// Forgets all but about what one configuration needs.
    pub(crate) fn tidy(&mut self, spec: &Spec) {
        self.arrays.keep(2 * spec.bindings.len());
        self.packed.keep(2 * spec.bindings.len());
    }

    fn array(&mut self, path: &Path, place: &Location) -> Result<Arc<Array>> {
        let array = self.arrays.get(format!("{path:?}"), || Array::read(path, None));
        array.map_err(|error| place.error(format_args!("{error:#}")))
    }

    fn fill_rule(
        &self,
        spec: &Spec,
        name: &str,
        scope: &Value,
    ) -> Result<Option<(ResolvedFill, Location)>> {
        let binding = &spec.bindings[name];
        let numbers = |all: &[Expression]| -> Result<Vec<_>> {
            all.iter().map(|expression| expression.number(scope)).collect()
        };
        let place = || binding.place.clone();
        Ok(match &binding.fill {
            None => None,
            Some(Fill::Random(range)) => {
                let seed = xxh3_64_with_seed(name.as_bytes(), self.seed);
                Some((ResolvedFill::Random { seed, range: numbers(range)? }, place()))
            }
            Some(Fill::Index) => Some((ResolvedFill::Index, place())),
            Some(Fill::Constant(value)) => {
                Some((ResolvedFill::Repeat(vec![value.number(scope)?]), value.place.clone()))
            }
            Some(Fill::Values(values)) => {
                Some((ResolvedFill::Repeat(numbers(values)?), values[0].place.clone()))
            }
            Some(Fill::File(file)) => Some(from_file(file, spec, scope)?),
        })
    }

    /// A hash of the data that the spec gives a configuration, which no result holds. It does not
    /// depend on the shader, so an edit that stops reading an input leaves it as it was.
    pub(crate) fn key(&mut self, spec: &Spec, scope: &Value) -> u128 {
        let mut describe = |(name, binding): (&String, &Binding)| {
            let data = match self.fill_rule(spec, name, scope).ok()?? {
                (ResolvedFill::File(path), place) => {
                    let array = self.array(&path, &place).ok()?;
                    let key = self.array_keys.get(format!("{path:?}"), || match &array.values {
                        Values::F32(values) => Ok(xxh3_128(bytemuck::cast_slice(values))),
                        Values::F64(values) => Ok(xxh3_128(bytemuck::cast_slice(values))),
                    });
                    return Some(format!("array {}", key.ok()?));
                }
                (ResolvedFill::Random { seed, range }, _) => format!("random {seed} {range:?}"),
                (ResolvedFill::Index, _) => "index".to_owned(),
                (ResolvedFill::Repeat(values), _) => format!("values {values:?}"),
            };
            let sides = binding.shape.iter().filter_map(|side| side.number(scope).ok());
            Some(format!("{data} {}", sides.product::<f64>()))
        };
        let inputs =
            spec.bindings.iter().filter(|(_, binding)| binding.check || !binding.is_constant());
        let mut inputs: Vec<_> = inputs.filter_map(&mut describe).collect();
        inputs.sort();
        xxh3_128(inputs.join("\n").as_bytes())
    }

    pub(crate) fn contents(
        &mut self,
        spec: &Spec,
        name: &str,
        layout: BufferLayout,
        scope: &Value,
    ) -> Result<Contents> {
        let binding = &spec.bindings[name];
        let initial = self.fill_rule(spec, name, scope)?;
        let expected =
            binding.expected.as_ref().map(|file| from_file(file, spec, scope)).transpose()?;
        let shape = self.shape(binding, &layout, initial.iter().chain(&expected), scope)?;
        let count = count_of(&shape);
        let byte_count = layout.bytes(count);
        if byte_count as u64 > self.max_bytes {
            let [needed, most] =
                [byte_count as f64, self.max_bytes as f64].map(|size| units::quantity(size, "B"));
            skip!("{name} needs a buffer of {needed}; this adapter's limit is {most}");
        }
        let layout = layout.simplified();
        let mut pack = |(fill_rule, place): (ResolvedFill, Location)| {
            let array = if let ResolvedFill::File(path) = &fill_rule {
                Some(self.array(path, &place)?)
            } else {
                None
            };
            self.packed.get(format!("{fill_rule:?} {layout:?} {count} {byte_count}"), || {
                host::require_memory(2.0 * byte_count as f64)?;
                let mut bytes = vec![0; byte_count];
                let value = |index, number| fill_rule.value(array.as_deref(), index, number);
                layout.pack(&mut bytes, count, value).map_err(|error| place.error(error))?;
                let stored = |index| {
                    let (number, stored) =
                        Numbers { layout: &layout, bytes: &bytes, count }.get(index);
                    (value(index, number) != 0.0).then_some(stored)
                };
                let mut nonzero = (0..count).filter_map(stored).peekable();
                ensure!(
                    nonzero.peek().is_none() || nonzero.any(|stored| stored != 0.0),
                    place.error("its values are so small that all become 0; scale them up")
                );
                Ok(Bytes { hash: files::hash(&bytes), bytes })
            })
        };
        let (initial, expected) = (initial.map(&mut pack), expected.map(&mut pack));
        let (initial, expected) = (initial.transpose()?, expected.transpose()?);
        Ok(Contents { layout, shape, count, byte_count, initial, expected })
    }

    /// The shape that is written or implied. Everything that implies one must agree.
    fn shape<'r>(
        &mut self,
        binding: &Binding,
        layout: &BufferLayout,
        fill_rules: impl Iterator<Item = &'r (ResolvedFill, Location)>,
        scope: &Value,
    ) -> Result<Vec<usize>> {
        let mut shapes = Vec::new();
        if let Some(first) = binding.shape.first() {
            let sides = binding.shape.iter().map(|side| Ok(side.count(scope)? as usize));
            shapes.push((sides.collect::<Result<_>>()?, &first.place, "its shape"));
        }
        for (fill_rule, place) in fill_rules {
            if let ResolvedFill::File(path) = fill_rule {
                let array = self.array(path, place)?;
                let sides = array.shape.iter().copied().chain(array.complex.then_some(2));
                shapes.push((sides.collect(), place, "the file"));
            }
        }
        shapes.extend(
            layout.fixed_count().map(|count| (vec![count], &binding.place, "its WGSL type")),
        );
        if let Some(Fill::Values(values)) = &binding.fill {
            shapes.push((vec![values.len()], &values[0].place, "the list of values"));
        }
        let Some((shape, _, origin)) = shapes.first() else {
            return Err(binding.place.error("give its shape, such as shape = [\"n\", \"n\"]"));
        };
        let count = count_of(shape);
        for (other, place, other_origin) in &shapes {
            let other = count_of(other);
            ensure!(
                other == count,
                place.error(format_args!(
                    "{other_origin} has {other} numbers, but {origin} has {count}"
                ))
            );
        }
        Ok(shape.clone())
    }
}

fn from_file(file: &DataFile, spec: &Spec, scope: &Value) -> Result<(ResolvedFill, Location)> {
    Ok((ResolvedFill::File(file.path(spec, scope)?), file.place.clone()))
}

fn count_of(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}

impl ResolvedFill {
    fn value(&self, array: Option<&Array>, index: usize, number: Number) -> f64 {
        match (self, array.map(|array| &array.values)) {
            (Self::Random { seed, range }, _) => {
                let bits = xxh3_64(bytemuck::bytes_of(&[*seed, index as u64]));
                let usual = if number.is_float() { [-1.0, 1.0] } else { [0.0, 100.0] };
                let [low, high] = range[..].try_into().unwrap_or(usual);
                let value = low + (high - low) * (bits >> 11) as f64 / 2f64.powi(53);
                if number.is_float() { value } else { value.floor() }
            }
            (Self::Repeat(values), _) => values[index % values.len()],
            (Self::File(_), Some(Values::F32(values))) => values[index].into(),
            (Self::File(_), Some(Values::F64(values))) => values[index],
            _ => index as f64,
        }
    }
}
