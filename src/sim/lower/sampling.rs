//! Sampling and gathering, from a texture's only mip level.

use anyhow::{Context, Result, bail};
use wgpu::naga::{Expression, Handle, Scalar, ScalarKind};
use wgpu::{AddressMode, CompareFunction, FilterMode, TextureViewDimension};

use super::Lowering;
use super::builder::Number;
use crate::gpu::list::{Extent, Sampler, Texture};
use crate::gpu::{self, number};
use crate::sim::program::{Function, Meaning, Place};

type Colour = [f64; 4];

struct Sampling {
    texture: Texture,
    sampler: Sampler,
    channels: Vec<(usize, number::Number)>,
    texel_bytes: usize,
    /// The channel whose four texels are wanted unfiltered.
    gather: Option<usize>,
}

/// What one lane asks for.
struct Request {
    coordinate: [f64; 3],
    offset: [f64; 3],
    layer: f64,
    reference: Option<f64>,
}

/// For each face of a cube, its axis and those of its columns and rows, each with a sign.
const FACES: [[(usize, f64); 3]; 6] = [
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, -1.0), (2, 1.0), (1, -1.0)],
    [(1, 1.0), (0, 1.0), (2, 1.0)],
    [(1, -1.0), (0, 1.0), (2, -1.0)],
    [(2, 1.0), (0, 1.0), (1, -1.0)],
    [(2, -1.0), (0, -1.0), (1, -1.0)],
];

/// The face that a direction points at, and the place on it from 0 to 1.
fn face_of(direction: [f64; 3]) -> (usize, [f64; 3]) {
    let along = |(axis, sign): (usize, f64)| sign * direction[axis];
    let face =
        (0..6).max_by(|a, b| along(FACES[*a][0]).total_cmp(&along(FACES[*b][0]))).unwrap_or(0);
    let [depth, column, row] = FACES[face].map(along);
    (face, [0.5 * (column / depth + 1.0), 0.5 * (row / depth + 1.0), 0.0])
}

fn passes(function: CompareFunction, reference: f64, value: f64) -> bool {
    match function {
        CompareFunction::Never => false,
        CompareFunction::Less => reference < value,
        CompareFunction::Equal => reference == value,
        CompareFunction::LessEqual => reference <= value,
        CompareFunction::Greater => reference > value,
        CompareFunction::NotEqual => reference != value,
        CompareFunction::GreaterEqual => reference >= value,
        CompareFunction::Always => true,
    }
}

impl Sampling {
    /// Nothing on the border.
    fn wrapped(&self, index: f64, side: u32) -> Option<usize> {
        let (index, side) = (index as i64, i64::from(side));
        let inside = match self.sampler.address {
            AddressMode::ClampToEdge => index.clamp(0, side - 1),
            AddressMode::Repeat => index.rem_euclid(side),
            AddressMode::MirrorRepeat => {
                index.rem_euclid(2 * side).min(2 * side - 1 - index.rem_euclid(2 * side))
            }
            AddressMode::ClampToBorder => index,
        };
        (0..side).contains(&inside).then_some(inside as usize)
    }

    /// A texel off a cube's face is the nearest one of the next face.
    fn on_cube(&self, face: usize, texel: [f64; 3], layer: usize) -> [Option<usize>; 3] {
        let (side, mut direction) = (f64::from(self.texture.size[0]), [0.0; 3]);
        let place = [1.0, (2.0 * texel[0] + 1.0) / side - 1.0, (2.0 * texel[1] + 1.0) / side - 1.0];
        FACES[face]
            .iter()
            .zip(place)
            .for_each(|((axis, sign), value)| direction[*axis] = sign * value);
        let (face, place) = face_of(direction);
        let index = |axis: usize| ((place[axis] * side) as usize).min(side as usize - 1);
        [index(0), index(1), 6 * layer + face].map(Some)
    }

    fn colour(&self, bytes: &[u8], texel: [Option<usize>; 3]) -> Colour {
        let mut colour = [0.0, 0.0, 0.0, f64::from(self.channels.len() < 4)];
        if let [Some(x), Some(y), Some(z)] = texel {
            let [width, height, _] = self.texture.size.map(|side| side as usize);
            let texel = &bytes[((z * height + y) * width + x) * self.texel_bytes..];
            for (value, (offset, number)) in colour.iter_mut().zip(&self.channels) {
                *value = number.decode(&texel[*offset..][..number.bytes()]);
            }
        }
        colour
    }

