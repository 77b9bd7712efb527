//! Learned twiddles in a .safetensors file: one F32 tensor for each number.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use num_complex::Complex32;
use rustfft::FftDirection;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::network::Network;
use crate::base::files;
use crate::input;

const PREFIXES_OF_PAIR: [&str; 2] = ["encoder.", "decoder."];
/// The format's header could not name the twiddles of a larger network.
const MAX_STAGES: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Checkpoint {
    /// One network for both directions.
    Plain(Network<f32>),
    Pair {
        encoder: Network<f32>,
        decoder: Network<f32>,
    },
}

impl Checkpoint {
    pub fn n(&self) -> usize {
        self.network(FftDirection::Forward).n()
    }

    pub fn network(&self, direction: FftDirection) -> &Network<f32> {
        match (self, direction) {
            (Self::Plain(network), _)
            | (Self::Pair { encoder: network, .. }, FftDirection::Forward)
            | (Self::Pair { decoder: network, .. }, FftDirection::Inverse) => network,
        }
    }

    /// Whether the file begins as a checkpoint does.
    pub(crate) fn is_at(path: &Path) -> bool {
        let mut start = Vec::new();
        files::extension(path) == "safetensors"
            && File::open(path).and_then(|file| file.take(256).read_to_end(&mut start)).is_ok()
            && String::from_utf8_lossy(&start).contains("twiddle.s")
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&input::read_bytes(path)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let file = SafeTensors::deserialize(bytes)
            .context("it is not a .safetensors file, or is truncated or damaged")?;
        let mut names = file.names();
        names.sort_unstable();
        ensure!(!names.is_empty(), "it holds no tensor");
        let is_pair = names.iter().any(|name| without_prefix(name).is_some());
        let mut n = 4;
        for name in names {
            let bare = if is_pair { without_prefix(name) } else { Some(name) };
            let (stage, butterfly) = bare.and_then(place).with_context(|| {
                let prefix = if is_pair { PREFIXES_OF_PAIR[0] } else { "" };
                format!(
                    "the tensor \"{name}\" is not named as a twiddle is, such as {}",
                    tensor_name(prefix, 0, 0, "re")
                )
            })?;
            ensure!(
                stage < MAX_STAGES && butterfly < 1 << (MAX_STAGES - 1),
                "the tensor \"{name}\" implies a size past the limit of {}",
                1 << MAX_STAGES
            );
            n = (2 * butterfly + 2).next_power_of_two().max(2 << stage).max(n);
        }
        if !is_pair {
            return Ok(Self::Plain(read_network(&file, "", n)?));
        }
        let [encoder, decoder] = PREFIXES_OF_PAIR.map(|prefix| read_network(&file, prefix, n));
        Ok(Self::Pair { encoder: encoder?, decoder: decoder? })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let networks = match self {
            Self::Plain(network) => vec![("", network)],
            Self::Pair { encoder, decoder } => {
                PREFIXES_OF_PAIR.into_iter().zip([encoder, decoder]).collect()
            }
        };
        let (half, mut numbers) = (self.n() / 2, Vec::new());
        for (prefix, network) in networks {
            for (index, twiddle) in network.twiddles().iter().enumerate() {
                for (part, value) in [("re", twiddle.re), ("im", twiddle.im)] {
                    let name = tensor_name(prefix, index / half, index % half, part);
                    numbers.push((name, value.to_le_bytes()));
                }
            }
        }
        let tensors = numbers
            .iter()
            .map(|(name, bytes)| Ok((name, TensorView::new(Dtype::F32, vec![1], bytes)?)));
        Ok(safetensors::serialize(tensors.collect::<Result<Vec<_>>>()?, None)?)
    }

    pub(crate) fn save(&self, path: &Path) -> Result<()> {
        files::replace(path, &self.to_bytes()?)
    }
}

fn tensor_name(prefix: &str, stage: usize, butterfly: usize, part: &str) -> String {
    format!("{prefix}twiddle.s{stage}.b{butterfly}.{part}")
}

fn without_prefix(name: &str) -> Option<&str> {
    PREFIXES_OF_PAIR.iter().find_map(|prefix| name.strip_prefix(prefix))
}

/// The stage and butterfly in a tensor's name.
fn place(name: &str) -> Option<(usize, usize)> {
    let (stage, rest) = name.strip_prefix("twiddle.s")?.split_once(".b")?;
    let butterfly = rest.strip_suffix(".re").or(rest.strip_suffix(".im"))?;
    Some((stage.parse().ok()?, butterfly.parse().ok()?))
}

fn read_network(file: &SafeTensors<'_>, prefix: &str, n: usize) -> Result<Network<f32>> {
    let number = |stage, butterfly, part| {
        let name = tensor_name(prefix, stage, butterfly, part);
        let Ok(tensor) = file.tensor(&name) else {
            bail!("the tensor {name} is missing; the other names imply n = {n}");
        };
        let (Dtype::F32, Ok(bytes)) = (tensor.dtype(), tensor.data().try_into()) else {
            bail!("the tensor {name} is {:?} {:?}, not one F32", tensor.dtype(), tensor.shape());
        };
        let value = f32::from_le_bytes(bytes);
        ensure!(value.is_finite(), "the tensor {name} is {value}, which is not finite");
        Ok(value)
    };
    let places = (0..n.ilog2() as usize).flat_map(|stage| (0..n / 2).map(move |at| (stage, at)));
    let twiddles = places
        .map(|(stage, at)| Ok(Complex32::new(number(stage, at, "re")?, number(stage, at, "im")?)));
    Ok(Network::new(n, twiddles.collect::<Result<_>>()?))
}
