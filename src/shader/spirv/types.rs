//! SPIR-V's types in naga's terms, with the offsets and strides that the module gives them.

use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, Dim, ImageFormat, Op};
use wgpu::naga::{self, ArraySize, Handle, StorageAccess, TypeInner};

use super::index::Index;
use crate::shader::variable::view_dimension;
use crate::shader::{TextureClass, VariableKind};

/// A type and its size in bytes, with one element in a runtime-sized array.
type SizedType = (Handle<naga::Type>, u32);

pub(super) struct Types<'i> {
    pub index: &'i Index<'i>,
    pub arena: naga::UniqueArena<naga::Type>,
}

impl Types<'_> {
    pub(super) fn add(&mut self, inner: TypeInner, bytes: u32) -> SizedType {
        (self.arena.insert(naga::Type { name: None, inner }, naga::Span::UNDEFINED), bytes)
    }

    fn array(
        &mut self,
        element: SizedType,
        length: Option<u32>,
        stride: Option<u32>,
    ) -> Option<SizedType> {
        let (base, stride) = (element.0, stride.unwrap_or(element.1));
        let size = match length {
            Some(length) => ArraySize::Constant(length.try_into().ok()?),
            None => ArraySize::Dynamic,
        };
        let bytes = stride.saturating_mul(length.unwrap_or(1));
        Some(self.add(TypeInner::Array { base, size, stride }, bytes))
    }

    fn vector(&mut self, scalar: u32, count: u32) -> Option<SizedType> {
        use naga::VectorSize::{Bi, Quad, Tri};
        let size = *[Bi, Tri, Quad].get((count as usize).checked_sub(2)?)?;
        let scalar = self.index.scalar(scalar)?;
        Some(self.add(TypeInner::Vector { size, scalar }, count * u32::from(scalar.width)))
    }

    /// `member` is the struct member that holds it, which says how a matrix is laid out. A matrix
    /// becomes an array of its columns or rows, since its stride may be any.
    pub(super) fn convert(&mut self, id: u32, member: (u32, Option<u32>)) -> Option<SizedType> {
        let (index, ty) = (self.index, self.index.get(id)?);
        if let Some(scalar) = index.scalar(id) {
            return Some(self.add(TypeInner::Scalar(scalar), scalar.width.into()));
        }
        let part = ty.operands.first().and_then(Operand::id_ref_any)?;
        let count = || index.count(ty.operands.get(1)?);
        match ty.class.opcode {
            Op::TypeVector => self.vector(part, count()?),
            Op::TypeMatrix => {
                let [scalar, rows] = &index.get(part)?.operands[..] else { return None };
                let mut sides = [count()?, index.count(rows)?];
                index.decoration(member, Decoration::RowMajor).inspect(|_| sides.reverse());
                let line = self.vector(scalar.id_ref_any()?, sides[1])?;
                self.array(line, Some(sides[0]), index.number(member, Decoration::MatrixStride))
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                let length = if ty.class.opcode == Op::TypeArray { Some(count()?) } else { None };
                let element = self.convert(part, member)?;
                self.array(element, length, index.number((id, None), Decoration::ArrayStride))
            }
            Op::TypeStruct => {
                let (mut members, mut span) = (Vec::new(), 0);
                for (at, operand) in (0..).zip(&ty.operands) {
                    let (ty, bytes) = self.convert(operand.id_ref_any()?, (id, Some(at)))?;
                    let offset = index.number((id, Some(at)), Decoration::Offset).unwrap_or(span);
                    let name =
                        index.member_name(id, at).map_or_else(|| format!("m{at}"), String::from);
                    members.push(naga::StructMember {
                        name: Some(name),
                        ty,
                        binding: None,
                        offset,
                    });
                    span = span.max(offset.saturating_add(bytes));
                }
                Some(self.add(TypeInner::Struct { members, span }, span))
            }
            _ => None,
        }
    }

    /// A texture or a sampler. `access` is what the shader does with a storage texture.
    pub(super) fn handle(&self, id: u32, access: StorageAccess) -> Option<VariableKind> {
        use Operand::LiteralBit32 as Literal;
        let ty = self.index.get(id)?;
        if ty.class.opcode == Op::TypeSampler {
            return Some(VariableKind::Sampler { compares: false });
        }
        let [
            Operand::IdRef(scalar),
            Operand::Dim(dimension),
            Literal(0 | 2),
            Literal(is_array),
            Literal(0),
            Literal(sampled),
            Operand::ImageFormat(format),
            ..,
        ] = ty.operands[..]
        else {
            return None;
        };
        let dimension = match dimension {
            Dim::Dim1D => naga::ImageDimension::D1,
            Dim::Dim2D => naga::ImageDimension::D2,
            Dim::Dim3D => naga::ImageDimension::D3,
            Dim::DimCube => naga::ImageDimension::Cube,
            _ => return None,
        };
        let class = match sampled {
            2 => TextureClass::storage(texture_format(format), access),
            _ => TextureClass::sampled(self.index.scalar(scalar)?.kind),
        };
        Some(VariableKind::Texture { dimension: view_dimension(dimension, is_array != 0)?, class })
    }
}

/// SPIR-V's `Rgba16f` is WebGPU's `rgba16float`, and so on.
fn texture_format(format: ImageFormat) -> Option<wgpu::TextureFormat> {
    let name = format!("{format:?}").to_lowercase().replace("r11fg11fb10f", "rg11b10ufloat");
    let suffixes = [("ui", "uint"), ("i", "sint"), ("f", "float"), ("", ""), ("", "unorm")];
    suffixes.into_iter().find_map(|(short, long)| {
        serde_json::from_value(format!("{}{long}", name.strip_suffix(short)?).into()).ok()
    })
}