    fn sample(&self, bytes: &[u8], request: &Request) -> Colour {
        use TextureViewDimension::{Cube, CubeArray, D1, D3};
        let Texture { size, dimension, .. } = self.texture;
        let (face, coordinate) = match dimension {
            Cube | CubeArray => {
                let (face, place) = face_of(request.coordinate);
                (Some(face), place)
            }
            _ => (None, request.coordinate),
        };
        let axes = match dimension {
            D1 => 1,
            D3 => 3,
            _ => 2,
        };
        let layer =
            (request.layer as usize).min(size[2] as usize / if face.is_some() { 6 } else { 1 } - 1);
        let is_linear = self.sampler.filter == FilterMode::Linear || self.gather.is_some();
        let place = [0, 1, 2].map(|axis| {
            coordinate[axis] * f64::from(size[axis]) + request.offset[axis]
                - if is_linear { 0.5 } else { 0.0 }
        });
        let corner = |corner: usize| {
            let texel = [0, 1, 2].map(|axis| place[axis].floor() + (corner >> axis & 1) as f64);
            let wrapped = |axis: usize| {
                if axis < axes {
                    self.wrapped(texel[axis], size[axis])
                } else {
                    Some(layer * (axis - 1))
                }
            };
            let colour = self.colour(
                bytes,
                face.map_or_else(
                    || [0, 1, 2].map(wrapped),
                    |face| self.on_cube(face, texel, layer),
                ),
            );
            let compared = self.sampler.compare.zip(request.reference);
            compared.map_or(colour, |(function, reference)| {
                [passes(function, reference, colour[0]).into(); 4]
            })
        };
        if let Some(channel) = self.gather {
            return [2, 3, 1, 0].map(|at| corner(at)[channel]);
        }
        if !is_linear {
            return corner(0);
        }
        (0..1 << axes).fold([0.0; 4], |sum, at| {
            let share = |axis: usize| {
                (place[axis] - place[axis].floor() - f64::from(at >> axis & 1 == 0)).abs()
            };
            let (weight, colour) = ((0..axes).map(share).product::<f64>(), corner(at));
            [0, 1, 2, 3].map(|channel| sum[channel] + weight * colour[channel])
        })
    }
}

impl Lowering<'_> {
    pub(super) fn sample(&mut self, handle: Handle<Expression>) -> Result<Vec<Number>> {
        let Expression::ImageSample {
            image,
            sampler,
            gather,
            coordinate,
            array_index,
            offset,
            depth_ref,
            clamp_to_edge,
            ..
        } = self.frame.expressions[handle]
        else {
            bail!("it is no sample");
        };
        let (image, sampler) = (self.pointer(image)?, self.pointer(sampler)?);
        let (texture, resource) =
            (self.texture_of(&image)?, self.resource_of(&image).unwrap_or_default());
        let (Some(Extent::Sampler(mut sampler)), &Place::Memory(memory)) =
            (self.resource_of(&sampler).map(|it| self.resources[it].extent), &image.place)
        else {
            bail!("a sampler is not bound");
        };
        if clamp_to_edge {
            sampler.address = AddressMode::ClampToEdge;
        }
        // Eight floats: the coordinate, the offset, the layer and the reference.
        let mut arguments = [self.builder.constant(Scalar::F32, 0); 8];
        for (first, given) in [(0, Some(coordinate)), (3, offset), (6, array_index), (7, depth_ref)]
        {
            let numbers = given.map(|given| self.value(given)).transpose()?.unwrap_or_default();
            for (argument, number) in arguments[first..].iter_mut().zip(&*numbers) {
                *argument = self.builder.convert(*number, Scalar::F32);
            }
        }
        let types =
            Vec::from_iter(self.types.scalars(&self.type_of(handle))?.into_iter().map(|it| it.1));
        let is_float = types.first().context("a sample has no type")?.kind == ScalarKind::Float;
        let (channels, texel_bytes) = gpu::texel::channels(texture.format)?;
        let sampling = Sampling {
            texture,
            sampler,
            channels,
            texel_bytes,
            gather: gather.map(|channel| channel as usize),
        };
        let function = Function::new(600, move |operands, results| {
            for lane in operands.active.lanes() {
                let at = |index: usize| {
                    f64::from(f32::from_bits(
                        operands.registers.get(operands.arguments[index][0])[lane],
                    ))
                };
                let (coordinate, offset) = ([0, 1, 2].map(at), [3, 4, 5].map(at));
                let request = Request {
                    coordinate,
                    offset,
                    layer: at(6),
                    reference: depth_ref.map(|_| at(7)),
                };
                let colour = sampling.sample(&operands.resources[resource].bytes, &request);
                for (result, value) in results.chunks_mut(operands.registers.lanes).zip(colour) {
                    result[lane] =
                        if is_float { (value as f32).to_bits() } else { value as i64 as u32 };
                }
            }
        });
        Ok(self.builder.compute_many(function, Meaning::Sample(memory), &arguments, &types))
    }
}
