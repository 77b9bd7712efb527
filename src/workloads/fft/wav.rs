//! WAV recordings: one row for each channel, with full scale at 1.

use anyhow::{Context, Result, bail, ensure};
use hound::{SampleFormat, WavReader};

use super::signal::Signal;
use crate::host;

/// What a program that wrote to a pipe leaves as the length of its samples.
const UNKNOWN_LENGTH: usize = 0x7fff_f000;

pub fn parse(bytes: &[u8]) -> Result<Signal> {
    ensure!(
        bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WAVE"),
        "it does not begin as a .wav file does"
    );
    let (format, data) = (chunk(bytes, "fmt ")?, chunk(bytes, "data")?);
    host::require_memory(8.0 * data.len() as f64)?;
    // hound loses its place after a chunk of odd length, so it sees only these two.
    let length = |chunk: &[u8]| (chunk.len() as u32).to_le_bytes();
    let header = [&bytes[..12], b"fmt ", &length(format), format, b"data", &length(data)].concat();
    let unreadable = "it is damaged, or holds neither whole-number PCM nor 32-bit float samples";
    let reader = WavReader::new(std::io::Read::chain(&header[..], data)).context(unreadable)?;
    let (spec, count) = (reader.spec(), reader.len() as usize);
    ensure!(count > 0, "it holds no samples");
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
    let (samples, channels) = (samples.context(unreadable)?, usize::from(spec.channels));
    if let Some(index) = samples.iter().position(|sample| !sample.is_finite()) {
        let (sample, channel) = (index / channels, index % channels);
        bail!("sample {sample} of channel {channel} (counting from 0) is NaN or infinite");
    }
    let channel = |channel: usize| samples.iter().skip(channel).step_by(channels).copied();
    let values = (0..channels).flat_map(channel).collect();
    Ok(Signal { values, n: count / channels, real: true, sample_rate: Some(spec.sample_rate) })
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
