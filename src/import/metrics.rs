//! Other tools' units and metric names, in kernelscope's terms.

use anyhow::{Result, bail};

use crate::input;
use crate::report::Case;

/// Metrics whose meaning and unit are fixed, which a file's own must not pass for.
const RESERVED: [&str; 4] = ["seconds", "bandwidth", "flop_rate", "item_rate"];

/// The seconds in a unit of time, however it is spelt.
pub(crate) fn seconds_in(unit: &str) -> Result<f64> {
    let lower = unit.to_lowercase();
    let short = ["econds", "econd", "ecs", "ec"].iter().find_map(|end| lower.strip_suffix(end));
    Ok(match short.unwrap_or(&lower) {
        "s" => 1.0,
        "ms" | "millis" | "milis" => 1e-3,
        "us" | "µs" | "μs" | "micros" => 1e-6,
        "ns" | "nanos" => 1e-9,
        "ps" | "picos" => 1e-12,
        _ => bail!("{} is not a unit of time", input::excerpt(unit)),
    })
}

/// The standard rate that a unit such as `GFLOP/s` measures, and the unit's size in that rate's own.
fn standard_rate(unit: &str) -> Option<(&'static str, f64)> {
    let amount = ["/s", "/sec", "_per_second"].iter().find_map(|end| unit.strip_suffix(end))?;
    // Letter case tells bytes from bits.
    let amount = amount.strip_suffix('B').map_or(amount.into(), |prefix| format!("{prefix}byte"));
    let amount = amount.to_lowercase();
    let kinds = [("byte", "bandwidth"), ("flop", "flop_rate"), ("item", "item_rate")];
    let (prefix, metric) = kinds.into_iter().find_map(|(kind, metric)| {
        Some((amount.trim_end_matches('s').strip_suffix(kind)?, metric))
    })?;
    let power = ["", "k", "m", "g", "t"].iter().position(|&p| p == prefix.trim_end_matches('i'))?;
    Some((metric, if prefix.ends_with('i') { 1024.0_f64 } else { 1000.0 }.powi(power as i32)))
}

/// Stores the value as a standard rate too, if its unit is one and the case has none yet.
pub(crate) fn set_rate(case: &mut Case, unit: &str, value: f64) {
    if let Some((metric, scale)) = standard_rate(unit)
        && case.metric(metric).is_none()
    {
        case.set_metric(metric, value * scale);
    }
}

/// The name under which a metric that the file names is stored.
pub(crate) fn custom_name(name: &str) -> std::borrow::Cow<'_, str> {
    if RESERVED.contains(&name) { format!("{name} (custom)").into() } else { name.into() }
}

/// Stores a metric that the file names. Users often name one by its unit.
pub(crate) fn set_custom(case: &mut Case, name: &str, value: f64) {
    case.set_metric(&custom_name(name), value);
    set_rate(case, name, value);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_of_time_are_read_in_any_spelling() {
        let seconds =
            ["Seconds", "msec", "µs", "nanoseconds"].map(|unit| seconds_in(unit).unwrap());
        assert_eq!(seconds, [1.0, 1e-3, 1e-6, 1e-9]);
        assert!(seconds_in("cycles").is_err());
    }

    #[test]
    fn rates_take_decimal_and_binary_prefixes_and_bits_are_not_bytes() {
        assert_eq!(standard_rate("GFLOP/s"), Some(("flop_rate", 1e9)));
        assert_eq!(standard_rate("MiB/s"), Some(("bandwidth", 1_048_576.0)));
        assert_eq!(standard_rate("Mb/s"), None);
    }
}
