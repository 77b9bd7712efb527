//! Lenient access to JSON: keys in any letter case, and numbers that may be written as text.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use jiter::JsonValue;

use crate::input;
use crate::report::Value;

pub(crate) trait JsonExt<'j> {
    fn value(&self) -> &JsonValue<'j>;

    /// An object's fields; none for anything else.
    fn fields<'a>(&'a self) -> impl Iterator<Item = (&'a str, &'a JsonValue<'j>)>
    where
        'j: 'a,
    {
        let fields: &[(Cow<'_, str>, _)] = match self.value() {
            JsonValue::Object(fields) => fields,
            _ => &[],
        };
        fields.iter().map(|(name, value)| (&**name, value))
    }

    /// A field, unless it is absent or null.
    fn get(&self, name: &str) -> Option<&JsonValue<'j>> {
        let (_, value) = self.fields().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        (*value != JsonValue::Null).then_some(value)
    }

    /// The items of an array field; none if there is no such array.
    fn items(&self, name: &str) -> &[JsonValue<'j>] {
        self.get(name).map_or(&[], JsonExt::as_items)
    }

    fn as_items(&self) -> &[JsonValue<'j>] {
        match self.value() {
            JsonValue::Array(items) => items,
            _ => &[],
        }
    }

    /// A text field that is not blank.
    fn text<'a>(&'a self, name: &str) -> Option<&'a str>
    where
        'j: 'a,
    {
        match self.get(name)? {
            JsonValue::Str(text) => Some(text.trim()).filter(|text| !text.is_empty()),
            _ => None,
        }
    }

    fn required_text<'a>(&'a self, name: &str) -> Result<&'a str>
    where
        'j: 'a,
    {
        self.text(name).with_context(|| format!("it has no {name}"))
    }

    fn as_number(&self) -> Option<f64> {
        match self.value() {
            JsonValue::Int(int) => Some(*int as f64),
            JsonValue::Float(float) => Some(*float),
            JsonValue::Str(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.get(name)?.as_number()
    }

    fn required_number(&self, name: &str) -> Result<f64> {
        let value = self.get(name).with_context(|| format!("it has no {name}"))?;
        value.as_number().with_context(|| {
            format!(
                "its {name}, {}, is not a number",
                input::excerpt(&value.as_parameter().to_string())
            )
        })
    }

    fn flag(&self, name: &str) -> bool {
        self.get(name) == Some(&JsonValue::Bool(true))
            || self.text(name).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    /// The numbers of an array, each times `scale`.
    fn as_samples(&self, scale: f64) -> Result<Vec<f64>> {
        let sample = |item: &JsonValue<'_>| match item.as_number() {
            Some(number) if number.is_finite() && number >= 0.0 => Ok(number * scale),
            _ => bail!("one of its samples is not a time"),
        };
        self.as_items().iter().map(sample).collect()
    }

    fn as_parameter(&self) -> Value {
        match self.value() {
            JsonValue::Int(int) => Value::Int(*int),
            JsonValue::Float(float) => number_parameter(*float),
            JsonValue::Bool(flag) => Value::Bool(*flag),
            JsonValue::Str(text) => text_parameter(text),
            other => Value::Text(String::from_utf8_lossy(&other.to_json()).into_owned()),
        }
    }
}

impl<'j> JsonExt<'j> for JsonValue<'j> {
    fn value(&self) -> &JsonValue<'j> {
        self
    }
}

/// Whole numbers become sizes, however they were written.
pub(crate) fn number_parameter(number: f64) -> Value {
    match number {
        _ if !number.is_finite() => Value::Text(number.to_string()),
        _ if number.fract() == 0.0 && number.abs() < 1e15 => Value::Int(number as i64),
        _ => Value::Float(number),
    }
}

/// A number only where the text is how a program would print it. `1.10` and `007` are names, which
/// must not pass for `1.1` and `7`.
pub(crate) fn text_parameter(text: &str) -> Value {
    let text = text.trim();
    let is_printed =
        |x: f64| text == x.to_string() || text == format!("{x:?}") || text == format!("{x:.6}");
    match Value::parse(text) {
        Value::Int(int) if int.to_string() == text => Value::Int(int),
        Value::Float(number) if is_printed(number) => number_parameter(number),
        _ => Value::Text(text.to_owned()),
    }
}

/// Respells the fields that C's streams write for NaN and infinity, which no JSON parser takes.
pub(crate) fn with_standard_non_finites(text: &str) -> Cow<'_, str> {
    const SPELLINGS: [(&str, &str); 7] = [
        ("nan", "NaN"),
        ("-nan", "NaN"),
        ("-NaN", "NaN"),
        ("nan(ind)", "NaN"),
        ("-nan(ind)", "NaN"),
        ("inf", "Infinity"),
        ("-inf", "-Infinity"),
    ];
    let (mut respelt, mut copied) = (String::new(), 0);
    for (colon, _) in text.match_indices(':') {
        let (key, value) = (&text[..colon], text[colon + 1..].trim_start_matches(' '));
        if !value.starts_with(['n', 'i', '-']) || !key.ends_with('"') || key.ends_with("\\\"") {
            continue;
        }
        let found = SPELLINGS.iter().find_map(|(spelling, standard)| {
            let rest = value.strip_prefix(spelling)?;
            rest.trim_start().starts_with([',', '}']).then_some((standard, rest))
        });
        if let Some((standard, rest)) = found {
            respelt.extend([&text[copied..=colon], standard]);
            copied = text.len() - rest.len();
        }
    }
    if copied == 0 { text.into() } else { (respelt + &text[copied..]).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_a_number_only_as_a_program_prints_it() {
        assert_eq!(
            ["7", "7.0", "0.500000"].map(text_parameter),
            [Value::Int(7), Value::Int(7), Value::Float(0.5)]
        );
        for name in ["007", "1.10"] {
            assert_eq!(text_parameter(name), Value::Text(name.to_owned()));
        }
    }
}
