//! Lays a source's numbers out in a binding's bytes, in the shape that everything agrees on.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::contents::{Bytes, Request, Storage};
use super::fill::{Loaded, Source};
use super::{BufferLayout, Numbers};
use crate::base::{files, host};
use crate::workloads::custom::expression::Location;
use crate::workloads::custom::spec::Fill;

/// A source of numbers, with its file read.
pub(super) struct Opened {
    pub source: Source,
    pub place: Location,
    pub file: Option<Arc<Loaded>>,
    pub columns: Option<Vec<usize>>,
}

impl Opened {
    pub(super) fn shape(&self) -> Option<Vec<usize>> {
        let array = &self.file.as_ref()?.array;
        let mut shape: Vec<_> =
            array.shape.iter().copied().chain(array.complex.then_some(2)).collect();
        if let Some((last, columns)) = shape.last_mut().zip(self.columns.as_ref()) {
            *last = columns.len();
        }
        Some(shape)
    }

    pub(super) fn pack(
        &self,
        layout: &BufferLayout,
        count: usize,
        byte_count: usize,
        is_expected: bool,
    ) -> Result<Bytes> {
        let Self { source, place, file, columns } = self;
        host::require_memory(2.0 * byte_count as f64)?;
        let width = file.as_ref().and_then(|file| file.array.shape.last().copied()).unwrap_or(1);
        let value = |index: usize, number: super::Number| {
            let index = columns
                .as_ref()
                .map_or(index, |all| index / all.len() * width + all[index % all.len()]);
            let value = source.value(file.as_deref(), index, number);
            if is_expected { number.clamped(value) } else { value }
        };
        let mut bytes = vec![0; byte_count];
        layout.pack(&mut bytes, count, value).map_err(|error| place.error(error))?;
        let stored = |index| {
            let (number, stored) = Numbers { layout, bytes: &bytes, count }.get(index);
            (value(index, number) != 0.0).then_some(stored)
        };
        let mut nonzero = (0..count).filter_map(stored).peekable();
        ensure!(
            nonzero.peek().is_none() || nonzero.any(|stored| stored != 0.0),
            place.error("its values are so small that all become 0; scale them up")
        );
        Ok(Bytes { hash: files::hash(&bytes), bytes })
    }
}

/// The shape that is written or implied. Everything that implies one must agree.
pub(super) fn shape_of<'o>(
    request: &Request<'_>,
    written: Vec<usize>,
    opened: impl Iterator<Item = &'o Opened>,
) -> Result<Vec<usize>> {
    let Request { name, binding, .. } = request;
    let mut shapes = Vec::from_iter(
        binding.shape.first().map(|first| (written, &first.place, "its shape".to_owned())),
    );
    let is_made = |opened: &Opened| {
        let mut made = request.input.iter().chain(&request.expected);
        matches!(&opened.source, Source::File(path) if made.any(|(made, _)| *made == path))
    };
    let origin = |opened: &Opened| {
        if is_made(opened) { format!("{name}.npy") } else { "the file".to_owned() }
    };
    let opened: Vec<_> = opened.collect();
    shapes.extend(
        opened.iter().filter_map(|opened| Some((opened.shape()?, &opened.place, origin(opened)))),
    );
    if let Storage::Buffer(layout) = request.storage {
        shapes.extend(
            layout
                .fixed_count()
                .map(|count| (vec![count], &binding.place, "its WGSL type".to_owned())),
        );
    }
    if let Some(Fill::Values(values)) = &binding.fill {
        shapes.push((vec![values.len()], &values[0].place, "the list of values".to_owned()));
    }
    let Some((shape, _, origin)) = shapes.first() else {
        return Err(binding.place.error("give its shape, such as shape = [\"n\", \"n\"]"));
    };
    let count = count_of(shape);
    for (other, place, other_origin) in &shapes {
        let numbers = count_of(other);
        ensure!(
            numbers == count,
            place.error(format_args!(
                "{other_origin} has {numbers} numbers, but {origin} has {count}"
            ))
        );
        // A texture's rows have a meaning, so the same numbers in other rows are another picture.
        let sides =
            |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|side| *side > 1));
        ensure!(
            matches!(request.storage, Storage::Buffer(_))
                || other.len() == 1
                || sides(other) == sides(shape),
            place.error(format_args!(
                "{other_origin} has the shape {other:?}, but {origin} is {shape:?}"
            ))
        );
    }
    Ok(shape.clone())
}

pub(super) fn count_of(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}
