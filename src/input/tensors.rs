//! One tensor from a .safetensors file.

use anyhow::{Context, Result, bail};
use bytemuck::Pod;
use half::{bf16, f16};
use rayon::prelude::*;
use safetensors::{Dtype, SafeTensors};

use super::{Array, Values};

/// The format has no magic number: it begins with its JSON header's length.
pub(crate) fn recognises(bytes: &[u8]) -> bool {
    matches!(bytes, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
}

pub(crate) fn parse(bytes: &[u8], name: Option<&str>) -> Result<Array> {
    let file =
        SafeTensors::deserialize(bytes).context("the .safetensors file is truncated or damaged")?;
    let mut tensors = file.tensors();
    tensors.sort_by_key(|(name, tensor)| (std::cmp::Reverse(tensor.data().len()), name.clone()));
    let names: Vec<_> = tensors.iter().map(|(name, _)| name.as_str()).collect();
    let describe = |index: usize| format!("{} {:?}", names[index], tensors[index].1.shape());
    let (_, tensor) = &tensors[super::array::choose(&names, name, describe)?];
    let data = tensor.data();
    let values = match tensor.dtype() {
        Dtype::F16 => Values::F32(convert(data, f16::to_f32)),
        Dtype::BF16 => Values::F32(convert(data, bf16::to_f32)),
        Dtype::F32 => Values::F32(convert(data, |x: f32| x)),
        Dtype::F64 => Values::F64(convert(data, |x: f64| x)),
        Dtype::I8 => Values::F32(convert(data, |x: i8| x.into())),
        Dtype::U8 | Dtype::BOOL => Values::F32(convert(data, |x: u8| x.into())),
        Dtype::I16 => Values::F32(convert(data, |x: i16| x.into())),
        Dtype::U16 => Values::F32(convert(data, |x: u16| x.into())),
        Dtype::I32 => Values::F64(convert(data, |x: i32| x.into())),
        Dtype::U32 => Values::F64(convert(data, |x: u32| x.into())),
        Dtype::I64 => Values::F64(convert(data, |x: i64| x as f64)),
        Dtype::U64 => Values::F64(convert(data, |x: u64| x as f64)),
        other => bail!("its type {other:?} is not one of the supported number types"),
    };
    Ok(Array { shape: tensor.shape().to_vec(), complex: false, values })
}

fn convert<Stored: Pod, Number: Send>(
    data: &[u8],
    widen: impl Fn(Stored) -> Number + Sync,
) -> Vec<Number> {
    data.par_chunks_exact(size_of::<Stored>())
        .map(|bytes| widen(bytemuck::pod_read_unaligned(bytes)))
        .collect()
}
