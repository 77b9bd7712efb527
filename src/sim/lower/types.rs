//! The scalars that make up a type, and the way from a type to its parts.

use anyhow::{Result, bail, ensure};
use wgpu::naga::proc::Alignment;
use wgpu::naga::{ArraySize, Handle, Module, Scalar, Type, TypeInner};

/// The most scalars in one value, or in one variable outside memory.
const MAX_SCALARS: u32 = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Types<'m> {
    pub module: &'m Module,
    /// The lanes over which a cooperative matrix is spread.
    pub subgroup_size: u32,
}

/// The elements of a vector, a matrix or an array.
pub(super) struct Elements {
    pub ty: TypeInner,
    /// Absent where the buffer's size decides.
    pub length: Option<u32>,
    /// In bytes.
    pub stride: u32,
}

impl<'m> Types<'m> {
    pub(super) fn get(self, ty: Handle<Type>) -> &'m TypeInner {
        &self.module.types[ty].inner
    }

    pub(super) fn elements(self, ty: &TypeInner) -> Result<Elements> {
        let (ty, length, stride) = match *ty {
            TypeInner::Vector { size, scalar } => {
                (TypeInner::Scalar(scalar), Some(size.into()), scalar.width.into())
            }
            TypeInner::Matrix { columns, rows, scalar } => {
                let stride = Alignment::from(rows) * u32::from(scalar.width);
                (TypeInner::Vector { size: rows, scalar }, Some(columns.into()), stride)
            }
            TypeInner::CooperativeMatrix { columns, rows, scalar, .. } => (
                TypeInner::Scalar(scalar),
                Some((columns as u32 * rows as u32).div_ceil(self.subgroup_size)),
                0,
            ),
            TypeInner::Array { base, size: ArraySize::Constant(length), stride } => {
                (self.get(base).clone(), Some(length.get()), stride)
            }
            TypeInner::Array { base, size: ArraySize::Dynamic, stride } => {
                (self.get(base).clone(), None, stride)
            }
            _ => bail!("it has a value of a type that is not simulated"),
        };
        Ok(Elements { ty, length, stride })
    }

    pub(super) fn scalar_count(self, ty: &TypeInner) -> Result<u32> {
        let count = match ty {
            TypeInner::Scalar(_) | TypeInner::Atomic(_) => 1,
            TypeInner::Struct { members, .. } => members
                .iter()
                .map(|member| self.scalar_count(self.get(member.ty)))
                .sum::<Result<_>>()?,
            _ => {
                let Elements { ty, length, .. } = self.elements(ty)?;
                self.scalar_count(&ty)?.saturating_mul(length.unwrap_or(u32::MAX))
            }
        };
        ensure!(count <= MAX_SCALARS, "it has a value of more than {MAX_SCALARS} numbers");
        Ok(count)
    }

    /// Each scalar in order, with its offset in memory.
    pub(super) fn scalars(self, ty: &TypeInner) -> Result<Vec<(u32, Scalar)>> {
        self.scalar_count(ty)?;
        let moved =
            |all: &[(u32, Scalar)], by: u32| Vec::from_iter(all.iter().map(|it| (it.0 + by, it.1)));
        Ok(match ty {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => vec![(0, *scalar)],
            TypeInner::Struct { members, .. } => {
                let all = members
                    .iter()
                    .map(|member| Ok(moved(&self.scalars(self.get(member.ty))?, member.offset)));
                all.collect::<Result<Vec<_>>>()?.concat()
            }
            _ => {
                let Elements { ty, length, stride } = self.elements(ty)?;
                let element = self.scalars(&ty)?;
                (0..length.unwrap_or_default())
                    .flat_map(|at| moved(&element, at * stride))
                    .collect()
            }
        })
    }
}
