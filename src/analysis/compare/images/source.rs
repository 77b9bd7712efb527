//! One image file: its pixels, and whatever else decides how it looks.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, bail};
use exr::meta::MetaData;
use exr::prelude::{ReadChannels, ReadLayers};
use image::{DynamicImage, ImageFormat, Rgb32FImage};

use super::pair::MAX_PIXELS;
use crate::base::{files, host};
use crate::input::picture::{self, Animation, DAMAGED};
use crate::input::{self};

const DECODED: [ImageFormat; 4] =
    [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::OpenExr];

/// What matters beside the pixels, by name.
type Properties = BTreeMap<String, Property>;

#[derive(PartialEq)]
pub(crate) enum Property {
    Value(String),
    Hash(String),
}

pub(crate) struct Source {
    pub bytes: Vec<u8>,
    /// Absent for a format that is not decoded.
    pub format: Option<ImageFormat>,
}

impl Source {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let bytes = input::read_bytes(path)?;
        let (actual, named) = (image::guess_format(&bytes).ok(), ImageFormat::from_path(path).ok());
        if bytes.starts_with(b"version https://git-lfs") {
            bail!("it is a Git LFS pointer, not the image; run git lfs pull");
        }
        if actual.is_none() && named.is_some_and(|format| DECODED.contains(&format)) {
            bail!("it does not begin as a .{} file does", files::extension(path));
        }
        Ok(Self { bytes, format: actual.filter(|format| DECODED.contains(format)) })
    }

    pub(crate) fn animation(&self) -> Result<Option<Animation<'_>>> {
        self.format.map_or(Ok(None), |format| picture::animation(&self.bytes, format))
    }

    pub(crate) fn decode(&self) -> Result<(DynamicImage, Properties)> {
        let format = self.format.context("its format is not decoded")?;
        let mut properties = Properties::new();
        if format == ImageFormat::OpenExr
            && let Some(grey) = read_exr(&self.bytes, &mut properties)?
        {
            return Ok((grey, properties));
        }
        let picture = picture::decode(&self.bytes, format, MAX_PIXELS)?;
        if let Some(mut profile) = picture.icc_profile {
            // Its date and its checksum differ each time that a library makes the same profile.
            for field in [24..36, 84..100] {
                profile.get_mut(field).unwrap_or_default().fill(0);
            }
            properties.insert("colour profile".to_owned(), Property::Hash(files::hash(&profile)));
        }
        if format == ImageFormat::Png {
            read_png(&self.bytes, &mut properties)?;
        }
        Ok((picture.image, properties))
    }
}

fn hash_of(value: impl std::fmt::Debug) -> Property {
    Property::Hash(files::hash(format!("{value:?}").as_bytes()))
}

fn read_png(bytes: &[u8], properties: &mut Properties) -> Result<()> {
    let reader = png::Decoder::new(Cursor::new(bytes)).read_info().context(DAMAGED)?;
    let info = reader.info();
    // An sRGB chunk overrides these two, and says what viewers assume anyway.
    let gamma = info.gama_chunk.filter(|_| info.srgb.is_none());
    let primaries = info.chrm_chunk.filter(|_| info.srgb.is_none());
    let found = [
        ("gamma", gamma.map(|gamma| Property::Value(gamma.into_value().to_string()))),
        ("chromaticity", primaries.map(hash_of)),
        ("colour space (cICP)", info.coding_independent_code_points.map(hash_of)),
    ];
    properties
        .extend(found.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    Ok(())
}

/// The `image` crate reads only the first layer's R, G, B and A, so every other channel becomes a
/// property. Gives the first channel in grey, if the file has no colours for that crate to read.
fn read_exr(bytes: &[u8], properties: &mut Properties) -> Result<Option<DynamicImage>> {
    let headers = MetaData::read_from_buffered(bytes, false).context(DAMAGED)?.headers;
    let names = |layer: usize| headers[layer].channels.list.iter().map(|it| it.name.to_string());
    let has_colours =
        |&layer: &usize| ["R", "G", "B"].iter().all(|c| names(layer).any(|n| n == *c));
    let coloured = (0..headers.len()).find(has_colours);
    let is_shown = |layer: usize, index: usize, name: &str| match coloured {
        Some(shown) => layer == shown && ["R", "G", "B", "A"].contains(&name),
        None => (layer, index) == (0, 0),
    };
    let mut samples = 0.0;
    for header in &headers {
        let size = header.layer_size;
        let pixels = picture::check_size(size.width(), size.height(), MAX_PIXELS)?;
        samples += pixels as f64 * header.channels.list.len() as f64;
        let primaries = header.shared_attributes.chromaticities;
        properties.extend(primaries.map(|it| ("chromaticity".to_owned(), hash_of(it))));
    }
    if coloured.is_some() && headers.len() == 1 && names(0).all(|name| is_shown(0, 0, &name)) {
        return Ok(None);
    }
    host::require_memory(16.0 * samples)?;
    let reader = exr::prelude::read().no_deep_data().largest_resolution_level().all_channels();
    let file = reader.all_layers().all_attributes().from_buffered(Cursor::new(bytes));
    let mut grey = None;
    for (place, layer) in file.context(DAMAGED)?.layer_data.iter().enumerate() {
        for (index, channel) in layer.channel_data.list.iter().enumerate() {
            let (name, samples) = (channel.name.to_string(), &channel.sample_data);
            if !is_shown(place, index, &name) {
                let prefix = layer.attributes.layer_name.as_ref().map(|name| format!("{name}."));
                let bits =
                    samples.values().map(|sample| [sample.to_f32().to_bits(), sample.to_u32()]);
                let hash = files::hash(bytemuck::cast_slice(&bits.collect::<Vec<_>>()));
                let name = format!("channel {}{name}", prefix.unwrap_or_default());
                properties.insert(name, Property::Hash(hash));
            } else if coloured.is_none() {
                let values = samples.values_as_f32().flat_map(|value| [value; 3]).collect();
                let [width, height] = [layer.size.width(), layer.size.height()].map(|n| n as u32);
                grey = Some(Rgb32FImage::from_vec(width, height, values).context(DAMAGED)?.into());
            }
        }
    }
    Ok(grey)
}

/// Each property that differs, in words.
pub(crate) fn differences([before, after]: [&Properties; 2]) -> Vec<String> {
    let added = after.keys().filter(|name| !before.contains_key(*name));
    let describe = |name: &String| match (before.get(name), after.get(name)) {
        (old, new) if old == new => None,
        (Some(Property::Value(old)), Some(Property::Value(new))) => {
            Some(format!("{name} went from {old} to {new}"))
        }
        (None, _) => Some(format!("{name} was added")),
        (_, None) => Some(format!("{name} was removed")),
        _ => Some(format!("{name} changed")),
    };
    before.keys().chain(added).filter_map(describe).collect()
}
