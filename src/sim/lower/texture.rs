//! Loads, stores and queries of textures. A texture is memory, with its texels row after row.

use anyhow::{Context, Result, bail};
use wgpu::TextureViewDimension;
use wgpu::naga::{
    BinaryOperator, Expression, Handle, ImageDimension, ImageQuery, Scalar, ScalarKind, Span,
    TypeInner, VectorSize,
};

use super::Lowering;
use super::builder::Number;
use super::lanewise::lanewise;
use super::pointer::Pointer;
use crate::gpu::list::{Extent, Texture};
use crate::gpu::{self, number};

pub(super) struct Texel {
    /// To its bits, as one number or a vector of words.
    pub pointer: Pointer,
    channels: Vec<(usize, number::Number)>,
}

impl Lowering<'_> {
    pub(super) fn texture_of(&self, pointer: &Pointer) -> Result<Texture> {
        match self.resource_of(pointer).map(|resource| self.resources[resource].extent) {
            Some(Extent::Texture(texture)) => Ok(texture),
            _ => bail!("a texture is not bound"),
        }
    }

    pub(super) fn texel(
        &mut self,
        image: Handle<Expression>,
        coordinate: Handle<Expression>,
        layer: Option<Handle<Expression>>,
    ) -> Result<Texel> {
        let mut pointer = Pointer::clone(&*self.pointer(image)?);
        let texture = self.texture_of(&pointer)?;
        let (channels, bytes) = gpu::texel::channels(texture.format)?;
        let mut stride = bytes as u32;
        let indices =
            Vec::from_iter(self.value(coordinate)?.iter().copied().chain(self.optional(layer)?));
        for (axis, (index, length)) in indices.into_iter().zip(texture.size).enumerate() {
            pointer.address.path += if axis == 0 { "[" } else { ", " };
            self.add_index(&mut pointer.address, index, length, stride);
            stride = stride.wrapping_mul(length);
        }
        pointer.address.path.push(']');
        let scalar = match channels[0].1 {
            number::Number::F32 => Scalar::F32,
            _ => Scalar { kind: ScalarKind::Uint, width: bytes.min(4) as u8 },
        };
        pointer.ty = match bytes {
            8 => TypeInner::Vector { size: VectorSize::Bi, scalar },
            16 => TypeInner::Vector { size: VectorSize::Quad, scalar },
            _ => TypeInner::Scalar(scalar),
        };
        Ok(Texel { pointer, channels })
    }

    pub(super) fn load_texel(
        &mut self,
        mut texel: Texel,
        level: Option<Number>,
        ty: &TypeInner,
        span: Span,
    ) -> Result<Vec<Number>> {
        if let Some(level) = level.filter(|level| self.builder.value_of(level.words[0]) != Some(0))
        {
            texel.pointer.address.path += " at level ";
            self.add_index(&mut texel.pointer.address, level, 1, u32::MAX);
        }
        let (words, scalar) =
            (self.load(&texel.pointer, span)?, ty.scalar().context("a texel has no type")?);
        let channel = |index: usize| {
            let Some(&(offset, number)) = texel.channels.get(index) else {
                let any = self.builder.constant(scalar, 0);
                return self.builder.like(any, f64::from(index == 3));
            };
            let word = words[offset / 4];
            let value = move |[word]: [u32; 1]| {
                number.decode(&word.to_le_bytes()[offset % 4..][..number.bytes()])
            };
            let function = match scalar.kind {
                _ if scalar.width == 8 => {
                    return Number { scalar, words: [word.words[0], words[1].words[0]] };
                }
                ScalarKind::Float => lanewise(move |word| value(word) as f32),
                _ => lanewise(move |word| value(word) as i64 as u32),
            };
            self.builder.compute(function.costing(30), &[word], scalar)
        };
        Ok((0..ty.vector_size_and_scalar().and_then(|it| it.0).map_or(1, |size| size as usize))
            .map(channel)
            .collect())
    }

    pub(super) fn store_texel(
        &mut self,
        texel: &Texel,
        value: &[Number],
        span: Span,
    ) -> Result<()> {
        let mut words = self.zero(&texel.pointer.ty)?;
        for (&(offset, number), &channel) in texel.channels.iter().zip(value) {
            if number.bytes() == 8 {
                words = vec![channel.word(0), channel.word(1)];
                continue;
            }
            let kind = channel.scalar.kind;
            let placed = lanewise(move |[bits]: [u32; 1]| {
                let value = match kind {
                    ScalarKind::Float => f32::from_bits(bits).into(),
                    ScalarKind::Sint => f64::from(bits as i32),
                    _ => f64::from(bits),
                };
                let mut word = [0; 4];
                number.store(number.clamped(value), &mut word[offset % 4..][..number.bytes()]);
                u32::from_le_bytes(word)
            });
            let (placed, word) = (
                self.builder.compute(placed.costing(60), &[channel], Scalar::U32),
                &mut words[offset / 4],
            );
            *word =
                self.builder.binary(BinaryOperator::InclusiveOr, placed, *word).with(word.scalar);
        }
        self.store(&texel.pointer, &words, span)
    }

    pub(super) fn query_texture(
        &mut self,
        image: Handle<Expression>,
        query: ImageQuery,
    ) -> Result<Vec<Number>> {
        let pointer = self.pointer(image)?;
        let Texture { size, dimension, .. } = self.texture_of(&pointer)?;
        let answers = match (query, &pointer.ty) {
            (ImageQuery::Size { .. }, TypeInner::Image { dim: ImageDimension::D1, .. }) => {
                &size[..1]
            }
            (ImageQuery::Size { .. }, TypeInner::Image { dim: ImageDimension::D3, .. }) => &size,
            (ImageQuery::Size { .. }, _) => &size[..2],
            (ImageQuery::NumLayers, _) if dimension == TextureViewDimension::CubeArray => {
                &[size[2] / 6]
            }
            (ImageQuery::NumLayers, _) => &size[2..],
            (ImageQuery::NumLevels | ImageQuery::NumSamples, _) => &[1],
        };
        Ok(answers.iter().map(|answer| self.builder.unsigned(*answer)).collect())
    }
}
