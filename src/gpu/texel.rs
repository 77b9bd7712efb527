//! What the bytes of a texel mean.

use anyhow::{Result, bail};
use wgpu::TextureFormat;

use super::number::Number;

pub(crate) fn name_of(format: TextureFormat) -> String {
    serde_json::to_value(format)
        .ok()
        .and_then(|name| Some(name.as_str()?.to_owned()))
        .unwrap_or_default()
}

/// The offset and the type of each channel, in the order that a shader sees, and the bytes of a texel.
pub(crate) fn channels(format: TextureFormat) -> Result<(Vec<(usize, Number)>, usize)> {
    use Number::*;
    let name = name_of(format);
    let packed = |numbers: &[Number]| (numbers.iter().map(|number| (0, *number)).collect(), 4);
    let number = match name.trim_start_matches(['r', 'g', 'b', 'a']) {
        "10a2unorm" => return Ok(packed(&[Unorm10Red, Unorm10Green, Unorm10Blue, Unorm2Alpha])),
        "11b10ufloat" => return Ok(packed(&[Float11Red, Float11Green, Float10Blue])),
        "8unorm" | "8unorm-srgb" => Unorm8,
        "8snorm" => Snorm8,
        "8uint" => U8,
        "8sint" => I8,
        "16unorm" | "depth16unorm" => Unorm16,
        "16snorm" => Snorm16,
        "16uint" => U16,
        "16sint" => I16,
        "16float" => F16,
        "32uint" => U32,
        "32sint" => I32,
        "32float" => F32,
        "64uint" => U64,
        _ => bail!("a texture of the format {name} cannot be filled or read back"),
    };
    let channel = |index: usize| {
        let place = if name.starts_with("bgra") && index < 3 { 2 - index } else { index };
        (place * number.bytes(), if format.is_srgb() && index < 3 { Srgb8 } else { number })
    };
    let count = usize::from(format.components());
    Ok(((0..count).map(channel).collect(), count * number.bytes()))
}
