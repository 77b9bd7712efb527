//! A texture's format and size, from its shader, its spec and its data.

use anyhow::{Result, bail, ensure};
use wgpu::{TextureFormat, TextureSampleType, TextureViewDimension};

use super::BufferLayout;
use crate::gpu::list::Texture;
use crate::gpu::texel::{self, name_of};
use crate::shader::TextureClass;

/// How the passes of a configuration bind a texture.
#[derive(Clone, Debug)]
pub(crate) struct TextureUse {
    pub dimension: TextureViewDimension,
    pub classes: Vec<TextureClass>,
}

/// How many sides a shape has before the channels.
pub(crate) fn sides_of(dimension: TextureViewDimension) -> usize {
    match dimension {
        TextureViewDimension::D1 => 1,
        TextureViewDimension::D2 => 2,
        _ => 3,
    }
}

pub(crate) fn channels_of(format: TextureFormat) -> usize {
    format.components().into()
}

/// The format that holds any numbers of a sampled texture with this many channels.
pub(crate) fn default_format(
    sample_type: TextureSampleType,
    channels: usize,
) -> Option<TextureFormat> {
    let suffix = match sample_type {
        TextureSampleType::Depth => return Some(TextureFormat::Depth16Unorm),
        TextureSampleType::Float { .. } => "float",
        TextureSampleType::Sint => "sint",
        TextureSampleType::Uint => "uint",
    };
    serde_json::from_value(format!("{}32{suffix}", "rgba".get(..channels)?).into()).ok()
}

pub(super) fn layout_of(format: TextureFormat) -> Result<BufferLayout> {
    texel::channels(format)
        .map(|(channels, bytes)| BufferLayout::of_texel(channels.into_iter(), bytes))
}

impl TextureUse {
    /// The format that the spec or a storage texture's type gives, which all must agree with.
    pub(super) fn stated_format(
        &self,
        given: Option<TextureFormat>,
    ) -> Result<Option<TextureFormat>> {
        let mut formats = self.classes.iter().filter_map(|class| match class {
            TextureClass::Storage { format, .. } => *format,
            TextureClass::Sampled(_) => None,
        });
        let first = given.or_else(|| formats.next());
        if let Some((first, other)) = first.zip(formats.find(|other| Some(*other) != first)) {
            bail!("its format is {}, but a shader stores it as {}", name_of(first), name_of(other));
        }
        Ok(first)
    }

    pub(super) fn sample_type(&self) -> TextureSampleType {
        let sampled = |class: &TextureClass| {
            if let TextureClass::Sampled(ty) = class { Some(*ty) } else { None }
        };
        self.classes.iter().find_map(sampled).unwrap_or_default()
    }

    /// The channels that a shape has, where its format is not known yet.
    pub(super) fn channels_in(&self, shape: &[usize]) -> usize {
        shape.get(sides_of(self.dimension)).copied().unwrap_or(1)
    }

    pub(super) fn texture(
        &self,
        format: TextureFormat,
        shape: &[usize],
        poison: u8,
    ) -> Result<Texture> {
        let (sides, channels) = (sides_of(self.dimension), channels_of(format));
        let wanted = ["width", "height, width", "depth or layers, height, width"][sides - 1];
        ensure!(
            (sides..=sides + 1).contains(&shape.len()) && self.channels_in(shape) == channels,
            "a texture of the format {} has the shape [{wanted}, {channels}], not {shape:?}",
            name_of(format)
        );
        let is_float =
            |ty| matches!(ty, TextureSampleType::Float { .. } | TextureSampleType::Depth);
        let (wanted, held) =
            (self.sample_type(), format.sample_type(None, None).unwrap_or_default());
        let is_sampled = self.classes.iter().any(|class| matches!(class, TextureClass::Sampled(_)));
        ensure!(
            !is_sampled
                || wanted == held
                || wanted != TextureSampleType::Depth && is_float(wanted) && is_float(held),
            "the shader cannot read the format {} as this type of texture",
            name_of(format)
        );
        let mut size = [1; 3];
        size.iter_mut()
            .zip(shape[..sides].iter().rev())
            .for_each(|(to, side)| *to = (*side).try_into().unwrap_or(u32::MAX));
        let is_storage =
            self.classes.iter().any(|class| matches!(class, TextureClass::Storage { .. }));
        Ok(Texture { size, dimension: self.dimension, format, is_storage, poison })
    }
}
