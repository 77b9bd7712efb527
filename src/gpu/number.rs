//! The ways in which a buffer or a texture stores one number.

use anyhow::{Result, bail, ensure};
use bytemuck::pod_read_unaligned as read;
use half::f16;
use serde::Deserialize;
use strum::VariantArray;
use wgpu::naga::{self, ScalarKind};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub(crate) enum Number {
    F16,
    F32,
    F64,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    Unorm8,
    Snorm8,
    Unorm16,
    Snorm16,
    /// Eight bits on the sRGB curve, which a shader sees as linear light.
    Srgb8,
    /// The channels of `rgb10a2unorm` and `rg11b10ufloat`, which share one word.
    #[serde(skip)]
    Unorm10Red,
    #[serde(skip)]
    Unorm10Green,
    #[serde(skip)]
    Unorm10Blue,
    #[serde(skip)]
    Unorm2Alpha,
    #[serde(skip)]
    Float11Red,
    #[serde(skip)]
    Float11Green,
    #[serde(skip)]
    Float10Blue,
}

pub(crate) fn srgb_to_linear(value: f64) -> f64 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

fn linear_to_srgb(value: f64) -> f64 {
    if value <= 0.003_130_8 { value * 12.92 } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 }
}

impl Number {
    /// In the order of the variants.
    pub(crate) const ALL: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.first_chunk().unwrap();

