//! What is to be resized, and how.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, ensure};
use strum::{EnumString, IntoStaticStr, VariantArray, VariantNames};

use crate::base::units;
use crate::report::{CaseKey, Value, Work};

pub(crate) const MAX_SIDE: usize = 1 << 24;
pub(crate) const MAX_VALUES: usize = 1 << 32;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr, VariantArray, VariantNames,
)]
#[strum(serialize_all = "kebab-case", const_into_str)]
#[strum(parse_err_ty = Error, parse_err_fn = unknown_mode)]
pub enum Mode {
    Nearest,
    NearestExact,
    Bilinear,
    Bicubic,
    Lanczos3,
    /// The input is the gradient of nearest's output, and the size is that of nearest's input.
    NearestBackward,
}

fn unknown_mode(name: &str) -> Error {
    anyhow!("there is no mode \"{name}\"")
}

impl Mode {
    pub const ALL: [Self; 6] = *<Self as VariantArray>::VARIANTS.as_array().unwrap();
    /// The modes' names, then the word for every mode.
    pub(crate) const CHOICES: [&str; 7] = {
        let mut choices = ["all"; 7];
        choices.split_at_mut(Self::ALL.len()).0.copy_from_slice(<Self as VariantNames>::VARIANTS);
        choices
    };

    pub(crate) const fn name(self) -> &'static str {
        self.into_str()
    }

    /// Whether it blends by distance, so that align-corners applies.
    fn interpolates(self) -> bool {
        matches!(self, Self::Bilinear | Self::Bicubic | Self::Lanczos3)
    }

    pub(crate) fn copies(self) -> bool {
        matches!(self, Self::Nearest | Self::NearestExact)
    }
}

/// Whole numbers written as `2x3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sides<const N: usize>(pub [usize; N]);

impl<const N: usize> FromStr for Sides<N> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let form = || anyhow!("write it as {}", if N == 2 { "HxW" } else { "NxHxWxC" });
        let sides = text.split(['x', 'X', '×']).map(|side| side.trim().parse().map_err(|_| form()));
        Ok(Self(sides.collect::<Result<Vec<_>>>()?.try_into().map_err(|_| form())?))
    }
}

impl<const N: usize> fmt::Display for Sides<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|side| side.to_string()).join("x"))
    }
}

/// A batch of images, with each pixel's channels together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageShape {
    pub images: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl ImageShape {
    /// Checks the limits.
    pub(crate) fn new(sides @ [images, height, width, channels]: [usize; 4]) -> Result<Self> {
        let name = Sides(sides);
        ensure!(!sides.contains(&0), "every side of {name} must be at least 1");
        let [max_side, max_values] = [MAX_SIDE, MAX_VALUES].map(units::count);
        let is_short = sides.iter().all(|&side| side <= MAX_SIDE);
        ensure!(is_short, "a side of {name} is past the limit of {max_side}");
        let values = sides.into_iter().fold(1, usize::saturating_mul);
        ensure!(values <= MAX_VALUES, "{name} is past the limit of {max_values} values");
        Ok(Self { images, height, width, channels })
    }

    pub fn sides(self) -> [usize; 4] {
        [self.images, self.height, self.width, self.channels]
    }

    /// The values in one row.
    pub(crate) fn row(self) -> usize {
        self.width * self.channels
    }

    /// The rows of all the images together.
    pub(crate) fn rows(self) -> usize {
        self.images * self.height
    }

    pub fn values(self) -> usize {
        self.rows() * self.row()
    }

    /// Names the place of the `index`-th value, counting from 0.
    pub(crate) fn place(self, index: usize) -> String {
        let (row, within) = (index / self.row(), index % self.row());
        let (image, y) = (row / self.height, row % self.height);
        let (x, channel) = (within / self.channels, within % self.channels);
        format!("image {image}, row {y}, column {x}, channel {channel}")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub from: ImageShape,
    pub to: ImageShape,
    pub mode: Mode,
    pub align_corners: bool,
}

impl Problem {
    pub fn new(
        from: [usize; 4],
        size: [usize; 2],
        mode: Mode,
        align_corners: bool,
    ) -> Result<Self> {
        let (from, to) =
            (ImageShape::new(from)?, ImageShape::new([from[0], size[0], size[1], from[3]])?);
        Ok(Self { from, to, mode, align_corners: align_corners && mode.interpolates() })
    }

    /// The shapes, without the mode.
    pub(crate) fn name(&self) -> String {
        format!("{} to {}", Sides(self.from.sides()), Sides([self.to.height, self.to.width]))
    }

    pub fn key(&self, variant: &str) -> CaseKey {
        let key = CaseKey::new(super::ID, variant)
            .with("problem", self.name())
            .with("mode", self.mode.name());
        if self.mode.interpolates() { key.with("align_corners", self.align_corners) } else { key }
    }

    pub(crate) fn of_key(key: &CaseKey) -> Result<Self> {
        let problem = key.text("problem")?;
        let (from, size) = problem.split_once(" to ").context("the problem names no size")?;
        let aligned = key.params.get("align_corners") == Some(&Value::Bool(true));
        let (Sides(from), Sides(size)) = (from.parse()?, size.parse()?);
        Self::new(from, size, key.text("mode")?.parse()?, aligned)
    }

    /// `rows_read` is how many rows of each image some output depends on.
    pub(crate) fn work(&self, rows_read: usize) -> Work {
        let read = self.from.images * rows_read * self.from.row();
        let bytes = 4.0 * (read + self.to.values()) as f64;
        Work { bytes, working_set: bytes, ..Work::default() }
    }
}
