//! Where each number of a shader's type lies in a buffer.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use rayon::prelude::*;
use wgpu::naga::{self, ArraySize, Handle, TypeInner};

use super::Number;

/// The most numbers in a type, apart from the array at its end.
const MAX_FIELDS: usize = 65_536;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field {
    /// Such as `.size[1]`.
    pub path: String,
    offset: usize,
    pub number: Number,
}

/// Some fields, and then perhaps an array.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct BufferLayout {
    pub head: Vec<Field>,
    head_bytes: usize,
    /// The fields of each of the array's elements.
    pub element: Vec<Field>,
    stride: usize,
    /// The array's length, where the shader fixes it.
    length: Option<usize>,
}

impl BufferLayout {
    pub(crate) fn array_of(number: Number) -> Self {
        let element = vec![Field { path: String::new(), offset: 0, number }];
        Self { element, stride: number.bytes(), ..Self::default() }
    }

    /// From the offset and the type of each channel.
    pub(super) fn of_texel(channels: impl Iterator<Item = (usize, Number)>, stride: usize) -> Self {
        let element =
            channels.map(|(offset, number)| Field { path: String::new(), offset, number });
        Self { element: element.collect(), stride, ..Self::default() }
    }

    pub(super) fn is_array_of(&self, number: Number) -> bool {
        *self == Self::array_of(number)
    }

    /// The numbers of each member of the struct that it is, or is an array of.
    pub(super) fn members(&self) -> IndexMap<&str, &[Field]> {
        fn member(field: &Field) -> Option<&str> {
            field.path.strip_prefix('.')?.split(['.', '[']).next()
        }
        let fields = match (&self.head[..], &self.element[..]) {
            ([], fields) | (fields, []) => fields,
            _ => &[],
        };
        let members = fields.chunk_by(|a, b| member(a) == member(b));
        members.filter_map(|numbers| Some((member(&numbers[0])?, numbers))).collect()
    }

    /// A uniform block is bound in whole vec4s.
    pub(crate) fn padded_to(self, alignment: usize) -> Self {
        let head_bytes = match self.element.is_empty() {
            true => self.head_bytes.next_multiple_of(alignment),
            false => self.head_bytes,
        };
        Self { head_bytes, ..self }
    }

    pub(crate) fn of(module: &naga::Module, ty: Handle<naga::Type>) -> Result<Self> {
        let mut layout = Self::default();
        let (mut last, mut path) = (ty, String::new());
        while let TypeInner::Struct { members, .. } = &module.types[last].inner {
            let (end, rest) = members.split_last().context("its struct is empty")?;
            let path_of = |member: &naga::StructMember| {
                format!("{path}.{}", member.name.as_deref().unwrap_or_default())
            };
            for member in rest {
                let offset = layout.head_bytes + member.offset as usize;
                list_fields(module, member.ty, path_of(member), offset, &mut layout.head)?;
            }
            (last, path) = (end.ty, path_of(end));
            layout.head_bytes += end.offset as usize;
        }
        let TypeInner::Array { base, size, stride } = module.types[last].inner else {
            list_fields(module, last, path, layout.head_bytes, &mut layout.head)?;
            layout.head_bytes = module.types[ty].inner.size(module.to_ctx()) as usize;
            return Ok(layout);
        };
        list_fields(module, base, String::new(), 0, &mut layout.element)?;
        layout.stride = stride as usize;
        if let ArraySize::Constant(length) = size {
            layout.length = Some(length.get() as usize);
        }
        Ok(layout)
    }

    /// How many numbers it holds, where the shader fixes that.
    pub(crate) fn fixed_count(&self) -> Option<usize> {
        let length = self.length.or(self.element.is_empty().then_some(0))?;
        Some(self.head.len() + length * self.element.len())
    }

    /// The bytes of `count` numbers, in whole elements.
    pub(crate) fn bytes(&self, count: usize) -> usize {
        let elements = count.saturating_sub(self.head.len()).div_ceil(self.element.len().max(1));
        let bytes = self.head_bytes.saturating_add(elements.max(1).saturating_mul(self.stride));
        bytes.saturating_add(3) & !3
    }

    /// The same for every layout that stores its numbers alike, such as `f32` and `vec4f`.
    pub(crate) fn simplified(self) -> Self {
        let is_packed = |first: &&Field| {
            self.head.is_empty()
                && self.stride == self.element.len() * first.number.bytes()
                && self.element.iter().all(|field| field.number == first.number)
                && self.element.is_sorted_by_key(|field| field.offset)
        };
        let packed = self.element.first().filter(is_packed).map(|first| first.number);
        // A texel of coarse numbers stays whole, to tell an unwritten one by.
        packed.filter(|number| number.step().is_none()).map_or(self, Self::array_of)
    }

