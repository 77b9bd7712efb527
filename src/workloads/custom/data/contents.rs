//! What one binding holds in one configuration.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use minijinja::Value;
use xxhash_rust::xxh3::xxh3_128;

use super::fill::{Loaded, Source};
use super::pack::{Opened, count_of, shape_of};
use super::texture::{self, TextureUse};
use super::{BufferLayout, Numbers};
use crate::base::units;
use crate::gpu::list::Texture;
use crate::input::Values;
use crate::skip;
use crate::workloads::custom::command::Arrays;
use crate::workloads::custom::expression::Location;
use crate::workloads::custom::lru::LruCache;
use crate::workloads::custom::spec::{Binding, Fill, STEP, Spec};

/// Smaller contents are made again sooner than they would push larger ones out of the cache.
const MIN_CACHED_NUMBERS: usize = 1024;

pub(crate) struct Bytes {
    pub bytes: Vec<u8>,
    pub hash: String,
}

pub(crate) struct Contents {
    pub layout: BufferLayout,
    /// The layout with the shader's own elements and names.
    pub declared: BufferLayout,
    pub shape: Vec<usize>,
    pub count: usize,
    pub byte_count: usize,
    pub texture: Option<Texture>,
    /// Whether a file gave it as a structured array.
    pub is_structured: bool,
    /// Absent for a plain output.
    pub initial: Option<Arc<Bytes>>,
    pub expected: Option<Arc<Bytes>>,
}

impl Contents {
    pub(crate) fn numbers<'a>(&'a self, bytes: &'a [u8]) -> Numbers<'a> {
        Numbers { layout: &self.layout, bytes, count: self.count }
    }

    /// Equal for contents that start with the same array.
    pub(crate) fn identity(&self) -> String {
        let hash = self.initial.as_ref().map(|initial| &initial.hash);
        format!(
            "{hash:?} {:?} {:?} {:?} {}",
            self.shape,
            self.layout,
            self.texture.map(|it| it.format),
            self.is_structured
        )
    }
}

/// What the shaders make of a binding.
#[derive(Clone, Debug)]
pub(crate) enum Storage {
    Buffer(BufferLayout),
    Texture(TextureUse),
}

pub(crate) struct Request<'a> {
    pub spec: &'a Spec,
    pub name: &'a str,
    pub binding: &'a Binding,
    pub storage: &'a Storage,
    pub scope: &'a Value,
    /// What commands wrote for it, each with the command's place.
    pub input: Option<(&'a PathBuf, &'a Location)>,
    pub expected: Option<(&'a PathBuf, &'a Location)>,
}

/// Makes contents, and remembers the latest.
pub(crate) struct InputCache {
    seed: u64,
    max_bytes: u64,
    files: LruCache<Loaded>,
    array_keys: LruCache<u128>,
    packed: LruCache<Bytes>,
}

impl InputCache {
    pub(crate) fn new(seed: u64, max_bytes: u64) -> Self {
        let (files, array_keys, packed) = Default::default();
        Self { seed, max_bytes, files, array_keys, packed }
    }

    /// Forgets all but about what a configuration with this many bindings needs.
    pub(crate) fn tidy(&mut self, bindings: usize) {
        self.files.keep(2 * bindings);
        self.packed.keep(2 * bindings);
    }

    fn file(&mut self, path: &Path, channels: Option<usize>) -> Result<Arc<Loaded>> {
        let channels = channels.filter(|_| image::ImageFormat::from_path(path).is_ok());
        self.files.get(format!("{path:?} {channels:?}"), || Loaded::read(path, channels))
    }

    /// A hash of the data that the spec gives a configuration, which no result holds. It does not
    /// depend on the shader, so an edit that stops reading an input leaves it as it was.
    pub(crate) fn key(&mut self, spec: &Spec, scope: &Value, made: &Arrays) -> u128 {
        let scope = &minijinja::value::merge_maps([Value::from_iter([(STEP, 0)]), scope.clone()]);
        let given = spec.bindings.iter().filter(|(_, binding)| binding.is_part_of_problem());
        let given = given.filter_map(|(name, binding)| {
            let source =
                Source::of(binding.fill.as_ref()?, name, &binding.place, spec, scope, self.seed);
            let sides = binding.shape.iter().filter_map(|side| side.number(scope).ok());
            Some((source.ok()?.0, sides.product::<f64>()))
        });
        let sources: Vec<_> =
            given.chain(made.values().map(|path| (Source::File(path.clone()), 1.0))).collect();
        let describe = |(source, count): (Source, f64)| {
            Some(match source {
                Source::File(path) => {
                    let file = self.file(&path, None).ok()?;
                    let key =
                        self.array_keys.get(format!("{path:?}"), || match &file.array.values {
                            Values::F32(values) => Ok(xxh3_128(bytemuck::cast_slice(values))),
                            Values::F64(values) => Ok(xxh3_128(bytemuck::cast_slice(values))),
                        });
                    format!("array {}", key.ok()?)
                }
                Source::Random { seed, range } => format!("random {seed} {range:?} {count}"),
                Source::Index => format!("index {count}"),
                Source::Repeat(values) => format!("values {values:?} {count}"),
            })
        };
        let mut inputs: Vec<_> = sources.into_iter().filter_map(describe).collect();
        inputs.sort();
        xxh3_128(inputs.join("\n").as_bytes())
    }

