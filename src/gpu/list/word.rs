//! The 32-bit values in a command, which may depend on the slice and on a run's arguments.

use std::ops::{Range, Sub};

#[derive(Clone, Debug, PartialEq)]
pub enum Word {
    Const(u32),
    /// One of the values that the host gives each run of the section.
    Argument(usize),
    /// The first item of the enclosing slice.
    SliceStart,
    /// The item after its last.
    SliceEnd,
    Difference(Box<[Word; 2]>),
    DivCeil(Box<Word>, u32),
    NextMultipleOf(Box<Word>, u32),
}

/// What a [`Word`] may depend on.
pub(crate) struct Scope<'a> {
    pub arguments: &'a [u32],
    pub slice: Range<u32>,
}

impl Word {
    /// The number of items in the enclosing slice.
    pub fn slice_len() -> Self {
        Self::SliceEnd - Self::SliceStart
    }

    pub(crate) fn div_ceil(self, divisor: u32) -> Self {
        Self::DivCeil(Box::new(self), divisor)
    }

    pub(crate) fn next_multiple_of(self, step: u32) -> Self {
        Self::NextMultipleOf(Box::new(self), step)
    }

    pub(crate) fn value(&self, scope: &Scope<'_>) -> u32 {
        match self {
            Self::Const(value) => *value,
            Self::Argument(index) => scope.arguments[*index],
            Self::SliceStart => scope.slice.start,
            Self::SliceEnd => scope.slice.end,
            Self::Difference(terms) => terms[0].value(scope) - terms[1].value(scope),
            Self::DivCeil(word, divisor) => word.value(scope).div_ceil(*divisor),
            Self::NextMultipleOf(word, step) => word.value(scope).next_multiple_of(*step),
        }
    }
}

impl From<u32> for Word {
    fn from(value: u32) -> Self {
        Self::Const(value)
    }
}

impl Sub for Word {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::Difference(Box::new([self, other]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_follow_the_slice_and_the_arguments() {
        let scope = Scope { arguments: &[7, 1000], slice: 256..300 };
        assert_eq!(Word::slice_len().value(&scope), 44);
        assert_eq!(Word::slice_len().next_multiple_of(128).div_ceil(16).value(&scope), 8);
        assert_eq!((Word::Argument(1) - Word::SliceStart).div_ceil(100).value(&scope), 8);
    }
}