    pub(crate) fn coarsest_float(&self) -> Option<Number> {
        let numbers = self.head.iter().chain(&self.element).map(|field| field.number);
        numbers
            .filter(|number| number.is_float())
            .min_by_key(|number| (number.step().is_none(), number.bytes()))
    }

    /// The type and the bytes of the `index`-th number.
    #[inline]
    pub(crate) fn place(&self, index: usize) -> (Number, Range<usize>) {
        let (start, field) = match (index.checked_sub(self.head.len()), &self.element[..]) {
            (None, _) => (0, &self.head[index]),
            (Some(index), [only]) => (self.head_bytes + index * self.stride, only),
            (Some(index), all) => {
                (self.head_bytes + index / all.len() * self.stride, &all[index % all.len()])
            }
        };
        (field.number, start + field.offset..start + field.offset + field.number.bytes())
    }

    /// Writes `count` numbers into `bytes`.
    pub(crate) fn pack(
        &self,
        bytes: &mut [u8],
        count: usize,
        value: impl Fn(usize, Number) -> f64 + Sync,
    ) -> Result<()> {
        let write = |fields: &[Field], first: usize, bytes: &mut [u8]| {
            fields.iter().zip(first..count).try_for_each(|(Field { offset, number, .. }, index)| {
                number.encode(value(index, *number), &mut bytes[*offset..][..number.bytes()])
            })
        };
        let (head, array) = bytes.split_at_mut(self.head_bytes);
        write(&self.head, 0, head)?;
        let elements = array.par_chunks_mut(self.stride.max(1)).with_min_len(4096).enumerate();
        elements.try_for_each(|(index, bytes)| {
            write(&self.element, self.head.len() + index * self.element.len(), bytes)
        })
    }
}

/// The numbers in a buffer's bytes.
#[derive(Clone, Copy)]
pub(crate) struct Numbers<'a> {
    pub layout: &'a BufferLayout,
    pub bytes: &'a [u8],
    pub count: usize,
}

impl<'a> Numbers<'a> {
    pub(crate) fn raw(self, index: usize) -> (Number, &'a [u8]) {
        let (number, range) = self.layout.place(index);
        (number, &self.bytes[range])
    }

    /// Whether it still holds poison. In a texel one such channel may be chance, so all must.
    pub(crate) fn is_unwritten(self, index: usize) -> bool {
        let is_poison = |index| {
            let (number, bytes) = self.raw(index);
            bytes.iter().all(|byte| *byte == number.poison())
        };
        let channels =
            if self.raw(index).0.step().is_some() { self.layout.element.len() } else { 1 };
        (index / channels * channels..).take(channels).all(is_poison)
    }

    pub(crate) fn get(self, index: usize) -> (Number, f64) {
        let (number, bytes) = self.raw(index);
        (number, number.decode(bytes))
    }

    pub(crate) fn indices(self) -> impl IndexedParallelIterator<Item = usize> {
        (0..self.count).into_par_iter().with_min_len(1 << 14)
    }
}

fn list_fields(
    module: &naga::Module,
    ty: Handle<naga::Type>,
    path: String,
    offset: usize,
    fields: &mut Vec<Field>,
) -> Result<()> {
    ensure!(fields.len() < MAX_FIELDS, "its type is too large to fill by field; name a `type`");
    let mut vector = |path: &str, offset: usize, size: usize, scalar: naga::Scalar| {
        let number = Number::of(scalar)?;
        fields.extend((0..size).map(|index| Field {
            path: if size > 1 { format!("{path}[{index}]") } else { path.to_owned() },
            offset: offset + index * number.bytes(),
            number,
        }));
        Ok(())
    };
    match module.types[ty].inner {
        TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => vector(&path, offset, 1, scalar),
        TypeInner::Vector { size, scalar } => vector(&path, offset, size as usize, scalar),
        TypeInner::Matrix { columns, rows, scalar } => {
            (0..columns as usize).try_for_each(|column| {
                let stride = (rows as usize).next_power_of_two() * usize::from(scalar.width);
                vector(
                    &format!("{path}[{column}]"),
                    offset + column * stride,
                    rows as usize,
                    scalar,
                )
            })
        }
        TypeInner::Array { base, size: ArraySize::Constant(length), stride } => {
            (0..length.get() as usize).try_for_each(|index| {
                let at = offset + index * stride as usize;
                list_fields(module, base, format!("{path}[{index}]"), at, fields)
            })
        }
        TypeInner::Struct { ref members, .. } => members.iter().try_for_each(|member| {
            let path = format!("{path}.{}", member.name.as_deref().unwrap_or_default());
            list_fields(module, member.ty, path, offset + member.offset as usize, fields)
        }),
        _ => bail!("its type holds more than numbers; name a `type`"),
    }
}