    pub(crate) fn contents(&mut self, request: &Request<'_>) -> Result<Contents> {
        let Request { spec, name, binding, storage, scope, .. } = *request;
        let fail = |error: anyhow::Error| binding.place.error(format_args!("{error:#}"));
        let from =
            |(path, place): (&PathBuf, &Location)| (Source::File(path.clone()), place.clone());
        let own = |fill: &Fill| Source::of(fill, name, &binding.place, spec, scope, self.seed);
        let initial = binding.fill.as_ref().map(own).transpose()?.or(request.input.map(from));
        let expected = binding.expected.clone().map(|file| own(&Fill::File(file))).transpose()?;
        let expected = expected.or(request.expected.map(from));
        let written: Vec<_> = binding
            .shape
            .iter()
            .map(|side| Ok(side.count(scope)? as usize))
            .collect::<Result<_>>()?;

        let (mut format, mut channels) =
            (None, written.get(2).copied().or((written.len() == 2).then_some(1)));
        if let Storage::Texture(usage) = storage {
            format = usage.stated_format(binding.format).map_err(fail)?;
            channels = format.map(texture::channels_of).or(channels).or(Some(4));
        }
        let mut open = |(source, place): (Source, Location)| {
            let file = if let Source::File(path) = &source {
                Some(self.file(path, channels))
            } else {
                None
            };
            let file = file.transpose().map_err(|error| place.error(format_args!("{error:#}")))?;
            let columns = match (&file, storage) {
                (Some(file), Storage::Buffer(layout)) => {
                    file.columns(layout).map_err(|error| place.error(error))?
                }
                _ => None,
            };
            anyhow::Ok(Opened { source, place, file, columns })
        };
        let (initial, expected) =
            (initial.map(&mut open).transpose()?, expected.map(&mut open).transpose()?);
        let opened = || initial.iter().chain(&expected);
        let shape = shape_of(request, written, opened())?;
        let (declared, texture) = match storage {
            Storage::Buffer(layout) => (layout.clone(), None),
            Storage::Texture(usage) => {
                let is_8_bit = opened()
                    .any(|it| it.file.as_ref().is_some_and(|file| file.white == Some(255.0)));
                texture_of(usage, format, &shape, is_8_bit).map_err(fail)?
            }
        };
        let count = count_of(&shape);
        let byte_count = texture.map_or(declared.bytes(count), |texture| texture.bytes() as usize);
        if texture.is_none() && byte_count as u64 > self.max_bytes {
            let [needed, most] =
                [byte_count as f64, self.max_bytes as f64].map(|size| units::quantity(size, "B"));
            skip!("{name} needs a buffer of {needed}; this adapter's limit is {most}");
        }
        let layout = declared.clone().simplified();
        let mut pack = |opened: &Opened, is_expected: bool| {
            let make = || opened.pack(&layout, count, byte_count, is_expected);
            let Opened { source, columns, .. } = opened;
            match count < MIN_CACHED_NUMBERS {
                true => make().map(Arc::new),
                false => self.packed.get(
                    format!(
                        "{source:?} {columns:?} {layout:?} {shape:?} {byte_count} {is_expected}"
                    ),
                    make,
                ),
            }
        };
        Ok(Contents {
            is_structured: opened()
                .any(|it| it.file.as_ref().is_some_and(|file| !file.fields.is_empty())),
            initial: initial.as_ref().map(|initial| pack(initial, false)).transpose()?,
            expected: expected.as_ref().map(|expected| pack(expected, true)).transpose()?,
            layout,
            declared,
            shape,
            count,
            byte_count,
            texture,
        })
    }
}

fn texture_of(
    usage: &TextureUse,
    stated: Option<wgpu::TextureFormat>,
    shape: &[usize],
    is_8_bit: bool,
) -> Result<(BufferLayout, Option<Texture>)> {
    let channels = usage.channels_in(shape);
    let format = match texture::default_format(usage.sample_type(), channels) {
        Some(wgpu::TextureFormat::Rgba32Float) if is_8_bit => Some(wgpu::TextureFormat::Rgba8Unorm),
        format => format,
    };
    let format = stated
        .or(format)
        .with_context(|| format!("no texture has {channels} channels; give it 1, 2 or 4"))?;
    let layout = texture::layout_of(format)?;
    let texture = usage.texture(format, shape, layout.element[0].number.poison())?;
    Ok((layout, Some(texture)))
}
