//! Where a binding's numbers come from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use image::ImageFormat;
use minijinja::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{BufferLayout, Number};
use crate::gpu::number::srgb_to_linear;
use crate::input::records::Fields;
use crate::input::{self, Array, Values, picture};
use crate::workloads::custom::expression::{Expression, Location};
use crate::workloads::custom::spec::{Fill, Spec};

const MAX_PIXELS: u64 = 1 << 28;

/// A [`Fill`] with its expressions worked out.
#[derive(Debug)]
pub(super) enum Source {
    Random { seed: u64, range: Vec<f64> },
    Index,
    Repeat(Vec<f64>),
    File(PathBuf),
}

/// What a file holds.
pub(super) struct Loaded {
    pub array: Array,
    /// Those of a structured array.
    pub fields: Fields,
    /// For a picture, the integer that stands for 1 in it, or 1 if it holds floats.
    pub white: Option<f64>,
}

impl Source {
    pub(super) fn of(
        fill: &Fill,
        name: &str,
        place: &Location,
        spec: &Spec,
        scope: &Value,
        seed: u64,
    ) -> Result<(Self, Location)> {
        let numbers = |all: &[Expression]| -> Result<Vec<_>> {
            all.iter().map(|expression| expression.number(scope)).collect()
        };
        Ok(match fill {
            Fill::Random(range) => {
                let seed = xxh3_64_with_seed(name.as_bytes(), seed);
                (Self::Random { seed, range: numbers(range)? }, place.clone())
            }
            Fill::Index => (Self::Index, place.clone()),
            Fill::Constant(value) => {
                (Self::Repeat(vec![value.number(scope)?]), value.place.clone())
            }
            Fill::Values(values) => (Self::Repeat(numbers(values)?), values[0].place.clone()),
            Fill::File(file) => (Self::File(file.path(spec, scope)?), file.place.clone()),
        })
    }

    pub(super) fn value(&self, file: Option<&Loaded>, index: usize, number: Number) -> f64 {
        match (self, file) {
            (Self::Random { seed, range }, _) => {
                let bits = xxh3_64(bytemuck::bytes_of(&[*seed, index as u64]));
                let [low, high] = range[..].try_into().unwrap_or(number.usual_range());
                let value = low + (high - low) * (bits >> 11) as f64 / 2f64.powi(53);
                if number.is_float() { value } else { value.floor() }
            }
            (Self::Repeat(values), _) => values[index % values.len()],
            (Self::File(_), Some(file)) => file.value(index, number),
            _ => index as f64,
        }
    }
}

impl Loaded {
    /// A picture gets `channels`, or else keeps its own.
    pub(super) fn read(path: &Path, channels: Option<usize>) -> Result<Self> {
        let Ok(format) = ImageFormat::from_path(path) else {
            let (array, fields) = Array::read_with_fields(path)?;
            return Ok(Self { array, fields, white: None });
        };
        let read = || {
            let bytes = input::read_bytes(path)?;
            let image =
                picture::decode(&bytes, image::guess_format(&bytes).unwrap_or(format), MAX_PIXELS)?
                    .image;
            let (own, pixels) =
                (image.color().channel_count(), image.width() as usize * image.height() as usize);
            let channels = channels.unwrap_or(own.into());
            ensure!(channels <= 4, "a picture has at most 4 channels, not {channels}");
            crate::base::host::require_memory(32.0 * pixels as f64)?;
            let values = match (channels, own) {
                (1, _) => image.to_luma32f().into_raw(),
                (2, 2) => image.to_luma_alpha32f().into_raw(),
                _ => image
                    .to_rgba32f()
                    .pixels()
                    .flat_map(|pixel| pixel.0.into_iter().take(channels))
                    .collect(),
            };
            let white =
                [255.0, 65535.0].get(usize::from(image.color().bytes_per_pixel() / own) - 1);
            let shape = vec![image.height() as usize, image.width() as usize, channels];
            let array = Array { shape, complex: false, values: Values::F32(values) };
            anyhow::Ok(Self { array, fields: Fields::new(), white: Some(*white.unwrap_or(&1.0)) })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// A picture's stored values go into a texture or a buffer as they are.
    fn value(&self, index: usize, number: Number) -> f64 {
        let value = match &self.array.values {
            Values::F32(values) => values[index].into(),
            Values::F64(values) => values[index],
        };
        match self.white {
            Some(white) if !number.is_float() => (value * white).round(),
            Some(white) if number == Number::Srgb8 && white > 1.0 => srgb_to_linear(value),
            _ => value,
        }
    }

    /// Which of a record's numbers go to those of the layout's element, where the fields have the
    /// names of its members. Other fields, such as padding, are then left out.
    pub(super) fn columns(&self, layout: &BufferLayout) -> Result<Option<Vec<usize>>> {
        let members = layout.members();
        let has = |name: &str| self.fields.iter().any(|(field, _)| field == name);
        if !members.keys().any(|name| has(name)) {
            return Ok(None);
        }
        let mut columns = Vec::new();
        for (name, numbers) in members {
            let before = self.fields.iter().take_while(|(field, _)| field != name);
            let start: usize = before.map(|(_, count)| count).sum();
            let count =
                self.fields.iter().find(|(field, _)| field == name).map_or(0, |(_, count)| *count);
            let wanted = numbers.len();
            ensure!(
                count == wanted,
                "the shader's {name} has {wanted} numbers, and the file's has {count}"
            );
            columns.extend(start..start + count);
        }
        Ok(Some(columns))
    }
}
