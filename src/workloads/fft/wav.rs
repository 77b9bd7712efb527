//! WAV recordings: one row for each channel, with full scale at 1.

use anyhow::{Context, Result, bail, ensure};
use hound::{SampleFormat, WavReader};

use super::signal::Signal;
use crate::base::host;
use crate::input::{Array, Values};

/// What a program that wrote to a pipe leaves as the length of its samples.
const UNKNOWN_LENGTH: usize = 0x7fff_f000;

pub(crate) fn recognises(bytes: &[u8]) -> bool {
    bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WAVE")
}

pub fn parse(bytes: &[u8]) -> Result<Signal> {
    ensure!(recognises(bytes), "it does not begin as a .wav file does");
    let (format, data) = (chunk(bytes, "fmt ")?, chunk(bytes, "data")?);
    host::require_memory(8.0 * data.len() as f64)?;
    if let Some((channels, sample_rate)) = of_doubles(format) {
        ensure!(channels > 0 && data.len() % (8 * channels) == 0, "its last samples are truncated");
        let samples: Vec<_> = data.as_chunks().0.iter().map(|x| f64::from_le_bytes(*x)).collect();
        return by_channel(&samples, channels, sample_rate, Values::F64);
    }
    // hound loses its place after a chunk of odd length, so it sees only these two.
    let length = |chunk: &[u8]| (chunk.len() as u32).to_le_bytes();
    let header = [&bytes[..12], b"fmt ", &length(format), format, b"data", &length(data)].concat();
    let unreadable = "it is damaged, or holds neither whole-number PCM nor float samples";
    let reader = WavReader::new(std::io::Read::chain(&header[..], data)).context(unreadable)?;
    let (spec, count) = (reader.spec(), reader.len() as usize);
    let bits = spec.bits_per_sample;
    ensure!(
        count * usize::from(bits) == 8 * data.len(),
        "its {bits}-bit samples are padded, which programs do in different ways; save it unpadded"
    );
    let samples: Result<Vec<f32>, _> = match spec.sample_format {
        SampleFormat::Float => reader.into_samples().collect(),
        SampleFormat::Int => {
            let scale = (1.0 - f32::from(bits)).exp2();
            reader.into_samples::<i32>().map(|sample| sample.map(|it| it as f32 * scale)).collect()
        }
    };
    by_channel(&samples.context(unreadable)?, spec.channels.into(), spec.sample_rate, Values::F32)
}

/// The channels and the sample rate, if the samples are 64-bit floats, which hound does not read.
fn of_doubles(format: &[u8]) -> Option<(usize, u32)> {
    const FLOAT: u16 = 3;
    const EXTENSIBLE: u16 = 0xfffe;
    let field = |at: usize| Some(u16::from_le_bytes(*format.get(at..)?.first_chunk()?));
    let tag = if field(0)? == EXTENSIBLE { field(24)? } else { field(0)? };
    let sample_rate = u32::from_le_bytes(*format.get(4..)?.first_chunk()?);
    (tag == FLOAT && field(14)? == 64).then_some((field(2)?.into(), sample_rate))
}

fn by_channel<T: Copy + Into<f64>>(
    samples: &[T],
    channels: usize,
    sample_rate: u32,
    as_values: fn(Vec<T>) -> Values,
) -> Result<Signal> {
    ensure!(!samples.is_empty(), "it holds no samples");
    if let Some(index) = samples.iter().position(|&sample| !sample.into().is_finite()) {
        let (sample, channel) = (index / channels, index % channels);
        bail!("sample {sample} of channel {channel} (counting from 0) is NaN or infinite");
    }
    let channel = |channel: usize| samples.iter().skip(channel).step_by(channels).copied();
    let values = as_values((0..channels).flat_map(channel).collect());
    let shape = vec![channels, samples.len() / channels];
    Signal::of_channels(Array { shape, complex: false, values }, Some(sample_rate))
}

fn chunk<'b>(bytes: &'b [u8], name: &str) -> Result<&'b [u8]> {
    let mut rest = &bytes[12..];
    while let Some(([found @ .., a, b, c, d], body)) = rest.split_first_chunk::<8>() {
        let length = u32::from_le_bytes([*a, *b, *c, *d]) as usize;
        if found == name.as_bytes() {
            return body.get(..length).or((length >= UNKNOWN_LENGTH).then_some(body)).with_context(
                || format!("the file is truncated: {} of {length} bytes are there", body.len()),
            );
        }
        rest = body.get(length.next_multiple_of(2)..).unwrap_or_default();
    }
    bail!("it is truncated or damaged: it has no \"{}\" chunk", name.trim())
}