    pub(crate) fn of(scalar: naga::Scalar) -> Result<Self> {
        use Number::*;
        let all = match scalar.kind {
            ScalarKind::Float => &[F16, F32, F64][..],
            ScalarKind::Sint => &[I8, I16, I32, I64],
            ScalarKind::Uint => &[U8, U16, U32, U64],
            _ => &[],
        };
        match all.iter().find(|number| number.bytes() == usize::from(scalar.width)) {
            Some(number) => Ok(*number),
            None => bail!("its numbers are of no known type; name one with `type`"),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    pub(crate) fn bytes(self) -> usize {
        use Number::*;
        match self {
            I8 | U8 | Unorm8 | Snorm8 | Srgb8 => 1,
            F16 | I16 | U16 | Unorm16 | Snorm16 => 2,
            F64 | I64 | U64 => 8,
            _ => 4,
        }
    }

    /// Whether a shader sees a float.
    pub(crate) fn is_float(self) -> bool {
        !(Self::I8 as usize..=Self::U64 as usize).contains(&(self as usize))
    }

    /// For a normalised integer, the least value and the integer that stands for 1.
    fn normalised(self) -> Option<(f64, f64)> {
        use Number::*;
        Some(match self {
            Unorm8 | Srgb8 => (0.0, 255.0),
            Snorm8 => (-1.0, 127.0),
            Unorm16 => (0.0, 65535.0),
            Snorm16 => (-1.0, 32767.0),
            Unorm10Red | Unorm10Green | Unorm10Blue => (0.0, 1023.0),
            Unorm2Alpha => (0.0, 3.0),
            _ => return None,
        })
    }

    /// The first bit and the count of bits, for a channel that shares its word.
    fn bit_field(self) -> Option<(u32, u32)> {
        const FIELDS: [(u32, u32); 7] =
            [(0, 10), (10, 10), (20, 10), (30, 2), (0, 11), (11, 11), (22, 10)];
        (self as usize).checked_sub(Self::Unorm10Red as usize).map(|index| FIELDS[index])
    }

    /// One step of a texture's coarse number, as a relative and an absolute part. GPUs may round to
    /// either neighbour.
    pub(crate) fn step(self) -> Option<(f64, f64)> {
        const SLACK: f64 = 1.001;
        match (self, self.normalised(), self.bit_field()) {
            // The curve's slope stays below this line.
            (Self::Srgb8, ..) => Some((0.0086, 0.0019)),
            (_, Some((_, one)), _) => Some((0.0, SLACK / one)),
            (_, _, Some((_, bits))) => {
                Some((SLACK * 0.5f64.powi(bits as i32 - 5), 0.5f64.powi(19)))
            }
            _ => None,
        }
    }

    /// The byte that an output is filled with. All ones is NaN in a float, but white in a texel.
    pub(crate) fn poison(self) -> u8 {
        if self.normalised().is_some() { 0xab } else { u8::MAX }
    }

    /// The range of `fill = "random"`, where the spec gives none.
    pub(crate) fn usual_range(self) -> [f64; 2] {
        match self.normalised() {
            Some((least, _)) => [least, 1.0],
            None if self.bit_field().is_some() => [0.0, 1.0],
            None if self.is_float() => [-1.0, 1.0],
            None => [0.0, 100.0],
        }
    }

    /// What a shader's store makes of a value that is out of range.
    pub(crate) fn clamped(self, value: f64) -> f64 {
        match (self.normalised(), self.bit_field()) {
            (Some((least, _)), _) => value.clamp(least, 1.0),
            (_, Some(_)) => value.max(0.0),
            _ => value,
        }
    }

    #[inline]
    pub(crate) fn decode(self, bytes: &[u8]) -> f64 {
        let stored = match self {
            Self::F32 => return read::<f32>(bytes).into(),
            Self::Unorm8 => return f64::from(bytes[0]) / 255.0,
            Self::F16 => read::<f16>(bytes).into(),
            Self::F64 => read(bytes),
            Self::I8 | Self::Snorm8 => read::<i8>(bytes).into(),
            Self::U8 | Self::Srgb8 => read::<u8>(bytes).into(),
            Self::I16 | Self::Snorm16 => read::<i16>(bytes).into(),
            Self::U16 | Self::Unorm16 => read::<u16>(bytes).into(),
            Self::I32 => read::<i32>(bytes).into(),
            Self::I64 => read::<i64>(bytes) as f64,
            Self::U64 => read::<u64>(bytes) as f64,
            _ => match self.bit_field() {
                Some((first, bits)) => (read::<u32>(bytes) >> first & ((1 << bits) - 1)).into(),
                None => read::<u32>(bytes).into(),
            },
        };
        match (self.normalised(), self.bit_field()) {
            _ if self == Self::Srgb8 => srgb_to_linear(stored / 255.0),
            (Some((least, one)), _) => (stored / one).max(least),
            // A small float is an f16 with no sign and a shorter fraction.
            (_, Some((_, bits))) => f16::from_bits((stored as u16) << (15 - bits)).into(),
            _ => stored,
        }
    }

    /// Floats are rounded and integers wrap. A channel that shares its word needs zeros there.
    pub(crate) fn store(self, value: f64, bytes: &mut [u8]) {
        let stored = match (self.normalised(), self.bit_field()) {
            _ if self == Self::Srgb8 => (linear_to_srgb(value) * 255.0).round(),
            (Some((_, one)), _) => (value * one).round(),
            (_, Some((_, bits))) => {
                (f64::from(f16::from_f64(value).to_bits()) / f64::from(1 << (15 - bits))).round()
            }
            _ => value,
        };
        match (self, self.bit_field()) {
            (Self::F16, _) => bytes.copy_from_slice(&f16::from_f64(value).to_le_bytes()),
            (Self::F32, _) => bytes.copy_from_slice(&(value as f32).to_le_bytes()),
            (Self::F64, _) => bytes.copy_from_slice(&value.to_le_bytes()),
            (_, Some((first, bits))) => {
                let word = read::<u32>(bytes) | (stored as u32 & ((1 << bits) - 1)) << first;
                bytes.copy_from_slice(&word.to_le_bytes());
            }
            _ => bytes.copy_from_slice(&(stored as i128).to_le_bytes()[..self.bytes()]),
        }
    }

    /// Floats are rounded; anything else that the type cannot hold is an error.
    pub(crate) fn encode(self, value: f64, bytes: &mut [u8]) -> Result<()> {
        self.store(value, bytes);
        let decoded = self.decode(bytes);
        let fits = match self.is_float() {
            true if self.normalised().is_some() => self.clamped(value) == value,
            true => {
                (decoded.is_finite() || decoded == value)
                    && (value >= 0.0 || self.bit_field().is_none())
            }
            // Past 2^53 a value has been rounded on its way here.
            false => decoded == value && value.abs() < 2f64.powi(53),
        };
        ensure!(fits, "{value} does not fit {}", self.name());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_texel_s_number_comes_back_within_half_a_step_and_its_neighbour_is_within_one() {
        for number in Number::ALL {
            let Some((relative, absolute)) = number.step() else { continue };
            let round_trip = |value: f64| {
                let mut bytes = vec![0; number.bytes()];
                number.encode(value, &mut bytes).unwrap();
                number.decode(&bytes)
            };
            let mut previous = 0.0;
            for value in (0..=200_000).map(|index| f64::from(index) / 200_000.0) {
                let (stored, step) = (round_trip(value), absolute + relative * value);
                assert!((stored - value).abs() <= 0.6 * step, "{number:?} {value}");
                let is_finer_than_test = stored - previous < 1e-5;
                assert!(
                    is_finer_than_test || stored - previous <= absolute + relative * previous,
                    "{number:?} {value}"
                );
                previous = stored;
            }
            assert!(number.encode(-2.0, &mut vec![0; number.bytes()]).is_err());
        }
    }
}
