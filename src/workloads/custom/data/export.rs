//! A binding's numbers as a .npy file.

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use npyz::DType;

use super::{Contents, Field, Number};
use crate::input::records::header_bytes;

fn dtype(number: Number) -> DType {
    let name = number.name();
    DType::Plain(
        format!("<{}{}", &name[..1], number.bytes()).parse().expect("it is one of NumPy's types"),
    )
}

impl Contents {
    /// What a number is written as. A texture's is the type that a shader sees.
    fn exported(&self, number: Number) -> Number {
        match number {
            _ if number.step().is_some() => Number::F32,
            _ if self.texture.is_none() => number,
            Number::F16 => Number::F32,
            Number::I8 | Number::I16 => Number::I32,
            Number::U8 | Number::U16 => Number::U32,
            _ => number,
        }
    }

    /// The fields of a structured array, for structs that have several types or came from one.
    fn record(&self, is_mixed: bool) -> Option<DType> {
        let (layout, members) = (&self.declared, self.declared.members());
        let is_array =
            layout.head.is_empty() && self.count.is_multiple_of(layout.element.len().max(1));
        let is_wanted =
            is_array && is_mixed || self.is_structured && (is_array || layout.element.is_empty());
        let field = |name: &str, dtype| npyz::Field { name: name.to_owned(), dtype };
        let member = |(name, numbers): (&str, &[Field])| match numbers {
            [only] => vec![field(name, dtype(only.number))],
            [first, ..] if numbers.iter().all(|other| other.number == first.number) => {
                vec![field(name, DType::Array(numbers.len() as u64, dtype(first.number).into()))]
            }
            _ => {
                let inner = numbers.iter().map(|it| {
                    field(it.path[name.len() + 1..].trim_start_matches('.'), dtype(it.number))
                });
                vec![field(name, DType::Record(inner.collect()))]
            }
        };
        (is_wanted && !members.is_empty())
            .then(|| DType::Record(members.into_iter().flat_map(member).collect()))
    }

    /// Writes `bytes`, which are laid out as these contents are, to `folder/NAME.npy`.
    pub(crate) fn export(&self, bytes: &[u8], folder: &Path, name: &str) -> Result<()> {
        let fields = || self.layout.head.iter().chain(&self.layout.element);
        let first = fields().map(|field| self.exported(field.number)).next().unwrap_or(Number::F32);
        let is_mixed = fields().any(|field| self.exported(field.number) != first);
        let record = self.record(is_mixed);
        // Any number of a struct fits an f64.
        let common = record.is_none().then_some(if is_mixed { Number::F64 } else { first });
        let mut shape: Vec<_> = self.shape.iter().map(|&side| side as u64).collect();
        if record.is_some() {
            let numbers = self.declared.members().values().map(|member| member.len() as u64).sum();
            if shape.pop() != Some(numbers) || shape.is_empty() {
                shape = vec![self.count as u64 / numbers];
            }
        }
        let mut file = BufWriter::new(std::fs::File::create(folder.join(format!("{name}.npy")))?);
        let dtype = record.or(common.map(dtype)).expect("it is one or the other");
        file.write_all(&header_bytes(dtype, &shape, npyz::Order::C)?)?;
        if self.layout.is_array_of(first) {
            file.write_all(&bytes[..self.count * first.bytes()])?;
            return Ok(file.flush()?);
        }
        for (number, stored) in (0..self.count).map(|index| self.numbers(bytes).raw(index)) {
            match common.filter(|common| *common != number) {
                None => file.write_all(stored),
                Some(Number::F64) => file.write_all(&number.decode(stored).to_le_bytes()),
                Some(Number::F32) => file.write_all(&(number.decode(stored) as f32).to_le_bytes()),
                Some(_) => file.write_all(&(number.decode(stored) as i32).to_le_bytes()),
            }?;
        }
        Ok(file.flush()?)
    }
}
