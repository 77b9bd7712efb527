//! Cooperative matrices. Counted along rows, the elements are dealt out to a subgroup's lanes in turn.

use anyhow::{Context, Result, bail, ensure};
use wgpu::naga::{BinaryOperator, CooperativeData, Expression, Handle, Span, TypeInner};

use super::Lowering;
use super::builder::Number;
use super::pointer::Pointer;
use super::subgroup::per_subgroup;
use crate::sim::program::Meaning;

/// Rows, then columns.
fn sides(ty: &TypeInner) -> Result<[u32; 2]> {
    match *ty {
        TypeInner::CooperativeMatrix { columns, rows, scalar, .. }
            if scalar.width <= 4 && scalar.kind == wgpu::naga::ScalarKind::Float =>
        {
            Ok([rows as u32, columns as u32])
        }
        _ => bail!("it has a cooperative matrix of another type than f16 or f32"),
    }
}

impl Lowering<'_> {
    /// A pointer for each element that a lane holds.
    fn matrix_elements(
        &mut self,
        ty: &TypeInner,
        data: CooperativeData,
        span: Span,
    ) -> Result<Vec<Pointer>> {
        self.note_subgroup_use(span);
        let ([rows, columns], size) = (sides(ty)?, self.types.subgroup_size);
        ensure!(
            (self.builder.program.lanes as u32).is_multiple_of(size) && size <= rows * columns,
            "its cooperative matrices do not fill whole subgroups of {size}"
        );
        let (first, stride) = (self.pointer(data.pointer)?, self.number(data.stride)?);
        let (array, start) =
            first.parent.clone().context("a cooperative matrix is not in an array")?;
        ensure!(
            first.ty.scalar() == ty.scalar(),
            "a cooperative matrix is in an array of another type"
        );
        // The stride counts the array's elements, which may be vectors.
        let width = self.types.scalar_count(&first.ty)?;
        let mut pointers = Vec::new();
        for held in 0..rows * columns / size {
            let place = |lane: u32| {
                let element = held * size + lane % size;
                let (row, column) = (element / columns, element % columns);
                if data.row_major { (row, column) } else { (column, row) }
            };
            let (major, minor) = (
                self.builder.of_lane(|lane| place(lane).0),
                self.builder.of_lane(|lane| place(lane).1 / width),
            );
            let line = self.builder.binary(BinaryOperator::Multiply, major, stride);
            let index = self.builder.reduce(BinaryOperator::Add, &[start, line, minor]);
            let mut pointer = self.element(&array, index)?;
            if width > 1 {
                let component = self.builder.of_lane(|lane| place(lane).1 % width);
                pointer = self.element(&pointer, component)?;
            }
            pointers.push(Pointer { parent: None, ..pointer });
        }
        Ok(pointers)
    }

    pub(super) fn load_matrix(
        &mut self,
        ty: &TypeInner,
        data: CooperativeData,
        span: Span,
    ) -> Result<Vec<Number>> {
        self.matrix_elements(ty, data, span)?
            .iter()
            .map(|pointer| Ok(self.load(pointer, span)?[0]))
            .collect()
    }

    pub(super) fn store_matrix(
        &mut self,
        matrix: Handle<Expression>,
        data: CooperativeData,
        span: Span,
    ) -> Result<()> {
        let (value, pointers) =
            (self.value(matrix)?, self.matrix_elements(&self.type_of(matrix), data, span)?);
        pointers
            .iter()
            .zip(&*value)
            .try_for_each(|(pointer, number)| self.store(pointer, &[*number], span))
    }

    /// The product of the first two, plus the third.
    pub(super) fn multiply_matrices(
        &mut self,
        all: [Handle<Expression>; 3],
        span: Span,
    ) -> Result<Vec<Number>> {
        self.note_subgroup_use(span);
        let [rows, inner] = sides(&self.type_of(all[0]))?.map(|side| side as usize);
        let (columns, size) =
            (sides(&self.type_of(all[1]))?[1] as usize, self.builder.program.subgroup_size);
        let function = per_subgroup(size, move |operands, lanes, results| {
            let mut elements = [0.0f32; 3 * 16 * 16];
            for (part, words) in elements.chunks_mut(size).zip(operands.arguments) {
                part[..lanes.len()].copy_from_slice(bytemuck::cast_slice(
                    &operands.registers.get(words[0])[lanes.clone()],
                ));
            }
            let (left, rest) = elements.split_at_mut(rows * inner);
            let (right, sums) = rest.split_at_mut(inner * columns);
            for (row, sums) in left.chunks(inner).zip(sums.chunks_mut(columns)) {
                for (factor, line) in row.iter().zip(right.chunks(columns)) {
                    sums.iter_mut().zip(line).for_each(|(sum, other)| *sum += factor * other);
                }
            }
            for (result, part) in
                results.chunks_mut(operands.registers.lanes).zip(sums.chunks(size))
            {
                result[lanes.clone()].copy_from_slice(bytemuck::cast_slice(&part[..lanes.len()]));
            }
        });
        let [left, right, sums] = all.map(|matrix| self.value(matrix));
        let types = Vec::from_iter(
            sums.as_ref().into_iter().flat_map(|sums| sums.iter().map(|it| it.scalar)),
        );
        let results = self.builder.compute_many(
            function.costing((rows * inner * columns / size) as u64),
            Meaning::Opaque,
            &[left?, right?, sums?].concat(),
            &types,
        );
        Ok(results.into_iter().map(|result| self.builder.narrow(result)).collect())
    }
}
